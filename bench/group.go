package main

import (
	"context"
	"sync"
)

// grouper gives a peer, and the floor, the grouped writes that wfmc has: two
// writers each take whatever is waiting, up to 512.
type grouper[T any] struct {
	waiting chan grouped[T]
	writers sync.WaitGroup
}

type grouped[T any] struct {
	item T
	done chan error
}

func newGrouper[T any](write func([]T) error) *grouper[T] {
	g := &grouper[T]{waiting: make(chan grouped[T], 4096)}
	for range 2 {
		g.writers.Go(func() {
			for first := range g.waiting {
				group, items := []grouped[T]{first}, []T{first.item}
				for more := true; more && len(group) < 512; {
					var next grouped[T]
					select {
					case next, more = <-g.waiting:
					default:
						more = false
					}
					if more {
						group, items = append(group, next), append(items, next.item)
					}
				}
				err := write(items)
				for _, member := range group {
					member.done <- err
				}
			}
		})
	}
	return g
}

func (g *grouper[T]) write(ctx context.Context, item T) error {
	done := make(chan error, 1)
	g.waiting <- grouped[T]{item, done}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *grouper[T]) close() {
	close(g.waiting)
	g.writers.Wait()
}
