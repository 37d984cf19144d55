package dryrun

import (
	"cmp"
	"slices"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
)

// Library finds sub-flows among files that were read and not deployed.
type Library struct {
	byID map[string][]*definition.Process
	// flawed says why a process cannot run.
	flawed map[*definition.Process]string
	// starts has the start events of the runnable processes, by kind and name.
	starts map[channel][]start
}

type start struct {
	process  *definition.Process
	activity string
}

// NewLibrary indexes the processes of the packages.
func NewLibrary(packages []*definition.Package) *Library {
	l := &Library{byID: map[string][]*definition.Process{}, flawed: map[*definition.Process]string{}, starts: map[channel][]start{}}
	for _, pkg := range packages {
		firstError := map[string]string{}
		for _, problem := range pkg.Problems {
			if problem.Severity == definition.Error && firstError[problem.Process] == "" {
				firstError[problem.Process] = problem.String()
			}
		}
		for _, p := range pkg.Processes {
			l.byID[p.ID] = append(l.byID[p.ID], p)
			if !pkg.Runnable(p) {
				l.flawed[p] = cmp.Or(firstError[""], firstError[p.ID], "it has no activities")
				continue
			}
			for _, event := range p.Starts {
				c := channel{kind: event.Kind, name: event.Name}
				l.starts[c] = append(l.starts[c], start{p, event.Activity})
			}
		}
	}
	return l
}

// Callee returns the process that a sub-flow starts, or why there is none.
func (l *Library) Callee(_ *definition.Process, call *definition.Step) (*definition.Process, error) {
	found := slices.DeleteFunc(slices.Clone(l.byID[call.Name]), func(p *definition.Process) bool {
		return call.Package != "" && p.Package != call.Package
	})
	switch {
	case len(found) == 0:
		return nil, fault.NotFound.Errorf("it is not among the files")
	case len(found) > 1:
		return nil, fault.InvalidDefinition.Errorf("%d of the files define it", len(found))
	case l.flawed[found[0]] != "":
		return nil, fault.InvalidDefinition.Errorf("%s", l.flawed[found[0]])
	}
	return found[0], nil
}

// BySerial finds nothing: only deployed definitions have serial numbers.
func (l *Library) BySerial(serial int64) (*definition.Process, error) {
	return nil, fault.NotFound.Errorf("a dry run has no stored definition %d", serial)
}

// Reachable returns root, then every runnable process that it may call,
// directly or not.
func (l *Library) Reachable(root *definition.Process) []*definition.Process {
	found, seen := []*definition.Process{root}, map[*definition.Process]bool{root: true}
	for i := 0; i < len(found); i++ {
		for _, a := range found[i].AllActivities() {
			for _, call := range a.Calls() {
				if callee, err := l.Callee(found[i], call); err == nil && !seen[callee] {
					found, seen[callee] = append(found, callee), true
				}
			}
		}
	}
	return found
}
