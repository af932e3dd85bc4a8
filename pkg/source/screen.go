package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/input/files"
	"github.com/stormless/stormless/internal/input/text"
)

// A long input of which no line parses is the wrong input, or is given to the
// wrong program. It is refused whole, where parking would keep each of its lines.
const (
	// wrongLines is the fewest lines for which an input is refused.
	wrongLines = 10_000
	// After denseLines, one line in sampleEvery is tried. A pipe is refused there, as it must be kept meanwhile.
	denseLines  = 100_000
	sampleEvery = 101
	// screenBytes is how far into a file the search goes.
	screenBytes = 1 << 30
	// shownCauses is how many causes a refusal gives.
	shownCauses = 3
)

// screen looks for one line of an input that parses.
type screen struct {
	source *source
	passed bool
	// seen counts the lines that are not blank, and tried those of them that were parsed.
	seen, tried int
	causes      []string
}

func (s *source) newScreen() *screen { return &screen{source: s, passed: s.kind == "Lines"} }

// add reports whether the screen wants more records.
func (s *screen) add(l *text.Line) bool {
	if s.passed {
		return false
	}
	r := record{Text: string(l.Text)}
	r.set(l)
	if !s.source.framed() && isBlank(r.Text) {
		return true
	}
	s.seen++
	if s.seen > denseLines && s.seen%sampleEvery != 0 {
		return true
	}
	s.tried++
	err := s.try(&r)
	s.passed = err == nil
	if err != nil && len(s.causes) < shownCauses {
		s.causes = append(s.causes, fmt.Sprintf("%s %d: %.300s", s.source.unit(), l.Number, err))
	}
	return !s.passed
}

func (s *screen) try(r *record) error {
	c := s.source.newChunk()
	defer s.source.releaseChunk(c)
	var o outcome
	c.values.decode(r, &o)
	if o.to == 0 && len(o.rejected) > 0 {
		return o.rejected[0].cause
	}
	return nil
}

// refusal is nil unless the lines so far show a wrong input.
func (s *screen) refusal() error {
	if s.passed || s.seen < wrongLines {
		return nil
	}
	return graph.Permanent(fmt.Errorf("none of the %d %ss that were tried can be parsed, so none was taken:\n  %s", s.tried, s.source.unit(), strings.Join(s.causes, "\n  ")))
}

// screenFile fails if a file is not text, or is the wrong input. It reads up to the first line that parses.
func (s *source) screenFile(ctx context.Context, file files.File, encoding string) error {
	screen := s.newScreen()
	// The budget also sizes the buffer, and most files pass at their first line.
	options := s.options(encoding, 4<<10)
	file.Growing = false
	for at := (text.Cursor{}); ; options.Budget = pieceBytes {
		next, done, err := s.readFile(ctx, file, at, options, screen.add)
		switch {
		case errors.Is(err, text.ErrNotText), errors.Is(err, text.ErrFormat) && screen.seen == 0:
			return err
		case screen.passed:
			return nil
		case errors.Is(err, text.ErrCorrupt), errors.Is(err, text.ErrTooLarge), errors.Is(err, text.ErrFormat): // Reading meets these again, after the lines before them.
			return screen.refusal()
		case err != nil:
			return err
		case done || next.Position >= screenBytes:
			return screen.refusal()
		}
		at = next
	}
}

// screenAll screens the files that the command can read cheaply. The spout screens the objects that it reads.
func (s *sender) screenAll(found []files.File, inPlace bool) error {
	var errs []error
	for _, file := range found {
		if file.Stream || file.Bucket != "" && (inPlace || s.watched(s.to.World(), file)) {
			continue
		}
		if err := s.screenFile(s.ctx, file, s.feed.Encoding); err != nil {
			errs = append(errs, fmt.Errorf("cannot read %s: %w", file.Name, err))
		}
		if s.ctx.Err() != nil {
			return s.ctx.Err()
		}
	}
	return errors.Join(errs...)
}
