package integration

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func increment(_ context.Context, in struct{ N int }) (vars, error) { return vars{"n": in.N + 1}, nil }

func TestRestoredTreeBehavesAsTheLiveOne(t *testing.T) {
	w := newWorld(t, `process p inout:doc:STRING inout:n:INTEGER
		route fork AND; route early; sub call child doc; tool count inout:n; route ask; task last; route join AND
		fork > early > join; fork > call > join; fork > count > ask > count if n < 100; ask > last otherwise; last > join
		process child inout:doc:STRING; tool read in:doc`)
	wfmc.Handle(w.Engine, "count", increment, nil)
	doc := strings.Repeat("x", 2000)
	// With the count done, a token is parked and a child waits with a large input.
	story := func(node func() *world) (told []string) {
		id := w.start("p", vars{"doc": doc, "n": 0})
		w.waiting(id, "last", "")
		equal(t, "snapshots", w.count("wfmc.snapshot"), 1)
		read := node().waiting(id, "read", "")
		equal(t, "the input", string(read.Inputs.AppendJSON(nil)), `{"doc":"`+doc+`"}`)
		w.ok(node().Suspend(w.ctx, read.ProcessID, admin))
		w.ok(node().Suspend(w.ctx, id, admin))
		w.ok(node().Complete(w.ctx, read.ActivityID, vars{"doc": "read"}, admin))
		w.ok(node().Resume(w.ctx, id, admin))
		node().complete(id, "last", nil)
		w.ok(node().Resume(w.ctx, read.ProcessID, admin))
		equal(t, "result", w.result(id), `{"doc":"read","n":100}`)
		for _, e := range append(w.verified(id), w.verified(read.ProcessID)...) {
			told = append(told, fmt.Sprint(e.Seq, e.Type, e.Actor, e.Activity, e.OldState, e.NewState, e.OldData, e.NewData))
		}
		return told
	}
	equal(t, "history", story(w.another), story(func() *world { return w }))
}

func TestUnchangedDataIsNotWrittenWithEachStep(t *testing.T) {
	w := newWorld(t, `process p in:doc:STRING in:n:INTEGER
		route in; tool count in:doc inout:n; route ask; task end; in > count > ask > count if n < 100; ask > end otherwise`)
	must(w.db.Exec(w.ctx, w.sql(`CREATE TABLE wfmc.written (bytes int);
		CREATE FUNCTION wfmc.note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO wfmc.written VALUES (length(NEW::text)); RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT OR UPDATE ON wfmc.history FOR EACH ROW EXECUTE FUNCTION wfmc.note();
		CREATE TRIGGER note AFTER INSERT OR UPDATE ON wfmc.snapshot FOR EACH ROW EXECUTE FUNCTION wfmc.note()`)))
	wfmc.Handle(w.Engine, "count", increment, nil)
	w.waiting(w.start("p", vars{"doc": strings.Repeat(rand.Text(), 4000), "n": 0}), "end", "")
	equal(t, "rows that hold the data: the start and one snapshot", w.count("wfmc.written WHERE bytes > 5000"), 2)
}

// verified recomputes a process's chain from its stored rows, and returns the events.
func (w *world) verified(id uuid.UUID) []audit.Event {
	w.t.Helper()
	events, err := w.verify(id)
	w.ok(err)
	return events
}

func (w *world) verify(id uuid.UUID) (all []audit.Event, err error) {
	var head audit.Head
	var hash []byte
	record := audit.Record{ProcessID: id}
	rows, _ := w.db.Query(w.ctx, w.sql(`SELECT time, last_seq, hash, events::text FROM wfmc.history
		WHERE coalesce(child_id, root_id) = $1 AND last_seq > 0 ORDER BY version`), id)
	_, err = pgx.ForEachRow(rows, []any{&record.Time, &record.Head.Seq, &hash, &record.Events}, func() error {
		for _, e := range must(record.Decode()) {
			head.Extend(&e)
			all = append(all, e)
		}
		if head != (audit.Head{Seq: int64(len(all)), Hash: audit.Hash(hash)}) {
			return fmt.Errorf("the chain breaks by event %d", head.Seq)
		}
		return nil
	})
	if err == nil && w.count("wfmc.process WHERE id = $1 AND seq = $2 AND hash = $3", id, head.Seq, head.Hash[:]) != 1 {
		err = errors.New("the chain does not end where the process says")
	}
	return all, err
}

// eventful runs processes through most kinds of event, and returns them all.
func eventful(t *testing.T) (*world, []wfmc.Process) {
	w := newWorld(t, `process p inout:note:STRING; sub call child note; task sign; call > sign
		process child inout:note:STRING; tool step inout:note`)
	wfmc.Handle(w.Engine, "step", func(ctx context.Context, _ none) (vars, error) {
		if activity.FromContext(ctx).Attempt == 1 {
			return nil, activity.Raise("Jam", "no paper")
		}
		return vars{"note": "<é\u2028\"\\>"}, nil
	}, nil)
	must(w.RegisterRequester(w.ctx, "crm"))
	id := must(w.Start(w.ctx, wfmc.Request{Definition: "p", Requester: "erp", Key: "k", Context: vars{"note": "new"}})).ID
	w.ok(w.Retry(w.ctx, w.waiting(id, "step", "incident").ActivityID, admin))
	w.ok(w.SetRequester(w.ctx, id, "crm", admin))
	w.complete(id, "sign", nil)
	for _, stop := range []func(context.Context, uuid.UUID, wfmc.By) error{w.Suspend, w.Abort, w.Terminate} {
		id := w.start("p", nil)
		w.waiting(id, "step", "incident")
		w.ok(stop(w.ctx, id, admin))
	}
	return w, must(w.Processes(w.ctx, wfmc.Filter{}, wfmc.Page{})).Items
}

func TestHashChainRecomputesAndShowsTampering(t *testing.T) {
	w, processes := eventful(t)
	for _, p := range processes {
		equal(t, "events", len(w.verified(p.ID)), len(w.history(p.ID)))
	}
	w.tamper(`UPDATE wfmc.history SET events = replace(events::text, 'no paper', 'no ink')::json`)
	for _, p := range processes {
		w.mentions(fmt.Sprint(errOf(w.verify(p.ID))), "the chain breaks")
	}
}

func TestViewsAgreeWithTheLibrary(t *testing.T) {
	w, processes := eventful(t)
	// has looks for the one row that holds all that the library says.
	has := func(view string, fields vars) {
		t.Helper()
		if w.count("wfmc."+view+" v WHERE to_jsonb(v) @> $1", fields) != 1 {
			t.Fatalf("%s has no row with %s", view, must(json.Marshal(fields)))
		}
	}
	events, activities := 0, 0
	for _, listed := range processes {
		p := must(w.Process(w.ctx, listed.ID))
		has("processes", vars{"id": p.ID, "state": p.State, "definition": p.Definition, "version": p.Version,
			"parent_id": null(p.ParentID), "requester": null(p.Requester), "key": null(p.Key), "context": p.Context, "result": null(p.Result)})
		equal(t, "times", w.count("wfmc.processes WHERE id = $1 AND created_at = $2 AND changed_at = $3", p.ID, p.CreatedAt, p.ChangedAt), 1)
		if p.Requester != "" {
			has("performers", vars{"process_id": p.ID, "requester": p.Requester, "state": p.State, "key": null(p.Key)})
		}
		for _, a := range p.Activities {
			activities++
			has("activities", vars{"id": a.ID, "process_id": p.ID, "activity": a.Activity, "state": a.State})
		}
		for _, e := range w.history(p.ID) {
			events++
			has("events", vars{"id": e.ID, "seq": e.Seq, "type": e.Type, "actor": e.Actor, "activity": null(e.Activity),
				"activity_id": null(e.ActivityID), "old_state": null(e.OldState), "new_state": null(e.NewState),
				"old_resource": null(e.OldResource), "new_resource": null(e.NewResource), "old_data": null(e.OldData), "new_data": null(e.NewData),
				"reason": null(e.Reason), "message": null(e.Message), "exception": null(e.Exception), "attempt": null(e.Attempt)})
		}
	}
	equal(t, "rows", [4]int{w.count("wfmc.processes"), w.count("wfmc.performers"), w.count("wfmc.activities"), w.count("wfmc.events WHERE process_id <> $1", audit.System)},
		[4]int{8, 4, activities, events})
}

func null(v any) any {
	if reflect.ValueOf(v).IsZero() {
		return nil
	}
	return v
}

func TestEventsViewListsTypesAndStatesInTheirStoredOrder(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	view := w.texts("SELECT pg_get_viewdef('wfmc.events') || pg_get_viewdef('wfmc.history_entry')")[0]
	var lists []string
	for _, array := range regexp.MustCompile(`ARRAY\[([^]]*)]`).FindAllStringSubmatch(view, -1) {
		lists = append(lists, "["+strings.NewReplacer("'", "", "::text", "", ",", "").Replace(array[1])+"]")
	}
	equal(t, "lists", lists, []string{fmt.Sprint(audit.Types), fmt.Sprint(lifecycle.States)})
}
