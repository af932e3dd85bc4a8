package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/input/files"
	"github.com/stormless/stormless/internal/input/text"
	"github.com/stormless/stormless/pkg/tuple"
)

const (
	// sendBytes is how much the command line hands over at a time.
	sendBytes = 4 << 20
	// receiptLife outlasts the sending, after which a run asks what has been taken.
	receiptLife = 24 * time.Hour
)

// sender is one call of graph.Source.Send.
type sender struct {
	*source
	ctx  context.Context
	to   graph.Ingress
	feed graph.Feed
	sent graph.Sent

	next graph.Submission
	size int
	// piped hashes what a run has read of a pipe, while it reads one.
	piped *xxh3.Hasher
	// announced is set where each file was given a split in advance.
	announced bool
}

// send implements graph.Source.Send. The spout is told of files that it can read
// for itself, and is sent the lines of any other.
func (s *source) send(ctx context.Context, to graph.Ingress, feed graph.Feed) (graph.Sent, error) {
	feed.Encoding = cmp.Or(feed.Encoding, s.encoding)
	if err := text.CheckEncoding(feed.Encoding); err != nil {
		return graph.Sent{}, err
	}
	found, err := files.Find(ctx, feed.Paths, feed.Except, to.Logger(), s.patterns...)
	if err != nil {
		return graph.Sent{}, err
	}
	out := &sender{source: s, ctx: ctx, to: to, feed: feed}
	// Copies would pass the files that were named before them.
	inPlace := feed.InPlace && !slices.ContainsFunc(found, func(f files.File) bool { return f.Stream })
	if err := out.screenAll(found, inPlace); err != nil {
		return graph.Sent{}, err
	}
	// A run that keeps no data has no later chance to count a line that it holds back.
	if keepsData := !feed.InPlace || feed.Except != ""; keepsData {
		for i, file := range found {
			found[i].Growing = file.Growing || file.MidLine()
		}
	}
	index := new(files.Index)
	if slices.ContainsFunc(found, func(f files.File) bool { return f.Sums != nil }) {
		if index, err = files.OpenIndex(ctx, to.World().Ports.Blobs, s.Spout.Name); err != nil {
			return graph.Sent{}, err
		}
	}
	// Saved first, so that whatever becomes of this command, the next one gives the same ids.
	entries := index.Recognize(found, to.Logger())
	if err := index.Save(ctx); err != nil {
		return graph.Sent{}, err
	}

	ids := make([][]byte, len(found))
	for i, file := range found {
		ids[i] = []byte(cmp.Or(entries[i], &files.Entry{ID: file.ID()}).ID)
	}
	if s.splits.timed() && !inPlace && len(found) > 1 {
		if err := out.announce(ids); err != nil {
			return out.sent, err
		}
	}
	for i, file := range found {
		entry, lines := cmp.Or(entries[i], &files.Entry{ID: string(ids[i])}), int64(0)
		switch {
		case file.Stream:
			err = out.copyStream(file)
		case inPlace || s.watched(to.World(), file):
			err = out.refer([]byte(entry.ID), file)
		default:
			lines, err = out.copyFile(entry, file)
		}
		if err == nil {
			err = out.handedOver(ids[i])
		}
		if err != nil {
			return out.sent, fmt.Errorf("sending %s: %w", file.Name, err)
		}
		if entries[i] != nil {
			index.SetCopied(entry, lines)
		}
	}
	if err := out.flush(); err != nil {
		return out.sent, err
	}
	return out.sent, index.Save(ctx)
}

// refer asks the spout to read a file.
func (s *sender) refer(id []byte, file files.File) error {
	s.sent.Bytes += file.Size
	return queue(s, s.reader.files, tuple.Hash(id), job{ID: id, File: file, Encoding: s.feed.Encoding})
}

// copyFile sends the records that may not have been copied before, and returns the Number of the last.
func (s *sender) copyFile(entry *files.Entry, file files.File) (int64, error) {
	lines := s.newBatcher(file.Name, []byte(entry.ID))
	options := s.options(s.feed.Encoding, int(min(sendBytes, 32*file.Size)))
	addNew := func(l *text.Line) bool {
		// The last record goes again, in case it has grown.
		if l.Number < entry.Copied {
			return lines.skip(l)
		}
		return lines.add(l)
	}
	for at := (text.Cursor{}); ; {
		next, done, err := s.readFile(s.ctx, file, at, options, addNew)
		if err != nil {
			return 0, s.stopped(at.Line, err)
		}
		next.Warn(s.to.Logger(), file.Name, at)
		if err := s.copy(tuple.Hash(lines.open.File), lines.take()); err != nil || done {
			return lines.last.Number, err
		}
		at = next
	}
}

// stopped hands over what was read before a fault, and says how far that was.
func (s *sender) stopped(lines int64, cause error) error {
	return cmp.Or(s.flush(), fmt.Errorf("%w; its first %d lines and the inputs before it were sent", cause, lines))
}

func (s *sender) copy(hash uint64, batches []batch) error {
	for _, b := range batches {
		s.sent.Bytes += int64(len(b.Text))
		if err := s.queueBatch(hash, b); err != nil {
			return err
		}
	}
	return s.ctx.Err()
}

// queue adds a tuple to the next submission, so that small files share one.
func queue[T any](s *sender, input graph.TypedInput[T], hash uint64, v T) error {
	if s.size >= sendBytes || s.next.Input != input.Input {
		if err := s.flush(); err != nil {
			return err
		}
	}
	err := addTuple(&s.next, input, hash, v)
	s.size += len(s.next.Tuples[len(s.next.Tuples)-1])
	return err
}

func (s *sender) queueBatch(hash uint64, b batch) error {
	err := queue(s, s.copies, hash, b)
	if err == nil && s.piped != nil {
		err = s.hashPiped(b.content)
	}
	return err
}

func (s *sender) flush() error {
	if s.size == 0 {
		return nil
	}
	if err := s.throttle(); err != nil {
		return err
	}
	s.next.Remember, s.next.Refusable, s.next.Prompt = receiptLife, s.next.Input == s.copies.Input, true
	if s.piped != nil {
		s.identify(&s.next)
	}
	receipt, err := s.to.Submit(s.ctx, s.next)
	s.sent.Receipts, s.next, s.size = append(s.sent.Receipts, receipt), graph.Submission{}, 0
	return err
}

// throttle lets an embedded run catch up, as its queues may be in memory.
func (s *sender) throttle() error {
	const ahead = 4
	if n := len(s.sent.Receipts); n >= ahead && s.feed.Throttle != nil {
		return s.feed.Throttle(s.ctx, s.sent.Receipts[n-ahead])
	}
	return nil
}
