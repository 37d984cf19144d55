package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/wfmc"
)

const problemType = "application/problem+json"

// The codes that only HTTP has.
const (
	errBadRequest       fault.Code = "BadRequest" // the URL or the body cannot be parsed
	errForbidden        fault.Code = "Forbidden"
	errMethodNotAllowed fault.Code = "MethodNotAllowed"
	errInternal         fault.Code = "Internal"
)

// statuses leaves out the refusals that are due to a state, which are 409.
var statuses = map[fault.Code]int{
	errBadRequest:             http.StatusBadRequest,
	wfmc.ErrUnauthenticated:   http.StatusUnauthorized,
	errForbidden:              http.StatusForbidden,
	wfmc.ErrInvalidResource:   http.StatusForbidden,
	wfmc.ErrNotFound:          http.StatusNotFound,
	errMethodNotAllowed:       http.StatusMethodNotAllowed,
	wfmc.ErrInvalidData:       http.StatusUnprocessableEntity,
	wfmc.ErrInvalidDefinition: http.StatusUnprocessableEntity,
	wfmc.ErrInvalidPerformer:  http.StatusUnprocessableEntity,
	wfmc.ErrInvalidRequester:  http.StatusUnprocessableEntity,
	wfmc.ErrInvalidState:      http.StatusUnprocessableEntity,
	wfmc.ErrLimitExceeded:     http.StatusUnprocessableEntity,
	wfmc.ErrRequesterRequired: http.StatusUnprocessableEntity,
	errInternal:               http.StatusInternalServerError,
	wfmc.ErrUnavailable:       http.StatusServiceUnavailable,
}

// problemDetails is the body of every refusal, by RFC 9457.
type problemDetails struct {
	Title    string               `json:"title"`
	Status   int                  `json:"status"`
	Code     fault.Code           `json:"code" doc:"Stable, for programs to act on"`
	Detail   string               `json:"detail"`
	Problems []definition.Problem `json:"problems,omitempty" doc:"What is wrong with a definition"`
}

func (p *problemDetails) Error() string             { return p.Detail }
func (p *problemDetails) GetStatus() int            { return p.Status }
func (p *problemDetails) ContentType(string) string { return problemType }

func newProblem(status int, code fault.Code, detail string) *problemDetails {
	return &problemDetails{Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

// problemOf keeps the text of refusals only: any other may come from the database.
func problemOf(err error) *problemDetails {
	if p, ok := errors.AsType[*problemDetails](err); ok {
		return p
	}
	code := fault.Of(err)
	detail := strings.TrimPrefix(err.Error(), string(code)+": ")
	switch {
	case code == wfmc.ErrUnavailable || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		code, detail = wfmc.ErrUnavailable, "the server is stopping, or its database did not answer in time; a command may or may not have been applied"
	case code == "":
		code, detail = errInternal, "the server failed; its log has the cause"
	}
	return newProblem(cmp.Or(statuses[code], http.StatusConflict), code, detail)
}

// problem is problemOf, with the headers and the log entry that go with it.
func (s *server) problem(x *exchange, err error) *problemDetails {
	p := problemOf(err)
	switch p.Status {
	case http.StatusUnauthorized:
		x.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		x.Header().Set("Retry-After", "1")
	}
	if p.Status >= http.StatusInternalServerError && s.operator != "" {
		p.Detail = err.Error()
	}
	if p.Status >= http.StatusInternalServerError && x.request.Context().Err() == nil {
		s.logger.Error("a request failed", "route", x.request.Pattern, "actor", x.token.Name, "error", loggable(err))
	}
	return p
}

// loggable leaves out the database's own words, which may quote data or an account.
func loggable(err error) string {
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return "the database answered with SQLSTATE " + refused.Code
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return "the database cannot be reached"
	}
	return err.Error()
}

// refuse answers outside a route's handler.
func (s *server) refuse(x *exchange, err error) {
	p := s.problem(x, err)
	x.Header().Set("Content-Type", problemType)
	x.WriteHeader(p.Status)
	_ = json.NewEncoder(x).Encode(p) // the client has gone
}

// codeParameterErrors gives huma's refusals of parameters the shape of all others.
func codeParameterErrors(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	var causes []string
	for _, cause := range model.Errors {
		causes = append(causes, cause.Location+": "+cause.Message)
	}
	return newProblem(model.Status, wfmc.ErrInvalidData, cmp.Or(strings.Join(causes, "; "), model.Detail)), nil
}
