// Package executor owns applications outside Go: Python and Node functions, and
// HTTP services. [Load] reads the operator's applications file and gives a handler
// for each name. The caller binds them, and closes the set after the engine.
package executor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/discovery"
	"github.com/wfmc-go/engine/internal/outbound"
)

// entry is one application in the file.
type entry struct {
	Python string `yaml:"python"`
	Node   string `yaml:"node"`
	HTTP   string `yaml:"http"`

	Function string   `yaml:"function"`
	Spawn    bool     `yaml:"spawn"`
	Cache    bool     `yaml:"cache"`
	Env      []string `yaml:"env"`

	Headers map[string]string `yaml:"headers"`

	Timeout     time.Duration `yaml:"timeout"`
	Attempts    int           `yaml:"attempts"`
	Concurrency int           `yaml:"concurrency"`
}

// Application is a name, its handler, and how that is to be run.
type Application struct {
	Name        string
	Handler     activity.Handler
	Timeout     time.Duration
	Retry       activity.RetryPolicy
	Concurrency int
}

// Options adjusts [Load]. Its zero value works.
type Options struct {
	// Transport carries HTTP applications' calls. Without one, nacos:// is refused.
	Transport *discovery.Transport
	// Logger gets what blocks print and log. Default slog.Default().
	Logger *slog.Logger
}

// Set is the applications of one file.
type Set struct {
	Applications []Application

	options Options
	folder  string
	client  *http.Client
	pools   map[string]*pool
}

// Load reads an applications file, and names every file and interpreter that is
// missing. No interpreter starts until its first step.
func Load(path string, options Options) (*Set, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var entries map[string]entry
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(&entries); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	s := &Set{options: options, pools: map[string]*pool{}, client: outbound.NewClient(outbound.NewTransport())}
	if options.Transport != nil {
		s.client = outbound.NewClient(options.Transport)
	}
	if s.folder, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		handler, err := s.handler(name, e)
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: application %q: %w", path, name, err))
		}
		timeout := e.Timeout
		if e.HTTP != "" {
			timeout = cmp.Or(timeout, 30*time.Second)
		}
		s.Applications = append(s.Applications, Application{
			Name: name, Handler: handler, Timeout: timeout, Retry: activity.RetryPolicy{Attempts: e.Attempts}, Concurrency: cmp.Or(e.Concurrency, 256),
		})
	}
	if faults != nil {
		return nil, errors.Join(faults...)
	}
	return s, nil
}

func (s *Set) handler(name string, e entry) (activity.Handler, error) {
	kinds := slices.DeleteFunc([]string{e.Python, e.Node, e.HTTP}, func(given string) bool { return given == "" })
	switch {
	case len(kinds) != 1:
		return nil, errors.New("give one of python, node and http")
	case e.Timeout < 0 || e.Attempts < 0 || e.Concurrency < 0:
		return nil, errors.New("timeout, attempts and concurrency cannot be negative")
	case e.HTTP != "" && (e.Function != "" || e.Spawn || e.Cache || e.Env != nil):
		return nil, errors.New("function, spawn, cache and env are for python and node")
	case e.HTTP != "":
		return s.service(e)
	case e.Headers != nil:
		return nil, errors.New("headers are for http")
	case e.Python != "":
		return s.block(name, e, python, e.Python)
	}
	return s.block(name, e, node, e.Node)
}

// Close ends the interpreters, and all that they have started.
func (s *Set) Close() {
	for _, p := range s.pools {
		p.close()
	}
	if s.client != nil {
		s.client.CloseIdleConnections()
	}
}
