// Package api owns the HTTP API: its routes, who may call each, the OpenAPI
// document and the metrics. A route parses, calls the engine and prints.
//
// The caller owns the listener, TLS and the limit on reading headers. It must set
// no WriteTimeout: each route has its own limits, and some wait for minutes.
package api

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/wfmc"
)

// Options sets up the API. Its zero value works.
type Options struct {
	// AdminToken is a secret that is accepted besides the stored ones, as "admin".
	AdminToken string
	// Logger gets each request at debug level. It defaults to slog.Default().
	Logger *slog.Logger
	// Metrics counts what the engine does only if the engine has its Observer.
	Metrics *Metrics
	// Version is the program's, for the OpenAPI document.
	Version string
}

// maxRequests at once bound the memory that overload can take.
const maxRequests = 10_000

type server struct {
	engine  *wfmc.Engine
	auth    Authenticator
	logger  *slog.Logger
	metrics *Metrics
	mux     *http.ServeMux
	api     huma.API
	// operator is set by [Direct] alone.
	operator string
	busy     atomic.Int64
}

// New returns the handler for /v1, /healthz and /metrics.
func New(engine *wfmc.Engine, options Options) http.Handler { return newServer(engine, options) }

// Direct returns a handler for a program that holds the database itself. It asks
// for no token, acts as an admin of the given name, and answers with the
// database's own errors. It must never be put on a network.
func Direct(engine *wfmc.Engine, actor string) http.Handler {
	s := newServer(engine, Options{Logger: slog.New(slog.DiscardHandler)})
	s.operator = actor
	return s
}

func newServer(engine *wfmc.Engine, options Options) *server {
	s := &server{
		engine: engine, auth: Authenticator{Engine: engine, AdminToken: options.AdminToken},
		logger: cmp.Or(options.Logger, slog.Default()), metrics: options.Metrics, mux: http.NewServeMux(),
	}
	if s.metrics == nil {
		s.metrics = NewMetrics()
	}
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[data.Value](), reflect.TypeFor[any]())
	schemas.RegisterTypeAlias(reflect.TypeFor[audit.Hash](), reflect.TypeFor[string]())
	s.api = humago.New(s.mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "wfmc", Version: cmp.Or(options.Version, "devel")},
			Components: &huma.Components{
				Schemas:         schemas,
				SecuritySchemes: map[string]*huma.SecurityScheme{bearer: {Type: "http", Scheme: bearer}},
			},
		},
		Formats:       huma.DefaultFormats,
		DefaultFormat: jsonType,
		Transformers:  []huma.Transformer{codeParameterErrors},
		// A misspelt filter must not select everything.
		RejectUnknownQueryParameters: true,
	})
	s.operationRoutes()
	s.definitionRoutes()
	s.requesterRoutes()
	s.processRoutes()
	s.bulkRoutes()
	s.activityRoutes()
	s.workRoutes()
	s.messageRoutes()
	s.tokenRoutes()
	s.auditRoutes()
	s.mux.HandleFunc("/", s.noRoute)
	// No reply has the shape of huma's own errors.
	delete(schemas.Map(), "ErrorModel")
	delete(schemas.Map(), "ErrorDetail")
	return s
}

// exchange is one request and its reply.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	token   wfmc.Token
	// status is 200 unless a route sets another.
	status int
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	x.status = status
	x.allowWriting()
	x.ResponseWriter.WriteHeader(status)
}

// allowWriting gives the client time to take what is written next. Here and for
// reading, only a writer with no connection behind it refuses a deadline.
func (x *exchange) allowWriting() {
	_ = http.NewResponseController(x).SetWriteDeadline(time.Now().Add(transferTime))
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began, x := time.Now(), &exchange{ResponseWriter: w, status: http.StatusOK}
	x.request = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(began.Add(transferTime))
	}
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			defer panic(cause)
		} else if cause != nil && r.Context().Err() == nil {
			s.refuse(x, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		// The pattern stands for the URL, in which a client may have put a secret.
		route, took := x.request.Pattern, time.Since(began)
		s.metrics.served(route, x.status, took)
		s.logger.LogAttrs(r.Context(), slog.LevelDebug, "request",
			slog.String("route", route), slog.Int("status", x.status), slog.String("actor", x.token.Name), slog.Duration("took", took))
	}()
	defer s.busy.Add(-1)
	if s.busy.Add(1) > maxRequests {
		s.refuse(x, newProblem(http.StatusServiceUnavailable, wfmc.ErrUnavailable, "this node is busy; try again"))
		return
	}
	s.mux.ServeHTTP(x, x.request)
}

func (s *server) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	err := wfmc.ErrNotFound.Errorf("there is no route %.200q; /v1/openapi.json lists them", r.URL.Path)
	if methods := strings.Join(allowed, ", "); methods != "" {
		w.Header().Set("Allow", methods)
		err = errMethodNotAllowed.Errorf("this route takes %s, not %.20s", methods, r.Method)
	}
	s.refuse(exchangeOf(r.Context()), err)
}
