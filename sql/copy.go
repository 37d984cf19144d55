package sql

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync"

	"github.com/wfmc-go/engine/internal/ids"
)

// copyFrom is the number of rows of history from which COPY is worth its second
// round trip. It fills a page at a time, with one WAL record for all its rows.
const copyFrom = 24

var copyBuffers = sync.Pool{New: func() any { return new([]byte) }}

// copyThen begins a transaction by copying rows into history, and ends it with a batch.
func (s Store) copyThen(ctx context.Context, rows []*HistoryRow, rest *batch) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	buffer := copyBuffers.Get().(*[]byte)
	*buffer = appendCopy((*buffer)[:0], rows)
	// This text is parsed each time, so it has only the settings that COPY needs. The
	// statement's time is bounded too, since a node may freeze while it sends.
	_, err = conn.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(*buffer), s.qualify(`
		BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '10s';
		SET LOCAL lock_timeout = '`+lockWait+`'; SET LOCAL idle_in_transaction_session_timeout = '`+idleWait+`';
		COPY wfmc.history (root_id, child_id, version, time, last_seq, hash, events, patch) FROM STDIN (FORMAT binary)`))
	if err == nil {
		copyBuffers.Put(buffer)
		rest.Queue(`COMMIT`)
		err = conn.SendBatch(ctx, &rest.Batch).Close()
	}
	if err != nil {
		_, _ = conn.Exec(ctx, `ROLLBACK`) // if this fails too, the pool drops the connection
	}
	return err
}

// appendCopy writes COPY's binary format. pgx's own encoder takes each value
// through an interface and a growing buffer, which was a third of all garbage.
func appendCopy(out []byte, rows []*HistoryRow) []byte {
	const year2000 = 946_684_800_000_000
	field := func(value []byte) {
		if len(value) == 0 {
			out = append(out, 0xff, 0xff, 0xff, 0xff)
		} else {
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(value))), value...)
		}
	}
	number := func(n int64) { out = binary.BigEndian.AppendUint64(append(out, 0, 0, 0, 8), uint64(n)) }
	out = append(out, "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	for _, r := range rows {
		out = append(out, 0, 8)
		root := ids.Root(r.ProcessID)
		if field(root[:]); root == r.ProcessID {
			field(nil)
		} else {
			field(r.ProcessID[:])
		}
		number(r.Version)
		number(r.Time.UnixMicro() - year2000)
		number(r.Head.Seq)
		field(r.Head.Hash[:])
		field(r.Events)
		field(r.Patch)
	}
	return append(out, 0xff, 0xff)
}
