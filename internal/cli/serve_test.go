package cli_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wfmc-go/engine/internal/cli"
)

// server is a running wfmc serve, and the flags by which commands find it.
type server struct {
	t     *testing.T
	flags []string
	// stop returns the log.
	stop func() string

	log       strings.Builder
	listening chan struct{}
	URL       string `json:"url"`
	TokenFile string `json:"admin_token_file"`
}

func (s *server) Write(line []byte) (int, error) {
	if strings.Contains(string(line), `"msg":"listening",`) && json.Unmarshal(line, s) == nil {
		close(s.listening)
	}
	return s.log.Write(line)
}

func serve(t *testing.T, dir string, database []string, more ...string) *server {
	t.Helper()
	s := &server{t: t, flags: append([]string{"--data-dir", dir}, database...), listening: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	status := make(chan int, 1)
	args := slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--log-format", "json"}, s.flags, more)
	go func() { status <- cli.Main(ctx, args, nil, s, s) }()
	select {
	case <-s.listening:
	case code := <-status:
		t.Fatalf("serve ended with %d: %s", code, &s.log)
	}
	s.stop = sync.OnceValue(func() string {
		if cancel(); <-status != 0 {
			t.Errorf("serve failed: %s", &s.log)
		}
		return s.log.String()
	})
	t.Cleanup(func() { s.stop() })
	return s
}

func serveOrders(t *testing.T) *server {
	t.Helper()
	s := serve(t, t.TempDir(), database(t))
	s.want(0, "order version 1 is deployed", "deploy", "order.xpdl")
	return s
}

// want returns the standard output of a command that has this status and says this.
func (s *server) want(status int, says string, args ...string) string {
	s.t.Helper()
	got := wfmcCommand(s.t, slices.Concat(args, s.flags)...)
	if got.status != status || !strings.Contains(got.stdout+got.stderr, says) {
		s.t.Fatalf("%q: want status %d and %q, got %+v", args, status, says, got)
	}
	return strings.TrimSpace(got.stdout)
}

func (s *server) token() string {
	return strings.TrimSpace(string(must(os.ReadFile(s.TokenFile))))
}

func TestAdminTokenLastsUntilRevoked(t *testing.T) {
	t.Parallel()
	dir, one, two := t.TempDir(), database(t), database(t)
	first, second := serve(t, dir, one), serve(t, dir, two)
	secret := first.token()
	if mode := must(os.Stat(first.TokenFile)).Mode(); mode != 0o600 || second.token() == secret {
		t.Errorf("the mode is %v, or two schemas share a token", mode)
	}
	first.want(0, "deployed", "deploy", "order.xpdl")
	second.want(1, "NotFound", "start", "order")
	if got := wfmcCommand(t, "list", "--data-dir", dir); got.status != 2 || !strings.Contains(got.stderr, second.URL) {
		t.Errorf("between two servers: %+v", got)
	}
	if strings.Contains(first.stop(), secret) {
		t.Error("the token is in the log")
	}
	first.want(1, "no server is running", "list")

	first = serve(t, dir, one)
	first.want(0, "revoked", "token", "revoke", "admin")
	first.want(1, "Unauthenticated", "list")
	first.stop()
	first = serve(t, dir, one)
	first.want(1, "no token", "list")
	rescue := first.want(0, "cannot be shown again", "token", "create", "rescue", "--role", "admin", "--direct")
	first.stop()
	if err := os.WriteFile(filepath.Join(dir, "admin-token"), []byte(rescue+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	serve(t, dir, one).want(0, "rescue", "token", "list")
	second.want(0, "admin", "token", "list")
}

func TestTokensFromTheEnvironment(t *testing.T) {
	const secret = "an-admin-token-of-the-operator's-own"
	t.Setenv("WFMC_ADMIN_TOKEN", secret)
	s := serveOrders(t)
	if s.TokenFile != "" {
		t.Errorf("a token was made in %s", s.TokenFile)
	}
	s.want(0, "deployed", "deploy", file(t, [3]string{"chore", task("sweep")}))
	erp, ann := s.want(0, "", "token", "create", "erp", "--role", "requester"), s.want(0, "", "token", "create", "ann", "--role", "User")
	s.flags = []string{"--data-dir", t.TempDir()}
	t.Setenv("WFMC_URL", s.URL+"/")
	s.want(1, "no token", "list")
	t.Setenv("WFMC_TOKEN", erp)
	id := s.want(0, `"requester":"erp"`, "start", "chore", "--json")
	t.Setenv("WFMC_TOKEN", ann)
	sweep := firstID(s.want(0, "sweep", "task", "list"))
	s.want(0, "claimed", "task", "claim", sweep)
	s.want(0, "released", "task", "release", sweep)
	s.want(0, "completed", "task", "complete", sweep, "--result", "{}")
	t.Setenv("WFMC_TOKEN", erp)
	s.want(0, "closed.completed", "show", output{stdout: id}.outcome(t, 0).ID)
}

func TestLocalTokenGoesNowhereElse(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was called") }))
	defer other.Close()
	s.want(1, "no token", "list", "--url", other.URL)
	s.want(0, "order", "definition", "list", "--url", strings.Replace(s.URL, "127.0.0.1", "localhost", 1))
}

func TestServeWithTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair := lender.TLS.Certificates[0]
	cert := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	key := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})))
	s := serve(t, t.TempDir(), database(t), "--tls-cert", cert, "--tls-key", key)
	if s.want(0, "admin", "token", "list"); !strings.HasPrefix(s.URL, "https://") {
		t.Errorf("it serves %s", s.URL)
	}
}

func TestShutdownEndsLongPolls(t *testing.T) {
	t.Parallel()
	s := serveOrders(t)
	// The server asks for the body once its handler runs.
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { go s.stop() }})
	poll := must(http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/v1/work/claim", strings.NewReader(`{"applications":["idle"],"wait":"50s"}`)))
	poll.Header = http.Header{"Authorization": {"Bearer " + s.token()}, "Content-Type": {"application/json"}, "Expect": {"100-continue"}}
	reply, err := http.DefaultClient.Do(poll)
	if err != nil {
		t.Fatalf("the poll got no answer: %v", err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("the poll got %s", reply.Status)
	}
}
