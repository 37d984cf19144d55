//go:build linux

// Package faults runs real binaries on a real primary and standby while things
// break, and then checks that nothing acknowledged was lost. The long run is
//
//	go test ./integration_test/faults -run TestFaults -timeout 1h -v -processes 100000 -faults 200
package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

var (
	processes = flag.Int("processes", 1000, "how many root processes to run")
	faults    = flag.Int("faults", 9, "how many faults to cause meanwhile; every nine have each kind once")
	seed      = flag.Uint64("seed", 1, "decides the faults and what is done to each process")
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

type run struct {
	*receiver
	ctx      context.Context
	seed     uint64
	database *database
	nodes    []*node
}

func newRun(t *testing.T, binaries ...string) *run {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Duration(*faults)*10*time.Second)
	t.Cleanup(cancel)
	r := &run{ctx: ctx, seed: *seed, database: newDatabase(t), receiver: &receiver{record: &record{
		started: map[string]uuid.UUID{}, acknowledged: map[uuid.UUID][]string{}, heard: map[uuid.UUID][]int64{}, ran: map[string]bool{},
	}}}
	server := httptest.NewServer(r.receiver)
	t.Cleanup(server.Close)
	applications := filepath.Join(t.TempDir(), "applications.yaml")
	ok(os.WriteFile(applications, fmt.Appendf(nil, "step: {http: %q, attempts: 100}", server.URL+"/step"), 0o600))
	for _, binary := range binaries {
		r.nodes = append(r.nodes, newNode(t, binary, r.database.url(), applications))
	}
	r.call("POST", "/v1/definitions", must(os.ReadFile("testdata/order.xpdl")), nil)
	r.call("PUT", "/v1/requesters/erp", map[string]string{"webhook_url": server.URL}, nil)
	r.database.exec(installRefusal)
	return r
}

type fault struct {
	name  string
	cause func(r *run, n *node)
}

func inMood(mood int32) func(*run, *node) {
	return func(r *run, _ *node) {
		r.mood.Store(mood)
		<-time.After(lease / 4)
		r.mood.Store(well)
	}
}

var kinds = []fault{
	{"SIGKILL", func(_ *run, n *node) { n.kill(); n.start() }},
	{"freeze", func(_ *run, n *node) { n.freeze(lease + lease/4) }},
	{"restart of PostgreSQL", func(r *run, _ *node) { r.database.restart() }},
	{"fail-over", func(r *run, _ *node) { r.database.failOver() }},
	{"cut after COMMIT", func(r *run, _ *node) { r.database.relays[r.database.primary].Cuts.Store(10) }},
	{"receiver down", inMood(down)},
	{"receiver slow", inMood(slow)},
	{"receiver hanging", inMood(hanging)},
	{"full disk", func(r *run, _ *node) {
		r.database.exec("INSERT INTO disk_full DEFAULT VALUES")
		<-time.After(lease / 4)
		r.database.exec("DELETE FROM disk_full")
	}},
}

// play lets a share of the processes loose with each fault, so that every fault
// meets work. It returns the violations.
func (r *run) play(t *testing.T, processes, faults int, patience time.Duration) []string {
	began, orders := time.Now(), make(chan int, processes)
	var clients sync.WaitGroup
	var done atomic.Int64
	for range 128 {
		clients.Go(func() {
			for n := range orders {
				r.order(n)
				done.Add(1)
			}
		})
	}
	released := 0
	release := func(share int) {
		for ; released < processes*share/(faults+1); released++ {
			orders <- released
		}
	}
	dice, caused := rand.New(rand.NewPCG(r.seed, 0)), map[string]int{}
	var order []int
	for i := range faults {
		if i%len(kinds) == 0 {
			order = dice.Perm(len(kinds))
		}
		before := released
		release(i + 1)
		for since := time.Now(); int(done.Load()) < before+(released-before)/10; <-time.After(time.Millisecond) {
			if time.Since(since) > time.Minute {
				t.Fatalf("the engine did not come back after fault %d of %v", i, caused)
			}
		}
		kind := kinds[order[i%len(kinds)]]
		kind.cause(r, r.nodes[dice.IntN(len(r.nodes))])
		caused[kind.name]++
	}
	release(faults + 1)
	close(orders)
	clients.Wait()

	engine := must(wfmc.Open(r.ctx, wfmc.Config{DatabaseURL: r.database.direct(r.database.primary), Schema: "wfmc", Passive: true}))
	defer engine.Close(r.ctx)
	r.settle(r.ctx, engine, patience)
	took := time.Since(began).Round(time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	violations, events := r.check(r.ctx, engine)
	if len(r.started) != processes {
		violations = append(violations, fmt.Sprintf("%d of %d processes were started", len(r.started), processes))
	}
	t.Logf("seed %d: %d processes, %d events and %d faults in %s, with %d violations: %v", r.seed, processes, events, faults, took, len(violations), caused)
	return violations
}

func TestFaults(t *testing.T) {
	t.Parallel()
	sound := build(t, "", "", "")
	third := sound
	if *faults > len(kinds) {
		third = buildWithWrongClock(t)
	}
	violations := newRun(t, sound, sound, third).play(t, *processes, *faults, 30*time.Second)
	for _, violation := range violations[:min(len(violations), 20)] {
		t.Error(violation)
	}
}

func TestTheCheckerFindsABrokenEngine(t *testing.T) {
	t.Parallel()
	// An abort is acknowledged and not written,
	// and no one is told of a resume.
	const commit = "		r.commit, r.delivery = commit"
	broken := build(t, "../../wfmc/round.go", commit, `
		if len(commit.Notifications) > 0 && len(commit.Moves) > 0 && commit.Moves[0].From == "open.not_running.suspended" {
			commit.Notifications = commit.Notifications[1:]
		} else if t.root.State == "closed.aborted" {
			in.tree = nil
			return nil
		}
`+commit)
	found := strings.Join(newRun(t, broken).play(t, 200, 0, lease), "\n")
	for _, want := range []string{"the acknowledged abort", "heard events"} {
		if !strings.Contains(found, want) {
			t.Errorf("no violation mentions %q:\n%.2000s", want, found)
		}
	}
}
