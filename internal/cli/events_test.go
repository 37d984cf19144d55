package cli_test

import (
	"strings"
	"testing"
)

func TestExpire(t *testing.T) {
	t.Parallel()
	path := corpus(t, "shark/deadlineexamples.xpdl")
	for id, c := range map[string][2]string{
		"simple_sync_deadline":           {"do_something", "timeout"},
		"simple_async_and_sync_deadline": {"do_something", "async_timeout sync_timeout"},
		"block_sync_deadline":            {"do_something_block", "timeout"},
		"subflow_sync_deadline":          {"do_something_subflow_1", "timeout"},
	} {
		got := wfmcCommand(t, "simulate", path, "--json", "--process", id, "--expire", c[0]).outcome(t, 0)
		if trace := strings.Join(got.Trace, " "); trace != c[1]+" see_log print_log" {
			t.Errorf("%s: %s", id, trace)
		}
	}
}

func TestCheckPrintsFindings(t *testing.T) {
	t.Parallel()
	got := wfmcCommand(t, "check", file(t, [3]string{"p", task("s") + task("a"), edge("s", "a") + edge("a", "a")}))
	if got.status != 0 || !strings.Contains(got.stdout, `warning: the loop through "a" has no exit; path: s → a`) {
		t.Errorf("%+v", got)
	}
}

func TestRunAndSimulateAgreeOnEvents(t *testing.T) {
	t.Parallel()
	event := func(id, trigger, body string) string {
		return `<Activity Id="` + id + `"><Event><IntermediateEvent Trigger="` + trigger + `">` + body + `</IntermediateEvent></Event></Activity>`
	}
	path := file(t, [3]string{"p",
		event("nap", "Timer", `<TriggerTimer TimeCycle="PT0.05S"/>`) +
			event("tell", "Signal", `<TriggerResultSignal CatchThrow="THROW" Name="out"/>`) +
			event("mail", "Message", `<TriggerResultMessage CatchThrow="CATCH"><Message Id="m" Name="paid"/></TriggerResultMessage>`) +
			event("hear", "Signal", `<TriggerResultSignal CatchThrow="CATCH" Name="in"/>`),
		edge("nap", "tell") + edge("tell", "mail") + edge("mail", "hear"),
	})
	for _, command := range []string{"simulate", "run"} {
		got := wfmcCommand(t, append([]string{command, path, "--json"}, database(t)...)...).outcome(t, 0)
		if trace := strings.Join(got.Trace, " "); trace != "nap tell mail hear" {
			t.Errorf("%s: %s", command, trace)
		}
	}
}
