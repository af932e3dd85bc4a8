package combine

import (
	"encoding/binary"
	"slices"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/pkg/tuple"
)

// Pile is a key's values as bytes, which neither their sender nor a Merge that
// fails can change. They are merged only when the pile has doubled in size, so
// a value that grows is not decoded and encoded again for each that joins it.
type Pile struct {
	// data holds each value after its length.
	data []byte
	// merged is the size of data when it was last merged.
	merged int
}

const (
	lengthSize = 4
	// pileSlack is how much a pile grows beyond its double, so that a small value also waits for many others.
	pileSlack = 256
)

// Piles gathers values of type A in piles.
type Piles[A any] struct {
	Codec *tuple.Codec[A]
	Merge func(earlier, later A) A
}

// Of returns a pile of one value.
func (p Piles[A]) Of(v A) Pile {
	data := graph.Must(p.Codec.Append(make([]byte, lengthSize, 64), v))
	graph.CheckValue(data[lengthSize:])
	binary.LittleEndian.PutUint32(data, uint32(len(data)-lengthSize)) //nolint:gosec // CheckValue bounds it.
	return Pile{data: data, merged: len(data)}
}

// Rules returns those for a table of piles, whose tuples appendTuple makes.
func (p Piles[A]) Rules(appendTuple func(dst, key []byte, v A) []byte) *Rules[Pile] {
	return &Rules[Pile]{
		Merge:  p.join,
		Split:  func(pile Pile) []Pile { return p.mergeAll(pile.split()) },
		Append: func(dst, key []byte, single Pile) []byte { return appendTuple(dst, key, p.decode(single)) },
		Extra:  func(pile *Pile) int { return len(pile.data) },
	}
}

// decode leaves strings in the pile, whose bytes are only ever appended to.
func (p Piles[A]) decode(single Pile) A { return graph.Must(p.Codec.View(single.data[lengthSize:])) }

func (p Piles[A]) join(a, b Pile) Pile {
	a.data = append(a.data, b.data...)
	if len(a.data) < 2*a.merged+pileSlack {
		return a
	}
	left := p.mergeAll(a.split())
	joined := left[0]
	for _, single := range left[1:] {
		joined.data = append(joined.data, single.data...)
	}
	joined.merged = len(joined.data)
	return joined
}

// split returns a pile for each value.
func (p Pile) split() (singles []Pile) {
	for data := p.data; len(data) > 0; {
		end := lengthSize + int(binary.LittleEndian.Uint32(data))
		singles, data = append(singles, Pile{data: data[:end:end]}), data[end:]
	}
	return singles
}

// mergeAll merges piles of one value into one such pile. Where Merge panics, or
// its result is too large, it leaves several, in order.
func (p Piles[A]) mergeAll(singles []Pile) (left []Pile) {
	if len(singles) == 1 {
		return singles
	}
	defer func() {
		if half := len(singles) / 2; recover() != nil {
			left = slices.Concat(p.mergeAll(singles[:half]), p.mergeAll(singles[half:]))
		}
	}()
	return []Pile{p.Of(Fold(singles, p.decode, p.Merge))}
}

// Fold merges the values of one item or more, in order. It merges halves, so
// that it is quick even if merge copies both of its arguments, as + does strings.
func Fold[T, A any](items []T, value func(T) A, merge func(earlier, later A) A) A {
	if len(items) == 1 {
		return value(items[0])
	}
	half := len(items) / 2
	return merge(Fold(items[:half], value, merge), Fold(items[half:], value, merge))
}
