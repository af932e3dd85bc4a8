package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stormless/stormless/internal/deploy"
	"github.com/stormless/stormless/internal/engine"
	"github.com/stormless/stormless/internal/ops"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/port"
)

// invocation stands for one of Lambda's.
type invocation struct {
	task    port.Task
	engine  *engine.Engine
	started time.Time
}

// dispatch plays Lambda's event sources: it starts an invocation for each task
// that has messages.
func (r *Runner) dispatch(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	ended := make(chan struct{}, 1)
	cores := newCores()
	for {
		crowded := false
		for _, task := range r.cloud.Ready() {
			if crowded = !cores.admit(r.busy()); crowded {
				break
			}
			if in := r.begin(task); in != nil {
				cores.lastStart = in.started
				deliveries := r.cloud.Receive(task, port.MaxBatch, r.timeout(task)+deploy.VisibilityMargin)
				r.stopped.Go(func() {
					r.end(ctx, in, r.invoke(ctx, in, deliveries))
					signal(ended)
				})
			}
		}
		if crowded {
			timer.Reset(coresPoll)
		} else if next, ok := r.cloud.Next(); ok {
			timer.Reset(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-r.cloud.Changed():
		case <-ended:
		case <-timer.C:
		}
	}
}

func (r *Runner) busy() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.running)
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (r *Runner) timeout(task port.Task) time.Duration {
	return deploy.Timeout(r.plan.Component(task.Component))
}

// begin returns a task's new invocation, or nil if it must wait.
func (r *Runner) begin(task port.Task) *invocation {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.plan.Component(task.Component)
	if c == nil {
		r.failing[task] = failures{maxFailures, fmt.Errorf("the data folder has messages for %q, which this program lacks", task.Component)}
		return nil
	}
	if earlier := r.running[task]; earlier != nil {
		if time.Since(earlier.started) < r.timeout(task) {
			return nil
		}
		// Lambda would have killed it. A goroutine cannot be, but a new engine
		// counts it as a death, and its commit will be refused.
		delete(r.running, task)
		r.engine = r.newEngine()
	}
	if c.Concurrency > 0 {
		busy := 0
		for other := range r.running {
			if other.Component == task.Component {
				busy++
			}
		}
		if busy >= c.Concurrency {
			return nil
		}
	}
	r.running[task] = &invocation{task: task, engine: r.engine, started: time.Now()}
	return r.running[task]
}

func (r *Runner) invoke(ctx context.Context, in *invocation, deliveries []port.Delivery) (err error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout(in.task))
	defer cancel()
	var unfinished []port.Delivery
	r.metered(deploy.MemoryMB(r.plan.Component(in.task.Component)), deliveries, func(ports port.Ports) {
		unfinished, err = in.engine.Handle(ctx, ports, deliveries)
	})
	return errors.Join(err, r.cloud.FinishExcept(deliveries, unfinished))
}

func (r *Runner) metered(memoryMB int, deliveries []port.Delivery, run func(port.Ports)) {
	if r.meter == nil {
		run(r.cloud.Ports())
		return
	}
	r.meter.Invoke(r.cloud.Ports(), memoryMB, deliveries, run)
}

func (r *Runner) end(ctx context.Context, in *invocation, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running[in.task] == in {
		delete(r.running, in.task)
	}
	if err == nil {
		delete(r.failing, in.task)
	} else if ctx.Err() == nil {
		r.options.Logger.Warn("a step failed and will run again", "error", err)
		r.failing[in.task] = failures{count: r.failing[in.task].count + 1, last: err}
	}
	if len(r.running) == 0 && r.cloud.Queued() == 0 {
		signal(r.idle)
	}
}

// failures are a task's failed invocations in a row.
type failures struct {
	count int
	last  error
}

// maxFailures in a row mean a fault that will not pass, such as a full disk.
const maxFailures = 3

// failure returns the error of a task that keeps failing.
func (r *Runner) failure([]ops.Task) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.failing {
		if f.count >= maxFailures {
			return f.last
		}
	}
	return nil
}

func (r *Runner) janitor(ctx context.Context) {
	ticker := time.NewTicker(ops.JanitorPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		r.metered(deploy.SmallMemoryMB, nil, func(ports port.Ports) {
			if err := plan.Held(r).With(ports).Round(ctx); err != nil && ctx.Err() == nil {
				r.options.Logger.Warn("the janitor failed", "error", err)
			}
		})
	}
}
