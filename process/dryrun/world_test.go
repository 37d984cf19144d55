package dryrun_test

import (
	"strings"
	"testing"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/process/dryrun"
)

func event(id string, step definition.StepKind, kind definition.TriggerKind, name string) *definition.Activity {
	trigger := definition.Trigger{Kind: kind, Name: name}
	if kind == definition.OnTimer {
		trigger.Timer = &definition.Timer{Value: expression.Constant(data.Text(name))}
	}
	return &definition.Activity{ID: id, Steps: []definition.Step{{Kind: step, Triggers: []definition.Trigger{trigger}}}}
}

func TestRunWithEvents(t *testing.T) {
	t.Parallel()
	race := graph("p", "s>week s>paid s>day", &definition.Activity{ID: "s", Split: definition.SplitRace},
		event("week", definition.Await, definition.OnTimer, "P7D"), event("paid", definition.Await, definition.OnMessage, "paid"),
		event("day", definition.Await, definition.OnTimer, "P1D"))
	passes := task("a")
	passes.Loop = &definition.Loop{While: expression.Variable("again"), TestAfter: true}
	for name, c := range map[string]struct {
		p                      *definition.Process
		answers                []string
		expire, trace, context string
	}{
		"the first wins a race": {p: race, trace: "s week", context: "{}"},
		"a result wins it":      {p: race, answers: []string{`paid={"sum":3}`}, trace: "s paid", context: `{"sum":3}`},
		"an expiry wins it":     {p: race, expire: "day", trace: "s day", context: "{}"},
		"a signal comes last":   {p: graph("p", "s>w s>a", route("s"), event("w", definition.Await, definition.OnSignal, "go"), task("a")), trace: "s a w", context: "{}"},
		"passes take results":   {p: graph("p", "", passes), answers: []string{`a={"again":true}`, `a={"again":false}`}, trace: "a a", context: `{"again":false}`},
	} {
		plan := planOf(t, []*definition.Process{c.p}, c.answers...)
		if c.expire != "" {
			if err := plan.Script.Expire(c.expire); err != nil {
				t.Fatal(err)
			}
		}
		report, err := dryrun.Run(t.Context(), plan)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Join(report.Trace, " ") != c.trace || string(report.Context.AppendJSON(nil)) != c.context || !report.State.Closed() {
			t.Errorf("%s: %+v", name, report)
		}
	}
}

func TestWorldCarriesMessagesSignalsAndSpawns(t *testing.T) {
	t.Parallel()
	parent := graph("parent", "post>get get>spawn spawn>hear",
		event("post", definition.Send, definition.OnMessage, "early"), event("get", definition.Await, definition.OnMessage, "early"),
		&definition.Activity{ID: "spawn", Steps: []definition.Step{{Kind: definition.Spawn, Name: "child"}}},
		event("hear", definition.Await, definition.OnSignal, "done"))
	child := graph("child", "nap>tell", event("nap", definition.Await, definition.OnTimer, "PT1S"), event("tell", definition.Send, definition.OnSignal, "done"))
	w := dryrun.NewWorld(planOf(t, []*definition.Process{parent, child}).Library)
	in, err := w.Start(process.Create{Definition: parent}, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"post get spawn", "post get spawn hear"} {
		if err := w.Advance(600e6); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(in.Report.Trace, " "); got != want || len(w.Instances()) != 2 {
			t.Errorf("trace %q, want %q; %d processes", got, want, len(w.Instances()))
		}
	}
}
