// Package spare keeps large buffers for reuse.
//
// A sync.Pool hides one value on each core from all others. A worker's steps run on any core,
// so with a few large values it often makes a new one while another waits to be collected.
package spare

import (
	"sync"
	"weak"
)

// List holds values that are not in use. It is safe for concurrent use, and the zero List is empty.
type List[T any] struct {
	mu   sync.Mutex
	free []weak.Pointer[T]
	// alive is never read. It keeps a value from the collector for a cycle or two.
	alive sync.Pool
}

// Put offers a value for reuse.
func (l *List[T]) Put(v *T) {
	l.alive.Put(v)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = append(l.free, weak.Make(v))
}

// Get takes the value that was put last or, if the collector has left none, a zero one.
func (l *List[T]) Get() *T {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.free) > 0 {
		last := len(l.free) - 1
		v := l.free[last].Value()
		l.free = l.free[:last]
		if v != nil {
			return v
		}
	}
	return new(T)
}
