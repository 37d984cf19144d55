package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/cli"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type output struct {
	status         int
	stdout, stderr string
}

func wfmcCommand(t *testing.T, args ...string) output {
	t.Helper()
	var stdout, stderr strings.Builder
	status := cli.Main(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return output{status, stdout.String(), stderr.String()}
}

// outcome is the JSON of simulate and run.
type outcome struct {
	ID, State string
	Trace     []string
	Context   json.RawMessage
	Incidents []struct{ Activity, Message string }
}

func (o output) outcome(t *testing.T, status int) (got outcome) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &got); err != nil || o.status != status {
		t.Fatalf("status %d, want %d; %v\n%s\n%s", o.status, status, err, o.stdout, o.stderr)
	}
	return got
}

func corpus(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("../../../shared/corpus/xpdl", name)
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skipf("the corpus file %s is absent", name)
	}
	return path
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.xpdl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// file writes a package of processes, each given as its id, activities and transitions.
func file(t *testing.T, processes ...[3]string) string {
	t.Helper()
	text := `<Package xmlns="http://www.wfmc.org/2008/XPDL2.1" Id="test"><WorkflowProcesses>`
	for _, p := range processes {
		text += `<WorkflowProcess Id="` + p[0] + `"><Activities>` + p[1] + `</Activities><Transitions>` + p[2] + `</Transitions></WorkflowProcess>`
	}
	return write(t, text+`</WorkflowProcesses></Package>`)
}

func task(id string) string {
	return `<Activity Id="` + id + `"><Implementation><Task><TaskManual/></Task></Implementation></Activity>`
}

func call(id, callee string) string {
	return `<Activity Id="` + id + `"><Implementation><SubFlow Id="` + callee + `"/></Implementation></Activity>`
}

func edge(from, to string) string {
	return `<Transition Id="` + from + to + `" From="` + from + `" To="` + to + `"/>`
}

func TestStatusAndMessage(t *testing.T) {
	t.Parallel()
	two := file(t, [3]string{"one", task("a")}, [3]string{"two", task("b")})
	flawed := file(t, [3]string{"good", task("a")}, [3]string{"bad", task("b"), edge("b", "nowhere")})
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"chek"}, 2, "unknown command"},
		{[]string{"check"}, 2, "at least one"},
		{[]string{"check", "--dialect", "klingon", "order.xpdl"}, 2, "use one of"},
		{[]string{"check", "--dialect", "Shark", "order.xpdl"}, 0, "shark dialect"},
		{[]string{"check", flawed}, 1, "unknown activity \"nowhere\"\n  hint: "},
		{[]string{"check", t.TempDir()}, 1, "is a directory"},
		{[]string{"check", write(t, strings.Repeat(" ", definition.MaxFileSize+5))}, 1, "16 MiB"},
		{[]string{"simulate", "lost.xpdl"}, 1, "lost.xpdl:1: error"},
		{[]string{"simulate", two}, 2, "--process:\n  one\n  two\n"},
		{[]string{"simulate", two, "--process", "two"}, 0, "two is closed.completed"},
		{[]string{"simulate", two, "--process", "three"}, 2, `no process "three"`},
		{[]string{"simulate", flawed}, 0, "good is closed.completed"},
		{[]string{"simulate", flawed, "--process", "bad"}, 1, "nowhere"},
		{[]string{"simulate", "order.xpdl"}, 1, "incident at reserve"},
		{[]string{"simulate", "order.xpdl", "--set", "amount"}, 2, "NAME=VALUE"},
		{[]string{"simulate", "order.xpdl", "--set", "amount=lots"}, 2, "want a decimal"},
		{[]string{"simulate", "order.xpdl", "--set", "amuont=1"}, 2, `no variable "amuont"`},
		{[]string{"simulate", "order.xpdl", "--result", "aprove={}"}, 2, `no activity "aprove"`},
		{[]string{"simulate", "order.xpdl", "--result", "approve"}, 2, "ACTIVITY=JSON"},
		{[]string{"simulate", "order.xpdl", "--fail", "reserve"}, 2, "ACTIVITY=EXCEPTION"},
		{[]string{"simulate", "order.xpdl", "--fail", "Reserve stock=OutOfStock"}, 0, "decline"},
		{[]string{"demo", "--schema", "wfmc"}, 2, "wfmc_demo"},
		{[]string{"serve", "--tls-cert", "cert.pem"}, 2, "both"},
		{[]string{"serve", "--listen", "8470"}, 2, "HOST:PORT"},
		{[]string{"task", "lst"}, 2, "unknown command"},
		{[]string{"show"}, 2, "ID is missing"},
		{[]string{"abort", "--key", "", "--all", "--yes"}, 2, "it is empty"},
		{[]string{"list", "--since", "01/02/2030"}, 2, "--since"},
		{[]string{"list", "--data-dir", t.TempDir()}, 1, "no server is running"},
		{[]string{"version"}, 0, "built with go"},
	} {
		if got := wfmcCommand(t, c.args...); got.status != c.status || !strings.Contains(got.stdout+got.stderr, c.says) {
			t.Errorf("%q: want status %d and %q, got %+v", c.args, c.status, c.says, got)
		}
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	t.Parallel()
	const text = "a\x1b[2J\u009b\u202e\nb"
	args := []string{"simulate", "order.xpdl", "--set", "amount=1", "--set", "order=" + text}
	asJSON := wfmcCommand(t, append(args, "--json")...)
	for _, got := range []output{wfmcCommand(t, args...), asJSON, wfmcCommand(t, "check", text)} {
		if !strings.Contains(got.stdout, `a\u001b[2J\u009b\u202e\nb`) {
			t.Errorf("got %q", got.stdout)
		}
	}
	var context struct{ Order string }
	if err := json.Unmarshal(asJSON.outcome(t, 0).Context, &context); err != nil || context.Order != text {
		t.Errorf("the JSON holds %q: %v", context.Order, err)
	}
}

// manualExamples returns the examples that need no server, and those that do.
func manualExamples(t *testing.T) (alone, served [][]string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?m)^(\\$ )?wfmc (.*)\n((?:[^$`].*\n)*)")
	before, after, _ := strings.Cut(string(manual), "\n## serve\n")
	alone, served = example.FindAllStringSubmatch(before, -1), regexp.MustCompile(`(?m)^wfmc (.*)`).FindAllStringSubmatch(after, -1)
	if len(alone) < 5 || len(served) < 5 {
		t.Fatalf("found %d and %d examples", len(alone), len(served))
	}
	return alone, served
}

func TestManual(t *testing.T) {
	t.Parallel()
	examples, _ := manualExamples(t)
	for _, example := range examples {
		args := strings.Fields(strings.ReplaceAll(example[2], "'", ""))
		got := wfmcCommand(t, append(args, database(t)...)...)
		if showsOutput := example[1] != ""; showsOutput && got.stdout != example[3] || !showsOutput && got.status != 0 {
			t.Errorf("wfmc %s\ngot %+v\nwant %s", example[2], got, example[3])
		}
	}
}

func TestARuleFileWithJSONsOwnEscapes(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "rules.json")
	rules := `{"flow":{"chain":[{"name":"a\/b\ud83d\ude00\u00e9","value":"THEN(x.tag(\"t\"),\ny)"}]}}`
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := wfmcCommand(t, "check", path); got.status != 0 || !strings.Contains(got.stdout, "a/b😀é") {
		t.Errorf("got %+v", got)
	}
}
