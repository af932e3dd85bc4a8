package state

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/stormless/stormless/internal/storage/format"
)

// A block is sorted records, and the offset of every 16th for a binary search:
//
//	block  = record..., offset..., number of offsets      (4 bytes each)
//	record = key length, value length + 1 (0 deletes), key, value
//
// Lengths are unsigned varints. Each block is framed by itself, with a checksum.
var blockFormat = format.Format{Name: "state segment", Kind: 'S', Version: 2}

const restartEvery = 16

// record is a key with its value or, unless live, its deletion.
type record struct {
	key, value []byte
	live       bool
}

// size is about the record's length in a block.
func (r record) size() int { return len(r.key) + len(r.value) + 2 }

func (r record) clone() record { return record{bytes.Clone(r.key), bytes.Clone(r.value), r.live} }

func appendRecord(dst []byte, r record) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(r.key)))
	if !r.live {
		return append(append(dst, 0), r.key...)
	}
	dst = binary.AppendUvarint(dst, uint64(len(r.value))+1)
	return append(append(dst, r.key...), r.value...)
}

type blockBuilder struct {
	data, offsets []byte
	records       int
}

func (b *blockBuilder) add(r record) {
	if b.records%restartEvery == 0 {
		b.offsets = binary.LittleEndian.AppendUint32(b.offsets, uint32(len(b.data)))
	}
	b.data = appendRecord(b.data, r)
	b.records++
}

// finish returns the block, which is good until the next add.
func (b *blockBuilder) finish() []byte {
	data := binary.LittleEndian.AppendUint32(append(b.data, b.offsets...), uint32(len(b.offsets)/4))
	*b = blockBuilder{data: data[:0], offsets: b.offsets[:0]}
	return data
}

// block is an unpacked block, index or filter. Its methods panic with a ReadFailure if it is malformed.
type block struct {
	data []byte
	blob string
}

func (b block) split() (records, offsets []byte) {
	end := len(b.data) - 4
	if end < 0 || uint64(binary.LittleEndian.Uint32(b.data[end:])) > uint64(end/4) {
		failRead(b.blob, blockFormat.Corrupt("a block is cut short"))
	}
	start := end - 4*int(binary.LittleEndian.Uint32(b.data[end:]))
	return b.data[:start], b.data[start:end]
}

// next reads one of the block's records.
func (b block) next(d *decoder) record {
	r := d.record()
	if d.short {
		failRead(b.blob, blockFormat.Corrupt("bad record"))
	}
	return r
}

// floor returns the last record whose key is not after the given one.
func (b block) floor(key []byte) (last record, found bool) {
	records, offsets := b.split()
	restart := func(i int) decoder {
		return decoder{rest: records[min(int(binary.LittleEndian.Uint32(offsets[4*i:])), len(records)):]}
	}
	after := sort.Search(len(offsets)/4, func(i int) bool {
		d := restart(i)
		return bytes.Compare(b.next(&d).key, key) > 0
	})
	if after == 0 {
		return last, false
	}
	for d := restart(after - 1); len(d.rest) > 0; {
		r := b.next(&d)
		if bytes.Compare(r.key, key) > 0 {
			break
		}
		last = r
	}
	return last, true
}

// decoder yields zeros once its bytes run short.
type decoder struct {
	rest  []byte
	short bool
}

func (d *decoder) number() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.rest, d.short = nil, true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// signed reads what binary.AppendVarint wrote.
func (d *decoder) signed() int64 {
	v := d.number()
	return int64(v>>1) ^ -int64(v&1)
}

func (d *decoder) bytes(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.rest, d.short = nil, true
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) record() record {
	// Most keys and values have lengths of one byte.
	if rest := d.rest; len(rest) >= 2 && rest[0]|rest[1] < 0x80 && rest[1] > 0 {
		if middle, end := 2+int(rest[0]), 1+int(rest[0])+int(rest[1]); end <= len(rest) {
			d.rest = rest[end:]
			return record{rest[2:middle:middle], rest[middle:end:end], true}
		}
	}
	keySize, valueSize := d.number(), d.number()
	return record{key: d.bytes(keySize), value: d.bytes(max(valueSize, 1) - 1), live: valueSize != 0}
}
