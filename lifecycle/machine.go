package lifecycle

import (
	"context"
	"slices"

	"github.com/looplab/fsm"
)

// Machine is a lifecycle. It is immutable, so one serves every process.
type Machine struct {
	events fsm.Events
	next   [len(States)][]State
}

// Move declares that the named event leads to one state from each of some others.
func Move(event string, to State, from ...State) fsm.EventDesc {
	move := fsm.EventDesc{Name: event, Dst: string(to)}
	for _, s := range from {
		move.Src = append(move.Src, string(s))
	}
	return move
}

// Declare derives a table by trying every event in every state. An fsm.FSM
// holds one current state, so it could not be shared as the table can.
func Declare(events fsm.Events) *Machine {
	m := &Machine{events: events}
	for i, from := range States {
		for _, event := range events {
			machine := fsm.NewFSM(string(from), events, nil)
			if machine.Event(context.Background(), event.Name) == nil {
				m.next[i] = append(m.next[i], State(machine.Current()))
			}
		}
	}
	return m
}

// Next returns the states that can follow from: the standard's valid_states.
func (m *Machine) Next(from State) []State { return slices.Clone(m.from(from)) }

// Allows reports whether one event leads from one state to the other.
func (m *Machine) Allows(from, to State) bool { return slices.Contains(m.from(from), to) }

func (m *Machine) from(s State) []State {
	if i := slices.Index(States[:], s); i >= 0 {
		return m.next[i]
	}
	return nil
}

// Mermaid draws the lifecycle as a flowchart.
func (m *Machine) Mermaid() (string, error) {
	return fsm.VisualizeForMermaidWithGraphType(fsm.NewFSM(string(NotStarted), m.events, nil), fsm.FlowChart)
}
