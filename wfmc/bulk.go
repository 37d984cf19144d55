package wfmc

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

// Action is a command that can be given to many processes.
type Action string

// The actions.
const (
	ActionSuspend   Action = "suspend"
	ActionResume    Action = "resume"
	ActionTerminate Action = "terminate"
	ActionAbort     Action = "abort"
)

var actions = map[Action]struct {
	state   string
	leadsTo lifecycle.State
	command func(uuid.UUID) process.Command
}{
	ActionSuspend:   {"running", lifecycle.Suspended, func(id uuid.UUID) process.Command { return process.Suspend{ID: id} }},
	ActionResume:    {"suspended", lifecycle.Running, func(id uuid.UUID) process.Command { return process.Resume{ID: id} }},
	ActionTerminate: {"open", lifecycle.Terminated, func(id uuid.UUID) process.Command { return process.Terminate{ID: id} }},
	ActionAbort:     {"open", lifecycle.Aborted, func(id uuid.UUID) process.Command { return process.Abort{ID: id} }},
}

// Bulk is an action for all the processes that match a filter.
type Bulk struct {
	Action Action
	// Filter selects, unless it names a state, those that the action applies to;
	// and unless it names a definition, root processes only.
	Filter Filter
	// DryRun lists the processes and changes nothing.
	DryRun bool
	By     By
}

// Selection returns the filter with those defaults, as for counting beforehand.
func (b Bulk) Selection() Filter {
	b.Filter.State = cmp.Or(b.Filter.State, actions[b.Action].state)
	b.Filter.OnlyRoots = b.Filter.OnlyRoots || b.Filter.Definition == ""
	return b.Filter
}

// Outcome is what a bulk action did to one process.
type Outcome struct {
	// Process is as it was before.
	Process Process
	// Err is nil if the action was applied, or in a dry run.
	Err error
}

// Bulk applies an action, newest process first, as its outcomes are read. Each is
// a commit of its own, so other work goes on meanwhile and a bulk action that was
// cut short can be given again. Processes that are created later are left alone.
func (e *Engine) Bulk(ctx context.Context, b Bulk) iter.Seq2[Outcome, error] {
	return func(yield func(Outcome, error) bool) {
		_, known := actions[b.Action]
		_, err := b.By.checked()
		if !known {
			err = ErrInvalidData.Errorf("the action %q is none of suspend, resume, terminate and abort", b.Action)
		}
		if err == nil && !b.DryRun {
			err = e.recordBulk(ctx, b)
		}
		for page := (Page{Limit: 4 * fullGroup}); err == nil; {
			var list List[Process]
			if list, err = e.Processes(ctx, b.Selection(), page); err != nil {
				break
			}
			outcomes := each(list.Items, func(p Process) Outcome { return Outcome{Process: p} })
			if !b.DryRun {
				e.applyTo(ctx, outcomes, b)
			}
			for _, outcome := range outcomes {
				if !yield(outcome, nil) {
					return
				}
			}
			if page.After = list.Next; list.Next == "" {
				return
			}
		}
		yield(Outcome{}, err)
	}
}

// recordBulk leaves a key out of the record, since no erasure would find it there.
func (e *Engine) recordBulk(ctx context.Context, b Bulk) error {
	f := b.Selection()
	if _, err := f.checked(); err != nil {
		return err
	}
	return e.administer(ctx, b.By, func(a *admin) error {
		event := a.change(audit.BulkActionGiven, nil, struct {
			Action    Action    `json:"action"`
			State     string    `json:"state"`
			Requester string    `json:"requester,omitempty"`
			ByKey     bool      `json:"by_key,omitempty"`
			Since     time.Time `json:"since,omitzero"`
			Before    time.Time `json:"before,omitzero"`
		}{b.Action, f.State, f.Requester, f.Key != "", f.Since, f.Before})
		event.Definition = f.Definition
		return a.record(f.Requester, event)
	})
}

// applyTo takes the processes of one tree from the top. One that the command on
// its caller has taken along counts as done.
func (e *Engine) applyTo(ctx context.Context, outcomes []Outcome, b Bulk) {
	action := actions[b.Action]
	trees := map[uuid.UUID][]*Outcome{}
	for i := range slices.Backward(outcomes) {
		root := ids.Root(outcomes[i].Process.ID)
		trees[root] = append(trees[root], &outcomes[i])
	}
	group := e.group()
	for _, members := range trees {
		group.Go(func() error {
			for i, o := range members {
				id := o.Process.ID
				if i > 0 && o.Process.State != action.leadsTo {
					if now, err := e.info(ctx, id); err == nil && now.State == action.leadsTo {
						continue
					}
				}
				o.Err = e.command(ctx, id, b.By, action.command(id))
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in the outcomes
}
