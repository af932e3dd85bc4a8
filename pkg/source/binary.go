package source

import (
	"bufio"
	"fmt"

	"github.com/stormless/stormless/internal/input/text"
	"github.com/stormless/stormless/pkg/topology"
)

// Decode declares a source of binary records, such as Protobuf or Avro, and emits
// what decode makes of each: no value, one or several. If decode fails or panics,
// the record is parked and none is emitted. It may run more than once for a record.
//
// A message or a connector's record is one record, byte for byte. So is a file,
// a pipe or a post, once decompressed, unless the source is given [SplitBy].
func Decode[T any](t *topology.Topology, name string, decode func(record []byte, emit func(T)) error, options ...topology.Option) *topology.Stream[T] {
	return declare(t, name, inputFormat{kind: "Decode", binary: true, framer: wholeInput}, options, func(*source) decodeFunc[T] {
		return func(r *record, out *buffer[T]) error { return decode([]byte(r.Text), out.add) }
	})
}

func wholeInput(w *text.Window, _ *text.FrameState) (text.Frame, error) {
	if !w.Final || len(w.Data) == 0 {
		return text.Frame{}, nil
	}
	return text.Frame{Found: true, End: len(w.Data), Advance: len(w.Data)}, nil
}

// SplitBy has a [Decode] source cut files, pipes and posts into records of up to
// 16 MiB, as a [bufio.Scanner] would. Reading may resume in another process, so
// split must keep no state. If it fails, the rest of the input is not read.
func SplitBy(split bufio.SplitFunc) topology.Option {
	framer := func(w *text.Window, _ *text.FrameState) (text.Frame, error) {
		if len(w.Data) == 0 {
			return text.Frame{}, nil
		}
		advance, token, err := split(w.Data, w.Final)
		switch {
		case err != nil:
			return text.Frame{}, err
		case advance < 0 || advance > len(w.Data) || advance == 0 && token != nil:
			return text.Frame{}, fmt.Errorf("the split function advanced by %d of %d bytes", advance, len(w.Data))
		case advance == 0 && w.Final:
			return text.Frame{Found: true, Advance: len(w.Data), Remarks: &text.Remarks{Fault: fmt.Sprintf("the input ends %d bytes into a record", len(w.Data))}}, nil
		}
		return text.Frame{Found: token != nil, Advance: advance, Remarks: &text.Remarks{Token: token}}, nil
	}
	return formatOption("SplitBy", []string{"Decode"}, func(s *source) { s.framer = framer })
}
