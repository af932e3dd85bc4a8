// Hello is the shortest word count, and the program of the tutorial.
package main

import (
	"strings"

	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
)

func main() { cli.Main(hello()) }

func hello() *topology.Topology {
	t := topology.New("hello")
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
	topology.Fields(words, topology.Self).To(count, func(c *topology.Keyed[string], _ string) error {
		counts.Set(c, counts.Get(c)+1)
		return nil
	})
	return t
}
