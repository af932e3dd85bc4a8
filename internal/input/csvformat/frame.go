package csvformat

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/stormless/stormless/internal/input/text"
)

const (
	// separators are those that a header may use, unless a "sep=" line names another.
	separators = ",;\t|"
	// maxTitleLines is how far down the header may be.
	maxTitleLines = 100
	// maxHeader is how long it may be, in bytes.
	maxHeader = 1 << 20

	byteOrderMark = "\ufeff"
)

// Frame is a [text.Framer]. Each record is a row. Its header is the separator,
// followed by the row that names the columns.
func (d *Decoder[T]) Frame(w *text.Window, state *text.FrameState) (text.Frame, error) {
	if len(w.Data) == 0 {
		return text.Frame{}, nil
	}
	if state.MidLine {
		return passLine(w.Data, state), nil
	}
	if state.Header == "" {
		state.Header = d.header
	}
	if state.Header == "" {
		return d.findHeader(w, state)
	}
	separator := state.Header[0]
	end, err := scanRow(w.Data, separator, nil)
	if end == len(w.Data) && !w.Last() {
		return text.Frame{}, nil
	}
	if err != nil {
		// A quote that is out of place costs only its line.
		end = lineEnd(w.Data)
	}
	switch {
	case end == len(w.Data) && w.Full:
		state.MidLine = true
		return text.Frame{Found: true, End: end, Advance: end, Remarks: &text.Remarks{TooLong: true}}, nil
	case end == len(w.Data) && !w.Final:
		return text.Frame{}, nil
	}
	frame := text.Frame{Advance: afterEnding(w.Data, end), End: end}
	frame.Found = !isEmpty(w.Data[:end], separator) && !d.isHeader(w, end, state)
	return frame, nil
}

func lineEnd(data []byte) int {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
		return end
	}
	return len(data)
}

// afterEnding returns the offset after the line ending at end, if there is one.
func afterEnding(data []byte, end int) int {
	if bytes.HasPrefix(data[end:], []byte("\r\n")) {
		return end + 2
	}
	return min(end+1, len(data))
}

// passLine uses up the rest of a row that is too long.
func passLine(data []byte, state *text.FrameState) text.Frame {
	end := lineEnd(data)
	state.MidLine = end == len(data)
	return text.Frame{Advance: afterEnding(data, end)}
}

// isEmpty reports whether all of a row's cells are.
func isEmpty(row []byte, separator byte) bool {
	for i, b := range row {
		if b == '"' {
			empty := true
			_, err := scanRow(row[i:], separator, func(c cell) { empty = empty && c.start == c.end })
			return empty && err == nil
		}
		if b != separator && b != ' ' && b != '\t' {
			return false
		}
	}
	return true
}

// isHeader reports whether a row names the columns again, as where files were
// joined, and then makes it the header. Only a row that has a column's
// name in it is worth splitting.
func (d *Decoder[T]) isHeader(w *text.Window, end int, state *text.FrameState) bool {
	row := w.Text(0, end)
	if !mentions(row, d.telltale, state.Header[0]) {
		return false
	}
	found := d.tryHeader(string(row), state.Header[0])
	if found.err == nil && (found.matched > 1 || strings.EqualFold(found.header, state.Header)) {
		state.Header = found.header
		return true
	}
	return false
}

// mentions reports whether a cell may end with a name, which is folded and ASCII.
func mentions(row []byte, name string, separator byte) bool {
	if name == "" {
		return true
	}
	for start, b := range row {
		if lower(b) == name[0] && endsCellWith(row[start:], name, separator) {
			return true
		}
	}
	return false
}

func endsCellWith(row []byte, name string, separator byte) bool {
	for _, b := range row {
		switch {
		case name == "" && (b == separator || b == '"'):
			return true
		case name != "" && lower(b) == name[0]:
			name = name[1:]
		case b != ' ' && b != '_' && b != '-':
			return false
		}
	}
	return name == ""
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// candidate is a row that was tried as the header.
type candidate struct {
	header string
	// cells counts its cells, and matched those that name a field.
	cells, matched int
	err            error
}

func (c candidate) beats(other candidate) bool {
	if c.matched != other.matched {
		return c.matched > other.matched
	}
	return c.cells > other.cells
}

func (d *Decoder[T]) tryHeader(row string, separator byte) candidate {
	row = strings.TrimPrefix(row, byteOrderMark)
	names, err := splitRow(nil, row, separator)
	if err != nil {
		return candidate{err: err}
	}
	if len(names) == 1 {
		separator = noSeparator
	}
	columns, err := match(d.fields, names)
	return candidate{header: string([]byte{separator}) + row, cells: len(names), matched: len(columns), err: err}
}

// findHeader passes over what is above the first row that has all the columns.
func (d *Decoder[T]) findHeader(w *text.Window, state *text.FrameState) (text.Frame, error) {
	data, allowed := w.Data, separators
	var best candidate
	bestLine := 0
	at := 0
	for line := 1; line <= maxTitleLines && at < len(data); {
		end := at + lineEnd(data[at:])
		if end+1 >= len(data) && !w.Last() {
			return text.Frame{}, nil
		}
		if named, isHint := separatorHint(data[at:end]); isHint {
			allowed = string([]byte{named})
		}
		found, size, decided := d.tryLine(w, at, allowed)
		switch {
		case !decided:
			return text.Frame{}, nil
		case found.err == nil:
			state.Header = found.header
			return text.Frame{Advance: afterEnding(data, at+size)}, nil
		case !isEmpty(data[at:end], ',') && (bestLine == 0 || found.matched > best.matched):
			best, bestLine = found, line
		}
		at, line = afterEnding(data, end), line+1
	}
	switch {
	case at == len(data) && !w.Last():
		return text.Frame{}, nil
	case bestLine == 0:
		return text.Frame{Advance: at}, nil
	}
	return text.Frame{}, fmt.Errorf("line %d is not the header: %w", bestLine, best.err)
}

// separatorHint reads the line by which Excel is told of a separator, such as "sep=;".
func separatorHint(line []byte) (separator byte, isHint bool) {
	line = bytes.Trim(line, `"`)
	if len(line) > len("sep=") && bytes.EqualFold(line[:len("sep=")], []byte("sep=")) {
		return line[len("sep=")], true
	}
	return 0, false
}

// tryLine returns the best reading as a header of the row at an offset, and the row's size.
func (d *Decoder[T]) tryLine(w *text.Window, at int, allowed string) (best candidate, size int, decided bool) {
	data := w.Data[at:min(len(w.Data), at+maxHeader)]
	best.err = errors.New("it is too long, or its quotes do not match")
	for _, separator := range []byte(allowed) {
		end, err := scanRow(data, separator, nil)
		if end == len(data) && len(data) < maxHeader && !w.Last() {
			return best, 0, false
		}
		if err != nil || end == maxHeader {
			continue
		}
		if found := d.tryHeader(string(w.Text(at, at+end)), separator); found.beats(best) {
			best, size = found, end
		}
	}
	return best, size, true
}

// SetHeader gives the header for input that has none.
func (d *Decoder[T]) SetHeader(row string) error {
	found, _, _ := d.tryLine(text.WindowOn([]byte(row)), 0, separators)
	d.header = found.header
	return found.err
}
