package process

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
)

// parking indexes the tokens that wait in one scope, so that an arrival costs
// the same however many inputs its join has.
type parking struct {
	total  int
	on     map[string][]*Execution // by transition, oldest first
	marked map[string]int          // by join: how many of its inputs have a token
}

func (p *parking) add(token *Execution) {
	if p.on == nil {
		p.on, p.marked = map[string][]*Execution{}, map[string]int{}
	}
	if len(p.on[token.Via]) == 0 {
		p.marked[token.Activity]++
	}
	p.on[token.Via] = append(p.on[token.Via], token)
	p.total++
}

func (p *parking) remove(token *Execution) {
	queue := p.on[token.Via]
	if queue[0] == token {
		queue = queue[1:]
	} else {
		queue = slices.DeleteFunc(queue, func(x *Execution) bool { return x == token })
	}
	if p.on[token.Via] = queue; len(queue) == 0 {
		p.marked[token.Activity]--
	}
	p.total--
}

// arrive brings a token to the end of a transition.
func (t *Tree) arrive(scope *Execution, tr *definition.Transition) {
	join := tr.Target
	if join.Join == definition.JoinAll && len(join.Incoming) > 1 {
		t.add(&Execution{Activity: join.ID, Phase: Parked, Via: tr.ID}, scope)
		if scope.parked.marked[join.ID] < len(join.Incoming) {
			return
		}
		t.consume(scope, join)
	}
	t.schedule(t.activate(scope, join))
}

// consume takes one token from each input of a join that has one.
func (t *Tree) consume(scope *Execution, join *definition.Activity) {
	for _, in := range join.Incoming {
		if queue := scope.parked.on[in.ID]; len(queue) > 0 {
			t.remove(queue[0])
		}
	}
}

// settle completes a scope that has nothing left in it. If only parked tokens
// are left, nothing can ever release them, and that is an incident.
func (t *Tree) settle(scope *Execution) {
	switch {
	case scope.State != lifecycle.Running || len(scope.children) > scope.parked.total:
	case scope.parked.total == 0:
		t.finish(scope)
	default:
		x := t.activate(scope, inOrder(scope.children)[0].activity)
		x.Phase = Stuck
		t.incident(x, x.stuckMessage())
	}
}

func (x *Execution) stuckMessage() string {
	var missing []string
	for _, in := range x.activity.Incoming {
		if len(x.parent.parked.on[in.ID]) == 0 {
			missing = append(missing, fmt.Sprintf("%q", in.From))
		}
	}
	return fmt.Sprintf("deadlock: join %q waits for %s, and nothing that could lead there is open", x.Activity, strings.Join(missing, " and "))
}
