package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

func (v *visit) filter() (wfmc.Filter, error) {
	since, before, err := v.period()
	return wfmc.Filter{
		Definition: v.Field("definition"), Requester: cmp.Or(v.Token.Requester, v.Field("requester")), Key: v.Field("key"),
		State: v.Field("state"), Since: since, Before: before,
	}, err
}

// Actions are those that the visitor may give to a process.
func (v *visit) Actions() []wfmc.Action {
	switch v.Token.Role {
	case wfmc.RoleAdmin:
		return []wfmc.Action{wfmc.ActionSuspend, wfmc.ActionResume, wfmc.ActionTerminate, wfmc.ActionAbort}
	case wfmc.RoleRequester:
		return []wfmc.Action{wfmc.ActionSuspend, wfmc.ActionResume, wfmc.ActionAbort}
	}
	return nil
}

// own finds a process. To a requester, another's does not exist.
func (v *visit) own(text string) (wfmc.Process, error) {
	id, err := parseID(text)
	if err != nil {
		return wfmc.Process{}, err
	}
	if v.Token.Requester != "" {
		if owner, _ := v.engine.Owner(v.ctx, id); owner != v.Token.Requester {
			return wfmc.Process{}, wfmc.ErrNotFound.Errorf("there is no process or activity %s", id)
		}
	}
	return v.engine.Summary(v.ctx, id)
}

type processesPage struct {
	wfmc.List[wfmc.Process]
	Managers []wfmc.Manager
}

func (v *visit) processes() (err error) {
	if p, err := v.own(v.Field("key")); err == nil {
		return v.redirect("/processes/" + p.ID.String())
	}
	var page processesPage
	if page.Managers, err = v.engine.Managers(v.ctx); err != nil {
		return err
	}
	filter, err := v.filter()
	if err == nil {
		page.List, err = v.engine.Processes(v.ctx, filter, v.page())
	}
	if err != nil {
		v.refuse(err)
	}
	return v.show("processes", "Processes", page)
}

type actPage struct {
	Action wfmc.Action
	// Form is sent again with the confirmation.
	Form      url.Values
	Count     int
	Processes []wfmc.Process

	Applied bool
	Done    int
	Failed  []failure
}

type failure struct {
	Process wfmc.Process
	Why     string
}

func (p *actPage) note(process wfmc.Process, err error) {
	if err == nil {
		p.Done++
	} else if len(p.Failed) < 100 {
		p.Failed = append(p.Failed, failure{process, explain(err)})
	}
}

// act asks for a reason and a confirmation, and then gives an action to the chosen
// processes, or to all that matched the filter when it asked.
func (v *visit) act() error {
	page := &actPage{Action: wfmc.Action(v.Field("action")), Form: v.r.PostForm}
	all := v.Field("all") != ""
	if !slices.Contains(v.Actions(), page.Action) || all && !v.Is("admin") {
		return errForbidden.Errorf("the role %s may not do this", v.Token.Role)
	}
	if page.Applied = v.Field("confirmed") != ""; page.Applied && v.Field("reason") == "" {
		page.Applied = false
		v.refuse(wfmc.ErrInvalidData.Errorf("Give a reason."))
	}
	choose := v.actOnChosen
	if all {
		choose = v.actOnAll
	}
	if err := choose(page); err != nil {
		return err
	}
	if page.Applied && page.Done == 1 && len(page.Processes) == 1 && !all {
		return v.redirect("/processes/" + page.Processes[0].ID.String())
	}
	page.Form.Del("confirmed")
	page.Form.Del("reason")
	return v.show("act", "Processes", page)
}

func (v *visit) actOnChosen(page *actPage) error {
	for _, id := range page.Form["id"] {
		p, err := v.own(id)
		if err != nil {
			return err
		}
		page.Processes = append(page.Processes, p)
	}
	if page.Count = len(page.Processes); page.Count == 0 {
		return wfmc.ErrInvalidData.Errorf("No process is selected.")
	}
	command := map[wfmc.Action]func(context.Context, uuid.UUID, wfmc.By) error{
		wfmc.ActionSuspend: v.engine.Suspend, wfmc.ActionResume: v.engine.Resume, wfmc.ActionTerminate: v.engine.Terminate, wfmc.ActionAbort: v.engine.Abort,
	}[page.Action]
	for _, p := range slices.Backward(page.Processes) {
		if page.Applied {
			page.note(p, command(v.ctx, p.ID, v.by()))
		}
	}
	return nil
}

func (v *visit) actOnAll(page *actPage) error {
	filter, err := v.filter()
	if err != nil {
		return err
	}
	if now := time.Now(); filter.Before.IsZero() || filter.Before.After(now) {
		filter.Before = now.Add(time.Millisecond)
	}
	page.Form.Set("before", filter.Before.UTC().Format(time.RFC3339Nano))
	bulk := wfmc.Bulk{Action: page.Action, Filter: filter, By: v.by()}
	if page.Count, err = v.engine.CountProcesses(v.ctx, bulk.Selection()); err != nil || !page.Applied {
		sample, sampleErr := v.engine.Processes(v.ctx, bulk.Selection(), wfmc.Page{Limit: 10})
		page.Processes = sample.Items
		return cmp.Or(err, sampleErr)
	}
	for outcome, err := range v.engine.Bulk(v.r.Context(), bulk) {
		if err != nil {
			return err
		}
		page.note(outcome.Process, outcome.Err)
	}
	return nil
}

// Bounds on what one process's page lists.
const (
	mostEvents = 200
	mostRows   = 50
)

type processPage struct {
	wfmc.Process
	Name               string
	Diagrams           []diagram
	Waiting, Incidents []wfmc.Waiting
	MoreWaiting        int
	Children           []wfmc.Process
	// Origin is the process that spawned this one.
	Origin      uuid.UUID
	Timeline    []audit.Event
	Hidden      int
	Undelivered int
	LastError   string

	graph *definition.Process
}

// NameOf returns what a reader knows an activity by: its id may be a GUID.
func (p processPage) NameOf(id string) string {
	if a := p.graph.Activity(id); a != nil {
		return cmp.Or(a.Name, id)
	}
	return cmp.Or(id, "process")
}

// Allows reports whether an action makes sense in the process's state.
func (p processPage) Allows(action wfmc.Action) bool {
	needs := map[wfmc.Action]lifecycle.State{wfmc.ActionSuspend: lifecycle.Running, wfmc.ActionResume: lifecycle.Suspended}
	return !p.State.Closed() && cmp.Or(needs[action], p.State) == p.State
}

func (v *visit) process() error {
	summary, err := v.own(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	var page processPage
	id := summary.ID
	manager, err := v.engine.Manager(v.ctx, summary.Definition, summary.Version)
	if err != nil {
		return err
	}
	if page.Process, err = v.engine.Process(v.ctx, id); err != nil {
		return err
	}
	course := newCourse()
	for next := (wfmc.Page{Limit: 10_000}); ; {
		list, err := v.engine.History(v.ctx, id, next)
		if err != nil {
			return err
		}
		for _, event := range list.Items {
			course.apply(&event)
			page.note(event, v.Field("steps") != "")
		}
		if next.After = list.Next; list.Next == "" {
			break
		}
	}
	slices.Reverse(page.Timeline)
	page.Hidden += max(len(page.Timeline)-mostEvents, 0)
	page.Timeline = page.Timeline[:min(len(page.Timeline), mostEvents)]
	page.graph = manager.Graph
	page.Name, page.Diagrams = cmp.Or(manager.Name, manager.ID), diagramsOf(manager.Graph, course)
	if err := v.addSurroundings(&page); err != nil {
		return err
	}
	return v.show("process", page.Name, page)
}

// note leaves out, unless all are wanted, the engine's own comings and goings.
func (p *processPage) note(e audit.Event, all bool) {
	if e.Type == audit.ProcessCreated && p.ParentID == uuid.Nil && e.Origin != uuid.Nil {
		p.Origin = e.Origin
	}
	routine := e.Type == audit.OperatorStateChanged || e.Type == audit.ActivityContextChanged || e.NewState == lifecycle.NotStarted && e.OldState == "" ||
		e.Activity != "" && e.Actor == audit.Engine && e.NewState == lifecycle.Running
	if all || !routine {
		p.Timeline = append(p.Timeline, e)
	} else {
		p.Hidden++
	}
}

func (v *visit) addSurroundings(page *processPage) error {
	waiting, err := v.engine.Waiting(v.ctx, page.ID)
	if err != nil {
		return err
	}
	for _, w := range waiting {
		switch {
		case w.Incident != "" && len(page.Incidents) < mostRows:
			page.Incidents = append(page.Incidents, w)
		case w.Incident == "" && len(page.Waiting) < mostRows:
			page.Waiting = append(page.Waiting, w)
		default:
			page.MoreWaiting++
		}
	}
	family, err := v.engine.Processes(v.ctx, wfmc.Filter{Root: page.ID}, wfmc.Page{Limit: 500})
	if err != nil {
		return err
	}
	page.Children = slices.DeleteFunc(family.Items, func(p wfmc.Process) bool { return p.ParentID != page.ID })
	page.Children = page.Children[:min(len(page.Children), mostRows)]
	page.Undelivered, page.LastError, err = v.engine.Undelivered(v.ctx, page.ID)
	return err
}

// resolve retries or skips an activity.
func (v *visit) resolve() error {
	id, err := parseID(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	w, err := v.engine.Activity(v.ctx, id)
	switch action := v.r.PathValue("action"); {
	case err != nil:
	case action == "retry":
		err = v.engine.Retry(v.ctx, id, v.by())
	case action == "skip":
		err = v.engine.Skip(v.ctx, id, v.Field("choice"), v.by())
	default:
		err = wfmc.ErrNotFound.Errorf("there is no such page")
	}
	if err != nil {
		return err
	}
	return v.redirect("/processes/" + w.ProcessID.String())
}
