package cli

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process/dryrun"
)

func (a *app) simulateCommand() *cobra.Command {
	var (
		flags  planFlags
		expire []string
	)
	cmd := &cobra.Command{
		Use:   "simulate FILE...",
		Short: "Try a process with no database",
		Long: `Simulate runs a process on the engine's kernel, with no database and no
applications. It completes every task and application, oldest first, with the
result given by --result or else an empty one. A choice that is not given takes
each way in turn. When nothing else can move, an awaited timer passes or an
awaited message or signal comes. It exits with 0 if the process completes.`,
		Example: `  wfmc simulate order.xpdl --set amount=250.00
  wfmc simulate order.xpdl --set amount=5000 --result 'approve={"approved":true}'
  wfmc simulate order.xpdl --fail reserve=OutOfStock --json`,
		Args: needFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			_, plan, err := a.plan(&flags, paths)
			if err != nil {
				return err
			}
			for _, activity := range expire {
				if err := plan.Script.Expire(activity); err != nil {
					return usagef("--expire: %w", err)
				}
			}
			report, err := dryrun.Run(cmd.Context(), plan)
			if err != nil {
				return blameSet(err)
			}
			if flags.json {
				return verdict(report, a.stdout.json(report))
			}
			a.printTrace(plan, report.Trace)
			a.printOutcome(label(plan.Process.ID, plan.Process.Name), report)
			return verdict(report, nil)
		},
	}
	flags.addFlags(cmd.Flags())
	cmd.Flags().StringArrayVar(&expire, "expire", nil, "let the deadlines and timers of the next instance of an `ACTIVITY` pass")
	return cmd
}

// blameSet makes a usage error of data with which a process cannot start.
func blameSet(err error) error {
	if errors.Is(err, fault.InvalidData) {
		return usagef("--set: %w", err)
	}
	return err
}

// verdict fails a command whose process did not complete.
func verdict(report *dryrun.Report, err error) error {
	if err == nil && report.State != lifecycle.Completed {
		return errReported
	}
	return err
}

// printTrace leaves out the middle of a long trace, such as an endless loop's.
func (a *app) printTrace(plan dryrun.Plan, trace []string) {
	const head, tail = 200, 20
	names := map[string]string{}
	for _, p := range plan.Library.Reachable(plan.Process) {
		for _, activity := range p.AllActivities() {
			name := activity.Name
			if other, taken := names[activity.ID]; taken && other != name {
				name = "" // the trace does not say which process's activity it was
			}
			names[activity.ID] = name
		}
	}
	for i, id := range trace {
		switch {
		case i < head || i >= len(trace)-tail:
			a.stdout.linef("%4d  %s", i+1, label(id, names[id]))
		case i == head:
			a.stdout.linef("      … %d more; --json has them all", len(trace)-head-tail)
		}
	}
}

func (a *app) printOutcome(process string, report *dryrun.Report) {
	a.stdout.linef("%s is %s", process, report.State)
	for _, name := range slices.Sorted(maps.Keys(report.Context)) {
		a.stdout.linef("  %s = %s", name, report.Context[name])
	}
	for _, incident := range report.Incidents {
		a.stdout.linef("incident at %s: %s", incident.Activity, incident.Message)
	}
}
