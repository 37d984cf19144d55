package cli

import (
	"github.com/spf13/cobra"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process/dryrun"
)

func (a *app) checkCommand() *cobra.Command {
	var (
		producer dialect
		asJSON   bool
	)
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Report what is wrong with XPDL files",
		Long: `Check reads the files together, with no database, and reports every problem
with its line and a hint. It also searches for joins that can wait for ever,
activities that can never run and loops with no exit, which are warnings.
It exits with 1 if there is an error.`,
		Example: `  wfmc check order.xpdl
  wfmc check --json processes/*.xpdl
  wfmc check --dialect shark order.xpdl`,
		Args: needFiles,
		RunE: func(_ *cobra.Command, paths []string) error {
			var outcome error
			_, packages := producer.read(paths)
			dryrun.Check(packages)
			for _, pkg := range packages {
				if !asJSON {
					a.printCheck(pkg)
				} else if err := a.stdout.json(checkedOf(pkg)); err != nil {
					return err
				}
				if errorsIn(pkg) > 0 {
					outcome = errReported
				}
			}
			return outcome
		},
	}
	producer.addFlag(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each file")
	return cmd
}

// checked is one line of check --json. Scripts rely on the names.
type checked struct {
	File      string               `json:"file"`
	Read      bool                 `json:"read"`
	Dialect   string               `json:"dialect,omitempty"`
	Processes []checkedProcess     `json:"processes"`
	Problems  []definition.Problem `json:"problems"`
}

type checkedProcess struct {
	ID       string `json:"id"`
	Runnable bool   `json:"runnable"`
}

func checkedOf(pkg *definition.Package) checked {
	c := checked{
		File: pkg.File, Read: pkg.Read, Dialect: pkg.Dialect,
		Processes: []checkedProcess{}, Problems: append([]definition.Problem{}, pkg.Problems...),
	}
	for _, p := range pkg.Processes {
		c.Processes = append(c.Processes, checkedProcess{ID: p.ID, Runnable: pkg.Runnable(p)})
	}
	return c
}

func (a *app) printCheck(pkg *definition.Package) {
	for _, problem := range pkg.Problems {
		a.stdout.problem(problem)
	}
	if !pkg.Read {
		return
	}
	errors := errorsIn(pkg)
	a.stdout.linef("%s: %s dialect, %s, %s, %s", pkg.File, pkg.Dialect, count(len(pkg.Processes), "process", "processes"),
		count(errors, "error", "errors"), count(len(pkg.Problems)-errors, "warning", "warnings"))
	for _, p := range pkg.Processes {
		verdict := "runnable"
		switch {
		case len(p.Activities) == 0:
			verdict = "empty"
		case !pkg.Runnable(p):
			verdict = "cannot run"
		}
		a.stdout.linef("  %-10s  %s", verdict, label(p.ID, p.Name))
	}
}

func errorsIn(pkg *definition.Package) int {
	n := 0
	for _, problem := range pkg.Problems {
		if problem.Severity == definition.Error {
			n++
		}
	}
	return n
}
