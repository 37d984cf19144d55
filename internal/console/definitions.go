package console

import (
	"cmp"
	"errors"
	"io"
	"net/url"
	"strconv"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/wfmc"
)

type definitionsPage struct {
	Managers   []wfmc.Manager
	Deployment *wfmc.Deployment
}

func (v *visit) definitions() error { return v.showDefinitions(nil) }

func (v *visit) showDefinitions(deployment *wfmc.Deployment) error {
	managers, err := v.engine.Managers(v.ctx)
	if err != nil {
		return err
	}
	return v.show("definitions", "Definitions", definitionsPage{managers, deployment})
}

func (v *visit) upload() error {
	parts, err := v.r.MultipartReader()
	var files []definition.File
	for err == nil {
		part, partErr := parts.NextPart()
		if err = partErr; err == nil && part.FileName() != "" {
			file := definition.File{Name: part.FileName()}
			file.Content, err = io.ReadAll(io.LimitReader(part, definition.MaxFileSize+1))
			files = append(files, file)
		}
	}
	if !errors.Is(err, io.EOF) || files == nil {
		return wfmc.ErrInvalidData.Errorf("Choose one or more files, of up to %d MiB each.", definition.MaxFileSize>>20)
	}
	deployment, err := v.engine.DeployFiles(v.ctx, files, wfmc.DeployOptions{By: wfmc.By{Actor: v.Token.Name}})
	if errors.Is(err, wfmc.ErrInvalidDefinition) {
		v.refuse(wfmc.ErrInvalidDefinition.Errorf("Nothing was deployed."))
	} else if err != nil {
		return err
	}
	return v.showDefinitions(&deployment)
}

// sample is how many of the latest processes a definition's figures come from.
const sample = 100

type definitionPage struct {
	wfmc.Manager
	Versions   []int
	Diagrams   []diagram
	Sampled    int
	Activities []activityRow
}

type activityRow struct {
	Name, Median               string
	Completed, Open, Incidents int
}

func (v *visit) definition() (err error) {
	var page definitionPage
	latest, err := v.engine.Manager(v.ctx, v.Field("id"), 0)
	if err != nil {
		return err
	}
	for version := latest.Version; version > max(latest.Version-30, 0); version-- {
		page.Versions = append(page.Versions, version)
	}
	version, _ := strconv.Atoi(v.Field("version"))
	if page.Manager, err = v.engine.Manager(v.ctx, latest.ID, version); err != nil {
		return err
	}
	events, sampled, err := v.engine.Sample(v.ctx, page.ID, page.Version, sample)
	if err != nil {
		return err
	}
	course := newCourse()
	course.summary = true
	for i := range events {
		course.apply(&events[i])
	}
	page.Sampled, page.Diagrams = sampled, diagramsOf(page.Graph, course)
	for _, a := range page.Graph.AllActivities() {
		if p := course.activities[a.ID]; p != nil && len(a.Steps) > 0 && !a.Operator && len(page.Activities) < mostNodes {
			page.Activities = append(page.Activities, activityRow{cmp.Or(a.Name, a.ID), p.median(), len(p.durations), p.open, p.incidents})
		}
	}
	return v.show("definition", cmp.Or(page.Name, page.ID), page)
}

func (v *visit) setEnabled() error {
	set, id := v.engine.Disable, v.Field("id")
	if v.Field("enabled") == "true" {
		set = v.engine.Enable
	}
	if err := set(v.ctx, id, v.by()); err != nil {
		return err
	}
	return v.redirect("/definition?id=" + url.QueryEscape(id))
}
