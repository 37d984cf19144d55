package api

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/wfmc-go/engine/wfmc"
)

// Limits on time.
const (
	workTime     = 30 * time.Second // for the engine to answer
	transferTime = time.Minute      // for a body to arrive, or a reply to be taken
	maxWait      = 5 * time.Minute  // a longer wait is cut to this
)

const jsonType = "application/json"

// endpoint declares a route. Its roles are the only ones that reach its handler.
type endpoint struct {
	id, pattern, summary string
	roles                roles
}

// call is what a handler gets: a context that ends after workTime, and who calls.
type call struct {
	context.Context
	*exchange
}

func (c call) by(reason string) wfmc.By { return wfmc.By{Actor: c.token.Name, Reason: reason} }

// lasting returns a context for work that may take longer than workTime.
func (c call) lasting(d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.request.Context(), d)
}

// none stands for no parameters, or for a reply with nothing to say.
type none struct{}

// stream is a reply that writes itself.
type stream = func(huma.Context)

type reply[Out any] struct {
	Status int
	Body   Out
}

// route adds a route whose path and query are parsed into P. It returns the
// route's entry in the OpenAPI document.
func route[P, Out any](s *server, e endpoint, handle func(call, *P) (Out, error)) *huma.Operation {
	method, path, _ := strings.Cut(e.pattern, " ")
	op := huma.Operation{
		OperationID: e.id, Method: method, Path: path, Summary: e.summary,
		Responses: map[string]*huma.Response{
			"default": {Description: "A refusal", Content: content[problemDetails](s, problemType)},
		},
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			x := exchangeOf(ctx.Context())
			if err := s.admit(x, e.roles); err != nil {
				s.refuse(x, err)
				return
			}
			next(ctx)
		}},
	}
	for _, role := range e.roles {
		if role != stranger {
			op.Security = append(op.Security, map[string][]string{bearer: {string(role)}})
		}
	}
	huma.Register(s.api, op, func(ctx context.Context, params *P) (*reply[Out], error) {
		ctx, cancel := context.WithTimeout(ctx, workTime)
		defer cancel()
		c := call{ctx, exchangeOf(ctx)}
		out, err := handle(c, params)
		if err != nil {
			return nil, s.problem(c.exchange, err)
		}
		return &reply[Out]{Status: c.status, Body: out}, nil
	})
	item := s.api.OpenAPI().Paths[path]
	return map[string]*huma.Operation{
		http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodDelete: item.Delete,
	}[method]
}

// command is route for one with a JSON body, B. huma only documents the body: it
// would parse it twice, once through float64.
func command[P, B, Out any](s *server, e endpoint, handle func(call, *P, B) (Out, error)) *huma.Operation {
	op := route(s, e, func(c call, params *P) (out Out, err error) {
		var body B
		if err := c.decode(&body); err != nil {
			return out, err
		}
		return handle(c, params, body)
	})
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[B](), false, "")
	op.RequestBody = &huma.RequestBody{Content: content[B](s, jsonType), Required: len(schema.Required) > 0}
	return op
}

func content[T any](s *server, mediaType string) map[string]*huma.MediaType {
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
	return map[string]*huma.MediaType{mediaType: {Schema: schema}}
}

// mayCreate documents that a route answers 201 when it has made something.
func mayCreate(op *huma.Operation) {
	op.Responses["201"] = &huma.Response{Description: "Created", Content: op.Responses["200"].Content}
}
