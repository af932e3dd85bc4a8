package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/stormless/stormless/internal/input/files"
	"github.com/stormless/stormless/internal/input/text"
	"github.com/stormless/stormless/pkg/topology"
)

// inputFormat says how a source cuts its input into records.
type inputFormat struct {
	// kind names the function that declared the source.
	kind string
	// framer finds the records. If both it and rows are nil, each line is one.
	framer text.Framer
	rows   rowReader
	// binary input is not text.
	binary bool
	// divisible is set if a reader can start at any line, so long as each is one record.
	divisible bool
	// parallel lets records be decoded on all cores.
	parallel bool
	// unwrap is nil without Unwrap.
	unwrap func(message string) (events []string, wrapped bool, err error)

	// These are set by the options of a format.
	strict      bool
	path        []string
	header      string
	decimalMark byte
	keepTotals  bool
}

// formatOption makes an option that only some formats take.
func formatOption(name string, kinds []string, apply func(*source)) topology.Option {
	return option(name, func(s *source) {
		if !slices.Contains(kinds, s.kind) {
			s.Spout.Errorf("source.%s is not an option for source.%s, only for %s", name, s.kind, strings.Join(kinds, ", "))
			return
		}
		apply(s)
	})
}

// Parallel says that the program's own decoding, be it a parse function or an
// UnmarshalJSON method, is safe for concurrent use. One input is then decoded on
// all cores, and still emitted in order. Without such code, that is the default.
func Parallel() topology.Option {
	return formatOption("Parallel", []string{"Parse", "ParseMany", "JSON", "CSV", "Decode"}, func(s *source) { s.parallel = true })
}

// framed reports whether records may be other than lines.
func (f *inputFormat) framed() bool { return f.framer != nil || f.rows != nil }

func (f *inputFormat) options(encoding string, budget int) text.Options {
	return text.Options{Encoding: encoding, Budget: budget, Framer: f.framer, Binary: f.binary}
}

// readFile reads a piece of a file.
func (f *inputFormat) readFile(ctx context.Context, file files.File, at text.Cursor, o text.Options, each func(*text.Line) bool) (next text.Cursor, done bool, err error) {
	if f.rows == nil {
		return file.Read(ctx, at, o, each)
	}
	next = at
	err = file.ReadAt(ctx, func(content io.ReaderAt) (err error) {
		next, done, err = f.rows(io.NewSectionReader(content, 0, file.Size), at, o.Budget, each)
		return err
	})
	return next, done, err
}

// readMessage returns the records of a message, or of what a connector was given. It need not be text.
func (f *inputFormat) readMessage(logger *slog.Logger, from string, body []byte, encoding string) ([]batch, error) {
	if f.binary && f.rows == nil {
		whole := f.newBatcher(from, nil)
		whole.add(&text.Line{Text: body})
		return whole.take(), nil
	}
	options := f.options(encoding, 0)
	options.AllowBinary = true
	return f.readBody(logger, from, body, options)
}

// maxBody is the most that a post or a message may expand to.
const maxBody = 32 << 20

var errBodyTooLarge = errors.New("its rows are past the limit of 32 MiB for a post or a message")

// readBody returns the records of an input that is in memory.
func (f *inputFormat) readBody(logger *slog.Logger, from string, body []byte, options text.Options) ([]batch, error) {
	records := f.newBatcher(from, nil)
	if f.rows != nil {
		file := io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))
		_, done, err := f.rows(file, text.Cursor{}, maxBody, records.add)
		if err == nil && !done {
			err = errBodyTooLarge
		}
		return records.take(), err
	}
	options.MaxInflated = maxBody
	end, err := text.ReadAll(body, options, records.add)
	end.Warn(logger, from, text.Cursor{})
	return records.take(), err
}
