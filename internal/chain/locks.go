package chain

import (
	"context"
	"sync"

	"actionplane/internal/action"
)

// object names what a write works on. The zero object is never locked.
type object struct{ tenant, id string }

func objectOf(a *action.Action) object {
	if a.Effect == action.Read || a.Resource.ID == "" {
		return object{}
	}
	return object{a.Actor.Tenant, a.Resource.ID}
}

// locks has writes to one object run one at a time, in the order that they came.
type locks struct {
	mu   sync.Mutex
	held map[object]*lock
}

type lock struct {
	turn  chan struct{} // full while held
	users int
}

// join returns an object's lock, and what to call when done with it.
func (l *locks) join(o object) (turn chan struct{}, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[object]*lock{}
	}
	one := l.held[o]
	if one == nil {
		one = &lock{turn: make(chan struct{}, 1)}
		l.held[o] = one
	}
	one.users++
	return one.turn, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if one.users--; one.users == 0 {
			delete(l.held, o)
		}
	}
}

func (l *locks) lock(ctx context.Context, o object) (unlock func(), err error) {
	if o == (object{}) {
		return func() {}, nil
	}
	turn, leave := l.join(o)
	unlock = func() { <-turn; leave() }
	select {
	case turn <- struct{}{}:
		return unlock, nil
	default:
	}
	select {
	case turn <- struct{}{}:
		return unlock, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}

// noWait has ended, so that lock gives up at once.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (l *locks) tryLock(o object) (unlock func(), ok bool) {
	unlock, err := l.lock(noWait, o)
	return unlock, err == nil
}
