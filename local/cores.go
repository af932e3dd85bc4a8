package local

import (
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// coresPoll is how soon the dispatcher looks again whether a core is free.
	coresPoll = time.Millisecond
	// coresPatience is how long busy cores may keep every other task waiting.
	coresPatience = 100 * time.Millisecond
)

// cores holds invocations back while the processor is busy. Those that share a
// core push each other's state out of its cache, and each holds a step's
// buffers. Those that wait on a disk or the network leave room for more.
type cores struct {
	count     int
	lastStart time.Time
	waiting   [1]metrics.Sample
}

func newCores() *cores {
	return &cores{count: runtime.GOMAXPROCS(0), waiting: [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}}
}

// admit reports whether an invocation should start beside those that are running.
func (c *cores) admit(running int) bool {
	if running < c.count || time.Since(c.lastStart) > coresPatience {
		return true
	}
	metrics.Read(c.waiting[:])
	return c.waiting[0].Value.Uint64() == 0
}
