package wfmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// Resource is a WfResource: a user, with the roles that you vouch for. A task is
// offered to the user if its performer is the user's name or one of the roles.
type Resource struct {
	Name  string
	Roles []string
}

func (r Resource) by() By { return By{Actor: r.Name} }

// WorkList returns the tasks that a user has or may accept, oldest first. A page
// may be short, or empty, and still have a next one.
func (e *Engine) WorkList(ctx context.Context, user Resource, page Page) (List[Waiting], error) {
	if err := checkName("user", user.Name); err != nil {
		return List[Waiting]{}, err
	}
	queues, err := e.store.Queues(ctx, process.ForPerson)
	if err != nil {
		return List[Waiting]{}, unavailable(err)
	}
	mine := func(name string) bool { return name == "" || name == user.Name || slices.Contains(user.Roles, name) }
	queues = slices.DeleteFunc(queues, func(q sql.Queue) bool { return !slices.ContainsFunc(strings.Split(q.Name, "\n"), mine) })
	queues = append(queues, sql.Queue{Kind: process.ForAssignee, Name: user.Name})
	return e.queued(ctx, queues, "", page, func(x *process.Execution) bool { return x.OpenTo(process.Resource(user)) == nil })
}

// Tasks lists all that waits for a person, oldest first. A requester that is not
// empty allows only its own performers' tasks.
func (e *Engine) Tasks(ctx context.Context, requester string, page Page) (List[Waiting], error) {
	offered, err := e.store.Queues(ctx, process.ForPerson)
	assigned, assignedErr := e.store.Queues(ctx, process.ForAssignee)
	if err = cmp.Or(err, assignedErr); err != nil {
		return List[Waiting]{}, unavailable(err)
	}
	return e.queued(ctx, append(offered, assigned...), requester, page, nil)
}

// Incidents lists the activities that have an incident, as [Engine.Tasks] does.
func (e *Engine) Incidents(ctx context.Context, requester string, page Page) (List[Waiting], error) {
	return e.queued(ctx, []sql.Queue{{Kind: process.ForIncident}}, requester, page, nil)
}

// queued describes a page of the queues' rows, leaving out those that have moved
// on since, or that a keep which is not nil turns down.
func (e *Engine) queued(ctx context.Context, queues []sql.Queue, requester string, page Page, keep func(*process.Execution) bool) (List[Waiting], error) {
	after, err := parseRowCursor(page)
	if err = cmp.Or(err, checkText("requester", requester, maxName)); err != nil {
		return List[Waiting]{}, err
	}
	rows, err := e.store.Waits(ctx, queues, requester, after, page.limit()+1)
	if err != nil {
		return List[Waiting]{}, unavailable(err)
	}
	listed := listOf(rows, page, func(row sql.WaitRow) string { return fmt.Sprintf("%d_%s", row.Due.UnixMicro(), row.ID) })
	places := map[uuid.UUID][]int{}
	for i, row := range listed.Items {
		places[ids.Root(row.ID)] = append(places[ids.Root(row.ID)], i)
	}
	items, group := make([]Waiting, len(listed.Items)), e.group()
	for root, own := range places {
		group.Go(func() error {
			err := e.request(ctx, root, &request{do: func(t *tree, _ process.Env) error {
				for _, i := range own {
					items[i] = Waiting{}
					if x := t.Find(rows[i].ID); x != nil && x.Wait().Kind == rows[i].Kind && (keep == nil || keep(x)) {
						items[i] = t.waitingOf(x)
					}
				}
				return nil
			}})
			if errors.Is(err, ErrNotFound) || errors.Is(err, process.ErrDamaged) {
				e.node.warn(ctx, "a process is left out of a list", err)
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return List[Waiting]{}, err
	}
	return List[Waiting]{Items: slices.DeleteFunc(items, func(w Waiting) bool { return w.ActivityID == uuid.Nil }), Next: listed.Next}, nil
}

func parseRowCursor(page Page) (after sql.WaitRow, err error) {
	micro, id, _ := strings.Cut(page.After, "_")
	due, err := Page{After: micro}.number(0)
	if err == nil && page.After != "" {
		after.ID, err = uuid.Parse(id)
	}
	if after.Due = time.UnixMicro(due); err != nil || due < 0 || after.Due.After(sql.Never) {
		return after, page.badCursor()
	}
	return after, nil
}

// Accept claims a task for a user. Of several who try at once, one wins and the
// others get [ErrAlreadyAssigned].
func (e *Engine) Accept(ctx context.Context, task uuid.UUID, user Resource) error {
	return e.userCommand(ctx, task, user.Name, user.by(), process.Accept{ID: task, Resource: process.Resource(user)})
}

// Release gives a task back to those it was offered to. The user must have it.
func (e *Engine) Release(ctx context.Context, task uuid.UUID, user string, by By) error {
	by.Actor = cmp.Or(by.Actor, user)
	return e.userCommand(ctx, task, user, by, process.Release{ID: task, User: user})
}

// Reassign gives a task to a user, whether or not it was offered to them.
func (e *Engine) Reassign(ctx context.Context, task uuid.UUID, user string, by By) error {
	return e.userCommand(ctx, task, user, by, process.Reassign{ID: task, User: user})
}

// CompleteAs is [Engine.Complete] for a task that is on the user's work list.
func (e *Engine) CompleteAs(ctx context.Context, task uuid.UUID, result any, user Resource) error {
	values, err := valuesOf("result", result)
	if err != nil {
		return err
	}
	resource := process.Resource(user)
	return e.userCommand(ctx, task, user.Name, user.by(), process.Complete{ID: task, Result: values, Resource: &resource})
}

func (e *Engine) userCommand(ctx context.Context, task uuid.UUID, user string, by By, cmd process.Command) error {
	if err := checkName("user", user); err != nil {
		return err
	}
	return e.command(ctx, task, by, cmd)
}
