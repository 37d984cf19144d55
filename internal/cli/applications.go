package cli

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/discovery"
	"github.com/wfmc-go/engine/executor"
)

// applications is the --applications flag, and what it loads.
type applications struct {
	file      string
	set       *executor.Set
	transport *discovery.Transport
}

func (a *applications) addFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.file, "applications", "", "bind the Python, Node and HTTP applications in this YAML `file`")
}

// open comes before the engine is opened, and close after it is closed.
func (a *applications) open(log *slog.Logger) (err error) {
	if a.transport, err = discovery.New(discovery.Config{URL: os.Getenv("WFMC_NACOS_URL")}); err != nil {
		return fmt.Errorf("WFMC_NACOS_URL: %w", err)
	}
	if a.set = new(executor.Set); a.file != "" {
		a.set, err = executor.Load(a.file, executor.Options{Transport: a.transport, Logger: log})
	}
	return err
}

func (a *applications) close() {
	a.set.Close()
	a.transport.Close()
}
