package xpdl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/expression"
)

// expressionText is the text of a condition or a parameter, which stands in the
// element itself or in a child.
func expressionText(e *element) string {
	return cmp.Or(e.find("Expression").text(), e.find("Xpression").text(), e.text())
}

func (r *reader) expression(e *element) *expression.Expression {
	return r.compile(e, expressionText(e))
}

// stated reads an expression that is an attribute of e in one version of XPDL
// and a child in another. It returns nil if there is none.
func (r *reader) stated(e *element, name string) *expression.Expression {
	if text := cmp.Or(expressionText(e.find(name)), e.attr(name)); text != "" {
		return r.compile(cmp.Or(e.find(name), e), text)
	}
	return nil
}

// language returns that of the expression in e, with the name that the file gives it.
func (r *reader) language(e *element) (_ expression.Language, script string, known bool) {
	script = cmp.Or(e.find("Expression").attr("ScriptType", "ScriptGrammar"), e.attr("ScriptType", "ScriptGrammar"), r.doc.script)
	if script == "" {
		return r.dialect.language, "", true
	}
	language, known := languages[strings.TrimPrefix(strings.ToLower(script[strings.LastIndex(script, "/")+1:]), "x-")]
	return language, script, known
}

// compile reads text that stands in e. After a problem it returns a constant,
// so that the same fault is not reported again as an absence.
func (r *reader) compile(e *element, text string) *expression.Expression {
	if e.name() != "Condition" && r.isVariable(text) {
		// An id such as unit-price is a variable, however a language would read it.
		return expression.Variable(text)
	}
	language, script, known := r.language(e)
	if !known {
		r.unsupported(e, "the expression language "+quote(script), "write the expression in JavaScript, Java or Python")
		return expression.Constant(data.Null)
	}
	return r.compileAs(e, text, language)
}

func (r *reader) compileAs(e *element, text string, language expression.Language) *expression.Expression {
	compiled, err := expression.Compile(text, language)
	if err != nil {
		r.errorf(e, "write one expression over the process's variables; an application can compute the rest", "%s %.80q: %v", e.name(), text, err)
		return expression.Constant(data.Null)
	}
	return compiled
}

// formula is for text that may as well be a literal. It returns nil unless the
// text is an expression over declared variables.
func (r *reader) formula(e *element, text string) *expression.Expression {
	if r.isVariable(text) {
		return expression.Variable(text)
	}
	language, _, _ := r.language(e)
	compiled, err := expression.Compile(text, language)
	if err != nil || slices.ContainsFunc(compiled.Names(), func(name string) bool { return !r.isVariable(name) }) {
		return nil
	}
	return compiled
}

func (r *reader) isVariable(name string) bool {
	return name != "" && (r.process.Field(name) != nil || r.local[name])
}

// whole reads an attribute that is a whole number, and gives zero if it is absent.
func (r *reader) whole(e *element, attribute string, least int) int {
	text, name := e.attr(attribute), attribute
	if e.name() == "ExtendedAttribute" {
		text, name = e.value(), e.attr("Name")
	} else if text == "" {
		return 0
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(n) < least {
		r.errorf(e, fmt.Sprintf("write a whole number of %d or more", least), "%s is %.80q", name, text)
		return 0
	}
	return int(n)
}

// switchedOn reads an extended attribute that is true or false.
func (r *reader) switchedOn(x *element) bool {
	on, err := strconv.ParseBool(strings.ToLower(x.value()))
	if x != nil && err != nil {
		r.errorf(x, "write true or false", "%s is %.80q", x.attr("Name"), x.value())
	}
	return on
}

// list splits text at its commas.
func list(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
