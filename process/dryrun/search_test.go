package dryrun_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
	"github.com/wfmc-go/engine/process/dryrun"
)

func join(id string, kind definition.Join) *definition.Activity {
	return &definition.Activity{ID: id, Join: kind}
}

// guarded gives transitions conditions, as pairs of an edge and a source.
func guarded(t *testing.T, p *definition.Process, pairs ...string) *definition.Process {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		e, err := expression.Compile(pairs[i+1], expression.JavaScript)
		if err != nil {
			t.Fatal(err)
		}
		for _, tr := range p.Transitions {
			if tr.ID == pairs[i] {
				tr.Condition = e
			}
		}
	}
	return p
}

func TestSearch(t *testing.T) {
	t.Parallel()
	diamond := func(s *definition.Activity, kind definition.Join, guards ...string) *definition.Process {
		return guarded(t, graph("p", "s>a s>b a>j b>j", s, task("a"), task("b"), join("j", kind)), guards...)
	}
	beside := func(x, y string) *definition.Process {
		return guarded(t, graph("p", "f>s f>j s>a s>b a>m b>m m>j", route("f"), route("s"), task("a"), task("b"), route("m"), join("j", definition.JoinAll)), "s>a", x, "s>b", y)
	}
	twice := func(between *definition.Activity) *definition.Process {
		return graph("p", "s>j:x s>w w>j:x", route("s"), between, join("j", definition.JoinAll))
	}
	race := &definition.Activity{ID: "s", Split: definition.SplitRace}
	stop := &definition.Activity{ID: "stop", Steps: []definition.Step{{Kind: definition.Withdraw}}}
	for name, c := range map[string]struct {
		p    *definition.Process
		want string
	}{
		"parallel":                    {diamond(route("s"), definition.JoinAll), ""},
		"a choice before an AND":      {diamond(choice("s"), definition.JoinAll), `join "j" can wait for ever for "b"; path: s (to a) → a`},
		"a race before an AND":        {diamond(race, definition.JoinAll), `join "j" can wait for ever`},
		"inclusive":                   {diamond(route("s"), definition.JoinPossible, "s>a", "x", "s>b", "y"), ""},
		"unrelated conditions":        {diamond(route("s"), definition.JoinAll, "s>a", "x", "s>b", "y"), `join "j"`},
		"the same condition":          {diamond(route("s"), definition.JoinAll, "s>a", "n > 5", "s>b", "n > 5"), ""},
		"opposite conditions":         {beside("n > 5", "n <= 5"), ""},
		"opposite texts":              {beside(`k == "a"`, `k != "a"`), ""},
		"a gap between conditions":    {beside("n > 5", "n < 5"), "s (no condition true)"},
		"a test that still holds":     {twice(route("w")), ""},
		"a test that a task may undo": {twice(task("w")), `join "j"`},
		"a false constant":            {diamond(route("s"), definition.JoinEach, "s>b", "1 > 2"), `activity "b" can never run`},
		"an exception skips a join":   {graph("p", "s>a s>j a>j a>fix:!Broken", route("s"), task("a"), route("fix"), join("j", definition.JoinAll)), "a (interrupted, to fix)"},
		"no exit":                     {graph("p", "s>a a>b b>a", route("s"), task("a"), task("b")), `the loop through "a", "b" has no exit; path: s → a`},
		"an exit":                     {graph("p", "a>b b>a:again b>c:else", task("a"), task("b"), task("c")), ""},
		"a loop that another ends":    {graph("p", "s>a a>a s>b b>stop", route("s"), task("a"), task("b"), stop), ""},
		"tokens that multiply":        {graph("p", "a>a:again a>j s>j", task("a"), route("s"), join("j", definition.JoinAll)), "stopped at its bound"},
	} {
		got := fmt.Sprint(dryrun.Search(c.p).Problems)
		if c.want == "" && got != "[]" || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %q", name, got, c.want)
		}
	}
}

// large has n branches side by side or in a row, each given as edges over @.
func large(n int, shape string, kind definition.Join) *definition.Process {
	activities := []*definition.Activity{route("a0"), join("j", kind)}
	var edges strings.Builder
	for i := 1; i <= n; i++ {
		activities = append(activities, task(fmt.Sprint("a", i)))
		if strings.Contains(shape, "b@") {
			activities = append(activities, task(fmt.Sprint("b", i)), task(fmt.Sprint("c", i)))
		}
		edges.WriteString(strings.NewReplacer("@", fmt.Sprint(i), "#", fmt.Sprint(i-1)).Replace(shape) + " ")
	}
	if strings.Contains(shape, "#") {
		fmt.Fprintf(&edges, "a%d>j", n)
	}
	return graph("p", edges.String(), activities...)
}

func TestSearchOfLargeFlowsIsWhole(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]*definition.Process{
		"sequence":             large(10_000, "a#>a@", definition.JoinEach),
		"parallel":             large(10_000, "a0>a@ a@>j", definition.JoinAll),
		"parallel to an OR":    large(2_000, "a0>a@ a@>j", definition.JoinPossible),
		"choices in a row":     large(3_000, "a#>b@:x@ a#>c@:else b@>a@ c@>a@", definition.JoinEach),
		"choices side by side": large(40, "a0>a@ a@>b@:x@ a@>c@:else b@>c@ c@>j", definition.JoinAll),
		"an inclusive split":   large(8, "a0>a@:x@ a@>j", definition.JoinPossible),
	} {
		if found := dryrun.Search(p); len(found.Problems) > 0 {
			t.Errorf("%s: %v", name, found.Problems)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	for name, shape := range map[string]string{"sequence": "a#>a@", "parallel": "a0>a@ a@>j"} {
		for _, n := range []int{1000, 10_000} {
			p := large(n, shape, definition.JoinAll)
			b.Run(fmt.Sprint(name, n), func(b *testing.B) {
				for b.Loop() {
					dryrun.Search(p)
				}
			})
		}
	}
}
