package process

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
)

// WaitKind says what an activity waits for. The names are stored.
type WaitKind string

// The kinds of wait.
const (
	ForWork     WaitKind = "work"     // a handler or worker for application Name, from Due on
	ForWorker   WaitKind = "lease"    // the report of the external worker that has attempt Key
	ForPerson   WaitKind = "task"     // a user or role in Name, one to a line; empty is anyone
	ForAssignee WaitKind = "assigned" // the user Name
	ForIncident WaitKind = "incident" // an admin
	ForTimer    WaitKind = "timer"    // Due
	ForMessage  WaitKind = "message"  // a message by Name and Key; an empty Key is the root's
	ForSignal   WaitKind = "signal"   // a signal by Name

	// ForResume is a ForMessage that is suspended: the message is to be kept.
	ForResume WaitKind = "paused"
)

// Wait is what the world must know of an execution to move it on: its row in
// the queue. The zero Wait needs no row.
type Wait struct {
	Kind      WaitKind
	Name, Key string
	// Due is in Unix microseconds. Zero is at once.
	Due int64
}

// Wait returns what x waits for. A suspended activity is offered to no one.
func (x *Execution) Wait() Wait {
	switch {
	case x.IsProcess() || !x.open:
		return Wait{}
	case x.Role == Alarm:
		return x.alarmWait()
	case x.Incident != "":
		return Wait{Kind: ForIncident}
	case x.Worker != "":
		return Wait{Kind: ForWorker, Key: strconv.Itoa(x.Attempt), Due: x.Due}
	case x.State == lifecycle.Suspended || x.Node != "" || x.hidden():
		return Wait{}
	case x.application() != "":
		return Wait{Kind: ForWork, Name: x.application(), Due: x.Due}
	case x.isTask() && x.Assignee != "":
		return Wait{Kind: ForAssignee, Name: x.Assignee}
	case x.isTask():
		return Wait{Kind: ForPerson, Name: strings.Join(x.Offered, "\n")}
	}
	return Wait{}
}

// Change is all that commands did to a tree since the last Flush. It is valid
// until the next command, or its Release.
type Change struct {
	// Histories has an entry for each process with new events.
	Histories []History

	// Queued now have another Wait, and Dequeued no longer have one.
	Queued, Dequeued []*Execution

	// Leased names the nodes that began to run steps of this tree, and Released
	// those that run none any more.
	Leased, Released []string

	// Rested are the open processes in which a node ran a step, and now none does,
	// although they have no new event.
	Rested []*Execution

	patch patch
	// spent are closed and never had others beneath them, so nothing points to them.
	spent []*Execution
}

// History is the new events of one process. They are not yet numbered or timed.
type History struct {
	Process *Execution
	Events  []audit.Event
}

// Empty reports whether there is nothing to store.
func (c *Change) Empty() bool {
	return len(c.Histories)+len(c.patch.set)+len(c.patch.removed) == 0
}

// eventBlock has room for the events of most commits.
type eventBlock [6]audit.Event

var (
	changes     = sync.Pool{New: func() any { return new(Change) }}
	executions  = sync.Pool{New: func() any { return new(Execution) }}
	eventBlocks = sync.Pool{New: func() any { return new(eventBlock) }}
)

// Release lets later commands use the memory of the change, and of the executions
// that closed in it. It need not be called.
func (c *Change) Release() {
	for _, history := range c.Histories {
		if events := history.Events; cap(events) == len(eventBlock{}) {
			clear(events)
			eventBlocks.Put((*eventBlock)(events[:cap(events)]))
		}
	}
	for _, x := range c.spent {
		*x = Execution{}
		executions.Put(x)
	}
	clear(c.spent)
	clear(c.Histories)
	clear(c.patch.set)
	*c = Change{
		Histories: c.Histories[:0], Leased: c.Leased[:0], Released: c.Released[:0], spent: c.spent[:0],
		patch: patch{set: c.patch.set[:0], removed: c.patch.removed[:0]},
	}
	changes.Put(c)
}

// Touched returns what commands changed since the last Flush, closed or not.
func (t *Tree) Touched() []*Execution { return t.touched }

// Flush returns what must be stored, and takes it as stored.
func (t *Tree) Flush() *Change {
	c := changes.Get().(*Change)
	// All leases are counted up before any is counted down, so that a node which
	// goes from one step to the next keeps the row that it has.
	for _, x := range t.touched {
		if node := x.runner(); node != "" && node != x.node {
			x.process.running++
			if t.countSteps(node, 1) == 1 {
				c.Leased = append(c.Leased, node)
			}
		}
	}
	for _, x := range t.touched {
		if x.node != "" && x.node != x.runner() {
			if x.process.running--; x.process.running == 0 && len(x.process.events) == 0 && x.process.open {
				c.Rested = append(c.Rested, x.process)
			}
			if t.countSteps(x.node, -1) == 0 {
				c.Released = append(c.Released, x.node)
			}
		}
		wait := x.Wait()
		switch {
		case wait == x.wait:
		case wait.Kind == "":
			c.Dequeued = append(c.Dequeued, x)
		default:
			c.Queued = append(c.Queued, x)
		}
		if c.patch.note(x); !x.open && x.scope == nil {
			c.spent = append(c.spent, x)
		}
		x.touched, x.stored, x.wait, x.node = false, true, wait, x.runner()
	}
	for _, p := range t.written {
		c.Histories = append(c.Histories, History{Process: p, Events: p.events})
		p.events = nil
	}
	c.patch.next = t.next
	clear(t.touched)
	t.touched, t.written = t.touched[:0], t.written[:0]
	return c
}

func (x *Execution) runner() string {
	if !x.open {
		return ""
	}
	return x.Node
}

// lease counts the steps that an engine node is running.
type lease struct {
	node  string
	steps int
}

func (t *Tree) countSteps(node string, more int) int {
	i := slices.IndexFunc(t.leases, func(l lease) bool { return l.node == node })
	if i < 0 {
		i, t.leases = len(t.leases), append(t.leases, lease{node: node})
	}
	t.leases[i].steps += more
	return t.leases[i].steps
}
