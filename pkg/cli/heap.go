package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// putOffFirstCollection lets the heap reach some 64 MB before the collector
// first runs. A short run would otherwise spend a third of its time there.
func putOffFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(1600)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
