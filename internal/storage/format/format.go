// Package format frames everything that is stored or sent: one byte of kind,
// one of version, a CRC-32C of the rest, and then CBOR or packed bytes.
package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/s2"

	"github.com/stormless/stormless/internal/storage/spare"
)

// Format is a kind of record, at the version that this release writes.
type Format struct {
	Name    string
	Kind    byte
	Version byte
}

var (
	// ErrCorrupt reports bytes that no release wrote.
	ErrCorrupt = errors.New("corrupt")
	// ErrNewer reports bytes that a later release wrote.
	ErrNewer = errors.New("written by a newer release")
)

// MaxUnpacked is the most that one compressed record may hold.
const MaxUnpacked = 1 << 30

const headerSize = 6

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	scratch    spare.List[[]byte]
	marshalled = sync.Pool{New: func() any { return new(bytes.Buffer) }}

	// Sorted maps make equal records equal bytes, which a seeded run relies on.
	encoding = must(cbor.EncOptions{Sort: cbor.SortBytewiseLexical}.UserBufferEncMode())
	// Keys and causes are Go strings, which need not be UTF-8.
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32}.DecMode())
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Marshal encodes a record, whose type must be one that CBOR can hold.
func (f Format) Marshal(record any) []byte {
	buffer := marshalled.Get().(*bytes.Buffer)
	defer marshalled.Put(buffer)
	buffer.Reset()
	return f.seal(must(buffer, encoding.MarshalToBuffer(record, buffer)).Bytes())
}

// MarshalLarge is Marshal for a record that may be large. Given a bound on its size, it encodes it in place.
func (f Format) MarshalLarge(record any, bound int) []byte {
	buffer := bytes.NewBuffer(append(make([]byte, 0, headerSize+bound), f.Kind, f.Version, 0, 0, 0, 0))
	return withChecksum(must(buffer, encoding.MarshalToBuffer(record, buffer)).Bytes())
}

// Unmarshal decodes what Marshal wrote.
func (f Format) Unmarshal(data []byte, record any) error {
	body, err := f.open(data)
	if err != nil {
		return err
	}
	if err := decoding.Unmarshal(body, record); err != nil {
		return f.Corrupt(err.Error())
	}
	return nil
}

// VersionOf returns the version of a record, or zero if it is too short to have one.
func VersionOf(data []byte) byte {
	if len(data) < headerSize {
		return 0
	}
	return data[1]
}

// Packed bytes start with how they are stored.
const (
	asIs byte = iota
	asS2
)

// sampleSize is how much of a large record shows whether it is worth compressing.
const sampleSize = 32 << 10

// Pack joins some bytes and compresses them, unless they are many and would not shrink by
// half: a blob is billed by the request, so that would cost more time than it saves.
func (f Format) Pack(parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	buffer := scratch.Get()
	defer scratch.Put(buffer)
	if size > 8*sampleSize {
		*buffer = appendRange((*buffer)[:0], parts, size/2, sampleSize)
		if shrunk := s2.EstimateBlockSize(*buffer); shrunk < 0 || shrunk > sampleSize/2 {
			return f.seal(append([][]byte{{asIs}}, parts...)...)
		}
	}
	*buffer = slices.Grow((*buffer)[:0], size+s2.MaxEncodedLen(size))
	raw := appendRange(*buffer, parts, 0, size)
	return f.seal([]byte{asS2}, s2.Encode(raw[size:cap(raw)], raw))
}

// appendRange appends size bytes of the joined parts, from an offset.
func appendRange(dst []byte, parts [][]byte, offset, size int) []byte {
	for _, part := range parts {
		from := min(offset, len(part))
		n := min(size, len(part)-from)
		dst, offset, size = append(dst, part[from:from+n]...), offset-from, size-n
	}
	return dst
}

// Unpack returns what was given to Pack. It may share memory with data.
func (f Format) Unpack(data []byte) ([]byte, error) {
	body, err := f.open(data)
	switch {
	case err != nil:
		return nil, err
	case len(body) == 0 || body[0] > asS2:
		return nil, f.Corrupt("unknown packing")
	case body[0] == asIs:
		return slices.Clip(body[1:]), nil
	}
	body = body[1:]
	if size, err := s2.DecodedLen(body); err != nil || size > MaxUnpacked {
		return nil, f.Corrupt("bad length")
	}
	raw, err := s2.Decode(nil, body)
	if err != nil {
		return nil, f.Corrupt(err.Error())
	}
	return raw, nil
}

// Corrupt returns an ErrCorrupt that names the format and the reason.
func (f Format) Corrupt(reason string) error {
	return fmt.Errorf("%w %s: %s", ErrCorrupt, f.Name, reason)
}

// seal frames the parts of a body. Join, unlike make, does not clear the memory first.
func (f Format) seal(body ...[]byte) []byte {
	header := [headerSize]byte{f.Kind, f.Version}
	return withChecksum(bytes.Join(append([][]byte{header[:]}, body...), nil))
}

// withChecksum completes the header of a record.
func withChecksum(data []byte) []byte {
	binary.LittleEndian.PutUint32(data[2:], checksum(data[:2], data[headerSize:]))
	return data
}

func (f Format) open(data []byte) ([]byte, error) {
	if len(data) < headerSize || data[0] != f.Kind {
		return nil, f.Corrupt("unknown kind")
	}
	body := data[headerSize:]
	if binary.LittleEndian.Uint32(data[2:]) != checksum(data[:2], body) {
		return nil, f.Corrupt("bad checksum")
	}
	if data[1] > f.Version {
		return nil, fmt.Errorf("%s of version %d was %w", f.Name, data[1], ErrNewer)
	}
	return body, nil
}

// checksum covers the version too, so that damage never passes for a newer release.
func checksum(prefix, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(prefix, castagnoli), castagnoli, body)
}
