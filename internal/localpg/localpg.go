// Package localpg owns the private PostgreSQL that serves first runs and tests.
//
// A cluster lives in a subfolder of the folder given, listens only on a Unix
// socket that no other user can reach, and keeps its data between runs. Any
// number of programs may use it at once: it runs from the first Start until the
// last of them has called Close or died. The caller must hold on to its Server
// while it needs the database, and close its connections before it calls Close.
package localpg

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// Options says where the private PostgreSQL lives.
type Options struct {
	// Dir is the folder that holds the data. It is created if need be and may
	// hold other files. The default is DefaultDir.
	Dir string
	// Log is told when PostgreSQL has to be downloaded. The default is silence.
	Log io.Writer
}

// Server is one program's share in a running private PostgreSQL.
type Server struct {
	url   string
	leave func() error
}

// Start returns once the PostgreSQL in opts.Dir accepts connections, creating
// and starting it if need be. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Server, error) {
	if opts.Log == nil {
		opts.Log = io.Discard
	}
	if opts.Dir == "" {
		var err error
		if opts.Dir, err = DefaultDir(); err != nil {
			return nil, err
		}
	}
	url, leave, err := attach(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("start the private PostgreSQL in %s: %w", opts.Dir, err)
	}
	return &Server{url: url, leave: sync.OnceValue(leave)}, nil
}

// URL connects as the superuser. It holds no secret, and works in any program
// of the same user until Close.
func (s *Server) URL() string { return s.url }

// Close gives up this share. If it was the last, Close waits until PostgreSQL
// has stopped. Further calls do nothing.
func (s *Server) Close() error { return s.leave() }

// DefaultDir is WFMC_DATA_DIR or else wfmc in the user's data folder.
func DefaultDir() (string, error) {
	if dir := os.Getenv("WFMC_DATA_DIR"); dir != "" {
		return dir, nil
	}
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "wfmc"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no folder for the private PostgreSQL: %w; set WFMC_DATA_DIR", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "wfmc"), nil
	}
	return filepath.Join(home, ".local", "share", "wfmc"), nil
}
