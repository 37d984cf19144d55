package xpdl

import (
	"regexp"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/internal/expression"
)

// dialect is what one producer means by the XML that all of them share.
type dialect struct {
	name       string
	recognises func(evidence) bool

	// split and join hold where an activity states none.
	split, join gate
	no          noRule
	entry       entryRule

	// language holds where neither the expression nor its package names one.
	language expression.Language

	// deadlineUnit is that of a deadline's bare number, in place of DurationUnit.
	deadlineUnit string

	asyncDeadlines bool // a deadline that does not say otherwise leaves its activity open
	defaults       bool // a variable with no initial value starts as "", 0 or false
	andAdapts      bool // in XPDL 1.0, an AND join awaits only the branches that were started
	untyped        bool // a variable holds any value, whatever type it declares
	hooks          bool // Bonita's extended attributes apply, and an XOR join cancels the other branches
	services       bool // tools call undeclared services, whose results become variables
}

// dialects is tried in order. Zope and OFBiz files are drawn in Shark's editor,
// so Shark comes after them.
var dialects = []dialect{
	{
		name: "bonita", split: parallel, join: parallel, no: personByMode, entry: everySource,
		language: expression.Java, deadlineUnit: "ms", hooks: true,
		recognises: func(e evidence) bool { return e.madeBy("bonita", "proed") },
	},
	{
		name: "ofbiz", split: parallel, join: parallel, no: personByMode, entry: firstListed,
		language: expression.Java, services: true,
		recognises: func(e evidence) bool { return e.madeBy("ofbiz") && !e.toolAgents },
	},
	{
		name: "zope", split: exclusive, join: exclusive, no: personByMode, entry: everySource,
		language: expression.Python, untyped: true,
		recognises: func(e evidence) bool { return e.madeBy("shoobx", "zope") || e.jawe() && e.python },
	},
	{
		name: "shark", split: exclusive, join: exclusive, no: personAlways, entry: everySource,
		language: expression.JavaScript, asyncDeadlines: true, defaults: true, recognises: evidence.jawe,
	},
	{
		name: "standard", split: inclusive, join: exclusive, no: personByPerformer, entry: markedStarts,
		language: expression.Standard, andAdapts: true,
		recognises: func(evidence) bool { return true },
	},
}

// Dialects names the values that [Options].Dialect takes.
func Dialects() []string {
	var names []string
	for _, d := range dialects {
		names = append(names, d.name)
	}
	return names
}

// noRule says when an activity with no implementation waits for a person.
type noRule int

const (
	personByMode      noRule = iota // if its start or finish mode is manual
	personByPerformer               // also if its performer is not a system
	personAlways
)

// entryRule says where a process starts, unless it names the activity.
type entryRule int

const (
	everySource  entryRule = iota // at each activity that no transition enters
	markedStarts                  // at its start events, and without any at every source
	firstListed
)

// evidence is what a file gives away about its producer.
type evidence struct {
	makers     string // vendor and editor, in lower case
	toolAgents bool   // Shark's ToolAgentClass attribute
	jaweGraph  bool   // the diagram attributes of JaWE
	python     bool
}

// pythonic matches a word operator or a Python constant outside quotes. It
// counts only in a package that names no language.
var pythonic = regexp.MustCompile(`^([^"']|"[^"]*"|'[^']*')*\b(not|and|or|True|False|None)\b`)

func recognise(root *element) *dialect {
	var e evidence
	e.makers = strings.ToLower(root.find("PackageHeader", "Vendor").text() + "\n" +
		root.extension("MadeBy").value() + "\n" + root.extension("EDITING_TOOL").value())
	script := root.find("Script").word("Type")
	e.python = strings.Contains(script, "PYTHON")
	root.walk(func(x *element) {
		switch x.name() {
		case "ExtendedAttribute":
			name := strings.ToLower(x.attr("Name"))
			e.toolAgents = e.toolAgents || name == "toolagentclass"
			e.jaweGraph = e.jaweGraph || strings.HasPrefix(name, "jawe_")
		case "Condition":
			kind := x.word("Type")
			if script == "" && (kind == "" || kind == "CONDITION") && pythonic.MatchString(expressionText(x)) {
				e.python = true
			}
		}
	})
	return &dialects[slices.IndexFunc(dialects, func(d dialect) bool { return d.recognises(e) })]
}

func (e evidence) madeBy(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(e.makers, name) })
}

// jawe reports whether the file comes from JaWE or one of its descendants.
func (e evidence) jawe() bool {
	return e.madeBy("jawe", "together", "shark", "joget", "workflow designer") || e.jaweGraph || e.toolAgents
}

// languages maps a script type, less any "text/" or "x-", to its language.
var languages = map[string]expression.Language{
	"javascript": expression.JavaScript,
	"ecmascript": expression.JavaScript,
	"java":       expression.Java,
	"beanshell":  expression.Java,
	"python":     expression.Python,
}
