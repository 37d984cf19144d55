package api_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/wfmc-go/engine/internal/api"
)

// slowClient holds its request's reply up until it is let go.
type slowClient struct {
	http.ResponseWriter
	arrived func()
	letGo   chan struct{}
}

func (c slowClient) Write(body []byte) (int, error) {
	c.arrived()
	<-c.letGo
	return c.ResponseWriter.Write(body)
}

func TestAnOverloadedNodeSaysThatItIsBusy(t *testing.T) {
	handler := api.New(newSite(t).engine, api.Options{Logger: slog.New(slog.DiscardHandler)})
	get := func(w http.ResponseWriter) {
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/v1/status", nil))
	}
	var arrived, left sync.WaitGroup
	letGo := make(chan struct{})
	for range 10_000 {
		arrived.Add(1)
		left.Go(func() { get(slowClient{httptest.NewRecorder(), sync.OnceFunc(arrived.Done), letGo}) })
	}
	arrived.Wait()
	during, after := httptest.NewRecorder(), httptest.NewRecorder()
	get(during)
	close(letGo)
	left.Wait()
	get(after)
	if during.Code != http.StatusServiceUnavailable || during.Header().Get("Retry-After") == "" || after.Code != http.StatusUnauthorized {
		t.Errorf("got %d with %v under overload, and %d after it", during.Code, during.Header(), after.Code)
	}
}
