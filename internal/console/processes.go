package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"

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
		return []wfmc.Action{wfmc.ActionAbort}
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
