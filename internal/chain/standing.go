package chain

import (
	"slices"
	"sync"
	"sync/atomic"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/store"
)

// standing is a list of what stays in force until it is ended. Every call reads
// it, so it is kept in memory as well as in the store.
type standing[T interface{ Key() string }] struct {
	store *store.Store
	kind  audit.Kind
	mu    sync.Mutex // for writers
	items atomic.Pointer[[]T]
}

func (s *standing[T]) load(from *store.Store, kind audit.Kind) error {
	items, err := store.Standing[T](from, kind)
	s.store, s.kind = from, kind
	s.items.Store(&items)
	return err
}

// all returns the items, oldest first. The caller does not change the list.
func (s *standing[T]) all() []T { return *s.items.Load() }

// put brings an item into force, in place of any with its key.
func (s *standing[T]) put(item T, tenant string, by *action.Actor) error {
	return s.change(item.Key(), []T{item}, audit.Event{Tenant: tenant, By: by, Detail: map[string]string{"change": "made"}})
}

// end takes an item out of force.
func (s *standing[T]) end(key, tenant string, by *action.Actor, why string) error {
	return s.change(key, nil, audit.Event{Tenant: tenant, By: by, Detail: map[string]string{"change": why}})
}

func (s *standing[T]) change(key string, with []T, event audit.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var record any
	if with != nil {
		record = with[0]
	}
	event.Kind, event.Detail["id"] = s.kind, key
	if err := s.store.Stand(key, record, event); err != nil {
		return err
	}
	items := append(slices.DeleteFunc(slices.Clone(s.all()), func(other T) bool { return other.Key() == key }), with...)
	s.items.Store(&items)
	return nil
}
