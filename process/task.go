package process

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// Anonymous is the actor of a command that names none. It is no one in
// particular, so the rules about who did a task pass over it.
const Anonymous = "library"

// maxOffer is the size in bytes of a task's performers, which must fit in an index.
const maxOffer = 2000

// Resource is a WfResource: a user, with the roles that the caller vouches for.
type Resource struct {
	Name  string   `json:"name"`
	Roles []string `json:"roles,omitempty"`
}

// isTask reports whether x waits for a person.
func (x *Execution) isTask() bool {
	return x.doing() == definition.Person || !x.IsProcess() && x.choosing()
}

// offerTask works out to whom x goes, if it is a task that has gone to no one yet.
func (t *Tree) offerTask(x *Execution) {
	if !x.isTask() || x.Assignee != "" || x.Offered != nil {
		return
	}
	offered, err := x.performers()
	if err != nil {
		t.incident(x, err.Error())
		return
	}
	if x.Offered = offered; offered != nil {
		t.record(x, audit.ActivityAssignmentChanged).NewResource = strings.Join(offered, ", ")
	}
}

func (x *Execution) performers() (names []string, err error) {
	people := &x.activity.People
	if earlier := x.process.Performed[people.SameAs]; len(earlier) > 0 {
		return slices.Clone(earlier[len(earlier)-1:]), nil
	}
	for _, performer := range people.Performers {
		v, err := performer.Eval(x)
		if err != nil {
			return nil, fmt.Errorf("performer `%s`: %w", performer, err)
		}
		items, isList := v.Items()
		if !isList {
			items = []data.Value{v}
		}
		for _, item := range items {
			if name := strings.ReplaceAll(textOf(item), "\n", " "); !item.IsNull() && name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
			if len(strings.Join(names, "\n")) > maxOffer {
				return nil, fmt.Errorf("the task's performers take more than the limit of %d bytes; use a role", maxOffer)
			}
		}
	}
	if names == nil && people.Performers != nil {
		return nil, fmt.Errorf("performer `%s` names no one", people.Performers[0])
	}
	return names, nil
}

// viewed returns the data that the person who does x may see.
func (x *Execution) viewed() data.Values {
	values, people := x.Context(), &x.activity.People
	if len(people.View)+len(people.Update) > 0 {
		maps.DeleteFunc(values, func(name string, _ data.Value) bool {
			return !slices.Contains(people.View, name) && !slices.Contains(people.Update, name)
		})
	}
	return values
}

// OpenTo returns why the resource may not take or do the task x, or nil.
func (x *Execution) OpenTo(r Resource) error {
	offered := func(name string) bool { return name == r.Name || slices.Contains(r.Roles, name) }
	if x.Assignee == "" && x.Offered != nil && !slices.ContainsFunc(x.Offered, offered) {
		return fault.InvalidResource.Errorf("%s is offered to %s, and not to %q", x, strings.Join(x.Offered, ", "), r.Name)
	}
	if x.Assignee == "" && x.Offered == nil && x.activity.People.Performers != nil {
		return fault.InvalidResource.Errorf("%s is offered to no one; retry or reassign it", x)
	}
	return x.allows(r.Name)
}

func (x *Execution) allows(user string) error {
	if x.Assignee != "" && x.Assignee != user {
		return fault.AlreadyAssigned.Errorf("%s is assigned to %q", x, x.Assignee)
	}
	return x.separates(user)
}

// separates looks at who has done the earlier tasks by now, so that it holds for
// tasks in parallel branches too.
func (x *Execution) separates(user string) error {
	for _, earlier := range x.activity.People.NotSameAs {
		if slices.Contains(x.process.Performed[earlier], user) {
			return fault.InvalidResource.Errorf("%q did activity %q, and so may not do %s", user, earlier, x)
		}
	}
	return nil
}

func (t *Tree) mayComplete(x *Execution, r *Resource, values data.Values) error {
	err := x.allows(t.env.By.Actor)
	if r != nil {
		err = x.OpenTo(*r)
	}
	if people := &x.activity.People; err == nil && len(people.View)+len(people.Update) > 0 {
		for _, name := range sortedNames(values) {
			// A form may send back what it showed.
			if old, _ := x.Lookup(name); !slices.Contains(people.Update, name) && (old != values[name] || !slices.Contains(people.View, name)) {
				return fault.UpdateNotAllowed.Errorf("%s may not set %q; it may set %q", x, name, people.Update)
			}
		}
	}
	return err
}

// performed notes who is completing a task, if another asks.
func (t *Tree) performed(x *Execution) {
	user, p := t.env.By.Actor, x.process
	if !x.activity.Remembered || user == Anonymous || user == audit.Engine {
		return
	}
	if t.touch(p); p.Performed == nil {
		p.Performed = map[string][]string{}
	}
	others := slices.DeleteFunc(p.Performed[x.Activity], func(name string) bool { return name == user })
	p.Performed[x.Activity] = append(others, user)
}

func (t *Tree) task(id uuid.UUID) (*Execution, error) {
	x, err := t.target(id, fault.NotRunning)
	switch {
	case err != nil:
		return nil, err
	case !x.isTask():
		return nil, fault.TransitionNotAllowed.Errorf("%s does not wait for a person", x)
	case x.State == lifecycle.Suspended:
		return nil, fault.CannotAcceptSuspended.Errorf("%s is suspended", x)
	}
	return x, nil
}

func (t *Tree) assign(x *Execution, user string) {
	if x.Assignee == user {
		return
	}
	e := t.record(x, audit.ActivityAssignmentChanged)
	e.OldResource, e.NewResource, x.Assignee = x.Assignee, user, user
	if offer := strings.Join(x.Offered, ", "); e.OldResource == "" {
		e.OldResource = offer
	} else if user == "" {
		e.NewResource = offer
	}
}

// Accept gives a task to one of those it is offered to, and starts it.
type Accept struct {
	ID       uuid.UUID
	Resource Resource
}

func (c Accept) apply(t *Tree) error {
	x, err := t.task(c.ID)
	if err == nil {
		err = x.OpenTo(c.Resource)
	}
	if err == nil {
		t.assign(x, c.Resource.Name)
		t.run(x)
	}
	return err
}

// Release has a task's assignee give it back.
type Release struct {
	ID   uuid.UUID
	User string
}

func (c Release) apply(t *Tree) error {
	x, err := t.task(c.ID)
	if err != nil {
		return err
	}
	if x.Assignee == "" || x.Assignee != c.User {
		return fault.NotAssigned.Errorf("%s is not assigned to %q", x, c.User)
	}
	if t.assign(x, ""); x.State == lifecycle.Running && x.Step == 0 {
		t.move(x, lifecycle.NotStarted)
	}
	return nil
}

// Reassign gives a task to a user, whether or not it was offered to them.
type Reassign struct {
	ID   uuid.UUID
	User string
}

func (c Reassign) apply(t *Tree) error {
	x, err := t.task(c.ID)
	if err == nil {
		err = x.separates(c.User)
	}
	if err == nil {
		t.closeIncident(x)
		t.assign(x, c.User)
	}
	return err
}
