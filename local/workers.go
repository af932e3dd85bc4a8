package local

import "sync"

// workers runs each job at once, on an idle goroutine if there is one. A new
// goroutine spends a sixth of a small step's time on growing its stack.
type workers struct {
	idle    chan func()
	stopped *sync.WaitGroup
}

func (w workers) run(job func()) {
	select {
	case w.idle <- job:
	default:
		w.stopped.Go(func() {
			job()
			for next := range w.idle {
				next()
			}
		})
	}
}
