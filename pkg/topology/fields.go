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
		s.routes = append(s.routes, func(f plan.Frame, v T) {
			to.Emit(f, tuple.Owner(tuple.Hash(scratchKey(f, keys, key(v))), f.Tasks(b)), v)
		})
	}}
}

func listenByKey[T, K any](s *Stream[T], b *plan.Component, keys *tuple.Keys[K], key func(T) K, handle func(*Keyed[K], T) error) plan.Port[T] {
	in := s.input("fields")
	in.Keys = keys.Schema()
	return plan.Listen(b, in, func(f plan.Frame) func(T) error {
		c := newKeyed[K](f)
		return func(v T) error {
			c.key = key(v)
			c.encoded = plan.Must(keys.Append(c.encoded[:0], c.key))
			f.Enter(c.encoded)
			return handle(c, v)
		}
	})
}

// enter makes c the context of an encoded key.
func (c *Keyed[K]) enter(keys *tuple.Keys[K], encoded []byte) {
	c.encoded = append(c.encoded[:0], encoded...)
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
			value, gathered, encoded := by.Of(v), f.Combiner(to.Input), scratchKey(f, keys, key(v))
			if earlier, found := gathered.Get(encoded); found {
				value = by.Merge(plan.Must(values.Decode(earlier)), value)
			}
			data := plan.Encode(f.Scratch(), values, value)
			plan.CheckValue(data)
			gathered.Set(encoded, data)
		})
	}}
}
