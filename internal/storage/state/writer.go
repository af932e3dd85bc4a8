package state

import (
	"bytes"
	"encoding/binary"

	"github.com/stormless/stormless/internal/storage/grow"
)

// writer makes the segments of one commit.
type writer struct {
	sizes    sizes
	name     func(n int) string
	segments []*segment
	// unwritten is about how many bytes are known to come.
	unwritten int
	// plain is how many more blocks go uncompressed, since one did not shrink by half.
	plain int

	// These belong to the part that is being written.
	block, index blockBuilder
	hashes       []uint64
}

// current returns the segment that was written to last, or the first one.
func (w *writer) current() *segment {
	if len(w.segments) == 0 {
		w.begin()
	}
	return w.segments[len(w.segments)-1]
}

func (w *writer) begin() {
	w.segments = append(w.segments, &segment{segmentRef: segmentRef{Name: w.name(len(w.segments))}})
}

// segmentFor returns a segment with room for a part. A small one that is full grows, once for all
// that is known to come. A large one is followed by a new one, which saves copying it.
func (w *writer) segmentFor(size int) *segment {
	if s := w.current(); cap(s.data)-len(s.data) < size+size/16 {
		if len(s.data) >= w.sizes.small {
			w.begin()
		}
		s = w.current()
		room := max(size, min(w.unwritten, w.sizes.part-len(s.data)))
		s.data = append(make([]byte, 0, 2*len(s.data)+room+room/8), s.data...)
	}
	w.unwritten = max(w.unwritten-size, 0)
	return w.current()
}

// append adds bytes to a segment, and returns how many.
func (s *segment) append(data []byte) int {
	s.data = grow.Append(s.data, data...)
	s.Size = len(s.data)
	return len(data)
}

// appendPlain adds a block that is not compressed, and returns its length.
func (s *segment) appendPlain(raw []byte) int {
	before := len(s.data)
	s.data = blockFormat.AppendPlain(s.data, raw)
	s.Size = len(s.data)
	return s.Size - before
}

func (w *writer) appendBlock(s *segment, raw []byte) int {
	if w.plain > 0 {
		w.plain--
		return s.appendPlain(raw)
	}
	packed := blockFormat.Pack(raw)
	if len(packed) > len(raw)/2 {
		w.plain = 32
	}
	return s.append(packed)
}

// copyPart moves a part, given its bytes, to a new segment.
func (w *writer) copyPart(p *part, data []byte) {
	p.segment = w.segmentFor(len(data))
	p.Offset = p.segment.Size
	p.segment.append(data)
}

// runWriter turns sorted records into parts. A writer has one at a time.
type runWriter struct {
	*writer
	// filtered is false for a run that is only ever scanned.
	filtered bool
	// expected is about the size of the records to come.
	expected int

	parts []part
	part  part
	// separator is the index's key for the open block.
	separator, last []byte
}

// add takes a record whose key stays unchanged until the run is finished.
func (w *runWriter) add(r record) {
	if len(w.block.data) >= w.sizes.block {
		w.finishBlock()
		w.separator = r.key[:min(commonPrefix(w.last, r.key)+1, len(r.key))]
	}
	if w.part.segment == nil {
		w.startPart()
	}
	w.block.add(r)
	w.last = r.key
	w.part.Size += r.size()
	if w.filtered {
		w.hashes = append(w.hashes, filterHash(r.key))
	}
	if w.part.Size >= w.sizes.part {
		w.finishPart()
	}
}

func commonPrefix(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func (w *runWriter) startPart() {
	s := w.segmentFor(min(w.expected, w.sizes.part))
	w.part, w.separator = part{segment: s, Offset: s.Size}, nil
}

func (w *runWriter) finishBlock() {
	length := w.appendBlock(w.part.segment, w.block.finish())
	pointer := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(w.part.Blocks)), uint64(length))
	w.index.add(record{w.separator, pointer, true})
	w.part.Blocks += length
}

func (w *runWriter) finishPart() {
	w.finishBlock()
	p, blocks := w.part, w.index.records
	index := w.index.finish()
	if blocks > 1 {
		p.Index = p.segment.appendPlain(index)
	}
	if blocks > 1 && w.filtered {
		p.Filter = p.segment.appendPlain(buildFilter(w.hashes))
	}
	p.Last = bytes.Clone(w.last)
	w.parts, w.part, w.hashes = append(w.parts, p), part{}, w.hashes[:0]
	w.expected = max(w.expected-p.Size, 0)
}

func (w *runWriter) finish() []part {
	if w.part.segment != nil {
		w.finishPart()
	}
	return w.parts
}
