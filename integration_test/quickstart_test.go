package integration

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/requester"
)

// TestServerQuickStart types the shell blocks of docs/server.md into one shell,
// on other ports, and expects the page's text blocks in the output.
func TestServerQuickStart(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"bash", "curl", "jq", "python3"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
			t.Skip(err)
		}
	}
	bin := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, "../cmd/wfmc").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	serverPort, receiverPort := strconv.Itoa(pgtest.FreePort(t)), strconv.Itoa(pgtest.FreePort(t))
	page := strings.NewReplacer("8470", serverPort, "9000", receiverPort, "\r", "").Replace(string(must(os.ReadFile("../docs/server.md"))))
	blocks := func(language string) (text string) {
		for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
			text += block[1]
		}
		return text
	}

	// The shell ends its jobs when its input is closed, or a command fails.
	shell := exec.Command("bash", "-eo", "pipefail", "-c", "trap 'kill $(jobs -p); wait' EXIT\n"+blocks("sh")+"echo; echo typed; read || true")
	shell.Dir, shell.Stderr = "..", t.Output()
	shell.Env = append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "no_proxy=127.0.0.1",
		"WFMC_DATABASE_URL="+pgtest.URL(), "WFMC_SCHEMA="+pgtest.Schema(t), "WFMC_DATA_DIR="+t.TempDir())
	input, output := must(shell.StdinPipe()), bufio.NewScanner(must(shell.StdoutPipe()))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	context.AfterFunc(ctx, func() { input.Close() })
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		cancel()
		if err := shell.Wait(); err != nil {
			t.Errorf("the page's commands: %v", err)
		}
	}()

	seen := ""
	for line := range strings.Lines(blocks("text") + "typed\n") {
		for !strings.Contains(seen, line) {
			if !output.Scan() {
				t.Fatalf("the output has no %q:\n%s", line, seen)
			}
			seen += output.Text() + "\n"
		}
	}
	otherSecret := requester.Webhook{URL: "http://127.0.0.1:" + receiverPort, Secret: requester.NewSecret()}
	if err := otherSecret.Post(ctx, http.DefaultClient, time.Now(), audit.Event{ID: "x"}); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("the receiver's answer to a wrong signature: %v", err)
	}
}
