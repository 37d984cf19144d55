package integration

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// query follows a query's pages to the end, and returns the events' ids.
func (w *world) query(q wfmc.Query, limit int) (ids []string) {
	for page := (wfmc.Page{Limit: limit}); ; {
		list := must(w.Events(w.ctx, q, page))
		ids = append(ids, idsOf(list.Items)...)
		if page.After = list.Next; list.Next == "" {
			return ids
		}
	}
}

func idsOf(events []audit.Event) (ids []string) {
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func (w *world) export(format audit.Format, filter audit.Filter) string {
	var out strings.Builder
	w.ok(w.Export(w.ctx, &out, wfmc.ExportOptions{Format: format, Filter: filter}))
	return out.String()
}

func TestQueriesAndExportsAgreeWithTheView(t *testing.T) {
	w := newWorld(t, ledger)
	must(w.RegisterRequester(w.ctx, "crm"))
	var id uuid.UUID
	var times []time.Time
	for i := range 4 {
		id = w.signed(fmt.Sprint("k", i), "paid")
		times = append(times, w.history(id)[0].Time)
		must(w.Checkpoint(w.ctx)) // ends a page of the feed
	}
	handed := w.start("p", nil)
	w.ok(w.SetRequester(w.ctx, handed, "crm", admin))
	w.ok(w.Abort(w.ctx, handed, admin))
	sinceHanded := "time >= (SELECT time FROM wfmc.events WHERE type = 'processRequesterChanged')"
	at := func(i int) string { return "'" + times[i].Format(time.RFC3339Nano) + "'" }
	for where, filter := range map[string]audit.Filter{
		"true": {},
		"time >= " + at(1) + " AND time < " + at(3):     {Since: times[1], Before: times[3]},
		"process_id = '" + id.String() + "'":            {ProcessID: id},
		"process_id = '" + audit.System.String() + "'":  {ProcessID: audit.System},
		"definition = 'child'":                          {Definition: "child"},
		"key = 'k2'":                                    {Key: "k2"},
		"activity = 'sign' AND actor = 'signer'":        {Activity: "sign", Actor: "signer"},
		"type = 'processCreated'":                       {Type: "PROCESSCREATED"},
		"new_state = 'closed.aborted'":                  {State: "aborted"},
		"new_state LIKE 'closed.%'":                     {State: "closed"},
		"new_data ->> 'name' = 'crm'":                   {Requester: "crm", ProcessID: audit.System},
		"new_data ->> 'name' = 'crm' OR " + sinceHanded: {Requester: "crm"},
	} {
		t.Run(where, func(t *testing.T) {
			want := sorted(w.texts("SELECT id FROM wfmc.events WHERE " + where))
			all := w.query(wfmc.Query{Filter: filter}, 1000)
			equal(t, "some match", len(want) > 0, true)
			equal(t, "events", sorted(all), want)
			equal(t, "in pages", w.query(wfmc.Query{Filter: filter}, 3), all)
			slices.Reverse(all)
			equal(t, "newest first", w.query(wfmc.Query{Filter: filter, Newest: true}, 3), all)

			var exported []string
			for _, row := range must(csv.NewReader(strings.NewReader(w.export(audit.CSV, filter))).ReadAll())[1:] {
				exported = append(exported, row[0])
			}
			equal(t, "exported", sorted(exported), want)
			equal(t, "findings", must(audit.VerifyExport(strings.NewReader(w.export(audit.JSONLines, filter)))).Findings, []audit.Finding{})
		})
	}
	w.refused(errOf(w.Events(w.ctx, wfmc.Query{}, wfmc.Page{After: "x"})), wfmc.ErrInvalidData, "cursor")
	w.refused(errOf(w.Events(w.ctx, wfmc.Query{}, wfmc.Page{After: "999-0-0"})), wfmc.ErrInvalidData, "past the end")
}

func TestAProcessAsOfEachEvent(t *testing.T) {
	w := newWorld(t, ledger)
	id := w.signed("k", "paid")
	var states []lifecycle.State
	var notes []string
	for _, e := range w.history(id) {
		p := must(w.ProcessAt(w.ctx, id, e.Seq))
		states, notes = append(states, p.State), append(notes, string(p.Context.AppendJSON(nil)))
	}
	equal(t, "states", slices.Compact(states), []lifecycle.State{lifecycle.NotStarted, lifecycle.Running, lifecycle.Completed})
	equal(t, "data", slices.Compact(notes), []string{`{}`, `{"note":"paid"}`, `{"note":"paid!"}`})
}

func TestEachAlterationOfAnExportIsFound(t *testing.T) {
	w, _ := eventful(t)
	text := w.export(audit.JSONLines, audit.Filter{})
	report := must(audit.VerifyExport(strings.NewReader(text)))
	equal(t, "report", report, w.clean(nil))
	lines := slices.Collect(strings.Lines(text))
	found := func(what string, i int, altered ...[]string) {
		if report, err := audit.VerifyExport(strings.NewReader(strings.Join(slices.Concat(altered...), ""))); err == nil && report.OK() {
			t.Errorf("line %d %s, and the export verifies: %s", i+1, what, lines[i])
		}
	}
	for i := range lines {
		found("is removed", i, lines[:i], lines[i+1:])
		found("is doubled", i, lines[:i+1], lines[i:])
		found("and the rest are cut off", i, lines[:i])
		if i > 0 {
			found("is moved up", i, lines[:i-1], lines[i:i+1], lines[i-1:i], lines[i+1:])
		}
	}
	seen := map[string]bool{}
	for i, line := range lines {
		var fields map[string]json.RawMessage
		w.ok(json.Unmarshal([]byte(line), &fields))
		for name, value := range fields {
			if kind := string(fields["type"]) + name; !seen[kind] && string(value) != "{}" {
				seen[kind] = true
				delete(fields, name)
				found("loses its "+name, i, lines[:i], []string{string(must(json.Marshal(fields))) + "\n"}, lines[i+1:])
				fields[name] = value
			}
		}
	}
	for from, to := range map[string]string{"no paper": "no ink", `"note":"new"`: `"note":"old"`, `"admin"`: `"other"`, `"key":"k"`: `"key":"j"`} {
		found("or another has "+to, 0, []string{strings.Replace(text, from, to, 1)})
	}
	for _, forged := range []string{`"actor":"bob","Actor":"admin"`, `"actor":"bob","actor":"admin"`, `"actor":"admin","approved_by":"bob"`} {
		found("or another has "+forged, 0, []string{strings.Replace(text, `"actor":"admin"`, forged, 1)})
	}
}

func TestUsersTextStaysTextInExports(t *testing.T) {
	w := newWorld(t, ledger)
	keys := []string{`=1+1`, `+A1`, `-A1`, `@SUM(A1)`, `007`, `1e5`, `12345678901234567`, `2027-01-02`, `3/4`, `12:30`, `MAR1`, `5PM`, `$5`, `true`, `#N/A`}
	const plain = `<a b="c">&,é`
	for _, key := range append(keys, plain) {
		w.startKeyed("quick", "erp", key)
	}
	var cells []string
	for _, row := range must(csv.NewReader(strings.NewReader(w.export(audit.CSV, audit.Filter{Type: audit.ProcessCreated}))).ReadAll())[1:] {
		cells = append(cells, row[8])
	}
	equal(t, "cells", sorted(cells), sorted(append(strings.Fields("'"+strings.Join(keys, " '")), plain)))

	var log struct {
		Traces []struct {
			Strings []struct {
				Value string `xml:"value,attr"`
			} `xml:"string"`
			Events []none `xml:"event"`
		} `xml:"trace"`
	}
	w.ok(xml.Unmarshal([]byte(w.export(audit.XES, audit.Filter{})), &log))
	var traced []string
	for _, trace := range log.Traces {
		equal(t, "the trace has events", len(trace.Events) > 0, true)
		traced = append(traced, trace.Strings[2].Value)
	}
	equal(t, "keys", sorted(traced), sorted(append(keys, plain)))
}

func TestAdministrationIsHistoryAndHoldsNoSecret(t *testing.T) {
	w := newWorld(t, ledger)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	_, token, err := w.CreateToken(w.ctx, wfmc.Token{Name: "hr", Role: wfmc.RoleAuditor}, admin)
	w.ok(err)
	w.ok(w.RevokeToken(w.ctx, "hr", admin))
	address := strings.Replace(server.URL, "//", "//user:password@", 1) + "/hook?auth=inquery"
	signing := must(w.erp.SetWebhook(w.ctx, wfmc.WebhookOptions{URL: address, By: admin}))
	id := w.startKeyed("p", "erp", "privatekey")
	w.ok(w.Disable(w.ctx, "p", admin))
	for outcome, err := range w.Bulk(w.ctx, wfmc.Bulk{Action: wfmc.ActionAbort, Filter: wfmc.Filter{Key: "privatekey"}, By: admin}) {
		w.ok(err)
		w.ok(outcome.Err)
	}
	w.until("the webhook", func() bool { return w.count("wfmc.notification") == 0 })
	w.ok(w.Erase(w.ctx, id, wfmc.EraseOptions{By: admin}))
	equal(t, "erasures", len(w.query(wfmc.Query{Filter: audit.Filter{Type: audit.ProcessErased, Actor: "admin"}}, 10)), 2)
	must(w.Purge(w.ctx, wfmc.PurgeOptions{Before: time.Now().Add(time.Hour), By: admin}))

	var types []audit.Type
	for _, e := range must(w.Events(w.ctx, wfmc.Query{}, wfmc.Page{})).Items {
		types = append(types, e.Type)
	}
	equal(t, "history", slices.Compact(types), []audit.Type{audit.RequesterChanged, audit.DefinitionDeployed, audit.TokenCreated, audit.TokenRevoked,
		audit.RequesterChanged, audit.ManagerStateChanged, audit.BulkActionGiven, audit.ProcessesPurged})
	for _, secret := range []string{token, signing, "password", "inquery", "privatekey"} {
		equal(t, "rows of history with "+secret, w.count("wfmc.history WHERE strpos(events::text, $1) > 0", secret), 0)
	}
	w.clean(nil)
}

func TestTheFeedSkipsNoLateCommitAndSurvivesARestore(t *testing.T) {
	w := newWorld(t, ledger)
	cursor := wfmc.FeedEnd
	read := func(w *world) []string {
		list := must(w.Feed(w.ctx, audit.Filter{}, wfmc.Page{After: cursor}, 0))
		cursor = list.Next
		return idsOf(list.Items)
	}
	equal(t, "at the end", read(w), nil)
	tx := w.begin()
	late := must(w.WithTx(tx).Start(w.ctx, request("quick", nil))).ID
	early := w.start("quick", nil)
	equal(t, "before the late commit", read(w), idsOf(w.history(early)))
	w.ok(tx.Commit(w.ctx))
	equal(t, "after it", read(w), idsOf(w.history(late)))

	kept := must(w.Checkpoint(w.ctx))
	unread := w.startKeyed("quick", "erp", "k")
	elsewhere := *w
	elsewhere.config.DatabaseURL = pgtest.Database(t)
	restore := exec.CommandContext(w.ctx, pgtest.Binaries(t)+"/psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", elsewhere.config.DatabaseURL)
	restore.Stdin = bytes.NewReader(must(exec.CommandContext(w.ctx, pgtest.Binaries(t)+"/pg_dump", "-n", w.config.Schema, "-d", pgtest.URL()).Output()))
	if out, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	restored := elsewhere.another()
	fresh := restored.start("quick", nil)
	equal(t, "after the restore", read(restored), idsOf(append(restored.history(unread), restored.history(fresh)...)))
	equal(t, "the key's process", restored.startKeyed("quick", "erp", "k"), unread)
	restored.clean(&kept)
}
