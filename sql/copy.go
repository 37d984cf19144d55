package sql

import (
	"encoding/binary"

	"github.com/wfmc-go/engine/internal/ids"
)

// copyHistory fills a page at a time, with one WAL record for all its rows.
const copyHistory = `COPY wfmc.history (root_id, child_id, version, time, last_seq, hash, events, patch) FROM STDIN (FORMAT binary)`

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
