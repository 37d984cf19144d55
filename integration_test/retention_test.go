package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

// holding names the tables in which a text stands, as it is or as bytes.
func (w *world) holding(text string) (tables []string) {
	for _, table := range w.texts("SELECT tablename::text FROM pg_tables WHERE schemaname = $1 ORDER BY 1", w.config.Schema) {
		if w.count("wfmc."+table+" r WHERE strpos(r::text, $1) + strpos(r::text, encode(convert_to($1, 'UTF8'), 'hex')) > 0", text) > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

func TestErasureLeavesTheTrailAndNothingPersonal(t *testing.T) {
	w := newWorld(t, ledger)
	w.deploy(flow("mailed", "", node("wait", catching("Message", "m"))))
	id, mailed := w.signed("private-key", "private-note"), w.startKeyed("mailed", "erp", "private-address")
	w.signed("other-key", "other-note")
	w.refused(w.Erase(w.ctx, mailed, wfmc.EraseOptions{By: admin}), wfmc.ErrUpdateNotAllowed, "only a closed")
	for _, message := range []string{"private-consumed", "private-expired"} {
		must(w.SendMessage(w.ctx, wfmc.Message{Name: "m", Key: "private-address", ID: message, Data: vars{"note": message}, TTL: time.Hour}))
	}
	must(w.SendMessage(w.ctx, wfmc.Message{Name: "m", Key: "other-key", TTL: time.Hour}))
	w.moveClock(2 * time.Hour)
	w.until("the messages to expire", func() bool { return w.messages(wfmc.MessageExpired) == 2 })
	w.refused(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}), wfmc.ErrUpdateNotAllowed, "yet to be delivered")
	w.heard()
	kept, trail := must(w.Checkpoint(w.ctx)), len(w.history(id))
	equal(t, "tables before", w.holding("private"), []string{"history", "message", "process"})

	for _, id := range []uuid.UUID{id, mailed, id} {
		w.ok(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}))
	}
	equal(t, "tables after", w.holding("private"), nil)
	equal(t, "tables with another's key", w.holding("other-key"), []string{"history", "message", "process"})
	equal(t, "salts", w.count("wfmc.history WHERE root_id = $1 AND events::text LIKE '%salt%' AND events::text NOT LIKE '%asked to%'", id), 0)
	equal(t, "events", len(w.history(id)), trail+1)
	equal(t, "erased", w.clean(&kept).Erased, 3)
	equal(t, "the export", must(audit.VerifyExport(strings.NewReader(w.export(audit.JSONLines, audit.Filter{})))), w.clean(nil))
	equal(t, "the key's process", w.startKeyed("p", "erp", "private-key"), id)
	equal(t, "erased, as of an earlier event", must(w.ProcessAt(w.ctx, id, 3)).Erased, true)

	for _, state := range []wfmc.MessageState{wfmc.MessageConsumed, wfmc.MessageExpired} {
		repeat := wfmc.Message{Name: "m", Key: "private-address", ID: "private-" + string(state)}
		equal(t, "a repeated message", must(w.SendMessage(w.ctx, repeat)).State, state)
	}
	for _, id := range []uuid.UUID{id, mailed, id} {
		w.ok(w.Erase(w.ctx, id, wfmc.EraseOptions{FreeKeys: true, By: admin}))
	}
	equal(t, "hashes of keys, with the other's", w.count("wfmc.start_key")+w.count("wfmc.message"), 2)
	equal(t, "on the record", w.count("wfmc.events WHERE type = 'keysFreed'"), 2)
	equal(t, "erased, with free keys", w.clean(&kept).Erased, 3)
	equal(t, "the key has its process", w.startKeyed("p", "erp", "private-key") == id, false)
}

func TestAHoldStopsErasureAndPurge(t *testing.T) {
	w := newWorld(t, ledger)
	id := w.signed("k", "paid")
	w.heard()
	all := wfmc.PurgeOptions{Before: time.Now().Add(time.Hour), By: admin}
	w.ok(w.SetHold(w.ctx, id, true, admin))
	equal(t, "holds", must(w.Holds(w.ctx)), []uuid.UUID{id})
	w.refused(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}), wfmc.ErrUpdateNotAllowed, "legal hold")
	equal(t, "held", must(w.Purge(w.ctx, all)), wfmc.Purged{Held: 1})
	w.ok(w.SetHold(w.ctx, id, false, admin))
	equal(t, "of another definition", must(w.Purge(w.ctx, wfmc.PurgeOptions{Before: all.Before, Definition: "quick"})), wfmc.Purged{})
	equal(t, "too young", must(w.Purge(w.ctx, wfmc.PurgeOptions{Before: must(w.Process(w.ctx, id)).ChangedAt})), wfmc.Purged{})
	equal(t, "lifted", must(w.Purge(w.ctx, all)), wfmc.Purged{Processes: 1})
	equal(t, "on the record", len(w.query(wfmc.Query{Filter: audit.Filter{Type: audit.HoldChanged}}, 10)), 2)
	w.refused(errOf(w.Process(w.ctx, id)), wfmc.ErrNotFound, "purged")
	equal(t, "the key is free", w.startKeyed("p", "erp", "k") != id, true)
}

func TestPurgeLeavesNoOrphansAndSparesWhatIsStillOwed(t *testing.T) {
	w := newWorld(t, ledger+`
		process huge inout:n:INTEGER; route in; sub call leaf n; route ask; route end; in > call > ask > call if n < 2500; ask > end otherwise
		process leaf inout:n:INTEGER; tool count inout:n`)
	open := w.looped()
	huge := w.start("huge", vars{"n": 0})
	together(50, func(int) {
		for range 20 {
			must(w.Start(w.ctx, wfmc.Request{Definition: "quick", Requester: "erp", Key: uuid.NewString()}))
		}
	})
	w.result(huge)
	w.heard()
	unheard := w.start("quick", nil)
	kept := must(w.Checkpoint(w.ctx))

	options, before := wfmc.PurgeOptions{Before: time.Now().Add(time.Hour), DryRun: true, By: admin}, w.rows()
	equal(t, "dry run", must(w.Purge(w.ctx, options)), wfmc.Purged{Processes: 1001, Undelivered: 1})
	equal(t, "rows", w.rows(), before)
	options.DryRun = false
	equal(t, "purged", must(w.Purge(w.ctx, options)), wfmc.Purged{Processes: 1001, Undelivered: 1})
	for table := range strings.FieldsSeq("process history start_key snapshot wait lease notification") {
		equal(t, "orphans in "+table, w.count("wfmc."+table+" WHERE root_id <> ALL ($1)", []uuid.UUID{open, unheard, audit.System}), 0)
	}
	equal(t, "verified as purged", w.clean(&kept).Purged, 1001)
	equal(t, "the feed", len(w.query(wfmc.Query{}, 1000)), w.count("wfmc.events"))
	equal(t, "notifications", w.count("wfmc.notification"), 1)
	w.complete(open, "end", nil)
	w.result(open)
}

func TestErasureFindsLateMessagesByTheKeyThatWasListenedFor(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(flow("p", "", node("wait", catching("Message", "m"), attribute("wfmc:Key", "note"))))
	id := w.start("p", vars{"note": "private-address"})
	w.ok(w.Abort(w.ctx, id, admin))
	w.heard()
	for _, key := range []string{"private-address", id.String()} {
		must(w.SendMessage(w.ctx, wfmc.Message{Name: "m", Key: key, Data: vars{"note": "private-late"}, TTL: time.Hour}))
		w.refused(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}), wfmc.ErrUpdateNotAllowed, "a message to its key waits")
	}
	w.moveClock(2 * time.Hour)
	w.until("the messages to expire", func() bool { return w.messages(wfmc.MessageExpired) == 2 })
	w.ok(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}))
	equal(t, "tables", w.holding("private"), nil)
}

func TestAPurgeWaitsForAMessageThatTheProcessSent(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(flow("p", "", node("send", event("Intermediate", "THROW", "Message", "m"))))
	w.result(w.startKeyed("p", "erp", "private-key"))
	w.heard()
	all := wfmc.PurgeOptions{Before: time.Now().Add(time.Hour), By: admin}
	equal(t, "while it waits", must(w.Purge(w.ctx, all)), wfmc.Purged{Undelivered: 1})
	w.moveClock(8 * 24 * time.Hour)
	w.until("the message to expire", func() bool { return w.messages(wfmc.MessageExpired) == 1 })
	equal(t, "afterwards", must(w.Purge(w.ctx, all)), wfmc.Purged{Processes: 1})
	equal(t, "tables", w.holding("private"), nil)
}
