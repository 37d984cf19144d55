package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/wfmc-go/engine/definition"
)

func (a *app) drawCommand() *cobra.Command {
	var (
		producer dialect
		id       string
	)
	cmd := &cobra.Command{
		Use:     "draw FILE...",
		Short:   "Print a process as a Mermaid flowchart",
		Example: "  wfmc draw order.xpdl > order.mmd",
		Args:    needFiles,
		RunE: func(_ *cobra.Command, paths []string) error {
			_, packages := producer.read(paths)
			// A picture helps most with a process that cannot run yet.
			for _, pkg := range packages {
				if pkg.Read {
					pkg.Problems = nil
				}
			}
			p, err := a.pick(packages, id)
			if err != nil {
				return err
			}
			for line := range strings.Lines(definition.Mermaid(p)) {
				a.stdout.linef("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
			}
			return nil
		},
	}
	producer.addFlag(cmd.Flags())
	cmd.Flags().StringVar(&id, "process", "", "the `ID` of the process to draw (default: the only one that no other calls)")
	return cmd
}
