package txnredis

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/txn"
)

// field is where an entry holds its text.
const field = "line"

// partitions is the streams NAME:0, NAME:1 and so on.
type partitions struct {
	*Server
	name  string
	count int
	out   *topology.Stream[txn.Item[string]]
}

// cursor is the last entry read, and how many were read in all.
type cursor struct {
	ID   string
	Read int64
}

func (c cursor) after() string { return "(" + cmp.Or(c.ID, "0-0") }

// Partitions gives a spout its batches from the streams "NAME:0" up to
// "NAME:count-1", and any that come to follow them with no gap. It emits each
// entry's field "line". Entries are never deleted, and must stay until they are
// committed. The command load appends lines to the streams, as run and send do.
func (s *Server) Partitions(spout *txn.Spout, name string, count int) *topology.Stream[txn.Item[string]] {
	s.checkKey(name)
	if count < 1 || count > plan.MaxTasks {
		s.owner.Mistake("%d partitions is outside the range of 1 to %d", count, plan.MaxTasks)
	}
	p := &partitions{Server: s, name: name, count: count, out: topology.Output[txn.Item[string]](spout, "items")}
	txn.Partitioned(spout, txn.Partitions[cursor]{Ready: p.ready, Read: p.read}, p.replay)
	p.declareSource(spout)
	return p.out
}

func (p *partitions) key(number int) string { return p.name + ":" + strconv.Itoa(number) }

// ready asks after all known partitions, and the next, in one round trip.
func (p *partitions) ready(c *topology.Context, at func(string) cursor) (ready []string, _ error) {
	client := p.client.Get(c)
	for first, more := 0, true; more; {
		pipe, last := client.Pipeline(), max(first, p.count)
		for at(p.key(last)).Read > 0 {
			last++
		}
		var next []*redis.XMessageSliceCmd
		for i := first; i <= last; i++ {
			next = append(next, pipe.XRangeN(c.Context(), p.key(i), at(p.key(i)).after(), "+", 1))
		}
		if _, err := pipe.Exec(c.Context()); err != nil {
			return nil, fmt.Errorf("looking at the Redis streams %s:*: %w", p.name, err)
		}
		for i, entries := range next {
			if more = len(entries.Val()) > 0; more {
				ready = append(ready, p.key(first+i))
			}
		}
		first = last + 1
	}
	return ready, nil
}

func (p *partitions) read(c *topology.Context, stream string, from cursor, limit int) (cursor, int, error) {
	return p.emit(c, stream, from, "+", int64(limit))
}

func (p *partitions) replay(c *topology.Context, stream string, from, to cursor) error {
	if from == to {
		return nil
	}
	end, n, err := p.emit(c, stream, from, to.ID, to.Read-from.Read)
	if err == nil && end != to {
		err = fmt.Errorf("stream %s has only %d of the batch's %d entries up to %s: they were trimmed or deleted before their commit", stream, n, to.Read-from.Read, to.ID)
	}
	return err
}

func (p *partitions) emit(c *topology.Context, stream string, at cursor, end string, limit int64) (cursor, int, error) {
	entries, err := p.client.Get(c).XRangeN(c.Context(), stream, at.after(), end, limit).Result()
	if err != nil {
		return cursor{}, 0, plan.Hold(fmt.Errorf("reading stream %s: %w", stream, err))
	}
	number := plan.Must(strconv.Atoi(stream[len(p.name)+1:]))
	for i, entry := range entries {
		place := txn.Place{Partition: number, Offset: at.Read}
		at = cursor{ID: entry.ID, Read: at.Read + 1}
		line, found := entry.Values[field].(string)
		if !found {
			return at, i, fmt.Errorf("entry %s of stream %s has no field %q", entry.ID, stream, field)
		}
		p.out.Emit(c, txn.Item[string]{ID: place, Value: line})
	}
	return at, len(entries), nil
}
