package audit

import (
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/lifecycle"
)

// Replay is a process as its events tell it. The zero Replay has seen none.
type Replay struct {
	State      lifecycle.State
	ChangedAt  time.Time
	Requester  string
	Context    data.Values
	Result     data.Values
	Activities []Activity
	Erased     bool

	index map[uuid.UUID]int
	loops map[uuid.UUID]lifecycle.State
}

// Activity is one instance of an activity.
type Activity struct {
	ID uuid.UUID `json:"id"`
	// Activity is the id in the definition.
	Activity  string          `json:"activity"`
	State     lifecycle.State `json:"state"`
	CreatedAt time.Time       `json:"created_at"`
	ChangedAt time.Time       `json:"changed_at"`
	Result    data.Values     `json:"result,omitempty"`
	// Assignee is who has the task, or those to whom it is offered.
	Assignee string `json:"assignee,omitempty"`
	// Incident says what went wrong, until the incident closes.
	Incident string `json:"incident,omitempty"`
}

// Apply takes in the process's next event.
func (r *Replay) Apply(e *Event) {
	r.Erased = r.Erased || e.Type == ProcessErased || e.Erased != Hash{}
	switch e.Type {
	case ProcessCreated:
		r.State, r.ChangedAt, r.Requester = lifecycle.NotStarted, e.Time, e.NewResource
	case ProcessRequesterChanged:
		r.Requester = e.NewResource
	case ProcessStateChanged:
		r.State, r.ChangedAt, r.Result = e.NewState, e.Time, e.Result
	case ProcessContextChanged:
		r.Context = merged(r.Context, e.NewData)
	case ActivityStateChanged:
		a := r.activity(e)
		a.State, a.ChangedAt = e.NewState, e.Time
	case ActivityAssignmentChanged:
		r.activity(e).Assignee = e.NewResource
	case LoopStateChanged, OperatorStateChanged:
		r.loop(e)
	case ActivityResultChanged:
		a := r.activity(e)
		a.Result = merged(a.Result, e.NewData)
	case IncidentOpened, IncidentClosed:
		if e.Origin == uuid.Nil {
			r.activity(e).Incident = e.Message
		}
	}
}

// loop keeps the state of a whole loop or an operator. It is listed among the
// activities only once something happens to it, such as an incident.
func (r *Replay) loop(e *Event) {
	if i, listed := r.index[e.ActivityID]; listed {
		r.Activities[i].State, r.Activities[i].ChangedAt = e.NewState, e.Time
		return
	}
	if r.loops == nil {
		r.loops = map[uuid.UUID]lifecycle.State{}
	}
	r.loops[e.ActivityID] = e.NewState
}

func (r *Replay) activity(e *Event) *Activity {
	i, known := r.index[e.ActivityID]
	if !known {
		if r.index == nil {
			r.index = map[uuid.UUID]int{}
		}
		i, r.index[e.ActivityID] = len(r.Activities), len(r.Activities)
		r.Activities = append(r.Activities, Activity{ID: e.ActivityID, Activity: e.Activity, State: r.loops[e.ActivityID], CreatedAt: e.Time, ChangedAt: e.Time})
	}
	return &r.Activities[i]
}

func merged(into, values data.Values) data.Values {
	if into == nil {
		into = data.Values{}
	}
	maps.Copy(into, values)
	return into
}
