package integration

import (
	"cmp"
	"fmt"
	"html"
	"strings"
)

// xpdlOf writes an XPDL 1.0 package from a sketch. Statements end at a line's
// end or a semicolon:
//
//	process ID [in|out|inout|var:NAME:TYPE[=INITIAL]]...
//	tool ID [in|out|inout:VARIABLE]...   calls the application named ID
//	task ID                              waits for a person
//	route ID [AND|XOR]                   joins and splits that way
//	sub ID PROCESS [ACTUAL]...
//	A > B > C [if CONDITION | otherwise | on EXCEPTION]
func xpdlOf(sketch string) []byte {
	var processes []*sketched
	for line := range strings.FieldsFuncSeq(sketch, func(r rune) bool { return r == '\n' || r == ';' }) {
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case words[0] == "process":
			processes = append(processes, newSketched(words[1], words[2:]))
		case words[1] == ">":
			processes[len(processes)-1].connect(words)
		default:
			processes[len(processes)-1].add(words[0], words[1], words[2:])
		}
	}
	out := []byte(`<Package xmlns="http://www.wfmc.org/2002/XPDL1.0" Id="test"><WorkflowProcesses>`)
	for _, p := range processes {
		out = fmt.Appendf(out, `
<WorkflowProcess Id=%q><FormalParameters>%s</FormalParameters><DataFields>%s</DataFields>
<Applications>%s</Applications><Activities>%s</Activities><Transitions>%s</Transitions></WorkflowProcess>`,
			p.id, p.formals, p.fields, p.applications, p.activities, p.transitions)
	}
	return append(out, "</WorkflowProcesses></Package>"...)
}

type sketched struct {
	id, formals, fields, applications, activities, transitions string

	types map[string]string
}

func newSketched(id string, variables []string) *sketched {
	p := &sketched{id: id, types: map[string]string{}}
	for _, variable := range variables {
		variable, initial, set := strings.Cut(variable, "=")
		parts := strings.Split(variable, ":")
		mode, name := parts[0], parts[1]
		p.types[name] = fmt.Sprintf(`<DataType><BasicType Type=%q/></DataType>`, parts[2])
		if set {
			initial = "<InitialValue>" + initial + "</InitialValue>"
		}
		if mode == "var" {
			p.fields += fmt.Sprintf(`<DataField Id=%q>%s%s</DataField>`, name, p.types[name], initial)
		} else {
			p.formals += p.formal(mode, name)
		}
	}
	return p
}

func (p *sketched) formal(mode, name string) string {
	return fmt.Sprintf(`<FormalParameter Id=%q Mode=%q>%s</FormalParameter>`, name, strings.ToUpper(mode), p.types[name])
}

func (p *sketched) add(kind, id string, rest []string) {
	var body, formals, actuals string
	actual := func(text string) { actuals += "<ActualParameter>" + html.EscapeString(text) + "</ActualParameter>" }
	switch kind {
	case "tool":
		for _, parameter := range rest {
			mode, name, _ := strings.Cut(parameter, ":")
			formals += p.formal(mode, name)
			actual(name)
		}
		p.applications += fmt.Sprintf(`<Application Id=%q><FormalParameters>%s</FormalParameters></Application>`, id, formals)
		body = fmt.Sprintf(`<Implementation><Tool Id=%q><ActualParameters>%s</ActualParameters></Tool></Implementation>`, id, actuals)
	case "sub":
		for _, text := range rest[1:] {
			actual(text)
		}
		body = fmt.Sprintf(`<Implementation><SubFlow Id=%q Execution="SYNCHR"><ActualParameters>%s</ActualParameters></SubFlow></Implementation>`, rest[0], actuals)
	case "task":
		body = `<Implementation><No/></Implementation><FinishMode><Manual/></FinishMode>`
	case "route":
		body = fmt.Sprintf(`<Route/><TransitionRestrictions><TransitionRestriction><Join Type=%[1]q/><Split Type=%[1]q/></TransitionRestriction></TransitionRestrictions>`,
			cmp.Or(strings.Join(rest, ""), "XOR"))
	default:
		panic("a sketch has no statement " + kind)
	}
	p.activities += fmt.Sprintf("\n<Activity Id=%q>%s</Activity>", id, body)
}

// connect gives the condition to the last transition of a chain.
func (p *sketched) connect(words []string) {
	for ; len(words) > 2 && words[1] == ">"; words = words[2:] {
		var condition string
		if len(words) > 3 && words[3] != ">" {
			kind := map[string]string{"if": "CONDITION", "otherwise": "OTHERWISE", "on": "EXCEPTION"}[words[3]]
			condition = fmt.Sprintf(`<Condition Type=%q>%s</Condition>`, kind, html.EscapeString(strings.Join(words[4:], " ")))
		}
		p.transitions += fmt.Sprintf("\n"+`<Transition Id="%[1]s-%[2]s" From=%[1]q To=%[2]q>%s</Transition>`, words[0], words[2], condition)
	}
}
