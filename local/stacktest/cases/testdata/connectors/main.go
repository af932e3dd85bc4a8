// Command connectors has each feature that reaches AWS in a way of its own. One
// bolt gathers a line from each, and writes it to every kind of sink.
package main

import (
	"errors"
	"time"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/sink"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/spout"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/txn"
	"github.com/stormless/stormless/pkg/txn/txndynamo"
)

type record struct {
	Text string `json:"text"`
}

func main() {
	t := topology.New("connectors")
	name := setting.Get(t, "NAME")
	gather := t.Bolt("gather")
	sinks := []*sink.Sink[record]{
		sink.S3[record](gather, "objects", sink.Bucket{}),
		sink.DynamoDB[record](gather, "items", sink.Table{Name: setting.Get(t, "ITEMS"), PartitionKey: "text"}),
		sink.SQS(gather, "messages", sink.Queue[record]{Name: name + ".fifo"}),
	}
	write := func(c *topology.Context, text string) error {
		for _, s := range sinks {
			s.Write(c, record{text})
		}
		return nil
	}

	source.Lines(t, "kinesis", source.Kinesis(name, source.Oldest())).Shuffle().To(gather, write)
	source.Lines(t, "redis", source.Redis(source.List{URL: setting.Get(t, "REDIS_URL"), Key: setting.Get(t, "LIST")})).Shuffle().To(gather, write)

	// A message fails once, and its spout says so.
	custom := spout.New[int](t, "custom")
	messages, sent := topology.Output[string](custom, "messages"), topology.TaskValue[bool](custom, "sent")
	custom.OnNext(func(c *spout.Context[int]) (spout.Status, error) {
		if !sent.Get(c) {
			c.Track(1)
			messages.Emit(c, "")
		}
		sent.Set(c, true)
		return spout.Done, nil
	})
	custom.OnFail(func(c *spout.Context[int], _ int, cause error) error { messages.Emit(c, cause.Error()); return nil })
	messages.Shuffle().To(gather, func(c *topology.Context, text string) error {
		if text == "" {
			return topology.Permanent(errors.New("handed back"))
		}
		return write(c, text)
	})

	// The second tick has been through the timer queue twice.
	secret, ticks := setting.Secret{Variable: "SECRET", Parameter: name}.For(gather), topology.TaskValue[int](gather, "ticks")
	gather.OnTick(3*time.Second, func(c *topology.Context) error {
		if ticks.Set(c, ticks.Get(c)+1); ticks.Get(c) != 2 {
			return nil
		}
		text, err := secret(c.Context())
		return errors.Join(err, write(c, text))
	})

	batches := txn.NewSpout(t, "batches", txn.Config{})
	lines, commit := txn.Batched(batches, source.Lines(t, "lines")), batches.Committer("commit")
	text := func(item txn.Item[string]) string { return item.Value }
	txn.ToOpaque(txn.Aggregate(commit, "totals", lines, text, aggregate.Count[txn.Item[string]]()), txndynamo.Map(commit, setting.Get(t, "TOTALS"), "totals"))

	cli.Main(t)
}
