package wfmc

import "cmp"

// Page asks for part of a list. Its zero value is the first hundred items.
type Page struct {
	// After is the Next of the page before.
	After string
	// Limit is at most 10,000.
	Limit int
}

// List is one page of items.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is empty on the last page.
	Next string `json:"next"`
}

func (p Page) limit() int { return min(cmp.Or(max(p.Limit, 0), 100), 10_000) }

func (p Page) badCursor() error {
	return ErrInvalidData.Errorf("%q is not a cursor of this list", p.After)
}

// listOf takes up to one item more than the limit: that one shows there is a next page.
func listOf[T any](items []T, page Page, cursor func(T) string) List[T] {
	if limit := page.limit(); len(items) > limit {
		return List[T]{Items: items[:limit], Next: cursor(items[limit-1])}
	}
	return List[T]{Items: append([]T{}, items...)}
}
