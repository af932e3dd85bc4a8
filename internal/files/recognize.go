package files

import (
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/xxh3"
)

// startSize is how many of a file's first bytes pick the entries worth a closer look.
const startSize = 1 << 10

// Recognize returns the entry of each file on disk, and nil for any other. A file
// continues an entry if it begins with all that the entry held, and is either in
// the same place or is where that content has moved. Otherwise it is new.
func (l *Ledger) Recognize(found []File, logger *slog.Logger) []*Entry {
	r := recognizer{byPath: map[string][]*Entry{}, byStart: map[uint64][]*Entry{}, taken: map[*Entry]bool{}}
	sizes := map[int]bool{}
	for _, e := range l.all() {
		r.byPath[e.Latest.Path] = append(r.byPath[e.Latest.Path], e)
		r.byStart[e.Start] = append(r.byStart[e.Start], e)
		sizes[int(min(e.Latest.Size, startSize))] = true
	}
	r.sizes = slices.Sorted(maps.Keys(sizes))

	entries, known := make([]*Entry, len(found)), 0
	// Each rule sees every file before the next does, so their order does not matter.
	apply := func(rule func(File) *Entry) {
		for i, f := range found {
			if entries[i] == nil && f.Sums != nil {
				entries[i] = rule(f)
				r.taken[entries[i]] = true
			}
		}
	}
	apply(func(f File) *Entry {
		e := r.longest(r.byPath[f.Path], func(old File) bool {
			return old.Size == f.Size && slices.Equal(old.Sums, f.Sums) || old.Size < f.Size && old.begins(f.Path, raw)
		})
		if e != nil {
			known++
		}
		return e
	})
	apply(func(f File) *Entry {
		e := r.moved(f)
		if e != nil {
			logger.Warn("a file was sent before under another name, so only lines added since then count", "file", f.Name, "was", e.Latest.Path)
		}
		return e
	})
	apply(func(f File) *Entry {
		if slices.ContainsFunc(r.byPath[f.Path], func(e *Entry) bool { return !r.taken[e] }) {
			logger.Warn("a file was rewritten or replaced, so all of it counts as new; what it held before stays counted", "file", f.Name)
		}
		return &Entry{ID: f.ID()}
	})
	if known > 0 {
		logger.Info("some files were sent before, and none of their lines counts twice", "files", known)
	}
	for i, e := range entries {
		if e != nil && e.Latest.ID() != found[i].ID() {
			e.Latest, e.Start = found[i], xxh3.Hash(start(found[i].Path, raw, min(found[i].Size, startSize)))
			l.touch(e)
		}
	}
	return entries
}

type recognizer struct {
	byPath  map[string][]*Entry
	byStart map[uint64][]*Entry
	// sizes are the lengths that byStart's hashes cover.
	sizes []int
	taken map[*Entry]bool
}

func (r *recognizer) longest(candidates []*Entry, fits func(old File) bool) (best *Entry) {
	for _, e := range candidates {
		if !r.taken[e] && (best == nil || e.Latest.Size > best.Latest.Size) && fits(e.Latest) {
			best = e
		}
	}
	return best
}

// moved finds the entry whose content has left its place for f, as it is or
// gzipped. Equal content is not enough: moving a file keeps its time, and
// rotating one keeps its name.
func (r *recognizer) moved(f File) *Entry {
	if len(r.sizes) == 0 {
		return nil
	}
	for _, view := range []view{raw, inflated} {
		var candidates []*Entry
		first := start(f.Path, view, startSize)
		for _, size := range r.sizes {
			if size <= len(first) {
				candidates = append(candidates, r.byStart[xxh3.Hash(first[:size])]...)
			}
		}
		if e := r.longest(candidates, func(old File) bool {
			return (old.Modified == f.Modified || rotated(old.Path, f.Path)) && !old.begins(old.Path, raw) && old.begins(f.Path, view)
		}); e != nil {
			return e
		}
	}
	return nil
}

// rotated reports whether a path is named as app.log.1 or app-0131.log is after
// app.log, or app.log.2.gz after app.log.1.
func rotated(from, to string) bool {
	rest, found := strings.CutPrefix(to, strings.TrimSuffix(from, filepath.Ext(from)))
	return found && filepath.Dir(from) == filepath.Dir(to) && strings.IndexAny(rest, ".-_") == 0
}

// view is a way to see a file's bytes.
type view func(io.Reader) (io.Reader, error)

func raw(r io.Reader) (io.Reader, error)      { return r, nil }
func inflated(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }

// look does nothing for a file that is gone, or cannot be seen so.
func look(path string, view view, do func(io.Reader)) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	if r, err := view(file); err == nil {
		do(r)
	}
}

// begins reports whether the file at path begins with all that f held.
func (f File) begins(path string, view view) (same bool) {
	look(path, view, func(r io.Reader) { same = f.matches(r, 0, f.Size) })
	return same
}

func start(path string, view view, size int64) (first []byte) {
	look(path, view, func(r io.Reader) { first, _ = io.ReadAll(io.LimitReader(r, size)) })
	return first
}
