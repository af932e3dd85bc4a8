package spare_test

import (
	"runtime"
	"testing"

	"github.com/stormless/stormless/internal/storage/spare"
	"github.com/stormless/stormless/internal/testing/assert"
)

func TestEachValueIsTakenOnce(t *testing.T) {
	var list spare.List[string]
	first, second := new("first"), new("second")
	list.Put(first)
	list.Put(second)
	assert.Equal(t, []string{*list.Get(), *list.Get(), *list.Get()}, []string{*second, *first, ""})
}

func TestAValueThatIsNotTakenIsCollected(t *testing.T) {
	var list spare.List[[]byte]
	list.Put(new(make([]byte, 1<<20)))
	for range 3 {
		runtime.GC()
	}
	assert.Equal(t, len(*list.Get()), 0)
}
