package wire

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stormless/stormless/internal/storage/format"
	"github.com/stormless/stormless/internal/testing/assert"
)

func FuzzUnpack(f *testing.F) {
	tuples := AppendTuple(AppendLabelled(nil, Label{Origin: 300}, []byte("one")), bytes.Repeat([]byte("two"), 50))
	f.Add(tuples, len(tuples))
	f.Add([]byte{0xff, 0xff, 0x01}, -1)
	f.Fuzz(func(t *testing.T, tuples []byte, size int) {
		if _, err := Unpack(envelopeFormat.Pack(tuples)); err != nil && !errors.Is(err, format.ErrNewer) {
			assert.Is(t, err, format.ErrCorrupt)
		}
		e, err := Unpack((&Envelope{Groups: []TupleGroup{{Size: size}}}).Pack(tuples))
		if err != nil {
			assert.Is(t, err, format.ErrCorrupt)
			return
		}
		tuples = e.Groups[0].Tuples
		for at := new(Position); at.Offset < len(tuples); {
			from, end := at.Offset, ShortEnd(tuples, at.Offset)
			data, err := at.Next(tuples, 2)
			if err != nil {
				assert.Equal(t, end, 0)
				return
			}
			if at.Offset <= from || at.Label.Stream >= 2 || end != 0 && (end != at.Offset || !bytes.Equal(data, tuples[from+1:end])) {
				t.Fatalf("the tuple at %d ends at %d, or by its header at %d", from, at.Offset, end)
			}
		}
	})
}
