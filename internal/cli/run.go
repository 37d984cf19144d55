package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/wfmc-go/engine/definition"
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
	cmd := &cobra.Command{
		Use:   "run FILE...",
		Short: "Deploy a process and run it on PostgreSQL",
		Long: `Run deploys the files, starts one process and shows its events as they come.
On a terminal it asks for the result of each task and application that --result
or --fail does not answer; without one, that work completes with an empty result.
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
			return a.withEngine(cmd.Context(), a.database.schema, func(engine *wfmc.Engine) error {
				return a.run(cmd.Context(), engine, &flags, files, plan)
			})
		},
	}
	flags.addFlags(cmd.Flags())
	return cmd
}

func (a *app) run(ctx context.Context, engine *wfmc.Engine, flags *planFlags, files []definition.File, plan dryrun.Plan) error {
	r := &runner{engine: engine, script: plan.Script, events: a.stdout, terminal: a.terminal(), by: wfmc.By{Actor: runRequester}}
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

// runner drives one process. It binds no handler and receives for no requester,
// since either would take up work and notifications of other processes.
type runner struct {
	engine    *wfmc.Engine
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
			// An admin or another node has it in hand.
			poll.Sleep(ctx.Done(), 200*time.Millisecond)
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
	i := slices.IndexFunc(waiting, func(w wfmc.Waiting) bool { return w.Kind == process.ForWork || w.Kind == process.ForPerson })
	if i < 0 {
		return errNothingToAnswer
	}
	w := waiting[i]
	graph, err := r.follower.graph(ctx, w.ProcessID)
	if err != nil || graph == nil {
		return err
	}
	q := dryrun.Question{ID: w.ActivityID, Process: graph, Activity: graph.Activity(w.Activity), Step: w.Step}
	switch {
	case r.terminal != nil && !r.script.Covers(q):
		return r.ask(ctx, q, w)
	case r.script.Repeats(q) >= maxRunRepeats:
		r.report.AddIncident(w.Activity, fmt.Sprintf(
			"the limit of %d repeated answers for one activity was reached; look for a loop that no result ends", maxRunRepeats))
		return nil
	}
	answer := r.script.Answer(q)
	if answer.Failure != nil {
		return r.engine.Fail(ctx, q.ID, answer.Failure.Exception, answer.Failure.Message, r.by)
	}
	err = r.engine.Complete(ctx, q.ID, answer.Result, r.by)
	if refused(err) {
		r.report.AddIncident(w.Activity, "the result was refused: "+err.Error())
		return nil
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
		if err = r.engine.Complete(ctx, q.ID, dryrun.AsTested(q.Process, result), r.by); !refused(err) {
			return err
		}
		r.terminal.out.linef("  refused: %v", err)
	}
}

func refused(err error) bool {
	return errors.Is(err, wfmc.ErrInvalidData) || errors.Is(err, wfmc.ErrLimitExceeded)
}
