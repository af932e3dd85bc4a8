package txn

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/ack"
	"github.com/stormless/stormless/pkg/topology"
)

// Item is a value with its place, which is the same on a replay.
type Item[T any] struct {
	ID    Place
	Value T
}

// Place tells an item from every other in its batch, so it is the key to join on.
type Place struct {
	Partition int
	Offset    int64
}

// Batched gives a spout its batches from an ordinary stream, such as a source's
// files, S3 objects, posts and messages, and returns the stream of the batches.
//
// Each emitter task is a partition. It keeps what it is sent until that is
// committed, so a replay is identical even if a file has changed. Only then is
// a tuple acked, which holds back a source that is faster than the commits.
func Batched[T any](s *Spout, in *topology.Stream[T]) *topology.Stream[Item[T]] {
	p := &spool[T]{
		out:   topology.Output[Item[T]](s, "items"),
		items: plan.Keep[T](s.emitter, plan.Table{Name: "!items"}),
		log:   plan.Keep[log](s.emitter, plan.Table{Name: "!log"}),
		holds: plan.Keep[[]hold](s.emitter, plan.Table{Name: "!holds"}),
	}
	b := &backlog{
		Spout: s,
		ends:  plan.Keep[[]int64](s.coordinator, plan.Table{Name: "!ends"}),
		trims: listen(s.emitter, s.coordinator, "!trim", p.trim),
	}
	k := coordinate(s, reader[int64]{next: b.next, replay: p.replay, retired: b.retired, fed: true, task: taskOf})
	arrivals := hear(k, "!arrival", func(f plan.Frame, book *book, a arrival) {
		partition := []byte(strconv.Itoa(a.Task))
		ends, behind := b.ends.Get(f, partition)
		if !behind {
			// A task that a rescale has brought back counts from zero again.
			k.cursors.Set(f, partition, a.From)
		}
		b.ends.Set(f, partition, append(ends, a.To))
		book.LookAt = 0
	})
	p.announce = s.emitter.AddAlarm(plan.Alarm{Name: "!announce", Hold: true, Fire: func(f plan.Frame, _ []byte, _ int64) error {
		l, _ := p.log.Get(f, nil)
		arrivals.Emit(f, 0, arrival{Task: f.Task(), From: l.Announced, To: l.End})
		l.Announced = l.End
		p.log.Set(f, nil, l)
		return nil
	}})
	in.Shuffle().To(s.emitters, p.add)
	return p.out
}

// spool is the emitters' side: a log of items on each task.
type spool[T any] struct {
	out   *topology.Stream[Item[T]]
	items *plan.Cells[T]
	log   *plan.Cells[log]
	holds *plan.Cells[[]hold]
	// announce tells the coordinator of a step's items at once.
	announce *plan.Alarm
}

// log holds the offsets from Start up to End.
type log struct {
	Start, Announced, End int64
	// Tree is that of the last hold.
	Tree ack.Tree
}

// hold is a share that keeps a tree pending, for the items from an offset to the next hold's.
type hold struct {
	Tree  ack.Tree
	Share ack.Share
	From  int64
}

// arrival says that a task's log has grown.
type arrival struct {
	Task     int
	From, To int64
}

func offsetKey(f plan.Frame, offset int64) []byte {
	f.Key = binary.AppendVarint(f.Key[:0], offset)
	return f.Key
}

func (p *spool[T]) add(c *topology.Context, v T) error {
	f := plan.Held(c)
	l, _ := p.log.Get(f, nil)
	if tree, _ := f.Incoming(); tree != l.Tree || l.Start == l.End {
		h := hold{Tree: tree, Share: ack.Share(f.Rand().Uint64()), From: l.End}
		f.Credit(tree, -h.Share)
		holds, _ := p.holds.Get(f, nil)
		p.holds.Set(f, nil, append(holds, h))
		l.Tree = tree
	}
	if l.Announced == l.End {
		f.Timers(p.announce).SetTime(nil, plan.AtOnce)
	}
	p.items.Set(f, offsetKey(f, l.End), v)
	l.End++
	p.log.Set(f, nil, l)
	return nil
}

func (p *spool[T]) replay(c *topology.Context, _ string, from, to int64) error {
	f := plan.Held(c)
	for offset := from; offset < to; offset++ {
		v, found := p.items.Get(f, offsetKey(f, offset))
		if !found {
			return fmt.Errorf("item %d is not in the log of task %d", offset, f.Task())
		}
		p.out.Emit(c, Item[T]{ID: Place{Partition: f.Task(), Offset: offset}, Value: v})
	}
	return nil
}

// trim drops the items before an offset, and acks the trees that have no others.
func (p *spool[T]) trim(f plan.Frame, before int64) error {
	l, _ := p.log.Get(f, nil)
	if before == l.End {
		p.items.Clear(f)
	}
	for offset := l.Start; offset < before && before < l.End; offset++ {
		p.items.Delete(f, offsetKey(f, offset))
	}
	l.Start = before
	p.log.Set(f, nil, l)

	holds, _ := p.holds.Get(f, nil)
	for len(holds) > 1 && holds[1].From <= before || len(holds) == 1 && before == l.End {
		f.Credit(holds[0].Tree, holds[0].Share)
		holds = holds[1:]
	}
	p.holds.Set(f, nil, holds)
	return nil
}

// backlog is the coordinator's side.
type backlog struct {
	*Spout
	// ends lists, for each partition, where its uncommitted arrivals end.
	ends  *plan.Cells[[]int64]
	trims plan.Port[int64]
}

func taskOf(partition string) int { return plan.Must(strconv.Atoi(partition)) }

// next fills a batch from as few partitions as it can, as each costs envelopes
// all the way down. They take turns to go first.
func (b *backlog) next(c *topology.Context, txid uint64, cursor func(string) int64) (spans []span[int64], full bool, _ error) {
	f := plan.Held(c)
	var ready []span[int64]
	for key, ends := range b.ends.All(f) {
		if s := (span[int64]{Partition: string(key), From: cursor(string(key)), To: ends[len(ends)-1], Known: true}); s.From < s.To {
			ready = append(ready, s)
		}
	}
	slices.SortFunc(ready, func(a, b span[int64]) int { return taskOf(a.Partition) - taskOf(b.Partition) })
	room := int64(b.config.BatchSize)
	for i := 0; i < len(ready) && room > 0; i++ {
		s := ready[(txid+uint64(i))%uint64(len(ready))]
		s.To = min(s.To, s.From+room)
		spans, room = append(spans, s), room-(s.To-s.From)
	}
	return spans, room == 0, nil
}

// retired has a log trimmed once a whole arrival is done with.
func (b *backlog) retired(f plan.Frame, s span[int64]) {
	key := []byte(s.Partition)
	ends, _ := b.ends.Get(f, key)
	done, _ := slices.BinarySearch(ends, s.To+1)
	switch done {
	case 0:
		return
	case len(ends):
		b.ends.Delete(f, key)
	default:
		b.ends.Set(f, key, ends[done:])
	}
	b.trims.Emit(f, taskOf(s.Partition), ends[done-1])
}
