// Package files finds the files and S3 objects that a user names, and reads
// their lines in pieces. A [File] is one version of its content: reading it
// never yields bytes that were written later.
package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/input/text"
)

// ErrChanged reports that a file no longer holds what it did when it was found.
var ErrChanged = errors.New("it changed while it was being read")

// File is a file on disk, an S3 object, or a stream. But for a stream, it can
// be stored, and read by another process.
type File struct {
	// Name is how the user knows it.
	Name string
	Size int64

	// Path is absolute, and has no links in it.
	Path     string
	Modified int64
	// Sums holds the hash of each block.
	Sums        []uint64
	Compression text.Compression
	// Growing is set if its writer is not done, so a last line with no ending is held back.
	Growing bool

	Bucket, Key, ETag string
	// Version is empty where it is not known, or the bucket keeps none.
	Version string

	// Stream marks what can be read only once, such as a pipe.
	Stream bool
}

// ID is the same for the same content in the same place.
func (f File) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %x %q %q %q", f.Path, f.Modified, f.Sums, f.Bucket, f.Key, f.ETag))
	return string(sum[:16])
}

// Read is [text.Read] for a file or an object. After ErrChanged, the lines that
// it delivered must be discarded; after any other error they stand. An error
// that reading again will not mend is graph.Permanent.
func (f File) Read(ctx context.Context, at text.Cursor, o text.Options, line func(*text.Line) bool) (next text.Cursor, done bool, err error) {
	o.Growing = f.Growing
	if at.Position == 0 || at.Decoded != "" {
		o.Decoder = borrowDecoder(f)
	}
	next, done, err = f.read(ctx, at, o, line)
	if next.Decoded != "" && !done && err == nil {
		decoders.Add(f.ID(), o.Decoder)
	}
	return next, done, err
}

// decoders keeps, by the file's id, those of the zstd and bzip2 files that this process is part way through.
var decoders, _ = lru.New[string, *text.Decoder](16)

// borrowDecoder returns a decoder that nobody else has.
func borrowDecoder(f File) *text.Decoder {
	borrowing.Lock()
	defer borrowing.Unlock()
	id := f.ID()
	if d, found := decoders.Peek(id); found {
		decoders.Remove(id)
		return d
	}
	return new(text.Decoder)
}

var borrowing sync.Mutex

func (f File) read(ctx context.Context, at text.Cursor, o text.Options, line func(*text.Line) bool) (next text.Cursor, done bool, err error) {
	if f.Bucket == "" {
		next, done, err = f.readDisk(at, o, line)
		return next, done, graph.Permanent(err)
	}
	open := func(offset int64) (io.ReadCloser, error) {
		return &download{ctx: ctx, file: f, end: offset, body: http.NoBody}, nil
	}
	next, done, err = text.Read(open, at, o, line)
	if errors.Is(err, text.ErrCorrupt) || errors.Is(err, text.ErrTooLarge) || errors.Is(err, text.ErrNotText) || errors.Is(err, text.ErrFormat) {
		err = graph.Permanent(err)
	}
	return next, done, err
}
