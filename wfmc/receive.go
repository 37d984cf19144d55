package wfmc

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/requester"
	"github.com/wfmc-go/engine/sql"
)

// Receive gives the requester's notifications to a receiver until ctx ends or
// the engine closes, and then returns nil. Each comes at least once, in order per
// process. If several programs receive for one requester, they share the events.
func (r *Requester) Receive(ctx context.Context, receive requester.Receiver) error {
	return r.deliver(ctx, r.engine.node.store.Outbox(r.name), 256, receive)
}

// TxReceiver applies an event inside the transaction that acknowledges it.
type TxReceiver func(ctx context.Context, tx pgx.Tx, event audit.Event) error

// ReceiveTx is [Requester.Receive] for an effect in the engine's database, which
// then happens exactly once. It opens up to four connections of its own, so that
// a receiver that hangs delays no other.
func (r *Requester) ReceiveTx(ctx context.Context, apply TxReceiver) error {
	n := r.engine.node
	config := n.pool.Config()
	config.MaxConns, config.MinConns = 4, 0
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer pool.Close()
	own := &Requester{name: r.name, engine: &Engine{node: n, store: n.store.On(pool)}}
	return r.deliver(ctx, selfAcknowledged{n.store.Outbox(r.name)}, 32, func(ctx context.Context, event audit.Event) error {
		err := own.ReceiveEvent(ctx, event, apply)
		if errors.Is(err, ErrInvalidPerformer) {
			if still, checkErr := own.HasPerformer(ctx, event.ProcessID); checkErr == nil && !still {
				return nil // handed over meanwhile, and the event with it
			}
		}
		return err
	})
}

// selfAcknowledged is an outbox whose receiver acknowledges. Doing so again would
// drop an event that was handed over, passed by, and handed back.
type selfAcknowledged struct{ sql.Outbox }

func (selfAcknowledged) Acknowledge(context.Context, []*audit.Event) (int64, error) { return 0, nil }

// ReceiveEvent is the standard's receive_event: it acknowledges one event and,
// in the same transaction, calls apply unless that is nil. For an event that is
// already acknowledged it does nothing. An event from a process that is not the
// requester's performer is [ErrInvalidPerformer].
func (r *Requester) ReceiveEvent(ctx context.Context, event audit.Event, apply TxReceiver) error {
	return r.engine.store.Transact(ctx, func(store sql.Store, tx pgx.Tx) error {
		pending, err := store.Outbox(r.name).Acknowledge(ctx, []*audit.Event{&event})
		switch {
		case err != nil:
			return unavailable(err)
		case pending > 0 && apply != nil:
			return apply(ctx, tx, event)
		case pending > 0:
			return nil
		}
		info, found, err := store.Process(ctx, event.ProcessID)
		if err == nil && (!found || info.Requester != r.name) {
			return r.errStranger(event.ProcessID)
		}
		return unavailable(err)
	})
}

func (r *Requester) deliver(ctx context.Context, outbox requester.Outbox, width int, receive requester.Receiver) error {
	n, d := r.engine.node, &requester.Delivery{Outbox: outbox, Receiver: receive, Width: width}
	defer n.receivers.add(d, r.name)()
	n.deliver(ctx, r.name, d)
	return nil
}

// deliver fills in the node's part of a delivery, and runs it.
func (n *node) deliver(ctx context.Context, name string, d *requester.Delivery) {
	n.mu.Lock()
	if n.taking.Err() != nil {
		n.mu.Unlock()
		return
	}
	n.takers.Add(1)
	n.mu.Unlock()
	defer n.takers.Done()
	pace, stop := n.listeners.listen(topic{requester: name})
	defer stop()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.taking, cancel)()
	d.Lease, d.Pace, d.Now, d.Logger = n.config.Lease, pace, n.now, n.config.Logger.With("requester", name)
	d.Run(ctx)
}

// claimEnding returns a delivery on this node that is to be handed the tree's
// ending, and marks that notification as claimed. It is the process's only one,
// so there is no order to keep.
func (n *node) claimEnding(t *tree, c *sql.Commit) *requester.Delivery {
	if t.ending == nil {
		return nil
	}
	row := &c.Notifications[0]
	d, ok := n.receivers.next(row.Requester)
	if !ok || !d.Eager() {
		return nil
	}
	t.ending.ID, t.ending.Subject = audit.EventID(row.Root, row.Seq), t.root.Subject
	row.Due = row.Time.Add(d.Lease)
	return d
}
