package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// measureServer starts the real binary on a store, and times it idle, and through
// the console, the API and the command line. It reads /proc, so it needs Linux.
func measureServer(ctx context.Context, s setup) (figures []figure, err error) {
	folder, err := os.MkdirTemp("", "wfmc-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	binary := filepath.Join(folder, "wfmc")
	if out, err := exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", binary, "./cmd/wfmc").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address, token := listener.Addr().String(), "bench-"+s.schema
	listener.Close()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, binary, args...)
		cmd.Env = []string{"WFMC_DATABASE_URL=" + s.url, "WFMC_SCHEMA=" + s.schema, "WFMC_DATA_DIR=" + folder, "WFMC_ADMIN_TOKEN=" + token, "WFMC_TOKEN=" + token, "WFMC_URL=http://" + address}
		return cmd
	}
	jar, _ := cookiejar.New(nil)
	client, body := &http.Client{Jar: jar}, ""
	get := func(path string) error {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		if body = string(text); reply.StatusCode != http.StatusOK || strings.Contains(body, "<h1>Log in") {
			return fmt.Errorf("%s: %s", path, reply.Status)
		}
		return err
	}

	server, began := command("serve", "--listen", address), time.Now()
	if err := server.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(os.Interrupt), server.Wait()) }()
	for get("/healthz") != nil && time.Since(began) < time.Minute {
		time.Sleep(2 * time.Millisecond)
	}
	figures = append(figures, figure{"a node is ready in", time.Since(began).Seconds() * 1000, "ms"})
	time.Sleep(time.Second)
	before, _ := usage(server.Process.Pid)
	time.Sleep(10 * time.Second)
	after, megabytes := usage(server.Process.Pid)
	figures = append(figures, figure{"an idle node uses", (after - before) * 10, "% of a core"}, figure{"an idle node uses", megabytes, "MB"})

	reply, err := client.PostForm("http://"+address+"/login", url.Values{"token": {token}})
	if err != nil {
		return nil, err
	}
	reply.Body.Close()
	if err := get("/v1/processes?definition=parked&limit=1"); err != nil {
		return nil, err
	}
	id := regexp.MustCompile(`[0-9a-f-]{36}`).FindString(body)
	for _, path := range strings.Fields(`/ /processes /processes?state=open /processes?state=aborted /processes?state=completed /processes?definition=job
		/processes?definition=parked&state=suspended /processes?key=7 /processes?requester=none /processes/ID /definitions /definition?id=bench /tasks /audit /audit?actor=w
		/v1/processes?state=closed /v1/processes/ID /v1/tasks /v1/incidents /v1/status /metrics`) {
		f, err := median("GET "+path, 5, func() error { return get(strings.Replace(path, "ID", id, 1)) })
		if figures = append(figures, f); err != nil {
			return nil, err
		}
	}
	for _, line := range []string{"list", "show ID", "history ID", "start quick --requester bench", "task list"} {
		f, err := median("wfmc "+line, 5, func() error { return command(strings.Fields(strings.Replace(line, "ID", id, 1))...).Run() })
		if figures = append(figures, f); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// usage returns a process's processor time in seconds and its resident memory.
func usage(pid int) (seconds, megabytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(status))
	field := func(n int) float64 {
		v, _ := strconv.ParseFloat(fields[n-1], 64)
		return v
	}
	return (field(14) + field(15)) / 100, field(24) * float64(os.Getpagesize()) / 1e6
}
