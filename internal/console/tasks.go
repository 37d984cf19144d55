package console

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/wfmc"
)

func (v *visit) user() wfmc.Resource { return wfmc.Resource{Name: v.Token.Name, Roles: v.Token.Roles} }

func (v *visit) tasks() (err error) {
	var list wfmc.List[wfmc.Waiting]
	if v.Is("admin") {
		list, err = v.engine.Tasks(v.ctx, "", v.page())
	} else {
		list, err = v.engine.WorkList(v.ctx, v.user(), v.page())
	}
	if err != nil {
		return err
	}
	return v.show("tasks", "Tasks", list)
}

type taskPage struct {
	wfmc.Waiting
	Description string
	Form        []input
	// Shown is what the person may see and not set.
	Shown data.Values

	// split is the activity that chooses the way on as soon as the task is done, if any.
	split *definition.Activity
}

// input is a field of a task's form.
type input struct {
	definition.Field
	// Was is what the form showed at first: a field that is left alone sets nothing.
	Value, Was string
	Options    []string
	Fault      string
}

// Multiline reports whether the field takes JSON, or text that has line breaks.
func (in input) Multiline() bool {
	return in.Type.Kind == data.Record || in.Type.Kind == data.Array || strings.Contains(in.Value, "\n")
}

func (v *visit) loadTask() (page taskPage, err error) {
	id, err := parseID(v.r.PathValue("id"))
	if err != nil {
		return page, err
	}
	if v.Is("admin") {
		page.Waiting, err = v.engine.Activity(v.ctx, id)
	} else {
		page.Waiting, err = v.engine.Task(v.ctx, id, v.user())
	}
	if err != nil {
		return page, err
	}
	p, err := v.engine.Summary(v.ctx, page.ProcessID)
	if err != nil {
		return page, err
	}
	manager, err := v.engine.Manager(v.ctx, p.Definition, p.Version)
	if err != nil {
		return page, err
	}
	fields := page.Outputs
	if a := manager.Graph.Activity(page.Activity); a != nil {
		if page.Step == len(a.Steps)-1 && a.Loop == nil {
			page.split = splitAfter(a)
		}
		// A task that declares nothing may set any variable.
		if page.Description = a.Description; fields == nil && len(a.People.View) == 0 && len(a.Steps) > 0 {
			fields = manager.Graph.Fields
		}
	}
	page.Shown = maps.Clone(page.Inputs)
	for _, field := range fields {
		page.Form = append(page.Form, inputOf(field, page.Inputs[field.Name]))
		delete(page.Shown, field.Name)
	}
	return page, nil
}

func splitAfter(task *definition.Activity) *definition.Activity {
	if len(task.Outgoing) == 1 && task.Outgoing[0].Condition == nil {
		if next := task.Outgoing[0].Target; len(next.Steps) == 0 && (len(next.Incoming) == 1 || next.Join == definition.JoinEach) {
			return next
		}
	}
	return task
}

// lacking returns the variable, if any, for want of which the result would end in an incident.
func (page *taskPage) lacking(result data.Values) string {
	if page.split == nil {
		return ""
	}
	known := data.Values{}
	maps.Copy(known, page.Inputs)
	maps.Copy(known, result)
	for _, t := range page.split.Outgoing {
		if t.Condition == nil {
			continue
		}
		holds, err := t.Condition.Test(known)
		if unset, ok := errors.AsType[*expression.UnsetError](err); ok {
			return unset.Name
		} else if holds && page.split.Split == definition.SplitFirst {
			break
		}
	}
	return ""
}

func inputOf(field definition.Field, now data.Value) input {
	in := input{Field: field, Options: field.Type.Values}
	if text, ok := now.Text(); ok {
		in.Value = text
	} else if !now.IsNull() {
		in.Value = now.String()
	}
	if in.Was = in.Value; field.Type.Kind == data.Boolean {
		in.Options = []string{"true", "false"}
	}
	return in
}

func (v *visit) task() error {
	page, err := v.loadTask()
	if err != nil {
		return err
	}
	return v.show("task", cmp.Or(page.Name, page.Activity), page)
}

func (v *visit) doTask() error {
	page, err := v.loadTask()
	if err != nil {
		return err
	}
	id, next := page.ActivityID, "/tasks"
	switch v.Field("action") {
	case "claim":
		if next += "/" + id.String(); v.Is("admin") {
			err = v.engine.Reassign(v.ctx, id, v.Token.Name, v.by())
		} else {
			err = v.engine.Accept(v.ctx, id, v.user())
		}
	case "release":
		holder := v.Token.Name
		if v.Is("admin") {
			holder = page.Assignee
		}
		err = v.engine.Release(v.ctx, id, holder, v.by())
	default:
		err = v.complete(&page)
	}
	if err == nil {
		return v.redirect(next)
	}
	v.refuse(err)
	return v.show("task", cmp.Or(page.Name, page.Activity), page)
}

// complete leaves what was typed in the page, to be shown again if it is refused.
func (v *visit) complete(page *taskPage) (err error) {
	result := data.Values{}
	for i := range page.Form {
		in := &page.Form[i]
		typed := func(prefix string) string { return strings.ReplaceAll(v.r.PostFormValue(prefix+in.Name), "\r\n", "\n") }
		if in.Value, in.Was = typed("field."), typed("was."); in.Value == in.Was {
			continue
		}
		value, parseErr := in.Type.Parse(in.Value)
		if in.Type.Kind == data.String {
			value, parseErr = data.Text(in.Value), data.CheckText(in.Value)
		} else if strings.TrimSpace(in.Value) == "" {
			value, parseErr = data.Null, nil
		}
		if result[in.Name] = value; parseErr != nil {
			in.Fault, err = parseErr.Error(), wfmc.ErrInvalidData.Errorf("Correct the marked fields.")
		}
	}
	lacking := page.lacking(result)
	if i := slices.IndexFunc(page.Form, func(in input) bool { return in.Name == lacking }); i >= 0 && err == nil {
		page.Form[i].Fault, err = "give a value: the way on depends on it", wfmc.ErrInvalidData.Errorf("Correct the marked fields.")
	}
	if choice := v.Field("choice"); choice != "" {
		result[process.ChoiceName] = data.Text(choice)
	}
	switch by := v.by(); {
	case err != nil:
		return err
	case v.Is("admin"):
		by.Override = true
		return v.engine.Complete(v.ctx, page.ActivityID, result, by)
	}
	return v.engine.CompleteAs(v.ctx, page.ActivityID, result, v.user())
}
