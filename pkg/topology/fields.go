package topology

import (
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/tuple"
)

// KeyedGrouping is a stream whose tuples go to the task that owns their key.
type KeyedGrouping[K, T any] struct {
	subscribe func(to *plan.Component, keys *tuple.Keys[K], handle func(*Keyed[K], T) error)
}

// To subscribes a bolt, whose handler can reach the key's state.
func (g *KeyedGrouping[K, T]) To(b *Bolt, handle func(*Keyed[K], T) error) {
	if keys := keysFor[K](plan.Held(b)); keys != nil {
		g.subscribe(plan.Held(b), keys, handle)
	}
}

// keysFor returns K's encoding or, having recorded the mistake, nil.
func keysFor[K any](c *plan.Component) *tuple.Keys[K] {
	keys, err := tuple.KeysFor[K]()
	if err != nil {
		c.Mistake("%w", err)
	}
	return keys
}

// Self is the key function for tuples that are their own key.
func Self[T any](v T) T { return v }

// Fields sends tuples with equal keys to the same task. For a key of several
// fields, return a struct. key runs at both ends, and must give the same result.
func Fields[T, K any](s *Stream[T], key func(T) K) *KeyedGrouping[K, T] {
	return &KeyedGrouping[K, T]{subscribe: func(b *plan.Component, keys *tuple.Keys[K], handle func(*Keyed[K], T) error) {
		to := listenByKey(s, b, keys, key, handle)
		s.routes = append(s.routes, plan.ByKey(to, keys, key))
	}}
}

func listenByKey[T, K any](s *Stream[T], b *plan.Component, keys *tuple.Keys[K], key func(T) K, handle func(*Keyed[K], T) error) plan.Port[T] {
	in := s.input("fields")
	in.Keys = keys.Schema()
	return plan.Listen(b, in, func(f plan.Frame) func(T) error {
		c := newKeyed[K](f)
		return func(v T) (err error) {
			c.key = key(v)
			c.encoded, err = keys.Borrow(&c.scratch, c.key)
			plan.Check(err)
			f.Enter(c.encoded)
			return handle(c, v)
		}
	})
}

// enter makes c the context of an encoded key.
func (c *Keyed[K]) enter(keys *tuple.Keys[K], encoded []byte) {
	c.scratch = append(c.scratch[:0], encoded...)
	c.encoded = c.scratch
	c.key = plan.Must(keys.Decode(encoded))
	plan.Held(c).Enter(c.encoded)
}

// combined is the tuple that stands for all of a key's tuples.
type combined[A any] struct {
	Key   string
	Value A
}

// Combine is [Fields] with a combiner: the sender merges the tuples of each key
// and sends one value for them, so a hot key costs no more than another. The
// values are sent after the sender's other emits for the same input.
func Combine[T, K, A any](s *Stream[T], key func(T) K, by aggregate.Aggregator[T, A]) *KeyedGrouping[K, A] {
	return &KeyedGrouping[K, A]{subscribe: func(b *plan.Component, keys *tuple.Keys[K], handle func(*Keyed[K], A) error) {
		// Plain tuples can still be in flight from before the combiner was deployed.
		listenByKey(s, b, keys, key, func(c *Keyed[K], v T) error { return handle(c, by.Of(v)) }).Grouping = ""

		in := s.input("fields, combined")
		in.Name, in.Keys = in.Name+" by "+string(keys.Schema()), keys.Schema()
		to := plan.Listen(b, in, func(f plan.Frame) func(combined[A]) error {
			c := newKeyed[K](f)
			return func(v combined[A]) error {
				c.enter(keys, []byte(v.Key))
				return handle(c, v.Value)
			}
		})
		// Listen has reported a type that cannot be encoded.
		values, _ := tuple.For[A]()
		to.Release = func(dst, key, value []byte) []byte {
			return plan.Must(to.Append(dst, combined[A]{Key: string(key), Value: plan.Must(values.Decode(value))}))
		}
		s.routes = append(s.routes, func(f plan.Frame, v T) {
			scratch, gathered, value := f.Scratch(), f.Combiner(to.Input), by.Of(v)
			encoded, err := keys.Borrow(&scratch.Key, key(v))
			plan.Check(err)
			plan.CheckKey(encoded)
			if data, found := gathered.Get(encoded); found {
				earlier, err := values.Decode(data)
				plan.Check(err)
				value = by.Merge(earlier, value)
			}
			data, err := values.Borrow(&scratch.Value, value)
			plan.Check(err)
			plan.CheckValue(data)
			gathered.Set(encoded, data)
		})
	}}
}
