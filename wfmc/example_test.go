package wfmc_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// open returns an engine in a new schema, with the requester "erp" and a process
// "order" that passes its total to the application "charge" for a receipt.
func open(ctx context.Context) (engine *wfmc.Engine, erp *wfmc.Requester, cleanUp func()) {
	schema := "example_" + rand.Text()
	engine, err := wfmc.Open(ctx, wfmc.Config{DatabaseURL: pgtest.URL(), Schema: schema})
	check(err)
	file, err := os.ReadFile("../examples/erp/order.xpdl")
	check(err)
	_, err = engine.Deploy(ctx, "order.xpdl", file)
	check(err)
	erp, err = engine.RegisterRequester(ctx, "erp")
	check(err)
	return engine, erp, func() {
		check(engine.Close(ctx))
		conn, err := pgx.Connect(ctx, pgtest.URL())
		check(err)
		_, err = conn.Exec(ctx, "DROP SCHEMA "+pgx.Identifier{schema}.Sanitize()+" CASCADE")
		check(errors.Join(err, conn.Close(ctx)))
	}
}

func Example() {
	ctx := context.Background()
	engine, _, cleanUp := open(ctx)
	defer cleanUp()

	type payment struct {
		Amount json.Number `json:"amount"`
	}
	type paid struct {
		Receipt string `json:"receipt"`
	}
	wfmc.Handle(engine, "charge", func(ctx context.Context, in payment) (paid, error) {
		return paid{Receipt: "paid " + in.Amount.String()}, nil
	}, nil)

	p, err := engine.Run(ctx, wfmc.Request{
		Definition: "order", Requester: "erp", Key: "order-17",
		Context: map[string]any{"total": json.Number("100.00")},
	})
	check(err)
	fmt.Println(p.State, p.Result["receipt"])
	// Output: closed.completed "paid 100.00"
}

func ExampleRequester_Receive() {
	ctx := context.Background()
	engine, erp, cleanUp := open(ctx)
	defer cleanUp()
	p, err := engine.Start(ctx, wfmc.Request{Definition: "order", Requester: "erp"})
	check(err)
	check(engine.Suspend(ctx, p.ID, wfmc.By{Actor: "admin", Reason: "credit check"}))
	check(engine.Abort(ctx, p.ID, wfmc.By{Actor: "admin", Reason: "no credit"}))

	// The requester was away, and misses nothing.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = erp.Receive(ctx, func(ctx context.Context, event audit.Event) error {
		fmt.Println(event.NewState.Short(), "by", event.Actor+":", event.Reason)
		if event.NewState.Closed() {
			stop()
		}
		return nil
	})
	check(err)
	// Output:
	// suspended by admin: credit check
	// aborted by admin: no credit
}

func ExampleEngine_WithTx() {
	ctx := context.Background()
	engine, _, cleanUp := open(ctx)
	defer cleanUp()
	conn, err := pgx.Connect(ctx, engine.DatabaseURL())
	check(err)
	defer conn.Close(ctx)
	tx, err := conn.Begin(ctx)
	check(err)

	p, err := engine.WithTx(tx).Start(ctx, wfmc.Request{Definition: "order", Requester: "erp"})
	check(err)
	check(tx.Rollback(ctx))
	_, err = engine.Process(ctx, p.ID)
	fmt.Println(errors.Is(err, wfmc.ErrNotFound), wfmc.ErrorCode(err))
	// Output: true NotFound
}

func ExampleEngine_Skip() {
	ctx := context.Background()
	engine, erp, cleanUp := open(ctx)
	defer cleanUp()
	wfmc.Handle(engine, "charge", func(context.Context, struct{}) (struct{}, error) {
		return struct{}{}, activity.Raise("Declined", "the card has expired")
	}, nil)
	_, err := engine.Start(ctx, wfmc.Request{Definition: "order", Requester: "erp"})
	check(err)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	check(erp.Receive(ctx, func(ctx context.Context, event audit.Event) error {
		if event.Type == audit.IncidentOpened {
			fmt.Println(event.Message)
			return engine.Skip(ctx, event.ActivityID, "", wfmc.By{Actor: "admin", Reason: "paid in cash"})
		}
		fmt.Println(event.NewState)
		stop()
		return nil
	}))
	// Output:
	// nothing catches exception "Declined": the card has expired
	// closed.completed
}
