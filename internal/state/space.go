package state

import (
	"iter"

	"github.com/stormless/stormless/pkg/tuple"
)

// MaxKey is the longest key that a space can hold.
const MaxKey = 1<<16 - 1

// Name identifies a space within a task.
type Name struct {
	Table string `cbor:"1,keyasint"`
	// Batch is set for state that lasts as long as one batch.
	Batch string `cbor:"2,keyasint,omitempty"`
}

// Schema says how a space's keys and values are encoded.
type Schema struct {
	Keys   tuple.KeySchema `cbor:"1,keyasint,omitempty"`
	Values tuple.Schema    `cbor:"2,keyasint,omitempty"`
}

// Space is a map of bytes. Its changes last until the store's next Rollback.
type Space struct {
	Name   Name
	Schema Schema

	table *table
	store *Store
}

// Get returns a key's value, which is good until the space next changes.
func (s *Space) Get(key []byte) ([]byte, bool) {
	i, found := s.table.find(key)
	if !found || !s.table.alive(i) {
		return nil, false
	}
	return s.table.value(i), true
}

// Set stores a copy of the value. The key is at most MaxKey bytes.
func (s *Space) Set(key, value []byte) {
	t := s.table
	// Most writes follow a Get of their key, and change no size and no list.
	if i := t.last - 1; i < uint32(len(t.entries)) {
		e := &t.entries[i]
		record := t.bytes(e)
		if e.flags&(alive|recent) == alive|recent && int(e.valueLen) == len(value) && string(record[:e.keyLen]) == string(key) {
			old := record[len(key):][:len(value)]
			s.store.journal.record(t, i, old, true)
			copy(old, value)
			return
		}
	}
	s.change(t.ensure(key), value, true)
}

// Delete removes a key.
func (s *Space) Delete(key []byte) {
	if i, found := s.table.find(key); found && s.table.alive(i) {
		s.change(i, nil, false)
	}
}

func (s *Space) change(i uint32, value []byte, live bool) {
	t := s.table
	s.store.journal.record(t, i, t.value(i), t.alive(i))
	before := t.footprint()
	t.write(i, value, live)
	t.touch(i)
	s.store.grown += t.footprint() - before
}

// Clear removes every key, at no cost for each.
func (s *Space) Clear() {
	s.store.journal.recordClear(s)
	s.store.grown -= s.table.footprint()
	s.table = s.store.newTable()
}

// Len is the number of keys.
func (s *Space) Len() int { return s.table.live }

// Size is about what the space takes in memory.
func (s *Space) Size() int { return s.table.footprint() }

// All yields each key and value, in no promised order. The space may change
// meanwhile; new keys are not visited. Keys may be kept; values may not.
func (s *Space) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		t := s.table
		for i := range uint32(len(t.entries)) {
			if t != s.table || t.alive(i) && !yield(t.key(i), t.value(i)) {
				return
			}
		}
	}
}

// journal remembers what changed since the last Begin, to undo it.
type journal struct {
	undos  []undo
	values []byte
}

// undo restores one entry or, where cleared is set, a space's whole table.
type undo struct {
	table   *table
	cleared *Space
	entry   uint32
	alive   bool
	value   int // where the old value starts in journal.values
}

func (j *journal) record(t *table, i uint32, value []byte, alive bool) {
	j.undos = append(j.undos, undo{table: t, entry: i, alive: alive, value: len(j.values)})
	j.values = append(j.values, value...)
}

func (j *journal) recordClear(s *Space) {
	j.undos = append(j.undos, undo{table: s.table, cleared: s, value: len(j.values)})
}

func (j *journal) reset() { j.undos, j.values = j.undos[:0], j.values[:0] }

func (j *journal) rollback() {
	for i := len(j.undos) - 1; i >= 0; i-- {
		u := j.undos[i]
		if u.cleared != nil {
			u.cleared.table = u.table
		} else {
			u.table.write(u.entry, j.values[u.value:], u.alive)
		}
		j.values = j.values[:u.value]
	}
	j.reset()
}
