package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/sql"
	"github.com/wfmc-go/engine/wfmc"
)

const ledger = `process p inout:note:STRING; sub call child note; task sign; call > sign
	process child inout:note:STRING; task check
	process quick inout:note:STRING; route only
	process long inout:note:STRING inout:n:INTEGER
	route in; tool count inout:n; route ask; task end; in > count > ask > count if n < 100; ask > end otherwise`

// tamper does what the database's owner can.
func (w *world) tamper(statements string) {
	w.t.Helper()
	_, err := w.db.Exec(w.ctx, "SET LOCAL wfmc_audit.rewriting = on; "+w.sql(statements))
	w.ok(err)
}

// signed takes a process of p to its end.
func (w *world) signed(key, note string) uuid.UUID {
	id := must(w.Start(w.ctx, wfmc.Request{Definition: "p", Requester: "erp", Key: key, Context: vars{"note": note}})).ID
	w.complete(id, "check", nil)
	w.ok(w.Complete(w.ctx, w.waiting(id, "sign", "").ActivityID, vars{"note": note + "!"}, wfmc.By{Actor: "signer", Reason: note}))
	w.result(id)
	return id
}

// looped takes a process of long to its task, by when it has a snapshot.
func (w *world) looped() uuid.UUID {
	wfmc.Handle(w.Engine, "count", increment, nil)
	id := w.start("long", vars{"note": "looped", "n": 0})
	w.waiting(id, "end", "")
	return id
}

// heard acknowledges all of erp's notifications.
func (w *world) heard() {
	for w.count("wfmc.notification WHERE requester = 'erp'") > 0 {
		var ids []string
		for _, n := range must(w.erp.Pull(w.ctx, 100, time.Second)) {
			ids = append(ids, n.ID)
		}
		w.ok(w.erp.Acknowledge(w.ctx, ids...))
	}
}

func (w *world) clean(checkpoint *audit.Checkpoint) audit.Report {
	w.t.Helper()
	report := must(w.Verify(w.ctx, wfmc.VerifyOptions{Checkpoint: checkpoint}))
	equal(w.t, "findings", report.Findings, []audit.Finding{})
	return report
}

func (w *world) blames(report audit.Report, id uuid.UUID) {
	w.t.Helper()
	if !slices.ContainsFunc(report.Findings, func(f audit.Finding) bool { return f.ProcessID == id }) {
		w.t.Fatalf("no finding names %s: %+v", id, report.Findings)
	}
}

// unlist takes a tree out of the feed.
func (w *world) unlist(root uuid.UUID) {
	for _, page := range must(sql.New(w.db, w.config.Schema).Pages(w.ctx, nil, 0, 1<<62, false, 1000)) {
		page.Entries = slices.DeleteFunc(page.Entries, func(e audit.IndexEntry) bool { return e.Root == root })
		body, _ := page.Encode()
		w.tamper(fmt.Sprintf(`UPDATE wfmc.feed SET entries = '\x%x' WHERE page = %d`, body, page.Number))
	}
}

func TestVerifyNamesTheProcessThatWasTamperedWith(t *testing.T) {
	t.Parallel()
	const (
		last  = ` AND version = (SELECT max(version) FROM wfmc.history WHERE @)`
		whole = `DELETE FROM wfmc.history WHERE @; DELETE FROM wfmc.process WHERE @; `
	)
	edit := func(from, to string) string {
		return `UPDATE wfmc.history SET events = replace(events::text, '` + from + `', '` + to + `')::json WHERE @`
	}
	for name, c := range map[string]struct{ victim, change string }{
		"actor":              {"closed", edit("signer", "forger")},
		"data in disguise":   {"closed", edit(`"new_data":{`, `"new_data":{"note":"owed!"},"NEW_DATA":{`)},
		"data":               {"closed", edit("paid!", "owed!")},
		"time":               {"closed", `UPDATE wfmc.history SET time = time + '1s' WHERE @` + last},
		"unreadable events":  {"closed", `UPDATE wfmc.history SET events = '7' WHERE @ AND version = 1`},
		"event removed":      {"closed", `UPDATE wfmc.history SET events = (events::jsonb - 1)::json WHERE @ AND version = 1`},
		"commit removed":     {"closed", `DELETE FROM wfmc.history WHERE @ AND version = 1`},
		"reordered":          {"closed", `UPDATE wfmc.history SET events = (events::jsonb - 0 || jsonb_build_array(events::jsonb -> 0))::json WHERE @` + last},
		"cut off":            {"closed", `DELETE FROM wfmc.history WHERE @` + last},
		"state":              {"closed", `UPDATE wfmc.process SET state = 'closed.aborted' WHERE @`},
		"time in the views":  {"closed", `UPDATE wfmc.process SET changed_in = 1 WHERE @`},
		"reopened":           {"closed", `UPDATE wfmc.process SET state = 'open.running' WHERE @`},
		"key":                {"closed", `UPDATE wfmc.process SET key = 'other' WHERE @`},
		"parent":             {"closed", `UPDATE wfmc.process SET parent_id = id WHERE @`},
		"row removed":        {"closed", `DELETE FROM wfmc.process WHERE @`},
		"deleted whole":      {"closed", whole},
		"forged purge":       {"closed", `INSERT INTO wfmc.purged SELECT root_id, 1, string_agg(hash, '' ORDER BY version) FROM wfmc.history WHERE @ GROUP BY 1; ` + whole},
		"purge of no event":  {"closed", `INSERT INTO wfmc.purged SELECT root_id, -9e18, string_agg(hash, '' ORDER BY version) FROM wfmc.history WHERE @ GROUP BY 1; ` + whole},
		"patch removed":      {"open", `UPDATE wfmc.history SET patch = NULL WHERE @`},
		"patch unreadable":   {"open", `UPDATE wfmc.history SET patch = 'x' WHERE @` + last},
		"patch":              {"open", `UPDATE wfmc.history SET patch = replace(patch, '"check"', '"sign"') WHERE @`},
		"patch's requester":  {"open", `UPDATE wfmc.history SET patch = replace(patch, '"erp"', '"crm"') WHERE @`},
		"patch's definition": {"open", `UPDATE wfmc.history SET patch = replace(patch, '"def":1', '"def":99') WHERE @`},
		"patch's inputs":     {"offered", `UPDATE wfmc.history SET patch = replace(patch, '"n":7', '"n":8') WHERE @`},
		"patch's performers": {"looped", `UPDATE wfmc.history SET patch = replace(patch, '"end",""]', '"end","",{"offered":["eve"]}]') WHERE @`},
		"cursor forged":      {"silent", `UPDATE wfmc.history SET last_seq = 1000 WHERE @ AND last_seq = 0`},
		"wait removed":       {"looped", `DELETE FROM wfmc.wait WHERE @`},
		"snapshot's data":    {"looped", `UPDATE wfmc.snapshot SET state = replace(state, 'looped', 'forged') WHERE @`},
		"snapshot's place":   {"looped", `UPDATE wfmc.snapshot SET version = 9999 WHERE @`},
		"snapshot's heads":   {"looped", `UPDATE wfmc.snapshot SET heads = '[1]' WHERE @`},
		"own history cut":    {"system", `DELETE FROM wfmc.history WHERE @` + last},
		"own history gone":   {"system", `DELETE FROM wfmc.history WHERE @`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ledger)
			id := audit.System
			switch c.victim {
			case "silent":
				id = w.restedSilently()
			case "closed":
				id = w.signed("k", "paid")
			case "open":
				id = w.start("p", nil)
			case "offered":
				id = w.start("long", vars{"n": 7})
			case "looped":
				id = w.looped()
			}
			w.clean(nil)
			w.tamper(strings.ReplaceAll(c.change, "@", "root_id = '"+id.String()+"'"))
			if c.victim == "system" {
				w.unlist(id)
			}
			w.blames(must(w.Verify(w.ctx, wfmc.VerifyOptions{})), id)
		})
	}
}

// rewrite passes each of a root's own rows through f.
func (w *world) rewrite(id uuid.UUID, f func(row *sql.HistoryRow, events []audit.Event)) {
	for _, row := range must(sql.New(w.db, w.config.Schema).History(w.ctx, id, 0, 1000)).Rows {
		f(&row, must(row.Decode()))
		w.tamper(fmt.Sprintf(`UPDATE wfmc.history SET events = $e$%s$e$, hash = '\x%s' WHERE root_id = '%s' AND version = %d;
			UPDATE wfmc.process SET hash = '\x%[2]s' WHERE id = '%[3]s'`, row.Events, row.Head.Hash, id, row.Version))
	}
}

func TestDetailsBlankedWithNoErasureAreFound(t *testing.T) {
	w := newWorld(t, ledger)
	id := w.signed("", "paid")
	w.rewrite(id, func(row *sql.HistoryRow, events []audit.Event) { row.Events = must(audit.Blank(events)) })
	report := must(w.Verify(w.ctx, wfmc.VerifyOptions{}))
	w.blames(report, id)
	w.mentions(report.Findings[0].Message, "no erasure")
}

func TestACheckpointFindsWhatTheOwnerCoveredUp(t *testing.T) {
	t.Parallel()
	for name, coverUp := range map[string]func(*world, uuid.UUID){
		"deleted with its feed entries": func(w *world, id uuid.UUID) {
			w.tamper(fmt.Sprintf(`DELETE FROM wfmc.history WHERE root_id = '%s'; DELETE FROM wfmc.process WHERE root_id = '%[1]s'`, id))
			w.unlist(id)
		},
		"fresh hashes": func(w *world, id uuid.UUID) {
			var head audit.Head
			w.rewrite(id, func(row *sql.HistoryRow, events []audit.Event) {
				events[0].Actor = "forger"
				w.ok(row.Seal(id, row.Time, head, events))
				head = row.Head
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ledger)
			id := w.signed("k", "paid")
			kept := must(w.Checkpoint(w.ctx))
			w.signed("later", "paid")
			w.clean(&kept)
			coverUp(w, id)
			w.clean(nil)
			w.mentions(fmt.Sprint(must(w.Verify(w.ctx, wfmc.VerifyOptions{Checkpoint: &kept})).Findings), "not what the checkpoint has")
		})
	}
}

func TestAnUntouchedStoreVerifies(t *testing.T) {
	w, _ := eventful(t)
	must(w.Create(w.ctx, request("p", nil)))
	report := w.clean(nil)
	equal(t, "counts", [2]int{report.Processes, report.Events}, [2]int{9, w.count("wfmc.events")})
}

func TestAStoreVerifiesUnderLoad(t *testing.T) {
	w := newWorld(t, ledger)
	w.deploy(flow("events", "fork>sub fork>mail fork>bell fork>spawn", node("fork", fork), node("sub", calling("kid", "SYNCHR")),
		node("spawn", calling("kid", "ASYNCHR")), node("mail", catching("Message", "m")), node("bell", catching("Signal", "s"))),
		flow("kid", "", node("step", app)))
	w.on("app", nil, func(context.Context) error { return nil })
	wfmc.Handle(w.Engine, "count", increment, nil)
	kept, done := must(w.Checkpoint(w.ctx)), make(chan none)
	go func() {
		defer close(done)
		together(12, func(i int) {
			for _, r := range []wfmc.Request{request("long", vars{"n": 10 * i}), request("events", nil), request("p", nil)} {
				if id := must(w.Start(w.ctx, r)).ID; i%3 == 0 {
					must(0, w.Suspend(w.ctx, id, admin))
				} else if i%4 == 0 {
					must(0, w.Abort(w.ctx, id, admin))
				}
			}
		})
	}()
	w.until("the load to end", func() bool {
		w.clean(&kept)
		kept = must(w.Checkpoint(w.ctx))
		select {
		case <-done:
			return w.count("wfmc.lease") == 0
		default:
			return false
		}
	})
	must(w.Signal(w.ctx, wfmc.Signal{Name: "s"}))
	w.clean(&kept)
}
