package expression

import (
	"fmt"
	"strconv"

	"github.com/wfmc-go/engine/data"
)

// maxWork bounds the bytes of all the values that one evaluation handles. Each
// node runs at most once, in time proportional to its operands, so this bounds
// time and memory alike, and the same data always gives the same outcome.
const maxWork = 16 * data.MaxSize

var errTooCostly = fmt.Errorf("the expression handles more than %d MiB of data", maxWork>>20)

// machine is one evaluation.
type machine struct {
	language  Language
	variables Variables
	work      int
}

// kindError is a fault that any values of the same kinds would cause, which is
// what lets Check find it early.
type kindError struct{ error }

func mismatch(format string, values ...data.Value) error {
	names := make([]any, len(values))
	for i, v := range values {
		names[i] = kindNames[v.Kind()]
	}
	return kindError{fmt.Errorf(format, names...)}
}

var kindNames = map[data.Kind]string{
	data.Any: "null", data.String: "a string", data.Decimal: "a number",
	data.Boolean: "a boolean", data.Record: "a record", data.Array: "a list",
}

func (m *machine) charge(v data.Value) error {
	if m.work += len(v.String()); m.work > maxWork {
		return errTooCostly
	}
	return nil
}

func (m *machine) eval(n *node) (data.Value, error) {
	v, err := m.find(n)
	if err == nil && v.IsZero() {
		err = &UnsetError{Name: m.unsetName(n)}
	}
	return v, err
}

// find is eval, but gives the unset value for a variable or member that has none.
func (m *machine) find(n *node) (data.Value, error) {
	v, err := m.compute(n)
	if err == nil {
		err = m.charge(v)
	}
	if err != nil {
		return data.Value{}, err
	}
	return v, nil
}

// unsetName names the variable if that is unset, and else the path into it.
func (m *machine) unsetName(n *node) string {
	path := ""
	for ; n.form == member; n = n.operands[0] {
		key, _ := m.find(n.operands[1]) // it has just been evaluated without fault
		if name, ok := key.Text(); ok {
			path = fmt.Sprintf(".%.80s%s", name, path)
		} else {
			path = fmt.Sprintf("[%.80s]%s", key, path)
		}
	}
	if n.form != variable {
		return "(…)" + path
	}
	if v, _ := m.compute(n); v.IsZero() {
		return n.name
	}
	return n.name + path
}

func (m *machine) compute(n *node) (data.Value, error) {
	switch n.form {
	case constant:
		return n.value, nil
	case variable:
		if m.variables != nil {
			if v, ok := m.variables.Lookup(n.name); ok {
				return v, nil
			}
		}
		return data.Value{}, nil
	case member:
		owner, err := m.find(n.operands[0])
		if err != nil {
			return owner, err
		}
		key, err := m.eval(n.operands[1])
		if err != nil {
			return key, err
		}
		return m.member(owner, key)
	case comparison:
		holds, err := m.chain(n)
		return data.Bool(holds), err
	case and, or, not, choice:
		return m.branch(n)
	}
	values := make([]data.Value, len(n.operands))
	for i, operand := range n.operands {
		var err error
		if values[i], err = m.eval(operand); err != nil {
			return data.Value{}, err
		}
	}
	return m.apply(n, values)
}

// apply runs arithmetic or a call on its operands' values.
func (m *machine) apply(n *node, values []data.Value) (data.Value, error) {
	if n.form == arithmetic {
		return m.calculate(n, values[0], values[1])
	}
	v, err := n.function.run(m, values)
	if err != nil {
		return v, fmt.Errorf("%s: %w", n.name, err)
	}
	return v, nil
}

// branch evaluates only the operands that decide the result.
func (m *machine) branch(n *node) (data.Value, error) {
	first, holds, err := m.test(n.operands[0])
	switch {
	case err != nil:
		return first, err
	case n.form == not:
		return data.Bool(!holds), nil
	case n.form == choice && holds:
		return m.eval(n.operands[1])
	case n.form == choice:
		return m.eval(n.operands[2])
	case holds == (n.form == or):
		return first, nil
	}
	second, _, err := m.test(n.operands[1])
	return second, err
}

// test also returns what && and || give for this operand: the operand itself
// in JavaScript and Python, and a boolean elsewhere.
func (m *machine) test(n *node) (data.Value, bool, error) {
	v, err := m.eval(n)
	if err != nil {
		return v, false, err
	}
	holds, err := m.truth(n, v)
	if !m.loose() {
		v = data.Bool(holds)
	}
	return v, holds, err
}

func (m *machine) loose() bool { return m.language == JavaScript || m.language == Python }

func (m *machine) truth(n *node, v data.Value) (bool, error) {
	if m.loose() || v.Kind() == data.Boolean || n.value == data.Int(0) || n.value == data.Int(1) {
		return m.truthy(v), nil
	}
	return false, mismatch("a test needs a boolean, not %s", v)
}

func (m *machine) truthy(v data.Value) bool {
	switch v.String() {
	case "false", "null", `""`:
		return false
	case "[]", "{}":
		return m.language == JavaScript
	}
	return v.Kind() != data.Decimal || !decimal(v).IsZero()
}

func (m *machine) chain(n *node) (bool, error) {
	left, err := m.comparand(n, 0)
	if err != nil {
		return false, err
	}
	for i, relation := range n.relations {
		right, err := m.comparand(n, i+1)
		if err != nil {
			return false, err
		}
		if holds, err := m.relate(relation, left, right); err != nil || !holds {
			return false, err
		}
		left = right
	}
	return true, nil
}

// comparand lets unset count as null where it is compared with the literal null alone.
func (m *machine) comparand(n *node, i int) (data.Value, error) {
	if len(n.relations) > 1 || !n.operands[1-i].value.IsNull() || isOrdering(n.relations[0]) || isMembership(n.relations[0]) {
		return m.eval(n.operands[i])
	}
	v, err := m.find(n.operands[i])
	if v.IsZero() {
		v = data.Null
	}
	return v, err
}

// member gives the unset value where owner has no such part.
func (m *machine) member(owner, key data.Value) (data.Value, error) {
	name, named := key.Text()
	switch kind := owner.Kind(); {
	case kind == data.Any:
		return data.Value{}, nil
	case kind == data.Record && named:
		return owner.Member(name), nil
	case name == "length":
		return length(m, []data.Value{owner})
	case kind != data.Array || key.Kind() != data.Decimal:
		return data.Value{}, fmt.Errorf("%w %.80s", mismatch("%s has no member", owner), key)
	}
	items, _ := owner.Items()
	i, err := strconv.Atoi(key.String())
	if err != nil {
		return data.Value{}, fmt.Errorf("%.80s is not a position in a list", key)
	}
	if i < 0 && m.language == Python {
		i += len(items)
	}
	if i < 0 || i >= len(items) {
		return data.Value{}, nil
	}
	return items[i], nil
}
