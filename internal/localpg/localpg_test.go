//go:build linux || darwin

package localpg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/jackc/pgx/v5"
)

// TestMain doubles as another program that uses the database: it prints the
// URL and stays, through any Ctrl-C, until it is killed or its input ends.
func TestMain(m *testing.M) {
	dir := os.Getenv("LOCALPG_TEST_USER")
	if dir == "" {
		os.Exit(m.Run())
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	server, err := Start(context.Background(), Options{Dir: dir})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	fmt.Println(server.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string) *Server {
	t.Helper()
	server, err := Start(t.Context(), Options{Dir: dir})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

func startProgram(t *testing.T, workDir, dir string) (cmd *exec.Cmd, url string) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd = exec.CommandContext(t.Context(), self)
	cmd.Dir, cmd.Stderr = workDir, os.Stderr
	cmd.Env = append(os.Environ(), "LOCALPG_TEST_USER="+dir, "LC_ALL=de_DE.ISO-8859-1", "PGPORT=1", "PGDATA=/missing")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err = cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	url, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return cmd, strings.TrimSpace(url)
}

// query returns the first value of the last statement.
func query(t *testing.T, url, statements string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statements).ReadAll()
	must(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func running(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, subfolder, dataDir, pidFile))
	return err == nil
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func TestKeepsDataInAnAwkwardFolder(t *testing.T) {
	t.Parallel()
	closed := t.TempDir()
	must(t, os.Chmod(closed, 0o700))
	dir := filepath.Join(closed, "Zoë's data, 100% "+strings.Repeat("long ", 30))
	notes := filepath.Join(dir, "data", "notes.txt")
	write(t, notes, "mine")
	write(t, filepath.Join(dir, subfolder, draftDir, "PG_VERSION"), "left by an interrupted initdb")

	server := start(t, dir)
	query(t, server.URL(), "CREATE TABLE kept AS SELECT 'größe' AS word; SELECT 1")
	pid, err := os.ReadFile(filepath.Join(dir, subfolder, dataDir, pidFile))
	must(t, err)
	must(t, server.Close())
	if running(dir) {
		t.Fatal("the last Close returned before the server stopped")
	}

	// After a power cut, the pid file can name some other live process of the server's account.
	as, err := serverAccount()
	must(t, err)
	other := as.command(t.Context(), "/bin/sleep", "600")
	must(t, other.Start())
	t.Cleanup(func() { _ = other.Wait() })
	_, rest, _ := strings.Cut(string(pid), "\n")
	stale := filepath.Join(dir, subfolder, dataDir, pidFile)
	write(t, stale, fmt.Sprintf("%d\n%s", other.Process.Pid, rest))
	must(t, os.Chmod(stale, 0o644))

	if got := query(t, start(t, dir).URL(), "SELECT word FROM kept"); got != "größe" {
		t.Errorf("kept %q", got)
	}
	if text, _ := os.ReadFile(notes); string(text) != "mine" {
		t.Errorf("the user's file now holds %q", text)
	}
	if info, err := os.Stat(closed); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the user's folder was opened up: %v, %v", info, err)
	}
}

func TestSimultaneousFirstStartsShareOneServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	servers, errs := make([]*Server, 5), make([]error, 5)
	var group sync.WaitGroup
	for i := range servers {
		group.Go(func() { servers[i], errs[i] = Start(t.Context(), Options{Dir: dir}) })
	}
	group.Wait()
	must(t, errors.Join(errs...))

	const started = "SELECT pg_postmaster_start_time()"
	first := query(t, servers[0].URL(), started)
	for i, server := range servers {
		if got := query(t, server.URL(), started); got != first {
			t.Errorf("user %d has a server started at %s, want %s", i, got, first)
		}
		must(t, server.Close())
	}
	if running(dir) {
		t.Error("the server outlived its users")
	}
}

func TestFollowsTheLivesOfOtherPrograms(t *testing.T) {
	t.Parallel()
	base := t.TempDir()
	const relative = "a b"
	dir := filepath.Join(base, relative)

	first, url := startProgram(t, base, relative)
	must(t, syscall.Kill(-first.Process.Pid, syscall.SIGINT))
	got := query(t, url, `SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings
		WHERE name IN ('fsync', 'listen_addresses', 'server_encoding', 'synchronous_commit')`)
	if want := "fsync=on listen_addresses= server_encoding=UTF8 synchronous_commit=on"; got != want {
		t.Errorf("settings are %q, want %q", got, want)
	}

	second, url := startProgram(t, base, relative)
	must(t, first.Process.Kill())
	_ = first.Wait()
	query(t, url, "SELECT 1")

	// This start meets a server that is stopping, or just about to.
	must(t, second.Process.Kill())
	server := start(t, dir)
	_ = second.Wait()
	query(t, server.URL(), "SELECT 1")

	last, url := startProgram(t, base, relative)
	must(t, server.Close())
	query(t, url, "SELECT 1")
	must(t, last.Process.Kill())
	c := cluster{dir: filepath.Join(dir, subfolder)}
	ctx, cancel := c.withPatience(t.Context())
	defer cancel()
	stopped, err := c.lock(ctx, serverLock, syscall.LOCK_EX)
	must(t, err)
	unlock(stopped)
	if running(dir) {
		t.Error("the server did not stop cleanly after its last user was killed")
	}
}

func TestLeavesDataThatItCannotServe(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{"PG_VERSION": `version "14"`, "stray": "damaged"} {
		dir := t.TempDir()
		path := filepath.Join(dir, subfolder, dataDir, file)
		write(t, path, "14\n")
		_, err := Start(t.Context(), Options{Dir: dir})
		wantError(t, err, want)
		_, err = os.Stat(path)
		must(t, err)
	}
}

func TestChoosesBinariesThatMatchTheData(t *testing.T) {
	fake := func(version string) string {
		dir := t.TempDir()
		for _, name := range []string{"initdb", "postgres"} {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"), 0o700))
		}
		return dir
	}
	v14, v16, v17 := fake("14.9"), fake("16.2 (Debian)"), fake("17beta1")
	t.Setenv("PATH", v14+":"+v16+":"+v17)
	t.Setenv("WFMC_POSTGRES_BIN", "")
	for major, want := range map[int]string{anyMajor: v16, 17: v17} {
		if got, err := findBinaries(t.Context(), account{}, major, io.Discard); got != want {
			t.Errorf("for version %s got %q (%v), want %q", describe(major), got, err, want)
		}
	}
	t.Setenv("WFMC_POSTGRES_BIN", v16)
	_, err := findBinaries(t.Context(), account{}, 17, io.Discard)
	wantError(t, err, "WFMC_POSTGRES_BIN", "holds PostgreSQL 16", "PostgreSQL 17")
}

func TestRefusesADownloadWithTheWrongChecksum(t *testing.T) {
	t.Parallel()
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "not PostgreSQL")
	}))
	defer mirror.Close()
	var log strings.Builder
	from := embedded.DownloadProvider{CacheDir: t.TempDir(), BaseURL: mirror.URL, Client: mirror.Client()}
	_, err := download(t.Context(), account{}, 16, from, &log)
	wantError(t, err, "SHA-256 mismatch", "install postgresql")
	if !strings.Contains(log.String(), "Downloading 16.") {
		t.Errorf("announced %q", log.String())
	}
}
