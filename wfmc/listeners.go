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

// listeners are the loops on this node that poll for a topic.
type listeners struct {
	mu    sync.Mutex
	paces map[topic][]*poll.Pace
}

func (l *listeners) listen(topics ...topic) (pace *poll.Pace, stop func()) {
	pace = poll.New()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.paces == nil {
		l.paces = map[topic][]*poll.Pace{}
	}
	for _, t := range topics {
		l.paces[t] = append(l.paces[t], pace)
	}
	return pace, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, t := range topics {
			if l.paces[t] = slices.DeleteFunc(l.paces[t], func(p *poll.Pace) bool { return p == pace }); len(l.paces[t]) == 0 {
				delete(l.paces, t)
			}
		}
	}
}

// nudge wakes one listener, each in its turn, and reports whether there is any.
func (l *listeners) nudge(t topic) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	paces := l.paces[t]
	if len(paces) == 0 {
		return false
	}
	first := paces[0]
	first.Nudge()
	paces[copy(paces, paces[1:])] = first
	return true
}

func (l *listeners) nudgeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, paces := range l.paces {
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
