package dryrun

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
)

// explorer walks the states of one skeleton, breadth first so that paths are short.
type explorer struct {
	*skeleton
	// budget is the work left, in executions made, copied or compared.
	budget  int
	bounded bool
	queue   []*state
	seen    map[string]bool

	// reached has the first path to each activity.
	reached map[string]*path
	// excused are the splits at which a way was left out on the strength of an
	// earlier test. Anyone may set a variable meanwhile, so it may yet be taken.
	excused map[*definition.Activity]bool
	stuck   map[string]deadlock
}

type deadlock struct {
	missing []*definition.Transition
	path    *path
}

type state struct {
	tree  *process.Tree
	facts facts
	path  *path
	// free are open activities that may go first. The newest does, which takes
	// one branch to its join before the next begins, so that choices do not multiply.
	free []uuid.UUID
}

// path is a list of steps, last first.
type path struct {
	before         *path
	activity, note string
}

type move struct {
	command        process.Command
	facts          facts
	activity, note string
}

func (e *explorer) explore() {
	starts := []string{""}
	for _, start := range e.process.Starts {
		starts = append(starts, start.Activity)
	}
	for _, entry := range starts {
		s := &state{tree: process.New(ids.New(epoch))}
		if e.apply(s, process.Create{Definition: e.process}) && e.apply(s, process.Start{ID: s.tree.ID(), Entry: entry}) {
			e.queue = append(e.queue, s)
		}
	}
	for ; len(e.queue) > 0 && e.budget > 0; e.queue = e.queue[1:] {
		e.follow(e.queue[0])
		e.queue[0] = nil
	}
	e.bounded = e.bounded || e.budget <= 0
}

// follow takes s on until it ends or can go several ways. Only there, and on
// cycles, is a state compared or copied, so a plain flow costs what one run does.
func (e *explorer) follow(s *state) {
	for e.budget > 0 {
		moves := e.moves(s)
		if len(moves) == 0 {
			return
		}
		if n := e.nodes[moves[0].activity]; len(moves) > 1 || n.cyclic && len(n.Incoming) > 1 || n.endless {
			key, size, stale := e.key(s)
			if key += moves[0].activity; e.seen[key] {
				return
			}
			e.seen[key] = true
			for i := range moves {
				moves[i].facts = moves[i].facts.without(stale)
			}
			last := len(moves) - 1
			for _, m := range moves[:last] {
				if e.budget -= size; e.budget <= 0 {
					return
				}
				e.branch(&state{tree: s.tree.Clone(), path: s.path, free: slices.Clone(s.free)}, m)
			}
			e.branch(s, moves[last])
			return
		}
		if !e.take(s, moves[0]) {
			return
		}
	}
}

func (e *explorer) branch(s *state, m move) {
	if e.take(s, m) {
		e.queue = append(e.queue, s)
	}
}

func (e *explorer) take(s *state, m move) bool {
	s.facts, s.path = m.facts, &path{s.path, m.activity, m.note}
	return e.apply(s, m.command)
}

// apply reports whether the flow goes on after the command.
func (e *explorer) apply(s *state, cmd process.Command) bool {
	if err := s.tree.Apply(cmd, process.Env{Now: epoch}); err != nil {
		e.bounded = true // one of the kernel's own limits
		return false
	}
	goesOn := !s.tree.Root().State.Closed()
	e.budget -= len(s.tree.Touched())
	for _, x := range slices.Backward(s.tree.Touched()) {
		switch {
		case x.IsProcess() || x.Role != process.Whole || x.State.Closed():
		case x.Phase == process.Stuck:
			e.noteDeadlock(s)
			goesOn = false
		default:
			if _, ok := e.reached[x.Activity]; !ok {
				e.reached[x.Activity] = s.path
			}
			if e.commutes(x) {
				s.free = append(s.free, x.ID())
			}
		}
	}
	s.tree.Flush().Release()
	return goesOn
}

// noteDeadlock blames the join that is furthest upstream: the others may wait for it.
func (e *explorer) noteDeadlock(s *state) {
	joins := s.tree.Root().Joins()
	if len(joins) == 0 {
		return
	}
	first := slices.MinFunc(joins, func(a, b process.Joining) int { return e.nodes[a.Join.ID].rank - e.nodes[b.Join.ID].rank })
	if _, known := e.stuck[first.Join.ID]; !known {
		e.stuck[first.Join.ID] = deadlock{first.Missing, s.path}
	}
}

// moves returns those of one activity that may go first, or else those of all.
func (e *explorer) moves(s *state) (moves []move) {
	for len(s.free) > 0 {
		last := len(s.free) - 1
		x := s.tree.Find(s.free[last])
		if s.free = s.free[:last]; x != nil {
			if moves = e.movesOf(s, x); moves != nil {
				return moves
			}
		}
	}
	tokens := slices.DeleteFunc(s.tree.Executions(), func(x *process.Execution) bool { return x.IsProcess() || x.Role == process.Alarm })
	e.budget -= len(tokens)
	asked := map[*definition.Activity]bool{nil: true}
	for _, x := range tokens {
		if join := e.nodes[x.Activity].feeds; x.Role == process.Whole && len(tokens) > 1 && !asked[join] {
			asked[join] = true
			found, effort := e.alone(join, tokens)
			e.budget -= effort
			for _, x := range found {
				if moves == nil {
					moves = e.movesOf(s, x)
				} else {
					s.free = append(s.free, x.ID())
				}
			}
			if moves != nil {
				return moves
			}
		}
	}
	for _, x := range tokens {
		if x.Role == process.Whole && e.budget > 0 {
			moves = append(moves, e.movesOf(s, x)...)
		}
	}
	return moves
}

func (e *explorer) movesOf(s *state, x *process.Execution) (moves []move) {
	n := e.nodes[x.Activity]
	known := s.facts.without(n.changes)
	outcomes, all := e.outcomes(n, known)
	e.bounded = e.bounded || !all
	taken := map[*definition.Transition]bool{}
	for _, o := range outcomes {
		if e.budget -= 1 + (len(n.Outgoing)+len(o.facts))/4; e.budget <= 0 {
			return nil
		}
		m := move{command: process.Complete{ID: x.ID(), Result: o.result(n), Override: true}, facts: o.facts, activity: n.ID}
		for _, tr := range o.taken {
			taken[tr], m.facts = true, m.facts.after(tr)
		}
		if len(outcomes) > 1 {
			m.note = wayOf(o.taken)
		}
		moves = append(moves, m)
	}
	for _, tr := range n.Outgoing {
		if len(known) > 0 && isExit(tr) && !taken[tr] {
			e.excused[n.Activity] = true
		}
	}
	for _, tr := range n.raises {
		moves = append(moves, move{process.Fail{ID: x.ID(), Failure: activity.Failure{Exception: tr.ID}}, known.after(tr), n.ID, "interrupted, to " + tr.To})
	}
	// An alarm that may ring again and again is tried once.
	for _, alarm := range x.Alarms() {
		if alarm.Armed.Rung == 0 {
			tr := n.branches[alarm.Armed.Index]
			moves = append(moves, move{process.Trigger{ID: alarm.ID(), Kind: definition.OnSignal}, known.after(tr), n.ID, "alarm, to " + tr.To})
		}
	}
	return moves
}

// after forgets what the transition assigns.
func (f facts) after(tr *definition.Transition) facts {
	if tr.Assignments == nil {
		return f
	}
	return f.without(func(t *topic) bool { return assigns(tr.Assignments, t) })
}

func wayOf(taken []*definition.Transition) string {
	if len(taken) == 0 {
		return "no condition true"
	}
	var targets []string
	for _, tr := range taken {
		targets = append(targets, tr.To)
	}
	return "to " + some(targets, " and ")
}

// key is the same for states that differ only in how their executions are
// numbered, or in facts that nothing will test again.
func (e *explorer) key(s *state) (key string, size int, stale func(*topic) bool) {
	var parts []string
	earliest := math.MaxInt
	for _, x := range s.tree.Executions()[1:] {
		n := e.nodes[x.Activity]
		earliest = min(earliest, n.rank)
		part := strconv.Itoa(n.index)
		switch {
		case x.Role == process.Token:
			part += "<" + x.Via
		case x.Role == process.Alarm:
			part += fmt.Sprint("!", x.Armed.Index, x.Armed.Rung)
		case x.Race != 0:
			part += "?"
		}
		parts = append(parts, part)
	}
	stale = func(t *topic) bool { return e.lastRead[t] < earliest }
	for t, left := range s.facts.without(stale) {
		parts = append(parts, strconv.Itoa(t.id)+"="+left.Text(32))
	}
	slices.Sort(parts)
	e.budget -= 1 + len(parts)/2
	return strings.Join(parts, "\x00") + "\x00", len(parts), stale
}
