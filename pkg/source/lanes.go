package source

import (
	"time"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/tuple"
)

// Where event time is read from a source, each file is a lane: it has an order
// of its own, and no window closes that it may yet add to. So files whose times
// overlap can be given together, in any order.

const (
	// peekBytes is the first piece of a file, which shows where its times start.
	peekBytes = 1 << 10
	// laneLife is how long files stay announced after the last copy, should their sender die.
	laneLife = time.Hour
)

// lanes is a source's side of plan.Lanes. It does nothing where that is not set.
type lanes struct {
	*source
	// announced has the files that a sender has yet to hand over in full.
	announced *plan.Cells[bool]
	abandon   *plan.Alarm
}

func (l *lanes) declare(s *source) {
	l.source = s
	s.Spout.Plan.Later(func() {
		if l.timed() {
			l.announced = plan.Keep[bool](s.Spout, plan.Table{Name: "!announced", Scope: plan.PerKey})
			l.abandon = s.Spout.AddAlarm(plan.Alarm{Name: "abandon", Lazy: true, NeedsRoom: true, Fire: l.closeAll})
		}
	})
}

func (l *lanes) timed() bool { return l.Spout.Spout.Lanes != nil }

func (l *lanes) open(f plan.Frame, id []byte) {
	if l.timed() {
		l.Spout.Spout.Lanes.Open(f, id)
	}
}

func (l *lanes) close(f plan.Frame, id []byte) {
	if l.timed() {
		l.Spout.Spout.Lanes.Close(f, id)
	}
}

// rewinder returns a function that takes a lane back to where it is now.
func (l *lanes) rewinder(f plan.Frame, id []byte) func() {
	if !l.timed() {
		return func() {}
	}
	reached := l.Spout.Spout.Lanes.Reached(f, id)
	return func() { l.Spout.Spout.Lanes.Rewind(f, id, reached) }
}

// turn returns a job's next turn: after every file that has not begun, and then
// earliest time first. That way few windows are open at once.
func (l *lanes) turn(f plan.Frame, id []byte, last int64) int64 {
	if !l.timed() {
		return last
	}
	// Any time, scaled down, falls between 1974 and 1984.
	return 1<<58 + l.Spout.Spout.Lanes.Reached(f, id)>>6
}

// hear takes a sender's word of a file's start or end, and notes that it lives.
func (l *lanes) hear(f plan.Frame, b batch) {
	switch {
	case !l.timed():
		return
	case b.Opens != nil:
		l.announced.Set(f, b.Opens, true)
		l.open(f, b.Opens)
	case b.Closes != nil:
		l.release(f, b.Closes)
	}
	if timers := f.Timers(l.abandon); l.announced.Len(f) > 0 {
		timers.SetTime(nil, plan.Nanos(f.Now().Add(laneLife)))
	} else {
		timers.Delete(nil)
	}
}

func (l *lanes) release(f plan.Frame, id []byte) {
	l.announced.Delete(f, id)
	if _, reading := l.reader.jobs.Get(f, id); !reading {
		l.close(f, id)
	}
}

func (l *lanes) closeAll(f plan.Frame, _ []byte, _ int64) error {
	for id := range l.announced.All(f) {
		l.release(f, id)
	}
	return nil
}

// announce tells the tasks of files that will reach them one after another.
func (s *sender) announce(ids [][]byte) error {
	for _, id := range ids {
		if err := queue(s, s.copies, tuple.Hash(id), batch{Opens: id}); err != nil {
			return err
		}
	}
	s.announced = true
	return nil
}

// handedOver follows the last of a file that was announced.
func (s *sender) handedOver(id []byte) error {
	if !s.announced {
		return nil
	}
	return queue(s, s.copies, tuple.Hash(id), batch{Closes: id})
}
