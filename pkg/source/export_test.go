package source

import "testing"

// SplitFrom lets a test split small objects.
func SplitFrom(t *testing.T, size int64) {
	before := minRange
	minRange = size
	t.Cleanup(func() { minRange = before })
}

var Deaggregate = deaggregate
