package api

import (
	"encoding/json"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wfmc-go/engine/wfmc"
)

type health struct {
	Status string `json:"status"`
}

func (s *server) operationRoutes() {
	route(s, endpoint{"getHealth", "GET /healthz", "Tell whether this node is ready", public},
		func(c call, _ *none) (health, error) { return health{Status: "ok"}, s.engine.Ready(c) })

	route(s, endpoint{"getStatus", "GET /v1/status", "Show the nodes and backlogs", overseers},
		func(c call, _ *none) (wfmc.Status, error) { return s.engine.Status(c) })

	route(s, endpoint{"getMetrics", "GET /metrics", "Read the Prometheus metrics", overseers}, s.scrape).
		Responses["200"].Content = content[string](s, "text/plain")

	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(s.api.OpenAPI()) })
	route(s, endpoint{"getOpenAPI", "GET /v1/openapi.json", "Read this document", anyToken},
		func(call, *none) (json.RawMessage, error) { return document() })
}

// scrape answers without the database too, since the counters matter most then.
func (s *server) scrape(c call, _ *none) (stream, error) {
	stored, err := storedMetrics(c, s.engine)
	if err != nil {
		s.logger.Error("the backlogs could not be read for the metrics", "error", loggable(err))
	}
	handler := promhttp.HandlerFor(prometheus.Gatherers{s.metrics.registry, stored}, promhttp.HandlerOpts{})
	return func(huma.Context) {
		c.allowWriting()
		handler.ServeHTTP(c.exchange, c.request)
	}, nil
}
