package wfmc

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/process"
)

// Summary returns a process as a list shows it, without reading its history.
func (e *Engine) Summary(ctx context.Context, id uuid.UUID) (Process, error) {
	info, err := e.info(ctx, id)
	return processOf(info), err
}

// Activity returns one open activity.
func (e *Engine) Activity(ctx context.Context, id uuid.UUID) (Waiting, error) {
	return e.openActivity(ctx, id, ErrNotFound.Errorf("there is no open activity %s", id), func(*process.Execution) error { return nil })
}

// Task returns a task that the user has or may accept. If it was offered to the
// user and is not open to them, the error says why. Any other activity is
// [ErrNotFound], as if it did not exist.
func (e *Engine) Task(ctx context.Context, id uuid.UUID, user Resource) (Waiting, error) {
	unknown := ErrNotFound.Errorf("there is no task %s for %q", id, user.Name)
	return e.openActivity(ctx, id, unknown, func(x *process.Execution) error {
		kind := x.Wait().Kind
		toAnyone := x.Spec().People.Performers == nil && (kind == process.ForPerson || kind == process.ForAssignee)
		toUser := slices.ContainsFunc(x.Offered, func(name string) bool { return name == user.Name || slices.Contains(user.Roles, name) })
		if !toAnyone && !toUser && x.Assignee != user.Name {
			return ErrNotFound
		}
		return x.OpenTo(process.Resource(user))
	})
}

func (e *Engine) openActivity(ctx context.Context, id uuid.UUID, unknown error, allow func(*process.Execution) error) (Waiting, error) {
	var found Waiting
	err := e.request(ctx, id, &request{do: func(t *tree, _ process.Env) error {
		x := t.Find(id)
		if x == nil || x.IsProcess() {
			return ErrNotFound
		}
		found = t.waitingOf(x)
		return allow(x)
	}})
	if errors.Is(err, ErrNotFound) {
		err = unknown
	}
	if err != nil {
		return Waiting{}, err
	}
	return found, nil
}
