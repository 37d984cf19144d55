package process_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/process/dryrun"
)

// The runs have no admin and no unhandled failure: the search assumes neither.
func TestTheSearchAgreesWithRealRuns(t *testing.T) {
	t.Parallel()
	deadlocks := 0
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 2))
			l := randomLibrary(r, 1)
			l[0].Field("unset").Initial = data.Bool(true)
			found := dryrun.Search(l[0])
			for run := 0; run < 4 && !found.Bounded; run++ {
				w := newWalk(t, r, l)
				for i := 0; i < 40 && !w.tree.Root().State.Closed() && len(w.states) < 300; i++ {
					cmd := w.progress()
					if _, skips := cmd.(process.Skip); !skips {
						w.log = append(w.log, fmt.Sprintf("%T%+v", cmd, cmd))
						w.apply(w.tree, cmd)
						w.store(w.tree.Flush())
					}
				}
				for _, x := range w.tree.Open() {
					if x.Phase == process.Stuck {
						deadlocks++
						w.require(found.Deadlock, "the search missed this: %s", x.Incident)
					}
				}
				for _, id := range found.Unreached {
					w.require(!w.reached[id], "the search says that %s cannot run", id)
				}
			}
		})
	}
	if deadlocks == 0 {
		t.Error("no run had a deadlock, so nothing was compared")
	}
}

func TestACycleOfEmptyLoopsMeetsTheStepLimit(t *testing.T) {
	t.Parallel()
	p := &definition.Process{Flow: definition.Flow{
		Activities:  []*definition.Activity{{ID: "a", Loop: &definition.Loop{Over: number(0)}}},
		Transitions: []*definition.Transition{{ID: "t", From: "a", To: "a"}},
		Entries:     []string{"a"},
	}}
	p.Link()
	w := newWalk(t, nil, library{p})
	w.require(slices.ContainsFunc(w.tree.Open(), func(x *process.Execution) bool { return strings.Contains(x.Incident, "automatic steps") }), "there is no incident")
}
