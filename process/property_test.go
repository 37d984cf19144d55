package process_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

var seeds = flag.Int("seeds", 400, "how many random definitions the property tests try")

var rootID = ids.Member(uuid.MustParse("01900000-0000-7000-8000-000000000000"), 0)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestGuaranteesHoldForRandomGraphsAndCommands(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			w := newWalk(t, r, randomLibrary(r, 2))
			for i := 0; i < 50 && !w.tree.Root().State.Closed() && len(w.states) < 300; i++ {
				cmd := w.progress()
				if cmd == nil || r.IntN(3) == 0 {
					cmd = w.meddle()
				}
				w.check(cmd)
			}
			w.require(w.tree.Root().State.Closed() || w.apply(w.tree, process.Abort{ID: rootID}), "abort is refused")
			w.store(w.tree.Flush())
			w.check(process.Resume{ID: rootID})
			for id, state := range w.states {
				w.require(state.Closed(), "%s outlives its root, as %s", id, state)
			}
		})
	}
}

// walk is one run, with all that a store would know of it.
type walk struct {
	*testing.T
	r    *rand.Rand
	env  process.Env
	tree *process.Tree
	log  []string

	commits   []func(*process.Restorer)
	states    map[uuid.UUID]lifecycle.State
	incidents map[uuid.UUID]bool
	rows      map[uuid.UUID]process.Wait
	leases    map[string]bool
	// reached has the activities that got past their join.
	reached map[string]bool
}

func newWalk(t *testing.T, r *rand.Rand, l library) *walk {
	w := &walk{
		T: t, r: r, tree: process.New(rootID), env: process.Env{Library: l, Now: time.Unix(1_800_000_000, 0), By: process.By{Actor: "ann"}},
		states: map[uuid.UUID]lifecycle.State{}, incidents: map[uuid.UUID]bool{}, rows: map[uuid.UUID]process.Wait{}, leases: map[string]bool{}, reached: map[string]bool{},
	}
	w.require(w.apply(w.tree, process.Create{Definition: l[0]}) && w.apply(w.tree, process.Start{ID: rootID}), "it does not start")
	w.store(w.tree.Flush())
	return w
}

func (w *walk) require(holds bool, format string, args ...any) {
	if !holds {
		w.Helper()
		w.Fatalf("%s\nafter:\n%s\nof %s", fmt.Sprintf(format, args...), strings.Join(w.log, "\n"), must(json.Marshal(w.env.Library)))
	}
}

func (w *walk) apply(tree *process.Tree, cmd process.Command) (accepted bool) {
	err := tree.Apply(cmd, w.env)
	w.require(err == nil || !errors.Is(err, process.ErrBroken) && fault.Of(err) != "", "%T: %v", cmd, err)
	return err == nil
}

func everything(tree *process.Tree) []*process.Execution {
	return append(tree.Open(), tree.Alarms()...)
}

func (w *walk) values() data.Values {
	return data.Values{pick(w.r, flags...): data.Bool(w.r.IntN(2) == 0)}
}

// progress returns a command that something waits for, or nil.
func (w *walk) progress() process.Command {
	waiting := slices.DeleteFunc(everything(w.tree), func(x *process.Execution) bool {
		return x.Node == "" && (x.Wait().Kind == "" || x.Wait().Kind == process.ForResume)
	})
	if len(waiting) == 0 {
		return nil
	}
	x := pick(w.r, waiting...)
	id, wait := x.ID(), x.Wait()
	if due := time.UnixMicro(wait.Due); due.After(w.env.Now) {
		w.env.Now = due
	}
	result, choice := w.values(), ""
	if choices := x.Choices(); x.Role != process.Alarm && choices != nil {
		choice = pick(w.r, choices...).ID
		result[process.ChoiceName] = data.Text(choice)
	}
	switch {
	case x.Role == process.Alarm:
		return process.Trigger{ID: id, Kind: definition.TriggerKind(wait.Kind)}
	case wait.Kind == process.ForIncident:
		return pick[process.Command](w.r, process.Retry{ID: id}, process.Skip{ID: id, Choice: choice})
	case wait.Kind == process.ForWork && w.r.IntN(2) == 0:
		return process.Claim{ID: id, Application: wait.Name, Node: pick(w.r, "", "north", "south"), Lease: time.Minute}
	case w.r.IntN(8) == 0:
		return process.Fail{ID: id, Failure: activity.Failure{Exception: pick(w.r, "", "Oops"), Permanent: w.r.IntN(2) == 0}}
	}
	return process.Complete{ID: id, Result: result}
}

// meddle returns any command, aimed at anything.
func (w *walk) meddle() process.Command {
	open := w.tree.Open()
	id := pick(w.r, open...).ID()
	if w.r.IntN(8) == 0 {
		id = ids.Member(rootID, w.r.Uint32N(open[len(open)-1].Number+3))
	}
	if i := slices.IndexFunc(open, func(x *process.Execution) bool { return x.Suspension != nil }); i >= 0 && w.r.IntN(3) == 0 {
		return process.Resume{ID: open[i].ID()}
	}
	user := pick(w.r, "ann", "ann", "bob")
	return pick[process.Command](w.r,
		process.Suspend{ID: id}, process.Suspend{ID: id}, process.Suspend{ID: rootID}, process.Resume{ID: id},
		process.Abort{ID: id}, process.Terminate{ID: id}, process.Skip{ID: id}, process.Retry{ID: id}, process.Start{ID: id},
		process.Complete{ID: id, Attempt: w.r.IntN(2)}, process.Complete{ID: id, Result: data.Values{"stranger": data.Null}}, process.Fail{ID: id},
		process.Accept{ID: id, Resource: process.Resource{Name: user}}, process.Release{ID: id, User: user}, process.Reassign{ID: id, User: user},
		process.SetContext{ID: id, Values: w.values()}, process.ChangeState{ID: id, To: pick(w.r, lifecycle.States[:]...)},
		process.Trigger{ID: id, Kind: definition.OnSignal}, process.MoveTimer{ID: id, Due: w.env.Now},
	)
}

func (w *walk) restored(commits ...func(*process.Restorer)) *process.Tree {
	restorer := process.NewRestorer()
	for _, commit := range commits {
		commit(restorer)
	}
	return must(restorer.Tree(rootID, w.env.Library))
}

func (w *walk) patch(encoded []byte) func(*process.Restorer) {
	return func(r *process.Restorer) { w.require(r.Patch(encoded) == nil, "%s does not restore", encoded) }
}

func snapshot(tree *process.Tree) string { return string(must(tree.Snapshot())) }

// outcome is all that can be seen of a command.
func outcome(tree *process.Tree, change *process.Change) string {
	seen := fmt.Sprint(snapshot(tree), change.Leased, change.Released, len(change.Queued), len(change.Dequeued))
	for _, history := range change.Histories {
		seen += string(must(json.Marshal(history.Events)))
	}
	return seen
}

// check gives a command to the live tree and to restored ones.
func (w *walk) check(cmd process.Command) {
	w.log = append(w.log, fmt.Sprintf("%T%+v", cmd, cmd))
	before, rootState := snapshot(w.tree), w.tree.Root().State
	var twins []*process.Tree
	if !rootState.Closed() {
		twins = append(twins, w.restored(w.commits...), w.restored(w.patch([]byte(before))))
	}
	if rootState == lifecycle.Running {
		paused := w.restored(w.patch([]byte(before)))
		w.require(w.apply(paused, process.Suspend{ID: rootID}) && w.apply(paused, process.Resume{ID: rootID}), "suspend or resume is refused")
		paused.Flush()
		w.require(snapshot(paused) == before, "suspend and resume made\n%s\nof\n%s", snapshot(paused), before)
		twins = append(twins, paused)
	}

	accepted := w.apply(w.tree, cmd)
	change := w.tree.Flush()
	w.require(accepted || change.Empty() && snapshot(w.tree) == before, "a refused command changed the tree")
	want := outcome(w.tree, change)
	for i, twin := range twins {
		w.require(w.apply(twin, cmd) == accepted, "restored tree %d answers otherwise", i)
		got := outcome(twin, twin.Flush())
		w.require(got == want, "restored tree %d gives\n%s\nand the live one\n%s", i, got, want)
	}
	w.store(change)
}

// store takes in a change as the shell would, and holds it against the tree.
func (w *walk) store(change *process.Change) {
	defer change.Release()
	for _, history := range change.Histories {
		id, events := history.Process.ID(), slices.Clone(history.Events)
		w.commits = append(w.commits, func(r *process.Restorer) { r.Events(id, events) })
		for i := range events {
			w.event(id, &events[i])
		}
	}
	if !change.Empty() {
		w.commits = append(w.commits, w.patch(must(change.AppendPatch(nil))))
	}
	for _, x := range change.Queued {
		w.rows[x.ID()] = x.Wait()
	}
	for _, x := range change.Dequeued {
		w.require(w.rows[x.ID()].Kind != "", "%s had no row to remove", x)
		delete(w.rows, x.ID())
	}
	for _, node := range change.Leased {
		w.require(!w.leases[node], "%s is leased twice", node)
		w.leases[node] = true
	}
	for _, node := range change.Released {
		delete(w.leases, node)
	}

	rows, leases := map[uuid.UUID]process.Wait{}, map[string]bool{}
	waits := w.tree.Root().State.Closed()
	for _, x := range everything(w.tree) {
		if wait := x.Wait(); wait.Kind != "" {
			rows[x.ID()] = wait
			// A deadline or a limit is no reason to be open.
			waits = waits || x.Role != process.Alarm || x.Armed.Awaited
		}
		if x.Node != "" {
			leases[x.Node] = true
		}
		waits = waits || x.Node != "" || x.State == lifecycle.Suspended
		w.require(x.State == w.states[x.ID()], "%s is %s, but its history says %s", x, x.State, w.states[x.ID()])
	}
	w.require(maps.Equal(rows, w.rows), "the queue has %v, and the tree %v", w.rows, rows)
	w.require(maps.Equal(leases, w.leases), "the leases are %v, and the tree's %v", w.leases, leases)
	w.require(waits, "the process is open and waits for nothing: %s", snapshot(w.tree))
}

func (w *walk) event(p uuid.UUID, e *audit.Event) {
	id, machine := e.ActivityID, activity.Lifecycle
	if id == uuid.Nil {
		id, machine = p, process.Lifecycle
	}
	w.require(!w.states[p].Closed() && (!w.states[id].Closed() || e.Type == audit.BranchEnded || e.Origin != uuid.Nil), "%+v follows a final event", *e)
	if e.Origin == uuid.Nil && (e.Type == audit.IncidentOpened || e.Type == audit.IncidentClosed) {
		w.incidents[id] = e.Type == audit.IncidentOpened
	}
	if e.NewState == "" {
		return
	}
	w.require(e.OldState == w.states[id], "%+v does not start from %s", *e, w.states[id])
	w.require(machine.Allows(e.OldState, e.NewState) || e.OldState == "" && e.NewState == lifecycle.NotStarted, "%+v is no legal move", *e)
	w.require(!e.NewState.Closed() || !w.incidents[id], "%+v leaves an incident open", *e)
	stops := e.NewState == lifecycle.Suspended || e.NewState == lifecycle.Aborted || e.NewState == lifecycle.Terminated
	w.require(stops || id == p || w.states[p] != lifecycle.Suspended, "%+v happens while suspended", *e)
	w.states[id] = e.NewState
	w.reached[e.Activity] = w.reached[e.Activity] || e.NewState == lifecycle.Running
}
