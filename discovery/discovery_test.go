package discovery

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// standIn plays Nacos, with a login, at one version of its API.
type standIn struct {
	version  string
	hosts    atomic.Value
	lookUps  atomic.Int64
	logins   atomic.Int64
	failing  atomic.Bool
	lastSeen atomic.Value
}

func (n *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hosts := n.hosts.Load()
	switch list := map[string]string{"v1": "/nacos/v1/ns/instance/list", "v3": "/nacos/v3/client/ns/instance/list"}[n.version]; {
	case strings.HasPrefix(r.URL.Path, "/nacos/"+n.version+"/auth/") && r.PostFormValue("password") == "secret":
		fmt.Fprintf(w, `{"accessToken":"t%d","tokenTtl":1000}`, n.logins.Add(1))
	case r.URL.Path != list:
		w.WriteHeader(http.StatusNotFound)
	case r.Header.Get("Authorization") != fmt.Sprint("Bearer t", n.logins.Load()):
		w.WriteHeader(http.StatusForbidden)
	case n.lookUps.Add(1) > 0 && n.failing.Load():
		w.WriteHeader(http.StatusInternalServerError)
	default:
		n.lastSeen.Store(r.URL.RawQuery)
		fmt.Fprintf(w, map[string]string{"v1": `{"hosts":[%s]}`, "v3": `{"code":0,"data":[%s]}`}[n.version], hosts)
	}
}

// host starts an instance that answers with its name and the request's address.
func host(t *testing.T, name string, weight int, healthy bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, name, " ", r.RequestURI) }))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`{"ip":"127.0.0.1","port":%d,"weight":%d,"healthy":%t}`, server.Listener.Addr().(*net.TCPAddr).Port, weight, healthy)
}

func setUp(t *testing.T, version string, config Config, hosts ...string) (*standIn, *Transport) {
	t.Parallel()
	nacos := &standIn{version: version}
	nacos.hosts.Store(strings.Join(hosts, ","))
	server := httptest.NewServer(nacos)
	t.Cleanup(server.Close)
	config.URL = strings.Replace(server.URL, "//", "//user:secret@", 1) + "?namespace=erp"
	transport, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(transport.Close)
	return nacos, transport
}

func get(transport *Transport, address string) string {
	reply, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return string(body)
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tick, began := time.Tick(time.Millisecond), time.Now(); !holds(); <-tick {
		if time.Since(began) > 20*time.Second {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func (t *Transport) watching() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.watches)
}

func TestAThousandFirstCallersCauseOneLookUpAndOneTask(t *testing.T) {
	nacos, transport := setUp(t, "v1", Config{Refresh: time.Hour}, host(t, "heavy", 9, true), host(t, "light", 1, true), host(t, "sick", 9, false), host(t, "off", 0, true))
	if nacos.logins.Load() != 0 {
		t.Error("Nacos was asked before the first use")
	}
	var picks sync.Map
	var callers sync.WaitGroup
	for range 1000 {
		callers.Go(func() {
			picked, err := transport.pick(t.Context(), service{name: "credit"})
			if err != nil {
				t.Error(err)
			}
			count, _ := picks.LoadOrStore(fmt.Sprint(picked.Weight, picked.Healthy), new(atomic.Int64))
			count.(*atomic.Int64).Add(1)
		})
	}
	callers.Wait()
	if nacos.lookUps.Load() != 1 || transport.watching() != 1 {
		t.Errorf("%d look-ups and %d tasks", nacos.lookUps.Load(), transport.watching())
	}
	heavy, _ := picks.Load("9 true")
	light, _ := picks.Load("1 true")
	if h, l := heavy.(*atomic.Int64).Load(), light.(*atomic.Int64).Load(); h+l != 1000 || l < 40 || l > 180 {
		t.Errorf("weights 9 and 1 got %d and %d", h, l)
	}
}

func TestTheListOutlastsErrorsAndTheTaskItsUse(t *testing.T) {
	for version, clusters := range map[string]string{"v1": "clusters", "v3": "clusterName"} {
		t.Run(version, func(t *testing.T) {
			nacos, transport := setUp(t, version, Config{Refresh: 2 * time.Millisecond, Idle: time.Hour}, host(t, "old", 1, true))
			const address = "nacos://Credit/check?group=g&clusters=b,a&x=1"
			if got := get(transport, address); got != "old /check?x=1" {
				t.Fatal(got)
			}
			if seen := nacos.lastSeen.Load(); seen != clusters+"=a%2Cb&groupName=g&namespaceId=erp&serviceName=Credit" {
				t.Error(seen)
			}
			nacos.failing.Store(true)
			nacos.hosts.Store(host(t, "new", 1, true))
			for before := nacos.lookUps.Load(); nacos.lookUps.Load() < before+3; {
				if got := get(transport, address); !strings.HasPrefix(got, "old") {
					t.Fatal(got)
				}
			}
			nacos.logins.Add(1) // the token is no longer good
			nacos.failing.Store(false)
			until(t, "the new list", func() bool { return strings.HasPrefix(get(transport, address), "new") })
			transport.mu.Lock()
			transport.config.Idle = time.Millisecond
			transport.mu.Unlock()
			until(t, "the task to stop", func() bool { return transport.watching() == 0 })
		})
	}
}
