// Package aggregate says how many tuples become one value. Combiners and
// windows both take an [Aggregator], and keep that value in place of the tuples.
package aggregate

import (
	"cmp"
	"slices"
)

// Aggregator turns tuples of type T into one value of type A.
type Aggregator[T, A any] struct {
	// Of returns the value of a single tuple.
	Of func(T) A
	// Merge joins two values, the earlier first, and may change either. It must
	// be associative, as tuples are merged in runs of any length.
	Merge func(a, b A) A
}

// Number is a type that can be summed.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Count counts tuples.
func Count[T any]() Aggregator[T, int64] {
	return Sum(func(T) int64 { return 1 })
}

// Sum adds up a number from each tuple.
func Sum[T any, N Number](of func(T) N) Aggregator[T, N] {
	return Aggregator[T, N]{Of: of, Merge: func(a, b N) N { return a + b }}
}

// Min keeps the least of a value from each tuple.
func Min[T any, V cmp.Ordered](of func(T) V) Aggregator[T, V] {
	return Aggregator[T, V]{Of: of, Merge: func(a, b V) V { return min(a, b) }}
}

// Max keeps the greatest of a value from each tuple.
func Max[T any, V cmp.Ordered](of func(T) V) Aggregator[T, V] {
	return Aggregator[T, V]{Of: of, Merge: func(a, b V) V { return max(a, b) }}
}

// Top keeps the n greatest of a value from each tuple, by compare, greatest
// first. Of equal values it keeps those that came first, so break ties in
// compare if the result must not depend on the order of arrival.
func Top[T, V any](n int, of func(T) V, compare func(a, b V) int) Aggregator[T, []V] {
	first := func(all []V) []V { return all[:min(len(all), max(n, 0))] }
	return Aggregator[T, []V]{
		Of: func(v T) []V { return first([]V{of(v)}) },
		Merge: func(a, b []V) []V {
			if len(a) >= n && len(a) > 0 && len(b) > 0 && compare(b[0], a[len(a)-1]) <= 0 {
				return first(a)
			}
			a = append(a, b...)
			slices.SortStableFunc(a, func(x, y V) int { return compare(y, x) })
			return first(a)
		},
	}
}
