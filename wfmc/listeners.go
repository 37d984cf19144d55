package wfmc

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wfmc-go/engine/internal/poll"
)

// topic is a requester's notifications, or an application's work.
type topic struct{ requester, application string }

// rota keeps, for each key, those who take turns at it.
type rota[K, V comparable] struct {
	mu      sync.Mutex
	members map[K][]V
}

func (r *rota[K, V]) add(member V, keys ...K) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members == nil {
		r.members = map[K][]V{}
	}
	for _, key := range keys {
		r.members[key] = append(r.members[key], member)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, key := range keys {
			if r.members[key] = slices.DeleteFunc(r.members[key], func(other V) bool { return other == member }); len(r.members[key]) == 0 {
				delete(r.members, key)
			}
		}
	}
}

func (r *rota[K, V]) next(key K) (member V, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	members := r.members[key]
	if len(members) == 0 {
		return member, false
	}
	member = members[0]
	members[copy(members, members[1:])] = member
	return member, true
}

// listeners are the loops on this node that poll for a topic.
type listeners struct{ rota[topic, *poll.Pace] }

func (l *listeners) listen(topics ...topic) (pace *poll.Pace, stop func()) {
	pace = poll.New()
	return pace, l.add(pace, topics...)
}

// nudge wakes one listener, and reports whether there is any.
func (l *listeners) nudge(t topic) bool {
	pace, ok := l.next(t)
	if ok {
		pace.Nudge()
	}
	return ok
}

func (l *listeners) nudgeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, paces := range l.members {
		paces[0].Nudge()
	}
}

// longPoll looks until it finds something, the wait is over, or the node closes.
func longPoll[T any](ctx context.Context, n *node, wait time.Duration, topics []topic, look func() ([]T, error)) ([]T, error) {
	pace, stop := n.listeners.listen(topics...)
	defer stop()
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(n.taking, cancel)()
	for {
		found, err := look()
		if len(found) > 0 || err != nil {
			return found, err
		}
		if waiting.Err() != nil || !pace.Wait(waiting.Done(), false) {
			return []T{}, ctx.Err()
		}
	}
}
