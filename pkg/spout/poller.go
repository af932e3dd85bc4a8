package spout

import (
	"time"

	"github.com/stormless/stormless/internal/plan"
)

const (
	// minIdle is the first wait after a poll that finds nothing.
	minIdle        = 250 * time.Millisecond
	defaultMaxIdle = 128 * minIdle
)

// poller decides when each of a task's partitions is polled. A spout with no
// partitions has one, named "".
type poller struct {
	poll    func(f plan.Frame, partition string) (Status, error)
	full    func(plan.Frame) bool
	maxIdle time.Duration

	// waits has each partition, with how long it last waited.
	waits *plan.Cells[time.Duration]
	// busy has those that a run should wait for, and blocked those that wait for MaxPending.
	busy    *plan.Cells[bool]
	blocked *plan.Cells[int64]
	// tickets counts turns. A ready timer's time is its ticket, which is long
	// past: so partitions take turns, and each call has its own idempotency key.
	tickets     *plan.Cells[int64]
	ready, idle *plan.Alarm
	lanes       lanes
}

func newPoller(c *plan.Component, poll func(plan.Frame, string) (Status, error)) *poller {
	p := &poller{
		poll: poll, full: func(plan.Frame) bool { return false }, maxIdle: defaultMaxIdle,
		waits:   plan.Keep[time.Duration](c, plan.Table{Name: "!waits"}),
		busy:    plan.Keep[bool](c, plan.Table{Name: "!busy"}),
		blocked: plan.Keep[int64](c, plan.Table{Name: "!blocked"}),
		tickets: plan.Keep[int64](c, plan.Table{Name: "!tickets"}),
	}
	p.ready = c.AddAlarm(plan.Alarm{Name: "!next", NeedsRoom: true, Fire: p.turn})
	p.idle = c.AddAlarm(plan.Alarm{Name: "!idle", Fire: func(f plan.Frame, key []byte, _ int64) error {
		p.enqueue(f, key)
		return nil
	}})
	p.lanes.declare(c, p)
	return p
}

func (p *poller) has(f plan.Frame, partition string) bool {
	_, found := p.waits.Get(f, []byte(partition))
	return found
}

func (p *poller) add(f plan.Frame, partition string) {
	p.waits.Set(f, []byte(partition), 0)
	p.wake(f, partition)
	p.lanes.keepOpen(f, []byte(partition))
}

func (p *poller) remove(f plan.Frame, partition string) {
	key := []byte(partition)
	p.waits.Delete(f, key)
	p.busy.Delete(f, key)
	p.blocked.Delete(f, key)
	f.Timers(p.ready).Delete(key)
	f.Timers(p.idle).Delete(key)
}

// wake cuts a partition's wait short.
func (p *poller) wake(f plan.Frame, partition string) {
	key := []byte(partition)
	if _, queued := f.Timers(p.ready).Time(key); queued || !p.has(f, partition) {
		return
	}
	if _, blocked := p.blocked.Get(f, key); !blocked {
		f.Timers(p.idle).Delete(key)
		p.busy.Set(f, key, true)
		p.enqueue(f, key)
	}
}

func (p *poller) wakeAll(f plan.Frame) {
	for key := range p.waits.All(f) {
		p.wake(f, string(key))
	}
}

// unblock gives the partitions that waited for MaxPending their old places in line.
func (p *poller) unblock(f plan.Frame) {
	if p.blocked.Len(f) == 0 {
		return
	}
	for key, ticket := range p.blocked.All(f) {
		f.Timers(p.ready).SetTime(key, ticket)
		p.blocked.Delete(f, key)
	}
}

func (p *poller) enqueue(f plan.Frame, key []byte) {
	last, _ := p.tickets.Get(f, nil)
	p.tickets.Set(f, nil, last+1)
	f.Timers(p.ready).SetTime(key, last+1)
}

func (p *poller) turn(f plan.Frame, key []byte, ticket int64) error {
	if p.full(f) {
		p.blocked.Set(f, key, ticket)
		p.busy.Set(f, key, true)
		return nil
	}
	status, err := p.lanes.within(f, key, p.poll)
	if err != nil {
		return err
	}
	if status == Idle || status == More {
		p.busy.Set(f, key, true)
	} else {
		p.busy.Delete(f, key)
	}
	last, _ := p.waits.Get(f, key)
	switch status {
	case More:
		if last != 0 {
			p.waits.Set(f, key, 0)
		}
		p.enqueue(f, key)
	case Idle, CaughtUp:
		wait := min(max(2*last, minIdle), p.maxIdle)
		p.waits.Set(f, key, wait)
		// On multiples of the wait, idle partitions share a wake-up.
		f.Timers(p.idle).SetTime(key, plan.Nanos(f.Now().Truncate(wait).Add(wait)))
	case Done:
	}
	return nil
}
