package poll

import "github.com/stormless/stormless/internal/plan"

// lanes gives each partition an event time of its own, where that is read from
// the spout, so that one which is behind holds the windows open. It does so until
// it has been quiet for a while, also when Done: its successors need time to start.
type lanes struct {
	spout *plan.Spout
	// quiet is nil unless event time is read.
	quiet *plan.Alarm
}

func (l *lanes) declare(c *plan.Component, p *Poller) {
	l.spout = c.Spout
	c.Plan.Later(func() {
		if l.spout.Lanes == nil {
			return
		}
		l.quiet = c.AddAlarm(plan.Alarm{Name: "!quiet", NeedsRoom: true, Fire: func(f plan.Frame, key []byte, due int64) error {
			_, queued := f.Timers(p.ready).Time(key)
			_, blocked := p.blocked.Get(f, key)
			// A timer that is long overdue met a pause, after which there may be input to read.
			if queued || blocked || plan.Nanos(f.Now())-due > int64(l.spout.Lanes.Patience()) {
				l.keepOpen(f, key)
			} else {
				l.spout.Lanes.Close(f, key)
			}
			return nil
		}})
	})
}

func (l *lanes) keepOpen(f plan.Frame, partition []byte) {
	if l.quiet != nil && len(partition) > 0 {
		l.spout.Lanes.Open(f, partition)
		f.Timers(l.quiet).SetTime(partition, plan.Nanos(f.Now().Add(l.spout.Lanes.Patience())))
	}
}

// within runs a poll in a partition's lane.
func (l *lanes) within(f plan.Frame, partition []byte, poll func(plan.Frame, string) (Status, error)) (Status, error) {
	if l.quiet == nil {
		return poll(f, string(partition))
	}
	f.Lane = partition
	defer func() { f.Lane = nil }()
	before := l.spout.Lanes.Reached(f, partition)
	status, err := poll(f, string(partition))
	if status == More || l.spout.Lanes.Reached(f, partition) != before {
		l.keepOpen(f, partition)
	}
	return status, err
}
