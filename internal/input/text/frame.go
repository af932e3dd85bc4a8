package text

import (
	"bytes"
	"errors"
	"fmt"
)

// ErrFormat reports content that its [Framer] cannot cut into records.
var ErrFormat = errors.New("it is not in the source's format")

// A Framer finds the first record in a window, for formats whose records are not
// lines. It returns the zero Frame to ask for a longer window, and its changes to
// the state are then dropped. What it finds must not depend on where a window ends.
type Framer func(w *Window, state *FrameState) (Frame, error)

// A Window is the content from a cursor on.
type Window struct {
	// Data has a byte for each code unit. ASCII stands for itself, and nothing else is ASCII.
	Data []byte
	// Final is set if the content ends with Data, and Paused if it does for now, but is growing.
	Final, Paused bool
	// Full is set if Data is as long as a record may be, so no more can be asked for.
	Full bool

	raw     []byte
	charset *charset
}

// WindowOn returns a window on all of some UTF-8 text.
func WindowOn(content []byte) *Window {
	return &Window{Data: content, Final: true, raw: content, charset: &utf8Charset}
}

// Last reports whether the window cannot grow.
func (w *Window) Last() bool { return w.Final || w.Full }

// Text returns a part of Data as UTF-8.
func (w *Window) Text(from, to int) []byte {
	unit := len(w.charset.lf)
	part := w.raw[from*unit : to*unit : to*unit]
	if w.charset.decoder != nil {
		part, _ = w.charset.decoder.Bytes(part) // A decoder replaces what it cannot read.
	}
	return part
}

// A Frame says how much of a window is used up, and where in that the record ends.
// The compiler keeps a struct of up to four words in registers, and would copy a larger one at each return.
type Frame struct {
	Advance, End int
	// Found is false if only what lies between records is used up.
	Found bool
	// Remarks is nil for most records.
	Remarks *Remarks
}

// Remarks tell of a record that is not simply the start of its window.
type Remarks struct {
	// Token, if set, is the record, in place of what ends at End.
	Token []byte
	// TooLong and Fault are as in [Line].
	TooLong bool
	Fault   string
}

// TooLong reports a record that is past the limit.
func (f Frame) TooLong() bool { return f.Remarks != nil && f.Remarks.TooLong }

// FrameState is what a framer remembers from one record to the next. It is stored.
type FrameState struct {
	// Header is what records need to be decoded, such as the names of their columns.
	Header string
	// InArray is set among the elements of a JSON array, which Outer objects enclose.
	InArray bool
	Outer   int
	// Depth, unless zero, counts the brackets that are open in JSON that is being passed over.
	Depth  int
	Quoted bool
	// Indent counts the blanks that began this line, and MidLine is set after them.
	Indent  int
	MidLine bool
	// Irregular is set once the records were not one to a line.
	Irregular bool
}

// scanFrames is scanLines for the records that a Framer finds.
func (s *scanner) scanFrames(deliver func(*Line) bool) error {
	w, unit := &Window{charset: &s.charset}, len(s.lf)
	data, limit := s.outline(s.unread, s.at.CR), s.MaxLine/unit+len("\r\n")
	state := new(FrameState)
	for from, more := s.at.Position, true; more && s.at.Position-from < int64(s.Budget); {
		w.raw, w.Data, w.Full = s.unread, data[:min(len(data), limit)], len(data) > limit
		atEnd := ended(s.err) && !w.Full
		w.Final, w.Paused = atEnd && !s.Growing, atEnd && s.Growing
		*state = s.at.Frame
		frame, err := s.Framer(w, state)
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", ErrFormat, err)
		case frame.Advance > 0 || frame.Found:
		case w.Full:
			return fmt.Errorf("%w: a record is past the limit of %d bytes", ErrTooLarge, s.MaxLine)
		case s.err == nil:
			s.fill()
			data = s.outline(s.unread, s.at.CR)
			continue
		default:
			s.at.HeldBack = w.Paused && len(data) > 0
			return s.finish()
		}
		s.at.Frame = *state
		if frame.Found {
			more = deliver(s.record(w, frame))
		}
		s.passLines(data[:frame.Advance])
		s.consume(frame.Advance * unit)
		data = data[frame.Advance:]
	}
	return nil
}

func (s *scanner) passLines(data []byte) {
	if s.Binary {
		return
	}
	if lines := bytes.Count(data, []byte{'\n'}); lines > 0 {
		s.at.Line += int64(lines)
		s.at.Part = 0
	}
}

func (s *scanner) record(w *Window, f Frame) *Line {
	if f.TooLong() {
		f.End = min(f.End, sampleBytes)
	}
	line := &s.current
	line.Number, line.Part, line.Header = s.at.Line+1, s.at.Part, s.at.Frame.Header
	line.Text, line.TooLong, line.Fault = w.Text(0, f.End), f.TooLong(), ""
	if remarks := f.Remarks; remarks != nil {
		line.Fault = remarks.Fault
		if remarks.Token != nil {
			line.Text = remarks.Token
		}
	}
	if s.Binary {
		s.at.Line++
	} else {
		s.at.Part++
	}
	if s.decoder != nil && s.at.Garbled == 0 && s.garbled(line.Text) {
		s.at.Garbled = line.Number
	}
	return line
}
