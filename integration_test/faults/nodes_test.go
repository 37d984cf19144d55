//go:build linux

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
)

const (
	adminToken = "the-admin-token-of-the-fault-test"
	lease      = 2 * time.Second
)

// build compiles wfmc. If file is not empty, it has a text of that file replaced first.
func build(t *testing.T, file, old, replacement string) string {
	folder := t.TempDir()
	args := []string{"build", "-o", filepath.Join(folder, "wfmc")}
	if file != "" {
		source := must(os.ReadFile(file))
		if !bytes.Contains(source, []byte(old)) {
			t.Fatalf("%s no longer has %q", file, old)
		}
		changed, overlay := filepath.Join(folder, "changed.go"), filepath.Join(folder, "overlay.json")
		ok(os.WriteFile(changed, bytes.Replace(source, []byte(old), []byte(replacement), 1), 0o600))
		ok(os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {must(filepath.Abs(file)): changed}})), 0o600))
		args = append(args, "-overlay", overlay)
	}
	if out, err := exec.Command("go", append(args, "../../cmd/wfmc")...).CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	return args[2]
}

// buildWithWrongClock gives a binary whose time.Now is an hour ahead. It compiles
// everything anew, so only a long run has it.
func buildWithWrongClock(t *testing.T) string {
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	const reading = "sec, nsec, mono := runtimeNow()"
	return build(t, filepath.Join(root, "src/time/time.go"), reading, reading+"; sec += 3600")
}

// node is one "wfmc serve".
type node struct {
	url     string
	command []string
	env     []string
	log     *os.File
	running *exec.Cmd
}

func newNode(t *testing.T, binary, database, applications string) *node {
	address, folder := fmt.Sprint("127.0.0.1:", pgtest.FreePort(t)), t.TempDir()
	n := &node{
		url:     "http://" + address,
		command: []string{binary, "serve", "--listen", address, "--applications", applications, "--lease", lease.String()},
		env:     []string{"WFMC_DATABASE_URL=" + database, "WFMC_ADMIN_TOKEN=" + adminToken, "WFMC_DATA_DIR=" + folder},
		log:     must(os.Create(filepath.Join(folder, "log"))),
	}
	t.Cleanup(func() {
		n.kill()
		if log := must(os.ReadFile(n.log.Name())); bytes.Contains(log, []byte("panic")) || bytes.Contains(log, []byte("cannot be stored")) {
			t.Errorf("a node's log ends:\n%s", log[max(len(log)-4000, 0):])
		}
	})
	n.start()
	return n
}

func (n *node) start() {
	n.running = exec.Command(n.command[0], n.command[1:]...)
	n.running.Env, n.running.Stderr = n.env, n.log
	n.running.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	ok(n.running.Start())
}

func (n *node) kill() {
	_ = n.running.Process.Kill()
	_ = n.running.Wait()
}

func (n *node) freeze(d time.Duration) {
	_ = n.running.Process.Signal(syscall.SIGSTOP)
	<-time.After(d)
	_ = n.running.Process.Signal(syscall.SIGCONT)
}
