package infra_test

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/jsii-runtime-go"

	"github.com/stormless/stormless/infra"
)

func ExampleNewTopology() {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	stack := awscdk.NewStack(app, jsii.String("hello"), nil)
	infra.NewTopology(stack, "Topology", &infra.TopologyProps{Package: "."})
	app.Synth(nil)
}

func ExampleTopology_Function() {
	stack := awscdk.NewStack(awscdk.NewApp(nil), jsii.String("payments"), nil)
	receipts := awss3.NewBucket(stack, jsii.String("Receipts"), nil)
	payments := infra.NewTopology(stack, "Topology", &infra.TopologyProps{
		Package:    "./payments",
		Components: map[string]infra.ComponentProps{"charge": {MemoryMB: 512, Timeout: 2 * time.Minute, Concurrency: 4}},
		Tags:       map[string]string{"team": "billing"},
	})
	receipts.GrantPut(payments.Function("charge"), nil)
}
