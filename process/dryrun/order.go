package dryrun

import (
	"slices"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
)

// rank finds the cycles, by Kosaraju's two walks.
func (s *skeleton) rank(activities []*definition.Activity) {
	var finished []*node
	seen := make([]bool, len(activities))
	var forwards, backwards func(n *node)
	forwards = func(n *node) {
		if !seen[n.index] {
			seen[n.index] = true
			for _, tr := range n.Outgoing {
				forwards(s.nodes[tr.To])
			}
			finished = append(finished, n)
		}
	}
	rank := 0
	backwards = func(n *node) {
		if n.rank == 0 {
			n.rank, s.order = rank, append(s.order, n)
			for _, tr := range n.Incoming {
				backwards(s.nodes[tr.From])
			}
		}
	}
	for _, a := range activities {
		forwards(s.nodes[a.ID])
	}
	for _, n := range slices.Backward(finished) {
		rank++
		backwards(n)
	}
	for _, n := range s.order {
		for _, tr := range n.Outgoing {
			n.cyclic = n.cyclic || s.nodes[tr.To].rank == n.rank
			if tr.Condition != nil {
				s.lastRead[s.conditions[tr.Condition.String()].topic] = n.rank
			}
		}
	}
}

// findEndless starts from all that lie on a cycle, and strikes off each activity
// that can end without sending a token to one that is left on that cycle.
func (s *skeleton) findEndless() {
	var doubtful []*node
	ways := map[*node][]outcome{}
	for _, n := range s.order {
		if !n.cyclic {
			continue
		}
		found, all := s.outcomes(n, nil)
		for _, tr := range n.raises {
			found = append(found, outcome{taken: []*definition.Transition{tr}})
		}
		ways[n], n.endless, doubtful = found, all && found != nil, append(doubtful, n)
	}
	for ; len(doubtful) > 0; doubtful = doubtful[1:] {
		n := doubtful[0]
		stays := func(tr *definition.Transition) bool { return s.nodes[tr.To].endless && s.nodes[tr.To].rank == n.rank }
		if n.endless && slices.ContainsFunc(ways[n], func(o outcome) bool { return !slices.ContainsFunc(o.taken, stays) }) {
			n.endless = false
			for _, tr := range n.Incoming {
				doubtful = append(doubtful, s.nodes[tr.From])
			}
		}
	}
}

// findOrder marks the activities for which it matters who goes first. All others
// commute, so one order of them stands for every order.
func (s *skeleton) findOrder() {
	var watching, cancelling []*node
	for _, n := range s.order {
		// What stops the flow, or never stops, must not keep the others from their turn.
		n.contested = n.contested || n.endless || n.throws
		for _, step := range n.Steps {
			n.contested = n.contested || step.Kind == definition.Withdraw
			for _, id := range step.Targets {
				if target := s.nodes[id]; target != nil && step.Kind == definition.Withdraw {
					target.contested = true
					for _, tr := range target.Incoming {
						s.nodes[tr.From].contested = true
					}
				}
			}
		}
		switch {
		case len(n.Incoming) < 2:
		case n.Join == definition.JoinSome && n.Cancelling:
			cancelling = append(cancelling, n)
		case n.Join == definition.JoinSome || n.Join == definition.JoinPossible:
			watching = append(watching, n)
		}
	}
	s.upstream(watching, func(n, join *node, decisive bool) {
		if decisive {
			n.feeds = join.Activity
		}
	})
	s.upstream(cancelling, func(n, _ *node, decisive bool) { n.cancellable, n.contested = true, n.contested || decisive })
}

// upstream visits each node that leads to one of the joins, with the nearest.
// Its end is decisive unless it only hands its token on, short of the join.
func (s *skeleton) upstream(joins []*node, visit func(n, join *node, decisive bool)) {
	type way struct{ at, join *node }
	var queue []way
	for _, join := range joins {
		queue = append(queue, way{join, join})
	}
	for seen := map[*node]bool{}; len(queue) > 0; queue = queue[1:] {
		w := queue[0]
		for _, tr := range w.at.Incoming {
			if n := s.nodes[tr.From]; !seen[n] {
				seen[n], queue = true, append(queue, way{n, w.join})
				visit(n, w.join, w.at == w.join || len(n.Outgoing) > 1 || tr.Condition != nil || !isExit(tr) || w.at.Join != definition.JoinEach)
			}
		}
	}
}

// commutes reports whether x may go first whatever else is open.
func (s *skeleton) commutes(x *process.Execution) bool {
	n := s.nodes[x.Activity]
	return x.Race == 0 && !n.contested && n.feeds == nil
}

// alone returns the activities that feed a join by ways that no other token can
// take. The join waits for each of them, so their order is of no account.
func (s *skeleton) alone(join *definition.Activity, tokens []*process.Execution) (found []*process.Execution, effort int) {
	owners, crossed := map[string]*process.Execution{}, map[*process.Execution]bool{}
	claim := func(place string, x *process.Execution) bool {
		other := owners[place]
		if other == nil {
			owners[place] = x
		} else if other != x {
			crossed[x], crossed[other] = true, true
		}
		return other == nil
	}
	for _, x := range tokens {
		if x.Role == process.Token && x.Activity == join.ID {
			claim("input "+x.Via, x)
			continue
		}
		for queue := []string{x.Activity}; len(queue) > 0; queue = queue[1:] {
			if effort++; !claim("at "+queue[0], x) {
				continue
			}
			for _, tr := range s.nodes[queue[0]].Outgoing {
				if tr.Target == join {
					claim("input "+tr.ID, x)
				} else {
					queue = append(queue, tr.To)
				}
			}
		}
	}
	for _, x := range tokens {
		if n := s.nodes[x.Activity]; x.Role == process.Whole && n.feeds == join && !crossed[x] && !n.contested && x.Race == 0 {
			found = append(found, x)
		}
	}
	return found, effort / 4
}
