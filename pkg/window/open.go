package window

import (
	"bytes"
	"time"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/state"
	"github.com/stormless/stormless/internal/watermark"
	"github.com/stormless/stormless/pkg/tuple"
)

// open is a task's open windows. All of it is stored by key, so it moves with
// its keys when the bolt is rescaled.
type open[A any] struct {
	shape Shape
	// width is that of a pane.
	width int64
	panes *panes[A]
	// counts has the number of tuples of each key, for count windows.
	counts *plan.Cells[int64]
	// timers are keyed by a key and the end of a window, or the start of a session's pane.
	timers *plan.Alarm
	emit   func(f plan.Frame, key []byte, s span, v A)
}

// span is a window's bounds. A count window's is empty.
type span struct{ start, end int64 }

func (s span) times() (start, end time.Time) {
	if s == (span{}) {
		return start, end
	}
	return time.Unix(0, s.start).UTC(), time.Unix(0, s.end).UTC()
}

func newOpen[A any](c *plan.Component, name string, keys tuple.KeySchema, shape Shape, merge func(a, b A) A, emit func(plan.Frame, []byte, span, A)) *open[A] {
	table := func(part string, suffix int) plan.Table {
		return plan.Table{Name: name + " " + part, Scope: plan.PerKey, Suffix: suffix, Schema: state.Schema{Keys: keys}}
	}
	o := &open[A]{shape: shape, width: shape.pane(), emit: emit, counts: plan.Keep[int64](c, table("counts", 0))}
	o.panes = &panes[A]{merge: merge, heads: plan.Keep[pane[A]](c, table("panes", paneSuffix)), runs: plan.Keep[A](c, table("runs", runSuffix))}
	o.timers = c.AddAlarm(plan.Alarm{Name: name + " windows", Scope: plan.PerKey, Suffix: paneSuffix, EventTime: true, Fire: o.fire})
	return o
}

// add merges a tuple's value into its windows, and returns the time of any timer that this set.
func (o *open[A]) add(f plan.Frame, key []byte, at int64, v A) (due int64, set bool) {
	switch o.shape.kind {
	case timed:
		if set = o.panes.add(f, suffixed(key, watermark.RoundDown(at, o.width)), 0, v); set {
			due = o.shape.nextEnd(at)
			o.schedule(f, key, due)
		}
	case counted:
		o.count(f, key, v)
	case session:
		return o.addToSession(f, key, at, v)
	}
	return due, set
}

func (o *open[A]) schedule(f plan.Frame, key []byte, end int64) {
	f.Timers(o.timers).SetTime(suffixed(key, end), end)
}

func (o *open[A]) fire(f plan.Frame, timer []byte, due int64) error {
	key, at := unsuffixed(timer)
	if o.shape.kind == session {
		o.endSessionPane(f, key, at, due)
	} else if more := o.close(f, key, at); more && o.shape.kind == timed {
		o.schedule(f, key, at+o.shape.slide)
	}
	return nil
}

// close emits the window of an end, and deletes the panes that no later window
// holds. It reports whether any is left.
func (o *open[A]) close(f plan.Frame, key []byte, end int64) (more bool) {
	var sum A
	found, start := false, end-o.shape.size
	for at := start; at < end; at += o.width {
		p, ok := o.panes.get(f, suffixed(key, at))
		switch {
		case !ok:
			continue
		case at < start+o.shape.slide:
			o.panes.delete(f, suffixed(key, at), p)
		default:
			more = true
		}
		if found {
			p.Value = o.panes.merge(sum, p.Value)
		}
		sum, found = p.Value, true
	}
	if o.shape.kind == counted {
		start, end = 0, 0
	}
	if found {
		o.emit(f, key, span{start, end}, sum)
	}
	return more
}

// count takes a tuple's position among those of its key as its time.
func (o *open[A]) count(f plan.Frame, key []byte, v A) {
	n, _ := o.counts.Get(f, key)
	o.panes.add(f, suffixed(key, watermark.RoundDown(n, o.width)), 0, v)
	n++
	// The key is in the frame's buffer, which an emit reuses.
	if n%o.shape.slide == 0 {
		if key = bytes.Clone(key); !o.close(f, key, n) {
			o.counts.Delete(f, key)
			return
		}
	}
	o.counts.Set(f, key, n)
}

// scheduleCounted has timers close the count windows that tuples have begun to fill.
func (o *open[A]) scheduleCounted(f plan.Frame) {
	for key, n := range o.counts.All(f) {
		if n%o.shape.slide != 0 {
			o.schedule(f, key, o.shape.nextEnd(n))
		}
	}
}

// copyOf replaces the windows with a copy of others.
func (o *open[A]) copyOf(f plan.Frame, from *open[A]) {
	copyCells(f, o.panes.heads, from.panes.heads)
	copyCells(f, o.panes.runs, from.panes.runs)
	copyCells(f, o.counts, from.counts)
	timers := f.Timers(o.timers)
	timers.Clear()
	for key, at := range f.Timers(from.timers).All() {
		timers.SetTime(key, state.TimeOf(at))
	}
}

func copyCells[V any](f plan.Frame, to, from *plan.Cells[V]) {
	to.Clear(f)
	for key, v := range from.All(f) {
		to.Set(f, key, v)
	}
}
