// Package texttest helps to test framers.
package texttest

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stormless/stormless/internal/input/text"
)

// Record is a [text.Line] that can be kept and compared.
type Record struct {
	Number, Part        int64
	Text, Header, Fault string
	TooLong             bool
}

// Records returns what a framer finds in some content. It fails the test unless
// the same is found when reading resumes after every record, and in windows that
// grow by one byte, as they would if the content ended and then grew.
func Records(t *testing.T, framer text.Framer, content string, maxRecord int) ([]Record, error) {
	t.Helper()
	whole, err := read(framer, content, maxRecord, true)
	for way, other := range map[string]text.Framer{"resuming": framer, "short windows": shortWindows(framer)} {
		got, otherErr := read(other, content, maxRecord, false)
		if !slices.Equal(got, whole) || (err == nil) != (otherErr == nil) {
			t.Fatalf("in %q, with %s, it found\n%#v, %v\nand not\n%#v, %v", content, way, got, otherErr, whole, err)
		}
	}
	return whole, err
}

func read(framer text.Framer, content string, maxRecord int, atOnce bool) (records []Record, err error) {
	open := func(offset int64) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader([]byte(content)[offset:])), nil
	}
	options := text.Options{Framer: framer, AllowBinary: true, MaxLine: maxRecord, Budget: len(content) + 1}
	for at := (text.Cursor{}); !at.Done && err == nil; {
		at, _, err = text.Read(open, at, options, func(l *text.Line) bool {
			records = append(records, Record{l.Number, l.Part, string(l.Text), l.Header, l.Fault, l.TooLong})
			return atOnce
		})
	}
	return records, err
}

// shortWindows gives a framer the shortest window for which it does not ask for more.
func shortWindows(framer text.Framer) text.Framer {
	return func(w *text.Window, state *text.FrameState) (text.Frame, error) {
		for size := range min(len(w.Data), 300) {
			short, tried := *w, *state
			short.Data, short.Final, short.Full = w.Data[:size], false, false
			if frame, err := framer(&short, &tried); frame.Advance > 0 || frame.Found || err != nil {
				*state = tried
				return frame, err
			}
		}
		return framer(w, state)
	}
}
