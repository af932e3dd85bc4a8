package tuple

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"
)

// Format 1. Every value starts with a varint, and the single byte 0 is the zero value of any type.
//
//	bool                  0 or 1
//	integer               zigzag varint, one bit wider than usual so that every type shares it
//	float                 varint of the float64's bits, bytes reversed so that round numbers are short
//	string                length, bytes
//	bytes, text, binary   length+1, bytes
//	time                  nanoseconds+1, Unix seconds, zone offset in seconds
//	struct, array         count, parts; those missing from the end of a struct are zero
//	slice, map            length+1, parts; a map's entries are sorted by their bytes
//	pointer               1, part
//
// In a key, nil is written as empty, -0 as 0, every NaN alike, and times in UTC.

var (
	errCorrupt = errors.New("value is corrupt, or was written under another schema")
	errDepth   = fmt.Errorf("value has a cycle, or nests deeper than the limit of %d", MaxDepth)
)

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// appendInteger writes magnitude if sign is 0, and -magnitude-1 if sign is 1.
func appendInteger(dst []byte, magnitude uint64, sign byte) []byte {
	first := byte(magnitude<<1) | sign
	if magnitude < 64 {
		return append(dst, first)
	}
	return binary.AppendUvarint(append(dst, first|0x80), magnitude>>6)
}

func appendInt(dst []byte, v int64) []byte { return binary.AppendUvarint(dst, uint64(v<<1^v>>63)) }

func appendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendFloat(dst []byte, v float64, canonical bool) []byte {
	const nan = 0x7ff8 << 48
	b := math.Float64bits(v)
	if canonical && v == 0 {
		b = 0
	} else if canonical && math.IsNaN(v) {
		b = nan
	}
	return binary.AppendUvarint(dst, bits.ReverseBytes64(b))
}

func appendString[S string | []byte](dst []byte, v S) []byte {
	return append(appendCount(dst, len(v)), v...)
}

func appendBlob(dst, v []byte) []byte { return append(appendCount(dst, len(v)+1), v...) }

func appendTime(dst []byte, t time.Time, canonical bool) []byte {
	offset := 0
	if !canonical {
		_, offset = t.Zone()
	}
	if t.IsZero() && offset == 0 {
		return append(dst, 0)
	}
	return appendInt(appendInt(appendCount(dst, t.Nanosecond()+1), t.Unix()), int64(offset))
}

// A reader consumes encoded bytes. After its first error it yields only zeros.
type reader struct {
	rest  []byte
	spare int // parts that may still be announced; each takes a byte, so this bounds allocation
	depth int
	view  bool
	err   error
	field string // the innermost field that err arose in
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err, r.rest = err, nil
	}
}

func (r *reader) require(ok bool) bool {
	if !ok {
		r.fail(errCorrupt)
	}
	return ok
}

func (r *reader) finish() error {
	r.require(len(r.rest) == 0)
	if r.field != "" {
		return fmt.Errorf("field %s: %w", r.field, r.err)
	}
	return r.err
}

func (r *reader) uvarint() uint64 {
	v, size := binary.Uvarint(r.rest)
	if !r.require(size > 0) {
		return 0
	}
	r.rest = r.rest[size:]
	return v
}

// upTo reads a varint that may not exceed limit.
func (r *reader) upTo(limit int) int {
	v := r.uvarint()
	if !r.require(v <= uint64(limit)) {
		return 0
	}
	return int(v)
}

func (r *reader) integer() (magnitude uint64, sign byte) {
	if !r.require(len(r.rest) > 0) {
		return 0, 0
	}
	first := r.rest[0]
	r.rest = r.rest[1:]
	magnitude = uint64(first & 0x7f >> 1)
	if first >= 0x80 {
		high := r.uvarint()
		r.require(high < 1<<58)
		magnitude |= high << 6
	}
	return magnitude, first & 1
}

func (r *reader) int64() int64 {
	magnitude, sign := r.integer()
	r.require(magnitude <= math.MaxInt64)
	return int64(magnitude) ^ -int64(sign)
}

func (r *reader) float() float64 { return math.Float64frombits(bits.ReverseBytes64(r.uvarint())) }

func (r *reader) take(size uint64) []byte {
	if !r.require(size <= uint64(len(r.rest))) {
		return nil
	}
	b := r.rest[:size:size]
	r.rest = r.rest[size:]
	return b
}

func (r *reader) string() []byte { return r.take(r.uvarint()) }

// blob returns nil only for the zero value.
func (r *reader) blob(n *node) []byte {
	head := r.uvarint()
	if head == 0 || !r.require(n.kind != kindFixed || head-1 == uint64(n.length)) {
		return nil
	}
	return r.take(head - 1)
}

func (r *reader) time() time.Time {
	head := r.upTo(int(time.Second))
	if head == 0 {
		return time.Time{}
	}
	t := time.Unix(r.int64(), int64(head-1))
	if offset := r.int64(); offset != 0 {
		return t.In(time.FixedZone("", int(offset)))
	}
	return t.UTC()
}

// open reads the start of a value that has parts, and says how many follow. Pair it with close.
func (r *reader) open(n *node) (head, parts int) {
	switch n.kind {
	case kindStruct:
		head = r.upTo(len(n.fields))
		parts = head
	case kindArray:
		head = r.upTo(n.length)
		parts = head
	case kindPointer:
		head = r.upTo(1)
		parts = head
	case kindSlice:
		head = r.upTo(len(r.rest))
		parts = max(head-1, 0)
	default:
		head = r.upTo(len(r.rest))
		parts = 2 * max(head-1, 0)
	}
	if n.indirect() {
		if r.depth++; r.depth > MaxDepth && parts > 0 {
			r.fail(errDepth)
		}
	}
	if r.spare -= parts; !r.require(r.spare >= 0) || r.err != nil {
		return 0, 0
	}
	return head, parts
}

func (r *reader) close(n *node) {
	if n.indirect() {
		r.depth--
	}
}
