package state

import "slices"

// journal remembers what changed since the last Begin, to undo it.
type journal struct {
	undos []undo
	// values holds the old values that did not lie in their entries.
	values []byte
}

// undo restores one entry or, where cleared is set, a keyspace's whole table.
type undo struct {
	table   *table
	cleared *Keyspace
	entry   uint32
	// was is the entry before. For a long one, its at is a place in journal.values.
	was entry
}

func (j *journal) record(t *table, i uint32) {
	if u := j.add(t, i, &t.entries[i]); u.was.flags&long != 0 {
		u.was.at = uint32(len(j.values))
		j.values = append(j.values, t.value(i)...)
	}
}

// add is all of record for an entry that holds its value. Filled in place, the undo is not built elsewhere and copied.
func (j *journal) add(t *table, i uint32, e *entry) *undo {
	n := len(j.undos)
	if n == cap(j.undos) {
		j.undos = append(j.undos, undo{})
	}
	j.undos = j.undos[:n+1]
	u := &j.undos[n]
	u.table, u.cleared, u.entry, u.was = t, nil, i, *e
	return u
}

func (j *journal) recordClear(s *Keyspace) {
	j.undos = append(j.undos, undo{table: s.table, cleared: s})
}

// old returns the value that an undo restores, and whether its key had any.
func (j *journal) old(u *undo) (value []byte, live bool) {
	if u.was.flags&long != 0 {
		value = j.values[u.was.at:]
	} else {
		value = u.was.short[u.was.keyLen:]
	}
	return value[:u.was.valueLen], u.was.flags&alive != 0
}

func (j *journal) reset() { j.undos, j.values = j.undos[:0], j.values[:0] }

func (j *journal) rollback() {
	for _, u := range slices.Backward(j.undos) {
		if u.cleared != nil {
			u.cleared.table = u.table
		} else {
			value, live := j.old(&u)
			if u.table.timers != nil {
				u.table.timers.changing(u.table, u.entry, value, live)
			}
			u.table.write(u.entry, value, live)
		}
	}
	j.reset()
}
