package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stormless/stormless/internal/platform/port"
)

// Log is the state of all tasks of one worker. It is not safe for concurrent use.
type Log struct {
	reader reader
	sizes  sizes

	// manifest is the last that was committed or synced; segments and directory are those that it names.
	manifest  Manifest
	segments  []*segment
	directory directory

	stores []*Store
	byTask map[TaskID]*Store
	// byTable lists the keyspaces that are not of batches, sorted by task.
	byTable map[tableID][]*Keyspace

	// The hash tables took settled bytes at the last commit or sync. Reads have added loaded since.
	settled, loaded int
	// cold is set from when the log is read from a manifest until its first commit.
	cold bool
	// putOff is what this step may yet prefetch, and searched has the tables for which it has.
	putOff   []Wanted
	searched map[tableID]bool
}

type tableID struct{ operator, table string }

func (s *Keyspace) tableID() tableID { return tableID{s.store.id.Operator, s.Name.Table} }

// NewLog returns an empty log.
func NewLog(cache *Cache) *Log {
	return &Log{reader: reader{cache: cache}, sizes: cache.sizes, byTask: map[TaskID]*Store{}, byTable: map[tableID][]*Keyspace{}, searched: map[tableID]bool{}}
}

var errNoOwner = errors.New("a manifest of version 1 names no task, and must be upgraded first")

// Sync brings a log with no uncommitted changes to a manifest, and has later reads
// use ctx and blobs. Stores and keyspaces from before the call must not be used
// after it. After an error the log must be dropped.
func (l *Log) Sync(ctx context.Context, blobs port.Blobs, m Manifest) error {
	if !m.empty() {
		return errNoOwner
	}
	if l.IsAt(m) {
		l.reader.ctx, l.reader.blobs = ctx, blobs
		// Views read, and never commit.
		if l.Memory() > l.sizes.tables {
			l.settle()
		}
		return nil
	}
	// Another process has taken steps. What it left alone is still in the cache.
	*l = *NewLog(l.reader.cache)
	l.cold = true
	l.reader.ctx, l.reader.blobs = ctx, blobs
	if err := l.name(m); err != nil {
		return err
	}
	return Guard(func() error {
		if err := l.open(l.readDirectory()); err != nil {
			return err
		}
		err := l.openReleased(m.Released)
		l.settle()
		return err
	})
}

// IsAt reports whether the log is as a manifest has it, so that Sync reads nothing.
func (l *Log) IsAt(m Manifest) bool { return m.equal(l.manifest) }

// name gives an empty log its manifest and segments.
func (l *Log) name(m Manifest) error {
	l.manifest = m
	for _, ref := range m.Segments {
		if ref.Size <= 0 || ref.Name == "" {
			return directoryFormat.Corrupt("bad segment")
		}
		l.segments = append(l.segments, &segment{segmentRef: ref})
		l.reader.stored += ref.Size
	}
	if m.DirectorySize < 0 || m.DirectorySize > 0 && (len(m.Segments) == 0 || m.DirectorySize > m.Segments[len(m.Segments)-1].Size) {
		return directoryFormat.Corrupt("it lies in no segment")
	}
	return nil
}

func (l *Log) directoryExtent() extent {
	home := l.segments[len(l.segments)-1]
	return extent{home, home.Size - l.manifest.DirectorySize, l.manifest.DirectorySize}
}

// readDirectory reads the smallest segments with it, which have the latest changes. Of a small
// log it reads all, so that a cold step waits for one round of requests.
func (l *Log) readDirectory() []byte {
	if l.manifest.DirectorySize == 0 {
		return l.manifest.Directory
	}
	extents, budget := []extent{l.directoryExtent()}, l.sizes.small/2
	if l.reader.stored <= 2*l.sizes.small {
		budget = l.reader.stored
	}
	for _, s := range slices.SortedStableFunc(slices.Values(l.segments), func(a, b *segment) int { return a.Size - b.Size }) {
		budget -= s.Size
		if budget >= 0 && l.reader.worthKeeping(s) {
			s.spent = s.Size
			extents = append(extents, extent{s, 0, 1})
		}
	}
	return l.reader.read(extents, true)[0]
}

// open builds the keyspaces from the manifest and its directory.
func (l *Log) open(directory []byte) error {
	listed, err := l.openDirectory(directory)
	if err != nil && l.manifest.DirectorySize > 0 {
		l.reader.damaged(l.directoryExtent(), err)
	}
	if err == nil {
		err = l.applyChanges(l.manifest.Changes, listed, l.manifest.Sums)
	}
	if err != nil {
		return fmt.Errorf("the manifest: %w", err)
	}
	return nil
}

// Task returns the state of a task, which is empty at first.
func (l *Log) Task(id TaskID) *Store {
	store := l.byTask[id]
	if store == nil {
		store = &Store{log: l, id: id}
		l.stores, l.byTask[id] = append(l.stores, store), store
	}
	return store
}

// TasksWith returns the sorted indexes of an operator's tasks that have keys in a table.
func (l *Log) TasksWith(operator, table string) (indexes []int) {
	for _, s := range l.byTable[tableID{operator, table}] {
		if s.Len() > 0 {
			indexes = append(indexes, s.store.id.Index)
		}
	}
	return indexes
}

// register is told of each new keyspace.
func (l *Log) register(s *Keyspace) {
	if s.Name.Batch != "" {
		return
	}
	id := s.tableID()
	i, _ := slices.BinarySearchFunc(l.byTable[id], s, func(a, b *Keyspace) int { return a.store.id.Index - b.store.id.Index })
	l.byTable[id] = slices.Insert(l.byTable[id], i, s)
}

// keyspaces returns those that have keys.
func (l *Log) keyspaces() (all []*Keyspace) {
	for _, store := range l.stores {
		for _, s := range store.spaces {
			if s.Len() > 0 {
				all = append(all, s)
			}
		}
	}
	return all
}

// Memory is about what the log held outside its cache at the last commit or sync, and has read since.
func (l *Log) Memory() int { return l.settled + l.loaded }

const (
	// memorySlack is the dead memory in a table that is never worth rebuilding it.
	memorySlack = 256 << 10
	// keyspaceOverhead is about what a keyspace with no entries takes.
	keyspaceOverhead = 512
)

// settle ends a step: it lets go of empty keyspaces and of dead entries. While the
// tables are over their share of memory, the largest keeps only its recent changes.
func (l *Log) settle() {
	for id, all := range l.byTable {
		l.byTable[id] = slices.DeleteFunc(all, func(s *Keyspace) bool { return s.Len() == 0 })
	}
	for _, store := range l.stores {
		store.settle()
	}
	keyspaces := l.keyspaces()
	l.settled, l.loaded, l.putOff = 0, 0, nil
	clear(l.searched)
	l.reader.recent = nil
	for _, s := range keyspaces {
		switch t := s.table; {
		case !s.Resident() && t.memory() > l.sizes.tables/4 && t.hits < t.misses/4:
			// Its keys seldom come twice, as in a stream of ids.
			s.table = t.keeping(recent)
		case t.memory() > 2*t.footprint()+memorySlack:
			s.table = t.keeping(alive | recent)
		}
		l.settled += s.table.allocated() + keyspaceOverhead
	}
	if l.settled <= l.sizes.tables {
		return
	}
	slices.SortStableFunc(keyspaces, func(a, b *Keyspace) int { return cmp.Compare(b.table.memory(), a.table.memory()) })
	for _, s := range keyspaces {
		if l.settled > l.sizes.tables*3/4 && len(s.table.recent) < len(s.table.entries) {
			l.settled -= s.table.allocated()
			s.table = s.table.keeping(recent)
			l.settled += s.table.allocated()
		}
	}
}
