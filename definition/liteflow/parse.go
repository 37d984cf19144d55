package liteflow

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// maxDepth bounds how deep rules nest, sub-chains and variables included.
const maxDepth = 200

// item is an expression. A modifier is an item whose subject is what it follows.
type item struct {
	kind    itemKind
	text    string
	args    []*item
	subject *item
	// line counts from zero in the chain's text.
	line int
}

type itemKind int

const (
	name itemKind = iota
	quoted
	number
	call
	modifier
)

// lineError is a fault at a line of a chain's text.
type lineError struct {
	line int
	error
}

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

var (
	skipped = regexp.MustCompile(`^(?s:[\s\pZ]+|/\*.*?\*/|//[^\n]*)*`)
	token   = regexp.MustCompile(`^(?s:[\pL_$][\pL\pN_$]*|-?\d+(?:\.\d+)?[fFdDlL]?|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.)`)
	escapes = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\t`, "\t", `\r`, "\r")
)

type parser struct {
	rest, token string
	line, next  int
	variables   map[string]*item
}

// parse returns the last statement of a chain, with its variables filled in, and
// the statements before it that have no effect.
func parse(text string) (body *item, ignored []*item, err error) {
	p := &parser{rest: text, variables: map[string]*item{}}
	for p.advance(); p.token != ""; {
		if p.take(";") {
			continue
		}
		if body != nil {
			ignored = append(ignored, body)
		}
		first := p.token
		if body, err = p.expression(0); err == nil && isName(first) && p.take("=") {
			body = nil
			p.variables[first], err = p.expression(0)
		}
		if err == nil && p.token != "" && p.token != ";" {
			err = p.unexpected(`";"`)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if body == nil {
		return nil, nil, errorAt(0, "there is nothing to run")
	}
	return body, ignored, nil
}

func (p *parser) advance() {
	space := skipped.FindString(p.rest)
	p.token = token.FindString(p.rest[len(space):])
	p.rest = p.rest[len(space)+len(p.token):]
	p.line = p.next + strings.Count(space, "\n")
	p.next = p.line + strings.Count(p.token, "\n")
}

func (p *parser) take(token string) bool {
	if p.token != token {
		return false
	}
	p.advance()
	return true
}

func (p *parser) unexpected(wanted string) error {
	switch p.token {
	case "":
		return errorAt(p.line, "the text ends where %s should come", wanted)
	case `"`, `'`:
		return errorAt(p.line, "a string is not closed")
	case "-":
		return errorAt(p.line, `a name cannot have "-"; write node("a-b")`)
	}
	return errorAt(p.line, "found %.40q where %s should come", p.token, wanted)
}

func isName(token string) bool {
	return strings.IndexFunc(token, func(r rune) bool { return unicode.IsLetter(r) || r == '_' || r == '$' }) == 0
}

func (p *parser) expression(depth int) (it *item, err error) {
	it = &item{text: p.token, line: p.line}
	switch text := p.token; {
	case depth > maxDepth:
		return nil, errorAt(p.line, "the rule is nested past the limit of %d", maxDepth)
	case len(text) > 1 && (text[0] == '"' || text[0] == '\''):
		it.kind, it.text = quoted, escapes.Replace(text[1:len(text)-1])
	case strings.IndexAny(strings.TrimPrefix(text, "-"), "0123456789") == 0:
		it.kind, it.text = number, strings.TrimRight(text, "fFdDlL")
	case !isName(text):
		return nil, p.unexpected("a node, an operator or a value")
	}
	if p.advance(); it.kind == name && p.token == "(" {
		it.kind = call
		it.args, err = p.arguments(depth)
	} else if value := p.variables[it.text]; it.kind == name && value != nil {
		it = value
	}
	for err == nil && p.take(".") {
		if !isName(p.token) {
			return nil, p.unexpected("a modifier")
		}
		it = &item{kind: modifier, text: p.token, subject: it, line: p.line}
		p.advance()
		it.args, err = p.arguments(depth)
	}
	return it, err
}

func (p *parser) arguments(depth int) (args []*item, err error) {
	if !p.take("(") {
		return nil, p.unexpected(`"("`)
	}
	for !p.take(")") {
		if args != nil && !p.take(",") {
			return nil, p.unexpected(`"," or ")"`)
		}
		arg, err := p.expression(depth + 1)
		if err != nil {
			return nil, err
		}
		args = append(args, arg)
	}
	return args, nil
}
