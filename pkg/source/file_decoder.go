package source

import (
	"errors"
	"io"
	"sync"

	"github.com/stormless/stormless/internal/input/text"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/tuple"
)

// FileDecoder reads a format that needs random access, such as Parquet.
type FileDecoder[T any] interface {
	// DecodeFile passes a file's rows to yield, in order, from the one with the
	// index first, until yield returns false. A row that does not fit T is passed
	// as an error, and parked. An error that is returned stops the whole file.
	//
	// A large file is read by many calls, perhaps in different processes, so each
	// must find the same rows. Calls may overlap. Each read of an object is a request.
	DecodeFile(file *io.SectionReader, first int64, yield func(row T, err error) bool) error
}

// DecodeFiles declares a source that emits the rows of each file or object. A post,
// a message or a connector's record is taken for a whole file.
func DecodeFiles[T any](t *topology.Topology, name string, decoder FileDecoder[T], options ...topology.Option) *topology.Stream[T] {
	f := inputFormat{kind: "DecodeFiles", binary: true}
	return declare(t, name, f, options, func(s *source) decodeFunc[T] {
		codec, err := tuple.For[T]()
		if err != nil {
			return nil // Declaring the stream has reported it.
		}
		rows := &rowCodec[T]{decoder: decoder, codec: codec}
		s.rows = rows.read
		return rows.decode
	})
}

// rowReader is text.Read for the rows of a FileDecoder.
type rowReader func(file *io.SectionReader, at text.Cursor, budget int, each func(*text.Line) bool) (next text.Cursor, done bool, err error)

var errNoRandomAccess = errors.New("this format cannot be read from a pipe: name the file")

// rowCodec makes records of rows, so that they can be copied and parked like any
// other. A record is the row as a tuple, and its header is the tuple's schema.
type rowCodec[T any] struct {
	decoder FileDecoder[T]
	codec   *tuple.Codec[T]
	// earlier has the codecs for the schemas of earlier deploys.
	earlier sync.Map
}

func (c *rowCodec[T]) read(file *io.SectionReader, at text.Cursor, budget int, each func(*text.Line) bool) (text.Cursor, bool, error) {
	more, line := true, text.Line{Header: string(c.codec.Schema())}
	err := c.decoder.DecodeFile(file, at.Line, func(row T, err error) bool {
		line.Number, line.Text, line.Fault = at.Line+1, line.Text[:0], ""
		if err == nil {
			line.Text, err = c.codec.Append(line.Text, row)
		}
		if err != nil {
			line.Fault = err.Error()
		}
		at.Line++
		at.Position++
		budget -= len(line.Text) + 1
		more = each(&line) && budget > 0
		return more
	})
	done := more && err == nil
	if done {
		at.Offset = file.Size()
	}
	return at, done, err
}

func (c *rowCodec[T]) decode(r *record, out *buffer[T]) error {
	codec, err := c.codecFor(tuple.Schema(r.Header))
	if err == nil {
		*out.next(), err = codec.View([]byte(r.Text))
	}
	return err
}

func (c *rowCodec[T]) codecFor(written tuple.Schema) (*tuple.Codec[T], error) {
	if written == c.codec.Schema() {
		return c.codec, nil
	}
	if codec, found := c.earlier.Load(written); found {
		return codec.(*tuple.Codec[T]), nil
	}
	codec, err := c.codec.Evolve(written)
	if err == nil {
		c.earlier.Store(written, codec)
	}
	return codec, err
}
