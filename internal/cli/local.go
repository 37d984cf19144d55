package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/internal/localpg"
	"github.com/wfmc-go/engine/wfmc"
)

// The data folder has a token file for each database and schema that was first
// served from it, and a record for each server that is running.
const (
	tokenPrefix  = "admin-token"
	recordPrefix = "server-"
)

// localServer is what serve records for the commands of the same user.
type localServer struct {
	URL         string `json:"url"`
	PID         int    `json:"pid"`
	Store       store  `json:"store"`
	TokenFile   string `json:"token_file,omitempty"`
	Certificate []byte `json:"certificate,omitempty"`
}

// store tells servers apart. A field is empty for the default.
type store struct {
	// Database is a short hash, since the URL may hold a password.
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
}

func (d *database) store() (s store) {
	if address := cmp.Or(d.url, os.Getenv("WFMC_DATABASE_URL")); address != "" {
		s.Database = fmt.Sprintf("%.4x", sha256.Sum256([]byte(address)))
	}
	s.Schema = cmp.Or(d.schema, os.Getenv("WFMC_SCHEMA"))
	return s
}

func (s store) withDefaults() store { return store{s.Database, cmp.Or(s.Schema, "wfmc")} }

func (d *database) folder() (string, error) {
	if d.dir == "" {
		return localpg.DefaultDir()
	}
	return d.dir, nil
}

func (d *database) makeFolder() (string, error) {
	dir, err := d.folder()
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// filesIn returns the paths of the files whose names start with prefix.
func filesIn(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // no folder, no files
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func readToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	return strings.TrimSpace(string(content)), err
}

// adminTokenFile returns the file with an admin's token for this engine, or "".
// It makes one only if the engine never had any, so a revocation lasts. The
// engine says which file is its own, however the database's address is spelled.
func (d *database) adminTokenFile(ctx context.Context, engine *wfmc.Engine) (string, error) {
	tokens, err := engine.Tokens(ctx)
	if err != nil {
		return "", err
	}
	dir, err := d.makeFolder()
	if !slices.ContainsFunc(tokens, func(t wfmc.Token) bool { return t.Role == wfmc.RoleAdmin }) {
		if err != nil {
			return "", err
		}
		// Of several nodes that start at once, one makes it.
		if path, err := firstToken(ctx, engine, dir); !errors.Is(err, wfmc.ErrAlreadyExists) {
			return path, err
		}
	}
	for _, path := range filesIn(dir, tokenPrefix) {
		secret, err := readToken(path)
		if err != nil {
			return "", err
		}
		token, err := engine.Authenticate(ctx, secret)
		if err != nil && !errors.Is(err, wfmc.ErrUnauthenticated) {
			return "", err
		} else if token.Role == wfmc.RoleAdmin {
			return path, nil
		}
	}
	return "", nil
}

// firstToken commits the token only once its file is written, so that neither a
// full disk nor a crash locks the admin out.
func firstToken(ctx context.Context, engine *wfmc.Engine, dir string) (path string, err error) {
	pool, err := pgxpool.New(ctx, engine.DatabaseURL())
	if err != nil {
		return "", err
	}
	defer pool.Close()
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		_, secret, err := engine.WithTx(tx).CreateToken(ctx, wfmc.Token{Name: "admin", Role: wfmc.RoleAdmin}, wfmc.By{})
		if err != nil {
			return err
		}
		path = filepath.Join(dir, tokenPrefix)
		for n := 2; ; n++ {
			if err := writeNew(path, []byte(secret+"\n")); !errors.Is(err, fs.ErrExist) {
				return err
			}
			path = filepath.Join(dir, fmt.Sprintf("%s-%d", tokenPrefix, n))
		}
	})
	return path, err
}

func writeNew(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Sync(), f.Close())
}

// announce records a server, in place of any that had its address and was killed.
func (d *database) announce(s localServer) (withdraw func(), err error) {
	s.PID, s.Store = os.Getpid(), d.store().withDefaults()
	dir, err := d.makeFolder()
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	_, address, _ := strings.Cut(s.URL, "://")
	path := filepath.Join(dir, recordPrefix+strings.ReplaceAll(address, ":", "-")+".json")
	withdraw = func() { _ = os.Remove(path) }
	withdraw()
	return withdraw, writeNew(path, content)
}

// running leaves out servers that were killed, since anyone may have their ports now.
func (d *database) running() (servers []localServer) {
	dir, _ := d.folder() // no folder, no servers
	for _, path := range filesIn(dir, recordPrefix) {
		var s localServer
		if content, err := os.ReadFile(path); err == nil && json.Unmarshal(content, &s) == nil && alive(s.PID) {
			servers = append(servers, s)
		}
	}
	return servers
}

func alive(pid int) bool {
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer p.Release() //nolint:errcheck // it only frees a handle
	err = p.Signal(syscall.Signal(0))
	return !errors.Is(err, os.ErrProcessDone) && !errors.Is(err, fs.ErrPermission)
}

// serverAt returns the running server that an address names, if there is one.
func (d *database) serverAt(address *url.URL) (localServer, bool) {
	loopback := func(u *url.URL) bool {
		return strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
	}
	for _, s := range d.running() {
		own, err := url.Parse(s.URL)
		if err == nil && own.Scheme == address.Scheme && own.Port() == address.Port() && strings.Trim(address.Path, "/") == "" &&
			(own.Host == address.Host || loopback(own) && loopback(address)) {
			return s, true
		}
	}
	return localServer{}, false
}

var errNoServer = errors.New("no server is running for this data folder, database and schema\nStart one with wfmc serve, or set WFMC_URL and WFMC_TOKEN")

// server returns the running server that the settings mean. It never guesses
// between two engines, since the command may be an abort.
func (d *database) server() (localServer, error) {
	want := d.store()
	var fitting []localServer
	for _, s := range d.running() {
		if s.Store == want.withDefaults() {
			return s, nil
		} else if s.Store == (store{cmp.Or(want.Database, s.Store.Database), cmp.Or(want.Schema, s.Store.Schema)}) {
			fitting = append(fitting, s)
		}
	}
	if len(fitting) == 0 {
		return localServer{}, errNoServer
	}
	if slices.ContainsFunc(fitting, func(s localServer) bool { return s.Store != fitting[0].Store }) {
		var list strings.Builder
		for _, s := range fitting {
			fmt.Fprintf(&list, "\n%s (schema %s)", s.URL, s.Store.Schema)
		}
		return localServer{}, usagef("several servers are running; say which, with --url or --schema:%s", list.String())
	}
	return fitting[0], nil
}
