package liteflow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/liteflow"
	"github.com/wfmc-go/engine/process/dryrun"
)

// simulate runs the first chain of a file, or the one named. Answers are NODE=JSON
// or NODE!EXCEPTION. It returns the trace, then any incident after a "|".
func simulate(t *testing.T, file definition.File, chain, answers string) string {
	t.Helper()
	packages := liteflow.Read([]definition.File{file})
	p := packages[0].Processes[0]
	for _, other := range packages[0].Processes {
		if other.ID == chain {
			p = other
		}
	}
	if !packages[0].Runnable(p) {
		t.Fatal(packages[0].Problems)
	}
	script := dryrun.NewScript([]*definition.Process{p})
	for text := range strings.FieldsSeq(answers) {
		node, value, ok := strings.Cut(text, "=")
		parsed, _ := data.Parse([]byte(value))
		answer := dryrun.Answer{Result: parsed.AsResult()}
		if !ok {
			node, value, _ = strings.Cut(text, "!")
			answer.Failure = &activity.Failure{Exception: value, Permanent: true}
		}
		if err := script.Add(node, answer); err != nil {
			t.Fatal(err)
		}
	}
	report, err := dryrun.Run(t.Context(), dryrun.Plan{Process: p, Library: dryrun.NewLibrary(packages), Script: script})
	if err != nil {
		t.Fatal(err)
	}
	outcome := strings.Join(report.Trace, " ")
	for _, incident := range report.Incidents {
		outcome += " | " + incident.Message
	}
	if report.State.Closed() == (len(report.Incidents) > 0) {
		t.Errorf("%s, with incidents %v", report.State, report.Incidents)
	}
	return strings.TrimSpace(outcome)
}

func TestOperators(t *testing.T) {
	t.Parallel()
	scenarios, err := os.ReadFile("testdata/operators.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(scenarios)) {
		parts := strings.Split(line, " :: ")
		if len(parts) != 3 {
			continue
		}
		got, want := simulate(t, liteflow.File("c", parts[0]), "", parts[1]), strings.TrimSpace(parts[2])
		trace, incident, _ := strings.Cut(want, "| ")
		if got != want && (incident == "" || !strings.HasPrefix(got, trace+"| ") || !strings.Contains(got, incident)) {
			t.Errorf("%s with %s\n got %s\nwant %s", parts[0], parts[1], got, want)
		}
	}
}

const family = `<flow><nodes><node id="pay" rollback="refund"/></nodes>
<chain id="base">THEN(a, {{x}}, {{y}});</chain>
<chain id="middle" extends="base">{{x}} = sub; {{y}} = WHEN(b, {{z}});</chain>
<chain id="leaf" extends="middle">{{z}} = c;</chain>
<chain id="sub">THEN(s, s)</chain>
<chain id="undone">THEN(pay, b)</chain>
<chain id="r1" namespace="n"><route>big</route><body>THEN(a)</body></chain>
<chain id="r2" namespace="n"><route>NOT(new)</route><body>THEN(b)</body></chain></flow>`

func TestInheritanceSubChainsAndRoutes(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"leaf", "", "a s s b c"},
		{"undone", "b!X", "pay refund |"},
		{"r1", "", "a"},
		{"route:n", "big=true new=false", "big new a b"},
		{"route:n", "big!X new=false", "new b"},
		{"route:n", "big=false new=true", `big new | nothing catches exception "NoMatchedRouteChainException"`},
	} {
		if got := simulate(t, definition.File{Name: "f.xml", Content: []byte(family)}, c[0], c[1]); got != c[2] && (!strings.Contains(c[2], "|") || !strings.HasPrefix(got, c[2])) {
			t.Errorf("%s with %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	t.Parallel()
	doubling := "v0 = THEN(a, a);"
	for i := range 40 {
		doubling += fmt.Sprintf("v%d = THEN(v%d, v%[2]d);", i+1, i)
	}
	for rule, want := range map[string]string{
		"a":                          "write THEN(a)",
		"THEN(a,\n\nb":               `:3: error: chain "c": the text ends`,
		"then(a)":                    "in capitals",
		"THEN(a-b)":                  `node("a-b")`,
		"THEN(a).any(true)":          "only WHEN",
		"WHEN(a).percentage(2)":      "from 0 to 1",
		"WHEN(a).any(1)":             "true or false",
		"FOR(3)":                     "needs .DO",
		"IF(THEN(a), b)":             "boolean node",
		"THEN(AND(a, b))":            "gives an answer",
		strings.Repeat("THEN(", 300): "limit of 200",
		doubling + "THEN(v40)":       "limit of 200000",
	} {
		if got := fmt.Sprint(liteflow.Read([]definition.File{liteflow.File("c", rule)})[0].Problems); !strings.Contains(got, want) {
			t.Errorf("%.60s: got %.300s, want %q", rule, got, want)
		}
	}
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	const folder = "../../../shared/corpus/liteflow"
	sources, err := os.ReadFile(filepath.Join(folder, "SOURCES.tsv"))
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("the LiteFlow corpus is absent")
	}
	read := func(names ...string) bool {
		var files []definition.File
		for _, name := range names {
			content, err := os.ReadFile(filepath.Join(folder, name))
			if files = append(files, definition.File{Name: name, Content: content}); err != nil || !liteflow.Recognises(definition.File{Content: content}) {
				t.Fatal(name, err)
			}
		}
		return !strings.Contains(fmt.Sprint(liteflow.Read(files)[0].Problems), ": error: ")
	}
	valid := 0
	for line := range strings.Lines(string(sources)) {
		switch fields := strings.Split(line, "\t"); {
		case fields[6] == "valid":
			if valid++; !read(fields[0]) {
				t.Errorf("%s is refused", fields[0])
			}
		case strings.HasPrefix(fields[7], "load flow-main and flow-sub1 together"):
			if read("nospring__endlessLoop__flow-main.el.xml", "nospring__endlessLoop__flow-sub1.el.xml") {
				t.Error("a cycle through two files is accepted")
			}
		case fields[6] == "refused" && read(fields[0]):
			t.Errorf("%s is accepted", fields[0])
		}
	}
	if valid != 71 {
		t.Errorf("%d valid files", valid)
	}
}

func FuzzRule(f *testing.F) {
	scenarios, _ := os.ReadFile("testdata/operators.txt")
	for line := range strings.Lines(string(scenarios)) {
		rule, _, _ := strings.Cut(line, " :: ")
		f.Add(rule)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		pkg := liteflow.Read([]definition.File{liteflow.File("c", rule)})[0]
		for _, p := range pkg.Processes {
			if !pkg.Runnable(p) && len(pkg.Problems) == 0 {
				t.Error("refused with no cause")
			}
		}
	})
}
