package window

import (
	"fmt"
	"reflect"
	"time"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/topology"
)

// bolt keeps windows. All of its state is stored by key, so it moves with its keys in a rescale.
type bolt[K, A any] struct {
	timed   *topology.Timed[K]
	results *topology.Stream[Result[K, A]]
	shape   Shape
	// width is that of a pane.
	width       number
	closeAtOnce int

	panes *panes[K, A]
	// sliders and tails spare windows of many panes from merging them all.
	sliders *topology.TimedState[K, topology.Single, slider[A]]
	tails   *topology.TimedState[K, number, tail[A]]
	// counts has the number of tuples of each key, for count windows.
	counts *topology.TimedState[K, topology.Single, number]
	// The id of a timer is the end of a window, or the start of a session's pane.
	timers     *topology.TimedTimers[K]
	unreplaced unreplaced[K]
}

func newBolt[K, A any](b *topology.Bolt, shape Shape, eventTime bool, merge func(a, b A) A) *bolt[K, A] {
	if err := shape.check(eventTime); err != nil {
		b.Errorf("%w", err)
		shape = Tumbling(time.Second)
	}
	w := &bolt[K, A]{shape: shape, width: shape.pane(), results: topology.Output[Result[K, A]](b, "windows")}
	w.timed = topology.NewTimed[K](b, topology.TimedConfig{
		ByClock: !eventTime, Step: shape.step(), Span: time.Duration(shape.size), Earliest: shape.earliest, Layout: shape.describe(),
	})
	w.closeAtOnce = windowsAtOnce(reflect.TypeFor[A]())
	w.panes = newPanes(w.timed, merge)
	w.sliders = topology.NewTimedState[topology.Single, slider[A]](w.timed, "sliders")
	w.tails = topology.NewTimedState[number, tail[A]](w.timed, "tails")
	w.counts = topology.NewTimedState[topology.Single, number](w.timed, "counts")
	w.counts.OnEnd(w.closeCounted)
	w.timers = w.timed.Timers("windows", topology.Preview, w.fire)
	w.declareRetractions()
	return w
}

func subscribe[K, T, A any](w *bolt[K, A], in Input[K, T], of func(T) A, combine bool) {
	switch {
	case w.shape.kind == counted:
		topology.Subscribe(w.timed, in.timed, func(c *topology.Keyed[K], _ time.Time, v T) error { return w.count(c, of(v)) })
	case combine:
		pane := func(at time.Time) int64 { return int64(floorDiv(w.shape.toScale(nanos(at)), w.width)) }
		topology.SubscribeCombined(w.timed, in.timed, pane, aggregate.Aggregator[T, A]{Of: of, Merge: w.panes.merge}, w.add)
	default:
		topology.Subscribe(w.timed, in.timed, func(c *topology.Keyed[K], at time.Time, v T) error { return w.add(c, at, at, of(v)) })
	}
}

// add merges the value of some tuples of one pane into their windows.
func (w *bolt[K, A]) add(c *topology.Keyed[K], first, last time.Time, v A) error {
	at := w.shape.toScale(nanos(first))
	start, end := roundDown(at, w.width), w.shape.nextEnd(at)
	blame := func(err error) error { return w.blame(c, w.spanTo(end), err) }
	added := pane[A]{Value: v}
	if w.shape.kind == session {
		added.First, added.Last = at-start, nanos(last)-start
		blame = func(err error) error { return w.blame(c, span{at, nanos(last) + w.shape.size}, err) }
	}
	defer topology.Explain(blame)
	isNew, err := w.panes.add(c, start, added)
	switch {
	case err != nil:
		return blame(err)
	case !isNew:
	case w.shape.kind == session:
		// Later tuples leave the timer be. It is put off when it fires.
		w.timers.Set(c, start, timeOf(start+added.Last+w.shape.size))
	default:
		w.schedule(c, end)
	}
	return nil
}

func (w *bolt[K, A]) schedule(c *topology.Keyed[K], end number) {
	w.timers.Set(c, end, timeOf(w.shape.fromScale(end)))
}

func (w *bolt[K, A]) fire(c *topology.Keyed[K], id number, due time.Time) error {
	if w.shape.kind == session {
		w.endSessionPane(c, id, nanos(due))
		return nil
	}
	var shared overlap[A]
	for end, closed := id, 1; ; closed++ {
		more := w.close(c, end, &shared)
		if !more || w.shape.kind != timed {
			return nil
		}
		end += w.shape.slide
		if closed == w.closeAtOnce || !w.timed.Reached(c, timeOf(w.shape.fromScale(end))) {
			w.schedule(c, end)
			return nil
		}
		w.timers.Cancel(c, end)
	}
}

// windowsAtOnce is how many of a key's windows that are due one timer may close. That saves
// most of the timers of a backlog. A value that can grow might fail, and take the others with it.
// A merge might also change it, so that the next window could not use it again.
func windowsAtOnce(value reflect.Type) int {
	const many = 64
	if value.Kind() <= reflect.Complex128 {
		return many
	}
	if value.Kind() != reflect.Struct {
		return 1
	}
	windows := many
	for field := range value.Fields() {
		windows = min(windows, windowsAtOnce(field.Type))
	}
	return windows
}

// close emits the window of an end, and deletes the panes that no later window holds. It reports
// whether any is left. shared is empty, or as the window before left it in the same call.
func (w *bolt[K, A]) close(c *topology.Keyed[K], end number, shared *overlap[A]) (more bool) {
	bounds := w.spanTo(end)
	defer topology.Explain(func(err error) error { return w.blame(c, bounds, err) })
	var sum partial[A]
	if w.shape.size/w.width > fewPanes {
		sum, more = w.mergeMany(c, end)
	} else {
		sum, more = w.mergeFew(c, end, shared)
	}
	if sum.Found {
		w.emit(c, bounds, sum.Value)
	}
	return more
}

// fewPanes are quicker to merge anew for each window than to keep tails of.
const fewPanes = 8

// overlap is the panes that a window shares with the next, so that one call reads each once.
type overlap[A any] struct {
	count  int
	starts [fewPanes]number
	panes  [fewPanes]pane[A]
}

func (o *overlap[A]) add(start number, p pane[A]) {
	o.starts[o.count], o.panes[o.count] = start, p
	o.count++
}

// mergeFew is the part of close for a window of few panes.
func (w *bolt[K, A]) mergeFew(c *topology.Keyed[K], end number, shared *overlap[A]) (sum partial[A], more bool) {
	start := end - w.shape.size
	unread := start
	if shared.count > 0 {
		unread = end - w.shape.slide
	}
	for at := unread; at < end; at += w.width {
		if p, found := w.panes.get(c, at); found {
			shared.add(at, p)
		}
	}
	count := shared.count
	shared.count = 0
	for i, at := range shared.starts[:count] {
		sum.append(shared.panes[i].Value, w.panes.merge)
		if at < start+w.shape.slide {
			w.panes.delete(c, at, shared.panes[i])
		} else {
			shared.add(at, shared.panes[i])
		}
	}
	return sum, shared.count > 0
}

func (w *bolt[K, A]) emit(c *topology.Keyed[K], s span, v A) {
	w.noteResult(c, s)
	result := Result[K, A]{Key: c.Key(), Value: v, Provisional: w.timed.Provisional(c)}
	if s != (span{}) {
		result.Start, result.End = timeOf(s.start), timeOf(s.end)
	}
	w.results.Emit(c, result)
}

// span is a window's bounds in real time. A count window's is empty.
type span struct{ start, end number }

// spanTo returns the bounds of the window with some end on the shape's scale.
func (w *bolt[K, A]) spanTo(end number) span {
	if w.shape.kind == counted {
		return span{}
	}
	return span{w.shape.fromScale(end - w.shape.size), w.shape.fromScale(end)}
}

// blame names the key and the window in an error.
func (w *bolt[K, A]) blame(c *topology.Keyed[K], s span, err error) error {
	if s == (span{}) {
		return fmt.Errorf("key %.200s, in %s: %w", fmt.Sprint(c.Key()), w.shape.describe(), err)
	}
	return fmt.Errorf("key %.200s, window from %s to %s: %w", fmt.Sprint(c.Key()), timeOf(s.start).Format(time.RFC3339Nano), timeOf(s.end).Format(time.RFC3339Nano), err)
}
