package topology

import (
	"slices"

	"github.com/stormless/stormless/internal/plain"
	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/state"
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
		// A key that has state here is this task's, so only timers need it checked at once.
		timed := slices.ContainsFunc(b.Alarms, func(a *plan.Alarm) bool { return a.Scope == plan.PerKey })
		keyIsText := plain.KindOf[K]() == plain.String
		return func(v T) error {
			if c.key = key(v); keyIsText {
				c.encoded = plain.Bytes(c.key)
			} else {
				c.encoded = plan.Encode(&c.scratch, keys.Append, c.key)
			}
			if f.Entered, c.owned, c.spot = &c.encoded, false, (state.Spot{}); timed {
				c.own()
			}
			return handle(c, v)
		}
	})
}

// enter makes c the context of an encoded key, whose bytes never change.
func (c *Keyed[K]) enter(keys *tuple.Keys[K], encoded []byte) {
	c.encoded, c.owned, c.spot = encoded, false, state.Spot{}
	if plain.KindOf[K]() == plain.String {
		c.key = plain.FromBytes[K](encoded)
	} else {
		c.key = plan.Must(keys.Decode(encoded))
	}
	c.own()
}

// own fails the handler unless its key is this task's.
func (c *Keyed[K]) own() {
	if !c.owned {
		c.frame.Enter(c.encoded)
		c.owned = true
	}
}
