package cli_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/internal/cli"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

// ended returns the id of an order that was aborted, and whose requester knows it.
func (s *server) ended(key string) string {
	id := s.want(0, "", "start", "order", "--key", key, "--set", "order=private-"+key)
	s.want(0, "aborted", "abort", id)
	ctx := s.t.Context()
	engine := must(wfmc.Open(ctx, wfmc.Config{DatabaseURL: pgtest.URL(), Schema: s.schema(), Passive: true}))
	defer engine.Close(ctx)
	requester := must(engine.Requester(ctx, "cli"))
	for _, event := range must(requester.Pull(ctx, 100, 0)) {
		if err := requester.Acknowledge(ctx, event.ID); err != nil {
			s.t.Fatal(err)
		}
	}
	return id
}

func (s *server) schema() string { return s.flags[slices.Index(s.flags, "--schema")+1] }

// watcher keeps what it is given, and calls then when it sees a text.
type watcher struct {
	seen strings.Builder
	text string
	then func()
}

func (w *watcher) Write(b []byte) (int, error) {
	if w.then != nil && strings.Contains(string(b), w.text) {
		w.then()
		w.then = nil
	}
	return w.seen.Write(b)
}

// tail calls begun once it follows the feed, and interrupts it when it prints until.
func (s *server) tail(begun func(), until string, args ...string) (events, cursor string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	stdout, stderr := &watcher{text: until, then: cancel}, &watcher{text: "Resume", then: begun}
	if status := cli.Main(ctx, slices.Concat([]string{"audit", "tail"}, args, s.flags), nil, stdout, stderr); status != 0 {
		s.t.Fatalf("tail ended with %d: %s", status, &stderr.seen)
	}
	return stdout.seen.String(), regexp.MustCompile(`\S+$`).FindString(strings.TrimSpace(stderr.seen.String()))
}

func TestAudit(t *testing.T) {
	t.Parallel()
	for way, actor := range map[string]string{"direct": must(user.Current()).Username, "served": "admin"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s, dir := serveOrders(t), t.TempDir()
			one, two, three := s.ended("k1"), s.ended("k2"), s.ended("k3")
			if way == "direct" {
				s.stop()
			} else {
				s.flags = append(s.flags, "--url", s.URL)
			}
			audit := func(status int, says string, args ...string) string {
				t.Helper()
				return s.want(status, says, append([]string{"audit"}, args...)...)
			}
			if got := audit(0, "Times are in the local zone", "query", "--since", "7d", "--state", "aborted", "--type", "processstatechanged"); strings.Count(got, "aborted") != 3 {
				t.Errorf("got %s", got)
			}
			if got := audit(0, "Times are in UTC.", "query", "--zone", "utc", "--json", "--newest", "--limit", "1"); got[0] != '{' || firstID(got) != three {
				t.Errorf("got %s", got)
			}
			soon := time.Now().UTC().Add(time.Hour).Format(time.DateTime)
			audit(0, one, "query", "--key", "k1", "--since", soon, "--zone", "Asia/Tokyo")
			audit(0, `"items":[]`, "query", "--key", "k1", "--since", soon, "--zone", "-01:00", "--json")
			audit(0, one, "query", "--key", "k1", "--since", "2022-09-11", "--zone", "America/Santiago") // a day with no midnight
			audit(2, "not a zone", "query", "--zone", "Mars")
			s.want(0, "not_started", "show", one, "--at", "1")
			s.want(1, "no event 99", "show", one, "--at", "99")

			events, cursor := s.tail(func() { audit(0, "legal hold", "hold", two) }, "holdChanged", "--json")
			if strings.Count(events, "\n") != 1 || !strings.Contains(events, `"actor":"`+actor+`"`) {
				t.Errorf("from the end: %s", events)
			}
			audit(0, two, "holds")
			audit(1, "legal hold", "erase", two, "--yes")
			audit(2, "--yes", "erase", one)
			audit(0, "erased", "erase", one, "--yes")
			if events, _ := s.tail(nil, "processErased", "--after", cursor); strings.Count(events, "\n") != 2 {
				t.Errorf("from a cursor: %s", events)
			}
			s.tail(nil, "definitionDeployed", "--from-start")
			audit(0, "keys are free", "erase", one, "--yes", "--free-keys")
			audit(0, "keysFreed", "query", "--type", "keysFreed", "--json")

			export, kept := filepath.Join(dir, "all.jsonl"), filepath.Join(dir, "kept.json")
			audit(0, "Exported", "export", "-o", export)
			text := string(must(os.ReadFile(export)))
			if strings.Contains(text, "private-k1") || !strings.Contains(text, "private-k2") {
				t.Errorf("the export is %s", text)
			}
			audit(0, "id,process_id", "export", "--format", "CSV")
			audit(0, "<trace>", "export", "--format", "xes")
			audit(0, "3 processes (1 erased, 0 purged): no faults", "verify", "--export", export)
			forged := write(t, strings.ReplaceAll(text, "private-k2", "forged"))
			if got := wfmcCommand(t, "audit", "verify", forged, "--database-url", "none at all"); got.status != 1 || !strings.Contains(got.stdout, two) {
				t.Errorf("got %+v", got)
			}
			audit(0, "", "checkpoint", "-o", kept)
			audit(1, "not a checkpoint", "verify", "--checkpoint", write(t, "{}"))
			checkpoint := string(must(os.ReadFile(kept)))
			audit(1, "not what the checkpoint has", "verify", "--checkpoint", write(t, regexp.MustCompile(`[0-9a-f]{64}`).ReplaceAllString(checkpoint, strings.Repeat("1", 64))))

			audit(2, "--older-than", "purge", "--yes")
			audit(2, "--yes", "purge", "--older-than", "0s")
			audit(0, "Purged 0 processes", "purge", "--older-than", "90d", "--yes")
			audit(0, "Would purge 2 processes", "purge", "--older-than", "0s", "--dry-run", "--yes")
			audit(0, `"processes":2,"held":1`, "purge", "--older-than", "0s", "--yes", "--json")
			audit(0, "no legal hold", "unhold", two)
			audit(0, "2 purged): no faults", "verify", "--checkpoint", write(t, "\uFEFF"+checkpoint+"\r\n"))

			conn := must(pgx.Connect(t.Context(), pgtest.URL()))
			defer conn.Close(t.Context())
			must(conn.Exec(t.Context(), "UPDATE "+s.schema()+".process SET key = 'forged'"))
			audit(1, "process "+two, "verify")
		})
	}
}

func TestAuditMakesNoSchema(t *testing.T) {
	t.Parallel()
	args := append([]string{"audit", "verify"}, database(t)...)
	for range 2 {
		if got := wfmcCommand(t, args...); got.status != 1 || !strings.Contains(got.stderr, "has no schema") {
			t.Errorf("got %+v", got)
		}
	}
}

func TestBrokenExportLeavesTheOldFile(t *testing.T) {
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("row\n", 10_000))
		panic(http.ErrAbortHandler)
	}))
	defer broken.Close()
	t.Setenv("WFMC_URL", broken.URL)
	t.Setenv("WFMC_TOKEN", "any")
	path := write(t, "old")
	if got := wfmcCommand(t, "audit", "export", "-o", path, "--format", "csv", "--data-dir", t.TempDir()); got.status != 1 || !strings.Contains(got.stderr, "incomplete") {
		t.Errorf("got %+v", got)
	}
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 || string(must(os.ReadFile(path))) != "old" {
		t.Errorf("the folder has %v", files)
	}
}

func TestServeRetains(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	id := s.ended("old")
	for _, c := range []struct{ age, says string }{{"90d", `"processes":0`}, {"1ns", `"processes":1`}} {
		s.want(0, id, "list", "--since", "1d")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		log := &watcher{text: `"msg":"purged"`, then: cancel}
		args := []string{"serve", "--listen", "127.0.0.1:0", "--log-format", "json", "--retain", c.age}
		if status := cli.Main(ctx, append(args, s.flags...), nil, io.Discard, log); status != 0 || !strings.Contains(log.seen.String(), c.says) {
			t.Errorf("status %d: %s", status, &log.seen)
		}
		cancel()
	}
	s.want(1, "NotFound", "show", id)
	s.want(2, "leave the flag out", "serve", "--retain", "0d")
}
