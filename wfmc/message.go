package wfmc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// Message is for the one process that waits for its name and key. It is kept
// until that process is ready for it.
type Message struct {
	Name string
	// Key is the receiver's correlation key: by default the key that its root was
	// started with, or without one the root's id.
	Key string

	// ID makes the message safe to send again: one requester's id is consumed once.
	ID string

	// Requester keeps the message from other requesters' processes, whose keys may
	// be the same. It is also the requester of a process that the message starts.
	Requester string

	// Data, a struct or a map, sets the receiver's variables of the same names.
	Data any

	// TTL is how long it waits for a receiver before it expires. Default 7 days.
	TTL time.Duration

	By By

	// sender is the root process that throws it.
	sender uuid.UUID
}

// MessageState says what has become of a message.
type MessageState string

// The states of a message.
const (
	MessageWaiting  MessageState = "waiting"
	MessageConsumed MessageState = "consumed"
	MessageExpired  MessageState = "expired"
	// MessageRefused is for one whose data did not fit. It started no process, or
	// gave its receiver an incident, and may be sent again with the same ID.
	MessageRefused MessageState = "refused"
)

// SentMessage is a stored message.
type SentMessage struct {
	ID        string       `json:"id"`
	Name      string       `json:"name"`
	Key       string       `json:"key"`
	Requester string       `json:"requester,omitempty"`
	State     MessageState `json:"state"`
	SentAt    time.Time    `json:"sent_at"`
	ExpiresAt time.Time    `json:"expires_at"`
	// ProcessID is the root that it reached. The Data is then in that one's history.
	ProcessID uuid.UUID   `json:"process_id,omitzero"`
	Data      data.Values `json:"data,omitempty"`

	serial int64
}

// messageSpace derives a message's row id from the id that its sender gave.
var messageSpace = uuid.MustParse("6f1d8c52-0b7e-4c39-9a44-2f5e7d31b8a6")

func address(name, key string) string { return strings.ReplaceAll(name, "\n", " ") + "\n" + key }

func messageKey(own string, root sql.ProcessInfo) string {
	return cmp.Or(own, root.Key, root.ID.String())
}

// SendMessage stores a message, and gives it to its receiver if one waits.
func (e *Engine) SendMessage(ctx context.Context, m Message) (SentMessage, error) {
	by, values, err := e.checkThrow(ctx, m.Name, m.ID, m.Requester, m.Data, m.By)
	if err = cmp.Or(err, checkText("key", m.Key, maxName)); err != nil {
		return SentMessage{}, err
	}
	if m.TTL < 0 {
		return SentMessage{}, ErrInvalidData.Errorf("the message's time to live is negative")
	}
	return e.sendMessage(ctx, m, values, by)
}

// checkThrow checks what messages and signals have in common.
func (e *Engine) checkThrow(ctx context.Context, name, id, requester string, payload any, by By) (process.By, data.Values, error) {
	by.Actor = cmp.Or(by.Actor, requester)
	checked, byErr := by.checked()
	values, err := valuesOf("data", payload)
	if values.Size() > data.MaxSize {
		err = ErrLimitExceeded.Errorf("the data has %d bytes; the limit is %d MiB", values.Size(), data.MaxSize>>20)
	}
	if err = cmp.Or(checkName("name", name), checkText("id", id, maxName), byErr, err); err == nil && requester != "" {
		_, err = e.Requester(ctx, requester)
	}
	return checked, values, err
}

func (e *Engine) sendMessage(ctx context.Context, m Message, values data.Values, by process.By) (SentMessage, error) {
	n, now := e.node, e.node.now()
	m.ID = cmp.Or(m.ID, rand.Text())
	row := sql.MessageRow{
		ID: uuid.NewSHA1(messageSpace, []byte(address(m.Requester, m.ID))), GivenID: m.ID, Address: address(m.Name, m.Key),
		Requester: m.Requester, Actor: by.Actor, Data: values.AppendJSON(nil), SentAt: now, ExpiresAt: now.Add(cmp.Or(m.TTL, 7*24*time.Hour)),
	}
	// In a caller's transaction it is matched after the commit, and else right here.
	check := now
	if !e.store.Joined() {
		check = now.Add(min(time.Second, row.ExpiresAt.Sub(now)))
	}
	if err := e.store.AddMessage(ctx, row, m.sender, check); err != nil {
		return SentMessage{}, unavailable(err)
	}
	if e.store.Joined() {
		n.duePace.Nudge()
	} else if err := n.match(ctx, row.Address); err != nil && !sql.Blocked(err) {
		n.warn(ctx, "a message could not be matched yet", err)
	}
	stored, _, err := e.store.Message(ctx, row.ID)
	if err == nil && stored.Address != row.Address && stored.GivenID != "" {
		return SentMessage{}, ErrKeyConflict.Errorf("message id %q was used with another name or key", m.ID)
	}
	stored.GivenID = m.ID // an erasure may have blanked it
	return sentMessageOf(stored), unavailable(err)
}

func sentMessageOf(row sql.MessageRow) SentMessage {
	m := SentMessage{
		ID: row.GivenID, Requester: row.Requester, State: MessageState(row.State),
		SentAt: row.SentAt.UTC(), ExpiresAt: row.ExpiresAt.UTC(), serial: row.Serial,
	}
	m.Name, m.Key, _ = strings.Cut(row.Address, "\n")
	if row.ProcessID != nil {
		m.ProcessID = *row.ProcessID
	}
	_ = m.Data.UnmarshalJSON(row.Data) // a consumed message has none
	return m
}

// Messages lists messages, newest first. An empty state or requester means all.
func (e *Engine) Messages(ctx context.Context, state MessageState, requester string, page Page) (List[SentMessage], error) {
	states := []string{string(MessageWaiting), string(MessageConsumed), string(MessageExpired), string(MessageRefused)}
	if state != "" && !slices.Contains(states, string(state)) {
		return List[SentMessage]{}, ErrInvalidState.Errorf("%q is none of %q", state, states)
	} else if state != "" {
		states = []string{string(state)}
	}
	below, err := page.number(math.MaxInt64)
	if err = cmp.Or(err, checkText("requester", requester, maxName)); err != nil {
		return List[SentMessage]{}, err
	}
	rows, err := e.store.Messages(ctx, states, requester, below, page.limit()+1)
	return listOf(each(rows, sentMessageOf), page, func(m SentMessage) string { return strconv.FormatInt(m.serial, 10) }), unavailable(err)
}

// matchRows looks at new messages and new receivers. Each is looked at after its
// own commit, so of a pair that meet, at least the later sees the other.
func (n *node) matchRows(ctx context.Context, rows []sql.WaitRow, claimedUntil time.Time) error {
	addresses, err := n.store.Matchable(ctx, each(rows, func(row sql.WaitRow) string { return row.Key }))
	if err != nil {
		return err
	}
	failed := make([]error, len(addresses))
	var group errgroup.Group
	group.SetLimit(4)
	for i, address := range addresses {
		group.Go(func() error { failed[i] = n.match(ctx, address); return nil })
	}
	_ = group.Wait() // the errors are in failed

	var receivers []sql.WaitRow
	var messages []uuid.UUID
	for _, row := range rows {
		switch i := slices.Index(addresses, row.Key); {
		case i >= 0 && failed[i] != nil:
		case row.Kind == sql.Sent:
			messages = append(messages, row.ID)
		default:
			row.Due = sql.Never
			receivers = append(receivers, row)
		}
	}
	if len(messages) > 0 {
		var expired []string
		expired, err = n.store.ExpireMessages(ctx, messages, n.now())
		for _, address := range expired {
			name, _, _ := strings.Cut(address, "\n")
			n.config.Logger.Warn("a message expired with no receiver", "name", name)
		}
	}
	return errors.Join(append(failed, err, n.store.Reschedule(ctx, receivers, claimedUntil))...)
}

// match consumes messages at an address for as long as something takes them. A
// message is marked in the transaction that applies it, so it is consumed once.
func (n *node) match(ctx context.Context, address string) error {
	for found := true; found; {
		err := n.store.Writing(ctx, func(store sql.Store) (err error) {
			var m sql.Match
			if m, found, err = store.Match(ctx, address); !found {
				return err
			}
			return n.engine(store).consume(ctx, m)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) consume(ctx context.Context, m sql.Match) error {
	sent, by := sentMessageOf(m.MessageRow), process.By{Actor: m.Actor}
	if m.Alarm == nil {
		id, err := e.startByEvent(ctx, m.Start, m.ID.String(), root{by: by, Create: process.Create{Requester: m.Requester, Key: sent.Key, Context: sent.Data}})
		if errors.Is(err, ErrInvalidData) || errors.Is(err, ErrLimitExceeded) {
			e.node.config.Logger.Warn("a message could not start its process", "name", sent.Name, "error", err)
			return e.store.CloseMessage(ctx, m.ID, string(MessageRefused), uuid.Nil)
		} else if err != nil {
			return err
		}
		return e.store.CloseMessage(ctx, m.ID, string(MessageConsumed), id)
	}
	var consumer uuid.UUID
	var fate MessageState
	trigger := process.Trigger{ID: *m.Alarm, Kind: definition.OnMessage, Data: sent.Data}
	err := e.request(ctx, *m.Alarm, &request{by: by, do: func(t *tree, env process.Env) error {
		if consumer, fate = t.ID(), MessageConsumed; !trigger.Fits(t.Tree) {
			fate = MessageRefused
		}
		return t.Apply(trigger, env)
	}})
	if errors.Is(err, ErrNotFound) {
		return nil // the receiver has just gone, and with it its row
	} else if err != nil {
		return err
	}
	return e.store.CloseMessage(ctx, m.ID, string(fate), consumer)
}
