// Wordcount counts the words of its input. The line "clear", sent to the source
// signals, empties the counts. WORDCOUNT_COMBINE=1 merges counts before they are sent.
package main

import (
	"strings"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

func main() { cli.Main(wordcount()) }

func wordcount() *topology.Topology {
	t := topology.New("wordcount")
	lines := source.Lines(t, "lines")

	split := t.Bolt("split", topology.Tasks(4))
	words := topology.Output[string](split, "words")
	lines.Shuffle().To(split, func(c *topology.Context, line string) error {
		for word := range strings.FieldsSeq(line) {
			words.Emit(c, word)
		}
		return nil
	})

	count := t.Bolt("count", topology.Tasks(8))
	counts := topology.State[string, int64](count, "counts")
	add := func(c *topology.Keyed[string], n int64) error {
		counts.Set(c, counts.Get(c)+n)
		return nil
	}
	if setting.Get(t, "WORDCOUNT_COMBINE") == "1" {
		topology.Combine(words, topology.Self, aggregate.Count[string]()).To(count, add)
	} else {
		topology.Fields(words, topology.Self).To(count, func(c *topology.Keyed[string], _ string) error { return add(c, 1) })
	}

	source.Lines(t, "signals").All().To(count, func(c *topology.Context, signal string) error {
		if signal == "clear" {
			counts.Clear(c)
		}
		return nil
	})
	return t
}
