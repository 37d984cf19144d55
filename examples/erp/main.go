// Command erp saves an order and starts its process in one transaction, and
// updates the order from the notification, exactly once.
//
// It needs no set-up: without WFMC_DATABASE_URL it uses the private PostgreSQL.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

//go:embed order.xpdl
var orderXPDL []byte

// heart: begin

// placeOrder saves the order and starts its process, or does neither.
func placeOrder(ctx context.Context, db *pgxpool.Pool, engine *wfmc.Engine, id, total string) error {
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `INSERT INTO erp_order (id, total) VALUES ($1, $2)`, id, total); err != nil {
			return err
		}
		_, err := engine.WithTx(tx).Start(ctx, wfmc.Request{
			Definition: "order", Requester: "erp", Key: id,
			Context: map[string]any{"total": json.Number(total)},
		})
		return err
	})
}

// updateOrder, given to ReceiveTx, takes effect exactly once for each event.
func updateOrder(ctx context.Context, tx pgx.Tx, event audit.Event) error {
	status := cmp.Or(event.NewState.Short(), "incident")
	receipt, _ := event.Result["receipt"].Text()
	_, err := tx.Exec(ctx, `UPDATE erp_order SET status = $2, receipt = $3 WHERE id = $1`, event.Key, status, receipt)
	return err
}

// heart: end

type payment struct {
	Amount json.Number `json:"amount"`
}

type paid struct {
	Receipt string `json:"receipt"`
}

func charge(_ context.Context, in payment) (paid, error) {
	return paid{Receipt: "paid " + in.Amount.String()}, nil
}

func main() {
	// A schema of its own keeps the example away from real processes.
	if err := run(wfmc.Config{Schema: "erp_example"}, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(config wfmc.Config, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	engine, err := wfmc.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close(ctx)) }()
	db, err := pgxpool.New(ctx, engine.DatabaseURL())
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, `CREATE TABLE IF NOT EXISTS erp_order (
		id text PRIMARY KEY, total numeric NOT NULL, status text NOT NULL DEFAULT 'placed', receipt text NOT NULL DEFAULT '')`); err != nil {
		return err
	}

	wfmc.Handle(engine, "charge", charge, nil)
	if _, err := engine.Deploy(ctx, "order.xpdl", orderXPDL); err != nil {
		return err
	}
	erp, err := engine.RegisterRequester(ctx, "erp")
	if err != nil {
		return err
	}
	go func() {
		if err := erp.ReceiveTx(ctx, updateOrder); err != nil {
			log.Print(err)
		}
	}()

	id := uuid.NewString()
	if err := placeOrder(ctx, db, engine, id, "100.00"); err != nil {
		return err
	}
	fmt.Fprintf(out, "order %s: placed\n", id)
	return showOutcome(ctx, db, id, out)
}

// showOutcome watches the ERP's own table, as one of its screens would.
func showOutcome(ctx context.Context, db *pgxpool.Pool, id string, out io.Writer) error {
	status, receipt := "placed", ""
	for tick := time.Tick(20 * time.Millisecond); status == "placed"; <-tick {
		if err := db.QueryRow(ctx, `SELECT status, receipt FROM erp_order WHERE id = $1`, id).Scan(&status, &receipt); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(out, "order %s: %s, %s\n", id, status, receipt)
	return err
}
