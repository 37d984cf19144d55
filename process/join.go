package process

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
)

// parking indexes the tokens that wait in one scope, so that an arrival costs
// the same however many inputs its join has.
type parking struct {
	on    map[string][]*Execution // by transition, oldest first
	joins map[string]*waitingJoin // by activity, while it has a token
	// undecided has the joins whose fate depends on the other tokens in the scope.
	undecided map[string]*waitingJoin
}

type waitingJoin struct {
	*definition.Activity
	tokens int
	marked int        // inputs that have a token
	fired  *Execution // the mark of a JoinSome that absorbs its stragglers

	// These only save searching. Awaits says for an activity whether a token there
	// is waited for, given the marked inputs; witness numbers the last such token found.
	awaits  map[*definition.Activity]bool
	witness uint32
}

func (p *parking) add(token *Execution) {
	if p.on == nil {
		*p = parking{on: map[string][]*Execution{}, joins: map[string]*waitingJoin{}, undecided: map[string]*waitingJoin{}}
	}
	join := p.joins[token.Activity]
	if join == nil {
		join = &waitingJoin{Activity: token.activity}
		p.joins[join.ID] = join
	}
	if token.Via == "" || join.Join == definition.JoinPossible {
		p.undecided[join.ID] = join
	}
	if token.Via == "" {
		join.fired = token
		return
	}
	if join.tokens++; len(p.on[token.Via]) == 0 {
		join.marked, join.awaits = join.marked+1, nil
	}
	p.on[token.Via] = append(p.on[token.Via], token)
}

func (p *parking) remove(token *Execution) {
	join := p.joins[token.Activity]
	if token.Via == "" {
		join.fired = nil
		delete(p.undecided, join.ID)
	} else {
		p.on[token.Via] = without(p.on[token.Via], token)
		if join.tokens--; len(p.on[token.Via]) == 0 {
			join.marked, join.awaits = join.marked-1, nil
		}
	}
	if join.tokens == 0 && join.fired == nil {
		delete(p.joins, join.ID)
		delete(p.undecided, join.ID)
	}
}

// arrive brings a token to the end of a transition. It returns the instance
// that this starts, or nil if the token is parked at a join.
func (t *Tree) arrive(scope *Execution, tr *definition.Transition) *Execution {
	a := tr.Target
	if a.Quorum <= 1 && (a.Join == definition.JoinEach || len(a.Incoming) == 1) {
		return t.fire(scope, a)
	}
	t.add(&Execution{Role: Token, Activity: a.ID, rare: rare{Via: tr.ID}}, scope)
	return nil
}

func (t *Tree) fire(scope *Execution, a *definition.Activity) *Execution {
	x := t.activate(scope, a)
	t.schedule(x)
	return x
}

// tryJoin fires a join as often as its own tokens are enough to decide that.
func (t *Tree) tryJoin(scope *Execution, a *definition.Activity) {
	for join := scope.parked.joins[a.ID]; join != nil && t.takeTokens(scope, join); join = scope.parked.joins[a.ID] {
		t.fire(scope, a)
	}
}

// takeTokens uses up what one firing of a join needs, if that is there.
func (t *Tree) takeTokens(scope *Execution, join *waitingJoin) bool {
	quorum := max(join.Quorum, 1)
	switch {
	case join.Join == definition.JoinEach && join.tokens >= quorum:
		for _, in := range join.Incoming {
			for ; quorum > 0 && len(scope.parked.on[in.ID]) > 0; quorum-- {
				t.remove(scope.parked.on[in.ID][0])
			}
		}
	case join.Join == definition.JoinEach || join.fired != nil:
		return false
	case join.marked == len(join.Incoming):
		t.consume(scope, join.Activity)
	case join.Join != definition.JoinSome || join.marked < quorum:
		return false
	case join.Cancelling:
		// Stopping a branch can take its tokens along, so all are found first.
		for _, straggler := range slices.SortedFunc(scope.awaitedBy(join), byNumber) {
			t.drop(straggler, lifecycle.Aborted)
		}
		t.consume(scope, join.Activity)
	default:
		t.add(&Execution{Role: Token, Activity: join.ID}, scope)
	}
	return true
}

// consume takes one token from each input of a join that has one.
func (t *Tree) consume(scope *Execution, join *definition.Activity) {
	for _, in := range join.Incoming {
		if queue := scope.parked.on[in.ID]; len(queue) > 0 {
			t.remove(queue[0])
		}
	}
}

// awaitedBy yields the tokens of the scope that the join waits for.
func (s *scope) awaitedBy(join *waitingJoin) func(yield func(*Execution) bool) {
	return func(yield func(*Execution) bool) {
		if join.marked == len(join.Incoming) {
			return
		}
		for x := range s.children.All() {
			if s.awaits(join, x) && !yield(x) {
				return
			}
		}
	}
}

// awaits reports whether x is a token that can reach an empty input of the join
// and no marked one, by paths that do not pass through it. This is the rule of
// BPMN 2.0 for an inclusive join.
func (s *scope) awaits(join *waitingJoin, x *Execution) bool {
	switch {
	case !x.inFlow() || x.spent() || x.Role == Token && x.activity == join.Activity:
		return false
	case x.Role == Loop && !x.routes() && !x.activity.Loop.TokenEach:
		return false
	}
	if _, known := join.awaits[x.activity]; !known {
		s.search(x.activity, join)
	}
	return join.awaits[x.activity]
}

// spent reports whether x is a token of a join that has already fired for it.
func (x *Execution) spent() bool {
	return x.Role == Token && x.parent.parked.joins[x.Activity].fired != nil && len(x.parent.parked.on[x.Via]) < 2
}

// search fills in join.awaits for an activity, and for the whole path from there
// to an empty input, so that a token's further steps along it cost nothing.
func (s *scope) search(from *definition.Activity, join *waitingJoin) {
	if join.awaits == nil {
		join.awaits = map[*definition.Activity]bool{}
	}
	join.awaits[from] = false
	var feeder *definition.Activity
	before := map[*definition.Activity]*definition.Activity{from: nil}
	for queue := []*definition.Activity{from}; len(queue) > 0; queue = queue[1:] {
		for _, tr := range queue[0].Outgoing {
			switch _, seen := before[tr.Target]; {
			case tr.Target == join.Activity && len(s.parked.on[tr.ID]) > 0:
				return
			case tr.Target == join.Activity:
				feeder = queue[0]
			case !seen:
				before[tr.Target] = queue[0]
				queue = append(queue, tr.Target)
			}
		}
	}
	for ; feeder != nil; feeder = before[feeder] {
		join.awaits[feeder] = true
	}
}

// settle is called whenever a token of the scope has moved or gone. It fires the
// joins that wait for nothing any more, and completes a scope that is empty. If
// only parked tokens are left, nothing can release them, and that is an incident.
func (t *Tree) settle(scope *Execution) {
	if scope.State != lifecycle.Running {
		return
	}
	if t.releaseJoin(scope) {
		t.schedule(scope)
		return
	}
	switch {
	case scope.live > 0:
	case len(scope.parked.joins) > 0:
		t.deadlock(scope)
	case scope.IsProcess():
		t.finish(scope)
	default:
		t.stepDone(scope)
	}
}

// releaseJoin fires one inclusive join, or resets one JoinSome, if it can.
func (t *Tree) releaseJoin(scope *Execution) bool {
	if len(scope.parked.undecided) == 0 {
		return false
	}
next:
	for _, id := range slices.Sorted(maps.Keys(scope.parked.undecided)) {
		join := scope.parked.undecided[id]
		if x := scope.children.Get(join.witness); x != nil && scope.awaits(join, x) {
			continue
		}
		for x := range scope.awaitedBy(join) {
			join.witness = x.Number
			continue next
		}
		t.release(scope, join)
		return true
	}
	return false
}

func (t *Tree) release(scope *Execution, join *waitingJoin) {
	t.consume(scope, join.Activity)
	if join.fired == nil {
		t.fire(scope, join.Activity)
		return
	}
	t.remove(join.fired)
	t.tryJoin(scope, join.Activity)
}

// deadlock opens an incident at the join most likely to be the cause: an
// inclusive one only waits for the others, and one that has fired owes nothing.
func (t *Tree) deadlock(scope *Execution) {
	blame := func(join *waitingJoin) int {
		switch {
		case join.fired != nil:
			return 0
		case join.Join == definition.JoinPossible:
			return 1
		}
		return 2
	}
	join := slices.MinFunc(slices.Collect(maps.Values(scope.parked.joins)), func(a, b *waitingJoin) int {
		return cmp.Or(blame(b)-blame(a), cmp.Compare(a.ID, b.ID))
	})
	if join.fired != nil {
		t.release(scope, join)
		return
	}
	x := t.instantiate(&Execution{Activity: join.ID, Phase: Stuck}, scope)
	t.incident(x, x.stuckMessage())
}

// Joining describes a join that has some of its tokens.
type Joining struct {
	Join *definition.Activity
	// Missing are the inputs that have none.
	Missing []*definition.Transition
}

// Joins returns the joins that wait in the flow that x runs.
func (x *Execution) Joins() (joins []Joining) {
	if x.scope == nil {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(x.parked.joins)) {
		if join := x.parked.joins[id]; join.fired == nil {
			joins = append(joins, Joining{Join: join.Activity, Missing: x.missing(join.Activity)})
		}
	}
	return joins
}

func (s *scope) missing(join *definition.Activity) []*definition.Transition {
	return slices.DeleteFunc(slices.Clone(join.Incoming), func(in *definition.Transition) bool {
		return join.Join != definition.JoinEach && len(s.parked.on[in.ID]) > 0
	})
}

func (x *Execution) stuckMessage() string {
	var missing []string
	for _, in := range x.parent.missing(x.activity) {
		missing = append(missing, fmt.Sprintf("%q", in.From))
	}
	return fmt.Sprintf("deadlock: join %q waits for %s, from where no token can come any more", x.Activity, strings.Join(missing, " and "))
}
