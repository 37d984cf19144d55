package expression

import (
	"errors"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/data"
)

// Check reports a fault that the variables' types make certain, such as ordering
// a boolean against a string. Variables missing from types may hold anything.
//
// It also notes which of Java's divisions have an operand declared decimal, so
// that a decimal holding 7 halves to 3.5. That is kept in the stored form.
func (e *Expression) Check(types map[string]data.Type) error {
	c := checker{machine: machine{language: e.origin.Language}, types: types}
	c.infer(e.root)
	return c.fault
}

// checker runs the real operations on a sample of each type, so that it cannot
// disagree with evaluation.
type checker struct {
	machine
	types map[string]data.Type
	fault error
}

func isKindError(err error) bool { return errors.As(err, new(kindError)) }

// samples has no entry for Any, whose sample is the unset value.
var samples = func() map[data.Kind]data.Value {
	samples := map[data.Kind]data.Value{}
	for kind, text := range map[data.Kind]string{
		data.Integer: `1`, data.Decimal: `1.5`, data.Boolean: `true`, data.Record: `{}`, data.Array: `[]`,
		data.String: `"1"`, data.Enum: `"1"`, data.Date: `"1"`, data.DateTime: `"1"`, data.Time: `"1"`,
	} {
		samples[kind], _ = data.Parse([]byte(text))
	}
	return samples
}()

func typeOf(v data.Value) data.Type {
	if v.Kind() == data.Decimal && isInteger(v) {
		return data.Type{Kind: data.Integer}
	}
	return data.Type{Kind: v.Kind()}
}

func (c *checker) note(_ any, err error) {
	if c.fault == nil && isKindError(err) {
		c.fault = err
	}
}

func (c *checker) infer(n *node) data.Type {
	types, values := make([]data.Type, len(n.operands)), make([]data.Value, len(n.operands))
	for i, operand := range n.operands {
		types[i] = c.infer(operand)
		if values[i] = samples[types[i].Kind]; operand.form == constant {
			values[i] = operand.value
		}
	}
	switch n.form {
	case constant:
		return typeOf(n.value)
	case variable:
		return c.types[n.name]
	case member:
		return c.part(types[0], values[0], n.operands[1].value)
	case comparison:
		for i, relation := range n.relations {
			if !values[i].IsZero() && !values[i+1].IsZero() {
				c.note(c.relate(relation, values[i], values[i+1]))
			}
		}
		return data.Type{Kind: data.Boolean}
	case and, or, not, choice:
		for i, operand := range n.operands {
			if !values[i].IsZero() && (i == 0 || n.form != choice) {
				c.note(c.truth(operand, values[i]))
			}
		}
		if n.form == not || n.form != choice && !c.loose() {
			return data.Type{Kind: data.Boolean}
		}
		return either(types[len(types)-2].Kind, types[len(types)-1].Kind)
	}
	hasDecimal := slices.Contains(values, samples[data.Decimal])
	if n.name == "/" && c.language == Java && hasDecimal {
		n.fractional.Store(true)
	}
	if slices.Contains(values, data.Value{}) {
		return data.Type{}
	}
	result, err := c.apply(n, values)
	if c.note(result, err); err != nil {
		return data.Type{}
	}
	if hasDecimal && (strings.HasSuffix(n.name, "min") || strings.HasSuffix(n.name, "max")) {
		return either(data.Decimal, typeOf(result).Kind)
	}
	return typeOf(result)
}

// either is the type of a value that may be of kind a or of kind b.
func either(a, b data.Kind) data.Type {
	switch {
	case a == b:
		return data.Type{Kind: a}
	case samples[a].Kind() == data.Decimal && samples[b].Kind() == data.Decimal:
		return data.Type{Kind: data.Decimal}
	}
	return data.Type{}
}

// part is the type of a member or item. The key is unset unless it is a literal.
func (c *checker) part(owner data.Type, sample, key data.Value) data.Type {
	name, named := key.Text()
	for _, m := range owner.Members {
		if named && m.Name == name {
			return m.Type
		}
	}
	if owner.Element != nil && key.Kind() == data.Decimal {
		return *owner.Element
	}
	if sample.IsZero() || key.IsZero() {
		return data.Type{}
	}
	result, err := c.member(sample, key)
	if c.note(result, err); err != nil {
		return data.Type{}
	}
	return typeOf(result)
}
