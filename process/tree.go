// Package process owns WfProcess: the kernel, which alone knows what a join, a
// suspension or an incident means. It has no database, goroutine or clock.
//
// A [Tree] is a root process with its activities and synchronous
// sub-processes. The caller applies commands to it, then calls [Tree.Flush],
// stores the [Change] in one transaction, and only then acts on it. The tree
// changes in place, so that a step costs the same in a tree of any size; if
// the change cannot be stored, the caller drops the tree and restores it anew.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/internal/ordered"
	"github.com/wfmc-go/engine/lifecycle"
)

// Limits past which a process gets an incident instead of going on.
const (
	MaxDepth = 200    // sub-processes within sub-processes
	MaxSteps = 10_000 // automatic steps without a wait

	// maxPasses bounds what nested loops over counts may open in one command.
	maxPasses = 10 * definition.MaxInstances
)

// ErrBroken wraps the cause when a command failed halfway. Unlike a refusal,
// it leaves the tree unusable.
var ErrBroken = errors.New("the command could not be finished")

// ErrBug is an ErrBroken that the same command would meet again.
var ErrBug = fmt.Errorf("%w: a fault in the engine", ErrBroken)

// Library finds definitions. A refusal becomes an incident; any other error
// breaks off the command.
type Library interface {
	// Callee returns the definition that a sub-flow of caller starts.
	Callee(caller *definition.Process, call *definition.Step) (*definition.Process, error)
	// BySerial returns the definition that a stored process runs.
	BySerial(serial int64) (*definition.Process, error)
}

// By says who gives a command and why.
type By struct {
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Env is all that a command may know of the world.
type Env struct {
	By      By
	Now     time.Time
	Library Library
}

// Command is a request to change a tree. It checks all that it can refuse
// before it changes anything.
type Command interface {
	apply(t *Tree) error
}

// Tree is the live state of a root process and all that it waits for.
type Tree struct {
	id   uuid.UUID
	root *Execution
	open ordered.Map[Execution]
	next uint32

	leases []lease

	// These last for one command.
	env    Env
	agenda []*Execution
	steps  int
	passes int
	broken error

	// These last until the next Flush.
	touched []*Execution
	written []*Execution

	// room is where those three lists begin, so that a step finds them beside the rest.
	room [3][3]*Execution
}

// New returns an empty tree, ready for [Create].
func New(id uuid.UUID) *Tree {
	t := &Tree{id: id}
	t.agenda, t.touched, t.written = t.room[0][:0], t.room[1][:0], t.room[2][:0]
	return t
}

// Closed returns a tree that stands for a closed root process: it refuses
// every command, saying how the process ended.
func Closed(id uuid.UUID, state lifecycle.State) *Tree {
	t := New(id)
	t.root = &Execution{State: state, tree: t}
	return t
}

// ID returns the id of the root process.
func (t *Tree) ID() uuid.UUID { return t.id }

// Root returns the root process.
func (t *Tree) Root() *Execution { return t.root }

// Open returns the open processes and activities, oldest first.
func (t *Tree) Open() []*Execution {
	return slices.DeleteFunc(t.open.Values(), (*Execution).hidden)
}

// Alarms returns the armed triggers, oldest first.
func (t *Tree) Alarms() []*Execution {
	return slices.DeleteFunc(t.open.Values(), func(x *Execution) bool { return x.Role != Alarm })
}

// Find returns the open process or activity with that id, or nil.
func (t *Tree) Find(id uuid.UUID) *Execution {
	if x := t.open.Get(ids.Number(id)); x != nil && ids.Root(id) == t.id && !x.hidden() {
		return x
	}
	return nil
}

// Apply runs a command and all that follows from it without a wait.
func (t *Tree) Apply(cmd Command, env Env) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrBug, cause)
		}
	}()
	env.By.Actor = cmp.Or(env.By.Actor, audit.Engine)
	t.env, t.steps, t.passes = env, 0, 0
	if err := cmd.apply(t); err != nil {
		return err
	}
	// What follows is the definition's doing, not the actor's.
	t.env.By = By{Actor: audit.Engine}
	for i := 0; i < len(t.agenda) && t.broken == nil; i++ {
		t.agenda[i].scheduled = false
		t.advance(t.agenda[i])
	}
	clear(t.agenda)
	t.agenda = t.agenda[:0]
	return t.broken
}

// target finds what a command is aimed at. If that has closed, the command is
// refused with the given code.
func (t *Tree) target(id uuid.UUID, ifClosed fault.Code) (*Execution, error) {
	if x := t.Find(id); x != nil {
		return x, nil
	}
	switch {
	case t.root.State.Closed():
		return nil, ifClosed.Errorf("process %s is already %s", t.id, t.root.State)
	case ids.Number(id) < t.next:
		return nil, ifClosed.Errorf("%s is already closed", id)
	}
	return nil, fault.NotFound.Errorf("there is no process or activity %s", id)
}

// schedule has x looked at once the command's own changes are made.
func (t *Tree) schedule(x *Execution) {
	if !x.scheduled {
		x.scheduled = true
		t.agenda = append(t.agenda, x)
	}
}

func byNumber(a, b *Execution) int { return cmp.Compare(a.Number, b.Number) }
