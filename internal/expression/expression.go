// Package expression owns the conditions and computed values of a definition.
//
// The spellings of JavaScript, Java and Python are rewritten for expr-lang/expr
// to parse, and its tree is evaluated here in exact decimals. Evaluation has no
// clock, loop or access to Go values, and its cost is bounded. The caller runs
// Check on each expression before storing it, and treats an error from Eval or
// Test as a fault, never as false.
package expression

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/wfmc-go/engine/data"
)

// Language decides what a spelling means where the languages disagree. Its text
// is part of the stored format.
type Language string

// Standard serves definitions that declare no language, and coerces nothing.
const (
	Standard   Language = ""
	JavaScript Language = "javascript"
	Java       Language = "java"
	Python     Language = "python"
)

// Variables gives an expression its data.
type Variables interface {
	Lookup(name string) (data.Value, bool)
}

// UnsetError reports the use of a variable, or a part of one, that has no value.
type UnsetError struct{ Name string }

func (e *UnsetError) Error() string { return fmt.Sprintf("variable %q is not set", e.Name) }

// Expression is compiled source. It is safe for concurrent use.
type Expression struct {
	origin    origin
	root      *node
	names     []string
	divisions []*node
}

// origin is the stored form. One of Source, Constant and Variable is present.
type origin struct {
	Source   string     `json:"source,omitempty"`
	Language Language   `json:"language,omitempty"`
	Constant data.Value `json:"constant,omitzero"`
	Variable *string    `json:"variable,omitempty"`
	// Fractional counts off the divisions that Check found to be of decimals.
	Fractional []int `json:"fractional,omitempty"`
}

// form is what a node does with its operands.
type form uint8

const (
	constant   form = iota
	variable        // name
	member          // operands[0][operands[1]]
	and             // operands[0] && operands[1]
	or              // operands[0] || operands[1]
	not             // !operands[0]
	choice          // operands[0] ? operands[1] : operands[2]
	comparison      // operands[i] relations[i] operands[i+1], for every i
	arithmetic      // operands[0] name operands[1]
	call            // function(operands...)
)

type node struct {
	form      form
	name      string
	value     data.Value
	operands  []*node
	relations []string
	function  function
	// fractional marks a Java division that does not truncate, because an
	// operand is declared decimal even if it holds a whole number.
	fractional atomic.Bool
}

// Constant returns an expression that always gives v, or null if v is unset.
func Constant(v data.Value) *Expression {
	if v.IsZero() {
		v = data.Null
	}
	return &Expression{origin: origin{Constant: v}, root: &node{form: constant, value: v}}
}

// Variable returns an expression that reads one variable, whatever its name.
func Variable(name string) *Expression {
	return &Expression{origin: origin{Variable: &name}, root: &node{form: variable, name: name}, names: []string{name}}
}

// Eval computes the expression's value, which is never unset.
func (e *Expression) Eval(variables Variables) (data.Value, error) {
	m := machine{language: e.origin.Language, variables: variables}
	return m.eval(e.root)
}

// Test evaluates the expression as a condition.
func (e *Expression) Test(variables Variables) (bool, error) {
	m := machine{language: e.origin.Language, variables: variables}
	_, holds, err := m.test(e.root)
	return holds, err
}

// Names returns the variables used, each once, in the order they are written.
func (e *Expression) Names() []string { return slices.Clone(e.names) }

// Variable returns the name if the expression is one plain variable.
func (e *Expression) Variable() (string, bool) {
	if e.root.form != variable {
		return "", false
	}
	return e.root.name, true
}

// String returns the source.
func (e *Expression) String() string {
	if e.origin.Variable != nil {
		return *e.origin.Variable
	}
	return e.origin.Source + e.origin.Constant.String()
}

// MarshalJSON writes the source and its language.
func (e *Expression) MarshalJSON() ([]byte, error) {
	stored := e.origin
	for i, division := range e.divisions {
		if division.fractional.Load() {
			stored.Fractional = append(stored.Fractional, i)
		}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON compiles the stored source again.
func (e *Expression) UnmarshalJSON(text []byte) error {
	var stored origin
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	switch {
	case stored.Variable != nil:
		*e = *Variable(*stored.Variable)
	case !stored.Constant.IsZero():
		*e = *Constant(stored.Constant)
	default:
		compiled, err := Compile(stored.Source, stored.Language)
		if err != nil {
			return err
		}
		for i, division := range compiled.divisions {
			division.fractional.Store(slices.Contains(stored.Fractional, i))
		}
		*e = *compiled
	}
	return nil
}
