package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// How much further than Go's default the heap may grow between collections.
const (
	serverSpare  = 7 << 20
	offlineSpare = 28 << 20
)

// allowHeap has the collector wait for some more bytes. With only a few megabytes live, as a plane
// or a small log has, it would run every few hundred calls. A user's own GOGC stands.
func allowHeap(spare uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	last := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(last)
	// The percentage is of all that was scanned, or of 4 MB if that is more.
	scanned := max(last[0].Value.Uint64()+last[1].Value.Uint64()+last[2].Value.Uint64(), 4<<20)
	debug.SetGCPercent(int(100 + 100*spare/scanned))
	runtime.AddCleanup(new(*byte), allowHeap, spare) // after each collection
}
