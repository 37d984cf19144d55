// Package dryrun drives the kernel with no database, handler or real clock, to
// show what a definition would do.
//
// It also owns what a dry run shares with a scripted run on a real engine: the
// [Script] that answers tasks and applications, and the [Report] of what
// happened. The caller reads the definitions and picks the process to start.
package dryrun

import (
	"container/heap"
	"context"
	"fmt"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

// MaxRepeats bounds how often, in all, a dry run enters activities that it has
// been in before. First visits are free, so a graph of any size runs through.
const MaxRepeats = 100_000

// Plan says what to run.
type Plan struct {
	Process *definition.Process
	Library *Library
	Context data.Values
	Script  *Script
}

// Run starts the process and answers all that it waits for, oldest first, until
// it closes or only incidents are left. An error means that the plan's data was
// refused or that ctx ended; what goes wrong in the process is in the report.
func Run(ctx context.Context, plan Plan) (*Report, error) {
	start := time.Unix(0, 0).UTC()
	r := &run{
		tree:    process.New(ids.New(start)),
		env:     process.Env{Now: start, Library: plan.Library},
		queued:  map[*process.Execution]bool{},
		visited: map[*definition.Activity]bool{},
	}
	r.report = NewReport(r.tree.ID())
	if err := r.apply(process.Create{Definition: plan.Process, Context: plan.Context}); err != nil {
		return nil, err
	}
	if err := r.apply(process.Start{ID: r.tree.ID()}); err != nil {
		return nil, err
	}
	for len(r.waiting) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		x := heap.Pop(&r.waiting).(*process.Execution)
		delete(r.queued, x)
		if !answerable(x) {
			continue
		}
		if r.repeats > MaxRepeats {
			r.report.AddIncident(x.Activity, fmt.Sprintf(
				"the limit of %d repeated activities in a dry run was reached; look for a loop that no result ends", MaxRepeats))
			break
		}
		answer := plan.Script.Answer(Question{ID: x.ID(), Process: x.Definition(), Activity: x.Spec(), Step: x.Step})
		if err := r.apply(command(x, answer)); fault.Of(err) != "" {
			r.report.AddIncident(x.Activity, "the result was refused: "+err.Error())
		} else if err != nil {
			return nil, err
		}
	}
	return r.report, nil
}

type run struct {
	tree   *process.Tree
	env    process.Env
	report *Report

	waiting oldestFirst
	queued  map[*process.Execution]bool

	visited map[*definition.Activity]bool
	repeats int
}

// apply looks only at what the command touched, so that a step costs the same
// however much else is open.
func (r *run) apply(cmd process.Command) error {
	if err := r.tree.Apply(cmd, r.env); err != nil {
		return err
	}
	for _, x := range r.tree.Touched() {
		if answerable(x) && !r.queued[x] {
			r.queued[x] = true
			heap.Push(&r.waiting, x)
		}
	}
	var events []audit.Event
	for _, history := range r.tree.Flush().Histories {
		for _, e := range history.Events {
			e.ProcessID = history.Process.ID()
			events = append(events, e)
			if e.Type == audit.ActivityStateChanged && e.NewState == lifecycle.NotStarted {
				r.visit(history.Process.Definition().Activity(e.Activity))
			}
		}
	}
	for _, e := range InCausalOrder(events) {
		r.report.Apply(&e)
	}
	return nil
}

func (r *run) visit(a *definition.Activity) {
	if r.visited[a] {
		r.repeats++
	}
	r.visited[a] = true
}

func answerable(x *process.Execution) bool {
	kind := x.Wait().Kind
	return kind == process.ForWork || kind == process.ForPerson
}

func command(x *process.Execution, answer Answer) process.Command {
	if answer.Failure != nil {
		return process.Fail{ID: x.ID(), Failure: *answer.Failure}
	}
	return process.Complete{ID: x.ID(), Result: answer.Result}
}

// oldestFirst is a heap. The kernel numbers executions as it makes them.
type oldestFirst []*process.Execution

func (h oldestFirst) Len() int           { return len(h) }
func (h oldestFirst) Less(i, j int) bool { return h[i].Number < h[j].Number }
func (h oldestFirst) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *oldestFirst) Push(x any)        { *h = append(*h, x.(*process.Execution)) }

func (h *oldestFirst) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
