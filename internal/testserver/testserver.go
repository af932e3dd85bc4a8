// Package testserver points a test at the servers that scripts/test starts.
package testserver

import (
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stormless/stormless/internal/awsport"
)

// AWS aims the process at the emulator, or skips the test if there is none.
func AWS(t testing.TB) aws.Config { return Aim(t, address(t, "STORMLESS_TEST_ENDPOINT")) }

// Redis returns the URL of a Redis or Valkey server, or skips the test if there is none.
func Redis(t testing.TB) string { return address(t, "STORMLESS_TEST_REDIS") }

func address(t testing.TB, variable string) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skip(variable + " names no server")
	}
	return os.Getenv(variable)
}

// Aim points every AWS client of the process at one endpoint, with no real keys
// and no retries, until the test ends. It returns their configuration.
func Aim(t testing.TB, endpoint string) aws.Config {
	t.Helper()
	for name, value := range map[string]string{
		"ENDPOINT_URL": endpoint, "ENDPOINT_URL_S3": endpoint, "REGION": "us-east-1", "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test",
		"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": os.DevNull, "SHARED_CREDENTIALS_FILE": os.DevNull, "PROFILE": "", "MAX_ATTEMPTS": "1",
	} {
		t.Setenv("AWS_"+name, value)
	}
	cfg, err := awsport.Config(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}
