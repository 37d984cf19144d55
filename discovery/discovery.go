// Package discovery owns addresses of the form nacos://SERVICE/path, with the
// optional query parameters group and clusters. Its [Transport] sends each such
// request to a healthy instance of the service. Close it when done.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wfmc-go/engine/internal/outbound"
	"github.com/wfmc-go/engine/internal/poll"
)

// Scheme is that of an address to be looked up.
const Scheme = "nacos"

// Config sets up a [Transport].
type Config struct {
	// URL is Nacos's, such as http://user:password@host:8848/nacos?namespace=erp.
	// The path defaults to /nacos. Without a URL, nacos:// addresses fail.
	URL string
	// Refresh is how often a list is fetched again, unless Nacos says. Default 10 s.
	Refresh time.Duration
	// Idle is how long a service goes unused before it is forgotten. Default 5 minutes.
	Idle time.Duration
}

// Transport is an http.RoundTripper. It passes other addresses through, and like
// all of the engine's calls refuses link-local ones.
type Transport struct {
	config Config
	base   *http.Transport
	nacos  *nacos

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	watches map[service]*watch
}

// service is what one list of instances is for.
type service struct{ name, group, clusters string }

// watch is a service's list, and the one task that keeps it fresh.
type watch struct {
	// looked is closed after the first look-up.
	looked chan struct{}
	state  atomic.Pointer[listing]
	// used is guarded by Transport.mu.
	used time.Time
}

type listing struct {
	instances []instance
	err       error
}

// New returns a Transport. It looks nothing up until an address is used.
func New(config Config) (*Transport, error) {
	config.Refresh, config.Idle = cmp.Or(config.Refresh, 10*time.Second), cmp.Or(config.Idle, 5*time.Minute)
	t := &Transport{config: config, base: outbound.NewTransport(), watches: map[service]*watch{}}
	if config.URL != "" {
		var err error
		if t.nacos, err = newNacos(config.URL, outbound.NewClient(t.base)); err != nil {
			return nil, err
		}
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	return t, nil
}

// Close stops the refresh tasks.
func (t *Transport) Close() {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.tasks.Wait()
	t.base.CloseIdleConnections()
}

// Configured reports whether there is a Nacos to ask.
func (t *Transport) Configured() bool { return t.nacos != nil }

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != Scheme {
		return t.base.RoundTrip(request)
	}
	query := request.URL.Query()
	clusters := strings.FieldsFunc(query.Get("clusters"), func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(clusters)
	s := service{name: request.URL.Host, group: cmp.Or(query.Get("group"), "DEFAULT_GROUP"), clusters: strings.Join(slices.Compact(clusters), ",")}
	picked, err := t.pick(request.Context(), s)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, fmt.Errorf("service %q: %w", s.name, err)
	}
	query.Del("group")
	query.Del("clusters")
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.RawQuery, request.Host = "http", query.Encode(), ""
	if request.URL.Host = net.JoinHostPort(picked.IP, strconv.Itoa(picked.Port)); picked.Metadata["secure"] == "true" {
		request.URL.Scheme = "https"
	}
	return t.base.RoundTrip(request)
}

func (t *Transport) pick(ctx context.Context, s service) (instance, error) {
	w, err := t.watch(s)
	if err != nil {
		return instance{}, err
	}
	select {
	case <-w.looked:
	case <-ctx.Done():
		return instance{}, ctx.Err()
	}
	list := w.state.Load()
	if len(list.instances) == 0 {
		return instance{}, list.err
	}
	total := 0.0
	for _, in := range list.instances {
		total += in.Weight
	}
	point := rand.Float64() * total
	for _, in := range list.instances[1:] {
		if point -= in.Weight; point < 0 {
			return in, nil
		}
	}
	return list.instances[0], nil
}

// watch finds or starts a service's task under one lock, so that there is only ever one.
func (t *Transport) watch(s service) (*watch, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.nacos == nil:
		return nil, errors.New("WFMC_NACOS_URL is not set")
	case t.ctx.Err() != nil:
		return nil, errors.New("discovery has stopped")
	}
	w := t.watches[s]
	if w == nil {
		w = &watch{looked: make(chan struct{})}
		t.watches[s] = w
		t.tasks.Go(func() { t.refresh(s, w) })
	}
	w.used = time.Now()
	return w, nil
}

// refresh keeps the last good list through errors. A list that is empty is good:
// the instances have gone, and their addresses may be someone else's by now.
func (t *Transport) refresh(s service, w *watch) {
	var last listing
	for failures := 0; ; {
		instances, advised, err := t.nacos.instances(t.ctx, s)
		next := listing{instances: last.instances, err: err}
		if err == nil {
			next = listing{instances: instances, err: errors.New("no instance is healthy")}
		}
		if last = next; w.state.Swap(&next) == nil {
			close(w.looked)
		}
		wait := cmp.Or(advised, t.config.Refresh)
		if err != nil || len(instances) == 0 {
			wait = min(t.config.Refresh, time.Second) << failures
			failures = min(failures+1, 6)
		} else {
			failures = 0
		}
		if !poll.Sleep(t.ctx.Done(), min(wait, time.Minute)) || t.forget(s, w) {
			return
		}
	}
}

func (t *Transport) forget(s service, w *watch) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := time.Since(w.used) > t.config.Idle
	if idle {
		delete(t.watches, s)
	}
	return idle
}
