package api

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/wfmc"
)

// scrapeTime is below the time for which Prometheus waits by default.
const scrapeTime = 5 * time.Second

// Metrics counts what one node does. Make it before the engine is opened.
type Metrics struct {
	registry    *prometheus.Registry
	observer    wfmc.Observer
	requests    *prometheus.CounterVec
	requestTime *prometheus.HistogramVec
}

// NewMetrics returns metrics on a registry of their own.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	var (
		seconds     = prometheus.ExponentialBuckets(0.0005, 3, 13)
		commits     = counter("wfmc_commits_total", "Groups of commits.", "outcome")
		commitTime  = histogram("wfmc_commit_duration_seconds", "Time to write a group of commits.", seconds).WithLabelValues()
		commitSize  = histogram("wfmc_commit_size", "Commits in a group.", prometheus.ExponentialBuckets(1, 2, 11)).WithLabelValues()
		created     = counter("wfmc_processes_created_total", "Processes created.").WithLabelValues()
		closed      = counter("wfmc_processes_closed_total", "Processes closed.", "state")
		attempts    = counter("wfmc_attempts_total", "Runs of this node's handlers.", "application", "outcome")
		attemptTime = histogram("wfmc_attempt_duration_seconds", "Time that a handler ran.", seconds, "application")
		lateness    = histogram("wfmc_timer_lateness_seconds", "Time from when a timer was due until it fired.", seconds).WithLabelValues()
		webhooks    = counter("wfmc_webhook_posts_total", "Webhook calls.", "requester", "outcome")
	)
	return &Metrics{
		registry:    registry,
		requests:    counter("wfmc_http_requests_total", "HTTP requests.", "route", "status"),
		requestTime: histogram("wfmc_http_request_duration_seconds", "Time to answer a request, its wait included.", seconds, "route"),
		observer: wfmc.Observer{
			Committed: func(size int, took time.Duration, err error) {
				commits.WithLabelValues(outcome(err)).Inc()
				commitTime.Observe(took.Seconds())
				commitSize.Observe(float64(size))
			},
			ProcessesCreated: func(n int) { created.Add(float64(n)) },
			ProcessClosed:    func(state lifecycle.State) { closed.WithLabelValues(string(state)).Inc() },
			AttemptEnded: func(application string, took time.Duration, err error) {
				attempts.WithLabelValues(application, outcome(err)).Inc()
				attemptTime.WithLabelValues(application).Observe(took.Seconds())
			},
			TimerFired:    func(late time.Duration) { lateness.Observe(late.Seconds()) },
			WebhookPosted: func(requester string, err error) { webhooks.WithLabelValues(requester, outcome(err)).Inc() },
		},
	}
}

// Observer is for [wfmc.Config].
func (m *Metrics) Observer() wfmc.Observer { return m.observer }

func (m *Metrics) served(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.requestTime.WithLabelValues(route).Observe(took.Seconds())
}

func outcome(err error) string {
	if err != nil {
		return "error"
	}
	return "ok"
}

// storedMetrics reads the figures that all nodes share. They are read at each
// scrape, so that a queue that has gone leaves no stale figure behind.
func storedMetrics(ctx context.Context, engine *wfmc.Engine) (*prometheus.Registry, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTime)
	defer cancel()
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	up := gauge("wfmc_database_up", "Whether the backlogs could be read.").WithLabelValues()
	status, err := engine.Status(ctx)
	if err != nil {
		return registry, err
	}
	gauge("wfmc_nodes", "Live engine nodes.").WithLabelValues().Set(float64(status.Nodes))
	gauge("wfmc_oldest_snapshot_age_seconds", "Age of the oldest open transaction.").WithLabelValues().Set(status.SnapshotAge.Seconds())
	var (
		incidents = gauge("wfmc_incidents", "Open incidents.").WithLabelValues()
		size      = gauge("wfmc_backlog_size", "What is due in a queue.", "kind", "name")
		age       = gauge("wfmc_backlog_age_seconds", "How long the oldest in a queue has been due.", "kind", "name")
		unheard   = gauge("wfmc_requester_backlog_size", "Events that a requester has not acknowledged.", "requester")
		failing   = gauge("wfmc_requester_backlog_failing", "Events that were tried in vain.", "requester")
		oldest    = gauge("wfmc_requester_backlog_age_seconds", "Age of a requester's oldest such event.", "requester")
	)
	for _, b := range status.Backlogs {
		size.WithLabelValues(string(b.Kind), b.Name).Set(float64(b.Count))
		age.WithLabelValues(string(b.Kind), b.Name).Set(b.Age.Seconds())
		if b.Kind == process.ForIncident {
			incidents.Add(float64(b.Count))
		}
	}
	for page := (wfmc.Page{Limit: 1000}); ; {
		list, err := engine.Requesters(ctx, page)
		if err != nil {
			return registry, err
		}
		for _, r := range list.Items {
			unheard.WithLabelValues(r.Name).Set(float64(r.Backlog))
			failing.WithLabelValues(r.Name).Set(float64(r.Failing))
			if age := oldest.WithLabelValues(r.Name); !r.Oldest.IsZero() {
				age.Set(max(time.Since(r.Oldest).Seconds(), 0))
			}
		}
		if page.After = list.Next; list.Next == "" {
			up.Set(1)
			return registry, nil
		}
	}
}
