package cli_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wfmc-go/engine/internal/cli"
)

// typing returns a terminal on which the text has been typed.
func typing(t *testing.T, text string) *os.File {
	t.Helper()
	keyboard := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	if err := unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)))
	terminal := must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() { keyboard.Close(); terminal.Close() })
	must(keyboard.WriteString(text))
	return terminal
}

func TestRunAsksOnATerminal(t *testing.T) {
	t.Parallel()
	choice := file(t, [3]string{"p", `<Activity Id="x"><Route GatewayType="Exclusive"/></Activity>` + task("a") + task("b"), edge("x", "a") + edge("x", "b")})
	for name, c := range map[string]struct {
		args                  []string
		typed, trace, context string
		status, refusals      int
	}{
		"typed fields": {
			args:  []string{"order.xpdl", "--set", "amount=5000", "--result", "reserve={}"},
			typed: "perhaps\nyes\nunknown=1\n\n" + "yes\n\n" + "0042\n",
			trace: "reserve approve bill", context: `{"amount":5000,"approved":true,"invoice":"0042"}`, refusals: 2,
		},
		"choice":       {args: []string{choice}, typed: "7\n2\n\n", trace: "x b", context: "{}", refusals: 1},
		"end of input": {args: []string{choice}, typed: "\x04", context: "{}", status: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var stdout, stderr strings.Builder
			args := append(append([]string{"run", "--json"}, c.args...), database(t)...)
			status := cli.Main(t.Context(), args, typing(t, c.typed), &stdout, &stderr)
			got := output{status, stdout.String(), stderr.String()}.outcome(t, c.status)
			if strings.Join(got.Trace, " ") != c.trace || string(got.Context) != c.context || strings.Count(stderr.String(), "refused: ") != c.refusals {
				t.Errorf("%s\n%s", &stdout, &stderr)
			}
		})
	}
}

// interrupter cancels when it is shown a question.
type interrupter context.CancelFunc

func (cancel interrupter) Write(b []byte) (int, error) {
	if strings.Contains(string(b), "waits for") {
		cancel()
	}
	return io.Discard.Write(b)
}

func TestRunStopsAtAQuestionWhenInterrupted(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stdout strings.Builder
	status := cli.Main(ctx, append([]string{"run", "order.xpdl", "--json"}, database(t)...), typing(t, ""), &stdout, interrupter(cancel))
	if got := (output{status: status, stdout: stdout.String()}).outcome(t, 1); got.ID == "" || got.State != "open.running" {
		t.Errorf("got %+v", got)
	}
}

func TestBulkAbortAsks(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	id := s.want(0, "", "start", "order", "--set", "order=x")
	for _, c := range []struct{ typed, state string }{{"\n", "open.running"}, {"Y\n", "closed.aborted"}} {
		var said strings.Builder
		cli.Main(t.Context(), append([]string{"abort", "--all"}, s.flags...), typing(t, c.typed), &said, &said)
		if !strings.Contains(said.String(), "Really abort 1 process?") {
			t.Errorf("it said %s", &said)
		}
		s.want(0, c.state, "show", id)
	}
}

func TestEraseAndPurgeAsk(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	id := s.ended("k")
	for _, c := range []struct {
		command, typed string
		status         int
		shown          string
	}{
		{"erase " + id, "\n", 0, "private-k"}, {"erase " + id, "y\n", 0, "erased"},
		{"purge --older-than 0s", "n\n", 0, id}, {"purge --older-than 0s", "yes\n", 1, "NotFound"},
	} {
		var said strings.Builder
		cli.Main(t.Context(), append(strings.Fields("audit "+c.command), s.flags...), typing(t, c.typed), &said, &said)
		if !strings.Contains(said.String(), "Really") {
			t.Errorf("it said %s", &said)
		}
		s.want(c.status, c.shown, "show", id)
	}
}
