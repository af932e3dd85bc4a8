// Package jsonformat finds the values in JSON as it comes, and decodes them.
package jsonformat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/stormless/stormless/internal/input/text"
)

// Framer finds values that are one to a line, joined, spread over lines, or in
// arrays. It only matches brackets: what it finds may yet fail to decode.
type Framer struct {
	// Arrays makes each element of an outermost array of objects a record.
	Arrays bool
	// Path, if set, names the fields that lead to the array of records in each outermost object.
	Path []string
}

// Next is a [text.Framer].
func (f Framer) Next(w *text.Window, state *text.FrameState) (text.Frame, error) {
	if len(w.Data) == 0 {
		if w.Final && state.InArray {
			state.InArray = false
			return text.Frame{Found: true, Remarks: &text.Remarks{Fault: "the input ends inside an array, so it may have been cut short"}}, nil
		}
		return text.Frame{}, nil
	}
	if state.Depth > 0 {
		return passOver(w, state), nil
	}
	if gap := passGap(w.Data, state); gap > 0 {
		return text.Frame{Advance: gap}, nil
	}
	frame := f.value(w, state)
	state.Irregular = state.Irregular || state.MidLine || state.InArray
	state.MidLine = true
	if !frame.Found || frame.TooLong() {
		return frame, nil
	}
	for frame.Advance > 0 && isBlank(w.Data[frame.Advance-1]) {
		frame.Advance--
	}
	frame.End = frame.Advance
	// Taking the line's ending now saves a call, and leaves the cursor between lines.
	if rest := bytes.TrimPrefix(w.Data[frame.End:], []byte("\r")); len(rest) > 0 && rest[0] == '\n' {
		frame.Advance = len(w.Data) - len(rest) + 1
		state.Indent, state.MidLine = 0, false
	}
	return frame, nil
}

// Split returns the values in some text, unless that is one value, or cut short in an array.
func (f Framer) Split(content string) (values []string, several bool) {
	var state text.FrameState
	for rest := content; ; {
		frame, _ := f.Next(text.WindowOn(bytesOf(rest)), &state) // It never fails.
		switch {
		case frame.Remarks != nil:
			return nil, false
		case frame.Found:
			values = append(values, rest[:frame.End])
		case frame.Advance == 0:
			return values, len(values) != 1 || values[0] != strings.Trim(content, blanks)
		}
		rest = rest[frame.Advance:]
	}
}

const blanks = " \t\r\n"

func isBlank(b byte) bool { return b == ' ' || b == '\n' || b == '\r' || b == '\t' }

// passGap returns the size of the blanks and commas before a value.
func passGap(data []byte, state *text.FrameState) int {
	for i, b := range data {
		switch {
		case b == '\n':
			state.Indent, state.MidLine = 0, false
		case b == ',' && (state.MidLine || state.InArray):
		case !isBlank(b):
			return i
		case !state.MidLine:
			state.Indent++
		}
	}
	return len(data)
}

// value returns the frame of what starts the window. Next sets its End.
func (f Framer) value(w *text.Window, state *text.FrameState) text.Frame {
	switch first := w.Data[0]; {
	case first == ']' && state.InArray:
		state.InArray, state.Depth, state.Outer = false, state.Outer, 0
		return text.Frame{Advance: 1}
	case first == '{' && len(f.Path) > 0 && !state.InArray:
		return f.enterPath(w, state)
	case first == '{':
		return object(w, state)
	case first != '[':
		return other(w, state)
	case state.InArray || !f.Arrays:
		return bracketed(w, state)
	}
	switch rest := bytes.TrimLeft(w.Data[1:], blanks); {
	case len(rest) == 0 && !w.Last():
		return text.Frame{}
	case len(rest) > 0 && (rest[0] == '{' || rest[0] == ']' || bytes.HasPrefix(rest, []byte("null"))):
		state.InArray = true
		return text.Frame{Advance: 1}
	case len(rest) < len("null") && !w.Last():
		return text.Frame{}
	}
	// It may be a line of a log, such as "[INFO] starting".
	return other(w, state)
}

// shortLine is the longest line that object takes without matching its brackets.
const shortLine = 64 << 10

// object is bracketed with a short cut for JSON Lines: a line that can hold only
// one object is a record, unless the next line goes on with it.
func object(w *text.Window, state *text.FrameState) text.Frame {
	if state.MidLine || state.InArray {
		return bracketed(w, state)
	}
	data := w.Data[:min(len(w.Data), shortLine)]
	line, rest, _ := bytes.Cut(data, []byte{'\n'})
	for len(rest) > 0 && isBlank(rest[0]) {
		rest = rest[1:]
	}
	switch {
	case len(rest) > 0:
		if rest[0] == ',' || rest[0] == '}' || rest[0] == ']' {
			return bracketed(w, state)
		}
	case len(data) == shortLine || w.Full:
		return bracketed(w, state)
	case !w.Final && !w.Paused:
		return text.Frame{}
	}
	// Only at the end of a line can a last brace be trusted to close the object.
	if len(line) == len(data) || !isOneObject(line) {
		return bracketed(w, state)
	}
	return text.Frame{Found: true, Advance: len(line)}
}

// isOneObject reports whether a line ends with a brace, and each inner object is a field's value.
func isOneObject(line []byte) bool {
	if !bytes.HasSuffix(line, []byte("}")) && !bytes.HasSuffix(line, []byte("}\r")) {
		return false
	}
	for {
		next := bytes.IndexByte(line[1:], '{') + 1
		if next == 0 {
			return true
		}
		if !bytes.HasSuffix(bytes.TrimRight(line[:next], " "), []byte(":")) {
			return false
		}
		line = line[next:]
	}
}

// other frames what has no brackets: the rest of the line, or less among other values.
func other(w *text.Window, state *text.FrameState) text.Frame {
	stops, from := "\n", 1
	switch {
	case state.InArray:
		stops = "\n,]{"
		if w.Data[0] == '"' {
			from, _ = stringEnd(w.Data, 1)
		}
	case state.MidLine:
		stops = "\n{"
	}
	if end := bytes.IndexAny(w.Data[from:], stops); end >= 0 {
		return text.Frame{Found: true, Advance: from + end}
	}
	if w.Full {
		// To passOver, the rest of the line is like a string that has no end.
		state.Depth, state.Quoted = unbalanced, true
	}
	return toEnd(w)
}

// toEnd frames a record that runs to the end of the window.
func toEnd(w *text.Window) text.Frame {
	if !w.Last() {
		return text.Frame{}
	}
	frame := text.Frame{Found: true, Advance: len(w.Data), End: len(w.Data)}
	if w.Full {
		frame.Remarks = &text.Remarks{TooLong: true}
	}
	return frame
}

// enterPath passes all of an object up to the array at the path.
func (f Framer) enterPath(w *text.Window, state *text.FrameState) text.Frame {
	size, err := seek(w.Data, f.Path)
	if err == nil {
		state.InArray, state.Outer = true, len(f.Path)
		return text.Frame{Advance: size}
	}
	if (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) && !w.Last() {
		return text.Frame{}
	}
	frame := bracketed(w, state)
	if frame.Found {
		frame.Remarks = &text.Remarks{TooLong: frame.TooLong(), Fault: fmt.Sprintf("the object has no array at %q", strings.Join(f.Path, "."))}
	}
	return frame
}

var errNoPath = errors.New("there is no such array")

// seek returns the offset after the bracket that opens the array at a path.
func seek(data []byte, path []string) (int, error) {
	d := json.NewDecoder(bytes.NewReader(data))
	expect := func(want json.Delim) error {
		token, err := d.Token()
		if err == nil && token != want {
			return errNoPath
		}
		return err
	}
	for _, field := range path {
		if err := expect('{'); err != nil {
			return 0, err
		}
		if err := seekField(d, field); err != nil {
			return 0, err
		}
	}
	err := expect('[')
	return int(d.InputOffset()), err
}

func seekField(d *json.Decoder, field string) error {
	for {
		token, err := d.Token()
		name, isName := token.(string)
		switch {
		case err != nil:
			return err
		case !isName:
			return errNoPath
		case strings.EqualFold(name, field):
			return nil
		}
		if err := d.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
}
