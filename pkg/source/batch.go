package source

import (
	"fmt"
	"strings"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/input/text"
)

// batchBytes bounds one call of a handler, which a step cannot cut.
const batchBytes = 256 << 10

// batch is consecutive records that were read outside, on their way through the queue.
type batch struct {
	content
	// Records is nil where each line is one.
	Records []span
	// After is the place of the record before them, where Records is set.
	After place
	// Header and Fault are those of each record.
	Header, Fault string
}

// content is the part of a batch by which piped text is known again. Its encoding must not change.
type content struct {
	// File is the id of their file, if they are from one.
	File  []byte
	From  string
	First int64
	// Text holds the records, each ended by a line feed.
	Text    string
	TooLong bool
	// Opens or Closes, in a batch with no records, is the id of a file: see splits.go.
	Opens, Closes []byte
}

// span is a record in a batch. Line counts from the batch's First.
type span struct {
	Line, Part int64
	Size       int
}

// each passes the records, which are good only during the call.
func (b *batch) each(do func(*record)) {
	r := record{From: b.From, Number: b.First, TooLong: b.TooLong, Header: b.Header, Fault: b.Fault}
	if b.Records == nil {
		for ended := range strings.Lines(b.Text) {
			r.Text = ended[:len(ended)-1]
			do(&r)
			r.Number++
		}
		return
	}
	rest := b.Text
	for _, span := range b.Records {
		r.Number, r.Part, r.Text = b.First+span.Line, span.Part, rest[:span.Size]
		rest = rest[span.Size+1:]
		do(&r)
	}
}

// after returns the place of the record before the first.
func (b *batch) after() place {
	if b.Records == nil {
		return place{Number: b.First - 1}
	}
	return b.After
}

// unreadable returns a batch that parks a body as a whole.
func unreadable(from string, body []byte, cause error) batch {
	return batch{content: content{From: from, Text: string(body) + "\n"}, Records: []span{{Size: len(body)}}, Fault: cause.Error()}
}

// batcher gathers the records of one input.
type batcher struct {
	framed bool
	open   batch
	text   []byte
	full   []batch
	// last is the place of the latest record, whether added or skipped.
	last place
	// size counts the bytes since the last take.
	size int
}

func (f *inputFormat) newBatcher(from string, file []byte) *batcher {
	return &batcher{framed: f.framed(), open: batch{content: content{From: from, File: file}}}
}

func (b *batcher) add(l *text.Line) bool {
	if l.TooLong || b.open.TooLong || l.Header != b.open.Header || l.Fault != b.open.Fault || len(b.text)+len(l.Text) > batchBytes {
		b.cut()
	}
	if len(b.text) == 0 {
		b.open.First, b.open.TooLong = l.Number, l.TooLong
		b.open.After, b.open.Header, b.open.Fault = b.last, l.Header, l.Fault
	}
	if b.framed {
		b.open.Records = append(b.open.Records, span{Line: l.Number - b.open.First, Part: l.Part, Size: len(l.Text)})
	}
	b.text = append(append(b.text, l.Text...), '\n')
	b.size += len(l.Text) + 1
	return b.skip(l)
}

// skip notes a record that was sent before.
func (b *batcher) skip(l *text.Line) bool {
	b.last = place{l.Number, l.Part}
	return true
}

func (b *batcher) cut() {
	if len(b.text) > 0 {
		b.open.Text, b.text = string(b.text), b.text[:0]
		b.full = append(b.full, b.open)
		b.open.Records = nil
	}
}

// take returns all that was added since the last take.
func (b *batcher) take() []batch {
	b.cut()
	full := b.full
	b.full, b.size = nil, 0
	return full
}

// takeCopy handles records that the command line copied.
func (s *source) takeCopy(hc *graph.HandlerContext) func(batch) error {
	return func(b batch) error {
		if b.File == nil {
			s.deliver(hc, nil, func(d *delivery) { b.each(d.add) })
		} else if err := s.deliverNew(hc, b); err != nil {
			return err
		}
		s.splits.hear(hc, b)
		s.count(hc, tally{Bytes: int64(len(b.Text))})
		return nil
	}
}

// deliverNew delivers the records of a file that have not been counted.
func (s *source) deliverNew(hc *graph.HandlerContext, b batch) error {
	hc.OwnKey(b.File)
	before, _ := s.counted.Get(hc, b.File)
	switch {
	case before.Split:
		return nil
	case b.after().compare(before.last()) > 0:
		return graph.Permanent(fmt.Errorf("%s: %ss %d to %d have not come, so those after them cannot be counted",
			b.From, s.unit(), min(before.Lines+1, b.after().Number), b.after().Number))
	}
	var after progress
	s.deliver(hc, b.File, func(d *delivery) {
		after = progress{counted: before}
		b.each(func(r *record) { after.pass(d, r) })
		after.end(d)
	})
	s.advance(hc, b.File, after)
	return nil
}

// addTuple adds a tuple for the task that a hash picks.
func addTuple[T any](to *graph.Submission, input graph.TypedInput[T], hash uint64, v T) error {
	data, err := input.Append(nil, v)
	to.Input, to.Tuples, to.Hashes = input.Input, append(to.Tuples, data), append(to.Hashes, hash)
	return err
}
