package wire

import (
	"encoding/binary"
	"slices"

	"github.com/stormless/stormless/internal/storage/format"
	"github.com/stormless/stormless/internal/storage/state"
	"github.com/stormless/stormless/pkg/ack"
	"github.com/stormless/stormless/pkg/tuple"
)

var (
	envelopeFormat = format.Format{Name: "envelope", Kind: 'E', Version: 1}
	contentsFormat = format.Format{Name: "envelope's contents", Kind: 'C', Version: 2}
	pendingFormat  = format.Format{Name: "stored tuple group", Kind: 'N', Version: 1}
)

// Envelope is all that one step sends to one worker. Packed, it is the tuples,
// then this table of contents, then the table's length.
type Envelope struct {
	// Nonce is random. With a tuple's place, it makes the idempotency key.
	Nonce   [2]uint64    `cbor:"1,keyasint"`
	Streams []Stream     `cbor:"2,keyasint,omitempty"`
	Groups  []TupleGroup `cbor:"3,keyasint"`
}

// Stream names an input of the receiver, and the schema that the sender wrote.
type Stream struct {
	Name   string       `cbor:"1,keyasint"`
	Schema tuple.Schema `cbor:"2,keyasint"`
}

// TupleGroup is a run of tuples for one task, of one tree and one batch, with its shares of both.
type TupleGroup struct {
	// To is the task that gets it. If it is empty, that is the task that the message is for.
	To state.TaskID `cbor:"8,keyasint,omitzero"`

	Tree  ack.Tree  `cbor:"1,keyasint,omitempty"`
	Share ack.Share `cbor:"2,keyasint,omitempty"`

	Batch      Batch     `cbor:"3,keyasint,omitempty"`
	BatchShare ack.Share `cbor:"4,keyasint,omitempty"`
	// Failed dooms the batch: tasks clear up after it and do not finish it.
	Failed bool `cbor:"5,keyasint,omitempty"`

	// Routed is the receiver's task count, as a batch from outside took it to be.
	Routed int `cbor:"7,keyasint,omitempty"`

	Size int `cbor:"6,keyasint,omitempty"`
	// Tuples is set by Unpack.
	Tuples []byte `cbor:"-"`
}

// Batch identifies a DRPC call or an attempt at a transaction.
type Batch struct {
	// Root names where such batches start. It is empty outside a batch.
	Root string `cbor:"1,keyasint,omitempty"`
	ID   string `cbor:"2,keyasint,omitempty"`
	// Deadline, unless zero, is when its work is dropped, in Unix nanoseconds.
	Deadline int64 `cbor:"3,keyasint,omitempty"`
}

// Pack returns the envelope around its tuple groups' tuples, which may come in several parts.
func (e *Envelope) Pack(tuples ...[]byte) []byte {
	contents := contentsFormat.Marshal(e)
	return envelopeFormat.Pack(append(slices.Clip(tuples), contents, binary.LittleEndian.AppendUint32(nil, uint32(len(contents))))...)
}

// Unpack reads a packed envelope. Its tuples are never changed or reused, so
// strings may point into them.
func Unpack(packed []byte) (*Envelope, error) {
	raw, err := envelopeFormat.Unpack(packed)
	if err != nil {
		return nil, err
	}
	end := len(raw) - 4
	if end < 0 || int(binary.LittleEndian.Uint32(raw[end:])) > end {
		return nil, envelopeFormat.Corrupt("no table of contents")
	}
	start := end - int(binary.LittleEndian.Uint32(raw[end:]))
	e := new(Envelope)
	if err := contentsFormat.Unmarshal(raw[start:end], e); err != nil {
		return nil, err
	}
	tuples := raw[:start]
	for i := range e.Groups {
		p := &e.Groups[i]
		if p.Size < 0 || p.Size > len(tuples) {
			return nil, envelopeFormat.Corrupt("a tuple group is cut short")
		}
		p.Tuples, tuples = tuples[:p.Size], tuples[p.Size:]
	}
	return e, nil
}
