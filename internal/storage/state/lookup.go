package state

import (
	"bytes"
	"slices"
	"sort"
)

// A key that has an entry in the hash table, alive or dead, is known. The functions
// here make keys known, by reading runs.

// Resident reports that every key is in memory, so that reading one needs no I/O.
func (s *Keyspace) Resident() bool { return s.table.cold.keys <= 0 }

// Resident reports that all the keyspaces are.
func (s *Store) Resident() bool {
	return s.log == nil || len(s.log.segments) == 0 || !slices.ContainsFunc(s.spaces, func(k *Keyspace) bool { return !k.Resident() })
}

// Prefetch reads keys ahead of their use, with its requests in parallel. It does
// less, or nothing, once a step has read a fair share of the memory.
func (s *Keyspace) Prefetch(keys [][]byte) {
	if !s.Resident() {
		s.store.log.Prefetch([]Wanted{{Keyspace: s, Keys: keys}})
	}
}

// Wanted is keys that are about to be read or written.
type Wanted struct {
	Keyspace *Keyspace
	Keys     [][]byte
	// Prefixes says that the keys are only the starts of those to come. The blocks where those
	// would start are then brought into the cache, but only once a handler needs a run of that
	// table: many only append.
	Prefixes bool
	// Owner, if set, has a key for each prefix that any key starts with.
	Owner *Keyspace
}

// possible leaves out the prefixes that their owner is known to lack.
func (w Wanted) possible() (keys [][]byte) {
	if w.Owner == nil || !w.Owner.Resident() {
		return w.Keys
	}
	for _, key := range w.Keys {
		if _, found := w.Owner.Get(key); found {
			keys = append(keys, key)
		}
	}
	return keys
}

// Prefetch is Keyspace.Prefetch for several keyspaces, which share their rounds of requests.
func (l *Log) Prefetch(wanted []Wanted) {
	var now []Wanted
	for _, w := range wanted {
		if w.Prefixes && !l.cold && !l.searched[w.Keyspace.tableID()] {
			l.putOff = append(l.putOff, w)
		} else {
			now = append(now, w)
		}
	}
	l.prefetch(now)
}

// prefetchPutOff is called when a table's runs are first needed in a step.
func (l *Log) prefetchPutOff(id tableID) {
	l.searched[id] = true
	l.prefetch(slices.DeleteFunc(slices.Clone(l.putOff), func(w Wanted) bool { return w.Keyspace.tableID() != id }))
}

func (l *Log) prefetch(wanted []Wanted) {
	var lookups []lookup
	var prefixes []probe
	for _, w := range wanted {
		if w.Keyspace.Resident() || l.loaded > l.sizes.tables/2 {
			continue
		}
		t := w.Keyspace.table
		switch keys := t.unknown(w.possible()); {
		case l.loadIfWorthwhile(t, len(keys)):
		case w.Prefixes:
			prefixes = lookup{table: t, keys: keys}.appendProbes(prefixes)
		default:
			lookups = append(lookups, newLookup(t, keys))
		}
	}
	l.cacheBlocks(prefixes)
	l.lookUp(lookups, func() bool { return l.loaded > l.sizes.tables/2 })
}

// cacheBlocks reads the blocks that probes lead to, or as many as the cache has room for.
func (l *Log) cacheBlocks(probes []probe) {
	var candidates []candidate
	for len(probes) > 0 {
		candidates, probes = l.narrow(candidates, probes)
	}
	var extents []extent
	for _, c := range candidates {
		if len(extents) == 0 || extents[len(extents)-1] != c.block {
			extents = append(extents, c.block)
		}
	}
	l.reader.appendBlocks(nil, extents[:min(len(extents), l.sizes.cached/2/l.sizes.block)], true)
}

// unknown returns the keys that have no entry, sorted and each once.
func (t *table) unknown(keys [][]byte) [][]byte {
	var order []uint32
	for i, key := range keys {
		if _, known := t.find(key); !known && len(key) <= MaxKey {
			order = append(order, uint32(i))
		}
	}
	t.hits += len(keys) - len(order)
	sortByKey(order, func(i uint32) []byte { return keys[i] })
	sorted := make([][]byte, len(order))
	for n, i := range order {
		sorted[n] = keys[i]
	}
	return slices.CompactFunc(sorted, bytes.Equal)
}

// fetch returns the entry of a key that find has missed, if the key can have a value.
func (s *Keyspace) fetch(key []byte) (uint32, bool) {
	t, l := s.table, s.store.log
	if s.Resident() || len(key) > MaxKey {
		return 0, false
	}
	if id := s.tableID(); len(l.putOff) > 0 && !l.searched[id] {
		l.prefetchPutOff(id)
	}
	if !s.Resident() && !l.loadIfWorthwhile(t, 1) {
		before := t.footprint()
		l.lookUp([]lookup{newLookup(t, [][]byte{key})}, func() bool { return false })
		s.store.fetched += t.footprint() - before
	}
	return t.find(key)
}

// missCost is about how many bytes of a run can be loaded in the time of one lookup.
const missCost = 512

// loadIfWorthwhile makes a table resident once its misses have cost as much as that does, if
// it fits. The first miss costs a block.
func (l *Log) loadIfWorthwhile(t *table, misses int) bool {
	t.misses += misses
	if max(t.misses*missCost, l.sizes.block) < t.cold.bytes || l.Memory()+t.cold.footprint() > l.sizes.tables*3/4 {
		return false
	}
	l.load(t)
	return true
}

// load makes a table resident.
func (l *Log) load(t *table) {
	if t.cold.keys <= 0 {
		return
	}
	c := l.reader.scan(t.runs, nil, l.sizes.small)
	for r, more := c.next(); more; r, more = c.next() {
		if r.live {
			l.admit(t, r)
		}
	}
	if t.cold.keys != 0 {
		panic(ReadFailure{directoryFormat.Corrupt("a keyspace's runs do not hold as many keys as it lists")})
	}
}

// admit makes a key known, given its newest record in the runs. It does nothing if the key is known.
func (l *Log) admit(t *table, r record) {
	if len(r.key) > MaxKey {
		panic(ReadFailure{blockFormat.Corrupt("a key is too long")})
	}
	entries := len(t.entries)
	i := t.ensure(r.key)
	if len(t.entries) == entries {
		return
	}
	l.loaded += r.size() + entryOverhead
	if r.live {
		t.write(i, r.value, true)
		t.entries[i].flags |= stored
		t.cold.keys--
		t.cold.bytes -= r.size()
	}
}

// lookup is sorted keys to find in a table's runs.
type lookup struct {
	table *table
	keys  [][]byte
	// hashes is nil for prefixes, which no filter knows.
	hashes []uint64
}

func newLookup(t *table, keys [][]byte) lookup {
	hashes := make([]uint64, len(keys))
	for i, key := range keys {
		hashes[i] = filterHash(key)
	}
	return lookup{t, keys, hashes}
}

func (k lookup) slice(from, to int) lookup {
	k.keys = k.keys[from:to]
	if k.hashes != nil {
		k.hashes = k.hashes[from:to]
	}
	return k
}

// probe is the keys of a lookup that one part could hold.
type probe struct {
	lookup
	part *part
}

// candidate is a key that a block could hold.
type candidate struct {
	table *table
	key   []byte
	block extent
}

// lookUp makes keys known, unless it is told that it has read enough. It asks all
// runs at once: a first round of requests for indexes and filters, and a second for blocks.
func (l *Log) lookUp(lookups []lookup, enough func() bool) {
	probes, candidates := make([]probe, 0, few), make([]candidate, 0, few/4)
	for _, k := range lookups {
		probes = k.appendProbes(probes)
	}
	for len(probes) > 0 {
		candidates, probes = l.narrow(candidates, probes)
	}
	for len(candidates) > 0 {
		if enough() {
			return
		}
		candidates = l.search(candidates)
	}
	for _, k := range lookups {
		for _, key := range k.keys {
			l.admitAbsent(k.table, key)
		}
	}
}

// admitAbsent makes a key known that the runs do not have. It is likely to be set soon, so it
// gets room for a usual value, which saves moving the entry then.
func (l *Log) admitAbsent(t *table, key []byte) {
	entries := len(t.entries)
	l.admit(t, record{key: key})
	if len(t.entries) == entries || t.entries[entries].flags&long == 0 {
		return
	}
	usual := t.cold.bytes/max(t.cold.keys, 1) - record{key: key}.size()
	if usual > 0 && usual <= len(key)*4 {
		t.makeRoom(uint32(entries), usual)
	}
}

// appendProbes goes from the newest run to the oldest, so that the first record found of a key is the right one.
func (k lookup) appendProbes(probes []probe) []probe {
	for _, r := range slices.Backward(k.table.runs) {
		from, _ := slices.BinarySearchFunc(k.keys, r.Floor, bytes.Compare)
		for from < len(k.keys) {
			parts := r.partsFrom(k.keys[from])
			if len(parts) == 0 {
				break
			}
			n := sort.Search(len(k.keys)-from, func(i int) bool { return bytes.Compare(k.keys[from+i], parts[0].Last) > 0 })
			probes = append(probes, probe{k.slice(from, from+n), &parts[0]})
			from += n
		}
	}
	return probes
}

// narrow turns as many probes into candidates as one round of requests allows, and returns the rest.
func (l *Log) narrow(candidates []candidate, probes []probe) ([]candidate, []probe) {
	extents, filtered := make([]extent, 0, few), make([]bool, 0, few)
	for size := 0; len(filtered) < len(probes) && size < l.sizes.part; {
		p := probes[len(filtered)]
		// A filter is read once the blocks that it could have saved have cost as much.
		p.part.probes += len(p.keys)
		useFilter := p.part.Filter > 0 && p.part.probes*l.sizes.request() >= p.part.Filter
		if p.part.Index > 0 {
			extents, size = append(extents, p.part.index()), size+p.part.Index
		}
		if useFilter {
			extents, size = append(extents, p.part.filter()), size+p.part.Filter
		}
		filtered = append(filtered, useFilter)
	}
	blocks := l.reader.appendBlocks(make([]block, 0, few), extents, true)
	for n, useFilter := range filtered {
		var index, filter block
		if probes[n].part.Index > 0 {
			index, blocks = blocks[0], blocks[1:]
		}
		if useFilter {
			filter, blocks = blocks[0], blocks[1:]
		}
		candidates = probes[n].appendCandidates(candidates, index, filter)
	}
	return candidates, probes[len(filtered):]
}

func (p probe) appendCandidates(candidates []candidate, index, filter block) []candidate {
	for i, key := range p.keys {
		if p.hashes != nil && !mayHold(filter.data, p.hashes[i]) {
			continue
		}
		where := p.part.whole()
		if p.part.Index > 0 {
			pointer, _ := index.floor(key) // The first has an empty key.
			where = p.part.blockAt(pointer)
		}
		candidates = append(candidates, candidate{p.table, key, where})
	}
	return candidates
}

// search looks for as many candidates as one round of requests allows, and returns the rest.
func (l *Log) search(candidates []candidate) []candidate {
	extents := make([]extent, 0, few/4)
	wanted, n, size := candidates[:0], 0, 0
	for ; n < len(candidates) && size < l.sizes.part/2; n++ {
		c := candidates[n]
		if _, known := c.table.find(c.key); known {
			continue
		}
		if len(extents) == 0 || extents[len(extents)-1] != c.block {
			extents, size = append(extents, c.block), size+max(c.block.length, l.sizes.block)
		}
		wanted = append(wanted, c)
	}
	// Many blocks at once would only push the filters out of the cache.
	l.reader.eachBlock(extents, size <= l.sizes.small, func(i int, b block) {
		for ; len(wanted) > 0 && wanted[0].block == extents[i]; wanted = wanted[1:] {
			if r, found := b.floor(wanted[0].key); found && bytes.Equal(r.key, wanted[0].key) {
				l.admit(wanted[0].table, r)
			}
		}
	})
	return candidates[n:]
}
