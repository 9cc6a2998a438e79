package shell

import (
	"strings"
	"sync"
	"time"

	"actionplane/internal/provider"
)

const (
	// every is the least time between reports. A program that ends sooner sends none.
	every = 100 * time.Millisecond
	// reportSize leaves room for a mark in the 4 KiB that the chain passes on.
	reportSize = 4000
)

// progress passes on a program's latest output, from both streams. It is nil if nobody listens.
type progress struct {
	report func(provider.Progress)

	mu      sync.Mutex
	pending excerpt
	timer   *time.Timer
	// streaming is set from the first report on.
	streaming bool
}

func newProgress(report func(provider.Progress)) *progress {
	if report == nil {
		return nil
	}
	return &progress{report: report, pending: excerpt{tailSize: reportSize}}
}

func (p *progress) add(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending.total == 0 && len(data) > 0 {
		p.timer = time.AfterFunc(every, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.flush()
		})
	}
	p.pending.add(data)
}

func (p *progress) flush() {
	if p.pending.total > 0 {
		text, _ := p.pending.text()
		p.report(provider.Progress{Message: strings.ToValidUTF8(text, "\uFFFD")})
		p.pending, p.streaming = excerpt{tailSize: reportSize}, true
	}
}

// end completes a stream that has begun. Nothing is reported afterwards.
func (p *progress) end() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.streaming {
		p.flush()
	}
	p.pending = excerpt{}
}
