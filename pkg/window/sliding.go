package window

import (
	"math"

	"github.com/stormless/stormless/pkg/topology"
)

// A window of many panes shares most of them with the one before, and does not
// merge them again. Time is cut into blocks as long as a window, so each window
// is the tail of one block and the head of the next. The head grows by a pane at
// a time. The tails of a block are all merged once, from its last pane back.
//
// All of this can be made again from the panes.

const (
	// tailGrowth is how many times the size of its largest pane a tail may have.
	// Values that grow, as a join's do, would otherwise be stored once for each pane before them.
	tailGrowth = 4
	noPane     = math.MinInt64
)

// slider is where a key's last window stood.
type slider[A any] struct {
	// End is the window's end, and Block the start of the block that holds its head.
	End, Block number
	// Tail is the first pane of the next window's tail, and Last the latest pane of all.
	Tail, Last number
	Head       partial[A]
}

// tail merges a pane with those after it in its block, up to the tail at Rest.
type tail[A any] struct {
	Value A
	// Next is the next pane that has tuples.
	Next, Rest number
}

// partial is a merge of any number of values.
type partial[A any] struct {
	Value A
	Found bool
}

func (p *partial[A]) append(v A, merge func(a, b A) A) {
	if p.Found {
		v = merge(p.Value, v)
	}
	p.Value, p.Found = v, true
}

// mergePanes appends the panes from one time up to another, and returns the start of the last.
func (w *bolt[K, A]) mergePanes(c *topology.Keyed[K], from, to number, sum *partial[A]) (last number) {
	last = noPane
	for at := from; at < to; at += w.width {
		if p, found := w.panes.get(c, at); found {
			sum.append(p.Value, w.panes.merge)
			last = at
		}
	}
	return last
}

// mergeMany is the part of close for a window of many panes.
func (w *bolt[K, A]) mergeMany(c *topology.Keyed[K], end number) (sum partial[A], more bool) {
	start, block := end-w.shape.size, w.shape.block(end)
	s, found := w.sliders.Lookup(c, topology.Single{})
	if !found || s.Block != block || s.End != end-w.shape.slide {
		s = w.mergeTails(c, start, block)
	}
	s.Last = max(s.Last, w.mergePanes(c, s.End, end, &s.Head))
	s.End = end
	for at := s.Tail; at != noPane; {
		t, _ := w.tails.Lookup(c, at)
		sum.append(t.Value, w.panes.merge)
		at = t.Rest
	}
	nextStart := start + w.shape.slide
	for s.Tail != noPane && s.Tail < nextStart {
		t, _ := w.tails.Lookup(c, s.Tail)
		w.tails.Delete(c, s.Tail)
		s.Tail = t.Next
	}
	for at := start; at < nextStart; at += w.width {
		if p, found := w.panes.heads.Lookup(c, at); found {
			w.panes.delete(c, at, p)
		}
	}
	// The head is stored first, as a merge may change it.
	more = s.Last >= nextStart
	if more {
		w.sliders.Set(c, topology.Single{}, s)
	} else {
		w.sliders.Delete(c, topology.Single{})
	}
	if s.Head.Found {
		sum.append(s.Head.Value, w.panes.merge)
	}
	return sum, more
}

// mergeTails stores a tail for each pane from start up to a block.
func (w *bolt[K, A]) mergeTails(c *topology.Keyed[K], start, block number) slider[A] {
	s := slider[A]{End: block, Block: block, Tail: noPane, Last: noPane}
	var t tail[A]
	var size, largest int
	for at := block - w.width; at >= start; at -= w.width {
		p, found := w.panes.get(c, at)
		if !found {
			continue
		}
		if s.Tail == noPane || size > tailGrowth*max(largest, runBytes) {
			t, largest = tail[A]{Value: p.Value, Rest: s.Tail}, 0
		} else {
			t.Value = w.panes.merge(p.Value, t.Value)
		}
		t.Next = s.Tail
		w.tails.Set(c, at, t)
		size = w.tails.Size(c, at)
		largest = max(largest, w.panes.size(c, at, p))
		s.Tail, s.Last = at, max(s.Last, at)
	}
	return s
}
