// Package dryrun drives the kernel with no database, handler or real clock, to
// show what a definition would do.
//
// A [World] plays the engine's part in memory. [Run] answers all that a process
// in one waits for, and [Search] tries every way through a definition. The
// package also owns what a dry run shares with a scripted run on a real engine:
// the [Script] of answers, and the [Report] of what happened. The caller reads
// the definitions and picks the process to start.
package dryrun

import (
	"container/heap"
	"context"
	"errors"
	"slices"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

// simulator is who accepts a task in a dry run.
const simulator = "simulate"

// Plan says what to run.
type Plan struct {
	Process *definition.Process
	Library *Library
	Context data.Values
	Script  *Script
}

// Run starts the process and answers all that it waits for, oldest first, until
// it closes or only incidents are left. Time passes, and messages and signals
// come, only when nothing else can move. An error means that the plan's data was
// refused or that ctx ended; what goes wrong in the process is in the report.
func Run(ctx context.Context, plan Plan) (*Report, error) {
	r := &run{World: NewWorld(plan.Library), script: plan.Script, expiring: map[*process.Execution]bool{}, refused: map[Waiter]bool{}}
	r.waits = r.note
	root, err := r.Start(process.Create{Definition: plan.Process, Context: plan.Context}, "")
	if err != nil {
		return nil, err
	}
	r.report = root.Report
	for err == nil && !r.report.State.Closed() {
		if err = ctx.Err(); err == nil {
			err = r.advanceTo(r.now.UnixMicro())
		}
		if err != nil || len(r.agenda) == 0 || r.report.State.Closed() {
			break
		}
		if err = errEndless; r.repeats <= MaxRepeats {
			err = r.move(heap.Pop(&r.agenda).(entry))
		}
	}
	if errors.Is(err, errEndless) {
		r.report.AddIncident(r.latest, errEndless.Error())
		return r.report, nil
	}
	return r.report, err
}

// The turns in which a run attends to what waits.
const (
	toAccept int64 = iota // so that a deadline starts to count
	toAnswer
	toExpire
	toTrigger
	held // by an activity that is to expire, or by a rival in a race
)

type run struct {
	*World
	script *Script
	report *Report
	// agenda has turns in place of times.
	agenda queue
	latest string

	// expiring says of each activity with a deadline whether it is to pass.
	expiring map[*process.Execution]bool
	refused  map[Waiter]bool
}

func (r *run) note(x Waiter) {
	r.latest = x.Activity
	if x.Role != process.Alarm && !IsBuiltIn(x.Wait().Name) {
		heap.Push(&r.agenda, entry{x, toAnswer})
	} else if x.Role == process.Alarm && x.Alarm().Effect == "" {
		heap.Push(&r.agenda, entry{x, toTrigger})
	}
	for host := x.Execution; host != nil; host = host.Host() {
		if _, asked := r.expiring[host]; asked || !r.script.expires(host) || deadlineOf(host) == nil {
			continue
		}
		if r.expiring[host] = r.script.takeExpiry(host); r.expiring[host] {
			heap.Push(&r.agenda, entry{Waiter{host, x.In}, toAccept})
		}
	}
}

// deadlineOf returns the earliest timer that is yet to interrupt x or branch from it.
func deadlineOf(x *process.Execution) (first *process.Execution) {
	for _, alarm := range x.Alarms() {
		declared := alarm.Alarm()
		if isDeadline(declared) && alarm.Armed.Rung == 0 && (first == nil || alarm.Due < first.Due) {
			first = alarm
		}
	}
	return first
}

func isDeadline(a definition.Alarm) bool {
	return a.Kind == definition.OnTimer && (a.Effect == definition.Interrupts || a.Effect == definition.Branches)
}

func (r *run) move(e entry) error {
	x := e.Waiter
	switch {
	case e.at == toAccept:
		heap.Push(&r.agenda, entry{x, toExpire})
		return r.accept(x)
	case e.at == toExpire:
		return r.expire(x)
	case x.Wait().Kind == "" && x.Node == "" || x.State.Closed() || x.Incident != "" || r.refused[x]:
		return nil
	case e.at != held && r.yields(x):
		heap.Push(&r.agenda, entry{x, held})
		return nil
	case x.Role == process.Alarm:
		return r.deliver(x)
	}
	answer := r.script.Answer(questionOf(x.Execution))
	var cmd process.Command = process.Complete{ID: x.ID(), Result: answer.Result, Override: true}
	if answer.Failure != nil {
		cmd = process.Fail{ID: x.ID(), Failure: *answer.Failure}
	}
	err := r.Apply(x.In, cmd, process.By{})
	if fault.Of(err) == "" {
		return err
	}
	r.refused[x] = true
	r.report.AddIncident(x.Activity, "the result was refused: "+err.Error())
	return nil
}

func questionOf(x *process.Execution) Question {
	return Question{ID: x.ID(), Process: x.Definition(), Activity: x.Spec(), Step: x.Step, Choosing: x.Choices() != nil}
}

// yields reports whether x must let a deadline pass, or a rival win.
func (r *run) yields(x Waiter) bool {
	for around := x.Execution; around != nil; around = around.Host() {
		if r.expiring[around] {
			return true
		}
		if around.Race == 0 {
			continue
		}
		rivals := slices.DeleteFunc(x.In.Tree.Open(), func(other *process.Execution) bool { return other.Race != around.Race })
		named := slices.IndexFunc(rivals, func(rival *process.Execution) bool { return r.script.Names(questionOf(rival)) })
		if rivals[max(named, 0)] != around {
			return true
		}
	}
	return false
}

// accept starts an activity that has a deadline which counts from its start.
func (r *run) accept(x Waiter) error {
	if alarm := deadlineOf(x.Execution); alarm == nil || alarm.Due != 0 || x.State != lifecycle.NotStarted {
		return nil
	}
	switch wait := x.Wait(); wait.Kind {
	case process.ForWork:
		return r.Apply(x.In, process.Claim{ID: x.ID(), Application: wait.Name, Node: simulator}, process.By{})
	case process.ForPerson:
		if err := r.Apply(x.In, process.Reassign{ID: x.ID(), User: simulator}, process.By{}); err != nil {
			return err
		}
		return r.Apply(x.In, process.Accept{ID: x.ID(), Resource: process.Resource{Name: simulator}}, process.By{})
	}
	return nil
}

// expire lets x's next deadline pass. With none left, what it held up may go on.
func (r *run) expire(x Waiter) error {
	if alarm := deadlineOf(x.Execution); alarm != nil && alarm.Wait().Kind == process.ForTimer {
		heap.Push(&r.agenda, entry{x, toExpire})
		// A timer within x must not end x first.
		r.reach(alarm.Due)
		return r.trigger(Waiter{alarm, x.In}, nil)
	}
	r.expiring[x.Execution] = false
	return nil
}

// deliver brings about one of the triggers that an activity awaits.
func (r *run) deliver(x Waiter) error {
	host := x.Host()
	q := questionOf(host)
	q.Choosing = false
	awaited := slices.DeleteFunc(host.Alarms(), func(a *process.Execution) bool { return a.Alarm().Effect != "" })
	// A result calls for a message or a signal, and an expiry for a timer.
	wanted := slices.IndexFunc(awaited, func(a *process.Execution) bool {
		return r.script.Names(q) && (a.Alarm().Kind == definition.OnTimer) == r.script.expires(host)
	})
	x.Execution = awaited[max(wanted, 0)]
	if x.Alarm().Kind != definition.OnTimer {
		return r.trigger(x, r.script.Answer(q).Result)
	}
	r.script.takeExpiry(host)
	if host.Race == 0 {
		return r.advanceTo(x.Due)
	}
	r.reach(x.Due)
	return r.trigger(x, nil)
}
