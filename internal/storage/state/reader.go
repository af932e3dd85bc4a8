package state

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stormless/stormless/internal/platform/port"
)

// ReadFailure is what a keyspace panics with when a block is damaged or cannot be read.
// The log must then be dropped.
type ReadFailure struct{ Err error } //nolint:errname // It is first of all the value of a panic.

func (f ReadFailure) Error() string { return f.Err.Error() }
func (f ReadFailure) Unwrap() error { return f.Err }

func failRead(blob string, err error) {
	panic(ReadFailure{fmt.Errorf("blob %q: %w", blob, err)})
}

// Guard runs use, and returns a ReadFailure as an error.
func Guard(use func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case ReadFailure:
			err = r
		default:
			panic(r)
		}
	}()
	return use()
}

// reader reads a log's segments through the cache. Each of its calls makes at
// most one round of parallel requests, and panics with a ReadFailure if that fails.
type reader struct {
	ctx   context.Context //nolint:containedctx // Reads happen inside handlers, which pass none.
	blobs port.Blobs
	cache *Cache
	// stored is the size of all the log's segments.
	stored int
	// held is what a flush has fetched ahead, sorted by offset.
	held map[*segment][]heldRange
	// recent has some blocks that the step has used. Lookups of single keys ask for the same
	// indexes and filters again and again, and the cache has one lock for all workers.
	recent []recentBlock
	// failure is the first failed read, which a handler may have recovered from.
	failure error
}

func (r *reader) fail(err error) {
	r.failure = cmp.Or(r.failure, error(ReadFailure{err}))
	panic(ReadFailure{err})
}

type heldRange struct {
	offset int
	data   []byte
}

// few is how many runs, or blocks, the lookup of one key can ask with no allocation.
const few = 16

// eachBlock shows use some blocks in order, and with keep adds them to the cache. It unpacks
// each only then, as its checksum brings it into the processor's cache.
func (r *reader) eachBlock(extents []extent, keep bool, use func(int, block)) {
	cached := make([][]byte, 0, few)
	var missing []extent
	for _, e := range extents {
		data := r.cachedBlock(e)
		if cached = append(cached, data); data == nil {
			missing = append(missing, e)
		}
	}
	packed := r.read(missing, keep)
	for i, e := range extents {
		data := cached[i]
		if data == nil {
			data, packed = r.unpack(e, packed[0], keep), packed[1:]
		}
		use(i, block{data, e.segment.Name})
	}
}

// appendBlocks is eachBlock for blocks that are wanted together.
func (r *reader) appendBlocks(blocks []block, extents []extent, keep bool) []block {
	r.eachBlock(extents, keep, func(_ int, b block) { blocks = append(blocks, b) })
	return blocks
}

func (r *reader) unpack(e extent, packed []byte, keep bool) []byte {
	data, err := blockFormat.Unpack(packed)
	if err != nil {
		r.damaged(e, err)
	}
	if keep {
		// It may be a slice of much more.
		r.cache.put(cacheKey{e.segment.Name, e.offset}, bytes.Clone(data))
	}
	return data
}

// recentBlock is one that the step has had from the cache.
type recentBlock struct {
	extent
	data []byte
}

// cachedBlock returns nil if the block must be read.
func (r *reader) cachedBlock(e extent) []byte {
	if r.recent == nil {
		r.recent = make([]recentBlock, 127)
	}
	recent := &r.recent[e.offset%len(r.recent)]
	if recent.extent != e || recent.data == nil {
		recent.extent = e
		recent.data, _ = r.cache.get(cacheKey{e.segment.Name, e.offset})
	}
	return recent.data
}

// damaged fails a read. The next one asks the store again, in case only the copy was bad.
func (r *reader) damaged(e extent, err error) {
	r.cache.forget(cacheKey{e.segment.Name, e.offset})
	r.cache.forget(cacheKey{e.segment.Name, wholeBlob})
	r.fail(fmt.Errorf("blob %q, at byte %d: %w", e.segment.Name, e.offset, err))
}

// read returns bytes as they are stored, and with keep adds them to the disk's cache.
func (r *reader) read(extents []extent, keep bool) [][]byte {
	data := make([][]byte, len(extents))
	var missing []int
	for i, e := range extents {
		var found bool
		data[i], found = r.local(e)
		if !found {
			missing = append(missing, i)
		}
	}
	if len(missing) == 0 {
		return data
	}
	slices.SortFunc(missing, func(a, b int) int {
		return cmp.Or(cmp.Compare(extents[a].segment.Name, extents[b].segment.Name), extents[a].offset-extents[b].offset)
	})
	requests := r.plan(extents, missing)
	for n, fetched := range r.fetch(requests) {
		request := requests[n]
		cached := request.length == request.segment.Size && r.keepWhole(request.segment, fetched)
		for len(missing) > 0 && request.contains(extents[missing[0]]) {
			i, e := missing[0], extents[missing[0]]
			data[i], missing = fetched[e.offset-request.offset:][:e.length:e.length], missing[1:]
			if keep && !cached {
				r.cache.disk.put(cacheKey{e.segment.Name, e.offset}, data[i])
			}
		}
	}
	return data
}

func (e extent) contains(other extent) bool {
	return e.segment == other.segment && e.offset <= other.offset && other.offset+other.length <= e.offset+e.length
}

// local returns bytes that need no request.
func (r *reader) local(e extent) ([]byte, bool) {
	held := r.held[e.segment]
	after, _ := slices.BinarySearchFunc(held, e.offset+1, func(h heldRange, offset int) int { return h.offset - offset })
	if after > 0 && e.offset+e.length <= held[after-1].offset+len(held[after-1].data) {
		return held[after-1].data[e.offset-held[after-1].offset:][:e.length], true
	}
	name, whole := e.segment.Name, e.segment.data
	if whole == nil {
		whole, _ = r.cache.get(cacheKey{name, wholeBlob})
	}
	if e.offset+e.length <= len(whole) {
		return whole[e.offset:][:e.length], true
	}
	if data, found := r.cache.disk.get(cacheKey{name, wholeBlob}, e.offset, e.length); found {
		return data, true
	}
	return r.cache.disk.get(cacheKey{name, e.offset}, 0, e.length)
}

// plan returns the requests for some sorted extents. Those that lie close share one.
// A segment is read whole once reading it by range has cost as much.
func (r *reader) plan(extents []extent, missing []int) []extent {
	sizes := r.cache.sizes
	for _, i := range missing {
		extents[i].segment.spent += extents[i].length + sizes.small/len(missing)
	}
	var requests []extent
	for _, i := range missing {
		e := extents[i]
		if s := e.segment; s.spent >= s.Size && r.worthKeeping(s) {
			e = extent{s, 0, s.Size}
		}
		n := len(requests) - 1
		if n < 0 || requests[n].segment != e.segment || e.offset > requests[n].offset+requests[n].length+sizes.block {
			requests = append(requests, e)
			continue
		}
		requests[n].length = max(requests[n].length, e.offset+e.length-requests[n].offset)
	}
	return requests
}

// worthKeeping reports whether a whole segment would stay in the cache for long enough.
func (r *reader) worthKeeping(s *segment) bool {
	room := max(r.cache.sizes.cached, r.cache.disk.size) / 2
	return s.Size <= min(r.cache.sizes.small, room) || r.stored <= room
}

func (r *reader) keepWhole(s *segment, data []byte) bool {
	if !r.worthKeeping(s) {
		return false
	}
	s.spent = 0
	if !r.cache.put(cacheKey{s.Name, wholeBlob}, data) {
		r.cache.disk.put(cacheKey{s.Name, wholeBlob}, data)
	}
	return true
}

func (r *reader) fetch(requests []extent) [][]byte {
	ranges := make([]port.Range, len(requests))
	for i, e := range requests {
		ranges[i] = port.Range{Name: e.segment.Name, Offset: e.offset, Length: e.length}
	}
	data, err := r.blobs.Read(r.ctx, ranges...)
	if err != nil {
		r.fail(err)
	}
	for i, e := range requests {
		if len(data[i]) != e.length {
			r.damaged(e, blockFormat.Corrupt("it is cut short"))
		}
	}
	return data
}

// hold fetches extents at once, in place of those held before, so that reads inside them make no request.
func (r *reader) hold(extents []extent) {
	r.held = nil
	held := map[*segment][]heldRange{}
	for i, data := range r.read(extents, false) {
		held[extents[i].segment] = append(held[extents[i].segment], heldRange{extents[i].offset, data})
	}
	for _, ranges := range held {
		slices.SortFunc(ranges, func(a, b heldRange) int { return a.offset - b.offset })
	}
	r.held = held
}
