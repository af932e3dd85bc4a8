package combine

import (
	"reflect"
	"time"
	"unsafe"
)

// TextOffsets returns where a type's strings are. It reports whether the type is
// immutable: whether a copy of a value can never change along with the original.
func TextOffsets(t reflect.Type) (offsets []uintptr, immutable bool) {
	switch {
	case t.Kind() == reflect.String:
		return []uintptr{0}, true
	case t.Kind() == reflect.Array:
		// An array of strings is rare, and may be long.
		offsets, immutable = TextOffsets(t.Elem())
		return nil, immutable && len(offsets) == 0
	case t.Kind() != reflect.Struct || t == reflect.TypeFor[time.Time]():
		return nil, t.Kind() <= reflect.Complex128 || t.Kind() == reflect.Struct
	}
	for field := range t.Fields() {
		within, immutable := TextOffsets(field.Type)
		if !immutable {
			return nil, false
		}
		for _, offset := range within {
			offsets = append(offsets, field.Offset+offset)
		}
	}
	return offsets, true
}

// smallText is how much text a value may hold and still be merged as it is.
const smallText = 1 << 10

// Texts gathers immutable values that hold strings. Small ones are merged with no
// encoding. Large ones go on a pile, as they may be growing with each merge.
type Texts[A any] struct {
	Piles[A]
	// Offsets is what TextOffsets returned for A.
	Offsets []uintptr
}

// Text is a key's values: a pile of any that came before, and maybe a small one.
type Text[A any] struct {
	pile Pile
	last A
	// size is one more than the bytes of text in last, or zero without it.
	size int
}

// Of holds one value.
func (t Texts[A]) Of(v A) Text[A] {
	size := 1
	for _, offset := range t.Offsets {
		size += len(*(*string)(unsafe.Add(unsafe.Pointer(&v), offset))) //nolint:gosec // The offsets are those of A's strings.
	}
	if size > smallText {
		return Text[A]{pile: t.Piles.Of(v)}
	}
	return Text[A]{last: v, size: size}
}

// Rules returns those for a table of texts, whose tuples appendTuple makes.
func (t Texts[A]) Rules(appendTuple func(dst, key []byte, v A) []byte) *Rules[Text[A]] {
	return &Rules[Text[A]]{
		Merge:  t.merge,
		Split:  t.split,
		Append: func(dst, key []byte, single Text[A]) []byte { return appendTuple(dst, key, single.last) },
		Extra:  func(text *Text[A]) int { return len(text.pile.data) + text.size },
	}
}

func (t Texts[A]) merge(a, b Text[A]) Text[A] {
	switch {
	case a.size > 0 && b.pile.data == nil:
		b = t.Of(t.Merge(a.last, b.last))
	case a.size > 0:
		a.pile = t.stack(a.pile, t.Piles.Of(a.last))
	}
	b.pile = t.stack(a.pile, b.pile)
	return b
}

func (t Texts[A]) stack(a, b Pile) Pile {
	switch {
	case a.data == nil:
		return b
	case b.data == nil:
		return a
	}
	return t.join(a, b)
}

func (t Texts[A]) split(text Text[A]) (singles []Text[A]) {
	if text.pile.data == nil {
		return nil
	}
	piled := text.pile.split()
	if text.size > 0 {
		piled = append(piled, t.Piles.Of(text.last))
	}
	for _, single := range t.mergeAll(piled) {
		singles = append(singles, Text[A]{last: t.decode(single)})
	}
	return singles
}
