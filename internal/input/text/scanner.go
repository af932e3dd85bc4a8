package text

import (
	"bytes"
	"unicode/utf8"
)

const (
	minBuffer   = 4 << 10
	maxBuffer   = 256 << 10 // unless a line needs more
	sampleBytes = 256       // of a line that is too long
)

// A scanner cuts content into lines, which it hands out from its own buffer.
type scanner struct {
	charset
	Options
	source content
	at     Cursor
	buffer []byte
	unread []byte // the part of buffer from at.Position on
	err    error  // what the source gave after unread
	valid  bool   // every whole line in unread is valid UTF-8
	// current is the line that was handed out last.
	current Line
}

func newScanner(source content, at Cursor, o Options) *scanner {
	return &scanner{Options: o, source: source, at: at, buffer: make([]byte, min(max(o.Budget, minBuffer), maxBuffer))}
}

func (s *scanner) scan(deliver func(*Line) bool) error {
	if err := s.start(); err != nil {
		return err
	}
	if s.Framer != nil {
		return s.scanFrames(deliver)
	}
	return s.scanLines(deliver)
}

func (s *scanner) scanLines(deliver func(*Line) bool) error {
	for from, more := s.at.Position, true; more && s.at.Position-from < int64(s.Budget); {
		size := s.index(s.unread, s.at.CR)
		next := size + len(s.lf)
		switch {
		case size >= 0:
		case ended(s.err) && len(s.unread) > 0:
			if s.Growing && !s.at.Skipping {
				s.at.HeldBack = true
				return s.finish()
			}
			size, next = len(s.unread), len(s.unread)
		case len(s.unread)-2*len(s.lf) > s.MaxLine, s.at.Skipping && len(s.unread) >= len(s.lf):
			size = s.whole(len(s.unread))
			next = size
		case s.err == nil:
			s.fill()
			continue
		default:
			return s.finish()
		}
		if !s.at.Skipping {
			line, err := s.line(s.unread[:size:size])
			if err != nil {
				return err
			}
			more = deliver(line)
		}
		s.at.Skipping = next == size
		s.consume(next)
	}
	if len(s.unread) == 0 && s.err == nil {
		s.fill() // so that the last piece knows it is the last
	}
	if len(s.unread) == 0 {
		return s.finish()
	}
	return nil
}

func (s *scanner) finish() error {
	if !ended(s.err) {
		return s.err
	}
	s.at.Done, s.at.Skipping = true, false
	return nil
}

// start settles the encoding and the line ending.
func (s *scanner) start() (err error) {
	if s.charset, err = charsetNamed(s.at.Encoding); err != nil {
		return err
	}
	if s.err == nil {
		s.fill()
	}
	if s.at.Position > 0 || s.Binary {
		return nil
	}
	if len(s.unread) < minBuffer && !ended(s.err) && !bytes.Contains(s.unread, s.lf) {
		return s.err // too little came to tell
	}
	for _, mark := range marks {
		if bytes.HasPrefix(s.unread, []byte(mark.bytes)) {
			s.at.Encoding = mark.name
			s.consume(len(mark.bytes))
			s.charset, err = charsetNamed(mark.name)
			break
		}
	}
	// The same bytes decide whatever the buffer's size. A CR at their end may be half of a CRLF.
	first := s.unread[:min(len(s.unread), minBuffer-len(marks[0].bytes))]
	if err == nil && !s.AllowBinary {
		err = s.checkText(first)
	}
	end := s.index(first, true)
	s.at.CR = s.index(first, false) < 0 && end >= 0 && end+len(s.cr) < len(first)
	return err
}

func (s *scanner) consume(size int) {
	s.unread = s.unread[size:]
	s.at.Position += int64(size)
}

// fill reads until the buffer is full, so a long line is searched only once for each doubling.
func (s *scanner) fill() {
	s.source.release(s.at.Position)
	if len(s.unread) == len(s.buffer) {
		s.buffer = make([]byte, min(2*len(s.buffer), s.MaxLine)+minBuffer)
	}
	size := copy(s.buffer, s.unread)
	for size < len(s.buffer) && s.err == nil {
		var n int
		n, s.err = s.source.Read(s.buffer[size:])
		size += n
	}
	s.unread = s.buffer[:size]
	if !ended(s.err) {
		size = bytes.LastIndexByte(s.unread, '\n') + 1
	}
	s.valid = s.Framer == nil && s.at.Garbled == 0 && utf8.Valid(s.unread[:size])
}

func (s *scanner) line(text []byte) (line *Line, err error) {
	if n := len(text); n > 0 && (text[n-1] == '\r' || len(s.cr) > 1) {
		text = bytes.TrimSuffix(text, s.cr)
	}
	line = &s.current
	line.Number, line.Text, line.TooLong = s.at.Line+1, text, len(text) > s.MaxLine
	if line.TooLong {
		line.Text = text[:s.whole(min(sampleBytes, s.MaxLine))]
	}
	if s.decoder != nil {
		if line.Text, err = s.decoder.Bytes(line.Text); err != nil {
			return line, err
		}
	}
	s.at.Line++
	if s.at.Garbled == 0 && !line.TooLong && s.garbled(line.Text) {
		s.at.Garbled = line.Number
	}
	return line, nil
}

func (s *scanner) garbled(text []byte) bool {
	if s.decoder != nil {
		return bytes.ContainsRune(text, utf8.RuneError)
	}
	return !s.valid && !utf8.Valid(text)
}
