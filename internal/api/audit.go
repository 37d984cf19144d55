package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

// wholeTime is for work that goes through all history.
const wholeTime = 24 * time.Hour

// EventSelection selects events.
type EventSelection struct {
	Since      moment    `query:"since" doc:"A date, with or without time and zone (UTC by default), or an age such as 7d"`
	Before     moment    `query:"before" doc:"The first instant that does not count, written as since is"`
	Process    uuid.UUID `query:"process"`
	Definition string    `query:"definition"`
	Requester  string    `query:"requester"`
	Key        string    `query:"key"`
	Activity   string    `query:"activity" doc:"An id in a definition"`
	Actor      string    `query:"actor"`
	Type       string    `query:"type"`
	State      string    `query:"state" doc:"The new state's name, its first parts (closed) or its last (aborted)"`
}

func (f EventSelection) filter() audit.Filter {
	return audit.Filter{
		Since: f.Since.value, Before: f.Before.value, ProcessID: f.Process, Definition: f.Definition, Requester: f.Requester,
		Key: f.Key, Activity: f.Activity, Actor: f.Actor, Type: audit.Type(f.Type), State: f.State,
	}
}

type queryParams struct {
	EventSelection
	Paged
	Newest bool `query:"newest" doc:"Newest first"`
}

type feedParams struct {
	EventSelection
	Paged
	Waits
}

type exportParams struct {
	EventSelection
	Format string `query:"format" doc:"jsonl (the default), csv or xes"`
}

type verifyBody struct {
	Checkpoint *audit.Checkpoint `json:"checkpoint,omitempty"`
}

type eraseBody struct {
	FreeKeys bool   `json:"free_keys,omitempty" doc:"Also delete the hashes of its key and its messages' ids, so that a repeat counts as new"`
	Reason   string `json:"reason,omitempty"`
}

type purgeBody struct {
	OlderThan  string `json:"older_than" doc:"How long ago a process must have closed, such as 90d"`
	Definition string `json:"definition,omitempty"`
	DryRun     bool   `json:"dry_run,omitempty"`
	Reason     string `json:"reason,omitempty"`
}

// PurgeReply is what a purge did, or would do.
type PurgeReply struct {
	wfmc.Purged
	Before time.Time `json:"closed_before"`
	DryRun bool      `json:"dry_run"`
}

var exportTypes = map[audit.Format]string{audit.JSONLines: linesType, audit.CSV: "text/csv; charset=utf-8", audit.XES: "application/xml"}

func (s *server) auditRoutes() {
	e := s.engine
	route(s, endpoint{"queryEvents", "GET /v1/audit/events", "Search history; a page may be empty and still have a next", overseers},
		func(c call, p *queryParams) (wfmc.List[audit.Event], error) {
			return e.Events(c, wfmc.Query{Filter: p.filter(), Newest: p.Newest}, p.page())
		})
	route(s, endpoint{"followFeed", "GET /v1/audit/feed", "Follow history from a cursor; after=end gives only what is to come", overseers},
		func(c call, p *feedParams) (wfmc.List[audit.Event], error) {
			ctx, cancel := c.lasting(p.Wait.wait() + workTime)
			defer cancel()
			list, err := e.Feed(ctx, p.filter(), p.page(), p.Wait.wait())
			list.Items = listOf(list.Items).Items
			return list, err
		})
	exported := route(s, endpoint{"exportEvents", "GET /v1/audit/export", "Export history; a failure midway breaks the connection", overseers},
		func(c call, p *exportParams) (stream, error) { return func(huma.Context) { s.export(c, p) }, nil }).Responses["200"]
	exported.Content = map[string]*huma.MediaType{}
	for _, mediaType := range exportTypes {
		exported.Content[mediaType] = &huma.MediaType{}
	}
	route(s, endpoint{"makeCheckpoint", "GET /v1/audit/checkpoint", "Make a commitment to all history so far", overseers},
		func(c call, _ *none) (audit.Checkpoint, error) {
			ctx, cancel := c.lasting(wholeTime)
			defer cancel()
			return e.Checkpoint(ctx)
		})
	command(s, endpoint{"verifyHistory", "POST /v1/audit/verify", "Check all history; it is sound if faults is 0", overseers},
		func(c call, _ *none, b verifyBody) (audit.Report, error) {
			ctx, cancel := c.lasting(wholeTime)
			defer cancel()
			return e.Verify(ctx, wfmc.VerifyOptions{Checkpoint: b.Checkpoint})
		})
	command(s, endpoint{"purgeProcesses", "POST /v1/audit/purge", "Delete old closed processes", admins}, s.purge)
	route(s, endpoint{"listHolds", "GET /v1/audit/holds", "List the processes under a legal hold", overseers},
		func(c call, p *Paged) (wfmc.List[uuid.UUID], error) {
			held, err := e.Holds(c)
			if err != nil {
				return wfmc.List[uuid.UUID]{}, err
			}
			return pageOf(held, *p)
		})

	const one = "POST /v1/processes/{id}"
	hold := func(held bool) func(call, uuid.UUID, reasonBody) error {
		return withReason(func(ctx context.Context, id uuid.UUID, by wfmc.By) error { return e.SetHold(ctx, id, held, by) })
	}
	processCommand(s, endpoint{"eraseProcess", one + "/erase", "Erase a closed process's personal data", admins},
		func(c call, id uuid.UUID, b eraseBody) error {
			return e.Erase(c, id, wfmc.EraseOptions{FreeKeys: b.FreeKeys, By: c.by(b.Reason)})
		})
	processCommand(s, endpoint{"holdProcess", one + "/hold", "Keep a process from being erased or purged", admins}, hold(true))
	processCommand(s, endpoint{"unholdProcess", one + "/unhold", "Lift a legal hold", admins}, hold(false))
}

// processAt refuses an event that has yet to happen, whose answer would change.
func (s *server) processAt(c call, id uuid.UUID, seq int64) (p wfmc.Process, err error) {
	event, err := s.engine.History(c, id, wfmc.Page{After: strconv.FormatInt(seq-1, 10), Limit: 1})
	if err != nil {
		return p, err
	} else if len(event.Items) == 0 {
		return p, wfmc.ErrNotFound.Errorf("process %s has no event %d", id, seq)
	}
	return s.engine.ProcessAt(c, id, seq)
}

func (s *server) purge(c call, _ *none, b purgeBody) (out PurgeReply, err error) {
	if b.OlderThan == "" {
		return out, errRequired("older_than")
	}
	age, err := ParseAge(b.OlderThan)
	if err != nil {
		return out, wfmc.ErrInvalidData.Errorf(`field "older_than": %w`, err)
	}
	ctx, cancel := c.lasting(wholeTime)
	defer cancel()
	out.Before, out.DryRun = time.Now().Add(-age).UTC(), b.DryRun
	out.Purged, err = s.engine.Purge(ctx, wfmc.PurgeOptions{Before: out.Before, Definition: b.Definition, DryRun: b.DryRun, By: c.by(b.Reason)})
	return out, err
}

func (s *server) export(c call, p *exportParams) {
	ctx, cancel := c.lasting(wholeTime)
	defer cancel()
	format := cmp.Or(audit.Format(strings.ToLower(p.Format)), audit.JSONLines)
	c.Header().Set("Content-Type", exportTypes[format])
	file := &download{exchange: c.exchange}
	err := s.engine.Export(ctx, file, wfmc.ExportOptions{Filter: p.filter(), Format: format})
	if err == nil {
		return
	} else if !file.begun {
		s.refuse(c.exchange, err)
		return
	}
	// A proxy may hide the broken connection, so the file is spoilt too: the lone
	// quote is a fault in each format.
	c.status = s.problem(c.exchange, err).Status
	_, _ = io.WriteString(file, "\nINCOMPLETE: \"the export failed here\n")
	_ = http.NewResponseController(c.exchange).Flush()
	panic(http.ErrAbortHandler)
}

// download is a reply that goes on for as long as the client takes it.
type download struct {
	exchange *exchange
	begun    bool
}

func (d *download) Write(b []byte) (int, error) {
	d.begun = true
	d.exchange.allowWriting()
	return d.exchange.Write(b)
}
