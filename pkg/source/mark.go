package source

import (
	"errors"

	"github.com/stormless/stormless/internal/plan"
)

// mark is how far a file has been counted, however its lines came: read in
// place or copied, in one version or in several. The task that owns the file's
// id keeps it for good, and it alone makes each line count once.
type mark struct {
	Lines int64
	// Last is the length of the last of them.
	Last int
	// Version is the latest that the task was asked to read.
	Version string
	// Split is set for an object that several tasks read, so Lines tells only of its start.
	Split bool
}

var errUnfinished = errors.New("it was counted while unfinished, or in another encoding, and has changed since; a redrive would count it again")

// pass delivers a line unless it has been counted.
func (m *mark) pass(d *delivery, l line) {
	switch {
	case l.Number > m.Lines:
		d.line(l)
	case l.Number == m.Lines && len(l.Text) != m.Last:
		d.park(l, errUnfinished)
	default:
		return
	}
	m.Lines, m.Last = l.Number, len(l.Text)
}

// tally is a task's totals.
type tally struct{ Bytes, Jobs int64 }

// count adds to the task's totals, and returns them.
func (s *source) count(f plan.Frame, more tally) tally {
	key := []byte("all")
	total, _ := s.tally.Get(f, key)
	total = tally{Bytes: total.Bytes + more.Bytes, Jobs: total.Jobs + more.Jobs}
	s.tally.Set(f, key, total)
	f.Report(plan.Status{Read: total.Bytes})
	return total
}
