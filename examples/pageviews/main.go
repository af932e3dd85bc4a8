// Pageviews counts the requests in web server logs, one to a line.
//
// Deployed, it reads every log that is put under inbox/logs/ in the stack's
// bucket. It also watches the bucket that PAGEVIEWS_BUCKET names, and reads the
// SQS queue whose ARN is in PAGEVIEWS_QUEUE, if they are set for the deploy.
package main

import (
	"strings"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

func main() { cli.Main(pageviews()) }

func pageviews() *topology.Topology {
	t := topology.New("pageviews")
	options := []topology.Option{topology.Tasks(2), source.Inbox()}
	if bucket := setting.Get(t, "PAGEVIEWS_BUCKET"); bucket != "" {
		options = append(options, source.Bucket(bucket, "logs/"))
	}
	if queue := setting.Get(t, "PAGEVIEWS_QUEUE"); queue != "" {
		options = append(options, source.Queue(queue))
	}
	logs := source.Lines(t, "logs", options...)

	count := t.Bolt("count", topology.Tasks(8))
	views := topology.Output[int64](count, "views")
	logs.Shuffle().To(count, func(c *topology.Context, line string) error {
		if strings.TrimSpace(line) != "" {
			views.Emit(c, 1)
		}
		return nil
	})

	sum := t.Bolt("sum")
	total := topology.TaskValue[int64](sum, "pv", topology.Result())
	views.Global().To(sum, func(c *topology.Context, n int64) error {
		total.Set(c, total.Get(c)+n)
		return nil
	})
	return t
}
