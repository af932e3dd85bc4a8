package source

import (
	"bytes"
	"crypto/md5" //nolint:gosec // It is the format's checksum, and guards no secret.
	"encoding/binary"
)

// An aggregate of the Kinesis Producer Library is these bytes, a protobuf
// message, and the message's MD5.
const kplMagic = "\xf3\x89\x9a\xc2"

// kplField numbers both an aggregate's records and a record's data.
const kplField = 3

// deaggregate returns the records in an aggregate, or else the record itself.
func deaggregate(record []byte) [][]byte {
	rest, marked := bytes.CutPrefix(record, []byte(kplMagic))
	end := len(rest) - md5.Size
	if !marked || end < 0 || md5.Sum(rest[:end]) != [md5.Size]byte(rest[end:]) { //nolint:gosec // As above.
		return [][]byte{record}
	}
	inner, ok := protoFields(rest[:end], kplField)
	var bodies [][]byte
	for _, r := range inner {
		data, whole := protoFields(r, kplField)
		bodies, ok = append(bodies, data...), ok && whole
	}
	if !ok {
		return [][]byte{record}
	}
	return bodies
}

// protoFields returns the values of one field of a message that holds only
// varints and bytes, and whether it is such a message.
func protoFields(message []byte, field uint64) (values [][]byte, ok bool) {
	const varint, sized = 0, 2
	for len(message) > 0 {
		tag, n := binary.Uvarint(message)
		if n <= 0 {
			return nil, false
		}
		value, m := binary.Uvarint(message[n:])
		if m <= 0 {
			return nil, false
		}
		message = message[n+m:]
		switch {
		case tag&7 == varint:
			continue
		case tag&7 != sized || value > uint64(len(message)):
			return nil, false
		case tag>>3 == field:
			values = append(values, message[:value])
		}
		message = message[value:]
	}
	return values, true
}
