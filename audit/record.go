package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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

// entry is the stored form of an event, which the events view reads too: a JSON
// array of these fields, of which the last two may be left out. It is terse because
// its size sets how much the database writes for each step.
type entry struct {
	Type, OldState, NewState int
	Number                   uint32
	Activity, Actor          string
	rare
}

type rare struct {
	Attempt     int       `json:"try,omitempty"`
	OldResource string    `json:"from,omitempty"`
	NewResource string    `json:"to,omitempty"`
	Exception   string    `json:"exception,omitempty"`
	Transitions []string  `json:"via,omitempty"`
	Origin      uuid.UUID `json:"origin,omitzero"`
	Created     *Subject  `json:"of,omitempty"`
	Details     *Details  `json:"d,omitempty"`
}

// UnmarshalJSONFrom is strict about letter case and repeated names, so that a row
// cannot be made to say one thing to verification and another to the views.
func (e *entry) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if open, err := in.ReadToken(); err != nil || open.Kind() != '[' {
		return cmp.Or(err, errors.New("an event is not an array"))
	}
	for _, field := range [...]any{&e.Type, &e.OldState, &e.NewState, &e.Number, &e.Activity, &e.Actor, &e.rare} {
		if in.PeekKind() == ']' {
			break
		}
		if err := strict.UnmarshalDecode(in, field); err != nil {
			return err
		}
	}
	if end, err := in.ReadToken(); err != nil || end.Kind() != ']' {
		return cmp.Or(err, errors.New("an event has too many fields"))
	}
	return nil
}

// Seal adds events to the chain that ends at head, and makes r their record. It
// writes over the Events that r had.
func (r *Record) Seal(process uuid.UUID, now time.Time, head Head, events []Event) (err error) {
	for i := range events {
		events[i].ProcessID, events[i].Time = process, now
		head.Seal(&events[i])
	}
	r.ProcessID, r.Time, r.Head = process, now, head
	r.Events, err = appendEntries(r.Events[:0], events)
	return err
}

// Blank encodes a record's events again, with digests in place of their details.
func Blank(events []Event) ([]byte, error) {
	for i := range events {
		events[i].Details, events[i].Key = Details{Erased: events[i].digest()}, ""
	}
	return appendEntries(nil, events)
}

func appendEntries(out []byte, events []Event) (_ []byte, err error) {
	out = append(out, '[')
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
	out = strconv.AppendInt(append(out, '['), int64(slices.Index(Types, e.Type)+1), 10)
	out = append(out, ',', '0'+byte(e.OldState.Number()), ',', '0'+byte(e.NewState.Number()), ',')
	out = strconv.AppendUint(out, uint64(ids.Number(e.ActivityID)), 10)
	out = data.AppendString(append(out, ','), e.Activity)
	detailed := e.personal() || e.Erased != Hash{}
	plain := e.Attempt == 0 && e.OldResource == "" && e.NewResource == "" && e.Exception == "" &&
		len(e.Transitions) == 0 && e.Origin == uuid.Nil && !e.ownsSubject() && !detailed
	if e.Actor != Engine {
		out = data.AppendString(append(out, ','), e.Actor)
	} else if !plain {
		out = append(out, `,""`...)
	}
	if plain {
		return append(out, ']'), nil
	}
	rest := rare{Attempt: e.Attempt, OldResource: e.OldResource, NewResource: e.NewResource, Exception: e.Exception, Transitions: e.Transitions, Origin: e.Origin}
	if e.ownsSubject() {
		rest.Created = &e.Subject
	}
	if detailed {
		rest.Details = &e.Details
	}
	buffer := bytes.NewBuffer(append(out, ','))
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(&rest)
	return append(bytes.TrimSpace(buffer.Bytes()), ']'), err
}

// Decode returns the record's events. Only the last has its hash; a [Chain]
// gives the others.
func (r Record) Decode() ([]Event, error) {
	var entries []entry
	if err := strict.Unmarshal(r.Events, &entries); err != nil {
		return nil, fmt.Errorf("history of process %s is damaged: %w", r.ProcessID, err)
	}
	events := make([]Event, len(entries))
	for i, stored := range entries {
		e := &events[i]
		*e = Event{
			Seq:         r.Head.Seq - int64(len(entries)-1-i),
			Type:        numbered(stored.Type),
			Time:        r.Time.UTC(),
			ProcessID:   r.ProcessID,
			Actor:       stored.Actor,
			Activity:    stored.Activity,
			OldState:    lifecycle.Numbered(stored.OldState),
			NewState:    lifecycle.Numbered(stored.NewState),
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

// numbered returns the type that is stored as n, or "".
func numbered(n int) Type {
	if n < 1 || n > len(Types) {
		return ""
	}
	return Types[n-1]
}
