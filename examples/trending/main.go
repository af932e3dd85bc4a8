// Trending counts words by the minute in which they were posted. Its input is
// lines of an RFC 3339 time, a tab and some text, at most 30 seconds out of order.
// The state "top" has the five commonest words of the five minutes before each minute.
package main

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/window"
)

func main() { cli.Main(trending()) }

// post is a line of input, or one of its words.
type post struct {
	At   time.Time
	Text string
}

func (p post) time() time.Time { return p.At }
func (p post) text() string    { return p.Text }

func parse(line string) (post, error) {
	stamp, text, found := strings.Cut(line, "\t")
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil && !found {
		err = errors.New("want a time, a tab and some text")
	}
	return post{At: at.UTC(), Text: text}, err
}

func trending() *topology.Topology {
	t := topology.New("trending")
	posts := window.EventTime(source.Parse(t, "posts", parse), post.time, 30*time.Second)

	split := t.Bolt("split", topology.Tasks(4))
	words := topology.Output[post](split, "words")
	posts.Shuffle().To(split, func(c *topology.Context, p post) error {
		for word := range strings.FieldsSeq(p.Text) {
			words.Emit(c, post{At: p.At, Text: word})
		}
		return nil
	})

	minutes := window.Aggregate(t.Bolt("count", topology.Tasks(4)),
		window.ByEventTime(words, post.text, post.time),
		window.Tumbling(time.Minute), aggregate.Count[post]())

	record := t.Bolt("record", topology.Tasks(4))
	counts := topology.State[string, int64](record, "counts", topology.Result())
	label := func(m tally) string { return m.Start.Format(time.RFC3339) + " " + m.Key }
	topology.Fields(minutes, label).To(record, func(c *topology.Keyed[string], m tally) error {
		counts.Set(c, m.Value)
		return nil
	})

	rank(t, minutes)
	return t
}

// tally is a word's count in one window.
type tally = window.Result[string, int64]

type ranked struct {
	Word  string
	Count int64
}

// rank adds the rolling top five, by two more windows that feed on the minutes.
func rank(t *topology.Topology, minutes *topology.Stream[tally]) {
	start := func(m tally) time.Time { return m.Start }
	recent := window.Aggregate(t.Bolt("recent", topology.Tasks(4)),
		window.ByEventTime(minutes, func(m tally) string { return m.Key }, start),
		window.Sliding(5*time.Minute, time.Minute), aggregate.Sum(func(m tally) int64 { return m.Value }))

	best := aggregate.Top(5, func(m tally) ranked { return ranked{Word: m.Key, Count: m.Value} },
		func(a, b ranked) int { return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(b.Word, a.Word)) })
	leaders := window.Aggregate(t.Bolt("rank", topology.Tasks(2)),
		window.ByEventTime(recent, func(m tally) time.Time { return m.End }, start),
		window.Tumbling(time.Minute), best)

	type ranking = window.Result[time.Time, []ranked]
	board := t.Bolt("board")
	top := topology.State[time.Time, []ranked](board, "top")
	topology.Fields(leaders, func(r ranking) time.Time { return r.Key }).To(board, func(c *topology.Keyed[time.Time], r ranking) error {
		top.Set(c, r.Value)
		return nil
	})
}
