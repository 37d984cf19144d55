package wfmc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/formats"
	"github.com/wfmc-go/engine/definition/xpdl"
	"github.com/wfmc-go/engine/process/dryrun"
)

// DeployOptions adjusts [Engine.DeployFiles]. Its zero value is the default.
type DeployOptions struct {
	// Dialect overrides the producer that each file is recognised to be from.
	Dialect string
	By      By
}

// Deployment is what a deploy did.
type Deployment struct {
	Definitions []Deployed `json:"definitions"`
	// Problems has the warnings, and the errors of the processes that were left out.
	Problems []definition.Problem `json:"problems"`
}

// Deployed is a version of a definition that the files hold.
type Deployed struct {
	ID      string `json:"id"`
	Version int    `json:"version"`
	// New is false if these bytes were deployed before.
	New bool `json:"new"`
}

// Deploy is [Engine.DeployFiles] for one file. Messages call it by the name.
func (e *Engine) Deploy(ctx context.Context, name string, content []byte) (Deployment, error) {
	return e.DeployFiles(ctx, []definition.File{{Name: name, Content: content}}, DeployOptions{})
}

// DeployFiles makes each process in the files the next version of its id. Bytes
// that were deployed before change nothing, and open processes keep their version.
//
// A process that cannot run is left out, with its cause in the Problems. If a file
// cannot be read, or no process can run, nothing is deployed, and the error is
// [ErrInvalidDefinition].
func (e *Engine) DeployFiles(ctx context.Context, files []definition.File, options DeployOptions) (Deployment, error) {
	d := Deployment{Definitions: []Deployed{}, Problems: []definition.Problem{}}
	library, err := e.store.Files(ctx)
	if err != nil {
		return d, unavailable(err)
	}
	packages := formats.Read(files, xpdl.Options{Dialect: options.Dialect, Library: library})
	dryrun.Check(packages)
	if err := d.judge(packages); err != nil {
		return d, err
	}
	err = e.administer(ctx, options.By, func(a *admin) (err error) {
		for i := 0; i < len(files) && err == nil; i++ {
			err = a.deployPackage(&d, files[i], packages[i])
		}
		return err
	})
	if err != nil {
		d.Definitions = nil
		return d, unavailable(err)
	}
	for _, problem := range d.Problems {
		if problem.Severity == definition.Error {
			e.node.config.Logger.Warn("a process was not deployed", "process", problem.Process, "problem", problem.String())
		}
	}
	return d, nil
}

// judge collects the problems, and says whether they stop the whole deploy.
func (d *Deployment) judge(packages []*definition.Package) error {
	var causes []string
	runnable, unread := false, false
	for _, pkg := range packages {
		unread = unread || !pkg.Read
		for _, p := range pkg.Processes {
			if err := checkNames(p); err != nil && pkg.Runnable(p) {
				pkg.Problems = append(pkg.Problems, definition.Problem{Severity: definition.Error, File: pkg.File, Line: p.Line, Process: p.ID, Message: err.Error()})
			}
			runnable = runnable || pkg.Runnable(p)
		}
		for _, problem := range pkg.Problems {
			if d.Problems = append(d.Problems, problem); problem.Severity == definition.Error {
				causes = append(causes, problem.String())
			}
		}
	}
	if !unread && (runnable || causes == nil) {
		return nil
	}
	const shown = 10
	if len(causes) > shown {
		causes = append(causes[:shown], fmt.Sprintf("and %d more", len(causes)-shown))
	}
	return ErrInvalidDefinition.Errorf("%s", strings.Join(causes, "\n"))
}

// checkNames covers the names that go into an index.
func checkNames(p *definition.Process) error {
	err := checkName("process id", p.ID)
	for _, a := range p.AllActivities() {
		for _, step := range a.Steps {
			err = cmp.Or(err, checkText("name of an application, message or signal", step.Name, maxName))
		}
	}
	return err
}

func (a *admin) deployPackage(d *Deployment, file definition.File, pkg *definition.Package) error {
	ctx, store, digest, now := a.ctx, a.store, sha256.Sum256(file.Content), a.node.now()
	file.Name = data.CleanText(file.Name)
	if err := store.AddFile(ctx, digest[:], file, pkg.ID, now); err != nil {
		return err
	}
	for _, p := range pkg.Processes {
		if !pkg.Runnable(p) {
			continue
		}
		row, added, err := store.AddDefinition(ctx, p, digest[:], a.by.Actor, now)
		if err != nil {
			return err
		}
		d.Definitions = append(d.Definitions, Deployed{ID: p.ID, Version: row.Version, New: added})
		if added {
			event := a.event(audit.DefinitionDeployed)
			event.Definition, event.Version = p.ID, row.Version
			event.NewData = data.Values{"file": data.Text(file.Name), "sha256": data.Text(audit.Hash(digest).String())}
			if err := cmp.Or(a.record("", event), store.SetStartEvents(ctx, p.ID, row.Serial, startEvents(p, now))); err != nil {
				return err
			}
			continue
		}
		latest, _, err := store.Definition(ctx, p.ID, 0)
		if err != nil {
			return err
		}
		if latest.Version != row.Version {
			d.Problems = append(d.Problems, definition.Problem{
				Severity: definition.Warning, File: pkg.File, Line: p.Line, Process: p.ID,
				Message: fmt.Sprintf("this is version %d of %q; version %d stays the latest", row.Version, p.ID, latest.Version),
				Hint:    "to go back, change the file (a comment will do), or name the version at the start",
			})
		}
	}
	return nil
}
