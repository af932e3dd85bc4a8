// Package source feeds a topology from outside.
package source

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/text"
	"github.com/stormless/stormless/pkg/topology"
)

type job struct {
	Path   string
	Cursor text.Cursor
}

// Lines declares a spout that emits the lines it is sent.
func Lines(t *topology.Topology, name string, options ...topology.Option) *topology.Stream[string] {
	c := plan.Held(t).Add(name, &plan.Spout{})
	for _, option := range options {
		plan.Held(&option)(c)
	}
	var owner plan.Handle[*plan.Component]
	plan.Fill(&owner, c)
	out := topology.Output[string](&owner, "lines")
	jobs := plan.Keep[job](c, plan.Table{Name: "!jobs"})
	var read *plan.Alarm
	read = c.AddAlarm(plan.Alarm{Name: "read", NeedsRoom: true, Hold: true, Fire: func(f plan.Frame, key []byte, _ int64) error {
		var scope plan.Handle[plan.Frame]
		plan.Fill(&scope, f)
		j, _ := jobs.Get(f, key)
		open := func(offset int64) (io.ReadCloser, error) {
			file, err := os.Open(j.Path)
			if err == nil {
				_, err = file.Seek(offset, io.SeekStart)
			}
			return file, err
		}
		next, done, err := text.Read(open, j.Cursor, text.Options{Budget: f.Room()}, func(l text.Line) bool {
			out.Emit(&scope, string(l.Text))
			return true
		})
		j.Cursor = next
		jobs.Set(f, key, j)
		if !done {
			f.Timers(read).SetTime(key, plan.AtOnce)
		}
		return err
	}})
	files := plan.Listen(c, plan.Input{Name: "files"}, func(f plan.Frame) func(string) error {
		return func(path string) error {
			jobs.Set(f, []byte(path), job{Path: path})
			f.Timers(read).SetTime([]byte(path), plan.AtOnce)
			return nil
		}
	})
	posts := plan.Listen(c, plan.Input{Name: "posts"}, func(f plan.Frame) func([]byte) error {
		var scope plan.Handle[plan.Frame]
		plan.Fill(&scope, f)
		return func(body []byte) error {
			open := func(offset int64) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body[offset:])), nil }
			_, _, err := text.Read(open, text.Cursor{}, text.Options{Budget: plan.MaxValue}, func(l text.Line) bool {
				out.Emit(&scope, string(l.Text))
				return true
			})
			return err
		}
	})
	c.Plan.Sources = append(c.Plan.Sources, &plan.Source{Spout: c, Send: func(ctx context.Context, to plan.Intake, feed plan.Feed) (sent plan.Sent, err error) {
		for _, path := range feed.Paths {
			input, data := posts.Input, []byte(nil)
			switch {
			case path == "-":
				data, err = io.ReadAll(feed.Stdin)
			case feed.InPlace:
				path, err = filepath.Abs(path)
				input, data = files.Input, []byte(path)
			default:
				data, err = os.ReadFile(path)
			}
			if err != nil {
				return sent, err
			}
			receipt, err := to.Submit(ctx, plan.Submission{Input: input, Tuples: [][]byte{data}, Refusable: input == posts.Input})
			if err != nil {
				return sent, err
			}
			sent.Receipts = append(sent.Receipts, receipt)
		}
		return sent, nil
	}})
	return out
}
