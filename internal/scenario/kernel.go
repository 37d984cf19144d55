package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/xpdl"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
)

// Kernel is the least shell that runs a scenario. It keeps only what a store
// would, and restores a tree from that after every command.
type Kernel struct {
	library  library
	now      time.Time
	roots    []*root
	events   map[uuid.UUID][]audit.Event
	messages []process.Sending
	sent     map[string]bool
}

type root struct {
	*process.Tree
	commits []commit
}

type commit struct {
	events map[uuid.UUID][]audit.Event
	patch  []byte
}

type library []*definition.Process

func (l library) BySerial(serial int64) (*definition.Process, error) { return l[serial], nil }

func (l library) Callee(_ *definition.Process, call *definition.Step) (*definition.Process, error) {
	if i := slices.IndexFunc(l, func(p *definition.Process) bool { return p.ID == call.Name }); i >= 0 {
		return l[i], nil
	}
	return nil, fmt.Errorf("there is no process %q", call.Name)
}

// NewKernel reads a scenario's XPDL.
func NewKernel(content []byte) (*Kernel, error) {
	pkg := xpdl.Read([]definition.File{{Name: "scenario.xpdl", Content: content}}, xpdl.Options{})[0]
	if i := slices.IndexFunc(pkg.Problems, func(p definition.Problem) bool { return p.Severity == definition.Error }); i >= 0 {
		return nil, fmt.Errorf("%s", pkg.Problems[i])
	}
	for i, p := range pkg.Processes {
		p.Serial = int64(i)
	}
	return &Kernel{library: pkg.Processes, now: Epoch, events: map[uuid.UUID][]audit.Event{}, sent: map[string]bool{}}, nil
}

// Pause implements [Engine]. Do has left nothing to wait for.
func (k *Kernel) Pause() bool { return false }

// Histories implements [Engine].
func (k *Kernel) Histories() (all [][]audit.Event) {
	for _, events := range k.events {
		all = append(all, events)
	}
	return all
}

// Do implements [Engine].
func (k *Kernel) Do(c Command) error {
	err := k.do(c)
	for more := true; more && err == nil; {
		more, err = k.serve()
	}
	return err
}

func (k *Kernel) do(c Command) error {
	switch c.Verb {
	case "create", "start":
		p, err := k.library.Callee(nil, &definition.Step{Name: c.Name})
		if err != nil {
			return err
		}
		return k.create(process.Create{Definition: p, Key: Key, Context: c.Values}, c.Verb == "start")
	case "wait":
		d, err := time.ParseDuration(c.Name)
		k.now = k.now.Add(d)
		return err
	case "message", "signal":
		if c.Word != "" && k.sent[c.Word] {
			return nil
		}
		k.sent[c.Word] = true
		return k.throw(process.Sending{Kind: definition.TriggerKind(c.Verb), Name: c.Name, Data: c.Values})
	}
	user := process.Resource{Name: c.Word, Roles: c.Roles}
	complete := process.Complete{ID: c.ID, Result: c.Values}
	if c.Word != "" {
		complete.Resource = &user
	}
	cmd, known := map[string]process.Command{
		"begin": process.Start{ID: c.ID}, "complete": complete, "set": process.SetContext{ID: c.ID, Values: c.Values},
		"fail":    process.Fail{ID: c.ID, Failure: activity.Failure{Exception: c.Word, Message: "it failed", Permanent: true}},
		"suspend": process.Suspend{ID: c.ID}, "resume": process.Resume{ID: c.ID},
		"terminate": process.Terminate{ID: c.ID}, "abort": process.Abort{ID: c.ID},
		"retry": process.Retry{ID: c.ID}, "skip": process.Skip{ID: c.ID, Choice: c.Word},
		"accept": process.Accept{ID: c.ID, Resource: user}, "release": process.Release{ID: c.ID, User: c.Word},
		"reassign": process.Reassign{ID: c.ID, User: c.Word},
	}[c.Verb]
	if !known {
		return fmt.Errorf("there is no command %q", c.Verb)
	}
	return k.apply(c.ID, c.Word, cmd)
}

func (k *Kernel) create(c process.Create, start bool) error {
	id := ids.Member(uuid.UUID{1, byte(len(k.roots))}, 0)
	k.roots = append(k.roots, &root{Tree: process.New(id)})
	if err := k.apply(id, "", c); err != nil || !start {
		return err
	}
	return k.apply(id, "", process.Start{ID: id})
}

func (k *Kernel) apply(id uuid.UUID, actor string, cmd process.Command) error {
	r := k.roots[id[1]]
	if err := r.Apply(cmd, process.Env{By: process.By{Actor: actor}, Now: k.now, Library: k.library}); err != nil {
		return err
	}
	change := r.Flush()
	patch, err := change.AppendPatch(nil)
	if err != nil {
		return err
	}
	c := commit{events: map[uuid.UUID][]audit.Event{}, patch: patch}
	for _, history := range change.Histories {
		p, events := history.Process.ID(), slices.Clone(history.Events)
		events[0].ProcessID = p
		c.events[p], k.events[p] = events, append(k.events[p], events...)
	}
	if r.commits = append(r.commits, c); r.Root().State.Closed() {
		r.Tree = process.Closed(r.ID(), r.Root().State)
		return nil
	}
	restorer := process.NewRestorer()
	for _, c := range r.commits {
		for p, events := range c.events {
			restorer.Events(p, events)
		}
		if err := restorer.Patch(c.patch); err != nil {
			return err
		}
	}
	r.Tree, err = restorer.Tree(r.ID(), k.library)
	return err
}

func (k *Kernel) waiting() (all []*process.Execution) {
	for _, r := range k.roots {
		all = slices.Concat(all, r.Open(), r.Alarms())
	}
	return all
}

func (k *Kernel) throw(s process.Sending) error {
	if s.Kind == definition.OnMessage {
		k.messages = append(k.messages, s)
		return nil
	}
	for _, x := range k.waiting() {
		if x.Wait() == (process.Wait{Kind: process.ForSignal, Name: s.Name}) {
			if err := k.apply(x.ID(), "", process.Trigger{ID: x.ID(), Kind: s.Kind, Data: s.Data}); err != nil {
				return err
			}
		}
	}
	return nil
}

// serve does one thing that a tree waits for from its shell, if there is one.
func (k *Kernel) serve() (served bool, err error) {
	for _, x := range k.waiting() {
		id, wait := x.ID(), x.Wait()
		i := slices.IndexFunc(k.messages, func(m process.Sending) bool {
			return m.Name == wait.Name && cmp.Or(m.Key, Key) == cmp.Or(wait.Key, Key)
		})
		switch {
		case wait.Kind == process.ForTimer && wait.Due <= k.now.UnixMicro():
			return true, k.apply(id, "", process.Trigger{ID: id, Kind: definition.OnTimer})
		case wait.Kind == process.ForMessage && i >= 0:
			trigger := process.Trigger{ID: id, Kind: definition.OnMessage, Data: k.messages[i].Data}
			k.messages = slices.Delete(k.messages, i, i+1)
			return true, k.apply(id, "", trigger)
		case wait.Name == process.SpawnApplication:
			var s process.Spawning
			if err = x.Work().Inputs.Decode(&s); err == nil {
				err = k.create(process.Create{Definition: k.library[s.Serial], Context: s.Context, Depth: s.Depth}, true)
			}
		case wait.Name == process.SendApplication:
			var s process.Sending
			if err = x.Work().Inputs.Decode(&s); err == nil {
				err = k.throw(s)
			}
		default:
			continue
		}
		return true, cmp.Or(err, k.apply(id, "", process.Complete{ID: id}))
	}
	return false, nil
}
