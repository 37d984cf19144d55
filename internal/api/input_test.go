package api_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"strings"
	"testing"
)

func TestBadInput(t *testing.T) {
	s := newSite(t)
	const start = "POST /v1/processes"
	for _, c := range []struct {
		request, body string
		status        int
		code, cause   string
	}{
		{start, `{"definition":`, 400, "BadRequest", "unexpected EOF"},
		{start, `definition=order`, 400, "BadRequest", "not JSON"},
		{start, `{"definition":"order"} x`, 400, "BadRequest", "after top-level value"},
		{start, `{"key":"a","key":"b"}`, 400, "BadRequest", "duplicate"},
		{start, "{\"key\":\"\xff\"}", 400, "BadRequest", "UTF-8"},
		{start, "{\"context\":{\"note\":\"\xff\"}}", 400, "BadRequest", "UTF-8"},
		{start, `{"reason":"\ud800 alone"}`, 400, "BadRequest", "surrogate"},
		{start, `{"context":{"\udc00 alone":1}}`, 400, "BadRequest", "surrogate"},
		{start, `{"context":{"note":"\u0000"}}`, 422, "InvalidData", "NUL"},
		{start, `{"definition":"\u0000","requester":"erp"}`, 422, "InvalidData", "NUL"},
		{start, `{"workflow":"order"}`, 422, "InvalidData", `unknown field "workflow"`},
		{start, `{"definition":7}`, 422, "InvalidData", `"definition" must be a string`},
		{start, `{"version":1e400}`, 422, "InvalidData", `"version" must be a whole number`},
		{start, `{"start":"no"}`, 422, "InvalidData", `"start" must be true or false`},
		{start, `{"context":[1]}`, 422, "InvalidData", "object"},
		{start, `[]`, 422, "InvalidData", "the body must be an object"},
		{start, ``, 422, "InvalidData", `"definition" is required`},
		{start, `{"definition":"order"}`, 422, "RequesterRequired", "requester"},
		{start, `{"definition":"order","requester":"erp","context":{"amount":"much"}}`, 422, "InvalidData", "amount"},
		{start, `{"definition":"order","requester":"erp","context":{"note":"` + strings.Repeat("x", 5<<20) + `"}}`, 422, "LimitExceeded", "limit"},
		{start, strings.Repeat(" ", 9<<20), 413, "LimitExceeded", "8 MiB"},
		{start + "?wait=30", `{}`, 422, "InvalidData", "duration"},
		{"POST /v1/work/claim", `{"wait":30}`, 422, "InvalidData", `"wait" must be a duration`},
		{"POST /v1/work/claim", `{"limit":-1}`, 422, "InvalidData", `"limit" must be a whole number`},
		{"POST /v1/bulk", `{"filter":{"since":"today"}}`, 422, "InvalidData", `"filter/since" must be a time`},
		{"POST /v1/bulk", `{"action":"abort","filter":{"requester":"erp","key":""}}`, 422, "InvalidData", `"filter/key" is empty`},
		{"POST /v1/bulk", `{"action":"abort","filter":{"requester":"erp","since":null}}`, 422, "InvalidData", `"filter/since" is empty`},
		{"POST /v1/audit/purge", `{"older_than":"90d","definition":""}`, 422, "InvalidData", `"definition" is empty`},
		{"POST /v1/signals", `{"name":"cancel","data":{"note":""},"requester":""}`, 422, "InvalidData", `"requester" is empty`},
		{"GET /v1/processes?before=-6m", ``, 422, "InvalidData", "months or minutes"},
		{"GET /v1/audit/events?since=6m", ``, 422, "InvalidData", "months or minutes"},
		{start, `{"definition":"order","requester":"erp","context":{"amount":"12"}}`, 422, "InvalidData", "quotes"},
		{"POST /v1/timers/" + nowhere, ``, 422, "InvalidData", "due"},
		{"POST /v1/requesters/erp/notifications/resend", `{"process_id":"x"}`, 422, "InvalidData", "UUID"},
		{"POST /v1/definitions", strings.Repeat(" ", 17<<20), 413, "LimitExceeded", "16 MiB"},
		{"POST /v1/definitions?name=a.xpdl", "<Package", 422, "InvalidDefinition", "a.xpdl"},
		{"PUT /v1/requesters/new", `{"webhook_url":"ftp://x"}`, 422, "InvalidData", "http://"},
		{"GET /v1/requesters/new", ``, 404, "NotFound", "new"},
		{"GET /v1/processes?stat=open", ``, 422, "InvalidData", "query.stat"},
		{"GET /v1/processes?state=asleep", ``, 422, "InvalidState", "asleep"},
		{"GET /v1/processes?limit=many", ``, 422, "InvalidData", "limit"},
		{"GET /v1/processes?key=%zz", ``, 400, "BadRequest", "escape"},
		{"GET /v1/processes?key=a&key=b", ``, 400, "BadRequest", "more than once"},
		{"GET /v1/processes/7", ``, 422, "InvalidData", "path.id"},
		{"GET /v1/definitions/%ff", ``, 400, "BadRequest", "UTF-8"},
		{"GET /v1/tokens?after=x", ``, 422, "InvalidData", "cursor"},
		{"GET /v1/nothing", ``, 404, "NotFound", "no route"},
		{"DELETE /v1/processes", ``, 405, "MethodNotAllowed", "GET, POST"},
	} {
		if a := s.do("admin", c.request, c.body).is(c.status); a.field("code") != c.code || !strings.Contains(a.field("detail"), c.cause) {
			t.Errorf("%s with %.80q = %.300s; want %s and %s", c.request, c.body, a.body, c.code, c.cause)
		}
	}
	unsized := io.MultiReader(strings.NewReader(strings.Repeat(" ", 8<<20+1)))
	s.send("admin", start, "application/json", unsized).is(413)
	s.do("admin", "GET /v1/processes/count", "").is(200, `"count":0`)
	s.do("requester", start, "\uFEFF"+`{"definition":"order","key":"\ud83d\ude00","context":{"amount":1}}`+"\r\n").is(201, "😀")
}

func TestDeployForm(t *testing.T) {
	s := newSite(t)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, id := range []string{"one", "two"} {
		file, _ := form.CreateFormFile("file", id+".xpdl")
		_, _ = strings.NewReplacer(`"order"`, `"`+id+`"`, `"erp"`, `"`+id+`"`).WriteString(file, order)
	}
	_ = form.Close()
	deploy := func(body []byte) answer {
		return s.send("admin", "POST /v1/definitions", form.FormDataContentType(), bytes.NewReader(body))
	}
	deploy(body.Bytes()[:body.Len()-100]).is(400, "form")
	deploy(body.Bytes()).is(201, `"one"`, `"two"`)
	deploy(body.Bytes()).is(200, `"new":false`)
	s.do("admin", "POST /v1/definitions", "<Package").is(422, `"problems":[{`)
	next := s.do("auditor", "GET /v1/definitions?limit=2", "").is(200, `"one"`, `"order"`).field("next")
	s.do("auditor", "GET /v1/definitions?after="+next, "").is(200, `"items":[{"id":"two"`, `"next":""`)
}
