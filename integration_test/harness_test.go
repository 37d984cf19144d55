// Package integration tests the engine as its users see it, on a real PostgreSQL.
package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func TestMain(m *testing.M) {
	if schema := os.Getenv(victimSchema); schema != "" {
		runVictim(schema)
	}
	os.Exit(pgtest.Main(m))
}

// vars is a process's data, and none a handler's empty inputs or outputs.
type (
	vars = map[string]any
	none = struct{}
)

var admin = wfmc.By{Actor: "admin", Reason: "asked to"}

// world is one test's schema, with an engine and the requester "erp". Its
// helpers fail the test on an error, so call them from the test's goroutine.
type world struct {
	*wfmc.Engine
	t      *testing.T
	ctx    context.Context
	config wfmc.Config
	db     *pgxpool.Pool
	erp    *wfmc.Requester
	ahead  *atomic.Int64
}

// newWorld makes the test parallel, and deploys the sketch (see xpdlOf).
func newWorld(t *testing.T, sketch string, adjust ...func(*wfmc.Config)) *world {
	t.Parallel()
	return serialWorld(t, sketch, adjust...)
}

func serialWorld(t *testing.T, sketch string, adjust ...func(*wfmc.Config)) *world {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	ahead := new(atomic.Int64)
	w := &world{t: t, ctx: ctx, ahead: ahead}
	w.config = wfmc.Config{
		DatabaseURL: pgtest.URL(), Schema: pgtest.Schema(t), Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) },
	}
	for _, f := range adjust {
		f(&w.config)
	}
	w.db = must(pgxpool.New(ctx, pgtest.URL()))
	t.Cleanup(w.db.Close)
	w = w.another()
	must(w.Deploy(ctx, "test.xpdl", xpdlOf(sketch)))
	return w
}

// another opens one more engine on the same schema and clock.
func (w world) another() *world {
	w.Engine = must(wfmc.Open(w.ctx, w.config))
	w.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := w.Close(ctx); err != nil {
			w.t.Errorf("closing the engine: %v", err)
		}
	})
	w.erp = must(w.RegisterRequester(w.ctx, "erp"))
	return &w
}

func (w *world) moveClock(d time.Duration) { w.ahead.Add(int64(d)) }

// must is for calls that cannot fail unless the set-up has.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// refused checks an error's code, and that its message has all the words.
func (w *world) refused(err, code error, words ...string) {
	w.t.Helper()
	if !errors.Is(err, code) {
		w.t.Fatalf("got %v, want %v", err, code)
	}
	w.mentions(err.Error(), words...)
}

func (w *world) mentions(text string, words ...string) {
	w.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			w.t.Errorf("%q does not mention %q", text, word)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

// until polls for what the engine sends no event about.
func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for tick := time.Tick(5 * time.Millisecond); !holds(); <-tick {
		if deadline, _ := w.ctx.Deadline(); time.Until(deadline) < time.Second {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func next[T any](w *world, from <-chan T) (v T) {
	w.t.Helper()
	select {
	case v = <-from:
	case <-w.ctx.Done():
		w.t.Fatalf("gave up waiting for a %T", v)
	}
	return v
}

// together runs f n times at once.
func together(n int, f func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { f(i) })
	}
	all.Wait()
}

func request(definition string, context any) wfmc.Request {
	return wfmc.Request{Definition: definition, Requester: "erp", Context: context}
}

func (w *world) start(definition string, context any) uuid.UUID {
	w.t.Helper()
	p, err := w.Start(w.ctx, request(definition, context))
	w.ok(err)
	return p.ID
}

// result waits for a process to complete, and returns its result as JSON.
func (w *world) result(id uuid.UUID) string {
	w.t.Helper()
	p, err := w.Wait(w.ctx, id)
	w.ok(err)
	return string(p.Result.AppendJSON(nil))
}

func (w *world) state(id uuid.UUID) lifecycle.State { return must(w.Process(w.ctx, id)).State }

// waiting waits for an open instance of the activity whose Why has the words.
func (w *world) waiting(id uuid.UUID, activity, why string) (found wfmc.Waiting) {
	w.t.Helper()
	w.until(activity+" to wait for "+why, func() bool {
		return slices.ContainsFunc(must(w.Waiting(w.ctx, id)), func(x wfmc.Waiting) bool {
			found = x
			return x.Activity == activity && strings.Contains(x.Why, why)
		})
	})
	return found
}

func (w *world) complete(id uuid.UUID, activity string, result any) {
	w.t.Helper()
	w.ok(w.Complete(w.ctx, w.waiting(id, activity, "").ActivityID, result, wfmc.By{}))
}

// open names the activities that are open now.
func (w *world) open(id uuid.UUID) string {
	var names []string
	for _, x := range must(w.Waiting(w.ctx, id)) {
		names = append(names, x.Activity)
	}
	return strings.Join(names, " ")
}

func (w *world) history(id uuid.UUID) []audit.Event {
	return must(w.History(w.ctx, id, wfmc.Page{Limit: 10_000})).Items
}

// inbox receives a requester's notifications from now on.
func (w *world) inbox(r *wfmc.Requester) <-chan audit.Event {
	events := make(chan audit.Event, 1000)
	go r.Receive(w.ctx, func(_ context.Context, e audit.Event) error { events <- e; return nil }) //nolint:errcheck // ends with the engine
	return events
}

// sql puts the test's schema in the place of "wfmc.".
func (w *world) sql(query string) string {
	return strings.ReplaceAll(query, "wfmc.", w.config.Schema+".")
}

func (w *world) count(from string, args ...any) (n int) {
	w.t.Helper()
	w.ok(w.db.QueryRow(w.ctx, w.sql("SELECT count(*) FROM "+from), args...).Scan(&n))
	return n
}

// texts runs a query that has one column of text.
func (w *world) texts(query string, args ...any) []string {
	w.t.Helper()
	rows, _ := w.db.Query(w.ctx, w.sql(query), args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	w.ok(err)
	return texts
}

// rows sums up the tables, to show that nothing was written.
func (w *world) rows() (sum string) {
	for table := range strings.FieldsSeq("file definition process start_key history wait lease notification") {
		sum += fmt.Sprintf("%s=%d ", table, w.count("wfmc."+table))
	}
	return sum
}

func (w *world) begin() pgx.Tx {
	tx := must(w.db.Begin(w.ctx))
	w.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	return tx
}

// on binds a handler that has no parameters.
func (w *world) on(application string, options *wfmc.HandlerOptions, f func(context.Context) error) {
	wfmc.Handle(w.Engine, application, func(ctx context.Context, _ none) (none, error) { return none{}, f(ctx) }, options)
}

func succeed(context.Context) error { return nil }
