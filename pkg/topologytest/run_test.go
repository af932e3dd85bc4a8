package topologytest_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/topologytest"
)

// wordcount fails on a line with "!" in it, after it has emitted its words.
func wordcount() *topology.Topology {
	t := topology.New("wordcount")
	lines := source.Lines(t, "lines")
	split := t.Bolt("split")
	words := topology.Output[string](split, "words")
	lines.Shuffle().To(split, func(c *topology.Context, line string) error {
		for word := range strings.FieldsSeq(line) {
			words.Emit(c, word)
		}
		if strings.Contains(line, "!") {
			return errors.New("no shouting")
		}
		return nil
	})
	count := t.Bolt("count", topology.Tasks(3))
	counts := topology.State[string, int64](count, "counts")
	topology.Fields(words, topology.Self).To(count, func(c *topology.Keyed[string], _ string) error {
		counts.Set(c, counts.Get(c)+1)
		return nil
	})
	return t
}

func TestCountsWords(t *testing.T) {
	run := topologytest.Start(t, wordcount())
	run.Send("lines", "to be or", "not to be")
	run.Drain()

	got := topologytest.State[string, int64](run, "counts")
	if want := map[string]int64{"to": 2, "be": 2, "or": 1, "not": 1}; !maps.Equal(got, want) {
		t.Errorf("counts are %v, want %v", got, want)
	}
}

func TestAStreamShowsOnlyWhatWasCommitted(t *testing.T) {
	run := topologytest.Start(t, wordcount())
	run.Send("lines", "a b", "go away!", "c")
	run.Drain()

	if got := topologytest.Stream[string](run, "split.words"); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("the words are %q", got)
	}
	if got := topologytest.Parked[string](run, "split"); !slices.Equal(got, []string{"go away!"}) {
		t.Errorf("parked %q", got)
	}
	if got := run.DeadLetters(); !slices.Equal(got, []topologytest.DeadLetter{{Component: "split", Cause: "no shouting"}}) {
		t.Errorf("the dead letters are %q", got)
	}
}

func TestFeedStandsInForWhatComesBefore(t *testing.T) {
	run := topologytest.Start(t, wordcount())
	topologytest.Feed(run, "split.words", "not split", "a")
	topologytest.Feed(run, "lines", "a a")
	run.Drain()

	if got := topologytest.State[string, int64](run, "counts"); !maps.Equal(got, map[string]int64{"not split": 1, "a": 3}) {
		t.Errorf("counts are %v", got)
	}
}
