package expression

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/wfmc-go/engine/data"
)

const (
	maxSource  = 64 << 10
	maxNesting = 200
	maxNodes   = 10_000
)

var javaPackage = regexp.MustCompile(`^javax?\.(lang|io|util|math|time|net|sql|text)\.`)

// Compile reads one expression. An error names the cause but not the source,
// which the caller adds along with its place in the definition.
func Compile(source string, language Language) (*Expression, error) {
	if !slices.Contains([]Language{Standard, JavaScript, Java, Python}, language) {
		return nil, fmt.Errorf("unknown expression language %q", language)
	}
	if len(source) > maxSource {
		return nil, fmt.Errorf("the expression is longer than %d KiB", maxSource>>10)
	}
	if err := data.CheckText(source); err != nil {
		return nil, err
	}
	s, err := respell(source, language)
	if err != nil {
		return nil, err
	}
	tree, err := parser.ParseWithConfig(s.text.String(), &conf.Config{MaxNodes: maxNodes})
	if err != nil {
		return nil, s.explain(err)
	}
	c := compiler{skeleton: s, Expression: &Expression{origin: origin{Source: source, Language: language}}}
	if c.root = c.build(tree.Node); c.err != nil {
		return nil, c.err
	}
	return c.Expression, nil
}

// explain restates the parser's error, which speaks of the skeleton, in the source's terms.
func (s *skeleton) explain(err error) error {
	if at, ok := errors.AsType[*file.Error](err); ok {
		if strings.Contains(at.Message, "maximum allowed") {
			return fmt.Errorf("the expression has more than %d parts", maxNodes)
		}
		if token := s.written[at.From]; token != "" && !strings.Contains(at.Message, "EOF") {
			return fmt.Errorf("unexpected %.40q", token)
		}
	}
	return errors.New("the expression is incomplete")
}

// compiler turns expr's tree into nodes, keeping the first fault.
type compiler struct {
	*skeleton
	*Expression
	err error
}

func (c *compiler) fail(format string, args ...any) *node {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return &node{form: constant, value: data.Null}
}

func (c *compiler) node(f form, operands ...ast.Node) *node {
	n := &node{form: f}
	for _, operand := range operands {
		n.operands = append(n.operands, c.build(operand))
	}
	return n
}

func (c *compiler) call(name string, f function, operands ...ast.Node) *node {
	if len(operands) < f.least || len(operands) > f.most {
		return c.fail("%s has the wrong number of arguments", name)
	}
	n := c.node(call, operands...)
	n.name, n.function = name, f
	return n
}

func (c *compiler) build(tree ast.Node) *node {
	switch t := tree.(type) {
	case *ast.IdentifierNode:
		a, ok := c.atoms[t.Value]
		switch {
		case !ok:
			return c.fail(`"not" needs parentheses here`)
		case !a.value.IsZero():
			return &node{form: constant, value: a.value}
		case !slices.Contains(c.names, a.name):
			c.names = append(c.names, a.name)
		}
		return &node{form: variable, name: a.name}
	case *ast.StringNode: // the name after a dot
		return &node{form: constant, value: data.Text(c.atoms[t.Value].name)}
	case *ast.MemberNode:
		switch path := c.path(t); {
		case path == "Boolean.TRUE" || path == "Boolean.FALSE":
			return &node{form: constant, value: data.Bool(path == "Boolean.TRUE")}
		case javaPackage.MatchString(path) || strings.HasPrefix(path, "Math."):
			return c.fail("%s is not available to expressions", path)
		}
		return c.node(member, t.Node, t.Property)
	case *ast.ArrayNode:
		return c.call("a list", function{0, maxNodes, makeList}, t.Nodes...)
	case *ast.UnaryNode:
		if c.written[t.Location().From] == "!" {
			return c.node(not, t.Node)
		}
		return c.call(t.Operator, signs[t.Operator], t.Node)
	case *ast.BinaryNode:
		return c.binary(t)
	case *ast.ConditionalNode:
		if w, ok := t.Exp1.(*ast.CallNode); ok && isMarker(w.Callee, "W") && len(w.Arguments) == 1 {
			n := c.node(choice, t.Cond, w.Arguments[0], t.Exp2)
			n.operands[0], n.operands[1] = n.operands[1], n.operands[0]
			return n
		}
		if t.Cond == t.Exp1 {
			return c.fail(`"?:" needs a value between its two signs`)
		}
		return c.node(choice, t.Cond, t.Exp1, t.Exp2)
	case *ast.CallNode:
		return c.invocation(t)
	}
	return c.fail("slices and record literals are not supported")
}

func (c *compiler) binary(t *ast.BinaryNode) *node {
	operator := c.written[t.Location().From]
	switch t.Operator {
	case "&&":
		return c.node(and, t.Left, t.Right)
	case "||":
		return c.node(or, t.Left, t.Right)
	case "==":
		n := c.node(not, t.Right)
		for left := t.Left; !isMarker(left, "N"); {
			outer, ok := left.(*ast.BinaryNode)
			if !ok || outer.Operator != "==" || !isMarker(outer.Right, "N") {
				return c.fail(`"not" needs parentheses here`)
			}
			n, left = &node{form: not, operands: []*node{n}}, outer.Left
		}
		return n
	case "..":
		n := c.node(comparison, t.Left, t.Right)
		n.relations = []string{operator}
		if _, grouped := t.Right.(*ast.CallNode); grouped && isMembership(operator) && c.origin.Language != Python && n.operands[1].form == constant {
			n.operands[1].value = data.List([]data.Value{n.operands[1].value}) // x in ('AB') is a list of one
		}
		left, ok := t.Left.(*ast.BinaryNode)
		switch inner := n.operands[0]; {
		case !ok || left.Operator != ".." || c.err != nil:
		case c.origin.Language == Python:
			n.operands, n.relations = append(inner.operands, n.operands[1]), append(inner.relations, operator)
		case !isOrdering(inner.relations[0]) || isOrdering(operator):
			return c.fail("a chained comparison such as a <= x <= b tests a range only in Python: write a <= x && x <= b")
		}
		return n
	}
	n := c.node(arithmetic, t.Left, t.Right)
	if n.name = operator; operator == "/" && c.origin.Language == Java {
		c.divisions = append(c.divisions, n)
	}
	return n
}

func (c *compiler) invocation(t *ast.CallNode) *node {
	if isMarker(t.Callee, "G") {
		if len(t.Arguments) == 1 {
			return c.build(t.Arguments[0])
		}
		return c.call("a list", function{2, maxNodes, makeList}, t.Arguments...) // x in (1, 2)
	}
	name := c.path(t.Callee)
	if f, ok := functions[name]; ok {
		return c.call(name, f, t.Arguments...)
	}
	if callee, ok := t.Callee.(*ast.MemberNode); ok && !strings.HasPrefix(name, "Math.") {
		name = c.path(callee.Property)
		if f, ok := methods[name]; ok {
			return c.call(name, f, append([]ast.Node{callee.Node}, t.Arguments...)...)
		}
	}
	if name == "attribute" || name == "search" {
		return c.fail("%s() is a Perl template's, which is not supported: write the variable's name, and contains() to search it", name)
	}
	return c.fail("the function %s() is not available to expressions", name)
}

// path spells a short dotted name without the packages Java's types may carry,
// and is empty for anything else.
func (c *compiler) path(tree ast.Node) string {
	const longest = 8
	path := ""
	for range longest {
		switch t := tree.(type) {
		case *ast.StringNode:
			return c.atoms[t.Value].name
		case *ast.IdentifierNode:
			return strings.TrimPrefix(strings.TrimPrefix(c.atoms[t.Value].name+path, "java.lang."), "java.math.")
		case *ast.MemberNode:
			property, ok := t.Property.(*ast.StringNode)
			if !ok {
				return ""
			}
			tree, path = t.Node, "."+c.atoms[property.Value].name+path
		}
	}
	return ""
}

func isMarker(tree ast.Node, marker string) bool {
	id, ok := tree.(*ast.IdentifierNode)
	return ok && id.Value == marker
}
