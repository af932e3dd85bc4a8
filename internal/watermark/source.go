package watermark

import (
	"slices"
	"time"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/state"
)

// Source is a spout whose tuples carry a time.
//
// Each of its lanes has a bar, below which a tuple is late: the lane's latest
// time less the lag, or the floor when the lane opened. Tuples in no lane share
// one bar. The floor follows the lowest open lane or, with none open, the highest bar.
type Source struct {
	Spout     *plan.Component
	Lag, Idle time.Duration
	Site      plan.Site

	keeper *keeper
	raise  plan.Port[int64]
	// grain is the step in which floors rise. It is zero if no window follows them.
	grain int64
	// peers share a window with it. It is one of them.
	peers []*Source

	floors *plan.Cells[floors]
	// lanes holds the bar of each open lane, and loose the shared one.
	lanes, loose *plan.Table
	// busy is a flag, set by any tuple until the task has nothing pending.
	busy    *plan.Cells[bool]
	review  *plan.Alarm
	raising *plan.Alarm
}

// floors is a task's state.
type floors struct {
	Floor int64
	// Closed is the highest bar of a lane that has closed.
	Closed int64
	// Marks are floors that wait to be reported, lowest first.
	Marks []mark
	// Heard is when the task was last busy, and Raise what the keeper asks for.
	Heard, Raise int64
}

// mark is a floor, and the last tree that may hold a tuple below it.
type mark struct {
	Floor int64
	Tree  uint64
}

// Read puts a source in the keeper's care.
func Read(s *Source) {
	c, k := s.Spout, keeperOf(s.Spout.Plan)
	s.keeper, s.Site, k.sources = k, plan.Here(), append(k.sources, s)
	s.floors = plan.Keep[floors](c, plan.Table{Name: "event time floors"})
	s.lanes = plan.Keep[[]byte](c, plan.Table{Name: "event time lanes"}).Table
	if slices.ContainsFunc(c.Plan.Sources, func(other *plan.Source) bool { return other.Spout == c }) {
		// Files go with their ids, where a spout's partitions stay with their tasks.
		s.lanes.Scope = plan.PerKey
	}
	s.loose = plan.Keep[[]byte](c, plan.Table{Name: "event time bar"}).Table
	s.busy = plan.Keep[bool](c, plan.Table{Name: "event time busy"})

	s.review = c.AddAlarm(plan.Alarm{Name: "review event time", Hold: true, Fire: s.report})
	// A task that is paused or full is not idle, so the answer waits.
	s.raising = c.AddAlarm(plan.Alarm{Name: "raise event time", Hold: true, NeedsRoom: true, Fire: s.answer})
	s.raise = plan.Listen(c, plan.Input{Name: "raise event time", Senders: []*plan.Component{k.spout}}, func(f plan.Frame) func(int64) error {
		return func(to int64) error {
			fl := s.load(f)
			fl.Raise = to
			s.floors.Set(f, nil, fl)
			f.Timers(s.raising).SetTime(nil, plan.Nanos(f.Now()))
			return nil
		}
	})
	k.reports.Senders = append(k.reports.Senders, c)
	c.Spout.Settled, c.Spout.Lanes = append(c.Spout.Settled, s.review), s
}

func (s *Source) meet(peers []*Source) {
	for _, peer := range peers {
		if !slices.Contains(s.peers, peer) {
			s.peers = append(s.peers, peer)
		}
	}
}

func (s *Source) load(f plan.Frame) floors {
	if fl, found := s.floors.Get(f, nil); found {
		return fl
	}
	return floors{Floor: none, Closed: none}
}

func barOf(bars *state.Space, lane []byte) int64 {
	if bar, found := bars.Time(lane); found {
		return bar
	}
	return none
}

// farAhead is how far past the clock a time is taken for a slip. Such a tuple
// is let through, but raises no bar: that would make all others late for good.
const farAhead = 366 * 24 * time.Hour

// Admit reports whether a tuple of the lane in hand is on time, and the bar that it was held to.
func (s *Source) Admit(f plan.Frame, at int64) (bar int64, onTime bool) {
	if s.busy.Len(f) == 0 {
		s.busy.Set(f, nil, true)
	}
	bars, lane, bar := s.find(f, f.Lane)
	if raised := at - int64(s.Lag); raised > bar && at < plan.Nanos(f.Now())+int64(farAhead) {
		bars.SetTime(lane, raised)
	}
	return bar, at >= bar
}

// find returns a lane's bar and where it is kept. A lane that is not open has the shared one.
func (s *Source) find(f plan.Frame, lane []byte) (bars *state.Space, key []byte, bar int64) {
	bars = f.Write(s.lanes).Space
	if bar, open := bars.Time(lane); open {
		return bars, lane, bar
	}
	bars = f.Write(s.loose).Space
	return bars, nil, barOf(bars, nil)
}

// Open implements plan.Lanes.
func (s *Source) Open(f plan.Frame, lane []byte) {
	lanes := f.Write(s.lanes).Space
	if _, open := lanes.Time(lane); !open {
		lanes.SetTime(lane, s.load(f).Floor)
	}
}

// Close implements plan.Lanes.
func (s *Source) Close(f plan.Frame, lane []byte) {
	lanes, fl := f.Write(s.lanes).Space, s.load(f)
	fl.Closed = max(fl.Closed, barOf(lanes, lane))
	lanes.Delete(lane)
	s.floors.Set(f, nil, fl)
	f.Timers(s.review).SetTime(nil, plan.AtOnce)
}

// Reached implements plan.Lanes.
func (s *Source) Reached(f plan.Frame, lane []byte) int64 {
	_, _, bar := s.find(f, lane)
	return bar
}

// Rewind implements plan.Lanes.
func (s *Source) Rewind(f plan.Frame, lane []byte, to int64) {
	bars, key, _ := s.find(f, lane)
	bars.SetTime(key, to)
}

// Patience implements plan.Lanes.
func (s *Source) Patience() time.Duration { return s.Idle }

// report raises the floor as far as the bars allow, and tells the keeper of the
// highest whose trees have settled.
func (s *Source) report(f plan.Frame, _ []byte, _ int64) error {
	if s.grain == 0 {
		return nil
	}
	fl := s.load(f)
	_, reached, open := f.Write(s.lanes).Space.Earliest()
	if !open {
		reached = max(fl.Closed, barOf(f.Write(s.loose).Space, nil))
	}
	if s.lift(f, &fl, reached) {
		// This ends the tree in hand, so that all earlier tuples are in pending ones.
		f.Isolate(plan.Batch{}, false)
		m := mark{Floor: fl.Floor}
		if pending := f.Pending(); len(pending) > 0 {
			m.Tree = pending[len(pending)-1].Number
		}
		fl.Marks = append(fl.Marks, m)
	}
	pending, settled := f.Pending(), 0
	if s.busy.Len(f) > 0 {
		if fl.Heard = plan.Nanos(f.Now()); len(pending) == 0 {
			s.busy.Clear(f)
		}
	}
	for settled < len(fl.Marks) && (len(pending) == 0 || fl.Marks[settled].Tree < pending[0].Number) {
		settled++
	}
	if settled > 0 {
		s.keeper.reports.Emit(f, 0, report{Source: s.Spout.Name, Task: f.Task(), Floor: fl.Marks[settled-1].Floor, Heard: fl.Heard})
		fl.Marks = fl.Marks[settled:]
	}
	s.floors.Set(f, nil, fl)
	return nil
}

// lift raises the floor towards a time, and reports whether it rose.
func (s *Source) lift(f plan.Frame, fl *floors, to int64) bool {
	if to = RoundDown(to, s.grain); to <= fl.Floor {
		return false
	}
	loose := f.Write(s.loose).Space
	loose.SetTime(nil, max(barOf(loose, nil), to))
	fl.Floor = to
	return true
}
