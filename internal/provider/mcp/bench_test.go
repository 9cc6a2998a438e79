//go:build unix

package mcp

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/process"
	"actionplane/internal/provider"
)

// BenchmarkCall has 32 callers call a go-sdk echo server in another process.
// cpu-µs/op is the CPU time of this process alone.
func BenchmarkCall(b *testing.B) {
	for _, answers := range []string{"json", "events", "stdio"} {
		b.Run(answers, func(b *testing.B) {
			options := asProcess(b, "sdk")
			if answers != "stdio" {
				options = Options{URL: startWeb(b, answers)}
			}
			w := start(b, options)
			call := provider.Call{Tool: "echo", Arguments: jsontext.Value(`{"order_id":"o-1001","amount":12.5}`), Check: func() error { return nil }}
			w.text(call)
			measure(b, func() {
				if answer, err := w.Call(b.Context(), call); answer.Result == nil {
					b.Errorf("got %+v, %v", answer, err)
				}
			})
		})
	}
}

func startWeb(b *testing.B, answers string) (url string) {
	options := asProcess(b, "web")
	child, err := process.Start(process.Spec{Command: options.Command, Args: []string{answers}, Env: options.Env})
	if err == nil {
		b.Cleanup(func() { child.Stop() })
		_, err = fmt.Fscan(child.Stdout, &url)
	}
	if err != nil {
		b.Fatal(err)
	}
	return "http://" + url
}

func measure(b *testing.B, call func()) {
	b.ReportAllocs()
	b.SetParallelism(max(1, 32/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	before := cpuTime()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			call()
		}
	})
	b.ReportMetric(float64((cpuTime()-before).Microseconds())/float64(b.N), "cpu-µs/op")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
