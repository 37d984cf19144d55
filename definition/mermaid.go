package definition

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// Mermaid draws a linked process as a flowchart. Each block is drawn once,
// beside the flow. The file's ids and names appear only as escaped labels.
func Mermaid(p *Process) string {
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	nodes, flows := map[*Activity]string{}, map[*Flow]string{}
	for i, a := range p.AllActivities() {
		nodes[a] = fmt.Sprint("a", i)
	}
	names := map[*Flow]string{}
	for id, block := range p.Blocks {
		names[block] = id
	}
	for i, flow := range p.Flows() {
		if flows[flow] = fmt.Sprint("b", i); i > 0 {
			fmt.Fprintf(&out, "  subgraph %s [%s]\n", flows[flow], label(names[flow]))
		}
		for _, a := range flow.Activities {
			fmt.Fprintf(&out, "  %s"+shape(a)+"\n", nodes[a], label(cmp.Or(a.Name, a.ID)))
		}
		for _, t := range flow.Transitions {
			if t.Source != nil && t.Target != nil {
				fmt.Fprintf(&out, "  %s %s %s\n", nodes[t.Source], arrow(t), nodes[t.Target])
			}
		}
		if i > 0 {
			out.WriteString("  end\n")
		}
	}
	for _, a := range p.AllActivities() {
		for _, step := range a.Steps {
			if block := p.Blocks[step.Name]; step.Kind == Block && block != nil {
				fmt.Fprintf(&out, "  %s -.- %s\n", nodes[a], flows[block])
			}
		}
		if handler := p.Activity(a.Compensation); handler != nil {
			fmt.Fprintf(&out, "  %s -.-|\"undone by\"| %s\n", nodes[a], nodes[handler])
		}
	}
	return out.String()
}

func shape(a *Activity) string {
	switch {
	case a.Symbol == GatewaySymbol:
		return "{%s}"
	case a.Symbol == EndSymbol:
		return "(((%s)))"
	case a.Symbol != "":
		return "((%s))"
	case a.Calls() != nil:
		return "[[%s]]"
	}
	return "[%s]"
}

func arrow(t *Transition) string {
	line, text := "-->", t.Name
	switch {
	case t.Kind == Otherwise:
		text = cmp.Or(text, "otherwise")
	case t.Kind == OnAlarm:
		line = "-.->"
	case t.Kind != Normal:
		line, text = "-.->", cmp.Or(t.Exception, "any exception")
	case t.Condition != nil:
		text = t.Condition.String()
	}
	if text == "" {
		return line
	}
	return line + "|" + label(text) + "|"
}

// label writes all but letters, digits and plain marks as character codes, so
// that no text is read as Mermaid, Markdown or HTML, or controls a terminal.
func label(text string) string {
	var out strings.Builder
	for _, r := range cmp.Or(strings.Join(strings.Fields(text), " "), " ") {
		switch {
		case unicode.In(r, unicode.L, unicode.N, unicode.M) || strings.ContainsRune(" .,?!=-_'/+()", r):
			out.WriteRune(r)
		case unicode.IsGraphic(r):
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return `"` + cmp.Or(out.String(), " ") + `"`
}
