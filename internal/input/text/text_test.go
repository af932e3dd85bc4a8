package text_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/stormless/stormless/internal/input/text"
	"github.com/stormless/stormless/internal/testing/assert"
	"github.com/stormless/stormless/pkg/tuple"
)

func opener(file []byte) text.Opener {
	return func(offset int64) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(file[offset:])), nil }
}

// readAll reads piece by piece, storing the cursor in between, and stops after every stopEvery-th line.
func readAll(t testing.TB, open text.Opener, at text.Cursor, o text.Options, stopEvery int64) (lines []string, _ text.Cursor, err error) {
	t.Helper()
	codec, first := assert.Must(tuple.For[text.Cursor]()), at.Line
	for done := false; !done && err == nil; {
		at, done, err = text.Read(open, at, o, func(l *text.Line) bool {
			if lines = append(lines, string(l.Text)); l.TooLong {
				lines[len(lines)-1] += "..."
			}
			if l.Number != first+int64(len(lines)) {
				t.Fatalf("line %d is numbered %d", first+int64(len(lines)), l.Number)
			}
			return stopEvery == 0 || l.Number%stopEvery != 0
		})
		at = assert.Must(codec.Decode(assert.Must(codec.Append(nil, at))))
	}
	return lines, at, err
}

func reference(content string) (lines []string) {
	for line := range strings.Lines(content) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines
}

func zip(content []byte, level, memberSize int) []byte {
	var file bytes.Buffer
	for member := range slices.Chunk(content, memberSize) {
		w := assert.Must(gzip.NewWriterLevel(&file, level))
		w.Name = "log.txt"
		assert.Must(w.Write(member))
		assert.Must(0, w.Close())
	}
	return file.Bytes()
}

func inZstd(content string) []byte {
	return assert.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll([]byte(content), nil)
}

func prose(size int) string {
	rng := rand.New(rand.NewPCG(1, 2))
	// In UTF-16, U+0A05 next to U+0100 holds the bytes of a line feed out of step.
	words := []string{"\n", "\r\n", " ", "storm ", "é", "Āਅ", "ਅĀ", "😀", "\r", "bolt "}
	var b strings.Builder
	for b.Len() < size {
		fmt.Fprint(&b, words[rng.IntN(len(words))], strings.Repeat("x", rng.IntN(3)), rng.IntN(1000))
	}
	return b.String()
}

func encoded(e encoding.Encoding, content string) []byte {
	return assert.Must(e.NewEncoder().Bytes([]byte(content)))
}

func TestPiecesAddUpToTheWholeFile(t *testing.T) {
	for size, budgets := range map[int][]int{300: {1, 7, 100}, 300_000: {30_011, 100_000, 0}} {
		content := prose(size)
		utf16 := encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), content)
		for name, file := range map[string][]byte{
			"plain":        []byte(content),
			"utf-8 mark":   encoded(unicode.UTF8BOM, content),
			"utf-16le":     utf16,
			"utf-16be":     encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), content),
			"utf-32le":     encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), content),
			"gzip":         zip([]byte(content), gzip.DefaultCompression, 1<<30),
			"gzip stored":  zip([]byte(content), gzip.NoCompression, 1<<30),
			"gzip members": zip([]byte(content), gzip.BestSpeed, size/7),
			"gzip padded":  append(zip([]byte(content), gzip.HuffmanOnly, 1<<30), 0, 0, 0),
			"zstd":         inZstd(content),
			"zstd frames":  append(inZstd(content[:size/2]), inZstd(content[size/2:])...),
			"gzip utf-16":  zip(utf16, gzip.BestSpeed, size/2+1),
		} {
			for i, budget := range budgets {
				got, end, err := readAll(t, opener(file), text.Cursor{}, text.Options{Budget: budget}, int64(i*size/100))
				if err != nil || !slices.Equal(got, reference(content)) || end.Garbled != 0 || end.Offset != int64(len(file)) {
					t.Errorf("%s, %d bytes, budget %d: %d lines, garbled %d, offset %d, error %v", name, size, budget, len(got), end.Garbled, end.Offset, err)
				}
			}
		}
	}
}

func TestSmallFilesReadAsSaved(t *testing.T) {
	for _, c := range []struct {
		file, encoding string
		want           []string
		garbled        int64
	}{
		{file: ""},
		{file: "\xef\xbb\xbf"},
		{file: "\n", want: []string{""}},
		{file: "a\r\n\r\nb", want: []string{"a", "", "b"}},
		{file: "a stray\x00\nb", want: []string{"a stray\x00", "b"}},
		{file: "ok\ncaf\xe9\n\xff\n", want: []string{"ok", "caf\xe9", "\xff"}, garbled: 2},
		{file: "a\x00\n\x00b\x00", encoding: "utf-16le", want: []string{"a", "b"}},
		{file: "\xff\xfea\x00\n\x00b", want: []string{"a", "\ufffd"}, garbled: 2},
		{file: "\xef\xbb\xbfé", encoding: "latin1", want: []string{"é"}},
		{file: string(encoded(charmap.Windows1252, "café\n€")), encoding: "latin1", want: []string{"café", "€"}},
		{file: string(encoded(japanese.ShiftJIS, "嵐\r\n表")), encoding: "Shift_JIS", want: []string{"嵐", "表"}},
	} {
		got, end, err := readAll(t, opener([]byte(c.file)), text.Cursor{}, text.Options{Encoding: c.encoding, Budget: 1}, 0)
		if err != nil || !slices.Equal(got, c.want) || end.Garbled != c.garbled {
			t.Errorf("%q: got %q, garbled %d, error %v", c.file, got, end.Garbled, err)
		}
	}
}

func TestUnknownEncodingIsRefusedByName(t *testing.T) {
	_, _, err := readAll(t, opener([]byte("a")), text.Cursor{}, text.Options{Encoding: "klingon"}, 0)
	if !strings.Contains(fmt.Sprint(err), `"klingon"`) || text.CheckEncoding("klingon") == nil || text.CheckEncoding("") != nil {
		t.Errorf("got %v", err)
	}
}

func TestLongLineIsReportedOnceAndReadingGoesOn(t *testing.T) {
	const limit = 20_000
	fits, sample := strings.Repeat("a", limit), strings.Repeat("b", 256)+"..."
	content := []byte(fits + "\r\n" + strings.Repeat("b", limit+1) + "\n" + strings.Repeat("b", 50*limit) + "\nend\n" + strings.Repeat("b", 9*limit))
	for _, file := range [][]byte{content, zip(content, gzip.BestSpeed, 1<<30)} {
		for _, budget := range []int{10_000, 0} {
			got, _, err := readAll(t, opener(file), text.Cursor{}, text.Options{MaxLine: limit, Budget: budget}, 1)
			if err != nil || !slices.Equal(got, []string{fits, sample, sample, "end", sample}) {
				t.Errorf("budget %d: got %.10q, error %v", budget, got, err)
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

func TestEndlessLineKeepsToTheBudget(t *testing.T) {
	open := func(int64) (io.ReadCloser, error) { return io.NopCloser(endless{}), nil }
	at, _, err := text.Read(open, text.Cursor{}, text.Options{MaxLine: 1000, Budget: 1 << 20}, func(l *text.Line) bool { return l.TooLong })
	if err != nil || at.Line != 1 || at.Offset < 1<<20 || at.Offset > 2<<20 {
		t.Errorf("got %+v, %v", at, err)
	}
}

func TestGzipResumesNearItsCursor(t *testing.T) {
	file := zip([]byte(prose(3<<20)), gzip.BestSpeed, 1<<30)
	var fetched bytes.Buffer
	open := func(offset int64) (io.ReadCloser, error) {
		return io.NopCloser(io.TeeReader(bytes.NewReader(file[offset:]), &fetched)), nil
	}
	if _, _, err := readAll(t, open, text.Cursor{}, text.Options{Budget: 256 << 10}, 0); err != nil || fetched.Len() > 3*len(file) {
		t.Errorf("fetched %d bytes of a file of %d, error %v", fetched.Len(), len(file), err)
	}
}

func TestZstdIsDecompressedOnceThoughEachPieceIsReadTwice(t *testing.T) {
	content := prose(2 << 20)
	file := inZstd(content)
	var fetched bytes.Buffer
	open := func(offset int64) (io.ReadCloser, error) {
		return io.NopCloser(io.TeeReader(bytes.NewReader(file[offset:]), &fetched)), nil
	}
	o := text.Options{Budget: 20_000, Decoder: new(text.Decoder)}
	var got []string
	for at := (text.Cursor{}); !at.Done; {
		_, _, err := text.Read(open, at, o, func(*text.Line) bool { return true })
		assert.OK(t, err)
		at, _, err = text.Read(open, at, o, func(l *text.Line) bool { got = append(got, string(l.Text)); return true })
		assert.OK(t, err)
	}
	if !slices.Equal(got, reference(content)) || fetched.Len() > len(file)*3/2 {
		t.Errorf("%d lines, by fetching %d bytes of a file of %d", len(got), fetched.Len(), len(file))
	}
}

func TestBrokenGzipFailsAfterItsGoodLines(t *testing.T) {
	content := prose(200_000) + "\n"
	want, file := reference(content), zip([]byte(content), gzip.BestSpeed, 1<<30)
	packed := inZstd(content)
	badSum := slices.Clone(file)
	badSum[len(file)-6]++
	for name, c := range map[string]struct {
		file  []byte
		least int
		limit int64
		want  error
	}{
		"header":           {file[:5], 0, 0, text.ErrCorrupt},
		"half":             {file[:len(file)/2], len(want) / 3, 0, text.ErrCorrupt},
		"no trailer":       {file[:len(file)-8], len(want), 0, text.ErrCorrupt},
		"checksum":         {badSum, len(want), 0, text.ErrCorrupt},
		"garbage":          {append(slices.Clone(file), "junk"...), len(want), 0, text.ErrCorrupt},
		"zstd half":        {packed[:len(packed)*3/4], len(want) / 3, 0, text.ErrCorrupt},
		"zstd no checksum": {packed[:len(packed)-4], len(want) / 3, 0, text.ErrCorrupt},
		"zstd too large":   {packed, len(want) / 3, 100_000, text.ErrTooLarge},
		"too large":        {file, len(want) / 3, 100_000, text.ErrTooLarge},
	} {
		got, _, err := readAll(t, opener(c.file), text.Cursor{}, text.Options{Budget: 50_000, MaxInflated: c.limit}, 0)
		if !errors.Is(err, c.want) || len(got) < c.least || !slices.Equal(got, want[:len(got)]) {
			t.Errorf("%s: %d of %d lines, error %v", name, len(got), len(want), err)
		}
	}
}

func TestBrokenConnectionLosesNothing(t *testing.T) {
	content := prose(200_000)
	utf32 := encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), content)
	for _, file := range [][]byte{[]byte(content), utf32, inZstd(content), zip([]byte(content), gzip.BestSpeed, 1<<30)} {
		for _, cut := range []int{0, 1, 2, 12, len(file) / 2, len(file) - 3} {
			broken := func(offset int64) (io.ReadCloser, error) {
				return io.NopCloser(io.MultiReader(bytes.NewReader(file[offset:cut]), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
			}
			before, at, err := readAll(t, broken, text.Cursor{}, text.Options{}, 0)
			if !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, text.ErrCorrupt) {
				t.Fatalf("cut at %d: error %v", cut, err)
			}
			after, _, err := readAll(t, opener(file), at, text.Options{}, 0)
			if err != nil || !slices.Equal(append(before, after...), reference(content)) {
				t.Errorf("cut at %d: %d and %d lines, error %v", cut, len(before), len(after), err)
			}
		}
	}
}

func FuzzPiecesEqualOneRead(f *testing.F) {
	for _, seed := range []string{"a\r\nb\xff\n" + strings.Repeat("c", 99), "\xff\xfea\x00\n\x00", string(zip([]byte(prose(200)), 6, 90))} {
		f.Add([]byte(seed), uint8(3))
	}
	f.Fuzz(func(t *testing.T, file []byte, budget uint8) {
		o := text.Options{MaxLine: 40, MaxInflated: 10_000, AllowBinary: true}
		want, wantEnd, wantErr := readAll(t, opener(file), text.Cursor{}, o, 0)
		o.Budget = int(budget)
		got, end, err := readAll(t, opener(file), text.Cursor{}, o, 3)
		if !slices.Equal(got, want) || end.Garbled != wantEnd.Garbled || (err == nil) != (wantErr == nil) {
			t.Errorf("in pieces %q, %v; at once %q, %v", got, err, want, wantErr)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	content := bytes.Repeat([]byte("the quick brown fox jumps over the lazy dog, again and again\n"), 1<<19)
	for name, file := range map[string][]byte{"plain": content, "gzip": zip(content, gzip.BestSpeed, 1<<30)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(content)))
			for b.Loop() {
				for at := (text.Cursor{}); !at.Done; {
					var err error
					if at, _, err = text.Read(opener(file), at, text.Options{}, func(*text.Line) bool { return true }); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
