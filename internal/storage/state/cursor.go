package state

import (
	"bytes"
	"slices"
)

// cursor walks several runs as one, in the order of keys. It yields each key's
// newest record, which may be a deletion. Records stay valid, and must not be changed.
type cursor struct {
	// runs are those with records left, by their next key and then newest first.
	runs []*runCursor
	// passed is the size of the records that were yielded or hidden.
	passed int
}

// scan opens a cursor at a key. It reads ahead by so many bytes of each run at first, and by more as it goes on.
func (r *reader) scan(runs tree, from []byte, ahead int) *cursor {
	var all []*runCursor
	var indexes, first []extent
	for age, run := range runs {
		start := slices.MaxFunc([][]byte{from, run.Floor}, bytes.Compare)
		c := &runCursor{reader: r, age: age, from: start, parts: run.partsFrom(start), ahead: ahead}
		if len(c.parts) > 0 && c.parts[0].Index > 0 {
			indexes = append(indexes, c.parts[0].index())
		}
		all = append(all, c)
	}
	// All runs share two rounds of requests: for their indexes, and for their first blocks.
	r.appendBlocks(nil, indexes, true)
	counts := make([]int, len(all))
	for i, c := range all {
		wanted := c.nextExtents()
		first, counts[i] = append(first, wanted...), len(wanted)
	}
	blocks, merged := r.appendBlocks(nil, first, ahead <= r.cache.sizes.block), new(cursor)
	for i, c := range all {
		c.blocks, blocks = slices.Clone(blocks[:counts[i]]), blocks[counts[i]:]
		merged.include(c)
	}
	return merged
}

func (c *cursor) include(run *runCursor) {
	c.runs = slices.Insert(c.runs, 0, run)
	c.advance()
}

// peek returns the record that next would.
func (c *cursor) peek() (record, bool) {
	if len(c.runs) == 0 {
		return record{}, false
	}
	return c.runs[0].record, true
}

func (c *cursor) next() (record, bool) {
	r, found := c.peek()
	for more := found; more; more = len(c.runs) > 0 && bytes.Equal(c.runs[0].record.key, r.key) {
		c.passed += c.runs[0].record.size()
		c.advance()
	}
	return r, found
}

func (c *cursor) all(yield func(record) bool) {
	for r, more := c.next(); more && yield(r); {
		r, more = c.next()
	}
}

// advance moves the first run on by a record, and then to its place among the others.
func (c *cursor) advance() {
	run := c.runs[0]
	if !run.next() {
		c.runs = slices.Delete(c.runs, 0, 1)
		return
	}
	i := 0
	for ; i+1 < len(c.runs) && c.runs[i+1].before(run); i++ {
		c.runs[i] = c.runs[i+1]
	}
	c.runs[i] = run
}

// runCursor walks one run: its parts, the extents of a part's blocks, the blocks
// that were fetched, and the records of one.
type runCursor struct {
	reader *reader
	age    int
	from   []byte
	ahead  int

	parts   []part
	extents []extent
	blocks  []block
	block   block
	records decoder
	record  record
}

func (c *runCursor) before(other *runCursor) bool {
	order := bytes.Compare(c.record.key, other.record.key)
	return order < 0 || order == 0 && c.age > other.age
}

func (c *runCursor) next() bool {
	for {
		for len(c.records.rest) > 0 {
			c.record = c.block.next(&c.records)
			if c.from == nil || bytes.Compare(c.record.key, c.from) >= 0 {
				c.from = nil
				return true
			}
		}
		if len(c.blocks) == 0 && len(c.extents)+len(c.parts) > 0 {
			c.blocks = c.reader.appendBlocks(nil, c.nextExtents(), false)
		}
		if len(c.blocks) == 0 {
			return false
		}
		c.block, c.blocks = c.blocks[0], c.blocks[1:]
		c.records.rest, _ = c.block.split()
	}
}

// nextExtents takes the blocks to fetch next.
func (c *runCursor) nextExtents() []extent {
	if len(c.extents) == 0 && len(c.parts) > 0 {
		c.extents, c.parts = c.blocksOf(&c.parts[0]), c.parts[1:]
	}
	sizes, n := c.reader.cache.sizes, 0
	for size := 0; n < len(c.extents) && (n == 0 || size < c.ahead); n++ {
		size += max(c.extents[n].length, sizes.block)
	}
	c.ahead = max(c.ahead, min(8*c.ahead, sizes.small))
	taken := c.extents[:n]
	c.extents = c.extents[n:]
	return taken
}

// blocksOf lists a part's blocks, from the one that could hold c.from.
func (c *runCursor) blocksOf(p *part) (extents []extent) {
	if p.Index == 0 {
		return []extent{p.whole()}
	}
	index := c.reader.appendBlocks(nil, []extent{p.index()}, true)[0]
	pointers, _ := index.split()
	for d := (decoder{rest: pointers}); len(d.rest) > 0; {
		pointer := index.next(&d)
		if bytes.Compare(pointer.key, c.from) <= 0 {
			extents = extents[:0]
		}
		extents = append(extents, p.blockAt(pointer))
	}
	if len(extents) == 0 {
		failRead(index.blob, blockFormat.Corrupt("bad index"))
	}
	return extents
}
