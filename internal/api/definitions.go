package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/wfmc"
)

const (
	formType = "multipart/form-data"
	maxFile  = 16 << 20
	maxForm  = 4 * maxFile
	maxFiles = 1000
)

type deployParams struct {
	Name    string `query:"name" maxLength:"512" doc:"What messages call the file"`
	Dialect string `query:"dialect"`
}

type definitionPath struct {
	ID string `path:"id"`
}

type definitionParams struct {
	ID      string `path:"id"`
	Version int32  `query:"version" minimum:"0" doc:"The latest by default"`
}

func (s *server) definitionRoutes() {
	deploy := route(s, endpoint{"deploy", "POST /v1/definitions", "Deploy a file, or a form of files", admins}, s.deploy)
	file := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	form := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{"file": {Type: huma.TypeArray, Items: file}}}
	deploy.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		"application/octet-stream": {Schema: file}, formType: {Schema: form},
	}}
	mayCreate(deploy)

	route(s, endpoint{"listDefinitions", "GET /v1/definitions", "List the latest version of each definition", readers},
		func(c call, p *Paged) (wfmc.List[wfmc.Manager], error) {
			all, err := s.engine.Managers(c)
			list, pageErr := pageOf(all, *p)
			return list, cmp.Or(err, pageErr)
		})
	route(s, endpoint{"getDefinition", "GET /v1/definitions/{id}", "Show a definition", readers},
		func(c call, p *definitionParams) (wfmc.Manager, error) {
			return s.engine.Manager(c, p.ID, int(p.Version))
		})

	change := func(e endpoint, apply func(context.Context, string, wfmc.By) error) {
		command(s, e, func(c call, p *definitionPath, b reasonBody) (wfmc.Manager, error) {
			if err := apply(c, p.ID, c.by(b.Reason)); err != nil {
				return wfmc.Manager{}, err
			}
			return s.engine.Manager(c, p.ID, 0)
		})
	}
	change(endpoint{"enableDefinition", "POST /v1/definitions/{id}/enable", "Allow new processes again", admins}, s.engine.Enable)
	change(endpoint{"disableDefinition", "POST /v1/definitions/{id}/disable", "Refuse new processes", admins}, s.engine.Disable)
}

func (s *server) deploy(c call, p *deployParams) (wfmc.Deployment, error) {
	files, err := c.files(cmp.Or(p.Name, "definition"))
	if err != nil {
		return wfmc.Deployment{}, err
	}
	ctx, cancel := c.lasting(maxWait)
	defer cancel()
	d, err := s.engine.DeployFiles(ctx, files, wfmc.DeployOptions{Dialect: p.Dialect, By: c.by("")})
	if errors.Is(err, wfmc.ErrInvalidDefinition) {
		refusal := problemOf(err)
		refusal.Problems = d.Problems
		return d, refusal
	}
	if slices.ContainsFunc(d.Definitions, func(d wfmc.Deployed) bool { return d.New }) {
		c.status = http.StatusCreated
	}
	return d, err
}

// files returns the parts of a form, or else the body as one file of that name.
func (x *exchange) files(name string) (files []definition.File, err error) {
	mediaType, params, _ := mime.ParseMediaType(x.request.Header.Get("Content-Type"))
	if mediaType != formType {
		body, err := x.read(maxFile)
		return []definition.File{{Name: name, Content: body}}, err
	}
	body, err := x.read(maxForm)
	if err != nil {
		return nil, err
	}
	for form := multipart.NewReader(bytes.NewReader(body), params["boundary"]); len(files) <= maxFiles; {
		var file []byte
		part, err := form.NextPart()
		ended := err == io.EOF //nolint:errorlint // a wrapped EOF means that the form was cut short
		if err == nil {
			file, err = io.ReadAll(part)
		}
		switch {
		case ended && files == nil:
			return nil, wfmc.ErrInvalidData.Errorf("the form has no file")
		case ended:
			return files, nil
		case err != nil:
			return nil, errBadRequest.Errorf("the form cannot be read: %.200v", err)
		}
		files = append(files, definition.File{Name: cmp.Or(part.FileName(), part.FormName(), name), Content: file})
	}
	return nil, wfmc.ErrLimitExceeded.Errorf("the form is over the limit of %d files", maxFiles)
}
