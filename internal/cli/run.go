package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/executor"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/process/dryrun"
	"github.com/wfmc-go/engine/wfmc"
)

const (
	// runRequester is the requester, and the actor, of all that run starts.
	runRequester = "wfmc-run"

	// maxRunRepeats bounds how often an activity is answered unasked beyond its
	// script. It is far below a dry run's bound, since each pass is stored for good.
	maxRunRepeats = 1000
)

func (a *app) runCommand() *cobra.Command {
	var flags planFlags
	var bound applications
	cmd := &cobra.Command{
		Use:   "run FILE...",
		Short: "Deploy a process and run it on PostgreSQL",
		Long: `Run deploys the files, starts one process and shows its events as they come.
On a terminal it asks for the result of each task and unbound application that
--result or --fail does not answer; without one, that work completes with an empty result.
It exits with 0 if the process completes. At an incident, or on Ctrl-C, it stops
and the process stays open.`,
		Example: `  wfmc run order.xpdl --set amount=5000
  wfmc run order.xpdl --set amount=5000 --result 'approve={"approved":true}' --json`,
		Args: needFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			files, plan, err := a.plan(&flags, paths)
			if err != nil {
				return err
			}
			if err := bound.open(slog.New(slog.NewTextHandler(a.stderr.w, nil))); err != nil {
				return err
			}
			defer bound.close()
			return a.withEngine(cmd.Context(), a.database.schema, func(engine *wfmc.Engine) error {
				engine.BindAll(bound.set)
				return a.run(cmd.Context(), engine, &flags, files, plan, bound.set)
			})
		},
	}
	flags.addFlags(cmd.Flags())
	bound.addFlag(cmd.Flags())
	return cmd
}

func (a *app) run(ctx context.Context, engine *wfmc.Engine, flags *planFlags, files []definition.File, plan dryrun.Plan, bound *executor.Set) error {
	r := &runner{bound: bound, engine: engine, script: plan.Script, events: a.stdout, terminal: a.terminal(), by: wfmc.By{Actor: runRequester, Override: true}}
	if flags.json {
		r.events = a.stderr
	}
	deployment, err := engine.DeployFiles(ctx, files, wfmc.DeployOptions{Dialect: string(flags.dialect), By: r.by})
	if err != nil {
		return err
	}
	// These bytes may be an older version, or another may be deployed meanwhile.
	i := slices.IndexFunc(deployment.Definitions, func(d wfmc.Deployed) bool { return d.ID == plan.Process.ID })
	if i < 0 {
		return fmt.Errorf("process %q was not deployed", plan.Process.ID)
	}
	if r.requester, err = engine.RegisterRequester(ctx, runRequester); err != nil {
		return err
	}
	started, err := engine.Start(ctx, wfmc.Request{
		Definition: plan.Process.ID, Version: deployment.Definitions[i].Version, Requester: runRequester, Context: plan.Context,
	})
	if err != nil {
		return blameSet(err)
	}
	r.follower, r.report = follow(engine, started), dryrun.NewReport(started.ID)
	r.report.State = started.State

	// The process exists from here on, so its id is printed whatever happens.
	err = r.drive(ctx)
	if flags.json {
		return verdict(r.report, errors.Join(err, a.stdout.json(ran{started.ID, r.report})))
	}
	a.printOutcome(plan.Process.ID+" "+started.ID.String(), r.report)
	return verdict(r.report, err)
}

// ran is what run --json prints.
type ran struct {
	ID uuid.UUID `json:"id"`
	*dryrun.Report
}

// runner drives one process. It answers only what is not bound, and receives for
// no requester, since that would take the notifications of other processes.
type runner struct {
	engine    *wfmc.Engine
	bound     *executor.Set
	requester *wfmc.Requester
	by        wfmc.By
	follower  *follower
	report    *dryrun.Report
	script    *dryrun.Script
	events    printer
	// terminal is nil when there is no one to ask.
	terminal *terminal
}

func (r *runner) drive(ctx context.Context) error {
	for {
		if err := r.catchUp(ctx); err != nil || r.report.State.Closed() || len(r.report.Incidents) > 0 {
			return err
		}
		err := r.answerOldest(ctx)
		if errors.Is(err, errNothingToAnswer) || errors.Is(err, wfmc.ErrCannotComplete) {
			// A timer is yet to fall due, or the engine, an admin or another node has it in hand.
			poll.Sleep(ctx.Done(), 50*time.Millisecond)
		} else if err != nil {
			return err
		}
	}
}

func (r *runner) catchUp(ctx context.Context) error {
	events, err := r.follower.next(ctx)
	if err != nil {
		return err
	}
	for _, e := range events {
		r.report.Apply(&e)
		r.events.event(&e)
		if e.ProcessID == r.follower.root && e.Notifies() {
			// An admin may have handed the process, and its events, to another requester.
			if err := r.requester.ReceiveEvent(ctx, e, nil); err != nil && !errors.Is(err, wfmc.ErrInvalidPerformer) {
				return err
			}
		}
	}
	return nil
}

var errNothingToAnswer = errors.New("nothing waits for an answer")

func (r *runner) answerOldest(ctx context.Context) error {
	waiting, err := r.engine.Waiting(ctx, r.follower.root)
	if err != nil {
		return err
	}
	q, w, err := r.next(ctx, waiting)
	if err != nil {
		return err
	}
	switch {
	case r.terminal != nil && !r.script.Covers(q):
		return r.ask(ctx, q, w)
	case r.script.Repeats(q) >= maxRunRepeats:
		r.report.AddIncident(w.Activity, fmt.Sprintf(
			"the limit of %d repeated answers for one activity was reached; look for a loop that no result ends", maxRunRepeats))
		return nil
	case w.Application != "" && len(r.bound.Applications) > 0 && !r.script.Covers(q):
		r.events.linef("warning: the applications file does not bind %q, so it completes with an empty result", w.Application)
	}
	answer := r.script.Answer(q)
	if answer.Failure != nil {
		return r.engine.Fail(ctx, q.ID, answer.Failure.Exception, answer.Failure.Message, r.by)
	}
	err = r.answer(ctx, w, answer.Result)
	if refused(err) {
		r.report.AddIncident(w.Activity, "the result was refused: "+err.Error())
		return nil
	}
	return err
}

// next returns the oldest work or task, or else an awaited message or signal,
// preferably one that the script names. Those come last, since the process
// itself may be about to send them.
func (r *runner) next(ctx context.Context, waiting []wfmc.Waiting) (q dryrun.Question, w wfmc.Waiting, err error) {
	const task, scripted, unscripted, none = 0, 1, 2, 3
	best, sending := none, false
	for _, candidate := range waiting {
		rank := task
		switch _, awaits := awaited(candidate); {
		case dryrun.IsBuiltIn(candidate.Application) || slices.ContainsFunc(r.bound.Applications, func(a executor.Application) bool { return a.Name == candidate.Application }):
			sending = true
			continue
		case awaits:
			rank = unscripted
		case !slices.Contains([]process.WaitKind{process.ForWork, process.ForPerson, process.ForAssignee}, candidate.Kind):
			continue
		}
		graph, err := r.follower.graph(ctx, candidate.ProcessID)
		if err != nil || graph == nil {
			return q, w, cmp.Or(err, errNothingToAnswer)
		}
		question := dryrun.Question{
			ID: candidate.ActivityID, Process: graph, Activity: graph.Activity(candidate.Activity), Step: candidate.Step,
			Choosing: rank == task && len(candidate.Choices) > 0,
		}
		if rank == unscripted && r.script.Covers(question) {
			rank = scripted
		}
		if rank < best {
			q, w, best = question, candidate, rank
		}
		if best == task {
			return q, w, nil
		}
	}
	if best == none || sending {
		return q, w, errNothingToAnswer
	}
	return q, w, nil
}

// awaited returns the message or signal that an activity waits for.
func awaited(w wfmc.Waiting) (wfmc.Alarm, bool) {
	for _, alarm := range w.Alarms {
		if alarm.Effect == "" && alarm.Kind != definition.OnTimer && w.Kind != "" {
			return alarm, true
		}
	}
	return wfmc.Alarm{}, false
}

// answer sends in the name of run's own requester, which keeps messages and
// signals from the processes of others.
func (r *runner) answer(ctx context.Context, w wfmc.Waiting, result data.Values) (err error) {
	switch alarm, awaits := awaited(w); {
	case !awaits:
		err = r.engine.Complete(ctx, w.ActivityID, result, r.by)
	case alarm.Kind == definition.OnMessage:
		_, err = r.engine.SendMessage(ctx, wfmc.Message{Name: alarm.Name, Key: alarm.Key, Requester: runRequester, Data: result, By: r.by})
	default:
		_, err = r.engine.Signal(ctx, wfmc.Signal{Name: alarm.Name, Requester: runRequester, Data: result, By: r.by})
	}
	return err
}

// ask goes on asking until the engine takes the answer.
func (r *runner) ask(ctx context.Context, q dryrun.Question, w wfmc.Waiting) error {
	for {
		result, err := r.terminal.askResult(ctx, q, w)
		if err != nil {
			return err
		}
		if err = r.answer(ctx, w, dryrun.AsTested(q.Process, result)); !refused(err) {
			return err
		}
		r.terminal.out.linef("  refused: %v", err)
	}
}

func refused(err error) bool {
	return errors.Is(err, wfmc.ErrInvalidData) || errors.Is(err, wfmc.ErrLimitExceeded)
}
