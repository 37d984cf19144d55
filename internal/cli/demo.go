package cli

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/wfmc"
)

// demoSchema keeps the demo out of the schema that holds real processes.
const demoSchema = "wfmc_demo"

//go:embed order.xpdl
var orderXPDL []byte

func (a *app) demoCommand() *cobra.Command {
	var serve bool
	f := serveFlags{}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch an ERP run three orders",
		Long: `Demo runs three sales orders as real processes: one completes, one is suspended
and resumed, and one is aborted. It shows what the ERP hears and what an auditor
sees. It always uses the schema ` + demoSchema + `.`,
		Example: `  wfmc demo
  wfmc demo --serve
  wfmc demo --data-dir /tmp/wfmc`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.database.schema != "" && a.database.schema != demoSchema {
				return usagef("demo always uses the schema %s; leave out --schema", demoSchema)
			}
			return a.withEngine(cmd.Context(), demoSchema, func(engine *wfmc.Engine) error {
				d := &demo{engine: engine, out: a.stdout, heard: make(chan audit.Event)}
				if err := d.tell(cmd.Context()); err != nil || !serve {
					return err
				}
				return d.serve(cmd.Context(), &f, slog.New(slog.NewTextHandler(a.stderr.w, nil)))
			})
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "leave the console open on the demo's data")
	cmd.Flags().StringVar(&f.listen, "listen", defaultAddress, "the `HOST:PORT` for --serve")
	return cmd
}

// serve leaves an order waiting for approval, so that there is something to do.
func (d *demo) serve(ctx context.Context, f *serveFlags, log *slog.Logger) error {
	listener, self, err := f.bind(log)
	if err != nil {
		return err
	}
	defer listener.Close()
	go d.erp.Receive(ctx, func(context.Context, audit.Event) error { return nil }) //nolint:errcheck // it only returns nil
	request := wfmc.Request{Definition: "order", Requester: d.erp.Name(), Key: "SO-1004", Context: order{Order: "SO-1004", Amount: "2750.00"}}
	if _, err := d.engine.Start(ctx, request); err != nil {
		return err
	}
	// It is not stored, so it ends with this command.
	token := rand.Text()
	d.out.linef("")
	d.out.linef("The console is at %s until you press Ctrl-C. Log in with the token %s", self.URL, token)
	server := &http.Server{Handler: site(d.engine, api.Options{AdminToken: token, Logger: log, Version: version()}), ReadHeaderTimeout: 10 * time.Second}
	return serveUntil(ctx, server, listener, func() {})
}

// demo plays the ERP, its sales team and its admin.
type demo struct {
	engine  *wfmc.Engine
	out     printer
	erp     *wfmc.Requester
	version int
	heard   chan audit.Event
}

type order struct {
	Order  string      `json:"order"`
	Amount json.Number `json:"amount"`
}

type invoice struct {
	Invoice string `json:"invoice"`
}

func (d *demo) tell(ctx context.Context) error {
	// The story waits for notifications, which a lost database would never send.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := d.setUp(ctx); err != nil {
		return err
	}
	if err := d.completeOne(ctx); err != nil {
		return err
	}
	held, err := d.suspendOne(ctx)
	if err != nil {
		return err
	}
	if err := d.abortOne(ctx); err != nil {
		return err
	}
	return d.audit(ctx, held)
}

func (d *demo) setUp(ctx context.Context) error {
	wfmc.Handle(d.engine, "reserveStock", func(context.Context, order) (struct{}, error) { return struct{}{}, nil }, nil)
	wfmc.Handle(d.engine, "sendInvoice", func(_ context.Context, o order) (invoice, error) {
		return invoice{Invoice: "INV-" + strings.TrimPrefix(o.Order, "SO-")}, nil
	}, nil)
	deployment, err := d.engine.Deploy(ctx, "order.xpdl", orderXPDL)
	if err != nil {
		return err
	}
	d.version = deployment.Definitions[0].Version
	// With a requester of its own, a demo hears nothing of another, and may use the same keys.
	if d.erp, err = d.engine.RegisterRequester(ctx, "erp-"+strings.ToLower(rand.Text()[:6])); err != nil {
		return err
	}
	go d.erp.Receive(ctx, func(ctx context.Context, e audit.Event) error { //nolint:errcheck // it only returns nil
		select {
		case d.heard <- e:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	d.out.linef("An ERP runs its sales orders as processes. Each reserves stock, has sales approve")
	d.out.linef("an amount of 1000 or more, and sends an invoice. The ERP is requester %s.", d.erp.Name())
	return nil
}

func (d *demo) completeOne(ctx context.Context) error {
	d.heading("1. A small order completes by itself")
	if _, err := d.start(ctx, order{"SO-1001", "250.00"}); err != nil {
		return err
	}
	return d.hear(ctx, lifecycle.Completed)
}

func (d *demo) suspendOne(ctx context.Context) (uuid.UUID, error) {
	d.heading("2. A large order is suspended and resumed")
	id, task, err := d.startLarge(ctx, order{"SO-1002", "4800.00"})
	if err != nil {
		return id, err
	}
	d.say("admin", "suspends it")
	if err := d.engine.Suspend(ctx, id, wfmc.By{Actor: "admin", Reason: "credit check"}); err != nil {
		return id, err
	}
	if err := d.hear(ctx, lifecycle.Suspended); err != nil {
		return id, err
	}
	d.say("admin", "resumes it")
	if err := d.engine.Resume(ctx, id, wfmc.By{Actor: "admin", Reason: "credit is good"}); err != nil {
		return id, err
	}
	if err := d.hear(ctx, lifecycle.Running); err != nil {
		return id, err
	}
	d.say("sales", "approves it")
	if err := d.approve(ctx, task); err != nil {
		return id, err
	}
	return id, d.hear(ctx, lifecycle.Completed)
}

func (d *demo) abortOne(ctx context.Context) error {
	d.heading("3. Another is aborted")
	id, task, err := d.startLarge(ctx, order{"SO-1003", "12000.00"})
	if err != nil {
		return err
	}
	d.say("admin", "aborts it")
	if err := d.engine.Abort(ctx, id, wfmc.By{Actor: "admin", Reason: "the customer cancelled"}); err != nil {
		return err
	}
	if err := d.hear(ctx, lifecycle.Aborted); err != nil {
		return err
	}
	code := wfmc.ErrorCode(d.approve(ctx, task))
	if code != string(wfmc.ErrCannotComplete) {
		return fmt.Errorf("approving an aborted order gave %q, not CannotComplete", code)
	}
	d.say("sales", "approves it too late, and is refused with "+code)
	return nil
}

func (d *demo) audit(ctx context.Context, id uuid.UUID) error {
	events, err := historyAfter(ctx, d.engine, id, 0)
	if err != nil {
		return err
	}
	d.heading("4. An auditor reads the history of " + events[0].Key)
	for _, e := range events {
		d.out.event(&e)
	}
	d.out.linef("")
	d.out.linef("Each event's hash covers all before it. The history stays in the view %s.events.", demoSchema)
	d.out.linef("Next, try a file of your own with wfmc check, wfmc simulate and wfmc run.")
	return nil
}

func (d *demo) start(ctx context.Context, o order) (uuid.UUID, error) {
	d.say("ERP", fmt.Sprintf("starts %s for %s", o.Order, o.Amount))
	p, err := d.engine.Start(ctx, wfmc.Request{Definition: "order", Version: d.version, Requester: d.erp.Name(), Key: o.Order, Context: o})
	return p.ID, err
}

// startLarge returns once the order waits for its approval.
func (d *demo) startLarge(ctx context.Context, o order) (id, task uuid.UUID, err error) {
	for id, err = d.start(ctx, o); err == nil; poll.Sleep(ctx.Done(), 5*time.Millisecond) {
		var waiting []wfmc.Waiting
		if waiting, err = d.engine.Waiting(ctx, id); len(waiting) > 0 && waiting[0].Kind == process.ForPerson {
			d.say("sales", fmt.Sprintf("gets the task %q", waiting[0].Name))
			return id, waiting[0].ActivityID, nil
		}
	}
	return id, task, err
}

func (d *demo) approve(ctx context.Context, task uuid.UUID) error {
	return d.engine.Complete(ctx, task, map[string]bool{"approved": true}, wfmc.By{Actor: "sales"})
}

// hear prints the ERP's next notification.
func (d *demo) hear(ctx context.Context, want lifecycle.State) error {
	select {
	case <-ctx.Done():
		return fmt.Errorf("waiting for a notification: %w", ctx.Err())
	case e := <-d.heard:
		d.say("ERP", fmt.Sprintf("hears from %s: %s %s", e.Actor, e.Key, e.Describe()))
		if e.NewState != want {
			return fmt.Errorf("%s was to be %s", e.Key, want)
		}
		return nil
	}
}

func (d *demo) heading(text string) {
	d.out.linef("")
	d.out.linef("%s", text)
}

func (d *demo) say(who, what string) { d.out.linef("   %-6s %s", who, what) }
