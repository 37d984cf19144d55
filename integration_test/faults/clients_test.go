//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

// record is what the clients were told, and what the receivers got.
type record struct {
	mu sync.Mutex
	// started has each acknowledged start's process, by key.
	started map[string]uuid.UUID
	// acknowledged has the reasons of each process's acknowledged commands. Each is unique.
	acknowledged map[uuid.UUID][]string
	// heard has each process's notifications, in the order of their first arrival.
	heard map[uuid.UUID][]int64
	// ran has the idempotency keys that the application was called with.
	ran    map[string]bool
	others []string
}

func (r *record) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

// Moods of the receiver.
const (
	well int32 = iota
	down
	slow
	hanging
)

// receiver is the ERP's webhook, and the application "step".
type receiver struct {
	*record
	mood atomic.Int32
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	if request.URL.Path == "/step" {
		r.with(func() { r.ran[request.Header.Get("Idempotency-Key")] = true })
		return
	}
	switch r.mood.Load() {
	case down:
		panic(http.ErrAbortHandler)
	case slow:
		<-time.After(200 * time.Millisecond)
	case hanging:
		select {
		case <-request.Context().Done():
		case <-time.After(2 * lease):
		}
		panic(http.ErrAbortHandler)
	}
	var e audit.Event
	if json.Unmarshal(body, &e) != nil {
		panic(http.ErrAbortHandler)
	}
	r.with(func() {
		for _, seq := range r.heard[e.ProcessID] {
			if seq == e.Seq {
				return
			}
		}
		r.heard[e.ProcessID] = append(r.heard[e.ProcessID], e.Seq)
	})
}

var client = &http.Client{Timeout: 2 * lease, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// call tries one node after another until one gives a definite answer.
func (r *run) call(method, path string, body, reply any) (status int) {
	content, isFile := body.([]byte)
	if !isFile && body != nil {
		content = must(json.Marshal(body))
	}
	for pause := 5 * time.Millisecond; r.ctx.Err() == nil; pause = min(2*pause, 200*time.Millisecond) {
		request := must(http.NewRequestWithContext(r.ctx, method, r.nodes[rand.N(len(r.nodes))].url+path, bytes.NewReader(content)))
		request.Header.Set("Authorization", "Bearer "+adminToken)
		if answer, err := client.Do(request); err == nil {
			text, err := io.ReadAll(answer.Body)
			answer.Body.Close()
			if status = answer.StatusCode; err == nil && status < 500 {
				if status >= 400 && status != http.StatusConflict {
					r.with(func() { r.others = append(r.others, fmt.Sprintf("%s %s was refused: %s", method, path, text)) })
				}
				_ = json.Unmarshal(text, reply)
				return status
			}
		}
		<-time.After(pause)
	}
	return 0
}

// order takes one process through a course that the seed decides.
func (r *run) order(n int) {
	dice, key := rand.New(rand.NewPCG(r.seed, uint64(n))), fmt.Sprint("order-", n)
	var p wfmc.Process
	if r.call("POST", "/v1/processes", map[string]string{"definition": "order", "requester": "erp", "key": key}, &p) >= 300 || p.ID == uuid.Nil {
		return
	}
	r.with(func() { r.started[key] = p.ID })
	command := func(path, verb string) {
		reason := verb + " " + key
		if r.call("POST", path+"/"+verb, map[string]string{"reason": reason}, nil) == http.StatusOK {
			r.with(func() { r.acknowledged[p.ID] = append(r.acknowledged[p.ID], reason) })
		}
	}
	own := "/v1/processes/" + p.ID.String()
	steps := []func(){func() { r.call("POST", "/v1/messages", map[string]string{"name": "paid", "key": key, "id": key}, nil) }}
	for _, a := range p.Activities {
		// One task in ten is left to its deadline.
		if a.Activity == "task" && dice.IntN(10) > 0 {
			steps = append(steps, func() { command("/v1/activities/"+a.ID.String(), "complete") })
		}
	}
	if dice.IntN(5) == 0 {
		steps = append(steps, func() { command(own, "suspend") })
		defer command(own, "resume")
	}
	if dice.IntN(10) == 0 {
		steps = append(steps, func() { command(own, "abort") })
	}
	dice.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	for _, step := range steps {
		step()
	}
}

// settle waits until nothing is left to do, or nothing has moved for a while.
func (r *run) settle(ctx context.Context, engine *wfmc.Engine, patience time.Duration) {
	erp := must(engine.Requester(ctx, "erp"))
	for least, since := -1, time.Now(); time.Since(since) < patience; <-time.After(200 * time.Millisecond) {
		// A suspend that got no answer may have been applied after its resume was refused.
		for _, err := range engine.Bulk(ctx, wfmc.Bulk{Action: wfmc.ActionResume}) {
			ok(err)
		}
		must(erp.RetryNow(ctx))
		left := must(engine.CountProcesses(ctx, wfmc.Filter{State: "open"})) + must(erp.Status(ctx)).Backlog
		if left == 0 {
			return
		} else if left != least {
			least, since = left, time.Now()
		}
	}
}
