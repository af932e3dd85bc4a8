package files

import (
	"io"
	"os"
	"runtime"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/stormless/stormless/internal/input/text"
)

// blockSize is part of the stored format. Hashing by blocks lets a piece of a
// growing file be checked without reading all of it.
const blockSize = 16 << 20

var buffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// sumOf hashes the next size bytes, or as many as there are.
func sumOf(r io.Reader, size int64) (uint64, error) {
	buffer := buffers.Get().(*[128 << 10]byte)
	defer buffers.Put(buffer)
	hash := xxh3.New()
	_, err := io.CopyBuffer(hash, io.LimitReader(r, size), buffer[:])
	return hash.Sum64(), err
}

// pin records what the file holds now.
func (f *File) pin() error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f.Size, f.Modified = info.Size(), info.ModTime().UnixNano()
	f.Compression = compressionOf(file)
	f.Sums = make([]uint64, (f.Size+blockSize-1)/blockSize)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range f.Sums {
		group.Go(func() (err error) {
			from := int64(i) * blockSize
			f.Sums[i], err = sumOf(io.NewSectionReader(file, from, f.Size-from), blockSize)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	info, err = file.Stat()
	f.Growing = err == nil && f.Compression == "" && info.Size() > f.Size
	return err
}

func compressionOf(file io.ReaderAt) text.Compression {
	start := make([]byte, text.MagicSize)
	n, _ := file.ReadAt(start, 0) // Reading the file meets any fault again.
	return text.CompressionOf(start[:n])
}

// MidLine reports whether a plain file on disk ends inside a line, and is known to be open for writing.
func (f File) MidLine() bool {
	if f.Sums == nil || f.Compression != "" {
		return false
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	var last [1]byte
	_, err = file.ReadAt(last[:], f.Size-1)
	return err == nil && last[0] != '\n' && hasWriter(file)
}

// matches reports whether r, which stands at the block that holds from, gives
// the file's bytes at least until to.
func (f File) matches(r io.Reader, from, to int64) bool {
	for block := from / blockSize; block*blockSize < to; block++ {
		if sum, err := sumOf(r, min(blockSize, f.Size-block*blockSize)); err != nil || sum != f.Sums[block] {
			return false
		}
	}
	return true
}

// readDisk reads a piece, and then makes sure that it was the pinned content.
func (f File) readDisk(at text.Cursor, o text.Options, line func(*text.Line) bool) (text.Cursor, bool, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return at, false, err
	}
	defer file.Close()
	var from int64
	pinned := io.NewSectionReader(file, 0, f.Size)
	next, done, err := text.Read(func(offset int64) (_ io.ReadCloser, err error) {
		from, err = pinned.Seek(offset, io.SeekStart)
		return io.NopCloser(pinned), err
	}, at, o, line)

	to, _ := pinned.Seek(0, io.SeekCurrent) // Asking where it stands cannot fail.
	if err := f.checkUnchanged(file, from, to); err != nil {
		return at, false, err
	}
	return next, done, err
}
