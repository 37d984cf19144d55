package cli_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

// database returns the flags for a schema of the test's own.
func database(t *testing.T) []string {
	return []string{"--database-url", pgtest.URL(), "--schema", pgtest.Schema(t)}
}

func TestSimulateAndRunAgree(t *testing.T) {
	t.Parallel()
	ofbiz := func(args ...string) func(*testing.T) []string {
		return func(t *testing.T) []string {
			return append([]string{corpus(t, "ofbiz/orderProcessXPDL.xml"), "--set", "orderId=10000"}, args...)
		}
	}
	given := func(args ...string) func(*testing.T) []string { return func(*testing.T) []string { return args } }
	const (
		salesOrder = `receiveOrder={"orderTypeId":"SALES_ORDER","statusId":"ORDER_PROCESSING"}`
		approved   = "receiveOrder checkSalesOrder approveSalesOrder approveOrderEvent"
	)
	nested := file(t,
		[3]string{"child", task("c") + call("inner", "leaf"), edge("c", "inner")},
		[3]string{"leaf", `<Activity Id="l"><Route/></Activity>`},
		[3]string{"main", call("one", "child") + call("two", "leaf") + task("end"), edge("one", "two") + edge("two", "end")})
	for name, c := range map[string]struct {
		args                     func(*testing.T) []string
		trace, context, incident string
	}{
		"OFBiz sales order": {
			args: ofbiz("--result", salesOrder, "--result", `approveSalesOrder={"approvalCode":"2"}`), trace: approved, context: `"orderId":"10000"`,
		},
		"OFBiz code as a number": {args: ofbiz("--result", salesOrder, "--result", `approveSalesOrder={"approvalCode":2}`), trace: approved},
		"OFBiz code set ahead":   {args: ofbiz("--result", salesOrder, "--set", "approvalCode=2"), trace: approved},
		"OFBiz purchase order": {
			args:  ofbiz("--result", `receiveOrder={"orderTypeId":"PURCHASE_ORDER"}`, "--result", `approvePurchaseOrder={"approvalCode":"1"}`),
			trace: "receiveOrder approvePurchaseOrder rejectOrder",
		},
		"digits are kept": {
			args: given("order.xpdl", "--set", "amount=9007199254740993.00", "--set", "approved=yes"), trace: "reserve approve bill", context: "9007199254740993.00",
		},
		"sub-processes":  {args: given(nested), trace: "c l inner one l two end"},
		"exception":      {args: given("order.xpdl", "--fail", "reserve=OutOfStock"), trace: "decline"},
		"incident":       {args: given("order.xpdl", "--set", "amount=5000"), trace: "reserve", incident: `"approved" is not set`},
		"inner incident": {args: given(nested, "--fail", "c=Oops"), incident: "Oops"},
		"refused result": {args: given("order.xpdl", "--result", `reserve={"amount":"lots"}`), incident: "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args, status, state := slices.Concat(c.args(t), database(t), []string{"--json"}), 0, "closed.completed"
			if c.incident != "" {
				status, state = 1, "open.running"
			}
			ids := map[string]bool{}
			for _, command := range []string{"simulate", "run", "run"} {
				got := wfmcCommand(t, append([]string{command}, args...)...).outcome(t, status)
				if got.State != state || strings.Join(got.Trace, " ") != c.trace || !strings.Contains(string(got.Context), c.context) {
					t.Errorf("%s: %s after %v with %s", command, got.State, got.Trace, got.Context)
				}
				if len(got.Incidents) != status || status == 1 && !strings.Contains(got.Incidents[0].Message, c.incident) {
					t.Errorf("%s: incidents %v", command, got.Incidents)
				}
				ids[got.ID] = true
			}
			if len(ids) != 3 {
				t.Errorf("each run has its own id, and simulate none: %v", ids)
			}
		})
	}
}

func TestRunStartsTheVersionOfItsFile(t *testing.T) {
	t.Parallel()
	db, old, newer := database(t), file(t, [3]string{"p", task("old")}), file(t, [3]string{"p", task("new")})
	for _, c := range [][2]string{{old, "old"}, {newer, "new"}, {old, "old"}} {
		if got := wfmcCommand(t, append([]string{"run", c[0], "--json"}, db...)...).outcome(t, 0); !slices.Equal(got.Trace, c[1:]) {
			t.Errorf("trace %v, want %s", got.Trace, c[1])
		}
	}
}

func TestRunEndsAnEndlessLoop(t *testing.T) {
	t.Parallel()
	loop := file(t, [3]string{"p", task("s") + task("a"), edge("s", "a") + edge("a", "a")})
	got := wfmcCommand(t, append([]string{"run", loop, "--json"}, database(t)...)...).outcome(t, 1)
	if len(got.Incidents) != 1 || !strings.Contains(got.Incidents[0].Message, "limit of 1000") {
		t.Errorf("incidents %v", got.Incidents)
	}
}

func TestRunKeepsToItsOwnProcess(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), database(t)
	engine := must(wfmc.Open(ctx, wfmc.Config{DatabaseURL: db[1], Schema: db[3]}))
	defer engine.Close(ctx)
	must(engine.Deploy(ctx, "order.xpdl", must(os.ReadFile("order.xpdl"))))
	requester := must(engine.RegisterRequester(ctx, "wfmc-run"))
	request := wfmc.Request{Definition: "order", Requester: "wfmc-run"}
	waiting, aborted := must(engine.Start(ctx, request)), must(engine.Start(ctx, request))
	if err := engine.Abort(ctx, aborted.ID, wfmc.By{}); err != nil {
		t.Fatal(err)
	}
	history := func(id uuid.UUID) []audit.Event { return must(engine.History(ctx, id, wfmc.Page{})).Items }
	pending := func(id uuid.UUID) (found bool) {
		events := history(id)
		err := requester.ReceiveEvent(ctx, events[len(events)-1], func(context.Context, pgx.Tx, audit.Event) error {
			found = true
			return nil
		})
		return must(found, err)
	}
	before := len(history(waiting.ID))

	own := wfmcCommand(t, append([]string{"run", "order.xpdl", "--set", "amount=1", "--json"}, db...)...).outcome(t, 0)

	if after := len(history(waiting.ID)); after != before {
		t.Errorf("another process went from %d events to %d", before, after)
	}
	if !pending(aborted.ID) {
		t.Error("another process's notification was taken")
	}
	if pending(uuid.MustParse(own.ID)) {
		t.Error("its own notification was left")
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	for range 2 {
		got := wfmcCommand(t, "demo", "--database-url", url)
		rest := got.stdout
		for _, want := range []string{
			`SO-1001 completed with invoice = "INV-1001"`, `admin: SO-1002 suspended, because "credit check"`, "SO-1002 resumed",
			"SO-1002 completed", "SO-1003 aborted", "history of SO-1002", "amount = 4800.00",
		} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found || got.status != 0 || got.stderr != "" {
				t.Fatalf("want %q in its place, got %+v", want, got)
			}
		}
	}
	conn := must(pgx.Connect(t.Context(), url))
	defer conn.Close(t.Context())
	var schemas string
	err := conn.QueryRow(t.Context(), `SELECT string_agg(nspname, ' ') FROM pg_namespace WHERE nspname LIKE 'wfmc%'`).Scan(&schemas)
	if err != nil || schemas != "wfmc_demo" {
		t.Errorf("schemas %q: %v", schemas, err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
