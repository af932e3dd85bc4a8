package source

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/input/files"
	"github.com/stormless/stormless/internal/input/text"
)

// A piece ends when the step has no room left. These bound one that emits
// little, as when it passes lines that were counted before, or parses slowly.
const (
	pieceBytes = 64 << 20
	pieceTime  = time.Second
)

// job is a file or an object that a task reads where it lies, a piece in each step.
type job struct {
	ID       []byte
	File     files.File
	Encoding string
	At       text.Cursor
	// Start and End, unless zero, bound the job's share of an object that was split.
	Start, End int64
	// Failed is set once a fault has closed its split. Its next turn parks it.
	Failed bool
	// Owner is the task that shared the object, and Bound how far its event time had come.
	Owner int
	Bound int64
	// RefusedAt is when S3 began to refuse the object.
	RefusedAt int64
}

// version tells the job from one that would read more of its file.
func (j *job) version() string {
	if j.File.Growing {
		return j.File.ID()[:8] + " growing"
	}
	return j.File.ID()[:8]
}

// reader works through a task's jobs in the order in which they came.
type reader struct {
	*source
	files, ranges graph.TypedInput[job]
	jobs          *graph.TypedTable[job]
	// turns has a timer for each job. Its time is long past, and orders the jobs.
	turns *graph.TimerFamily
	// answers is nil without ShareObjects.
	answers *graph.TypedInput[rangeAnswer]
}

func (r *reader) declare(s *source) {
	r.source = s
	r.files = graph.AddInput(s.Spout, graph.Input{Name: "files"}, r.takeFile)
	r.ranges = graph.AddInput(s.Spout, graph.Input{Name: "ranges"}, r.takeRange)
	r.jobs = graph.AddTable[job](s.Spout, graph.Table{Name: "!jobs", Scope: graph.PerKey})
	r.turns = s.Spout.AddTimerFamily(graph.TimerFamily{Name: "read", Scope: graph.PerKey, NeedsRoom: true, Fire: r.readPiece})
}

// takeFile starts a job, unless that version of the file is known. Then a job
// that was parked gets another turn.
func (r *reader) takeFile(hc *graph.HandlerContext) func(job) error {
	return func(j job) error {
		hc.OwnKey(j.ID)
		m, _ := r.counted.Get(hc, j.ID)
		if version := j.version(); m.Version != version {
			m.Version = version
			r.counted.Set(hc, j.ID, m)
			r.jobs.Set(hc, j.ID, j)
		}
		if _, unfinished := r.jobs.Get(hc, j.ID); unfinished {
			r.queue(hc, j.ID)
			r.splits.open(hc, j.ID)
		}
		return nil
	}
}

func (r *reader) queue(hc *graph.HandlerContext, id []byte) {
	if _, queued := hc.Timers(r.turns).Time(id); !queued {
		hc.Timers(r.turns).SetTime(id, r.count(hc, tally{Jobs: 1}).Jobs)
	}
}

func (r *reader) readPiece(hc *graph.HandlerContext, id []byte, turn int64) error {
	j, unfinished := r.jobs.Get(hc, id)
	if !unfinished {
		return nil
	}
	before, _ := r.counted.Get(hc, id)
	var p piece
	peek := r.splits.timed() && j.At.Position == 0 && r.jobs.Len(hc) > 1
	r.deliver(hc, id, func(d *delivery) { p = j.read(hc, d, before, peek) })

	// No command has screened an object, so that is done if its first piece gives nothing.
	if j.File.Bucket != "" && j.At.Position == 0 && p.err == nil && p.emitted == 0 && (!p.done || p.next.Line >= wrongLines) {
		if err := r.screenFile(hc.Context(), j.File, j.Encoding); err != nil {
			p = piece{next: j.At, err: err}
		}
	}
	if errors.Is(p.err, files.ErrRefused) && p.next.Line == j.At.Line && p.next.Part == j.At.Part && r.retryRefused(hc, id, j) {
		return nil
	}
	// The lines before a fault stand. The next piece meets it first, and fails.
	if p.err != nil && (p.next.Line == j.At.Line && p.next.Part == j.At.Part || errors.Is(p.err, files.ErrChanged)) {
		err := fmt.Errorf("%s is counted only up to %s %d: %w", j.name(), r.unit(), before.Lines, p.err)
		switch {
		case !graph.VerdictOf(err).Permanent:
			return graph.Hold(err)
		case j.Failed || !r.splits.timed():
			return err
		}
		// A call that fails changes nothing, so this one closes the split and the next fails.
		hc.Retract()
		j.Failed = true
		r.jobs.Set(hc, id, j)
		r.splits.close(hc, id)
		hc.Timers(r.turns).SetTime(id, turn)
		return nil
	}
	p.next.Warn(hc.Logger(), j.name(), j.At)
	r.count(hc, tally{Bytes: p.next.Offset - j.At.Offset})
	first := j.At.Position == 0
	j.At, j.Failed, j.RefusedAt = p.next, false, 0
	r.advance(hc, id, p.progress)
	if p.done || j.End != 0 && j.At.Position > j.End {
		r.jobs.Delete(hc, id)
		r.splits.close(hc, id)
		return nil
	}
	if first {
		r.share(hc, &j)
	}
	r.jobs.Set(hc, id, j)
	hc.Timers(r.turns).SetTime(id, r.splits.turn(hc, id, turn))
	return nil
}

// piece is what came of reading.
type piece struct {
	next     text.Cursor
	progress progress
	emitted  int
	done     bool
	err      error
}

func (j *job) read(hc *graph.HandlerContext, d *delivery, before counted, peek bool) (p piece) {
	// The budget also sizes the buffer, which a small file should not pay for.
	budget := min(pieceBytes, 32*j.File.Size+j.At.Position)
	if j.End != 0 {
		budget = min(budget, j.End+1-j.At.Position)
	}
	if peek {
		budget = min(budget, peekBytes)
	}
	options := d.source.options(j.Encoding, int(budget))
	if j.Start != 0 || j.End != 0 {
		// A range starts at a line, so every range must take each line for a record.
		options.Framer = nil
	}
	var kept arena
	r, deadline, read := &record{From: j.name()}, hc.Now().Add(pieceTime), 0
	p.progress.counted = before
	p.next, p.done, p.err = d.source.readFile(hc.Context(), j.File, j.At, options, func(l *text.Line) bool {
		if l.Number >= before.Lines {
			r.set(l)
			r.Text = kept.keep(l.Text)
			p.progress.pass(d, r)
		}
		read++
		return d.hasRoom() && (read%64 != 0 || hc.Now().Before(deadline))
	})
	p.progress.end(d)
	p.emitted = d.emitted
	return p
}

// arena makes strings that a handler may keep, many to an allocation.
type arena struct{ chunk strings.Builder }

func (a *arena) keep(b []byte) string {
	if size := a.chunk.Cap(); size-a.chunk.Len() < len(b) {
		a.chunk.Reset()
		a.chunk.Grow(max(len(b), min(2*size, 32<<10)))
	}
	start := a.chunk.Len()
	a.chunk.Write(b)
	return a.chunk.String()[start:]
}
