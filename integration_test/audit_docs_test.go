package integration

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

// docPage is a page of the docs, or a part of one.
type docPage string

func readDoc(name string) docPage {
	return docPage(strings.ReplaceAll(string(must(os.ReadFile("../docs/"+name))), "\r\n", "\n"))
}

// under is the text from a heading to the next of any level.
func (m docPage) under(heading string) docPage {
	_, rest, _ := strings.Cut(string(m), "# "+heading+"\n")
	text, _, _ := strings.Cut(rest, "\n#")
	return docPage(text)
}

func (m docPage) blocks(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(m), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// terms lists the names in tables' first cells, and gives each one's second cell.
func (m docPage) terms() (names []string, second map[string]string) {
	second = map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?) \\|(.*?)\\|").FindAllStringSubmatch(string(m), -1) {
		for name := range strings.SplitSeq(strings.ReplaceAll(row[1], "`", ""), ", ") {
			names, second[name] = append(names, name), strings.TrimSpace(row[2])
		}
	}
	return names, second
}

const purchases = `process order inout:amount:INTEGER inout:note:STRING
	task enter; sub call credit amount; task approve; task review
	enter > call > approve if amount < 1000; call > review otherwise
	process credit inout:amount:INTEGER; route pass`

// purchase has one person enter an order with a new amount, and another approve it.
func (w *world) purchase(key, note, enterer, approver string) uuid.UUID {
	id := must(w.Start(w.ctx, wfmc.Request{Definition: "order", Requester: "erp", Key: key, Context: vars{"amount": 100, "note": note}})).ID
	w.ok(w.Complete(w.ctx, w.waiting(id, "enter", "").ActivityID, vars{"amount": 250}, wfmc.By{Actor: enterer, Reason: note}))
	w.ok(w.Complete(w.ctx, w.waiting(id, "approve", "").ActivityID, nil, wfmc.By{Actor: approver}))
	w.result(id)
	return id
}

// failedShipment has a worker's attempt fail, and an admin abort the process.
func (w *world) failedShipment() uuid.UUID {
	must(w.Deploy(w.ctx, "shipping.xpdl", xpdlOf("process shipping; tool ship")))
	w.on("ship", nil, func(context.Context) error { return errors.New("no lorry") })
	id := w.start("shipping", nil)
	w.until("the failure", func() bool { return w.count("wfmc.events WHERE type = 'activityAttemptFailed'") > 0 })
	w.ok(w.Abort(w.ctx, id, admin))
	return id
}

// asAuditor makes the page's roles and takes on its user's. Roles belong to the
// whole server, so they get names of their own and are never committed.
func (w *world) asAuditor() pgx.Tx {
	schema, tx := w.config.Schema, w.begin()
	grants := readDoc("sql.md").under("A read-only role").blocks("sql")[0] + "SET LOCAL ROLE audit_login"
	must(tx.Exec(w.ctx, strings.NewReplacer("SCHEMA wfmc", "SCHEMA "+schema, "wfmc_auditor", schema+"_auditor", "audit_login", schema+"_user").Replace(w.sql(grants))))
	return tx
}

func (w *world) textsIn(tx pgx.Tx, query string) []string {
	w.t.Helper()
	rows, _ := tx.Query(w.ctx, w.sql(query))
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	w.ok(err)
	return texts
}

func TestTheDocumentedQueriesAnswerAnAuditor(t *testing.T) {
	w := newWorld(t, purchases)
	id := w.purchase("order-1042", "rush", "clerk", "clerk")
	w.purchase("order-1043", "plain", "clerk", "manager")
	w.failedShipment()
	answers := map[string]struct {
		rows int
		has  string
	}{
		"What happened to this process?":            {len(w.history(id)), `"reason": "rush"`},
		"How did this order end?":                   {1, `"result": {"note": "rush", "amount": 250}`},
		"What was its data as of event 5?":          {2, `"name": "amount", "value": 100`},
		"Who changed an amount this week?":          {2, `"was": 100`},
		"Who stopped processes this week, and why?": {1, `"reason": "asked to"`},
		"Did anyone approve what they had entered?": {1, `"key": "order-1042", "actor": "clerk"`},
		"Where did this process spend its time?":    {3, `"activity": "approve"`},
		"Which steps failed in the last day?":       {1, "no lorry"},
		"Which requesters have yet to hear?":        {1, `"processes": 3`},
		"Who deployed what?":                        {3, `"file": "shipping.xpdl"`},
	}
	page, tx := readDoc("sql.md"), w.asAuditor()
	equal(t, "blocks besides the role's", len(page.blocks("sql"))-1, len(answers))
	for question, want := range answers {
		query := strings.NewReplacer("01a2f3c4-5d6e-7f80-9a1b-2c3d00000000", id.String(), ";", "").Replace(page.under(question).blocks("sql")[0])
		rows := w.textsIn(tx, "SELECT to_jsonb(q)::text FROM ("+query+") q")
		equal(t, fmt.Sprint(question, rows), len(rows), want.rows)
		w.mentions(strings.Join(rows, "\n"), want.has)
	}
}

var auditorsViews = []string{"activities", "events", "performers", "processes"}

func TestTheViewsHaveTheDocumentedColumns(t *testing.T) {
	w := newWorld(t, purchases)
	for _, view := range auditorsViews {
		names, types := readDoc("sql.md").under("`" + view + "`").terms()
		for i, name := range names {
			names[i] += " " + w.texts("SELECT $1::text::regtype::text", types[name])[0]
		}
		equal(t, view, names, w.texts(`SELECT attname || ' ' || atttypid::regtype FROM pg_attribute WHERE attrelid = 'wfmc.`+view+`'::regclass ORDER BY attnum`))
	}
}

func TestTheDocumentedRoleOnlyReadsTheFourViews(t *testing.T) {
	w := newWorld(t, purchases)
	w.purchase("k", "note", "clerk", "manager")
	relations := w.texts(`SELECT relname::text FROM pg_class WHERE relnamespace = $1::text::regnamespace AND relkind IN ('r', 'v') ORDER BY 1`, w.config.Schema)
	tx := w.asAuditor()
	// code is a statement's SQLSTATE, if it fails.
	code := func(statement string) string {
		attempt := must(tx.Begin(w.ctx))
		_, err := attempt.Exec(w.ctx, "SET LOCAL wfmc_audit.rewriting = on; "+w.sql(statement))
		w.ok(attempt.Rollback(w.ctx))
		var refusal *pgconn.PgError
		if errors.As(err, &refusal) {
			return refusal.Code
		}
		w.ok(err)
		return ""
	}
	const denied, notUpdatable, notATable = "42501", "55000", "42809"
	var readable []string
	for _, name := range relations {
		if got := code("SELECT * FROM wfmc." + name); got == "" {
			readable = append(readable, name)
		} else {
			equal(t, "reading "+name, got, denied)
		}
		column := w.texts(`SELECT attname::text FROM pg_attribute WHERE attrelid = 'wfmc.` + name + `'::regclass AND attnum = 1`)[0]
		for _, change := range []string{"INSERT INTO @ DEFAULT VALUES", "UPDATE @ SET " + column + " = DEFAULT", "DELETE FROM @", "TRUNCATE @"} {
			if got := code(strings.Replace(change, "@", "wfmc."+name, 1)); got != denied && got != notUpdatable && got != notATable {
				t.Errorf("%s on %s gave %q", change, name, got)
			}
		}
	}
	equal(t, "readable", readable, auditorsViews)
	equal(t, "a table of its own", code("CREATE TABLE wfmc.mine ()"), denied)
}

func TestFiltersOnProcessAndTimeUseIndexesThroughTheViews(t *testing.T) {
	w := newWorld(t, purchases)
	id := w.purchase("k", "note", "clerk", "manager")
	// Copies of that process, one a minute from the year 2020, give the planner a reason to choose.
	must(w.db.Exec(w.ctx, w.sql(strings.ReplaceAll(`
		INSERT INTO wfmc.history (root_id, version, time, last_seq, child_id, hash, events)
		SELECT md5(n || root_id::text)::uuid, version, '2020-01-01Z'::timestamptz + n * interval '1 minute', last_seq, md5(n || child_id::text)::uuid, hash, events
		FROM generate_series(1, 10000) n, wfmc.history WHERE root_id = '@' ORDER BY n;
		INSERT INTO wfmc.process (root_id, id, serial, seq, created_at, changed_at, changed_in, state, requester, hash)
		SELECT md5(n || root_id::text)::uuid, md5(n || id::text)::uuid, serial, seq, '2020-01-01Z'::timestamptz + n * interval '1 minute', changed_at, changed_in, state, requester, hash
		FROM generate_series(1, 10000) n, wfmc.process WHERE root_id = '@' ORDER BY n`, "@", id.String()))))
	must(w.db.Exec(w.ctx, w.sql("VACUUM ANALYZE wfmc.history, wfmc.process")))

	tx, one := w.asAuditor(), " = '"+id.String()+"'"
	filters := map[string][]string{
		"events WHERE process_id" + one:     {"history_pkey", "history_child_id"},
		"activities WHERE process_id" + one: {"process_id_idx", "history_pkey", "history_child_id"},
		"processes WHERE id" + one:          {"process_id_idx", "history_pkey", "history_child_id"},
		"performers WHERE process_id" + one: {"process_id_idx"},
	}
	for _, column := range w.textsIn(tx, "SELECT table_name || ' ' || column_name FROM information_schema.columns WHERE data_type LIKE 'timestamp%' AND table_schema = '"+w.config.Schema+"'") {
		view, name, _ := strings.Cut(column, " ")
		index := []string{"history_time_idx"}
		if name == "created_at" && view != "activities" {
			index = []string{"process_created_at_idx"}
		}
		filters[view+" WHERE "+name+" >= now() - interval '7 days'"] = index
		filters[view+" WHERE "+name+" BETWEEN '2020-01-03 10:00Z' AND '2020-01-03 10:10Z'"] = index
	}
	equal(t, "filters", len(filters), 4+2*8)
	for from, indexes := range filters {
		plan := strings.Join(w.textsIn(tx, "EXPLAIN SELECT * FROM wfmc."+from), "\n")
		w.mentions(plan, indexes...)
		if strings.Contains(plan, "Seq Scan on history") || strings.HasSuffix(from, one) && strings.Contains(plan, "Seq Scan on process") {
			t.Errorf("%s reads a whole table:\n%s", from, plan)
		}
	}
}

func TestTheActivitiesViewHasEachActivityOfShortAndLongProcessesOnce(t *testing.T) {
	w := newWorld(t, ledger)
	wfmc.Handle(w.Engine, "count", increment, nil)
	w.signed("k", "note")
	w.waiting(w.start("long", vars{"note": "", "n": -200}), "end", "")
	must(w.Deploy(w.ctx, "cycle.xpdl", xpdlOf(`process cycle; route in; route a; route b; in > a > b > a`)))
	w.start("cycle", nil) // ten thousand activities in one commit
	const told = `(SELECT activity_id, min(time), min(time) FILTER (WHERE new_state = 'open.running'), max(time) FILTER (WHERE new_state LIKE 'closed.%')
		FROM wfmc.events WHERE type = 'activityStateChanged' GROUP BY activity_id)`
	const shown = `(SELECT id, created_at, started_at, closed_at FROM wfmc.activities)`
	equal(t, "long trees", w.count("wfmc.history WHERE version = 256"), 1)
	equal(t, "missing", w.count("("+told+" EXCEPT ALL "+shown+") a"), 0)
	equal(t, "too many", w.count("("+shown+" EXCEPT ALL "+told+") a"), 0)
}

func TestEveryEventTypeIsDocumented(t *testing.T) {
	t.Parallel()
	names, _ := readDoc("audit.md").under("Event types").terms()
	var types []string
	for _, kind := range audit.Types {
		types = append(types, string(kind))
	}
	equal(t, "types", slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(types)))
}

func TestTheDocumentedQueryAndFeedCalls(t *testing.T) {
	w := newWorld(t, purchases)
	id := w.failedShipment()
	engine, ctx, lastWeek, cursor := w.Engine, w.ctx, time.Now().AddDate(0, 0, -7), ""

	aborts, err := engine.Events(ctx, wfmc.Query{
		Filter: audit.Filter{Type: audit.ProcessStateChanged, State: "aborted", Since: lastWeek},
		Newest: true,
	}, wfmc.Page{})
	w.ok(err)
	equal(t, "aborts", len(aborts.Items), 1)
	equal(t, "aborted", aborts.Items[0].ProcessID, id)

	page, err := engine.Feed(ctx, audit.Filter{}, wfmc.Page{After: cursor}, 30*time.Second)
	w.ok(err)
	equal(t, "events in the feed", len(page.Items), w.count("wfmc.events"))
}

// outsider hashes an export as docs/audit.md says to, with the lines and their
// order read from the page's tables. It must use nothing of package audit.
type outsider struct {
	page docPage
	// used has the names of the lines that were written.
	used map[string]bool
}

type exportedEvent map[string]json.RawMessage

func decodedAs[T any](text []byte) (v T) {
	if text != nil {
		must(0, json.Unmarshal(text, &v))
	}
	return v
}

func (e exportedEvent) text(name string) string {
	if strings.HasPrefix(string(e[name]), `"`) {
		return decodedAs[string](e[name])
	}
	if raw := string(e[name]); raw != "{}" && raw != "0" {
		return raw
	}
	return ""
}

func (o outsider) lines(heading string, e exportedEvent) (lines string) {
	subject := e.text("type") == "processCreated" || e.text("process_id") == "00000000-0000-7000-8000-000000000000"
	names, notes := o.page.under(heading).terms()
	for _, name := range names {
		values := []string{e.text(name)}
		switch {
		case notes[name] == "Subject events only" && !subject:
			continue
		case name == "time":
			values[0] = fmt.Sprint(decodedAs[time.Time](e[name]).UnixMicro())
		case name == "transition":
			values = decodedAs[[]string](e["transitions"])
		case name == "digest":
			values[0] = cmp.Or(e.text("erased"), o.digest(e))
		}
		for _, value := range values {
			if value != "" {
				lines, o.used[name] = lines+fmt.Sprintf("%s %d %s\n", name, len(value), value), true
			}
		}
	}
	return lines
}

func (o outsider) digest(e exportedEvent) string {
	if lines := o.lines("The digest", e); lines != "" {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(lines)))
	}
	return ""
}

func (o outsider) hash(previous string, e exportedEvent) string {
	input := must(hex.DecodeString(cmp.Or(previous, strings.Repeat("00", 32))))
	return fmt.Sprintf("%x", sha256.Sum256(append(input, o.lines("The event's hash", e)...)))
}

func TestAnExportsHashesFollowFromTheDocsAlone(t *testing.T) {
	w := newWorld(t, purchases+"; process loose var:x:STRING; task try; task mend; try > mend on broken")
	erased := w.purchase("gone", "private", "clerk", "manager")
	w.purchase("clé <1>", "a \"naïve\" <note> & \u2028 \\ \n \x01 😀", "Zoë", "manager")
	w.failedShipment()
	loose := w.start("loose", nil)
	w.ok(w.Fail(w.ctx, w.waiting(loose, "try", "").ActivityID, "broken", "it broke", admin))
	w.complete(loose, "mend", json.RawMessage(`{"x": "y"}`))
	must(w.RegisterRequester(w.ctx, "crm"))
	w.ok(w.SetRequester(w.ctx, w.start("loose", nil), "crm", admin))
	w.heard()
	w.ok(w.Erase(w.ctx, erased, wfmc.EraseOptions{By: admin}))
	w.ok(w.SetHold(w.ctx, loose, true, admin))

	o, heads := outsider{readDoc("audit.md"), map[string]bool{}}, map[string]string{}
	export := w.export(audit.JSONLines, audit.Filter{})
	w.mentions(export, `"erased":`)
	for line := range strings.Lines(export) {
		e := decodedAs[exportedEvent]([]byte(line))
		process := e.text("process_id")
		equal(t, "the hash before "+line, e.text("previous"), heads[process])
		heads[process] = o.hash(heads[process], e)
		equal(t, "the hash of "+line, heads[process], e.text("hash"))
	}
	names, _ := (o.page.under("The event's hash") + o.page.under("The digest")).terms()
	equal(t, "lines that no event had", slices.DeleteFunc(names, func(name string) bool { return o.used[name] }), []string{})

	example := o.page.under("An example")
	e := decodedAs[exportedEvent]([]byte(example.blocks("json")[0]))
	equal(t, "the example's lines", o.lines("The event's hash", e), example.blocks("text")[0])
	equal(t, "the example's hash", o.hash("", e), e.text("hash"))
}
