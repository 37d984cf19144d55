package integration

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/wfmc-go/engine/wfmc"
)

const byClerk = manual + `<Performers><Performer>clerk</Performer></Performers>`

func clerk(name string) wfmc.Resource { return wfmc.Resource{Name: name, Roles: []string{"clerk"}} }

func (w *world) workList(user wfmc.Resource) (tasks []wfmc.Waiting) {
	for page := (wfmc.Page{Limit: 2}); ; {
		list := must(w.WorkList(w.ctx, user, page))
		if tasks, page.After = append(tasks, list.Items...), list.Next; list.Next == "" {
			return tasks
		}
	}
}

func TestOneClerkWinsATaskAndCanGiveItBack(t *testing.T) {
	w := newWorld(t, nothing)
	other := w.another()
	w.deploy(flow("p", "", node("check", byClerk)))
	for range 5 {
		w.start("p", nil)
	}
	guest := wfmc.Resource{Name: "guest"}
	equal(t, "a clerk's tasks", len(w.workList(clerk("a"))), 5)
	equal(t, "a guest's tasks", len(w.workList(guest)), 0)
	task := w.workList(clerk("a"))[0]
	w.refused(w.Accept(w.ctx, task.ActivityID, guest), wfmc.ErrInvalidResource, "clerk")

	var wins atomic.Int64
	together(20, func(i int) {
		switch err := []*world{w, other}[i%2].Accept(w.ctx, task.ActivityID, clerk(fmt.Sprint("clerk", i))); {
		case err == nil:
			wins.Add(1)
		case !errors.Is(err, wfmc.ErrAlreadyAssigned):
			t.Error(err)
		}
	})
	equal(t, "winners", wins.Load(), 1)
	winner := w.waiting(task.ProcessID, "check", "").Assignee
	equal(t, "the winner's tasks", len(w.workList(clerk(winner))), 5)
	equal(t, "another's tasks", len(w.workList(clerk("a"))), 4)
	w.refused(w.CompleteAs(w.ctx, task.ActivityID, nil, clerk("a")), wfmc.ErrAlreadyAssigned, winner)
	w.refused(w.Release(w.ctx, task.ActivityID, "a", wfmc.By{}), wfmc.ErrNotAssigned)

	w.ok(w.Release(w.ctx, task.ActivityID, winner, wfmc.By{}))
	w.ok(w.Reassign(w.ctx, task.ActivityID, "guest", admin))
	equal(t, "all tasks", len(must(w.Tasks(w.ctx, "erp", wfmc.Page{})).Items), 5)
	w.ok(w.CompleteAs(w.ctx, w.workList(guest)[0].ActivityID, nil, guest))
	w.result(task.ProcessID)
}

func TestATaskIsKeptFromWhoDidAnEarlierOne(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(flow("p", "enter>approve", node("enter", byClerk), node("approve", byClerk, attribute("DoNotAssignToPerformerOfActivity", "enter"))))
	id := w.start("p", nil)
	w.ok(w.CompleteAs(w.ctx, w.waiting(id, "enter", "").ActivityID, nil, clerk("a")))
	approve := w.waiting(id, "approve", "").ActivityID
	equal(t, "the first clerk's tasks", len(w.workList(clerk("a"))), 0)
	w.refused(w.Accept(w.ctx, approve, clerk("a")), wfmc.ErrInvalidResource, "enter")
	w.refused(w.Reassign(w.ctx, approve, "a", admin), wfmc.ErrInvalidResource)
	w.refused(w.Complete(w.ctx, approve, nil, wfmc.By{Actor: "a"}), wfmc.ErrInvalidResource)
	w.ok(w.CompleteAs(w.ctx, approve, nil, clerk("b")))
}
