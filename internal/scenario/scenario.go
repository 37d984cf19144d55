// Package scenario owns the files in process/testdata, which say what
// definitions mean. The caller gives it an [Engine] to run them on: the bare
// [Kernel], or the real one. Both must show the same.
//
// A file has a definition (see sketch), and then commands that each start with
// "$ " and are followed by what the history then shows:
//
//	$ complete A n=2
//	set: p{"n":2}
//	ended: A, B terminated
//	open: C, D running
//
// A command names a process or an activity by its id in the definition, a whole
// loop as "A*", and the second open instance as "A#2".
package scenario

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/fault"
)

// Epoch is the time at which every scenario starts.
var Epoch = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)

// Key is the key of the process that a scenario starts, and so of its messages.
const Key = "case"

// Command is a line such as `accept A ann clerk` or `message paid m1 n=2`.
type Command struct {
	Verb string
	// Name is the word after the verb, and ID what it stands for, if anything.
	Name string
	ID   uuid.UUID
	// Word and Roles are the words after that, and Values all NAME=JSON pairs.
	Word   string
	Roles  []string
	Values data.Values
}

// Engine is what a scenario runs on.
type Engine interface {
	Do(Command) error
	// Histories returns the events of every process, in any order of processes.
	Histories() [][]audit.Event
	// Pause waits for what the engine does by itself, and is false if no more will come.
	Pause() bool
}

// Scenario is a parsed file.
type Scenario struct {
	XPDL []byte
	// Text is the whole file.
	Text string

	head  string
	steps []step
}

type step struct{ command, want string }

// Load reads a file.
func Load(path string) (*Scenario, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parts := strings.Split(string(text), "\n$ ")
	s := &Scenario{Text: string(text), head: parts[0]}
	for _, part := range parts[1:] {
		command, want, _ := strings.Cut(strings.TrimSpace(part), "\n")
		s.steps = append(s.steps, step{command, want})
	}
	lines := slices.DeleteFunc(strings.Split(s.head, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
	s.XPDL, err = expand(lines)
	return s, err
}

// Run gives the commands to an engine on which XPDL is deployed. It returns the
// file with what the engine showed, which is Text if all is as expected.
func (s *Scenario) Run(engine Engine) (string, error) {
	text, seen := s.head, view{}
	for _, step := range s.steps {
		command, err := seen.parse(step.command)
		if err != nil {
			return text, fmt.Errorf("%q: %w", step.command, err)
		}
		var refusal []string
		if err := engine.Do(command); fault.Of(err) != "" {
			refusal = []string{"refused: " + string(fault.Of(err))}
		} else if err != nil {
			return text, fmt.Errorf("%q: %w", step.command, err)
		}
		for before, more := seen, true; more; {
			seen = look(engine.Histories(), before)
			got := strings.Join(slices.Concat(refusal, seen.lines), "\n")
			if more = got != step.want && engine.Pause(); !more {
				text += "\n$ " + step.command + "\n" + got + "\n"
			}
		}
	}
	return text, nil
}

func (v view) parse(line string) (c Command, err error) {
	var words []string
	c.Values = data.Values{}
	for word := range strings.FieldsSeq(line) {
		if name, value, pair := strings.Cut(word, "="); !pair {
			words = append(words, word)
		} else if c.Values[name], err = data.Parse([]byte(value)); err != nil {
			return c, err
		}
	}
	if len(words) < 2 {
		return c, fmt.Errorf("a command has a verb and a name")
	}
	if c.Verb, c.Name = words[0], words[1]; len(words) > 2 {
		c.Word, c.Roles = words[2], words[3:]
	}
	if slices.Contains([]string{"create", "start", "wait", "message", "signal"}, c.Verb) {
		return c, nil
	}
	name, nth, _ := strings.Cut(c.Name, "#")
	open := 0
	// With no open instance, the command goes to a closed one, to be refused.
	for _, x := range v.instances {
		if x.name != name {
			continue
		}
		if c.ID = x.id; !x.state.Closed() {
			if open++; fmt.Sprint(open) == cmp.Or(nth, "1") {
				return c, nil
			}
		}
	}
	if c.ID == uuid.Nil || open > 0 {
		return c, fmt.Errorf("there has been no %s", c.Name)
	}
	return c, nil
}
