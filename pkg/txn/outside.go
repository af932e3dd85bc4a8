package txn

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/tuple"
)

// chunk is how many keys go to a store at a time. A commit that runs out of
// time finds its first chunks written, and gets further at each try.
const chunk = 1000

// ToOpaque commits totals to an outside store, and keeps each key's previous
// value beside it. What a failed commit wrote is taken back, so it is exact with
// every kind of spout, and with handlers that are not deterministic.
func ToOpaque[K ~string, A any](t *Totals[K, A], store Store) {
	own := plan.Held(t.committer.Bolt)
	o := &outside[K, A]{Totals: t, store: store, opaque: true, written: newMemo(own, "!written "+store.Name())}
	t.committer.outside = append(t.committer.outside, o)
	o.declare()
}

// ToTransactional commits totals to an outside store, and leaves alone a key
// that already has the batch's txid. That stores less than [ToOpaque], but is
// exact only if a replay gives every key the same total.
func ToTransactional[K ~string, A any](t *Totals[K, A], store Store) {
	own, site := plan.Held(t.committer.Bolt), plan.Here()
	own.Plan.Later(func() {
		if t.committer.spout.opaque {
			own.MistakeAt(site, "an opaque spout's replays can differ, so aggregate %q needs ToOpaque", t.name)
		}
	})
	(&outside[K, A]{Totals: t, store: store}).declare()
}

// outside is totals that go to a store.
type outside[K ~string, A any] struct {
	*Totals[K, A]
	store  Store
	opaque bool
	// written lists the keys of the last commit, whether or not it got to them.
	written memo
}

func (o *outside[K, A]) declare() {
	s, name := o.committer.spout, o.store.Name()
	if slices.Contains(s.stores, name) {
		plan.Held(o.committer.Bolt).Mistake("%s already holds another aggregate, whose txids would hide this one's", name)
	}
	s.stores = append(s.stores, name)
	o.onCommit(o.commit)
}

// version gives each attempt two revisions: for its commit and for its revert.
func (o *outside[K, A]) version(tx Tx, reverting bool) Version {
	v := Version{Txid: tx.ID}
	if o.opaque {
		v.Revision = 2 * tx.Attempt
	}
	if reverting {
		v.Revision++
	}
	return v
}

func (o *outside[K, A]) commit(c *topology.Context, word commit) error {
	var keys []string
	var totals []A
	for encoded, total := range o.batch.All(plan.Held(c)) {
		key := string(plan.Must(o.keys.Decode(encoded)))
		if err := o.store.Check(key); err != nil {
			return fmt.Errorf("%s: key %.80q: %w", o.store.Name(), key, err)
		}
		keys, totals = append(keys, key), append(totals, total)
	}
	return o.write(c, word, keys, o.version(word.Tx, false), func(i int, base json.RawMessage) (json.RawMessage, error) {
		total := totals[i]
		if base != nil {
			var earlier A
			if err := json.Unmarshal(base, &earlier); err != nil {
				return nil, fmt.Errorf("key %.80q holds %.80q: %w", keys[i], base, err)
			}
			total = o.merge(earlier, total)
		}
		value, err := json.Marshal(total)
		return value, plan.Permanent(err)
	})
}

func (o *outside[K, A]) remember(f plan.Frame) {
	var keys []string
	for encoded := range f.Read(o.batch.Table).Space.All() {
		if key := string(plan.Must(o.keys.Decode(encoded))); o.store.Check(key) == nil {
			keys = append(keys, key)
		}
	}
	o.written.keep(f, plan.Must(plan.Must(tuple.For[[]string]()).Append(nil, keys)))
}

// revert gives a new version even to keys that the commit never got to, since
// a stalled run of it still might.
func (o *outside[K, A]) revert(c *topology.Context, word commit) error {
	data, found := o.written.take(plan.Held(c), word.Tx)
	if !found {
		return nil
	}
	keys := plan.Must(plan.Must(tuple.For[[]string]()).Decode(data))
	return o.write(c, word, keys, o.version(word.Tx, true), func(_ int, base json.RawMessage) (json.RawMessage, error) { return base, nil })
}

// write brings keys to a version, and says what should follow if it cannot.
func (o *outside[K, A]) write(c *topology.Context, word commit, keys []string, to Version, change func(int, json.RawMessage) (json.RawMessage, error)) error {
	if len(keys) == 0 {
		return nil
	}
	err := o.claim(c, word)
	for first := 0; first < len(keys) && err == nil; first += chunk {
		err = o.writeChunk(c, keys[first:min(first+chunk, len(keys))], to, func(i int, base json.RawMessage) (json.RawMessage, error) {
			return change(first+i, base)
		})
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errAhead) || errors.Is(err, errForeign):
		// The remedy comes first, as a stored cause is cut short.
		return plan.Hold(plan.Permanent(fmt.Errorf("%s is from another run: use that run's --data or --stack, or to count afresh %s: %w",
			o.store.Name(), o.store.Reset(), err)))
	case plan.VerdictOf(err).Permanent:
		return fmt.Errorf("%s: %w", o.store.Name(), err)
	}
	return plan.Hold(fmt.Errorf("%s: %w", o.store.Name(), err))
}

var errForeign = errors.New("its txids are those of another coordinator")

// claim refuses a store whose txids would be mistaken for this coordinator's.
func (o *outside[K, A]) claim(c *topology.Context, word commit) error {
	switch mark, err := o.store.Claim(c, Mark{Owner: word.Owner, Txid: word.Tx.ID}); {
	case err != nil:
		return err
	case mark.Owner != word.Owner:
		return fmt.Errorf("%w, %s", errForeign, mark.Owner)
	case mark.Txid > word.Tx.ID:
		return fmt.Errorf("%w: it has txid %d, and this is %d", errAhead, mark.Txid, word.Tx.ID)
	}
	return nil
}

func (o *outside[K, A]) writeChunk(c *topology.Context, keys []string, to Version, change func(int, json.RawMessage) (json.RawMessage, error)) error {
	stored, err := o.store.Load(c, keys)
	if err != nil {
		return err
	}
	var changed []string
	var records []Record
	for i, old := range stored {
		record, write, err := old.update(to, func(base json.RawMessage) (json.RawMessage, error) { return change(i, base) })
		if err != nil {
			return err
		}
		if !o.opaque {
			record.Previous = nil
		}
		if write {
			changed, records = append(changed, keys[i]), append(records, record)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return o.store.Save(c, changed, records)
}
