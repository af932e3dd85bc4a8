package stacktest

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/localstack"
)

const (
	region = "us-east-1"
	// localStackImage is the last release that needs no token.
	localStackImage = "localstack/localstack:4.14.0"
	// testerKey is the access key of everything but the functions.
	testerKey = "tester"
)

// backend is a running emulator of AWS's services.
type backend struct {
	url     string
	account string
	stop    func()
}

func backendName() string {
	if name := os.Getenv("STORMLESS_TEST_BACKEND"); name != "" {
		return name
	}
	// LocalStack needs the engine's socket as well as the engine.
	if _, err := os.Stat("/var/run/docker.sock"); err == nil && exec.Command("docker", "info").Run() == nil {
		return "localstack"
	}
	return "moto"
}

func startBackend(ctx context.Context) (*backend, error) {
	switch name := backendName(); name {
	case "moto":
		return startMoto(ctx)
	case "localstack":
		b, err := startLocalStack(ctx)
		if err != nil {
			return nil, fmt.Errorf("start LocalStack (STORMLESS_TEST_BACKEND=moto does without it): %w", err)
		}
		return b, nil
	default:
		return nil, fmt.Errorf("STORMLESS_TEST_BACKEND is %q, not moto or localstack", name)
	}
}

func startMoto(ctx context.Context) (*backend, error) {
	moto, err := startServer(ctx, func(ports [2]string) *exec.Cmd {
		cmd := exec.Command("moto_server", "--host", "127.0.0.1", "--port", ports[0])
		cmd.Env = environment("http://127.0.0.1:" + ports[0])
		return cmd
	})
	if err != nil {
		return nil, err
	}
	return &backend{url: moto.url, account: "123456789012", stop: moto.kill}, nil
}

func startLocalStack(ctx context.Context) (*backend, error) {
	const edge = "4566/tcp"
	running, err := localstack.Run(ctx, cmp.Or(os.Getenv("STORMLESS_TEST_LOCALSTACK_IMAGE"), localStackImage),
		testcontainers.WithEnv(map[string]string{"LOCALSTACK_AUTH_TOKEN": os.Getenv("LOCALSTACK_AUTH_TOKEN")}),
		testcontainers.WithHostConfigModifier(func(c *container.HostConfig) {
			c.PortBindings = network.PortMap{network.MustParsePort(edge): {{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: "0"}}}
		}))
	// Testcontainers' reaper removes a container that this fails to.
	stop := func() { _ = testcontainers.TerminateContainer(running) }
	if err != nil {
		stop()
		return nil, err
	}
	port, err := running.MappedPort(ctx, edge)
	if err != nil {
		stop()
		return nil, err
	}
	return &backend{url: "http://127.0.0.1:" + port.Port(), account: "000000000000", stop: stop}, nil
}

// awsVariables confine an AWS client to one endpoint.
func awsVariables(endpoint, accessKey string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=" + region,
		"AWS_ACCESS_KEY_ID=" + accessKey,
		"AWS_SECRET_ACCESS_KEY=secret",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// environment is this process's, with nothing left of the user's real account.
func environment(endpoint string) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AWS_") })
	return append(env, awsVariables(endpoint, testerKey)...)
}

func clientConfig(endpoint string) aws.Config {
	return aws.Config{
		Region:       region,
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider(testerKey, "secret", ""),
	}
}
