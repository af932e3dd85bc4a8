package window

import (
	"fmt"
	"slices"
	"time"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/watermark"
	"github.com/stormless/stormless/pkg/topology"
)

// Option adjusts how a source's event time is read.
type Option struct{ idle time.Duration }

// IdleAfter sets how long a task of the source may have no input before windows
// stop waiting for it. The default is a minute.
func IdleAfter(d time.Duration) Option { return Option{idle: d} }

// EventTime reads the time of a source's or spout's tuples, and so drives the
// windows downstream. It returns a stream of those that are on time, named "on-time".
//
// A tuple is late if it is more than lag behind the latest before it in the
// same file, or, for other input, in the same task. That is judged as the source
// emits it, so no delay further on can make a tuple late. Late tuples are
// parked, unless [Late] gives them a stream.
func EventTime[T any](s *topology.Stream[T], at func(T) time.Time, lag time.Duration, options ...Option) *topology.Stream[T] {
	c := plan.Held(s).From
	source := &watermark.Source{Spout: c, Lag: lag, Idle: time.Minute}
	for _, option := range options {
		source.Idle = option.idle
	}
	onTime := topology.Output[T](componentOf(c), onTimeStream)
	switch {
	case c.Spout == nil:
		c.Mistake("event time is read where tuples enter: call EventTime on a spout's stream, such as source.Parse returns")
		return onTime
	case lag < 0 || lag > maxSize || source.Idle <= 0:
		c.Mistake("the lag must be from 0 to ten years, and the idle time positive")
	}
	watermark.Read(source)

	var late *topology.Stream[T]
	c.Plan.Later(func() {
		late = streamOf[T](c, lateStream)
		if !subscribed(plan.Held(onTime)) {
			c.MistakeAt(source.Site, "nothing subscribes to the stream that EventTime returns: build the windows on it")
		}
	})
	var parked plan.Port[T]
	judge := func(f plan.Frame, v T) {
		t := at(v)
		nanos, err := inRange(t)
		if err == nil {
			bar, ok := source.Admit(f, nanos)
			switch {
			case ok:
				onTime.Emit(scopeOf(f), v)
				return
			case late != nil:
				late.Emit(scopeOf(f), v)
				return
			}
			err = fmt.Errorf("late: its time is %s, but with a lag of %v the input had moved on to %s", stamp(nanos), lag, stamp(bar))
		}
		if blame := f.Blame; blame != nil {
			err = blame(err)
		}
		f.Park(parked.Input, plan.Must(parked.Append(nil, v)), err)
	}
	parked = plan.Listen(c, plan.Input{Name: "event time"}, func(f plan.Frame) func(T) error {
		return func(v T) error { judge(f, v); return nil }
	})
	plan.Route(plan.Held(s), judge)
	return onTime
}

const onTimeStream, lateStream = "on-time", "late"

// Late returns a stream, named "late", of the tuples that [EventTime] left out
// of onTime. They are then not parked.
func Late[T any](onTime *topology.Stream[T]) *topology.Stream[T] {
	c := plan.Held(onTime).From
	if c.Spout == nil || plan.Held(onTime).Name != onTimeStream {
		c.Mistake("Late takes the stream that EventTime returns")
	}
	late, site := topology.Output[T](componentOf(c), lateStream), plan.Here()
	c.Plan.Later(func() {
		if !subscribed(plan.Held(late)) {
			c.MistakeAt(site, "nothing subscribes to its late tuples, so they would be lost")
		}
	})
	return late
}

func componentOf(c *plan.Component) topology.Component {
	owner := new(plan.Handle[*plan.Component])
	plan.Fill(owner, c)
	return owner
}

func streamOf[T any](c *plan.Component, name string) (typed *topology.Stream[T]) {
	if i := slices.IndexFunc(c.Streams, func(s *plan.Stream) bool { return s.Name == name }); i >= 0 {
		typed, _ = c.Streams[i].Typed.(*topology.Stream[T])
	}
	return typed
}

func subscribed(s *plan.Stream) bool {
	return slices.ContainsFunc(s.From.Consumers(), func(c *plan.Component) bool { return c.Input(s.Address()) != nil })
}

// inRange returns a time in nanoseconds, if a window's length on either side still fits.
func inRange(t time.Time) (int64, error) {
	const from, to = -8_520_336_000, 7_258_118_400 // 1700 and 2200
	if seconds := t.Unix(); seconds < from || seconds >= to {
		return 0, fmt.Errorf("its time, %s, is outside the years 1700 to 2199", t.Format(time.RFC3339))
	}
	return t.UnixNano(), nil
}

// eventTime returns the time of a tuple at a window, unless it is too late there.
func eventTime(f plan.Frame, t time.Time) (int64, error) {
	at, err := inRange(t)
	if err == nil && at < f.Watermark() {
		err = fmt.Errorf("late: its time is %s, but the windows have closed up to %s", stamp(at), stamp(f.Watermark()))
	}
	return at, plan.Permanent(err)
}

// arrival is the time by the clock, but never within a window that has closed.
func arrival(f plan.Frame) int64 { return max(plan.Nanos(f.Now()), f.Watermark()) }

func stamp(nanos int64) string { return time.Unix(0, nanos).UTC().Format(time.RFC3339Nano) }
