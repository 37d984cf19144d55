//go:build linux

package faults

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// story is what history says of one process.
type story struct {
	root            bool
	key             string
	reasons         []string
	notified        []int64
	completed       []string
	endings         int
	last, lastState lifecycle.State
}

// check holds the record against the database, and returns the violations.
func (r *record) check(ctx context.Context, engine *wfmc.Engine) (violations []string, events int) {
	violate := func(format string, args ...any) { violations = append(violations, fmt.Sprintf(format, args...)) }
	stories := map[uuid.UUID]*story{}
	for page := (wfmc.Page{Limit: 10_000}); ; {
		list := must(engine.Events(ctx, wfmc.Query{}, page))
		for _, e := range list.Items {
			if events++; e.ProcessID == audit.System {
				continue
			}
			s := stories[e.ProcessID]
			if s == nil {
				s = &story{root: e.Definition == "order", key: e.Key}
				stories[e.ProcessID] = s
			}
			s.take(&e)
			if done := e.Type == audit.ActivityStateChanged && e.NewState == lifecycle.Completed; done && (e.Activity == "inner" || e.Activity == "last") && !r.ran[e.ActivityID.String()+"-0"] {
				violate("step %s is recorded, and never ran", e.ActivityID)
			}
		}
		if page.After = list.Next; list.Next == "" {
			break
		}
	}
	for key, id := range r.started {
		if stories[id] == nil {
			violate("the acknowledged start of %s is lost", key)
		}
	}
	for id, s := range stories {
		if s.root && r.started[s.key] != id {
			violate("key %s has process %s beside %s", s.key, id, r.started[s.key])
		}
		for _, reason := range r.acknowledged[id] {
			if !slices.Contains(s.reasons, reason) {
				violate("the acknowledged %s is lost", reason)
			}
		}
		if slices.Sort(s.completed); len(slices.Compact(slices.Clone(s.completed))) != len(s.completed) {
			violate("process %s has a step recorded twice: %v", id, s.completed)
		}
		if s.endings == 0 {
			violate("process %s is stuck, %s: %+v", id, s.lastState, must(engine.Waiting(ctx, id)))
		} else if s.endings > 1 || !s.last.Closed() {
			violate("process %s has %d endings, or events after its ending", id, s.endings)
		}
		if s.root && !slices.Equal(s.notified, r.heard[id]) {
			violate("the requester of %s heard events %v, not %v", id, r.heard[id], s.notified)
		}
	}
	for id := range r.heard {
		if stories[id] == nil {
			violate("the requester heard of %s, which is not stored", id)
		}
	}
	for _, finding := range must(engine.Verify(ctx, wfmc.VerifyOptions{})).Findings {
		violate("history of %s does not verify: %s", finding.ProcessID, finding.Message)
	}
	return append(violations, r.others...), events
}

// take decides what should have been heard by itself, and not by the engine's own rule.
func (s *story) take(e *audit.Event) {
	if e.Reason != "" && !slices.Contains(s.reasons, e.Reason) {
		s.reasons = append(s.reasons, e.Reason)
	}
	switch s.last = ""; e.Type {
	case audit.ProcessStateChanged:
		if s.last, s.lastState = e.NewState, e.NewState; e.NewState.Closed() {
			s.endings++
		}
		if e.OldState != "" && (e.OldState != lifecycle.NotStarted || e.NewState.Closed()) {
			s.notified = append(s.notified, e.Seq)
		}
	case audit.IncidentOpened:
		s.notified = append(s.notified, e.Seq)
	case audit.ActivityStateChanged:
		if e.NewState == lifecycle.Completed {
			s.completed = append(s.completed, e.Activity)
		}
	}
}
