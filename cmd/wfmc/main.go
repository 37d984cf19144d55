// Command wfmc checks, simulates and runs XPDL processes.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/wfmc-go/engine/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop; a second one ends the program.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
