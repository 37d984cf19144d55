//go:build linux || darwin

package localpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const (
	subfolder  = "private-postgres"
	dataDir    = "data"
	draftDir   = "data.unfinished" // becomes dataDir only when initdb has succeeded
	logFile    = "postgres.log"
	pidFile    = "postmaster.pid"
	superuser  = "wfmc"
	port       = "5432"
	socketFile = ".s.PGSQL." + port
	socketDir  = "." // the data folder, which no other user can enter
)

var settings = []string{
	"listen_addresses=",
	"port=" + port,
	"unix_socket_directories=" + socketDir,
	"unix_socket_permissions=0700",
	"fsync=on",
	"synchronous_commit=on",
	"shared_buffers=256MB",
	"max_wal_size=4GB",
	"max_connections=200",
	"jit=off",
	"timezone=UTC",
}

// supervisor runs its arguments, the server, until no one holds the users' pipe
// (file 5) open. It is a process apart so that it outlives users that are
// killed. It repeats the signal because a server that has only just been
// started ignores it.
const supervisor = `
"$@" >&2 5<&- &
server=$!
{
	while read -r line; do echo; done <&5
	while kill -INT $server; do sleep 1; done
} 3>&- &
watcher=$!
wait $server
kill -KILL $watcher
wait
`

// cluster is the folder that holds one PostgreSQL's data, locks and log.
type cluster struct {
	dir string
	log io.Writer
}

func openCluster(opts Options) (cluster, error) {
	dir, err := filepath.Abs(filepath.Join(opts.Dir, subfolder))
	if err != nil {
		return cluster{}, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return cluster{}, err
	}
	uid, err := owner(dir)
	if err != nil {
		return cluster{}, err
	}
	if int(uid) != os.Geteuid() {
		return cluster{}, fmt.Errorf("%s belongs to the user with id %d; run as that user or choose another WFMC_DATA_DIR", dir, uid)
	}
	// This mode is all that guards the socket, and a copy may have lost it.
	return cluster{dir: dir, log: opts.Log}, os.Chmod(dir, 0o700)
}

func (c cluster) path(names ...string) string {
	return filepath.Join(c.dir, filepath.Join(names...))
}

// launch starts the server, first creating the data if there is none. The
// caller holds the server lock and the users' pipe.
func (c cluster) launch(ctx context.Context, lock *os.File) error {
	major, err := c.major()
	if err != nil {
		return err
	}
	as, err := serverAccount()
	if err != nil {
		return err
	}
	bin, err := findBinaries(ctx, as, major, c.log)
	if err != nil {
		return err
	}
	if major == anyMajor {
		if err := c.create(ctx, as, bin, lock); err != nil {
			return err
		}
	}
	// A crash leaves these behind, and PostgreSQL would refuse to start if the
	// process id in them has been reused. Our lock proves that it is gone.
	if _, ours := c.status(); ours {
		os.Remove(c.path(dataDir, socketFile+".lock"))
		os.Remove(c.path(dataDir, pidFile))
	}
	return c.supervise(as, bin, lock)
}

// major is the version that wrote the data, or anyMajor if there is no data.
func (c cluster) major() (int, error) {
	if _, err := os.Lstat(c.path(dataDir)); errors.Is(err, fs.ErrNotExist) {
		return anyMajor, nil
	}
	file := c.path(dataDir, "PG_VERSION")
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, fmt.Errorf("the data is damaged and was left as it is: %w", err)
	}
	major, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	if !supported(major) {
		return 0, fmt.Errorf("%s names version %.20q, but only PostgreSQL %s is supported", file, bytes.TrimSpace(text), describe(anyMajor))
	}
	return major, nil
}

func (c cluster) create(ctx context.Context, as account, bin string, lock *os.File) error {
	draft := c.path(draftDir)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return err
	}
	dir, name, err := as.handOver(draft)
	if err != nil {
		return err
	}
	defer dir.Close()

	cmd := as.command(ctx, filepath.Join(bin, "initdb"), "--pgdata", name, "--username", superuser,
		"--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject")
	cmd.ExtraFiles = []*os.File{lock, dir}
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("initdb: %w\n%s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	if err := os.Rename(draft, c.path(dataDir)); err != nil {
		return err
	}
	// If a power cut undid the rename, the next start would take real data for a draft.
	parent, err := os.Open(c.dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

func (c cluster) supervise(as account, bin string, lock *os.File) error {
	dir, name, err := as.handOver(c.path(dataDir))
	if err != nil {
		return err
	}
	defer dir.Close()
	pipe, err := os.Open(c.path(usersPipe))
	if err != nil {
		return err
	}
	defer pipe.Close()
	echo, err := os.OpenFile(c.path(echoFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer echo.Close()
	log, err := os.OpenFile(c.path(logFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	args := []string{"-c", supervisor, "postgres-supervisor", filepath.Join(bin, "postgres"), "-D", name}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	cmd := as.command(context.Background(), "/bin/sh", args...)
	cmd.Stdout, cmd.Stderr = echo, log
	cmd.ExtraFiles = []*os.File{lock, dir, pipe}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// awaitReady has no time limit of its own: recovery after a crash takes as
// long as it takes.
func (c cluster) awaitReady(ctx context.Context) error {
	return poll(ctx, func() (bool, error) {
		idle, err := c.tryLock(serverLock, syscall.LOCK_EX)
		if idle != nil {
			unlock(idle)
			log, _ := os.ReadFile(c.path(logFile))
			return false, fmt.Errorf("PostgreSQL stopped; %s ends:\n%s", c.path(logFile), bytes.TrimSpace(log[max(0, len(log)-2000):]))
		}
		status, ours := c.status()
		return ours && status == "ready", err
	})
}

// status reads the server's pid file. A server that someone started by hand on
// the same data is not ours, which shows in where it put its socket.
func (c cluster) status() (status string, ours bool) {
	const socketLine, statusLine = 4, 7
	text, _ := os.ReadFile(c.path(dataDir, pidFile))
	lines := strings.Split(string(text), "\n")
	if len(lines) <= statusLine {
		return "", false
	}
	return strings.TrimSpace(lines[statusLine]), lines[socketLine] == socketDir
}
