package integration

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

const threeTasks = `process p; route fork AND; task a; task b; task c; route join AND; tool after
	fork > a > join; fork > b > join; fork > c > join; join > after`

// completeAtOnce completes each process's three tasks at the same time, on two engines by turns.
func (w *world) completeAtOnce(other *world, processes int) {
	var runs atomic.Int64
	for _, node := range []*world{w, other} {
		node.on("after", nil, func(context.Context) error { runs.Add(1); return nil })
	}
	together(8, func(int) {
		for range processes / 8 {
			p := must(w.Start(w.ctx, request("p", nil)))
			together(3, func(i int) {
				if err := []*world{w, other}[i%2].Complete(w.ctx, p.Activities[i].ID, nil, admin); err != nil {
					w.t.Error(err)
				}
			})
			must(other.Wait(w.ctx, p.ID))
		}
	})
	equal(w.t, "runs after the join", runs.Load(), int64(processes))
}

func TestParallelTasksCompletedThroughTwoNodesJoinOnce(t *testing.T) {
	w := newWorld(t, threeTasks)
	w.completeAtOnce(w.another(), 200)
}

func TestASecondNodeGetsItsShareOfWhatItCanRun(t *testing.T) {
	w := newWorld(t, "process p; tool slow; tool own; slow > own", func(c *wfmc.Config) { c.Lease = 2 * time.Second })
	other := w.another()
	var here, there atomic.Int64
	slow := func(count *atomic.Int64) func(context.Context) error {
		return func(context.Context) error { count.Add(1); <-time.After(10 * time.Millisecond); return nil }
	}
	w.on("slow", nil, slow(&here))
	w.on("own", nil, succeed)
	other.on("slow", nil, slow(&there))
	w.until("the second node to take a hundred steps", func() bool {
		together(50, func(int) { must(w.Run(w.ctx, request("p", nil))) })
		return there.Load() >= 100
	})
	equal(t, "the first node ran some too", here.Load() > 0, true)
}

func TestAnOpenSnapshotDelaysNoClaimAndShowsInTheStatus(t *testing.T) {
	w := newWorld(t, "process p; tool work", func(c *wfmc.Config) { c.Now = nil })
	auditor := must(w.db.BeginTx(w.ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}))
	defer auditor.Rollback(w.ctx) //nolint:errcheck // it only read
	must(auditor.Exec(w.ctx, w.sql("SELECT count(*) FROM wfmc.events")))
	opened := time.Now()
	// Each round leaves dead rows at the head of the queue, which nothing may remove.
	for range 20 {
		together(200, func(int) { must(w.Start(w.ctx, request("p", nil))) })
		jobs := must(w.ClaimWork(w.ctx, wfmc.WorkRequest{Worker: "w", Applications: []string{"work"}, Limit: 500}))
		equal(t, "jobs in one claim", len(jobs), 200)
		together(len(jobs), func(i int) {
			must(none{}, w.CompleteWork(w.ctx, wfmc.Attempt{ActivityID: jobs[i].ActivityID, Number: jobs[i].Attempt, Worker: "w"}, nil))
		})
	}
	held := time.Since(opened)
	equal(t, "the snapshot's age is reported", must(w.Status(w.ctx)).SnapshotAge >= held, true)
}

// startPgBouncer puts one in transaction mode before the tests' database.
func startPgBouncer(t *testing.T) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("PgBouncer is not installed")
	}
	// It will not run as root, and no other user may reach the database's socket.
	target := must(pgx.ParseConfig(pgtest.URL()))
	relay := pgtest.NewRelay(t, target.Host, int(target.Port))
	port, folder := pgtest.FreePort(t), must(os.MkdirTemp("", "pgbouncer"))
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	settings := fmt.Sprintf("[databases]\nerp = host=127.0.0.1 port=%d dbname=%s user=%s", relay.Port, target.Database, target.User)
	if target.Password != "" {
		settings += " password=" + target.Password
	}
	settings += fmt.Sprintf("\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\n", port)
	file := filepath.Join(folder, "pgbouncer.ini")
	must(none{}, os.Chmod(folder, 0o755))
	must(none{}, os.WriteFile(file, []byte(settings), 0o644))
	bouncer := exec.Command(program, "-q", file)
	if os.Geteuid() == 0 {
		bouncer.Args = append(bouncer.Args, "-u", "nobody")
	}
	must(none{}, bouncer.Start())
	t.Cleanup(func() { _ = bouncer.Process.Kill(); _ = bouncer.Wait() })
	address := "127.0.0.1:" + strconv.Itoa(port)
	for tick := time.Tick(5 * time.Millisecond); t.Context().Err() == nil; <-tick {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			break
		}
	}
	return "postgres://erp@" + address + "/erp?sslmode=disable"
}

func TestPgBouncerInTransactionModeChangesNothing(t *testing.T) {
	url := startPgBouncer(t)
	w := newWorld(t, threeTasks, func(c *wfmc.Config) { c.DatabaseURL = url })
	w.deploy(flow("mail", "", node("wait", catching("Message", "m"))), overdue("late", "PT1H", fork))
	heard := make(chan uuid.UUID, 1000)
	go w.erp.ReceiveTx(w.ctx, func(_ context.Context, _ pgx.Tx, e audit.Event) error { heard <- e.ProcessID; return nil }) //nolint:errcheck // ends with the engine
	w.completeAtOnce(w.another(), 64)
	together(100, func(i int) { w.startKeyed("late", "erp", strconv.Itoa(i/2)) })
	w.moveClock(time.Hour)

	erp := must(pgx.Connect(w.ctx, url+"&default_query_exec_mode=cache_describe"))
	defer erp.Close(w.ctx)
	w.ok(pgx.BeginFunc(w.ctx, erp, func(tx pgx.Tx) error {
		return errOf(w.WithTx(tx).Start(w.ctx, wfmc.Request{Definition: "mail", Requester: "erp", Key: "k"}))
	}))
	must(w.SendMessage(w.ctx, wfmc.Message{Name: "m", Key: "k"}))
	for range 64 + 50 + 1 {
		next(w, heard)
	}
	report := must(w.Verify(w.ctx, wfmc.VerifyOptions{}))
	equal(t, "processes and faults", [2]int{report.Processes, report.Faults}, [2]int{115, 0})
}

func TestABackupMadeUnderLoadRestoresVerifiesAndRunsOn(t *testing.T) {
	w := newWorld(t, "process p; tool a; task b; tool c; a > b > c", func(c *wfmc.Config) { c.Lease = time.Second })
	bind := func(w *world) {
		w.on("a", nil, succeed)
		w.on("c", nil, succeed)
	}
	bind(w)
	var stop atomic.Bool
	stopped := make(chan none)
	go func() {
		defer close(stopped)
		together(4, func(int) {
			for i := 0; i < 500 && !stop.Load(); i++ {
				must(w.Start(w.ctx, request("p", nil)))
			}
		})
	}()
	w.until("some load", func() bool { return w.count("wfmc.process") > 50 })
	restored := *w
	restored.config.DatabaseURL = pgtest.Database(t)
	copying := exec.Command("sh", "-c", `"$0/pg_dump" --schema "$1" "$2" | "$0/psql" -q -v ON_ERROR_STOP=1 "$3"`, pgtest.Binaries(t), w.config.Schema, pgtest.URL(), restored.config.DatabaseURL)
	out, err := copying.CombinedOutput()
	stop.Store(true)
	if next(w, stopped); err != nil {
		t.Fatal(string(out), err)
	}

	w = restored.another()
	report := must(w.Verify(w.ctx, wfmc.VerifyOptions{}))
	equal(t, "findings", report.Findings, []audit.Finding{})
	bind(w)
	w.until("all to complete", func() bool {
		tasks := must(w.Tasks(w.ctx, "", wfmc.Page{Limit: 500})).Items
		together(len(tasks), func(i int) { must(none{}, w.Complete(w.ctx, tasks[i].ActivityID, nil, admin)) })
		return must(w.CountProcesses(w.ctx, wfmc.Filter{State: "completed"})) == report.Processes
	})
	equal(t, "processes restored", report.Processes > 50, true)
	equal(t, "faults afterwards", must(w.Verify(w.ctx, wfmc.VerifyOptions{})).Faults, 0)
}
