package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// How far the heap may grow before it is collected, however little of it is live.
const (
	serverHeap  = 22 << 20
	offlineHeap = 32 << 20
)

// allowHeap has the collector wait until the heap has some size. With only a few megabytes live, as a
// plane or a small log has, it would run every few hundred calls. A user's own GOGC stands.
func allowHeap(size uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	last := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(last)
	live := last[0].Value.Uint64()
	// The heap may grow by this share of all that is scanned, and in any case to that share of 4 MB.
	percent := min(100*(size-min(live, size))/(live+last[1].Value.Uint64()+last[2].Value.Uint64()+1), 100*size/(4<<20))
	debug.SetGCPercent(max(100, int(percent)))
	runtime.AddCleanup(new(*byte), allowHeap, size) // after each collection
}
