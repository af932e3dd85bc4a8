package sim_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stormless/stormless/internal/admin/deadletters"
	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/storage/checkpoint"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/tuple"
)

// flows is the scenario of plain streams: what goes in, and what has been seen of it.
type flows struct {
	*world
	*dag
	inputs []input
	// delays marks the nodes that keep weight in state, for a timer to emit.
	delays   []bool
	padding  int
	mended   bool
	upgraded bool
	// failingTicks is the node, if any, whose ticks fail once each.
	failingTicks int
	// losesTrees has the table lose the items of ack trees.
	losesTrees bool
	// keys pairs each tuple at each task with its idempotency key, both ways.
	keys map[string]string
	// written is what a sink holds.
	written map[graph.WriteID][][]byte
}

// input is one tuple from outside. Until it is mended, one node may fail on it, or die of it.
type input struct {
	spout  int
	weight uint64
	fails  int
	kills  bool
	// retried input fails with an error that is not permanent.
	retried bool
}

func streams(w *world) {
	f := &flows{world: w, keys: map[string]string{}, written: map[graph.WriteID][][]byte{}}
	f.dag = w.dag(1+w.IntN(2), func() grouping { return grouping(w.IntN(int(byBatch))) })
	f.padding = []int{0, 300, 9000}[w.IntN(3)]
	for range f.nodes {
		f.delays = append(f.delays, w.chance(3))
	}
	f.failingTicks, f.losesTrees = -1, w.chance(4)
	if w.chance(6) {
		f.failingTicks = f.spouts + w.IntN(len(f.nodes)-f.spouts)
	}
	w.start(build[first](f))
	switch n := w.IntN(6); {
	case w.moves && n == 0:
		f.replayBacklog()
	case w.moves && n == 1:
		f.dieBehindALateNotice()
	case w.moves && n == 2:
		f.runAheadOfADonor()
	}

	var second *graph.Graph
	for range 2 + w.IntN(8) {
		f.feed()
		w.stir()
		if f.losesTrees {
			f.loseTrees()
		}
		if second == nil && w.chance(12) {
			second, f.upgraded = graph.Unwrap(build[next](f)), true
			w.pin(second)
			w.must(w.Overlap(second))
		}
	}
	if second != nil {
		w.must(w.Advance(w.Context(), time.Second))
		w.must(w.Deploy(second))
	}
	f.flush()
	if f.losesTrees {
		f.dropLossReports()
	}
	f.redrive()
	f.flush()
	f.checkTotals()
}

// flush settles, and waits for the timers too: each node's may set the next one's.
func (f *flows) flush() {
	f.settle()
	for n := range f.nodes {
		if f.delayed(n) {
			f.must(f.Advance(f.Context(), 2*time.Second))
			f.must(f.Drain(f.Context()))
		}
	}
}

// submission makes a few inputs for a spout.
func (f *flows) submission(spout int) graph.Submission {
	s := graph.Submission{DedupID: fmt.Sprint(len(f.inputs)), Remember: time.Hour, Hash: f.Uint64(), Refusable: !f.chance(4)}
	for range 1 + f.IntN(3) {
		in := input{spout: spout, weight: f.Uint64(), fails: -1}
		if f.chance(15) {
			in.fails, in.kills = f.spouts+f.IntN(len(f.nodes)-f.spouts), f.chance(3)
		} else if f.failingTicks >= 0 && f.chance(8) {
			in.fails, in.retried = f.failingTicks, true
		}
		s.Tuples = append(s.Tuples, graph.Must(graph.Must(tuple.For[int]()).Append(nil, len(f.inputs))))
		f.inputs = append(f.inputs, in)
	}
	return s
}

func (f *flows) send(spout int, s graph.Submission) {
	s.Input = f.Graph.Operator(f.nodes[spout].name).Input("feed")
	f.submit(func(to graph.Ingress) error {
		_, err := to.Submit(f.Context(), s)
		return err
	})
}

// feed submits a few inputs, and may do so twice.
func (f *flows) feed() {
	spout := f.IntN(f.spouts)
	s := f.submission(spout)
	for range 1 + f.IntN(5)/4 {
		f.send(spout, s)
		f.stir()
	}
}

// loseTrees deletes some of the items that sum up trees.
func (f *flows) loseTrees() {
	for _, item := range f.Cloud.Items() {
		if strings.HasPrefix(item.Key.Partition, checkpoint.Trees("")) && f.chance(2) {
			f.must(f.Ports.Table.Delete(f.Context(), item.Key))
		}
	}
}

// dropLossReports drops the reports of trees that lost only their acks. Any other report stays, and fails the seed.
func (f *flows) dropLossReports() {
	_, err := deadletters.Drop(f.Context(), f.Client, deadletters.Filter{Cause: "its tuples were all handled"})
	f.must(err)
}

// redrive checks that only bad tuples were parked, mends the code, and runs them again.
func (f *flows) redrive() {
	letters, err := deadletters.All(f.Context(), f.Client)
	f.must(err)
	for _, letter := range letters {
		if letter.Input == "" {
			f.Fatalf("parked at %s: %s\n%s", letter.Task, letter.Cause, letter.Stack)
		}
		// A combiner's tuple wraps the value.
		var parked struct {
			ID    id
			Value struct{ ID id }
		}
		f.must(json.Unmarshal(graph.Must(letter.Schema.JSON(nil, letter.Data)), &parked))
		root := parked.ID.Root + parked.Value.ID.Root
		if in := f.inputs[root]; in.fails < 0 || f.nodes[in.fails].name != letter.Task.Operator {
			f.Fatalf("a healthy tuple was parked at %s: %s\n%s", letter.Task, letter.Cause, letter.Stack)
		}
	}
	f.mended = true
	f.Faults.Seed(f.Uint64(), f.faults)
	done, err := deadletters.Redrive(f.Context(), f.Session(), deadletters.Filter{})
	if f.must(err); done.Succeeded != len(letters) {
		f.Errorf("of %d letters, %d succeeded", len(letters), done.Succeeded)
	}
}

// weights returns what a node has committed of each input.
func (f *flows) weights(node int) map[id]uint64 {
	got := map[id]uint64{}
	rows(f.world, f.nodes[node].name+"-got", func(_ int, key id, c cell[first]) { got[key] += c.Weight })
	return got
}

// checkDone requires that a settled tree's inputs have got everywhere that it tracks.
func (f *flows) checkDone(roots []int) {
	for n := f.spouts; n < len(f.nodes); n++ {
		got := f.weights(n)
		for _, root := range roots {
			in := f.inputs[root]
			if want := in.weight * f.copies(in.spout, n, f.delayed); in.fails < 0 && got[id{Root: root}] != want {
				f.Errorf("the tree of input %d was whole before %s had all of it", root, f.nodes[n].name)
			}
		}
	}
	sunk, last := f.sunk(), len(f.nodes)-1
	for _, root := range roots {
		if in := f.inputs[root]; in.fails < 0 && sunk[id{Root: root}] != in.weight*f.copies(in.spout, last, f.delayed) {
			f.Errorf("the tree of input %d was whole before the sink had all of it", root)
		}
	}
}

// delayed reports a node that emits from timers, which takes a key.
func (f *flows) delayed(node int) bool {
	inputs := f.nodes[node].inputs
	return f.delays[node] && len(inputs) > 0 && !slices.ContainsFunc(inputs, func(e edge) bool { return e.by < fields })
}

func (f *flows) sunk() map[id]uint64 {
	sunk, codec := map[id]uint64{}, graph.Must(tuple.For[load[first]]())
	for _, records := range f.written {
		for _, record := range records {
			l := graph.Must(codec.Decode(record))
			sunk[l.ID] += l.Weight
		}
	}
	return sunk
}

func (f *flows) checkTotals() {
	for n := f.spouts; n < len(f.nodes); n++ {
		name, got := f.nodes[n].name, f.weights(n)
		for root, in := range f.inputs {
			if got[id{root, false}]+got[id{root, true}] != in.weight*f.copies(in.spout, n, nil) {
				f.Errorf("%s did not get input %d exactly %d times", name, root, f.copies(in.spout, n, nil))
			}
		}
		if n == len(f.nodes)-1 && !maps.Equal(f.sunk(), got) {
			f.Errorf("the sink does not hold what %s handled", name)
		}
		if f.delayed(n) {
			rows(f.world, name+"-held", func(_ int, key id, _ cell[first]) { f.Errorf("%s still holds %v", name, key) })
		}
		if f.upgraded {
			writes := 0
			rows(f.world, name+"-got", func(_ int, _ id, c cell[next]) { writes += c.More.Writes })
			rows(f.world, name+"-writes", func(_ int, _ string, n int) { writes -= n })
			if writes != 0 {
				f.Errorf("%s lost a field that only the new code knows", name)
			}
		}
	}
	ends := make([]int, len(f.inputs))
	for spout := range f.spouts {
		rows(f.world, f.nodes[spout].name+"-ended", func(_, root, n int) { ends[root] += n })
	}
	if i := slices.IndexFunc(ends, func(n int) bool { return n != 1 }); i >= 0 {
		f.Errorf("the tree of input %d ended %d times", i, ends[i])
	}
}

func contextOf(s topology.Scope) *topology.Context {
	return graph.Wrap[topology.Context](graph.Unwrap(s))
}
