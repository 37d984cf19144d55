// Package console owns the web console. Its pages are rendered on the server, from
// calls to the engine and nothing else. The one script draws diagrams, with the
// vendored dagre 3.1.5 where a file has no coordinates, and keeps pages fresh.
package console

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/wfmc"
)

//go:embed templates static
var files embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Authenticator tells whose a token is.
type Authenticator interface {
	Authenticate(ctx context.Context, secret string) (wfmc.Token, error)
}

type console struct {
	engine *wfmc.Engine
	auth   Authenticator
	logger *slog.Logger
	mux    *http.ServeMux
	pages  map[string]*template.Template
}

// Who may open a page. They match the API's.
var (
	admins  = []wfmc.Role{wfmc.RoleAdmin}
	viewers = []wfmc.Role{wfmc.RoleAdmin, wfmc.RoleAuditor}
	readers = []wfmc.Role{wfmc.RoleAdmin, wfmc.RoleAuditor, wfmc.RoleRequester}
	owners  = []wfmc.Role{wfmc.RoleAdmin, wfmc.RoleRequester}
	people  = []wfmc.Role{wfmc.RoleAdmin, wfmc.RoleUser}
	anyone  = []wfmc.Role{wfmc.RoleAdmin, wfmc.RoleAuditor, wfmc.RoleRequester, wfmc.RoleUser}
)

// New returns the console, to be served at "/".
func New(engine *wfmc.Engine, auth Authenticator, logger *slog.Logger) http.Handler {
	c := &console{engine: engine, auth: auth, logger: logger, mux: http.NewServeMux(), pages: map[string]*template.Template{}}
	layout := template.Must(template.New("").Funcs(helpers).ParseFS(files, "templates/layout.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	for _, name := range names {
		c.pages[strings.TrimSuffix(strings.TrimPrefix(name, "templates/"), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	c.mux.Handle("GET /static/{file}", http.FileServerFS(files))
	c.mux.HandleFunc("POST /login", c.login)
	c.route("POST /logout", anyone, (*visit).logout)
	c.route("GET /{$}", anyone, (*visit).overview)
	c.route("GET /processes", readers, (*visit).processes)
	c.route("POST /processes", owners, (*visit).act)
	c.route("GET /processes/{id}", readers, (*visit).process)
	c.route("POST /activities/{id}/{action}", admins, (*visit).resolve)
	c.route("GET /definitions", viewers, (*visit).definitions)
	c.route("POST /definitions", admins, (*visit).upload)
	c.route("GET /definition", viewers, (*visit).definition)
	c.route("POST /definition", admins, (*visit).setEnabled)
	c.route("GET /tasks", people, (*visit).tasks)
	c.route("GET /tasks/{id}", people, (*visit).task)
	c.route("POST /tasks/{id}", people, (*visit).doTask)
	c.route("GET /audit", viewers, (*visit).audit)
	c.route("GET /audit/export", viewers, (*visit).export)
	c.route("POST /audit/verify", viewers, (*visit).verify)
	c.route("/", anyone, func(*visit) error { return wfmc.ErrNotFound.Errorf("there is no such page") })

	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, 4*definition.MaxFileSize)
		c.mux.ServeHTTP(w, r)
	}))
}

// visit is one request by someone who has logged in.
type visit struct {
	*console
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	Token wfmc.Token

	// Title, Refusal and Page are for the templates.
	Title   string
	Refusal string
	Page    any
	status  int
}

const errForbidden fault.Code = "Forbidden"

func (c *console) route(pattern string, roles []wfmc.Role, handle func(*visit) error) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
		defer cancel()
		v := &visit{console: c, w: w, r: r, ctx: ctx, status: http.StatusOK}
		var err error
		switch v.Token, err = c.auth.Authenticate(ctx, c.session(r)); {
		case errors.Is(err, wfmc.ErrUnauthenticated):
			v.askToLogIn(r.URL.RequestURI())
			return
		case err != nil:
		case !slices.Contains(roles, v.Token.Role):
			err = errForbidden.Errorf("the role %s may not do this", v.Token.Role)
		default:
			err = handle(v)
		}
		if err != nil {
			v.refuse(err)
			_ = v.show("error", "That did not work", nil)
		}
	})
}

// refuse has the next page show why.
func (v *visit) refuse(err error) {
	code := fault.Of(err)
	v.status = cmp.Or(map[fault.Code]int{wfmc.ErrNotFound: http.StatusNotFound, errForbidden: http.StatusForbidden}[code], http.StatusUnprocessableEntity)
	if v.Refusal = explain(err); code == "" || code == wfmc.ErrUnavailable {
		v.logger.Error("a page failed", "page", v.r.Pattern, "error", err)
		v.status = http.StatusServiceUnavailable
	}
}

// explain keeps the database's own words to the log.
func explain(err error) string {
	code := fault.Of(err)
	if code == "" || code == wfmc.ErrUnavailable {
		return "The engine could not answer. Its log has the cause."
	}
	return strings.TrimPrefix(err.Error(), string(code)+": ")
}

func (v *visit) show(name, title string, page any) error {
	v.Title, v.Page = title, page
	var out bytes.Buffer
	if err := v.pages[name].ExecuteTemplate(&out, "layout", v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = out.WriteTo(v.w) // the browser may have gone
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// Is reports whether the visitor has one of the roles.
func (v *visit) Is(roles ...string) bool { return slices.Contains(roles, string(v.Token.Role)) }

// Field returns what was sent under a name.
func (v *visit) Field(name string) string { return strings.TrimSpace(v.r.FormValue(name)) }

// In reports whether the page is in a part of the console.
func (v *visit) In(prefix string) bool {
	return v.r.URL.Path == prefix || prefix != "/" && strings.HasPrefix(v.r.URL.Path, prefix)
}

// With returns this page's query, on the given path, with one parameter set.
func (v *visit) With(path, name, value string) string {
	query := v.r.URL.Query()
	query.Del("after")
	query.Set(name, value)
	return path + "?" + query.Encode()
}

func (v *visit) by() wfmc.By { return wfmc.By{Actor: v.Token.Name, Reason: v.Field("reason")} }

func (v *visit) page() wfmc.Page { return wfmc.Page{After: v.Field("after"), Limit: 50} }

func parseID(text string) (uuid.UUID, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return id, wfmc.ErrNotFound.Errorf("%.100q is not an id", text)
	}
	return id, nil
}
