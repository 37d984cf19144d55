// Package audit owns WfEventAudit: what an event says, how a process's events
// are chained by hash, and how they are stored.
package audit

import (
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/lifecycle"
)

// Type says what an event records.
type Type string

// The standard's event types.
const (
	ProcessCreated            Type = "processCreated"
	ProcessStateChanged       Type = "processStateChanged"
	ProcessContextChanged     Type = "processContextChanged"
	ActivityStateChanged      Type = "activityStateChanged"
	ActivityContextChanged    Type = "activityContextChanged"
	ActivityResultChanged     Type = "activityResultChanged"
	ActivityAssignmentChanged Type = "activityAssignmentChanged"
)

// Event types for what the standard leaves to the engine.
const (
	ProcessRequesterChanged Type = "processRequesterChanged"
	ActivityAttemptStarted  Type = "activityAttemptStarted"
	ActivityAttemptFailed   Type = "activityAttemptFailed"
	IncidentOpened          Type = "incidentOpened"
	IncidentClosed          Type = "incidentClosed"
	BranchEnded             Type = "branchEnded"

	// LoopStateChanged is about a whole loop; each pass is an activity.
	LoopStateChanged Type = "loopStateChanged"
	// OperatorStateChanged is about what a reader added for an operator, such as WHEN.
	OperatorStateChanged Type = "operatorStateChanged"
	// Triggered says that a timer fired or a message or signal came.
	Triggered Type = "triggered"
	// Overdue says that a process or an activity has passed its limit.
	Overdue    Type = "overdue"
	TimerMoved Type = "timerMoved"
)

// Event types for what is done to history, and to the engine itself.
const (
	ProcessErased Type = "processErased"

	// These are in the history of [System].
	ProcessesPurged     Type = "processesPurged"
	HoldChanged         Type = "holdChanged"
	KeysFreed           Type = "keysFreed"
	DefinitionDeployed  Type = "definitionDeployed"
	ManagerStateChanged Type = "managerStateChanged"
	RequesterChanged    Type = "requesterChanged"
	TokenCreated        Type = "tokenCreated"
	TokenRevoked        Type = "tokenRevoked"
	BulkActionGiven     Type = "bulkActionGiven"
)

// System is the process id under which the engine keeps its own history.
var System = uuid.UUID{6: 0x70, 8: 0x80}

// Types lists the event types. History stores a type as its place here,
// counted from one, so new types go at the end and into the events view.
var Types = []Type{
	ProcessCreated, ProcessStateChanged, ProcessContextChanged,
	ActivityStateChanged, ActivityContextChanged, ActivityResultChanged, ActivityAssignmentChanged,
	ProcessRequesterChanged, ActivityAttemptStarted, ActivityAttemptFailed,
	IncidentOpened, IncidentClosed, BranchEnded,
	LoopStateChanged, Triggered, Overdue, TimerMoved,
	ProcessErased, ProcessesPurged, HoldChanged, DefinitionDeployed, ManagerStateChanged,
	RequesterChanged, TokenCreated, TokenRevoked, BulkActionGiven, OperatorStateChanged, KeysFreed,
}

// Engine is the actor of what follows from a definition and not from a command.
const Engine = "engine"

// Event is one entry in a process's history. Fields that do not apply are zero.
type Event struct {
	// ID is the same at every delivery of the event.
	ID string `json:"id"`
	// Seq counts a process's events from one, without gaps.
	Seq       int64     `json:"seq"`
	Type      Type      `json:"type"`
	Time      time.Time `json:"time"`
	ProcessID uuid.UUID `json:"process_id"`
	Actor     string    `json:"actor"`

	// Activity is the id in the definition, and ActivityID that of the instance.
	Activity   string    `json:"activity,omitempty"`
	ActivityID uuid.UUID `json:"activity_id,omitzero"`

	OldState lifecycle.State `json:"old_state,omitempty"`
	NewState lifecycle.State `json:"new_state,omitempty"`

	// A resource is who an activity is assigned to, or a process's requester.
	OldResource string `json:"old_resource,omitempty"`
	NewResource string `json:"new_resource,omitempty"`

	Attempt   int    `json:"attempt,omitempty"`
	Exception string `json:"exception,omitempty"`

	// Transitions names those that a closing activity took, if it had several.
	Transitions []string `json:"transitions,omitempty"`

	// Origin is, for a created sub-process, the activity that requested it; and
	// for an incident passed on to a root process, the sub-process that has it.
	Origin uuid.UUID `json:"origin,omitzero"`

	Subject
	Details

	// Hash covers this event and all before it. Only a commit's last event has its
	// hash stored, so the others have one only in an export.
	Hash Hash `json:"hash,omitzero"`
}

// Subject says which process an event is about. It is stored, and hashed, with
// the ProcessCreated event only, and copied to the others when they are read.
type Subject struct {
	Definition string `json:"definition,omitempty"`
	Version    int    `json:"version,omitempty"`
	Key        string `json:"key,omitempty"`
}

// Details is the part of an event that may hold personal data. The chain
// covers it through a salted digest, so that it can be erased by itself.
type Details struct {
	Reason  string      `json:"reason,omitempty"`
	Message string      `json:"message,omitempty"`
	OldData data.Values `json:"old_data,omitempty"`
	NewData data.Values `json:"new_data,omitempty"`

	// Result is not nil, though it may be empty, when a process completes.
	Result data.Values `json:"result,omitzero"`

	Salt string `json:"salt,omitempty"`

	// Erased is the digest of details that are gone, with the salt that would let
	// anyone guess them.
	Erased Hash `json:"erased,omitzero"`
}

// EventID returns the id of a process's event with the given sequence number.
func EventID(process uuid.UUID, seq int64) string {
	return process.String() + "_" + strconv.FormatInt(seq, 10)
}

// ParseEventID is the inverse of [EventID].
func ParseEventID(id string) (process uuid.UUID, seq int64, ok bool) {
	left, right, _ := strings.Cut(id, "_")
	process, err := uuid.Parse(left)
	if err != nil {
		return process, 0, false
	}
	seq, err = strconv.ParseInt(right, 10, 64)
	return process, seq, err == nil
}

// Notifies reports whether a root process's requester is told of e: every
// change of state but creation and start, and every new incident.
func (e *Event) Notifies() bool {
	if e.Type == ProcessStateChanged {
		return e.NewState.Closed() || e.NewState == lifecycle.Suspended || e.OldState == lifecycle.Suspended
	}
	return e.Type == IncidentOpened
}
