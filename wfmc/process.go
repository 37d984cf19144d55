package wfmc

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// Process is a WfProcess at one moment.
type Process struct {
	ID         uuid.UUID       `json:"id"`
	Definition string          `json:"definition"`
	Version    int             `json:"version"`
	State      lifecycle.State `json:"state"`

	// A root process has a Requester, and a synchronous sub-process a ParentID.
	Requester string    `json:"requester,omitempty"`
	Key       string    `json:"key,omitempty"`
	ParentID  uuid.UUID `json:"parent_id,omitzero"`

	CreatedAt time.Time `json:"created_at"`
	// ChangedAt is the standard's last_state_time.
	ChangedAt time.Time `json:"changed_at"`

	// Context, Result and Activities are left out of lists. Result has the OUT and
	// INOUT parameters, once the process has completed.
	Context    data.Values      `json:"context,omitzero"`
	Result     data.Values      `json:"result,omitzero"`
	Activities []audit.Activity `json:"activities,omitzero"`

	// Erased says that its personal data is gone. It is left out of lists.
	Erased bool `json:"erased,omitempty"`

	// Repeated says that a start found this process by its key.
	Repeated bool `json:"-"`
}

// ValidStates returns the states that the process can go to next.
func (p Process) ValidStates() []lifecycle.State { return process.Lifecycle.Next(p.State) }

func processOf(info sql.ProcessInfo) Process {
	return Process{
		ID: info.ID, Definition: info.Definition, Version: info.Version, State: info.State,
		Requester: info.Requester, Key: info.Key, ParentID: info.ParentID,
		CreatedAt: info.CreatedAt, ChangedAt: info.ChangedAt,
	}
}

// process describes a root that has just started or closed, without a query.
func (t *tree) process() Process {
	p, root := processOf(t.root), t.Root()
	if p.Context = root.Context(); p.Context == nil {
		p.Context = data.Values{}
	}
	if p.State == lifecycle.Completed {
		p.Result = root.Result()
	}
	p.Activities = []audit.Activity{}
	for _, x := range t.Open() {
		if x != root && x.Process() == root && (x.Listed() || x.Incident != "") {
			p.Activities = append(p.Activities, audit.Activity{
				ID: x.ID(), Activity: x.Spec().Shown(), State: x.State, Incident: x.Incident, CreatedAt: t.time, ChangedAt: t.time,
			})
		}
	}
	return p
}

// Process returns a process with its data and all its activities, open and
// closed, oldest first.
func (e *Engine) Process(ctx context.Context, id uuid.UUID) (Process, error) {
	return e.ProcessAt(ctx, id, math.MaxInt64)
}

// ProcessAt returns a process as it was just after the event with that Seq.
func (e *Engine) ProcessAt(ctx context.Context, id uuid.UUID, seq int64) (Process, error) {
	if seq < 1 {
		return Process{}, ErrInvalidData.Errorf("events are numbered from 1, not %d", seq)
	}
	info, events, err := e.history(ctx, id, 0)
	if err != nil {
		return Process{}, err
	}
	replay := audit.Replay{Context: data.Values{}, Activities: []audit.Activity{}}
	for event, err := range events {
		if err != nil {
			return Process{}, err
		}
		if event.Seq > seq {
			break
		}
		replay.Apply(event)
	}
	p := processOf(info)
	p.Erased = replay.Erased
	p.State, p.ChangedAt, p.Requester = replay.State, replay.ChangedAt, replay.Requester
	p.Context, p.Result, p.Activities = replay.Context, replay.Result, replay.Activities
	return p, nil
}

func (e *Engine) info(ctx context.Context, id uuid.UUID) (sql.ProcessInfo, error) {
	info, found, err := e.store.Process(ctx, id)
	return info, e.lookedUp(ctx, id, found, err)
}

// lookedUp returns the error, if any, of a search for one process.
func (e *Engine) lookedUp(ctx context.Context, id uuid.UUID, found bool, err error) error {
	if found || err != nil {
		return unavailable(err)
	}
	if seq, purged, _ := e.store.PurgedBy(ctx, ids.Root(id)); purged {
		return ErrNotFound.Errorf("process %s was purged, as event %s records", id, audit.EventID(audit.System, seq))
	}
	return errNoProcess(id)
}

// Owner returns the requester of the root process that a process, an activity
// or a timer belongs to. It is empty for a root that no requester asked for.
func (e *Engine) Owner(ctx context.Context, id uuid.UUID) (string, error) {
	info, err := e.info(ctx, ids.Root(id))
	if errors.Is(err, ErrNotFound) {
		err = errNoProcess(id)
	}
	return info.Requester, err
}

func errNoProcess(id uuid.UUID) error {
	return ErrNotFound.Errorf("there is no process or activity %s", id)
}

// Filter selects processes. A field that is zero selects all.
type Filter struct {
	Definition string
	Requester  string
	Key        string

	// Root selects one root process and its synchronous sub-processes.
	Root uuid.UUID

	// OnlyRoots leaves synchronous sub-processes out.
	OnlyRoots bool

	// State is a state's name, its first parts ("open") or its last ("aborted").
	State string

	// Since and Before bound the time at which the root process was created.
	Since, Before time.Time
}

func (f Filter) checked() (sql.ProcessFilter, error) {
	checked := sql.ProcessFilter{Definition: f.Definition, Requester: f.Requester, Key: f.Key, Root: ids.Root(f.Root), OnlyRoots: f.OnlyRoots}
	err := cmp.Or(checkText("definition", f.Definition, maxName), checkText("requester", f.Requester, maxName), checkText("key", f.Key, maxName))
	if f.State != "" && err == nil {
		checked.States, err = lifecycle.Match(f.State)
	}
	if !f.Since.IsZero() {
		checked.From = ids.Earliest(f.Since)
	}
	if !f.Before.IsZero() {
		checked.Below = ids.Earliest(f.Before)
	}
	return checked, err
}

// Processes lists the processes that match, newest first.
func (e *Engine) Processes(ctx context.Context, filter Filter, page Page) (List[Process], error) {
	checked, err := filter.checked()
	if err != nil {
		return List[Process]{}, err
	}
	if page.After != "" {
		if checked.Below, err = uuid.Parse(page.After); err != nil {
			return List[Process]{}, page.badCursor()
		}
	}
	infos, err := e.store.Processes(ctx, checked, page.limit()+1)
	return listOf(each(infos, processOf), page, func(p Process) string { return p.ID.String() }), unavailable(err)
}

// CountProcesses counts the processes that match.
func (e *Engine) CountProcesses(ctx context.Context, filter Filter) (int, error) {
	checked, err := filter.checked()
	if err != nil {
		return 0, err
	}
	n, err := e.store.CountProcesses(ctx, checked)
	return n, unavailable(err)
}
