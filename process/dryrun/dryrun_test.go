package dryrun_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process/dryrun"
)

// graph builds a process that starts at its first activity. An edge is "a>b",
// or "a>b:variable" if the variable must be true, or "a>b:else", or "a>b:!Exception".
func graph(id, edges string, activities ...*definition.Activity) *definition.Process {
	p := &definition.Process{ID: id, OpenData: true}
	p.Activities, p.Entries = activities, []string{activities[0].ID}
	for edge := range strings.FieldsSeq(edges) {
		ends, guard, _ := strings.Cut(edge, ":")
		t := &definition.Transition{ID: ends}
		t.From, t.To, _ = strings.Cut(ends, ">")
		switch {
		case guard == "else":
			t.Kind = definition.Otherwise
		case strings.HasPrefix(guard, "!"):
			t.Kind, t.Exception = definition.OnException, guard[1:]
		case guard != "":
			t.Condition = expression.Variable(guard)
		}
		p.Transitions = append(p.Transitions, t)
	}
	p.Link()
	return p
}

func route(id string) *definition.Activity { return &definition.Activity{ID: id} }

func task(id string) *definition.Activity {
	return &definition.Activity{ID: id, Name: "Do\n" + id, Steps: []definition.Step{{Kind: definition.Person}}}
}

func choice(id string) *definition.Activity {
	return &definition.Activity{ID: id, Split: definition.SplitChoice}
}

func call(id, callee string) *definition.Activity {
	return &definition.Activity{ID: id, Steps: []definition.Step{{Kind: definition.Call, Name: callee}}}
}

func output(name, variable string) definition.Step {
	return definition.Step{Kind: definition.Application, Name: "same", Parameters: []definition.Parameter{
		{Name: name, Mode: definition.Out, Type: data.Type{Kind: data.Integer}, Actual: expression.Variable(variable)},
	}}
}

// planOf takes answers as "activity={json}" or "activity=Exception".
func planOf(t *testing.T, processes []*definition.Process, answers ...string) dryrun.Plan {
	t.Helper()
	library := dryrun.NewLibrary([]*definition.Package{{Read: true, Processes: processes}})
	script := dryrun.NewScript(library.Reachable(processes[0]))
	for _, text := range answers {
		name, value, _ := strings.Cut(text, "=")
		var answer dryrun.Answer
		if answer.Result.UnmarshalJSON([]byte(value)) != nil {
			answer.Failure = &activity.Failure{Exception: value}
		}
		if err := script.Add(name, answer); err != nil {
			t.Fatal(err)
		}
	}
	return dryrun.Plan{Process: processes[0], Library: library, Script: script}
}

func TestRun(t *testing.T) {
	t.Parallel()
	type processes = []*definition.Process
	tools := func() *definition.Activity {
		return &definition.Activity{ID: "tools", Steps: []definition.Step{output("x", "first"), output("y", "second"), {Kind: definition.Person}}}
	}
	for name, c := range map[string]struct {
		processes                processes
		answers                  []string
		trace, context, incident string
	}{
		"oldest first": {
			processes: processes{graph("p", "s>a s>b a>c b>d", route("s"), task("a"), task("b"), task("c"), task("d"))},
			trace:     "s a b c d",
		},
		"results serve passes in order and the last repeats": {
			processes: processes{graph("p", "a>b b>a:again b>c:else", task("a"), task("b"), task("c"))},
			answers:   []string{`a={"n":1}`, `a={"n":2}`, `b={"again":true}`, `do b={"again":true}`, `b={"again":false}`},
			trace:     "a b a b a b c", context: `{"again":false,"n":2}`,
		},
		"one result serves all the steps of a pass": {
			processes: processes{graph("p", "tools>tools:again", tools())},
			answers:   []string{`tools={"x":1,"y":2,"again":true}`, `tools={"second":3,"again":false}`},
			trace:     "tools tools", context: `{"again":false,"first":1,"second":3}`,
		},
		"a refused result": {
			processes: processes{graph("p", "", tools())},
			answers:   []string{`tools={"x":1,"y":"two"}`},
			context:   `{"first":1}`, incident: `tools: the result was refused: InvalidData: parameter "y"`,
		},
		"a failure, then a result": {
			processes: processes{graph("p", "a>fix:!Broken fix>a a>end", task("a"), task("fix"), route("end"))},
			answers:   []string{"a=Broken", "a={}"},
			trace:     "fix a end",
		},
		"an incident holds up only its branch": {
			processes: processes{graph("p", "s>a s>b", route("s"), task("a"), task("b"))},
			answers:   []string{"a=Broken"},
			trace:     "s b", incident: `a: nothing catches exception "Broken"`,
		},
		"choices take turns": {
			processes: processes{graph("p", "a>x x>a x>y y>a y>end", task("a"), choice("x"), choice("y"), route("end"))},
			trace:     "a x a x y a x a x y end",
		},
		"a scripted choice": {
			processes: processes{graph("p", "x>a x>b", choice("x"), route("a"), route("b"))},
			answers:   []string{`x={"choice":"b"}`},
			trace:     "x b",
		},
		"sub-processes come before what they release": {
			processes: processes{
				graph("p", "s>one one>two two>end", route("s"), call("one", "waits"), call("two", "quick"), route("end")),
				graph("waits", "w>inner", task("w"), call("inner", "quick")),
				graph("quick", "", route("q")),
			},
			trace: "s w q inner one q two end",
		},
		"a sub-process's incident is reported once": {
			processes: processes{graph("p", "", call("one", "child")), graph("child", "", call("lost", "absent"))},
			incident:  `lost: sub-flow "absent" cannot start: NotFound: it is not among the files`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report, err := dryrun.Run(t.Context(), planOf(t, c.processes, c.answers...))
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join(report.Trace, " "); got != c.trace {
				t.Errorf("trace %q, want %q", got, c.trace)
			}
			if got := string(report.Context.AppendJSON(nil)); c.context != "" && got != c.context {
				t.Errorf("context %s, want %s", got, c.context)
			}
			if c.incident == "" {
				if report.State != lifecycle.Completed || len(report.Incidents) > 0 {
					t.Errorf("%s with %v", report.State, report.Incidents)
				}
			} else if all := report.Incidents; len(all) != 1 || !strings.HasPrefix(all[0].Activity+": "+all[0].Message, c.incident) {
				t.Errorf("incidents %v, want %q", all, c.incident)
			}
		})
	}
}

func TestEndlessLoopsEnd(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]*definition.Process{
		"one token":       graph("p", "a>r r>a", task("a"), route("r")),
		"doubling tokens": graph("p", "a>l a>r l>a r>a", task("a"), route("l"), route("r")),
	} {
		report, err := dryrun.Run(t.Context(), planOf(t, []*definition.Process{p}))
		if err != nil {
			t.Fatal(err)
		}
		if len(report.Incidents) != 1 || !strings.Contains(report.Incidents[0].Message, fmt.Sprint(dryrun.MaxRepeats)) {
			t.Errorf("%s: incidents %v", name, report.Incidents)
		}
	}
}

func TestFirstVisitsAreNotBounded(t *testing.T) {
	t.Parallel()
	activities := []*definition.Activity{route("s")}
	var edges strings.Builder
	for i := range dryrun.MaxRepeats + 10 {
		activities = append(activities, task(fmt.Sprint(i)))
		fmt.Fprintf(&edges, "s>%d ", i)
	}
	report, err := dryrun.Run(t.Context(), planOf(t, []*definition.Process{graph("p", edges.String(), activities...)}))
	if err != nil {
		t.Fatal(err)
	}
	if report.State != lifecycle.Completed || len(report.Trace) != len(activities) {
		t.Errorf("%s after %d activities: %v", report.State, len(report.Trace), report.Incidents)
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := dryrun.Run(ctx, planOf(t, []*definition.Process{graph("p", "a>a", task("a"))})); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestScriptRefusesWhatItCannotAnswer(t *testing.T) {
	t.Parallel()
	twin := task("twin")
	twin.Name = "Do a"
	script := dryrun.NewScript([]*definition.Process{graph("p", "", task("a"), twin, route("r"))})
	for name, want := range map[string]string{"absent": "there is no activity", "Do a": "use an id: a, twin", "r": "is a route"} {
		if err := script.Add(name, dryrun.Answer{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
