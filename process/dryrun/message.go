package dryrun

import (
	"cmp"
	"maps"
	"slices"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
)

// channel is what a listener waits on. A signal's has no key.
type channel struct {
	kind      definition.TriggerKind
	name, key string
}

// MessageKey returns the key of the messages that name no other.
func (in *Instance) MessageKey() string { return cmp.Or(in.Key, in.Tree.ID().String()) }

func (x Waiter) channel() channel {
	wait := x.Wait()
	if wait.Kind == process.ForSignal {
		return channel{kind: definition.OnSignal, name: wait.Name}
	}
	return channel{definition.OnMessage, wait.Name, cmp.Or(wait.Key, x.In.MessageKey())}
}

// listening returns those who still wait on c, each once.
func (w *World) listening(c channel) []Waiter {
	seen := map[Waiter]bool{}
	w.listeners[c] = slices.DeleteFunc(w.listeners[c], func(x Waiter) bool {
		again := seen[x]
		seen[x] = true
		return again || x.Wait().Kind == ""
	})
	return slices.Clone(w.listeners[c])
}

// Send gives a message to the first who waits for it, or starts a process that
// begins with it, or keeps it for later.
func (w *World) Send(name, key string, payload data.Values) error {
	c := channel{definition.OnMessage, name, key}
	listeners := w.listening(c)
	for _, x := range listeners {
		if x.Wait().Kind == process.ForMessage && len(w.mail[c]) == 0 {
			return w.trigger(x, payload)
		}
	}
	taken := slices.ContainsFunc(w.instances, func(in *Instance) bool { return in.MessageKey() == key && !in.Report.State.Closed() })
	if starts := w.library.starts[channel{kind: c.kind, name: name}]; len(starts) > 0 && len(listeners) == 0 && !taken {
		return w.startAt(starts[0], key, payload)
	}
	w.mail[c] = append(w.mail[c], payload)
	return nil
}

// Signal reaches all who wait for it now, and starts the processes that begin with it.
func (w *World) Signal(name string, payload data.Values) error {
	c := channel{kind: definition.OnSignal, name: name}
	for _, x := range w.listening(c) {
		// An earlier listener may have ended this one.
		if x.Wait().Kind == process.ForSignal {
			if err := w.trigger(x, payload); err != nil {
				return err
			}
		}
	}
	for _, s := range w.library.starts[c] {
		if err := w.startAt(s, "", payload); err != nil {
			return err
		}
	}
	return nil
}

func (w *World) startAt(s start, key string, payload data.Values) error {
	context := maps.Clone(payload)
	maps.DeleteFunc(context, func(name string, _ data.Value) bool { return !s.process.OpenData && s.process.Field(name) == nil })
	_, err := w.Start(process.Create{Definition: s.process, Key: key, Context: context}, s.activity)
	return err
}
