// Command bench measures process engines side by side on one PostgreSQL:
// WFMC_DATABASE_URL, or else a temporary private one.
//
//	go -C bench run . -workload seq10 -callers 512 -engines wfmc,dbos -seconds 5
//	go -C bench run . -feature bulk
//	go -C bench run . -feature audit -events 10000000
//
// Only ratios from one run on an otherwise idle machine mean anything.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/internal/localpg"
)

// plan is what the command line asks for.
type plan struct {
	workloads  []workload
	engines    []string
	feature    string
	callers    int
	events     int
	duration   time.Duration
	json       bool
	cpuProfile string
}

func main() {
	p, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	if err := p.run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (plan, error) {
	var p plan
	known := slices.Sorted(maps.Keys(engines))
	shape := flag.String("workload", "", fmt.Sprintf("one of %v (default: each in turn)", workloads))
	names := flag.String("engines", "wfmc,wfmc-http,dbos,river,floor", fmt.Sprintf("any of %v, separated by commas", known))
	seconds := flag.Float64("seconds", 5, "how long callers keep starting processes")
	named := slices.Sorted(maps.Keys(features))
	flag.StringVar(&p.feature, "feature", "", fmt.Sprintf("measure one of %v in place of the workloads", named))
	flag.IntVar(&p.callers, "callers", 512, "callers, each starting a process when its last one has ended")
	flag.IntVar(&p.events, "events", 10_000_000, "about how many events -feature audit stores")
	flag.BoolVar(&p.json, "json", false, "print a line of JSON per result")
	flag.StringVar(&p.cpuProfile, "cpuprofile", "", "write the CPU profile of the first measurement to `file`")
	flag.Parse()

	p.duration = time.Duration(*seconds * float64(time.Second))
	p.engines = strings.Split(*names, ",")
	p.workloads = workloads
	if *shape != "" {
		p.workloads = []workload{workload(*shape)}
	}
	switch {
	case flag.NArg() > 0:
		return p, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case p.callers < 1 || p.events < 1 || p.duration <= 0:
		return p, errors.New("-callers, -events and -seconds must be above zero")
	case p.feature != "" && features[p.feature] == nil:
		return p, fmt.Errorf("unknown feature %q; choose from %v", p.feature, named)
	case !slices.Contains(workloads, p.workloads[0]):
		return p, fmt.Errorf("unknown workload %q; choose from %v", *shape, workloads)
	}
	for _, name := range p.engines {
		if engines[name] == nil {
			return p, fmt.Errorf("unknown engine %q; choose from %v", name, known)
		}
	}
	return p, nil
}

func (p plan) run(ctx context.Context) error {
	if url := os.Getenv("WFMC_DATABASE_URL"); url != "" {
		return p.runOn(ctx, url)
	}
	dir, err := os.MkdirTemp("", "wfmc-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := localpg.Start(ctx, localpg.Options{Dir: dir, Log: os.Stderr})
	if err != nil {
		return err
	}
	return errors.Join(p.runOn(ctx, server.URL()), server.Close())
}

func (p plan) runOn(ctx context.Context, url string) error {
	if p.feature != "" {
		return p.runFeature(ctx, url)
	}
	var results []result
	for _, shape := range p.workloads {
		for _, name := range p.engines {
			err := inSchema(ctx, url, func(s setup, db *pgx.Conn) error {
				s.workload = shape
				r, err := p.measure(ctx, db, name, s)
				if errors.Is(err, errors.ErrUnsupported) {
					return nil
				}
				results = append(results, r)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s on %s: %w", shape, name, err)
			}
			p.cpuProfile = ""
		}
	}
	compareWithDBOS(results)
	if p.json {
		return printJSON(os.Stdout, results)
	}
	return printTable(os.Stdout, results)
}
