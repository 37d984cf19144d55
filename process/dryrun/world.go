package dryrun

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
)

// MaxRepeats bounds how often activities are entered again, and timers fire,
// before a world gives up. First visits are free, so a graph of any size runs through.
const MaxRepeats = 100_000

// errEndless says that a world has hit [MaxRepeats].
var errEndless = fault.LimitExceeded.Errorf(
	"the limit of %d repeated activities in a dry run was reached; look for a loop that no result ends", MaxRepeats)

// epoch is where virtual time starts.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// World holds trees in memory and plays the engine's part for them: it keeps a
// virtual clock, fires timers, spawns processes and carries messages and signals.
// Its owner gives commands and then calls [World.Settle]. It is for one goroutine.
type World struct {
	// Work, if set, is given each application's step that is due.
	Work func(Waiter) error

	library   *Library
	now       time.Time
	instances []*Instance

	due       queue
	listeners map[channel][]Waiter
	mail      map[channel][]data.Values
	// waits, if set, hears of every execution that begins to wait.
	waits func(Waiter)

	visited map[*definition.Activity]bool
	repeats int
}

// Instance is a root process with its tree.
type Instance struct {
	Tree   *process.Tree
	Key    string
	Report *Report
	// Notifications are the events that its requester would be sent.
	Notifications []audit.Event

	index     int
	requester string
	seq       int64
}

// Waiter is an execution of an instance.
type Waiter struct {
	*process.Execution
	In *Instance
}

// NewWorld returns an empty world at the start of 2030.
func NewWorld(library *Library) *World {
	return &World{
		library: library, now: epoch,
		listeners: map[channel][]Waiter{}, mail: map[channel][]data.Values{}, visited: map[*definition.Activity]bool{},
	}
}

// Now returns the virtual time.
func (w *World) Now() time.Time { return w.now }

// Instances returns all the root processes, oldest first.
func (w *World) Instances() []*Instance { return w.instances }

// Start creates a root process and starts it, at a start event if entry names one.
func (w *World) Start(create process.Create, entry string) (*Instance, error) {
	tree := process.New(ids.New(w.now))
	in := &Instance{Tree: tree, Key: create.Key, Report: NewReport(tree.ID()), index: len(w.instances), requester: create.Requester}
	if err := w.Apply(in, create, process.By{}); err != nil {
		return nil, err
	}
	w.instances = append(w.instances, in)
	return in, w.Apply(in, process.Start{ID: tree.ID(), Entry: entry}, process.By{})
}

// Apply gives a command. It looks only at what that changed, so that a step
// costs the same however much else is open.
func (w *World) Apply(in *Instance, cmd process.Command, by process.By) error {
	if err := in.Tree.Apply(cmd, process.Env{By: by, Now: w.now, Library: w.library}); err != nil {
		return err
	}
	// An activity's next step may wait just as its last did, so Queued would miss it.
	for _, x := range in.Tree.Touched() {
		w.enqueue(Waiter{x, in})
	}
	var events []audit.Event
	change := in.Tree.Flush()
	for _, history := range change.Histories {
		for _, e := range history.Events {
			e.ProcessID, e.Time = history.Process.ID(), w.now
			if history.Process == in.Tree.Root() {
				in.seq++
				if e.Seq = in.seq; e.Notifies() {
					e.Subject = audit.Subject{Definition: history.Process.Definition().ID, Key: in.Key}
					in.Notifications = append(in.Notifications, e)
				}
			}
			if e.Type == audit.ActivityStateChanged && e.OldState == "" {
				w.visit(history.Process.Definition().Activity(e.Activity))
			}
			events = append(events, e)
		}
	}
	for _, e := range InCausalOrder(events) {
		in.Report.Apply(&e)
	}
	return nil
}

func (w *World) visit(a *definition.Activity) {
	if w.visited[a] {
		w.repeats++
	}
	w.visited[a] = true
}

// enqueue may list a waiter twice. Whoever takes one checks that it still waits.
func (w *World) enqueue(x Waiter) {
	switch wait := x.Wait(); wait.Kind {
	case "":
		return
	case process.ForWork, process.ForTimer:
		heap.Push(&w.due, entry{x, max(wait.Due, w.now.UnixMicro())})
	case process.ForMessage, process.ForSignal:
		c := x.channel()
		if w.listeners[c] = append(w.listeners[c], x); len(w.mail[c]) > 0 {
			heap.Push(&w.due, entry{x, w.now.UnixMicro()})
		}
	}
	if w.waits != nil {
		w.waits(x)
	}
}

// Reoffer has waiting work looked at again, as when a handler has been bound.
func (w *World) Reoffer() {
	for _, in := range w.instances {
		for _, x := range in.Tree.Open() {
			w.enqueue(Waiter{x, in})
		}
	}
}

// Settle does all that is due now. The count of repeats starts afresh.
func (w *World) Settle() error { return w.Advance(0) }

// Advance moves the clock on, and stops at each timer and retry on the way.
func (w *World) Advance(d time.Duration) error {
	w.repeats = 0
	return w.advanceTo(w.now.Add(d).UnixMicro())
}

func (w *World) advanceTo(until int64) error {
	for len(w.due) > 0 && w.due[0].at <= until {
		if w.repeats > MaxRepeats {
			return errEndless
		}
		next := heap.Pop(&w.due).(entry)
		w.reach(next.at)
		if err := w.serve(next.Waiter); err != nil {
			return err
		}
	}
	w.reach(until)
	return nil
}

func (w *World) reach(micro int64) { w.now = time.UnixMicro(max(micro, w.now.UnixMicro())).UTC() }

func (w *World) serve(x Waiter) error {
	switch wait := x.Wait(); {
	case wait.Due > w.now.UnixMicro():
	case wait.Kind == process.ForTimer:
		if x.Armed.Rung > 0 {
			w.repeats++
		}
		return w.trigger(x, nil)
	case wait.Kind == process.ForMessage:
		if c := x.channel(); len(w.mail[c]) > 0 {
			payload := w.mail[c][0]
			w.mail[c] = w.mail[c][1:]
			return w.trigger(x, payload)
		}
	case wait.Kind != process.ForWork:
	case IsBuiltIn(wait.Name):
		return w.builtIn(x, wait.Name)
	case w.Work != nil:
		return w.Work(x)
	}
	return nil
}

func (w *World) trigger(alarm Waiter, payload data.Values) error {
	return w.Apply(alarm.In, process.Trigger{ID: alarm.ID(), Kind: alarm.Alarm().Kind, Data: payload}, process.By{})
}

// IsBuiltIn reports whether an application is one that the engine itself runs.
func IsBuiltIn(application string) bool {
	return application == process.SpawnApplication || application == process.SendApplication
}

// builtIn completes the step first: what it sends may end the sender.
func (w *World) builtIn(x Waiter, application string) error {
	inputs, step := maps.Clone(x.Inputs), &x.Spec().Steps[x.Step]
	if err := w.Apply(x.In, process.Complete{ID: x.ID()}, process.By{}); err != nil {
		return err
	}
	if application == process.SendApplication {
		var s process.Sending
		if err := inputs.Decode(&s); err != nil {
			return err
		}
		if s.Kind == definition.OnSignal {
			return w.Signal(s.Name, s.Data)
		}
		return w.Send(s.Name, cmp.Or(s.Key, x.In.MessageKey()), s.Data)
	}
	var s process.Spawning
	callee, err := w.library.Callee(x.Definition(), step)
	if err = cmp.Or(err, inputs.Decode(&s)); err == nil {
		_, err = w.Start(process.Create{Definition: callee, Requester: x.In.requester, Context: s.Context, Origin: x.ID(), Depth: s.Depth}, "")
	}
	return err
}

// queue is a heap, by time and then by age.
type queue []entry

type entry struct {
	Waiter
	at int64
}

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)   { *q = append(*q, x.(entry)) }

func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.In.index, b.In.index), cmp.Compare(a.Number, b.Number)) < 0
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = slices.Delete(*q, len(*q)-1, len(*q))
	return last
}
