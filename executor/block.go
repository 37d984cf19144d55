package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
)

// maxCached is the size in bytes of the largest outputs that are cached.
const maxCached = 64 << 10

// block is a function in a file.
type block struct {
	name, file, function string
	cache                bool
	pool                 *pool
}

func (s *Set) block(name string, e entry, l language, path string) (activity.Handler, error) {
	b := &block{name: name, file: path, function: e.Function, cache: e.Cache}
	if !filepath.IsAbs(path) {
		b.file = filepath.Join(s.folder, path)
	}
	if info, err := os.Stat(b.file); err != nil {
		return nil, err
	} else if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder", b.file)
	}
	folder := l.packageOf(b.file, s.folder)
	command, err := l.command(folder, b.file)
	if err != nil {
		return nil, fmt.Errorf("no %s to run it: %w", l.name, err)
	}
	// Blocks that are given other variables must not see each other's.
	key := strings.Join(append([]string{l.name, folder, command[1]}, e.Env...), "\x00")
	if e.Spawn {
		key += "\x00\x00" + name
	}
	if s.pools[key] == nil {
		s.pools[key] = &pool{command: command, folder: folder, env: environment(command[0], e.Env), logger: s.options.Logger.With("executor", l.name, "folder", folder)}
	}
	b.pool = s.pools[key]
	return b.run, nil
}

func (b *block) run(ctx context.Context, work activity.Work) (data.Values, error) {
	for {
		h, err := b.pool.host()
		if err != nil {
			return nil, err
		}
		// A step that was only in the way of another's ending has not failed.
		if outputs, err := b.runOn(ctx, h, work); !errors.Is(err, errDisplaced) || ctx.Err() != nil {
			return outputs, err
		}
	}
}

// cacheKey needs no hash of the code: a cache is its host's, which loads a file once.
type cacheKey struct {
	block  *block
	inputs [32]byte
}

func (b *block) runOn(ctx context.Context, h *host, work activity.Work) (data.Values, error) {
	var key cacheKey
	if b.cache {
		key = cacheKey{b, work.Inputs.Fingerprint()}
		if outputs, ok := h.cache.Get(key); ok {
			return maps.Clone(outputs), nil
		}
	}
	end, err := h.call(ctx, b, work)
	if err != nil {
		return nil, err
	}
	if end.Failure != nil {
		return nil, end.Failure
	}
	value, err := data.Parse(end.Outputs)
	if err != nil {
		return nil, activity.Permanent(fmt.Errorf("the block's outputs: %w", err))
	}
	outputs := value.AsResult()
	if b.cache && !end.Live && outputs.Size() <= maxCached {
		h.cache.Add(key, maps.Clone(outputs))
	}
	return outputs, nil
}

// pool keeps one host running for the blocks that share it.
type pool struct {
	command, env []string
	folder       string
	logger       *slog.Logger

	mu      sync.Mutex
	current *host
	closed  bool
}

func (p *pool) host() (h *host, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the executor is closed")
	}
	if p.current == nil || p.current.ended() {
		p.current, err = startHost(p)
	}
	return p.current, err
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.current != nil {
		p.current.kill(errors.New("the executor was closed"))
		<-p.current.gone
	}
}
