package wfmc

import (
	"cmp"
	"strconv"
)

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

// number reads a cursor that is a number.
func (p Page) number(ifNone int64) (int64, error) {
	if p.After == "" {
		return ifNone, nil
	}
	n, err := strconv.ParseInt(p.After, 10, 64)
	if err != nil {
		return 0, p.badCursor()
	}
	return n, nil
}

func each[S, T any](items []S, convert func(S) T) (converted []T) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// listOf takes up to one item more than the limit: that one shows there is a next page.
func listOf[T any](items []T, page Page, cursor func(T) string) List[T] {
	if limit := page.limit(); len(items) > limit {
		return List[T]{Items: items[:limit], Next: cursor(items[limit-1])}
	}
	return List[T]{Items: append([]T{}, items...)}
}
