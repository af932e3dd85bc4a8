package awsport

import (
	"crypto/rand"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/stormless/stormless/internal/manifest"
	"github.com/stormless/stormless/internal/port"
	pt "github.com/stormless/stormless/internal/port/porttest"
)

// configFor reads nothing from the environment, so it can reach nothing but the endpoint.
func configFor(endpoint string) aws.Config {
	return aws.Config{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
}

func TestAWSKeepsTheContract(t *testing.T) {
	endpoint := os.Getenv("STORMLESS_TEST_ENDPOINT")
	if endpoint == "" {
		t.Skip("STORMLESS_TEST_ENDPOINT names no emulator")
	}
	parsed, err := url.Parse(endpoint)
	pt.OK(t, err)
	if address, _ := netip.ParseAddr(parsed.Hostname()); !address.IsLoopback() && parsed.Hostname() != "localhost" {
		t.Fatalf("STORMLESS_TEST_ENDPOINT is %s, not a loopback address", endpoint)
	}
	cfg := configFor(endpoint)
	pt.Run(t, func(t *testing.T) pt.Subject {
		stack := create(t, cfg)
		source := eventSource{t, sqs.NewFromConfig(cfg), queues{prefix: stack.Queues}, stack.Ports(cfg)}
		return pt.Subject{
			Ports: source.ports, Receive: source.receive, Finish: source.finish, Pass: source.pass,
			Lacks: pt.Gaps{AtomicWrites: true, RisingSequences: true, DedupAfterDelete: true, RawItemSizes: true},
		}
	})
}

func create(t *testing.T, cfg aws.Config) Stack {
	ctx, name := t.Context(), "contract-"+strings.ToLower(rand.Text())
	_, err := dynamodb.NewFromConfig(cfg).CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:   &name,
		BillingMode: dynamotypes.BillingModePayPerRequest,
		KeySchema: []dynamotypes.KeySchemaElement{
			{AttributeName: aws.String(manifest.PartitionKey), KeyType: dynamotypes.KeyTypeHash},
			{AttributeName: aws.String(manifest.SortKey), KeyType: dynamotypes.KeyTypeRange},
		},
		AttributeDefinitions: []dynamotypes.AttributeDefinition{
			{AttributeName: aws.String(manifest.PartitionKey), AttributeType: dynamotypes.ScalarAttributeTypeS},
			{AttributeName: aws.String(manifest.SortKey), AttributeType: dynamotypes.ScalarAttributeTypeS},
		},
	})
	pt.OK(t, err)
	_, err = NewS3(cfg).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
	pt.OK(t, err)
	client := sqs.NewFromConfig(cfg)
	for _, component := range []string{pt.Split, pt.Count} {
		_, err = client.CreateQueue(ctx, &sqs.CreateQueueInput{
			QueueName:  aws.String(name + component + ".fifo"),
			Attributes: map[string]string{"FifoQueue": "true", "DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId"},
		})
		pt.OK(t, err)
	}
	timers, err := client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: aws.String(name + manifest.TimerQueue)})
	pt.OK(t, err)
	return Stack{Table: name, Bucket: name, Queues: strings.TrimSuffix(*timers.QueueUrl, manifest.TimerQueue)}
}

// eventSource plays Lambda's part.
type eventSource struct {
	t      *testing.T
	client *sqs.Client
	queues queues
	ports  port.Ports
}

func (s eventSource) poll(queue *string) (event events.SQSEvent) {
	out, err := s.client.ReceiveMessage(s.t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: queue, MaxNumberOfMessages: port.MaxBatch, VisibilityTimeout: 60,
		MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{sqstypes.MessageSystemAttributeNameAll},
	})
	pt.OK(s.t, err)
	for _, m := range out.Messages {
		event.Records = append(event.Records, events.SQSMessage{MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Attributes: m.Attributes})
	}
	return event
}

func (s eventSource) receive(component string) []port.Delivery {
	deliveries, err := Deliveries(component, s.poll(s.queues.url(component)))
	pt.OK(s.t, err)
	return deliveries
}

func (s eventSource) finish(deliveries ...port.Delivery) {
	for _, d := range deliveries {
		_, err := s.client.DeleteMessage(s.t.Context(), &sqs.DeleteMessageInput{QueueUrl: s.queues.url(d.To.Component), ReceiptHandle: &d.Receipt})
		pt.OK(s.t, err)
	}
}

func (s eventSource) pass(d time.Duration) {
	time.Sleep(d + d/10) // the emulator has no other clock
	for _, record := range s.poll(aws.String(s.queues.prefix + manifest.TimerQueue)).Records {
		m, err := Delayed(record)
		pt.OK(s.t, err)
		pt.OK(s.t, s.ports.Queues.Send(s.t.Context(), m))
	}
}
