package api_test

import (
	"encoding/csv"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wfmc-go/engine/internal/api"
)

func TestAuditRoutes(t *testing.T) {
	s := newSite(t)
	cursor := s.do("auditor", "GET /v1/audit/feed?after=end", "").is(200, `"items":[]`).field("next")
	process := s.start()
	s.do("auditor", "GET /v1/audit/feed?wait=1m&after="+cursor, "").is(200, process)
	for _, route := range []string{"GET /v1/audit/events", "GET /v1/audit/export", "GET /v1/processes"} {
		for _, since := range []string{"7d", "2020-01-02", "2020-01-02+10:00", "2020-01-02T10:00:00%2B02:00"} {
			s.do("auditor", route+"?since="+since, "").is(200, process)
			if a := s.do("auditor", route+"?before="+since, "").is(200); strings.Contains(a.body, process) {
				t.Errorf("%s = %s", a.request, a.body)
			}
		}
		s.do("auditor", route+"?since=01/02/2020", "").is(422, "ambiguous")
	}
	s.do("auditor", "GET /v1/audit/export?format=pdf", "").is(422, "xes")
	s.do("auditor", "GET /v1/audit/export?type=nothing", "").is(422, "processCreated")
	s.do("requester", "GET /v1/processes/"+process+"?at=1", "").is(200, "not_started")
	s.do("requester", "GET /v1/processes/"+process+"?at=0", "").is(422)
	s.do("requester", "GET /v1/processes/"+process+"?at=99", "").is(404, "no event 99")
	kept := s.do("auditor", "GET /v1/audit/checkpoint", "").is(200).body
	s.do("auditor", "POST /v1/audit/verify", `{"checkpoint":`+kept+`}`).is(200, `"faults":0`)
	s.do("auditor", "POST /v1/audit/verify", kept).is(422, "unknown")
	s.do("admin", "POST /v1/audit/purge", `{"older_than":"6m"}`).is(422, "months")
	s.do("admin", "POST /v1/audit/purge", `{"older_than":"-1d"}`).is(422, "not an age")
}

func TestARegistrationNamesItsToken(t *testing.T) {
	s := newSite(t)
	s.do("admin", "PUT /v1/requesters/crm", `{}`).is(200)
	if a := s.do("auditor", "GET /v1/audit/events?requester=crm", "").is(200, `"actor":"admin"`); strings.Contains(a.body, `"actor":"library"`) {
		t.Errorf("%s = %s", a.request, a.body)
	}
}

// faltering fails the second write, as a fault in the midst of an export would.
type faltering struct {
	http.ResponseWriter
	writes int
}

func (f *faltering) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func (f *faltering) Write(b []byte) (int, error) {
	if f.writes++; f.writes == 2 {
		return 0, errors.New("a fault")
	}
	return f.ResponseWriter.Write(b)
}

func TestFailedExportDoesNotLookWhole(t *testing.T) {
	s := newSite(t)
	for range 100 {
		s.start()
	}
	handler := api.Direct(s.engine, "ann")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler.ServeHTTP(&faltering{ResponseWriter: w}, r) }))
	defer server.Close()
	reply, err := http.Get(server.URL + "/v1/audit/export?format=csv")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(string(body), "INCOMPLETE") {
		t.Errorf("after %d bytes: %v", len(body), err)
	}
	if _, err := csv.NewReader(strings.NewReader(string(body))).ReadAll(); err == nil {
		t.Error("what arrived is sound CSV")
	}
}

func TestParseAge(t *testing.T) {
	t.Parallel()
	for text, hours := range map[string]time.Duration{
		"90d": 2160, "2W": 336, "1d12h": 36, "60m0s": 1,
		"": 0, "90": 0, "0": 0, "6m": 0, "6M": 0, "1y": 0, "-1d": 0, "1.5d": 0, "999999w": 0,
	} {
		if got, err := api.ParseAge(text); got != hours*time.Hour || (err != nil) != (hours == 0) { //nolint:durationcheck // a count
			t.Errorf("%q = %v, %v", text, got, err)
		}
	}
}
