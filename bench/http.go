package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// overHTTP is [ours] behind the API on loopback, called with a stored token.
type overHTTP struct {
	*ours
	server *httptest.Server
	token  string

	mu   sync.Mutex
	idle []*connection
}

// connection stands in for http.Client, whose goroutines would take processor
// time from the server that is measured.
type connection struct {
	net.Conn
	replies *bufio.Reader
}

func openHTTP(ctx context.Context, s setup) (engine, error) {
	metrics := api.NewMetrics()
	o, err := openOurs(ctx, s, metrics.Observer())
	if err != nil {
		return nil, err
	}
	// An admin's, since the workload "wait" completes a person's task.
	_, token, err := o.engine.CreateToken(ctx, wfmc.Token{Name: "bench", Role: wfmc.RoleAdmin}, wfmc.By{})
	if err != nil {
		return nil, errors.Join(err, o.close())
	}
	return &overHTTP{ours: o, token: token, server: httptest.NewServer(api.New(o.engine, api.Options{Metrics: metrics}))}, nil
}

func (h *overHTTP) run(context.Context) error {
	start := fmt.Sprintf(`{"definition":"bench","requester":"bench","key":"%d"}`, h.keys.Add(1))
	var ended struct{ State lifecycle.State }
	var err error
	if h.workload == wait {
		err = h.startAndComplete(start, &ended)
	} else {
		err = h.call("POST /v1/processes?wait=30s", start, &ended)
	}
	if err == nil && ended.State != lifecycle.Completed {
		return fmt.Errorf("a process is %s after its wait", ended.State)
	}
	return err
}

func (h *overHTTP) startAndComplete(start string, ended any) error {
	var p struct {
		ID         string
		Activities [1]struct{ ID string }
	}
	if err := h.call("POST /v1/processes", start, &p); err != nil {
		return err
	}
	if err := h.call("POST /v1/activities/"+p.Activities[0].ID+"/complete", "{}", nil); err != nil {
		return err
	}
	return h.call("GET /v1/processes/"+p.ID+"?wait=30s", "", ended)
}

// call decodes the reply into result, unless that is nil.
func (h *overHTTP) call(route, body string, result any) error {
	c, err := h.take()
	if err != nil {
		return err
	}
	defer h.put(c)
	const request = "%s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	if _, err := fmt.Fprintf(c, request, route, h.token, len(body), body); err != nil {
		return err
	}
	reply, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	switch {
	case reply.StatusCode/100 != 2:
		return fmt.Errorf("%s: %s: %s", route, reply.Status, text)
	case err != nil || result == nil:
		return err
	}
	return json.Unmarshal(text, result)
}

func (h *overHTTP) take() (*connection, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := len(h.idle) - 1; last >= 0 {
		c := h.idle[last]
		h.idle = h.idle[:last]
		return c, nil
	}
	conn, err := net.Dial("tcp", h.server.Listener.Addr().String())
	return &connection{Conn: conn, replies: bufio.NewReader(conn)}, err
}

func (h *overHTTP) put(c *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.idle = append(h.idle, c)
}

func (h *overHTTP) close() error {
	for _, c := range h.idle {
		c.Close()
	}
	h.server.Close()
	return h.ours.close()
}
