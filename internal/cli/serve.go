package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/internal/console"
	"github.com/wfmc-go/engine/wfmc"
)

const defaultAddress = "127.0.0.1:8470"

// At a shutdown, commands have requestGrace to finish. What is left then is a
// long poll or a stream, and is told to end. Steps have stepGrace.
const (
	requestGrace = time.Second
	stepGrace    = 20 * time.Second
)

type serveFlags struct {
	listen, cert, key, format string
	level                     slog.Level
	lease, retain             time.Duration
	applications              applications
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run an engine node with the HTTP API and the console",
		Long: `Serve runs until SIGTERM or Ctrl-C, and then finishes the steps in flight.
The admin token is $WFMC_ADMIN_TOKEN. Without that, one is made at the first start
and kept in the data folder, where the other commands find it.`,
		Example: `  wfmc serve
  wfmc serve --listen :8470 --tls-cert cert.pem --tls-key key.pem --log-format json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), &f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", defaultAddress, "the `HOST:PORT` to listen on; port 0 takes a free one")
	f.applications.addFlag(flags)
	flags.StringVar(&f.cert, "tls-cert", "", "serve HTTPS with the certificates in this PEM `file`")
	flags.StringVar(&f.key, "tls-key", "", "the PEM `file` with the certificate's key")
	flags.TextVar(&f.level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", "text", "the log's `format`: text or json")
	flags.DurationVar(&f.lease, "lease", 0, "how long this node may be silent before others take over its work (default 10s)")
	flags.Func("retain", "every hour, purge the processes that closed more than this `age` ago, such as 90d (default: keep all)", func(text string) (err error) {
		if f.retain, err = api.ParseAge(text); err == nil && f.retain == 0 {
			err = errors.New("to keep everything, leave the flag out")
		}
		return err
	})
	return cmd
}

func (f *serveFlags) check() error {
	_, _, err := net.SplitHostPort(f.listen)
	switch {
	case err != nil:
		return usagef("--listen is HOST:PORT, such as %s, not %q", defaultAddress, f.listen)
	case (f.cert == "") != (f.key == ""):
		return usagef("give both --tls-cert and --tls-key")
	case f.format != "text" && f.format != "json":
		return usagef("--log-format is text or json")
	case f.lease < 0:
		return usagef("--lease is negative")
	}
	return nil
}

func (a *app) serve(ctx context.Context, f *serveFlags) error {
	f.format = strings.ToLower(f.format)
	if err := f.check(); err != nil {
		return err
	}
	options := &slog.HandlerOptions{Level: f.level}
	log := slog.New(slog.NewTextHandler(a.stderr.w, options))
	if f.format == "json" {
		log = slog.New(slog.NewJSONHandler(a.stderr.w, options))
	}
	// No WriteTimeout: it would cut long polls and streams, which the API bounds.
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	listener, self, err := f.bind(log)
	if err != nil {
		return err
	}
	defer listener.Close()

	if err := f.applications.open(log); err != nil {
		return err
	}
	defer f.applications.close()

	metrics, opened := api.NewMetrics(), false
	config := wfmc.Config{Schema: a.database.schema, Lease: f.lease, Logger: log, Observer: metrics.Observer(), Transport: f.applications.transport}
	err = a.database.with(ctx, config, stepGrace, func(engine *wfmc.Engine) (err error) {
		opened = true
		engine.BindAll(f.applications.set)
		adminToken := strings.TrimSpace(os.Getenv("WFMC_ADMIN_TOKEN"))
		if adminToken == "" {
			if self.TokenFile, err = a.database.adminTokenFile(context.WithoutCancel(ctx), engine); err != nil {
				return fmt.Errorf("the admin token: %w", err)
			} else if self.TokenFile == "" {
				log.Warn("the data folder has no valid admin token; set WFMC_TOKEN for commands, or see wfmc token create --help")
			}
		}
		withdraw, err := a.database.announce(self)
		if err != nil {
			log.Warn("local commands will need WFMC_URL and WFMC_TOKEN", "error", err)
			withdraw = func() {}
		}
		server.Handler = site(engine, api.Options{AdminToken: adminToken, Logger: log, Metrics: metrics, Version: version()})
		log.Info("listening", "url", self.URL, "address", listener.Addr().String(), "admin_token_file", self.TokenFile)
		if f.retain > 0 {
			var purger sync.WaitGroup
			purging, stop := context.WithCancel(ctx)
			purger.Go(func() { retain(purging, engine, f.retain, log) })
			defer purger.Wait()
			defer stop()
		}
		return serveUntil(ctx, server, listener, func() {
			withdraw()
			log.Info("shutting down")
		})
	})
	if !opened && ctx.Err() != nil {
		return nil
	}
	return err
}

// site is the API with the console around it.
func site(engine *wfmc.Engine, options api.Options) http.Handler {
	service := api.New(engine, options)
	pages := console.New(engine, api.Authenticator{Engine: engine, AdminToken: options.AdminToken}, options.Logger)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; strings.HasPrefix(path, "/v1") || path == "/healthz" || path == "/metrics" {
			service.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}

// bind comes before the database is opened, so that a port in use is reported at once.
func (f *serveFlags) bind(log *slog.Logger) (net.Listener, localServer, error) {
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return nil, localServer{}, fmt.Errorf("%w; choose another address with --listen", err)
	}
	address := *listener.Addr().(*net.TCPAddr)
	if !address.IP.IsLoopback() && f.cert == "" {
		log.Warn("listening beyond loopback without TLS, so tokens can be read on the way; give --tls-cert and --tls-key")
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if f.cert == "" {
		return listener, localServer{URL: "http://" + address.String()}, nil
	}
	pair, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		listener.Close()
		return nil, localServer{}, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}})
	return listener, localServer{URL: "https://" + address.String(), Certificate: pair.Certificate[0]}, nil
}

// serveUntil calls stopping while the port is still held.
func serveUntil(ctx context.Context, server *http.Server, listener net.Listener, stopping func()) (err error) {
	requests, endRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer endRequests()
	server.BaseContext = func(net.Listener) context.Context { return requests }
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	stopping()
	defer time.AfterFunc(requestGrace, endRequests).Stop()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*requestGrace)
	defer cancel()
	if server.Shutdown(closing) != nil {
		server.Close() // a client that neither sends nor reads
	}
	return err
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  wfmc version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if asJSON {
				return a.stdout.json(map[string]string{"version": version(), "go": runtime.Version()})
			}
			a.stdout.linef("wfmc %s, built with %s", version(), runtime.Version())
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
