package jsonformat

import (
	"bytes"

	"github.com/stormless/stormless/internal/input/text"
)

// stringEnd returns the offset after the quote that closes a string whose text
// starts at from. If it is not closed, that is the offset of its line's end, or of the data's.
func stringEnd(data []byte, from int) (end int, closed bool) {
	for i := from; i < len(data); i++ {
		switch data[i] {
		case '"':
			return i + 1, true
		case '\n':
			return i, false
		case '\\':
			if i+1 < len(data) && data[i+1] != '\n' {
				i++
			}
		}
	}
	return len(data), false
}

// maxOpenLines is how many lines in a row may each open a value inside the last
// with no indent. More are taken for lines that were cut short.
const maxOpenLines = 64

// bracketed frames an object or an array by matching its brackets.
//
// One that was cut short must not swallow those after it. That shows when a
// string meets the end of its line, or when values start where JSON allows none.
func bracketed(w *text.Window, state *text.FrameState) text.Frame {
	data, opener := w.Data, w.Data[0]
	var (
		depth, lineStart int
		// last and beforeLast are the latest bytes that are not blank.
		last, beforeLast byte
		// openLines counts the lines that start like a new record, where a value may stand.
		openLines int
		// flat is set if such lines form a list, so that they are part of this value.
		flat bool
		// misplaced is where a value first started within a line, though none may stand there.
		misplaced int
	)
	for i := 0; i < len(data); i++ {
		b := data[i]
		if b == '\n' {
			lineStart, state.Irregular = i+1, true
		}
		if isBlank(b) {
			continue
		}
		if b == opener && i > 0 {
			allowed := last == ':' || last == '[' || last == ','
			startsLine := lineStart > 0 && i-lineStart <= state.Indent && len(bytes.TrimLeft(data[lineStart:i], blanks)) == 0
			if startsLine {
				flat = flat || openLines > 0 && last == ',' && (beforeLast == '}' || beforeLast == ']')
				openLines++
			}
			switch {
			case startsLine && !allowed && flat:
				return text.Frame{Found: true, Advance: i}
			case startsLine && !flat && (!allowed || openLines > maxOpenLines):
				return broken(w, state, len(data))
			case !allowed && misplaced > 0 && lineStart == 0 && depth <= 2 && !state.InArray:
				return text.Frame{Found: true, Advance: misplaced}
			case !allowed && depth == 1:
				misplaced = i
			}
		}
		switch b {
		case '"':
			end, closed := stringEnd(data, i+1)
			if !closed && end < len(data) {
				return broken(w, state, len(data))
			}
			i, state.Quoted = end-1, !closed
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 {
			return text.Frame{Found: true, Advance: i + 1}
		}
		last, beforeLast = b, last
	}
	if !w.Last() {
		return text.Frame{}
	}
	quoted := state.Quoted
	state.Quoted = false
	frame := toEnd(w)
	if !flat {
		frame = broken(w, state, misplaced)
	}
	if frame.TooLong() {
		state.Depth, state.Quoted = depth, quoted
	}
	return frame
}

// broken frames a value whose brackets do not match. It ends where another seems
// to start: on a line that is indented no deeper, or right after a closing brace.
// A limit that is inside the window ends it at the latest.
func broken(w *text.Window, state *text.FrameState, limit int) text.Frame {
	data := w.Data
	if limit == 0 {
		limit = len(data)
	}
	// In an array, only the name of its first field tells the next element from an object inside this one.
	firstField, _, _ := bytes.Cut(data[:min(len(data), 64)], []byte(":"))
	var last, beforeLast byte
	lineStart := -1
	for i := 1; i < limit; i++ {
		b := data[i]
		if b == '\n' {
			lineStart = i + 1
		}
		if isBlank(b) {
			continue
		}
		next := b == data[0] && (lineStart >= 0 && i-lineStart <= state.Indent || lineStart < 0 && last == '}')
		if state.InArray && !next {
			if len(data)-i < len(firstField) && !w.Last() {
				return text.Frame{}
			}
			next = b == ']' && lineStart >= 0 && i-lineStart < max(state.Indent, 1) ||
				last == ',' && beforeLast == '}' && bytes.HasPrefix(data[i:], firstField)
		}
		if next {
			return text.Frame{Found: true, Advance: i}
		}
		last, beforeLast, lineStart = b, last, -1
	}
	if limit < len(data) {
		return text.Frame{Found: true, Advance: limit}
	}
	if w.Full {
		state.Depth, state.Quoted = unbalanced, true
	}
	return toEnd(w)
}

// unbalanced is a depth that no brackets close, so that only the end of a line ends it.
const unbalanced = 1 << 30

// passOver uses up the rest of a value that is too long, or of the objects around an array.
func passOver(w *text.Window, state *text.FrameState) text.Frame {
	data := w.Data
	for i := 0; i < len(data); i++ {
		b := data[i]
		if i+1 == len(data) && (b == '\\' || b == '\n') && !w.Final {
			return text.Frame{Advance: i} // What it means depends on the next byte.
		}
		switch {
		case b == '\n' && (state.Quoted || state.Depth > unbalanced/2 || bytes.HasPrefix(data[i+1:], []byte("{")) && state.Depth == 1):
			state.Depth, state.Quoted = 0, false
			return text.Frame{Advance: i + 1}
		case b == '"':
			state.Quoted = !state.Quoted
		case state.Quoted:
			if b == '\\' {
				i++
			}
		case b == '{' || b == '[':
			state.Depth++
		case b == '}' || b == ']':
			state.Depth--
		}
		if state.Depth == 0 {
			return text.Frame{Advance: i + 1}
		}
	}
	return text.Frame{Advance: len(data)}
}
