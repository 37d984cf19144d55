package integration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func TestOfflineRequesterHearsEverythingInOrder(t *testing.T) {
	w := newWorld(t, `process p out:n:INTEGER; task work`)
	done, aborted, terminated := w.start("p", nil), w.start("p", nil), w.start("p", nil)
	w.ok(w.Suspend(w.ctx, done, admin))
	w.ok(w.Resume(w.ctx, done, admin))
	w.complete(done, "work", vars{"n": 1})
	w.ok(w.Abort(w.ctx, aborted, admin))
	w.ok(w.Terminate(w.ctx, terminated, admin))
	w.ok(w.Close(w.ctx))

	w = w.another()
	events, heard := w.inbox(w.erp), map[uuid.UUID][]string{}
	for range 5 {
		e := next(w, events)
		equal(t, "the event in history", e, w.history(e.ProcessID)[e.Seq-1])
		heard[e.ProcessID] = append(heard[e.ProcessID], fmt.Sprintf("%s %s %q %s", e.NewState.Short(), e.Actor, e.Reason, e.Result.AppendJSON(nil)))
	}
	equal(t, "heard", heard, map[uuid.UUID][]string{
		done:       {`suspended admin "asked to" {}`, `running admin "asked to" {}`, `completed engine "" {"n":1}`},
		aborted:    {`aborted admin "asked to" {}`},
		terminated: {`terminated admin "asked to" {}`},
	})
	w.until("the acknowledgements", func() bool { return w.count("wfmc.notification") == 0 })
}

func TestPerformersAndHandOver(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	crm := must(w.RegisterRequester(w.ctx, "crm"))
	started, listed := map[uuid.UUID]int{}, map[uuid.UUID]int{}
	var id uuid.UUID
	for range 5 {
		id = w.start("p", nil)
		started[id]++
	}
	for page, more := (wfmc.Page{Limit: 2}), true; more; more = page.After != "" {
		list := must(w.erp.Performers(w.ctx, page))
		for _, p := range list.Items {
			listed[p.ID]++
		}
		page.After = list.Next
	}
	equal(t, "performers", listed, started)

	w.ok(w.Suspend(w.ctx, id, admin))
	w.refused(crm.ReceiveEvent(w.ctx, w.history(id)[0], nil), wfmc.ErrInvalidPerformer, "crm")
	w.refused(w.SetRequester(w.ctx, id, "nobody", admin), wfmc.ErrInvalidRequester)
	w.ok(w.SetRequester(w.ctx, id, "crm", admin))
	w.ok(w.Abort(w.ctx, id, admin))
	equal(t, "counts", [2]int{must(w.erp.CountPerformers(w.ctx)), must(crm.CountPerformers(w.ctx))}, [2]int{4, 1})
	equal(t, "members", [2]bool{must(w.erp.HasPerformer(w.ctx, id)), must(crm.HasPerformer(w.ctx, id))}, [2]bool{false, true})
	events := w.inbox(crm)
	first := next(w, events)
	equal(t, "heard", [2]lifecycle.State{first.NewState, next(w, events).NewState}, [2]lifecycle.State{lifecycle.Suspended, lifecycle.Aborted})
	w.refused(w.erp.ReceiveEvent(w.ctx, first, nil), wfmc.ErrInvalidPerformer, "erp")
}

func TestReceiveTxTakesEffectExactlyOnce(t *testing.T) {
	w := newWorld(t, `process p; route only`)
	must(w.db.Exec(w.ctx, w.sql("CREATE TABLE wfmc.effect (event text)")))
	var seen sync.Map
	apply := func(ctx context.Context, tx pgx.Tx, e audit.Event) error {
		_, err := tx.Exec(ctx, w.sql("INSERT INTO wfmc.effect VALUES ($1)"), e.ID)
		if _, again := seen.LoadOrStore(e.ID, e); !again {
			return errors.New("failing after the effect")
		}
		return err
	}
	const n = 10
	for range n {
		w.start("p", nil)
	}
	go w.erp.ReceiveTx(w.ctx, apply)           //nolint:errcheck // ends with the engine
	go w.another().erp.ReceiveTx(w.ctx, apply) //nolint:errcheck // ends with the engine
	// The jumps also end claims early, so that both engines get the same event.
	w.until("all to be acknowledged", func() bool { w.moveClock(time.Minute); return w.count("wfmc.notification") == 0 })
	for _, e := range seen.Range {
		w.ok(w.erp.ReceiveEvent(w.ctx, e.(audit.Event), apply))
	}
	equal(t, "effects", [2]int{w.count("wfmc.effect"), w.count("(SELECT DISTINCT event FROM wfmc.effect) e")}, [2]int{n, n})
}

func TestDeadRequesterDelaysNoOther(t *testing.T) {
	w := newWorld(t, `process p; route only`)
	hung, failing := must(w.RegisterRequester(w.ctx, "hung")), must(w.RegisterRequester(w.ctx, "failing"))
	go hung.ReceiveTx(w.ctx, func(ctx context.Context, _ pgx.Tx, _ audit.Event) error { <-ctx.Done(); return ctx.Err() }) //nolint:errcheck // ends with the engine
	go failing.Receive(w.ctx, func(context.Context, audit.Event) error { panic("down\x00") })                             //nolint:errcheck // ends with the engine
	events := w.inbox(w.erp)
	for range 20 {
		must(w.Start(w.ctx, wfmc.Request{Definition: "p", Requester: "hung"}))
		must(w.Start(w.ctx, wfmc.Request{Definition: "p", Requester: "failing"}))
		id := w.start("p", nil)
		equal(t, "heard of", next(w, events).ProcessID, id)
	}
	w.until("the failures to be kept", func() bool { return w.count("wfmc.notification WHERE last_error LIKE '%down%'") == 20 })
	equal(t, "kept for the hung one", w.count("wfmc.notification WHERE requester = 'hung'"), 20)
}

func TestHungTransactionDelaysNoOtherPerformer(t *testing.T) {
	const lease = 300 * time.Millisecond
	w := newWorld(t, `process stuck; route only; process p; route only`, func(c *wfmc.Config) { c.Lease = lease })
	events := make(chan audit.Event, 1000)
	go w.erp.ReceiveTx(w.ctx, func(ctx context.Context, _ pgx.Tx, e audit.Event) error { //nolint:errcheck // ends with the engine
		if events <- e; e.Definition == "stuck" {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	w.start("stuck", nil)
	next(w, events)
	// Within a lease, the claim on the stuck event is renewed.
	for began := time.Now(); time.Since(began) < 2*lease; {
		id := w.start("p", nil)
		equal(t, "heard of", next(w, events).ProcessID, id)
	}
}

func TestAReceiverOnTheNodeHearsTheEndingAsHistoryHasIt(t *testing.T) {
	w := newWorld(t, `process p out:n:INTEGER; task work`)
	events := w.inbox(w.erp)
	// The first endings are claimed from the outbox, until the receiver has caught up.
	for i := range 30 {
		r := request("p", nil)
		r.Key = fmt.Sprint("order-", i)
		id := must(w.Start(w.ctx, r)).ID
		if i%2 == 0 {
			w.complete(id, "work", vars{"n": i})
		} else {
			w.ok(w.Abort(w.ctx, id, admin))
		}
		e := next(w, events)
		equal(t, "process", e.ProcessID, id)
		equal(t, "the event in history", e, w.history(id)[e.Seq-1])
	}
	w.until("the acknowledgements", func() bool { return w.count("wfmc.notification") == 0 })
}

func TestAReceiverThatStopsLeavesWhatItHeldToTheNext(t *testing.T) {
	const n = 700 // more than a receiver is given at once
	w := newWorld(t, `process p; route only`, func(c *wfmc.Config) { c.Lease = time.Hour })
	ctx, stop := context.WithCancel(w.ctx)
	called, returned := make(chan struct{}, n), make(chan error)
	go func() {
		returned <- w.erp.Receive(ctx, func(ctx context.Context, _ audit.Event) error {
			called <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		})
	}()
	w.start("p", nil)
	next(w, called)
	together(n-1, func(int) { w.start("p", nil) })
	stop()
	w.ok(next(w, returned))

	events, heard := w.inbox(w.erp), map[uuid.UUID]bool{}
	for range n {
		heard[next(w, events).ProcessID] = true
	}
	equal(t, "processes heard of", len(heard), n)
}
