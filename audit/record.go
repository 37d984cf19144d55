package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
)

// Record is the events of one process in one commit: a row of history.
type Record struct {
	ProcessID uuid.UUID
	Time      time.Time

	// Head is the end of the chain after these events.
	Head Head

	// Events is a JSON array of entry.
	Events []byte
}

// entry is the stored form of an event, which the events view reads too. It is
// terse because its size sets how much the database writes for each step.
type entry struct {
	Type     int    `json:"t"`
	Actor    string `json:"by,omitempty"`
	Number   uint32 `json:"i,omitempty"`
	Activity string `json:"a,omitempty"`
	OldState int    `json:"o,omitempty"`
	NewState int    `json:"s,omitempty"`
	Attempt  int    `json:"try,omitempty"`
	rare
}

type rare struct {
	OldResource string    `json:"from,omitempty"`
	NewResource string    `json:"to,omitempty"`
	Exception   string    `json:"exception,omitempty"`
	Transitions []string  `json:"via,omitempty"`
	Origin      uuid.UUID `json:"origin,omitzero"`
	Created     *Subject  `json:"of,omitempty"`
	Details     *Details  `json:"d,omitempty"`
}

// NewRecord seals events onto the chain that ends at head, and encodes them.
func NewRecord(process uuid.UUID, now time.Time, head Head, events []Event) (Record, error) {
	for i := range events {
		events[i].ProcessID, events[i].Time = process, now
		head.Seal(&events[i])
	}
	encoded, err := encode(events)
	return Record{ProcessID: process, Time: now, Head: head, Events: encoded}, err
}

// Blank encodes a record's events again, with digests in place of their details.
func Blank(events []Event) ([]byte, error) {
	for i := range events {
		events[i].Details, events[i].Key = Details{Erased: events[i].digest()}, ""
	}
	return encode(events)
}

func encode(events []Event) (out []byte, err error) {
	out = append(make([]byte, 0, 48*len(events)+2), '[')
	for i := range events {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendEntry(out, &events[i]); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

// appendEntry writes the fields of every step by hand, to spare them the
// cost of reflection, and leaves the rare ones to encoding/json.
func appendEntry(out []byte, e *Event) ([]byte, error) {
	number := func(key string, n int) {
		if n != 0 {
			out = strconv.AppendInt(append(out, key...), int64(n), 10)
		}
	}
	number(`{"t":`, slices.Index(Types, e.Type)+1)
	number(`,"i":`, int(ids.Number(e.ActivityID)))
	if e.Activity != "" {
		out = data.AppendString(append(out, `,"a":`...), e.Activity)
	}
	number(`,"o":`, slices.Index(lifecycle.States[:], e.OldState)+1)
	number(`,"s":`, slices.Index(lifecycle.States[:], e.NewState)+1)
	if e.Actor != Engine {
		out = data.AppendString(append(out, `,"by":`...), e.Actor)
	}
	number(`,"try":`, e.Attempt)
	detailed := e.personal() || e.Erased != Hash{}
	if e.OldResource+e.NewResource+e.Exception == "" && len(e.Transitions) == 0 && e.Origin == uuid.Nil && !e.ownsSubject() && !detailed {
		return append(out, '}'), nil
	}
	rest := rare{OldResource: e.OldResource, NewResource: e.NewResource, Exception: e.Exception, Transitions: e.Transitions, Origin: e.Origin}
	if e.ownsSubject() {
		rest.Created = &e.Subject
	}
	if detailed {
		rest.Details = &e.Details
	}
	buffer, brace := bytes.NewBuffer(out), len(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(rest); err != nil {
		return nil, err
	}
	out = buffer.Bytes()
	out[brace] = ','
	return bytes.TrimSpace(out), nil
}

// Decode returns the record's events. Only the last has its hash; a [Chain]
// gives the others.
func (r Record) Decode() ([]Event, error) {
	var entries []entry
	if err := json.Unmarshal(r.Events, &entries); err != nil {
		return nil, fmt.Errorf("history of process %s is damaged: %w", r.ProcessID, err)
	}
	events := make([]Event, len(entries))
	for i, stored := range entries {
		e := &events[i]
		*e = Event{
			Seq:         r.Head.Seq - int64(len(entries)-1-i),
			Type:        nth(Types, stored.Type),
			Time:        r.Time.UTC(),
			ProcessID:   r.ProcessID,
			Actor:       stored.Actor,
			Activity:    stored.Activity,
			OldState:    nth(lifecycle.States[:], stored.OldState),
			NewState:    nth(lifecycle.States[:], stored.NewState),
			OldResource: stored.OldResource,
			NewResource: stored.NewResource,
			Attempt:     stored.Attempt,
			Exception:   stored.Exception,
			Transitions: stored.Transitions,
			Origin:      stored.Origin,
		}
		e.ID = EventID(e.ProcessID, e.Seq)
		if e.Actor == "" {
			e.Actor = Engine
		}
		if stored.Number != 0 {
			e.ActivityID = ids.Member(r.ProcessID, stored.Number)
		}
		if stored.Created != nil {
			e.Subject = *stored.Created
		}
		if stored.Details != nil {
			e.Details = *stored.Details
		}
		if e.Type == ProcessStateChanged && e.NewState == lifecycle.Completed && e.Result == nil {
			e.Result = data.Values{}
		}
	}
	if len(events) > 0 {
		events[len(events)-1].Hash = r.Head.Hash
	}
	return events, nil
}

// DecodeAbout is Decode, with the subject copied to every event.
func (r Record) DecodeAbout(subject Subject) ([]Event, error) {
	events, err := r.Decode()
	for i := range events {
		if !events[i].ownsSubject() {
			events[i].Subject = subject
		}
	}
	return events, err
}

// nth counts from one, and gives the zero value for a place outside the list.
func nth[T ~string](list []T, n int) T {
	if n < 1 || n > len(list) {
		return ""
	}
	return list[n-1]
}
