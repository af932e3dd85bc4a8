// Package text reads the lines of a file or object in pieces, each of which may run in another process.
//
// It takes text as people save it: plain or in gzip, zstd or bzip2, with LF, CRLF or CR, with or without a last newline,
// in UTF-8, in the Unicode encoding that a byte order mark shows, or in one that the caller names.
package text

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
)

// The defaults of [Options].
const (
	DefaultBudget      = 4 << 20
	DefaultMaxLine     = 16 << 20
	DefaultMaxInflated = 1 << 40
)

// These errors lie in the file, so reading again cannot help. They come after the lines before the fault.
var (
	ErrCorrupt  = errors.New("data is truncated or corrupt")
	ErrTooLarge = errors.New("data is too large")
	ErrNotText  = errors.New("it is not text")
)

// An Opener returns the file's raw bytes from an offset, which is at most its size.
type Opener func(offset int64) (io.ReadCloser, error)

// Options adjust [Read]. A field that is zero takes its default.
type Options struct {
	Encoding    string // a WHATWG label such as "latin1" or "shift_jis"; a byte order mark overrides it
	Budget      int    // a piece ends with the line that reaches this many uncompressed bytes
	MaxLine     int    // in bytes of the file's encoding, without the line ending
	MaxInflated int64  // the most that a compressed file may expand to
	AllowBinary bool   // content that does not look like text is cut into lines too

	// Growing holds back a last line that has no ending, or a last record that is not whole.
	Growing bool
	// Framer, if set, finds the records, which are then delivered in place of lines.
	Framer Framer
	// Binary content has no encoding and no lines, so its records are numbered in turn.
	Binary bool
	// Decoder, if the same is given for each piece of a file, saves decompressing its start again.
	Decoder *Decoder
}

// A Line is valid only until the callback that receives it returns.
type Line struct {
	Number  int64  // from 1
	Text    []byte // without its line ending
	TooLong bool   // the line is past MaxLine, and Text is only its first bytes

	// These are for the records of a Framer, whose Number is that of the line where they start.
	Part   int64  // how many earlier records start on that line
	Header string // as in FrameState
	Fault  string // why it is no record, if it is none
}

// A Cursor is a place between two lines. Its zero is the start of the file.
// Inside a gzip file it holds up to 32 KiB of history; otherwise it is a few numbers.
type Cursor struct {
	Line   int64 // lines delivered
	Offset int64 // raw bytes that need no more reading

	// Garbled is the first line that is not valid in the encoding, or 0.
	// With no encoding such bytes pass through unchanged.
	Garbled int64

	Position int64  // uncompressed bytes consumed
	Encoding string // as settled at the start of the file; empty for UTF-8
	CR       bool   // the start of the file has a CR and no LF, so either ends a line
	Skipping bool   // Position is inside a line already reported as too long
	Done     bool
	Gzip     *Checkpoint
	Decoded  Compression // set inside a file that needs a [Decoder]
	HeldBack bool        // the file ended in a line that was not delivered

	Part  int64 // records delivered that start on the line in hand
	Frame FrameState
}

// Read calls line for each line after at, until the budget is spent, line returns false or the
// file ends. Next is just after the last line delivered, also when there is an error.
func Read(open Opener, at Cursor, o Options, line func(*Line) (more bool)) (next Cursor, done bool, err error) {
	if at.Done {
		return at, true, nil
	}
	if o.Budget < 0 || o.MaxLine < 0 || o.MaxInflated < 0 {
		return at, false, fmt.Errorf("limits cannot be negative: %+v", o)
	}
	o.Budget = cmp.Or(o.Budget, DefaultBudget)
	o.MaxLine = cmp.Or(o.MaxLine, DefaultMaxLine)
	o.MaxInflated = cmp.Or(o.MaxInflated, DefaultMaxInflated)
	if at.Position == 0 {
		at = o.start()
	}
	if o.Decoder == nil {
		o.Decoder = new(Decoder)
	}
	file, err := open(at.resumeOffset(o.Decoder))
	if err != nil {
		return at, false, err
	}
	defer func() { _ = file.Close() }() // only read from, so closing can lose nothing

	source, err := openContent(file, at, o)
	if err != nil {
		return at, false, err
	}
	s := newScanner(source, at, o)
	err = s.scan(line)
	source.locate(&s.at)
	return s.at, s.at.Done, err
}

// ReadAll is [Read] for all of some content that is in memory, which it does not change.
func ReadAll(content []byte, o Options, line func(*Line) (more bool)) (Cursor, error) {
	o.Budget = math.MaxInt
	if CompressionOf(content) != "" {
		open := func(int64) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
		end, _, err := Read(open, Cursor{}, o, line)
		return end, err
	}
	// A stream has many small records, which should not each pay for buffers.
	o.MaxLine = cmp.Or(o.MaxLine, DefaultMaxLine)
	s := scanner{Options: o, at: o.start(), unread: content, err: io.EOF}
	err := s.scan(line)
	return s.at, err
}

func (o *Options) start() Cursor {
	if o.Binary {
		return Cursor{}
	}
	return Cursor{Encoding: o.Encoding}
}

// Warn logs what reading an input has met since an earlier cursor.
func (c Cursor) Warn(logger *slog.Logger, from string, since Cursor) {
	if c.HeldBack && !since.HeldBack {
		logger.Warn("a file is still being written, so its unfinished last line is held back; send the file again to count it", "file", from, "line", c.Line+1)
	}
	if c.Garbled != 0 && since.Garbled == 0 {
		logger.Warn("some bytes are not valid text: name their encoding with --encoding or source.Encoding", "from", from, "line", c.Garbled)
	}
}

// Compressed reports whether the cursor is inside a compressed file.
func (c Cursor) Compressed() bool { return c.Gzip != nil || c.Decoded != "" }

// resumeOffset is where the raw bytes are needed from.
func (c Cursor) resumeOffset(d *Decoder) int64 {
	switch {
	case c.Decoded == "":
		return c.Offset
	case d.reaches(c.Position):
		return d.raw.offset
	}
	return 0
}

// content is the uncompressed bytes of a file, from a cursor's position on.
type content interface {
	io.Reader
	// release says that no cursor will be before position.
	release(position int64)
	// locate records in c how to reach its position again.
	locate(c *Cursor)
}

func openContent(file io.Reader, at Cursor, o Options) (content, error) {
	switch {
	case at.Position > 0 && !at.Compressed():
		return plain{file}, nil
	case at.Decoded != "" && o.Decoder.reaches(at.Position):
		o.Decoder.raw.file = file
		return o.Decoder, o.Decoder.seek(at.Position)
	}
	raw := &rawReader{file: file, offset: at.resumeOffset(o.Decoder)}
	buffered := bufio.NewReaderSize(raw, 64<<10)
	if at.Gzip != nil {
		return newInflater(raw, buffered, at, o.MaxInflated)
	}
	start, err := buffered.Peek(MagicSize)
	if raw.err != nil && err != nil {
		return nil, err
	}
	compression := CompressionOf(start)
	switch compression {
	case "":
		return plain{buffered}, nil
	case Gzip:
		return newInflater(raw, buffered, at, o.MaxInflated)
	}
	if err := o.Decoder.start(compression, raw, buffered, o.MaxInflated); err != nil {
		return nil, err
	}
	return o.Decoder, o.Decoder.seek(at.Position)
}

type plain struct{ io.Reader }

func (plain) release(int64)    {}
func (plain) locate(c *Cursor) { c.Offset = c.Position }

// A rawReader counts bytes and remembers a failure, to tell a broken connection from a broken file.
type rawReader struct {
	file   io.Reader
	offset int64
	err    error
}

func (r *rawReader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.file.Read(p)
	r.offset += int64(n)
	if !ended(err) {
		r.err = err
	}
	return n, err
}

func ended(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped EOF is a dropped connection, not the end of the file
}
