package chain

import (
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"
)

// limits has a token bucket for each actor, so that no caller can starve another.
type limits struct{ buckets sync.Map }

// allow takes one of an actor's calls for this second.
func (l *limits) allow(actor string, perSecond int, now time.Time) bool {
	bucket, ok := l.buckets.Load(actor)
	if !ok || bucket.(*rate.Limiter).Burst() != perSecond {
		bucket = rate.NewLimiter(rate.Limit(perSecond), perSecond)
		l.buckets.Store(actor, bucket)
	}
	return bucket.(*rate.Limiter).AllowN(now, 1)
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
