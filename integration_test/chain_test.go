package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/discovery"
	"github.com/wfmc-go/engine/internal/cli"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

func TestTenThousandChainsKeepTheirOwnData(t *testing.T) {
	w := newWorld(t, nothing)
	must(w.DeployChain(w.ctx, "c", "WHEN(left, right)"))
	for _, name := range []string{"left", "right"} {
		w.Bind(name, func(_ context.Context, work activity.Work) (data.Values, error) {
			return data.Values{name: work.Inputs["n"]}, nil
		}, nil)
	}
	together(10_000, func(i int) {
		p, err := w.Run(w.ctx, request("c", vars{"n": i}))
		if got := string(p.Result.AppendJSON(nil)); got != fmt.Sprintf(`{"left":%[1]d,"n":%[1]d,"right":%[1]d}`, i) {
			t.Error(i, got, err)
		}
	})
}

func TestNodesAreGivenTheirTagsBindingsAndLoopVariables(t *testing.T) {
	w := newWorld(t, nothing)
	must(w.Deploy(w.ctx, "rules.xml", []byte(`<flow><nodes><node id="list" name="Lines"/></nodes><chain id="c">
		THEN(ITERATOR(list).DO(FOR(1).DO(see.tag("t").bind("who", "${order.id}"))).data("d"), CATCH(fail.retry(1)).DO(see))</chain></flow>`)))
	wfmc.Handle(w.Engine, "list", func(context.Context, none) ([]string, error) { return []string{"p", "q"}, nil }, nil)
	w.on("fail", nil, func(context.Context) error { return errors.New("broken") })
	var seen []string
	w.Bind("see", func(_ context.Context, work activity.Work) (data.Values, error) {
		in := work.Inputs
		seen = append(seen, strings.TrimSpace(fmt.Sprint(in["$tag"], in["$who"], in["$data"], in["$item"], in["$index1"], in["$index"], in["$error"].Member("exception"))))
		return nil, nil
	}, nil)
	id := w.start("c", vars{"order": vars{"id": 7}})
	equal(t, "result", w.result(id), `{"order":{"id":7}}`)
	equal(t, "seen", seen, []string{`"t" 7 "d" "p" 0 0`, `"t" 7 "d" "q" 1 0`, `"Failure"`})
	equal(t, "trace", must(w.Trace(w.ctx, id)), "list[Lines]==>see==>see==>fail==>fail==>see")
	equal(t, "findings", must(w.Verify(w.ctx, wfmc.VerifyOptions{})).Faults, 0)
}

func TestMaxWaitStopsANodeAndFinallyStillRuns(t *testing.T) {
	w := newWorld(t, nothing)
	must(w.DeployChain(w.ctx, "c", "CATCH(THEN(slow, FINALLY(tidy)).maxWaitSeconds(60)).DO(late)"))
	running, stopped := make(chan none), make(chan none)
	w.on("slow", nil, func(ctx context.Context) error { close(running); <-ctx.Done(); close(stopped); return nil })
	w.on("tidy", nil, succeed)
	w.on("late", nil, succeed)
	id := w.start("c", nil)
	next(w, running)
	equal(t, "findings while open", must(w.Verify(w.ctx, wfmc.VerifyOptions{})).Faults, 0)
	w.moveClock(time.Minute)
	next(w, stopped)
	w.result(id)
	equal(t, "trace", must(w.Trace(w.ctx, id)), "slow==>tidy==>late")
}

func TestAWebhookIsFoundThroughNacos(t *testing.T) {
	heard := make(chan string, 1)
	var port atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			heard <- r.URL.Path
		}
		fmt.Fprintf(w, `{"hosts":[{"ip":"127.0.0.1","port":%s,"weight":1,"healthy":true}]}`, port.Load())
	}))
	defer server.Close()
	port.Store(server.URL[strings.LastIndex(server.URL, ":")+1:])
	transport := must(discovery.New(discovery.Config{URL: server.URL}))
	defer transport.Close()
	w := newWorld(t, nothing, func(c *wfmc.Config) { c.Transport = transport })
	must(w.erp.SetWebhook(w.ctx, wfmc.WebhookOptions{URL: "nacos://erp/hook"}))
	w.start("nothing", nil)
	equal(t, "path", next(w, heard), "/hook")
}

func TestPolyglotExample(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	must(none{}, os.CopyFS(folder, os.DirFS("../examples/polyglot")))
	service := exec.CommandContext(t.Context(), "python3", filepath.Join(folder, "credit.py"), "0")
	var port string
	announced := must(service.StdoutPipe())
	must(none{}, service.Start())
	t.Cleanup(func() { _ = service.Wait() })
	must(fmt.Fscan(announced, &port))
	file := filepath.Join(folder, "applications.yaml")
	must(none{}, os.WriteFile(file, bytes.Replace(must(os.ReadFile(file)), []byte("8471"), []byte(port), 1), 0o600))

	var out, log strings.Builder
	status := cli.Main(t.Context(), []string{
		"run", filepath.Join(folder, "quote.yml"), "--applications", file, "--set", "quantity=3", "--set", "unit=19.90", "--json",
		"--database-url", pgtest.URL(), "--schema", pgtest.Schema(t),
	}, strings.NewReader(""), &out, &log)
	outcome, _ := data.Parse([]byte(out.String()))
	if got := outcome.Member("context").String(); status != 0 || got != `{"approved":true,"label":"3 for 59.70","quantity":3,"total":59.70,"unit":19.90}` {
		t.Errorf("status %d: %s\n%s", status, got, &log)
	}
}
