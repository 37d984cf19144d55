//go:build linux

package executor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/executor"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("ENGINE_SECRET", "hidden")
	if file := os.Getenv("DOOMED_ENGINE"); file != "" {
		set, _ := executor.Load(file, executor.Options{Logger: slog.New(slog.DiscardHandler)})
		fmt.Println(field(call(context.Background(), set, "a", `{"do":"child"}`), "pid"))
		<-time.After(time.Minute)
	}
	os.Exit(m.Run())
}

func write(t *testing.T, yaml string) string {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(folder, "applications.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func load(t *testing.T, file string) *executor.Set {
	set, err := executor.Load(file, executor.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Close)
	return set
}

// call returns the outputs as JSON, or the failure.
func call(ctx context.Context, set *executor.Set, name, inputs string) string {
	var work activity.Work
	_ = json.Unmarshal([]byte(inputs), &work.Inputs)
	for _, app := range set.Applications {
		if app.Name == name {
			outputs, err := app.Handler(ctx, work)
			if err != nil {
				return fmt.Sprintf("%#v", activity.FailureOf(err))
			}
			return string(outputs.AppendJSON(nil))
		}
	}
	return ""
}

func field(outputs, name string) string {
	v, _ := data.Parse([]byte(outputs))
	return v.Member(name).String()
}

func has(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %s, want %s in it", got, part)
		}
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tick, began := time.Tick(time.Millisecond), time.Now(); !holds(); <-tick {
		if time.Since(began) > 20*time.Second {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func dead(pid string) bool {
	status, err := os.ReadFile("/proc/" + pid + "/stat")
	return err != nil || strings.Contains(string(status), ") Z")
}

func eachLanguage(t *testing.T, test func(t *testing.T, file string)) {
	t.Parallel()
	for _, block := range []string{"python: blocks.py", "node: blocks.mjs"} {
		t.Run(block, func(t *testing.T) {
			t.Parallel()
			test(t, write(t, fmt.Sprintf("a: {%[1]s}\nb: {%[1]s}\nown: {%[1]s, spawn: true}\ncached: {%[1]s, cache: true}", block)))
		})
	}
}

func TestBlocks(t *testing.T) {
	eachLanguage(t, func(t *testing.T, file string) {
		set := load(t, file)
		do := func(name, inputs string) string { return call(t.Context(), set, name, inputs) }
		const exact = `{"a":9007199254740993,"b":[100.00,100,0.1,{"c":-0.000000100},{"c":-0.00000010},1.0],"do":"echo","s":"1.50 \"é😀\\"}`
		has(t, do("a", exact), exact)
		has(t, do("a", `{"do":"add","n":0.10}`), `{"sum":0.30}`)
		has(t, do("a", `{"do":"compare","total":100.00,"paid":100.00,"due":0.00,"price":2.00,"one":1.000000000000000002,"cart":[{"tax":0.00,"rate":0.12345678901234567890}]}`),
			`"settled":true`, `"owes":false`, `"errors":0,`, `"count":2,`, `"near":1.000000000000000002`, `"sum":100.00`, `"tax":0.00`, `"rate":0.12345678901234567890`)
		has(t, do("a", `{"do":"async"}`), `{"answer":true}`)
		has(t, do("a", `{"do":"throw"}`), "broken", "blocks.", "Permanent:false")
		has(t, do("a", `{"do":"raise"}`), `Exception:"Declined"`)
		has(t, do("a", `{"do":"bare"}`), "context.live", "Permanent:true")

		const who = `{"do":"who"}`
		shared := do("a", who)
		has(t, shared, `"secret":null`)
		if pid := field(shared, "pid"); field(do("b", who), "pid") != pid || field(do("own", who), "pid") == pid {
			t.Error("blocks are not in the processes they should be")
		}
		has(t, do("cached", who), do("cached", who))
		if first := do("cached", `{"do":"make"}`); first == do("cached", `{"do":"make"}`) {
			t.Error("a live object was cached")
		}

		use := `{"do":"use","thing":` + field(do("a", `{"do":"make"}`), "thing") + `}`
		has(t, do("b", use), `{"ok":true}`)
		has(t, do("own", use), "not in this executor", "Permanent:true")
		stranger := activity.Work{ProcessID: uuid.New()}
		_ = json.Unmarshal([]byte(use), &stranger.Inputs)
		if _, err := set.Applications[0].Handler(t.Context(), stranger); err == nil {
			t.Error("another process used the live object")
		}
		has(t, do("a", `{"do":"crash"}`), "exit status 3")
		has(t, do("b", use), "not in this executor")
		has(t, do("b", strings.Replace(use, "use", "async", 1)), "answer")
	})
}

func TestCancellingStopsTheCode(t *testing.T) {
	eachLanguage(t, func(t *testing.T, file string) {
		set, started := load(t, file), filepath.Join(t.TempDir(), "pid")
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan string)
		go func() { ended <- call(ctx, set, "a", fmt.Sprintf(`{"do":"hang","started":%q}`, started)) }()
		var pid []byte
		until(t, "the block to start", func() bool { pid, _ = os.ReadFile(started); return len(pid) > 0 })
		cancel()
		has(t, call(t.Context(), set, "b", `{"do":"async"}`), "answer")
		if <-ended; !dead(string(pid)) {
			t.Error("the code still runs")
		}
	})
}

func TestNoChildOutlivesTheEngine(t *testing.T) {
	eachLanguage(t, func(t *testing.T, file string) {
		engine := exec.Command(os.Args[0])
		engine.Env = append(os.Environ(), "DOOMED_ENGINE="+file)
		out, _ := engine.StdoutPipe()
		var grandchild string
		if err := engine.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := fmt.Fscan(out, &grandchild); err != nil || dead(grandchild) {
			t.Fatal(grandchild, err)
		}
		_ = engine.Process.Kill()
		_ = engine.Wait()
		until(t, "the block's child to end", func() bool { return dead(grandchild) })
	})
}

func TestAFoldersVirtualEnvironmentIsUsed(t *testing.T) {
	t.Parallel()
	file := write(t, "a: {python: blocks.py, env: [ENGINE_SECRET]}")
	if out, err := exec.Command("python3", "-m", "venv", "--without-pip", filepath.Join(filepath.Dir(file), ".venv")).CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	has(t, call(t.Context(), load(t, file), "a", `{"do":"who"}`), `/.venv"`, "hidden")
}

func TestFaultsInTheFileAreNamed(t *testing.T) {
	t.Parallel()
	_, err := executor.Load(write(t, "a: {python: absent.py}\nb: {}\nc: {http: 'nacos://s/x'}\nd: {http: 'ftp://x'}"), executor.Options{})
	has(t, fmt.Sprint(err), "absent.py", "give one of", "WFMC_NACOS_URL", "must begin with")
	_, err = executor.Load(write(t, "a: {pyton: blocks.py}"), executor.Options{})
	has(t, fmt.Sprint(err), "line 1", "pyton")
}

func TestServices(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var status int
		_, _ = fmt.Sscan(field(string(body), "status"), &status)
		if r.Header.Get("Idempotency-Key") == "" || r.Header.Get("Authorization") != "Bearer hidden" {
			status = http.StatusTeapot
		}
		w.Header().Set("Retry-After", "7")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}))
	defer server.Close()
	set := load(t, write(t, "s: {http: '"+server.URL+"', headers: {Authorization: Bearer $ENGINE_SECRET}}"))
	for inputs, want := range map[string]string{
		`{"n":100.00,"status":200}`:             `{"n":100.00,"status":200}`,
		`{"status":503}`:                        "Permanent:false, RetryAfter:7000000000",
		`{"status":429}`:                        "Permanent:false, RetryAfter:7000000000",
		`{"status":404}`:                        `Exception:"HTTP404"`,
		`{"exception":"Declined","status":422}`: `Exception:"Declined"`,
		`{"status":307}`:                        "not followed",
	} {
		has(t, call(t.Context(), set, "s", inputs), want)
	}
}
