//go:build linux || darwin

package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Programs coordinate through these files. The kernel drops a dead program's
// locks and pipe ends, so nothing here can go stale.
const (
	turnLock   = "turn.lock"   // held by the one program that is joining or leaving
	usersLock  = "users.lock"  // shared by all users; tells the last that it is the last
	serverLock = "server.lock" // inherited by every process that may touch the data
	usersPipe  = "users.pipe"  // held open by all users; the supervisor waits for its end
	echoFile   = "users.echo"  // the supervisor repeats here each line of the pipe
)

// patience bounds the wait for a server that should be stopping. It leaves
// time for a last checkpoint on a slow disk.
const patience = 2 * time.Minute

// share is one user's claim on a cluster.
type share struct {
	cluster
	users *os.File
	pipe  *os.File
	link  string // a short way to the socket, if one was needed
}

func attach(ctx context.Context, opts Options) (url string, leave func() error, err error) {
	c, err := openCluster(opts)
	if err != nil {
		return "", nil, err
	}
	turn, err := c.lock(ctx, turnLock, syscall.LOCK_EX)
	if err != nil {
		return "", nil, err
	}
	defer unlock(turn)

	s := &share{cluster: c}
	if err = s.join(ctx); err == nil {
		url, err = s.url()
	}
	if err != nil {
		s.release()
		return "", nil, err
	}
	return url, s.leave, nil
}

func (s *share) join(ctx context.Context) (err error) {
	if s.users, err = s.lock(ctx, usersLock, syscall.LOCK_SH); err != nil {
		return err
	}
	if err := syscall.Mkfifo(s.path(usersPipe), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("create the pipe %s: %w", s.path(usersPipe), err)
	}
	if s.pipe, err = os.OpenFile(s.path(usersPipe), os.O_RDWR, 0); err != nil {
		return err
	}
	idle, err := s.greet(ctx)
	if err != nil {
		return err
	}
	if idle != nil {
		err := s.launch(ctx, idle)
		idle.Close() // not unlock: the lock now belongs to the server
		if err != nil {
			return err
		}
	}
	return s.awaitReady(ctx)
}

// greet returns the server lock if nothing is running, or nil if a server is
// running and will stay. A running server may be about to stop because its last
// user has just died. Only an echo proves otherwise: a supervisor that echoes
// after we opened the pipe cannot see the pipe's end before we close it.
func (s *share) greet(ctx context.Context) (idle *os.File, err error) {
	if err := os.WriteFile(s.path(echoFile), nil, 0o600); err != nil {
		return nil, err
	}
	if _, err := s.pipe.WriteString("\n"); err != nil {
		return nil, err
	}
	ctx, cancel := s.withPatience(ctx)
	defer cancel()
	err = poll(ctx, func() (bool, error) {
		if idle, err = s.tryLock(serverLock, syscall.LOCK_EX); idle != nil || err != nil {
			return true, err
		}
		echo, err := os.ReadFile(s.path(echoFile))
		return len(echo) > 0, err
	})
	return idle, err
}

func (s *share) url() (string, error) {
	// A socket's path has room for about 100 bytes, and clients split hosts at commas.
	host := s.path(dataDir)
	if len(filepath.Join(host, socketFile)) > 100 || strings.Contains(host, ",") {
		link := "/tmp/wfmc-socket-" + rand.Text()
		if err := os.Symlink(host, link); err != nil {
			return "", fmt.Errorf("shorten the path of the socket: %w", err)
		}
		host, s.link = link, link
	}
	host = strings.ReplaceAll(url.QueryEscape(host), "+", "%20") // psql does not read + as a space
	host = strings.ReplaceAll(host, "%2F", "/")
	return fmt.Sprintf("postgres:///postgres?host=%s&port=%s&user=%s&sslmode=disable", host, port, superuser), nil
}

func (s *share) leave() error {
	ctx, cancel := s.withPatience(context.Background())
	defer cancel()
	turn, err := s.lock(ctx, turnLock, syscall.LOCK_EX)
	s.release()
	if err != nil {
		return err
	}
	defer unlock(turn)

	alone, err := s.tryLock(usersLock, syscall.LOCK_EX)
	if alone == nil {
		return err
	}
	unlock(alone)
	stopped, err := s.lock(ctx, serverLock, syscall.LOCK_EX)
	unlock(stopped)
	return err
}

func (s *share) release() {
	s.pipe.Close()
	unlock(s.users)
	if s.link != "" {
		os.Remove(s.link)
	}
}

func (c cluster) withPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf(
		"PostgreSQL has not stopped after %v; its process id is in %s", patience, c.path(dataDir, pidFile)))
}

// tryLock returns nil if the lock is taken.
func (c cluster) tryLock(name string, how int) (*os.File, error) {
	f, err := os.OpenFile(c.path(name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, fmt.Errorf("lock %s: %w", f.Name(), err)
	}
	return f, nil
}

func (c cluster) lock(ctx context.Context, name string, how int) (f *os.File, err error) {
	err = poll(ctx, func() (bool, error) {
		f, err = c.tryLock(name, how)
		return f != nil, err
	})
	return f, err
}

// unlock does more than close, because a child that another goroutine is just
// starting holds a copy of every open file.
func unlock(f *os.File) {
	if f != nil {
		_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
		f.Close()
	}
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for ctx.Err() == nil {
		if ok, err := done(); ok || err != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return context.Cause(ctx)
}
