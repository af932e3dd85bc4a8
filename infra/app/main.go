// Command app is the CDK app behind cdk.json. It deploys one topology:
//
//	npx aws-cdk deploy -c topology=./examples/reach -c stage=dev
//
// The stack takes the name of the package's folder, then of the stage if there
// is one. The context value alarm-topic may hold the ARN of an SNS topic, and
// disposable=true has the data deleted with the stack.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"

	"github.com/stormless/stormless/infra"
)

func main() {
	if err := synthesize(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var notInStackNames = regexp.MustCompile(`[^A-Za-z0-9]+`)

func synthesize() (err error) {
	defer jsii.Close()
	defer func() {
		// A mistake in the topology needs no stack trace.
		switch cause := recover().(type) {
		case nil:
		case *infra.Error:
			err = cause
		default:
			panic(cause)
		}
	}()

	app := awscdk.NewApp(nil)
	setting := func(key string) string {
		value, _ := app.Node().TryGetContext(&key).(string)
		return value
	}
	props := &infra.TopologyProps{Package: setting("topology")}
	if props.Package == "" {
		return errors.New("name a main package, as in -c topology=./examples/wordcount")
	}
	folder, err := filepath.Abs(props.Package)
	if err != nil {
		return err
	}
	name := filepath.Base(folder)
	if stage := setting("stage"); stage != "" {
		name += "-" + stage
	}
	stack := awscdk.NewStack(app, jsii.String(notInStackNames.ReplaceAllString(name, "-")), nil)
	if setting("disposable") == "true" {
		props.RemovalPolicy = awscdk.RemovalPolicy_DESTROY
	}
	if arn := setting("alarm-topic"); arn != "" {
		props.AlarmTopic = awssns.Topic_FromTopicArn(stack, jsii.String("Alarms"), &arn)
	}
	infra.NewTopology(stack, "Topology", props)
	app.Synth(nil)
	return nil
}
