package sql

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
)

// wire holds the messages of one transaction. pgx's batch cannot carry a COPY, and
// grows its buffers anew each time; a group of commits would pay for both.
type wire struct {
	messages, values []byte
	parameters       [][]byte
}

var wires = sync.Pool{New: func() any { return &wire{values: []byte{}} }}

func (w *wire) release() {
	const small = 1 << 20
	if len(w.messages) < small {
		w.messages = w.messages[:0]
		wires.Put(w)
	}
}

// stream sends a batch whose results are not wanted, in one write. One of its
// statements copies the rows. It needs named statements, and so no pooler.
func (b *batch) stream(ctx context.Context, copying *pgx.QueuedQuery, rows []*HistoryRow) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := b.store.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	w := wires.Get().(*wire)
	defer w.release()
	for _, query := range b.QueuedQueries {
		if err := w.execute(ctx, conn.Conn(), query); err != nil {
			return err
		}
		if query == copying {
			w.values = appendCopy(w.values[:0], rows)
			if err := cmp.Or(w.add(&pgproto3.CopyData{Data: w.values}), w.add(&pgproto3.CopyDone{})); err != nil {
				return err
			}
		}
	}
	if err := w.add(&pgproto3.Sync{}); err != nil {
		return err
	}
	return exchange(ctx, conn.Conn().PgConn(), w.messages)
}

func (w *wire) add(message pgproto3.FrontendMessage) (err error) {
	w.messages, err = message.Encode(w.messages)
	return err
}

func (w *wire) execute(ctx context.Context, conn *pgx.Conn, query *pgx.QueuedQuery) error {
	statement, err := conn.Prepare(ctx, query.SQL, query.SQL) // once for each connection
	if err != nil {
		return err
	}
	w.values, w.parameters = w.values[:0], w.parameters[:0]
	for i, argument := range query.Arguments {
		values, err := conn.TypeMap().Encode(statement.ParamOIDs[i], pgtype.BinaryFormatCode, argument, w.values)
		if err != nil {
			return err
		}
		if values == nil {
			w.parameters = append(w.parameters, nil)
		} else {
			w.parameters, w.values = append(w.parameters, values[len(w.values):]), values
		}
	}
	bind := pgproto3.Bind{PreparedStatement: statement.Name, ParameterFormatCodes: []int16{pgtype.BinaryFormatCode}, Parameters: w.parameters}
	return cmp.Or(w.add(&bind), w.add(&pgproto3.Execute{}))
}

// exchange writes messages that end in a Sync, and returns the server's first error.
// The replies are too short to fill the socket while the messages are written.
func exchange(ctx context.Context, conn *pgconn.PgConn, messages []byte) (refusal error) {
	socket := conn.Conn()
	stop := context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })
	_, err := socket.Write(messages)
	for ready := false; err == nil && !ready; {
		var reply pgproto3.BackendMessage
		reply, err = conn.ReceiveMessage(context.Background())
		if failure, ok := reply.(*pgproto3.ErrorResponse); ok && refusal == nil {
			refusal = pgconn.ErrorResponseToPgError(failure)
		}
		_, ready = reply.(*pgproto3.ReadyForQuery)
	}
	if !stop() || err != nil {
		_ = socket.Close()
		_ = conn.Close(context.Background()) // so that the pool drops it
	}
	return cmp.Or(err, refusal)
}
