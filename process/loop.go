package process

import (
	"fmt"
	"strconv"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
	"github.com/wfmc-go/engine/lifecycle"
)

// Passes is how far a loop has come.
type Passes struct {
	// Total is the count, or the length of the list, if the loop is over one.
	Total   int `json:"total,omitempty"`
	Started int `json:"started,omitempty"`
	// Done counts the passes that completed or were skipped.
	Done int `json:"done,omitempty"`
	// Judged counts the done passes after which the loop has asked whether to go on.
	Judged int `json:"judged,omitempty"`
	// Sent says that the loop's token has gone ahead.
	Sent bool `json:"sent,omitempty"`
}

const listName = "list"

func (t *Tree) loop(x *Execution) {
	if err := t.turn(x); err != nil {
		t.incident(x, err.Error())
	}
}

// turn does whatever a loop can do now. After an error it can be called again.
func (t *Tree) turn(x *Execution) error {
	t.touch(x)
	if x.Phase == Starting {
		if err := t.openLoop(x); err != nil {
			return err
		}
	}
	loop, passes := x.activity.Loop, x.Passes
	for ; passes.Judged < passes.Done; passes.Judged++ {
		early, err := x.goesEarly()
		switch {
		case err != nil:
			return err
		case early && loop.Cancelling:
			t.withdrawPasses(x)
			t.route(x)
			return nil
		case early:
			if err := t.sendAhead(x); err != nil || !x.open {
				return err
			}
		}
	}
	for x.live == 0 || loop.Parallel && loop.Over != nil {
		more, err := t.wantsPass(x)
		if err != nil {
			return err
		}
		if !more {
			break
		}
		t.schedule(t.instantiate(&Execution{Role: Pass, Activity: x.Activity, Phase: Starting, rare: rare{Locals: x.passLocals()}}, x))
		passes.Started++
	}
	if x.live == 0 {
		t.route(x)
	}
	return nil
}

func (t *Tree) openLoop(x *Execution) error {
	// A loop may have no pass to count, and still lie on a cycle.
	if err := t.automatic(); err != nil {
		return err
	}
	loop, passes := x.activity.Loop, &Passes{}
	if loop.Over != nil {
		v, err := loop.Over.Eval(x)
		if err != nil {
			return fmt.Errorf("the count or list `%s`: %w", loop.Over, err)
		}
		items, isList := v.Items()
		count := float64(len(items))
		if !isList {
			if count, err = strconv.ParseFloat(textOf(v), 64); err != nil || count != float64(int64(count)) && count < definition.MaxInstances {
				return fmt.Errorf("`%s` is %.100s, which is neither a whole number nor a list", loop.Over, v)
			}
		}
		if !(count <= definition.MaxInstances) || t.passes+int(count) > maxPasses {
			return fmt.Errorf("`%s` asks for %.0f instances; the limit is %d of one activity, and %d at once", loop.Over, count, definition.MaxInstances, maxPasses)
		}
		passes.Total = int(max(count, 0))
		t.passes += passes.Total
		// The list has an execution of its own, which is written once.
		if isList && !loop.Parallel {
			t.add(&Execution{Role: List, Activity: x.Activity, rare: rare{Inputs: data.Values{listName: v}}}, x)
		}
		x.items = items
	}
	t.run(x)
	x.Phase, x.Passes = Working, passes
	return nil
}

func (t *Tree) wantsPass(x *Execution) (bool, error) {
	loop, passes := x.activity.Loop, x.Passes
	switch {
	case loop.Maximum > 0 && passes.Started >= loop.Maximum:
		return false, nil
	case loop.Over != nil:
		return passes.Started < passes.Total, nil
	case loop.TestAfter && passes.Started == 0:
		return true, nil
	}
	return x.holdsAfter(loop.While, passes.Started)
}

func (x *Execution) holdsAfter(condition *expression.Expression, passes int) (bool, error) {
	index := data.Values{x.activity.Loop.Index: data.Int(int64(passes))}
	holds, err := condition.Test(overlay{values: index, under: x})
	if err != nil {
		return false, fmt.Errorf("loop condition `%s`: %w", condition, err)
	}
	return holds, nil
}

func (x *Execution) passLocals() (locals data.Values) {
	loop, index := x.activity.Loop, x.Passes.Started
	if loop.Index != "" {
		locals = with(locals, loop.Index, data.Int(int64(index)))
	}
	if x.items == nil && x.list != nil {
		x.items, _ = x.list.Inputs[listName].Items()
	}
	if loop.Item != "" && index < len(x.items) {
		locals = with(locals, loop.Item, x.items[index])
	}
	return locals
}

func (t *Tree) recordLocals(x *Execution) {
	if shown := small(x.Locals); len(shown) > 0 && !x.activity.Operator {
		t.record(x, audit.ActivityContextChanged).NewData = shown
	}
}

// goesEarly reports whether the next pass to be judged sends a token.
func (x *Execution) goesEarly() (bool, error) {
	loop, done := x.activity.Loop, x.Passes.Judged+1
	switch {
	case loop.TokenEach:
		return true, nil
	case x.Passes.Sent:
		return false, nil
	case loop.Quorum > 0 && done >= loop.Quorum:
		return true, nil
	case loop.Until != nil:
		return x.holdsAfter(loop.Until, done)
	}
	return false, nil
}

// sendAhead passes a token on while the loop stays open.
func (t *Tree) sendAhead(x *Execution) error {
	if x.activity.Split == definition.SplitChoice {
		return fmt.Errorf("the passes of %q cannot send tokens ahead to a choice; put a gateway after it", x.Activity)
	}
	sent := x.Passes.Sent
	x.Passes.Sent = false
	taken, err := x.split()
	var values data.Values
	if err == nil {
		values, err = x.carried(taken)
	}
	if x.Passes.Sent = sent; err != nil {
		return err
	}
	x.Passes.Sent = true
	t.set(x, values)
	t.send(x, taken)
	return nil
}

func (t *Tree) withdrawPasses(x *Execution) {
	for _, pass := range x.beneath() {
		if pass.Role == Pass {
			t.stop(pass, lifecycle.Terminated)
		}
	}
}
