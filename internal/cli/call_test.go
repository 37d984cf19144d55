package cli_test

import (
	"regexp"
	"strings"
	"testing"
)

var firstID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`).FindString

func TestManualOnAServer(t *testing.T) {
	t.Parallel()
	s, id := serve(t, t.TempDir(), database(t)), ""
	_, examples := manualExamples(t)
	for _, example := range examples {
		args := strings.Fields(strings.ReplaceAll(example[1], "$ID", id))
		if out := s.want(0, "", args...); args[0] == "start" {
			id = out
		}
	}
	s.want(0, "closed.aborted", "show", id)
	s.want(0, `aborted, because "cancelled"`, "history", id)
	s.want(1, "NotEnabled", "start", "order")
	s.want(0, "enabled", "definition", "enable", "order")
	s.want(0, "3 notifications", "requester", "resend", "cli", "--process", id)
	s.want(0, "aborted", "requester", "ack", "cli")
	s.want(0, "erased", "audit", "erase", id, "--yes")
	s.want(0, "0 processes", "signal", "nobody")
}

func TestAnOrderFromStartToEnd(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	s.want(2, "want a decimal", "start", "order", "--set", "amount=lots")
	start := []string{"start", "order", "--key", "SO-1", "--set", "order=1001", "--set", "amount=9007199254740993.00"}
	id := s.want(0, "", start...)
	s.want(0, id, start...)
	s.want(1, "KeyConflict", "start", "order", "--key", "SO-1")
	s.want(1, "still open", append(start, "--timeout", "10ms")...)
	s.want(0, `"amount":9007199254740993.00,"order":"1001"`, "show", id, "--json")
	step := func(why string) string {
		_, waiting, _ := strings.Cut(s.want(0, why, "show", id), "Waiting")
		return firstID(waiting)
	}
	s.want(0, "completed", "task", "complete", step("reserveStock"))
	approve := firstID(s.want(0, "sales", "task", "list"))
	s.want(0, id, "show", approve)
	s.want(1, "list --key", "show", "SO-1")
	s.want(0, "amount", "task", "show", approve)
	s.want(0, `No definition "odrer" is deployed`, "list", "--definition", "odrer")
	s.want(0, "reassigned", "task", "reassign", approve, "ann")
	s.want(0, approve, "task", "list", "--user", "ann")
	s.want(0, "completed", "task", "complete", approve)
	s.want(1, "has an incident", append(start, "--wait")...)
	s.want(0, "changed", "set", id, "approved=yes")
	s.want(0, "retried", "incident", "retry", firstID(s.want(0, "approved", "incident", "list")))
	s.want(0, "completed", "task", "complete", step("sendInvoice"), "--set", "invoice=77")
	s.want(0, `"result":{"invoice":"77"}`, append(start, "--wait", "--json")...)
	s.want(1, "0 processes aborted, 1 refused", "abort", id)
}

func TestMessagesAreListed(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	s.want(2, "wfmc messages", "message", "list")
	s.want(0, "waiting", "message", "paid", "--key", "early")
	s.want(0, "early", "messages", "--state", "waiting")
	s.want(2, "--format", "audit", "export", "-o", "history.xlsx")
}

func TestDeployReportsProblems(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	s.want(0, "unchanged", "deploy", "order.xpdl")
	bad := [3]string{"bad", task("b"), edge("b", "nowhere")}
	s.want(1, `error: transition`, "deploy", file(t, bad))
	s.want(1, "good version 1 is deployed", "deploy", file(t, bad, [3]string{"good", task("a")}))
}

func TestMoveATimer(t *testing.T) {
	t.Parallel()
	s := serve(t, t.TempDir(), database(t))
	const timer = `<Activity Id="nap"><Event><IntermediateEvent Trigger="Timer"><TriggerTimer TimeCycle="PT1H"/></IntermediateEvent></Event></Activity>`
	s.want(0, "deployed", "deploy", file(t, [3]string{"sleep", timer}))
	id := s.want(0, "", "start", "sleep", "--key", "k")
	_, alarms, _ := strings.Cut(s.want(0, "", "show", id, "--json"), `"alarms"`)
	s.want(0, "moved", "timer", firstID(alarms), "2020/01/31 17:00")
	s.want(0, "closed.completed", "start", "sleep", "--key", "k", "--wait")
}

func TestBulk(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	for _, key := range []string{"a", "注文", "c\u202e"} {
		s.want(0, "", "start", "order", "--key", key, "--set", "order=x")
	}
	if table := s.want(0, `cli        c\u202e  2`, "list"); !strings.Contains(table, "cli        注文     2") {
		t.Errorf("the columns are not aligned:\n%s", table)
	}
	s.want(0, "the first 2", "list", "--limit", "2")
	s.want(2, "--all", "suspend")
	s.want(2, "not both", "suspend", "x", "--key", "a")
	s.want(2, "--yes", "abort", "--all")
	s.want(0, "3 processes selected", "abort", "--all", "--dry-run")
	s.want(0, "1 process suspended", "suspend", "--key", "a")
	s.want(1, "2 processes suspended, 1 refused", "suspend", "--state", "open")
	if lines := s.want(0, "3 processes terminated", "terminate", "--all", "--yes", "--json"); strings.Count(lines, `{"id":`) != 3 {
		t.Errorf("got %s", lines)
	}
}

func TestWebhookIsNotDroppedByOversight(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	s.want(0, "whsec_", "requester", "set", "cli", "--webhook", s.URL+"/hook")
	s.want(0, "is set", "requester", "set", "cli")
	s.want(0, "", "start", "order", "--set", "order=x")
	s.want(0, "/hook", "requester", "list")
	s.want(0, "", "requester", "set", "cli", "--webhook", "")
	s.want(0, "none", "requester", "show", "cli")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	if got := wfmcCommand(t, append(append([]string{"__complete", "start"}, s.flags...), "")...); !strings.HasPrefix(got.stdout, "order\n") {
		t.Errorf("got %+v", got)
	}
}
