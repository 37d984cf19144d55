// Package ordered has a map for the members of a process tree, whose numbers count up.
package ordered

import (
	"iter"
	"slices"
)

// Map is a sorted list. It is small for the one or two members that most trees have
// at a time, and quick for many if they come mostly in order. The zero Map is empty.
type Map[V any] struct {
	// A deleted entry stays, with no value, until half are such.
	entries []entry[V]
	deleted int
}

type entry[V any] struct {
	number uint32
	value  *V
}

func (m *Map[V]) search(number uint32) (i int, found bool) {
	for end := len(m.entries); i < end; {
		if middle := (i + end) / 2; m.entries[middle].number < number {
			i = middle + 1
		} else {
			end = middle
		}
	}
	return i, i < len(m.entries) && m.entries[i].number == number
}

// Len counts the values.
func (m *Map[V]) Len() int { return len(m.entries) - m.deleted }

// Get returns nil for a number that has no value.
func (m *Map[V]) Get(number uint32) *V {
	if i, found := m.search(number); found {
		return m.entries[i].value
	}
	return nil
}

// Put sets a value, which must not be nil.
func (m *Map[V]) Put(number uint32, value *V) {
	i, found := m.search(number)
	if !found {
		m.entries = slices.Insert(m.entries, i, entry[V]{number: number})
	} else if m.entries[i].value == nil {
		m.deleted--
	}
	m.entries[i].value = value
}

// Delete removes a number's value, if it has one.
func (m *Map[V]) Delete(number uint32) {
	i, found := m.search(number)
	if !found || m.entries[i].value == nil {
		return
	}
	m.entries[i].value = nil
	if m.deleted++; 2*m.deleted >= len(m.entries) {
		m.entries, m.deleted = slices.DeleteFunc(m.entries, func(e entry[V]) bool { return e.value == nil }), 0
	}
}

// Values returns a copy of the values, lowest number first.
func (m *Map[V]) Values() []*V {
	return slices.AppendSeq(slices.Grow([]*V(nil), m.Len()), m.All())
}

// All gives the values, lowest number first. The map must not change meanwhile.
func (m *Map[V]) All() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for _, e := range m.entries {
			if e.value != nil && !yield(e.value) {
				return
			}
		}
	}
}
