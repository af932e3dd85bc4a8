package state

import (
	"bytes"
	"slices"

	"github.com/stormless/stormless/internal/platform/port"
)

// Commit returns the manifest of the log as it stands, and the new blobs that it
// names: the nth is called name(n). There is seldom more than one. After an error,
// or should the manifest fail to be stored, the log must be dropped.
// A log in which a read has failed does not commit.
func (l *Log) Commit(name func(n int) string) (m Manifest, blobs []port.Blob, err error) {
	if l.reader.failure != nil {
		return m, nil, l.reader.failure
	}
	err = Guard(func() error {
		m, blobs = l.commit(name)
		return nil
	})
	return m, blobs, err
}

func (l *Log) commit(name func(n int) string) (Manifest, []port.Blob) {
	keyspaces, before := l.keyspaces(), l.segments
	for _, s := range keyspaces {
		s.table.dropPassing()
		if s.table.timers != nil {
			s.firstUnchanged()
		}
	}
	m := Manifest{DirectorySize: l.manifest.DirectorySize, Sums: totalsOf(keyspaces)}
	changes, fits := l.inlineChanges(keyspaces, m.Sums)
	if !fits && l.unflush(keyspaces) {
		m.DirectorySize = 0
		changes, fits = l.inlineChanges(keyspaces, m.Sums)
	}
	var written []*segment
	if fits {
		m.Changes = changes
	} else {
		f := flush{Log: l, writer: &writer{sizes: l.sizes, name: name}, keyspaces: keyspaces}
		f.run()
		home := f.writer.current()
		m.DirectorySize = home.append(l.relist(keyspaces, home))
		written = f.writer.segments
	}
	m.Segments = refsOf(l.segments)
	l.manifest, l.cold = m, false
	l.settle()
	return m, l.publish(before, written)
}

func refsOf(segments []*segment) (refs []segmentRef) {
	for _, s := range segments {
		refs = append(refs, s.segmentRef)
	}
	return refs
}

// inlineChanges returns the changes since the directory, and whether the checkpoint is the place for them.
func (l *Log) inlineChanges(keyspaces []*Keyspace, sums totals) ([]byte, bool) {
	var changed, live, listed int
	for _, s := range keyspaces {
		changed += s.table.recentBytes
		live += s.table.count().bytes
	}
	for _, listing := range l.directory.Keyspaces {
		listed += listing.Bytes
	}
	// When most of the state has gone, a flush lets its segments go too.
	if changed > l.sizes.inline || listed > 4*live || len(l.manifest.Directory) > 0 && len(l.segments) > 0 {
		return nil, false
	}
	changes := l.encodeChanges(keyspaces, sums)
	return changes, len(changes) <= 2*l.sizes.inline
}

// unflush does away with all segments, if the whole state is small enough for the checkpoint.
func (l *Log) unflush(keyspaces []*Keyspace) bool {
	live := 0
	for _, s := range keyspaces {
		live += s.table.count().bytes
	}
	if live > l.sizes.inline {
		return false
	}
	for _, s := range keyspaces {
		l.load(s.table)
		s.table.detach()
		s.table.dropPassing()
	}
	l.directory, l.segments = directory{}, nil
	return true
}

// publish returns the written segments that the log still names, and brings the cache up to date.
func (l *Log) publish(before, written []*segment) (blobs []port.Blob) {
	if len(written) == 0 && len(before) == len(l.segments) {
		return nil
	}
	l.reader.stored = 0
	named := map[*segment]bool{}
	for _, s := range l.segments {
		l.reader.stored += s.Size
		named[s] = true
	}
	for _, s := range before {
		if !named[s] && !s.Shared {
			l.reader.cache.forget(cacheKey{s.Name, wholeBlob})
		}
	}
	for _, s := range written {
		data := s.data
		s.data = nil
		if cap(data) > 2*len(data) {
			data = bytes.Clone(data)
		}
		if named[s] {
			blobs = append(blobs, port.Blob{Name: s.Name, Data: slices.Clip(data)})
			l.reader.keepWhole(s, data)
		}
	}
	return blobs
}
