package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// order has a job for a worker, "price", and then a task for sales.
const order = `<Package xmlns="http://www.wfmc.org/2002/XPDL1.0" Id="erp">
<Participants><Participant Id="sales"><ParticipantType Type="ROLE"/></Participant></Participants>
<Applications><Application Id="price"/></Applications>
<WorkflowProcesses><WorkflowProcess Id="order">
<FormalParameters><FormalParameter Id="amount" Mode="INOUT"><DataType><BasicType Type="FLOAT"/></DataType></FormalParameter></FormalParameters>
<DataFields><DataField Id="note"><DataType><BasicType Type="STRING"/></DataType></DataField></DataFields>
<Activities>
<Activity Id="price"><Implementation><Tool Id="price" Type="APPLICATION"/></Implementation></Activity>
<Activity Id="approve"><Implementation><No/></Implementation><Performer>sales</Performer></Activity>
</Activities>
<Transitions><Transition Id="t" From="price" To="approve"/></Transitions>
</WorkflowProcess></WorkflowProcesses></Package>`

const nowhere = "01900000-0000-7000-8000-000000000000"

// site is a server with order deployed, and a token named after each role.
type site struct {
	t       *testing.T
	url     string
	engine  *wfmc.Engine
	secrets map[string]string

	mu  sync.Mutex
	log bytes.Buffer
}

func (s *site) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s, metrics := &site{t: t, secrets: map[string]string{"admin": "first-secret", "forger": "wfmc_unknown"}}, api.NewMetrics()
	logger := slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	s.engine, err = wfmc.Open(t.Context(), wfmc.Config{DatabaseURL: pgtest.URL(), Schema: pgtest.Schema(t), Logger: logger, Observer: metrics.Observer()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.engine.Close(context.Background()) })
	server := httptest.NewServer(api.New(s.engine, api.Options{AdminToken: s.secrets["admin"], Logger: logger, Metrics: metrics}))
	t.Cleanup(server.Close)
	s.url = server.URL
	s.do("admin", "POST /v1/definitions", order).is(201)
	for name, rest := range map[string]string{
		"requester": `"requester","requester":"erp"`, "rival": `"requester"`, "worker": `"worker","applications":["price"]`,
		"user": `"user","roles":["sales"]`, "colleague": `"user","roles":["sales"]`, "outsider": `"user"`, "auditor": `"auditor"`,
	} {
		s.secrets[name] = s.do("admin", "POST /v1/tokens", `{"name":"`+name+`","role":`+rest+`}`).is(201).field("token")
	}
	return s
}

type answer struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

// do sends a body as curl -d does.
func (s *site) do(who, request, body string) answer {
	s.t.Helper()
	return s.send(who, request, "application/x-www-form-urlencoded", strings.NewReader(body))
}

func (s *site) send(who, request, contentType string, body io.Reader) answer {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, body)
	if err != nil {
		s.t.Fatal(err)
	}
	if r.Header.Set("Content-Type", contentType); who != "" {
		r.Header.Set("Authorization", "Bearer "+s.secrets[who])
	}
	if r.ContentLength > 1<<20 {
		r.Header.Set("Expect", "100-continue") // as curl does, so that a refusal is not lost in a broken pipe
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return answer{s.t, who + ": " + request, response.StatusCode, response.Header, string(text)}
}

// is checks the status, and that the body holds each of the parts.
func (a answer) is(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Errorf("%s = %d %.400s; want %d", a.request, a.status, a.body, status)
	}
	if status >= 400 && (a.header.Get("Content-Type") != "application/problem+json" || a.field("code") == "") {
		a.t.Errorf("%s is no problem with a code: %v %.400s", a.request, a.header, a.body)
	}
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			a.t.Errorf("%s = %.600s; want %s in it", a.request, a.body, part)
		}
	}
	return a
}

// field returns the first string of that name, at any depth.
func (a answer) field(name string) (value string) {
	_, rest, _ := strings.Cut(a.body, `"`+name+`":`)
	_ = json.NewDecoder(strings.NewReader(rest)).Decode(&value)
	return value
}

// start returns the id of a new process of erp's.
func (s *site) start() string {
	s.t.Helper()
	return s.do("requester", "POST /v1/processes", `{"definition":"order","context":{"amount":1}}`).is(201).field("id")
}

// task does the process's job, and returns the path of its task.
func (s *site) task(process string) string {
	s.t.Helper()
	job := s.do("worker", "POST /v1/work/claim", `{"wait":"1m"}`).is(200, process).field("activity_id")
	s.do("worker", "POST /v1/activities/"+job+"/complete", `{"attempt":1}`).is(200)
	return "/v1/activities/" + s.do("admin", "GET /v1/processes/"+process+"/waiting", "").is(200).field("activity_id")
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	s := newSite(t)
	for _, number := range []string{"9007199254740993", "100.00", "123456789012345678901234567890", "1e400", "0.1000000000000000000001"} {
		amount := `{"amount":` + number + `}`
		id := s.do("requester", "POST /v1/processes", `{"definition":"order","context":`+amount+`}`).is(201, amount).field("id")
		job := s.do("worker", "POST /v1/work/claim", `{"wait":"1m"}`).is(200, amount).field("activity_id")
		negative := `{"amount":-` + number + `}`
		s.do("worker", "POST /v1/activities/"+job+"/complete", `{"attempt":1,"result":`+negative+`}`).is(200)
		task := s.do("user", "GET /v1/tasks", "").is(200).field("activity_id")
		s.do("admin", "POST /v1/activities/"+task+"/complete", "").is(200)
		s.do("requester", "GET /v1/processes/"+id+"?wait=1m", "").is(200, `"result":`+negative)
		s.do("auditor", "GET /v1/processes/"+id+"/events", "").is(200, amount, negative, `"actor":"worker"`)
		s.do("requester", "GET /v1/requesters/erp/notifications?wait=1m", "").is(200, `"result":`+negative)
	}
}

func TestStartAndWait(t *testing.T) {
	s := newSite(t)
	const request = `{"definition":"order","key":"k","context":{"amount":1}}`
	id := s.do("requester", "POST /v1/processes?wait=1ms", request).is(201, `"open.running"`).field("id")
	s.do("requester", "POST /v1/processes", request).is(200, id)
	s.do("requester", "POST /v1/processes", strings.Replace(request, "1", "2", 1)).is(409, "KeyConflict")
	s.do("admin", "POST /v1/processes/"+id+"/resume", "").is(409)
	s.do("requester", "POST /v1/processes/"+id+"/abort", `{"reason":"cancelled"}`).is(200, "closed.aborted")
	s.do("requester", "POST /v1/processes?wait=1h", request).is(200, "closed.aborted")

	event := s.do("requester", "GET /v1/requesters/erp/notifications?wait=1m", "").is(200, "cancelled").field("id")
	s.do("requester", "POST /v1/requesters/erp/notifications/ack", `{"ids":["`+event+`"]}`).is(200)
	s.do("requester", "GET /v1/requesters/erp/notifications", "").is(200, `"items":[]`)
	s.do("admin", "POST /v1/requesters/erp/notifications/resend", `{"process_id":"`+id+`"}`).is(200, `"count":1`)

	created := s.do("requester", "POST /v1/processes", `{"definition":"order","start":false,"context":{"amount":1}}`).is(201, "not_started").field("id")
	s.do("requester", "POST /v1/processes/"+created+"/start", "").is(200, `"open.running"`)

	job := strings.NewReplacer(`"order"`, `"quick"`, `"erp"`, `"quick"`, `<No/>`, `<Tool Id="price" Type="APPLICATION"/>`, `<Performer>sales</Performer>`, "")
	s.do("admin", "POST /v1/definitions", job.Replace(order)).is(201)
	wfmc.Handle(s.engine, "price", func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }, nil)
	s.do("requester", "POST /v1/processes?wait=1m", `{"definition":"quick","context":{"amount":1.50}}`).is(201, `"result":{"amount":1.50}`)
}

func TestBulk(t *testing.T) {
	s := newSite(t)
	first, second := s.start(), s.start()
	s.do("admin", "POST /v1/bulk", `{"action":"abort"}`).is(422, "all")
	s.do("admin", "POST /v1/bulk", `{"action":"explode","all":true}`).is(422, "explode")
	s.do("admin", "POST /v1/bulk", `{"action":"abort","all":true,"dry_run":true}`).is(200, `{"total":2}`, first, second)
	s.do("admin", "POST /v1/processes/"+first+"/suspend", "").is(200)
	s.do("admin", "POST /v1/bulk", `{"action":"suspend","filter":{"state":"open"}}`).is(200, `"code":"AlreadySuspended"`, `{"done":1,"failed":1}`)
	s.do("admin", "POST /v1/bulk", `{"action":"suspend","all":true}`).is(200, "{\"total\":0}\n{\"done\":0,\"failed\":0}\n")
	s.do("auditor", "GET /v1/processes/count?state=suspended", "").is(200, `"count":2`)
}

func TestMetricsAndOutage(t *testing.T) {
	s := newSite(t)
	s.start()
	s.do("requester", "POST /v1/processes/"+s.start()+"/abort", "").is(200)
	s.do("auditor", "GET /metrics", "").is(200, "wfmc_processes_created_total 2", "wfmc_database_up 1", "wfmc_incidents 0",
		`wfmc_backlog_size{kind="work",name="price"} 1`, `wfmc_requester_backlog_size{requester="erp"} 1`,
		`wfmc_http_requests_total{route="POST /v1/processes",status="201"} 2`)
	if err := s.engine.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, request := range []string{"GET /healthz", "GET /v1/processes"} {
		if a := s.do("admin", request, "").is(503, "Unavailable"); a.header.Get("Retry-After") == "" || strings.Contains(a.body, "pool") {
			t.Errorf("%s = %v %s", request, a.header, a.body)
		}
	}
	s.do("admin", "GET /metrics", "").is(200, "wfmc_database_up 0")
}
