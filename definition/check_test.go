package definition_test

import (
	"strings"
	"testing"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// sound is a process with nothing wrong: a, then b.
func sound() *definition.Process {
	return &definition.Process{
		ID:     "p",
		Fields: []definition.Field{{Name: "n", Type: data.Type{Kind: data.Integer}, Mode: definition.In}},
		Flow: definition.Flow{
			Activities:  []*definition.Activity{{ID: "a"}, {ID: "b"}},
			Transitions: []*definition.Transition{{ID: "t", From: "a", To: "b"}},
			Entries:     []string{"a"},
		},
	}
}

func wantOne(t *testing.T, problems []definition.Problem, want string) {
	t.Helper()
	if len(problems) != 1 || !strings.Contains(problems[0].String(), want) || problems[0].Process != "p" {
		t.Errorf("got %v, want one problem of process p with %q", problems, want)
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	if problems := definition.Check(sound()); problems != nil {
		t.Errorf("a sound process has problems: %v", problems)
	}
	call := func(parameter definition.Parameter) func(*definition.Process) {
		return func(p *definition.Process) {
			p.Activities[0].Steps = []definition.Step{{Kind: definition.Application, Name: "app", Parameters: []definition.Parameter{parameter}}}
		}
	}
	step := func(s definition.Step) func(*definition.Process) {
		return func(p *definition.Process) { p.Activities[0].Steps = []definition.Step{s} }
	}
	block := func(inner *definition.Activity) func(*definition.Process) {
		return func(p *definition.Process) {
			p.Activities[0].Mutex, p.Activities[0].Steps = "m", []definition.Step{{Kind: definition.Block, Name: "s"}}
			p.Blocks = map[string]*definition.Flow{"s": {Activities: []*definition.Activity{inner}, Entries: []string{inner.ID}}}
		}
	}
	for want, spoil := range map[string]func(*definition.Process){
		`error: there is more than one variable "n"`: func(p *definition.Process) { p.Fields = append(p.Fields, p.Fields[0]) },
		`error: there is more than one activity "b"`: func(p *definition.Process) { p.Activities = append(p.Activities, p.Activities[1]) },
		`runs the unknown block`:                     step(definition.Step{Kind: definition.Block, Name: "z"}),
		`has nothing to await`:                       step(definition.Step{Kind: definition.Await}),
		`has no time`:                                step(definition.Step{Kind: definition.Await, Triggers: []definition.Trigger{{Kind: definition.OnTimer}}}),
		`keeps for itself`:                           step(definition.Step{Kind: definition.Application, Name: "wfmc:send"}),
		`limit of 512 bytes`:                         step(definition.Step{Kind: definition.Application, Name: strings.Repeat("n", 513)}),
		`withdraw the unknown`:                       step(definition.Step{Kind: definition.Withdraw, Targets: []string{"z"}}),
		`sets "z"`:                                   step(definition.Step{Kind: definition.Assign, Assignments: []definition.Assignment{{Target: "z", Value: expression.Variable("n")}}}),
		`how often it runs`:                          func(p *definition.Process) { p.Activities[0].Loop = &definition.Loop{} },
		`"b" has transitions`:                        func(p *definition.Process) { p.Activities[0].Compensation = "b" },
		`quorum of activity "b" is 2`:                func(p *definition.Process) { p.Activities[1].Join, p.Activities[1].Quorum = definition.JoinSome, 2 },
		`block "s" runs itself`:                      block(&definition.Activity{ID: "c", Steps: []definition.Step{{Kind: definition.Block, Name: "s"}}}),
		`holds mutex "m"`:                            block(&definition.Activity{ID: "c", Mutex: "m"}),
		`error: the transition has no id`:            func(p *definition.Process) { p.Transitions[0].ID = "" },
		`error: process "p" has no activity to`:      func(p *definition.Process) { p.Entries = nil },
		`error: process "p" starts at the unknown`:   func(p *definition.Process) { p.Entries = []string{"z"} },
		`warning: no path leads`:                     func(p *definition.Process) { p.Transitions = nil },
		`error: transition "u" leads to the unknown`: func(p *definition.Process) {
			p.Transitions = append(p.Transitions, &definition.Transition{ID: "u", From: "a", To: "z"})
		},
		`error: activity "a" has more than one otherwise`: func(p *definition.Process) {
			p.Transitions[0].Kind = definition.Otherwise
			p.Transitions = append(p.Transitions, &definition.Transition{ID: "u", From: "a", To: "b", Kind: definition.Otherwise})
		},
		`error: activity "a" passes an expression`: call(definition.Parameter{Mode: definition.Out, Actual: expression.Constant(data.Int(1))}),
		`error: activity "a" pairs variable "n"`: call(definition.Parameter{
			Mode: definition.In, Type: data.Type{Kind: data.Boolean}, Actual: expression.Variable("n"),
		}),
	} {
		p := sound()
		spoil(p)
		wantOne(t, definition.Check(p), want)
	}
}

func TestCheckDeclaresNames(t *testing.T) {
	t.Parallel()
	p := sound()
	p.Transitions[0].Condition = expression.Variable("approved")
	wantOne(t, definition.Check(p), `warning: the condition of transition "t" uses "approved"`)
	if f := p.Field("approved"); f == nil || f.Type.Kind != data.Any {
		t.Errorf("approved = %v, want a variable of any type", f)
	}
}

func TestCheckCall(t *testing.T) {
	t.Parallel()
	for want, parameters := range map[string][]definition.Parameter{
		"passes 0 parameters":  nil,
		`has no parameter "m"`: {{Name: "m", Actual: expression.Variable("n")}},
	} {
		a := &definition.Activity{ID: "a", Steps: []definition.Step{{Kind: definition.Call, Name: "p", Parameters: parameters}}}
		wantOne(t, definition.CheckCall(sound(), a, sound()), want)
	}
}

func TestMermaidKeepsTextAsText(t *testing.T) {
	t.Parallel()
	p := sound()
	p.Activities[0].Name = "x\"]\n<b>\x1b%"
	p.Link()
	want := "flowchart TD\n  a0[\"x#34;#93; #60;b#62;#37;\"]\n  a1[\"b\"]\n  a0 --> a1\n"
	if got := definition.Mermaid(p); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
