package cli

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/wfmc"
)

// action is what a call does.
type action = func(context.Context, *request) error

// anywhere runs a command through the server that is named, and with none, on the
// database. A flag outranks a variable, since the command may be a purge.
func anywhere(run action) action {
	return func(ctx context.Context, r *request) error {
		if r.url == "" && (os.Getenv("WFMC_URL") == "" || r.database.url != "" || r.database.schema != "") {
			return r.onDatabase(ctx, run)
		}
		return r.onServer(ctx, func(ctx context.Context, r *request) error {
			r.http.Transport.(*http.Transport).ResponseHeaderTimeout = 0 // to verify or purge may take hours
			return run(ctx, r)
		})
	}
}

func (r *request) onServer(ctx context.Context, run action) (err error) {
	if r.client, err = r.connect(r.url); err != nil {
		return err
	}
	defer r.http.CloseIdleConnections()
	r.doubtFilter(ctx)
	return run(ctx, r)
}

// onDatabase serves the API to this command alone, through memory.
func (r *request) onDatabase(ctx context.Context, run action) error {
	return r.database.with(ctx, wfmc.Config{Schema: r.database.schema, Passive: true, Logger: r.warnings()}, 5*time.Second, func(engine *wfmc.Engine) error {
		line := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := &http.Server{Handler: api.Direct(engine, userName()), ErrorLog: slog.NewLogLogger(r.warnings().Handler(), slog.LevelWarn)}
		go server.Serve(line) //nolint:errcheck // only Close ends it
		defer server.Close()
		r.client = &client{base: "http://database", http: http.Client{Transport: &http.Transport{DialContext: line.dial}}}
		r.doubtFilter(ctx)
		return run(ctx, r)
	})
}

func userName() string {
	if me, err := user.Current(); err == nil && me.Username != "" {
		return me.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

// pipeListener has no address, so nobody else can reach what it serves.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- patientConn{far}:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{} }

// patientConn lets a pager hold an export up for as long as it likes.
type patientConn struct{ net.Conn }

func (patientConn) SetWriteDeadline(time.Time) error { return nil }
