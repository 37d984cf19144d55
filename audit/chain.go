package audit

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/data"
)

// Hash is a SHA-256 sum. Its text form is hexadecimal.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("a hash has %d hexadecimal digits, not %d", hex.EncodedLen(len(h)), len(text))
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Head is the end of a process's chain. The zero Head starts one.
type Head struct {
	Seq  int64 `json:"seq"`
	Hash Hash  `json:"hash"`
}

// Seal numbers and salts a new event, and adds it to the chain.
func (h *Head) Seal(e *Event) {
	e.Seq = h.Seq + 1
	if e.personal() {
		e.Salt = rand.Text()
	}
	h.Extend(e)
	e.Hash = h.Hash
}

// Extend moves the head past an event that is already sealed.
func (h *Head) Extend(e *Event) {
	var buf [512]byte
	in := append(hashInput(buf[:0]), h.Hash[:]...).
		id("process_id", e.ProcessID).
		number("seq", e.Seq).
		number("time", e.Time.UnixMicro()).
		text("type", string(e.Type)).
		text("actor", e.Actor).
		text("activity", e.Activity).
		id("activity_id", e.ActivityID).
		text("old_state", string(e.OldState)).
		text("new_state", string(e.NewState)).
		text("old_resource", e.OldResource).
		text("new_resource", e.NewResource).
		number("attempt", int64(e.Attempt)).
		text("exception", e.Exception)
	for _, t := range e.Transitions {
		in = in.text("transition", t)
	}
	in = in.id("origin", e.Origin)
	if e.ownsSubject() {
		in = in.text("definition", e.Definition).number("version", int64(e.Version))
	}
	if digest := e.digest(); digest != (Hash{}) {
		in = in.text("digest", digest.String())
	}
	*h = Head{Seq: e.Seq, Hash: sha256.Sum256(in)}
}

func (e *Event) ownsSubject() bool { return e.Type == ProcessCreated || e.ProcessID == System }

// ownKey is the key, on the one event that stores it.
func (e *Event) ownKey() string {
	if e.ownsSubject() {
		return e.Key
	}
	return ""
}

func (e *Event) personal() bool {
	return e.Reason != "" || e.Message != "" || e.ownKey() != "" || len(e.OldData)+len(e.NewData)+len(e.Result) > 0
}

func (e *Event) digest() Hash {
	if !e.personal() {
		return e.Erased
	}
	var buf [256]byte
	return sha256.Sum256(hashInput(buf[:0]).
		text("salt", e.Salt).
		text("key", e.ownKey()).
		text("reason", e.Reason).
		text("message", e.Message).
		values("old_data", e.OldData).
		values("new_data", e.NewData).
		values("result", e.Result))
}

// hashInput is a line "name length value" for each field that is not empty.
// Leaving empty fields out lets a later release add one without changing the
// hashes of stored events.
type hashInput []byte

func (in hashInput) text(name, value string) hashInput {
	if value == "" {
		return in
	}
	in = append(append(in, name...), ' ')
	in = append(strconv.AppendInt(in, int64(len(value)), 10), ' ')
	return append(append(in, value...), '\n')
}

func (in hashInput) number(name string, n int64) hashInput {
	if n == 0 {
		return in
	}
	var buf [20]byte
	return in.text(name, string(strconv.AppendInt(buf[:0], n, 10)))
}

func (in hashInput) id(name string, id uuid.UUID) hashInput {
	if id == uuid.Nil {
		return in
	}
	in = append(append(in, name...), " 36 "...)
	in = append(hex.AppendEncode(in, id[:4]), '-')
	in = append(hex.AppendEncode(in, id[4:6]), '-')
	in = append(hex.AppendEncode(in, id[6:8]), '-')
	in = append(hex.AppendEncode(in, id[8:10]), '-')
	return append(hex.AppendEncode(in, id[10:]), '\n')
}

func (in hashInput) values(name string, values data.Values) hashInput {
	if len(values) == 0 {
		return in
	}
	return in.text(name, string(values.AppendJSON(nil)))
}
