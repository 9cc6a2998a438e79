//go:build unix

package event_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"actionplane/internal/event"
)

func cpu() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCalls gives the whole process's CPU time for a write, with 32 callers.
func BenchmarkCalls(b *testing.B) {
	for _, c := range []struct {
		name                       string
		elsewhere, stalled, active int
	}{{"never read", 0, 0, 0}, {"1 elsewhere", 1, 0, 0}, {"1000 elsewhere", 1000, 0, 0}, {"1000 stalled", 0, 1000, 0}, {"1 following", 0, 0, 1}, {"100 following", 0, 0, 100}} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b)
			id, other := r.task(), r.task()
			ctx, cancel := context.WithCancel(b.Context())
			var readers, callers sync.WaitGroup
			for i := range c.elsewhere + c.stalled + c.active {
				q := event.Query{TaskID: id}
				if c.elsewhere > 0 {
					q.TaskID = other
				}
				reader := must(r.Events.Open(ctx, operator, q))
				readers.Go(func() {
					for err := error(nil); err == nil && i >= c.stalled; {
						_, err = reader.Next(ctx)
					}
				})
			}
			var calls atomic.Int64
			began := cpu()
			for range 32 {
				callers.Go(func() {
					for n := calls.Add(1); n <= int64(b.N); n = calls.Add(1) {
						r.pay(id, "2."+strconv.FormatInt(n, 10)+"1")
					}
				})
			}
			if callers.Wait(); c.elsewhere+c.stalled+c.active > 0 {
				r.indexed(2 * b.N)
			}
			b.ReportMetric(float64((cpu()-began).Microseconds())/float64(b.N), "cpu-µs/op")
			cancel()
			readers.Wait()
		})
	}
}

// BenchmarkFirstRead gives the wait of a plane's first reader, of a new task, after b.N actions.
func BenchmarkFirstRead(b *testing.B) {
	r := newRig(b)
	old := r.task()
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Go(func() {
			for n := caller; n < b.N; n += 32 {
				r.pay(old, "2."+strconv.Itoa(n)+"1")
			}
		})
	}
	callers.Wait()
	id := r.task()
	r.pay(id, "2")
	began := time.Now()
	r.read(operator, event.Query{TaskID: id})
	b.ReportMetric(time.Since(began).Seconds()*1000, "ms/read")
}
