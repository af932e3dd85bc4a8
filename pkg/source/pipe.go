package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math"
	"os"

	"github.com/zeebo/xxh3"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/input/files"
	"github.com/stormless/stormless/internal/input/text"
	"github.com/stormless/stormless/internal/platform/port"
	"github.com/stormless/stormless/pkg/tuple"
)

// copyStream sends all that a pipe gives.
func (s *sender) copyStream(file files.File) error {
	if s.rows != nil {
		return errNoRandomAccess
	}
	err := s.flush()
	if err == nil && s.feed.InPlace {
		err = s.resumable()
	}
	if err != nil {
		return err
	}
	defer func() { s.piped = nil }()

	open := func(int64) (io.ReadCloser, error) {
		if file.Path != "" {
			return os.Open(file.Path)
		}
		return io.NopCloser(s.feed.Stdin), nil
	}
	lines, route := s.newBatcher(file.Name, nil), tuple.Hash([]byte(file.Name))
	screen := s.newScreen()
	end, _, readErr := text.Read(open, text.Cursor{}, s.options(s.feed.Encoding, math.MaxInt), func(l *text.Line) bool {
		lines.add(l)
		// Lines wait here until one parses, so that a wrong input leaves nothing behind.
		if screen.add(l) && lines.size < pieceBytes {
			return screen.seen < denseLines
		}
		if screen.refusal() != nil {
			return false
		}
		screen.passed = true
		if lines.size >= sendBytes {
			err = s.copy(route, lines.take())
		}
		return err == nil
	})
	end.Warn(s.to.Logger(), file.Name, text.Cursor{})
	if err := cmp.Or(err, screen.refusal()); err != nil {
		return err
	}
	if err := s.copy(route, lines.take()); err != nil || readErr == nil {
		return cmp.Or(err, s.flush())
	}
	return s.stopped(end.Line, readErr)
}

// resumable lets a run that was killed be given the same text again. A pipe has
// no identity, so each submission is named by all the text up to it, and by a
// salt that changes whenever a run finishes.
func (s *sender) resumable() error {
	blobs, name := s.to.World().Ports.Blobs, "pipes/"+s.Spout.Name
	salt, err := blobs.Get(s.ctx, name)
	if errors.Is(err, port.ErrMissing) {
		salt, err = [][]byte{nil}, nil
	}
	if err != nil {
		return err
	}
	s.piped = xxh3.New()
	_, _ = s.piped.Write(salt[0]) // A hash never fails.
	next := sha256.Sum256(salt[0])
	s.sent.Finish = func(ctx context.Context) error { return blobs.Put(ctx, port.Blob{Name: name, Data: next[:]}) }
	return nil
}

// hashPiped adds the batch that was queued last to the pipe's identity. Where
// submissions end is part of that, so the batch counts for the size of its content.
func (s *sender) hashPiped(c content) error {
	codec, err := tuple.For[content]()
	if err != nil {
		return err
	}
	data, err := codec.Append(nil, c)
	_, _ = s.piped.Write(data) // A hash never fails.
	s.size += len(data) - len(s.next.Tuples[len(s.next.Tuples)-1])
	return err
}

func (s *sender) identify(next *graph.Submission) {
	sum := s.piped.Sum128().Bytes()
	next.DedupID, next.Remember = string(sum[:]), port.Retention
}
