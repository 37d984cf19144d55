package api_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// allowed says, apart from the code, who may call what. An admin may call all.
var allowed = map[string]string{
	"GET /healthz":                                    "anyone",
	"GET /metrics":                                    "auditor",
	"GET /v1/openapi.json":                            "requester worker user auditor",
	"GET /v1/me":                                      "requester worker user auditor",
	"GET /v1/status":                                  "auditor",
	"POST /v1/definitions":                            "",
	"GET /v1/definitions":                             "requester auditor",
	"GET /v1/definitions/{id}":                        "requester auditor",
	"POST /v1/definitions/{id}/enable":                "",
	"POST /v1/definitions/{id}/disable":               "",
	"GET /v1/requesters":                              "auditor",
	"PUT /v1/requesters/{name}":                       "requester",
	"GET /v1/requesters/{name}":                       "requester auditor",
	"GET /v1/requesters/{name}/performers":            "requester auditor",
	"GET /v1/requesters/{name}/performers/{id}":       "requester auditor",
	"GET /v1/requesters/{name}/notifications":         "requester auditor",
	"POST /v1/requesters/{name}/notifications/ack":    "requester",
	"POST /v1/requesters/{name}/notifications/resend": "",
	"POST /v1/processes":                              "requester",
	"GET /v1/processes":                               "requester auditor",
	"GET /v1/processes/count":                         "requester auditor",
	"GET /v1/processes/{id}":                          "requester auditor",
	"GET /v1/processes/{id}/events":                   "requester auditor",
	"GET /v1/processes/{id}/waiting":                  "requester auditor",
	"POST /v1/processes/{id}/start":                   "requester",
	"POST /v1/processes/{id}/suspend":                 "",
	"POST /v1/processes/{id}/resume":                  "",
	"POST /v1/processes/{id}/abort":                   "requester",
	"POST /v1/processes/{id}/terminate":               "",
	"POST /v1/processes/{id}/context":                 "",
	"POST /v1/processes/{id}/requester":               "",
	"POST /v1/processes/{id}/erase":                   "",
	"POST /v1/processes/{id}/hold":                    "",
	"POST /v1/processes/{id}/unhold":                  "",
	"GET /v1/audit/events":                            "auditor",
	"GET /v1/audit/feed":                              "auditor",
	"GET /v1/audit/export":                            "auditor",
	"GET /v1/audit/checkpoint":                        "auditor",
	"GET /v1/audit/holds":                             "auditor",
	"POST /v1/audit/verify":                           "auditor",
	"POST /v1/audit/purge":                            "",
	"POST /v1/bulk":                                   "",
	"GET /v1/activities/{id}":                         "requester user auditor",
	"POST /v1/activities/{id}/complete":               "worker user",
	"POST /v1/activities/{id}/fail":                   "worker",
	"POST /v1/activities/{id}/heartbeat":              "worker",
	"POST /v1/activities/{id}/claim":                  "user",
	"POST /v1/activities/{id}/release":                "user",
	"POST /v1/activities/{id}/reassign":               "",
	"POST /v1/activities/{id}/retry":                  "",
	"POST /v1/activities/{id}/skip":                   "",
	"POST /v1/activities/{id}/suspend":                "",
	"POST /v1/activities/{id}/resume":                 "",
	"POST /v1/activities/{id}/abort":                  "",
	"POST /v1/timers/{id}":                            "",
	"GET /v1/tasks":                                   "requester user auditor",
	"GET /v1/incidents":                               "requester auditor",
	"POST /v1/work/claim":                             "worker",
	"POST /v1/messages":                               "requester",
	"GET /v1/messages":                                "requester auditor",
	"POST /v1/signals":                                "requester",
	"POST /v1/tokens":                                 "",
	"GET /v1/tokens":                                  "auditor",
	"DELETE /v1/tokens/{name}":                        "",
}

// routes returns those of the OpenAPI document.
func (s *site) routes() (routes []string) {
	var document struct {
		Paths map[string]map[string]struct{}
	}
	a := s.do("admin", "GET /v1/openapi.json", "").is(200, `"openapi":"3.1.0"`)
	if err := json.Unmarshal([]byte(a.body), &document); err != nil {
		s.t.Fatal(err)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	if len(routes) != len(allowed) {
		s.t.Errorf("the document has %d routes, and the table %d", len(routes), len(allowed))
	}
	slices.Sort(routes)
	return routes
}

func fill(route, id, name string) string {
	return strings.NewReplacer("{id}", id, "{name}", name).Replace(route)
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	s := newSite(t)
	for _, route := range s.routes() {
		roles, listed := allowed[route]
		if !listed {
			t.Errorf("%s is not in the table", route)
		}
		for _, who := range []string{"", "forger", "requester", "worker", "user", "auditor", "admin"} {
			switch a := s.do(who, fill(route, nowhere, "erp"), ""); {
			case roles == "anyone":
				a.is(200)
			case who == "" || who == "forger":
				a.is(401, "Unauthenticated")
			case who != "admin" && !slices.Contains(strings.Fields(roles), who):
				a.is(403, "Forbidden")
			case !slices.Contains([]int{200, 404, 422}, a.status):
				t.Errorf("%s = %d %s", a.request, a.status, a.body)
			}
		}
	}
}

func TestAnothersProcessDoesNotExist(t *testing.T) {
	s := newSite(t)
	process := s.start()
	task := strings.TrimPrefix(s.task(process), "/v1/activities/")
	s.do("requester", "POST /v1/messages", `{"name":"paid","key":"`+process+`"}`).is(200, `"requester":"erp"`)
	for _, route := range s.routes() {
		for _, who := range []string{"rival", "outsider", "worker"} {
			for _, id := range []string{process, task} {
				unknown := nowhere[:28] + id[28:]
				real, made := s.do(who, fill(route, id, "rival"), ""), s.do(who, fill(route, unknown, "rival"), "")
				if !strings.Contains(route, "{id}") && strings.Contains(real.body, process) {
					t.Errorf("%s = %s", real.request, real.body)
				}
				if strings.Contains(route, "{id}") && (real.status < 400 || strings.ReplaceAll(real.body, id, unknown) != made.body) {
					t.Errorf("%s = %s, but for an unknown id %s", real.request, real.body, made.body)
				}
			}
		}
		if strings.Contains(route, "{name}") {
			real, made := s.do("rival", fill(route, process, "erp"), ""), s.do("rival", fill(route, process, "nobody"), "")
			if real.status < 400 || strings.ReplaceAll(real.body, "erp", "nobody") != made.body {
				t.Errorf("%s = %s, but for an unknown name %s", real.request, real.body, made.body)
			}
		}
	}
	s.do("rival", "GET /v1/processes/"+process+"?wait=1m", "").is(404)
	s.do("rival", "GET /v1/processes/"+process+"?at=1", "").is(404)
	s.do("rival", "GET /v1/processes?root="+process, "").is(200, `"items":[]`)
	s.do("rival", "GET /v1/processes/count", "").is(200, `"count":0`)
	s.do("rival", "GET /v1/processes?requester=erp", "").is(403)
	s.do("rival", "GET /v1/tasks?role=sales", "").is(403)
	s.do("rival", "POST /v1/processes", `{"definition":"order","requester":"erp"}`).is(403)
	s.do("rival", "POST /v1/messages", `{"name":"paid","requester":"erp"}`).is(403)
	s.do("rival", "POST /v1/signals", `{"name":"paid","requester":"erp"}`).is(403)
	for _, own := range []string{"processes?root=" + process, "processes/" + process, "activities/" + task, "tasks", "messages"} {
		s.do("requester", "GET /v1/"+own, "").is(200, process)
	}

	const keyed = `{"definition":"order","key":"k","context":{"amount":1}}`
	handed := s.do("requester", "POST /v1/processes", keyed).is(201).field("id")
	s.do("admin", "POST /v1/processes/"+handed+"/requester", `{"requester":"rival"}`).is(200)
	s.do("requester", "GET /v1/processes/"+handed, "").is(404)
	s.do("requester", "POST /v1/processes", keyed).is(409, "handed")
}

func TestProcessesAndActivitiesKeepToTheirRoutes(t *testing.T) {
	s := newSite(t)
	process := s.start()
	task := strings.TrimPrefix(s.task(process), "/v1/activities/")
	for _, route := range s.routes() {
		if strings.Contains(route, "/processes/{id}") {
			s.do("admin", fill(route, task, ""), "").is(404)
		} else if strings.Contains(route, "/activities/{id}") && !strings.HasSuffix(route, "heartbeat") {
			s.do("admin", fill(route, process, ""), "").is(404)
		}
	}
}

func TestUsersAndWorkers(t *testing.T) {
	s := newSite(t)
	process := s.start()
	s.do("worker", "POST /v1/work/claim", `{"applications":["pay"]}`).is(403)
	job := "/v1/activities/" + s.do("worker", "POST /v1/work/claim", `{"wait":"1m","lease":"1h"}`).is(200).field("activity_id")
	s.do("user", "GET "+job, "").is(404)
	s.do("worker", "POST "+job+"/complete", "").is(422, "attempt")
	s.do("admin", "POST "+job+"/complete", `{"attempt":1}`).is(409, "StaleAttempt")
	s.do("worker", "POST "+job+"/heartbeat", `{"attempt":1,"lease":"2h"}`).is(200, "lease_until")
	s.do("worker", "POST "+job+"/fail", `{"attempt":1,"message":"no tariff","permanent":true}`).is(200)
	s.do("requester", "GET /v1/incidents", "").is(200, "no tariff")
	s.do("rival", "GET /v1/incidents", "").is(200, `"items":[]`)
	s.do("admin", "POST "+job+"/skip", "").is(200)

	task := "/v1/activities/" + s.do("auditor", "GET /v1/tasks?role=sales&role=other", "").is(200, process).field("activity_id")
	s.do("worker", "POST "+task+"/complete", `{"attempt":0}`).is(409, "StaleAttempt")
	s.do("colleague", "POST "+task+"/claim", "").is(200)
	s.do("user", "POST "+task+"/claim", "").is(409, "AlreadyAssigned")
	s.do("outsider", "POST "+task+"/claim", "").is(404)
	s.do("admin", "POST "+task+"/release", "").is(200)
	s.do("user", "GET "+task, "").is(200, "approve")
	s.do("admin", "POST /v1/processes/"+process+"/suspend", "").is(200)
	s.do("user", "POST "+task+"/complete", "").is(409, "suspended")
	s.do("admin", "POST /v1/processes/"+process+"/resume", "").is(200)
	s.do("user", "POST "+task+"/complete", "").is(200)
	s.do("requester", "GET /v1/processes/"+process, "").is(200, `"result":{"amount":1}`)
	s.do("auditor", "GET /v1/processes/"+process+"/events", "").is(200, `"actor":"user"`, `"actor":"admin"`, `"actor":"requester"`)
}

func TestSecrets(t *testing.T) {
	s := newSite(t)
	s.secrets["signing"] = s.do("requester", "PUT /v1/requesters/erp", `{"webhook_url":"`+s.url+`/hook?key=hush"}`).is(200, "whsec_").field("secret")
	s.secrets["query"] = "hush"
	s.do("requester", "PUT /v1/requesters/erp", "").is(200)
	shown := s.do("auditor", "GET /v1/requesters", "").is(200, "/hook").body + s.do("auditor", "GET /v1/tokens", "").is(200, "worker").body
	s.do("admin", "DELETE /v1/tokens/auditor", "").is(200)
	s.do("auditor", "GET /v1/me", "").is(401)
	s.mu.Lock()
	defer s.mu.Unlock()
	if shown += s.log.String(); !strings.Contains(shown, `route="GET /v1/tokens" status=200 actor=auditor`) {
		t.Errorf("the log lacks a request:\n%s", shown)
	}
	for name, secret := range s.secrets {
		if strings.Contains(shown, secret) {
			t.Errorf("the secret of %s was shown or logged", name)
		}
	}
}
