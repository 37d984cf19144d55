package expression

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wfmc-go/engine/data"
)

func isOrdering(relation string) bool {
	return relation != "<>" && (relation[0] == '<' || relation[0] == '>')
}

func isMembership(relation string) bool { return strings.HasSuffix(relation, "in") }

func (m *machine) relate(relation string, a, b data.Value) (holds bool, err error) {
	switch relation {
	case "==", "!=", "<>":
		holds, err = m.equal(a, b)
		return holds == (relation == "=="), err
	case "===", "!==", "is", "is not":
		holds, err = m.same(a, b)
		return holds == (relation == "===" || relation == "is"), err
	case "in", "not in":
		holds, err = m.contains(b, a)
		return holds == (relation == "in"), err
	}
	order, err := m.order(a, b)
	if order == 0 {
		return len(relation) == 2, err
	}
	return (order < 0) == (relation[0] == '<'), err
}

// equal is ==, on which the languages part ways when the kinds differ.
func (m *machine) equal(a, b data.Value) (bool, error) {
	switch {
	case a.Kind() == b.Kind() || a.IsNull() || b.IsNull():
		return m.same(a, b)
	case !m.loose():
		return false, mismatch("cannot compare %s with %s", a, b)
	case m.language == JavaScript && (isComposite(a) || isComposite(b)):
		return false, mismatch("cannot compare %s with %s", a, b)
	}
	x, errX := m.number(a)
	y, errY := m.number(b)
	return errX == nil && errY == nil && x.Cmp(y) == 0, nil
}

func isComposite(v data.Value) bool { return v.Kind() == data.Array || v.Kind() == data.Record }

// same is equality of content, and false across kinds.
func (m *machine) same(a, b data.Value) (bool, error) {
	switch kind := a.Kind(); {
	case a == b || kind != b.Kind() || kind == data.Boolean:
		return a == b, nil
	case !isComposite(a):
		order, err := m.order(a, b)
		return order == 0, err
	}
	if err := cmp.Or(m.charge(a), m.charge(b)); err != nil {
		return false, err
	}
	itemsA, _ := a.Items()
	itemsB, _ := b.Items()
	membersA, _ := a.Members()
	membersB, _ := b.Members()
	if len(itemsA) != len(itemsB) || len(membersA) != len(membersB) {
		return false, nil
	}
	for _, name := range slices.Sorted(maps.Keys(membersA)) { // sorted, so that the cost is repeatable
		if membersB[name].IsZero() {
			return false, nil
		}
		itemsA, itemsB = append(itemsA, membersA[name]), append(itemsB, membersB[name])
	}
	for i := range itemsA {
		if same, err := m.same(itemsA[i], itemsB[i]); !same || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (m *machine) order(a, b data.Value) (int, error) {
	switch x, y := a.Kind(), b.Kind(); {
	case x == data.String && y == data.String:
		s, _ := a.Text()
		t, _ := b.Text()
		if first, ok := data.Instant(s); ok {
			if second, ok := data.Instant(t); ok {
				return first.Compare(second), nil
			}
		}
		return strings.Compare(s, t), nil
	case x == data.Decimal && y == data.Decimal:
		return compareNumbers(a, b), nil
	case m.loose() && (x == data.Decimal || y == data.Decimal):
		first, second, err := m.numbers(a, b)
		if err == nil {
			return first.Cmp(second), nil
		}
		if !isKindError(err) {
			return 0, err
		}
	}
	return 0, mismatch("cannot order %s against %s", a, b)
}

func compareNumbers(a, b data.Value) int {
	const surelyInt64 = 18
	if s, t := a.String(), b.String(); max(len(s), len(t)) <= surelyInt64 && isInteger(a) && isInteger(b) {
		x, _ := strconv.ParseInt(s, 10, 64)
		y, _ := strconv.ParseInt(t, 10, 64)
		return cmp.Compare(x, y)
	}
	return decimal(a).Cmp(decimal(b))
}

// contains is the in operator: a list's item, a record's name or part of a string.
func (m *machine) contains(whole, part data.Value) (bool, error) {
	if name, ok := part.Text(); ok && whole.Kind() == data.Record {
		return !whole.Member(name).IsZero(), nil
	}
	at, err := m.index(whole, part)
	return at >= 0, err
}

// index is where part first occurs in a string or list, or -1.
func (m *machine) index(whole, part data.Value) (int, error) {
	s, isText := whole.Text()
	if t, ok := part.Text(); ok && isText {
		if before, _, found := strings.Cut(s, t); found {
			return m.characters(before), nil
		}
		return -1, nil
	}
	items, ok := whole.Items()
	if !ok {
		return -1, mismatch("cannot look for %s in %s", part, whole)
	}
	for i, item := range items {
		// Only Standard takes a mix of kinds for a fault; the others find no match.
		if m.language == Standard && item.Kind() != part.Kind() && !item.IsNull() && !part.IsNull() {
			return -1, mismatch("cannot compare %s with %s", part, item)
		}
		same, err := m.same(item, part)
		if err = cmp.Or(err, m.charge(part)); same || err != nil {
			return i, err
		}
	}
	return -1, nil
}
