// Package cli owns the wfmc command line. Each command parses its arguments,
// calls a server, the engine or a dry run, and prints; none decides what a
// process means.
// The caller ends the context to stop a command, and exits with Main's status.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
)

// The exit statuses. Scripts rely on them.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command that has already printed its findings.
var errReported = errors.New("reported")

// usageError is a fault in the command line, not in what it names.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app is what all commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr printer
	database       database
}

// Main runs the command that args name, and returns the exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: printer{stdout}, stderr: printer{&serialWriter{w: stderr}}}
	parsed := false
	root := &cobra.Command{
		Use:   "wfmc",
		Short: "A durable XPDL process engine on PostgreSQL",
		Example: `  wfmc demo
  wfmc check order.xpdl
  wfmc simulate order.xpdl --set amount=250.00
  wfmc run order.xpdl --set amount=250.00
  wfmc serve`,
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { parsed = true },
	}
	a.database.addFlags(root.PersistentFlags())
	addGroup(root, "Try a definition:", a.checkCommand(), a.drawCommand(), a.simulateCommand(), a.runCommand(), a.demoCommand())
	addGroup(root, "Run a server:", a.serveCommand(), a.migrateCommand(), a.versionCommand())
	addGroup(root, "Use a server:", a.commands(slices.Concat(processCalls(), controlCalls(), adminCalls()))...)
	addGroup(root, "Audit, with or without a server:", a.commands(auditCalls())...)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errReported):
	case !parsed || errors.As(err, new(usageError)):
		a.stderr.error(err)
		a.stderr.linef("See '%s --help'.", cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		a.stderr.linef("wfmc: interrupted")
	default:
		a.stderr.error(err)
	}
	return exitFailure
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func needFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name at least one XPDL or rule file")
	}
	return nil
}
