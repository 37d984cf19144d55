package discovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wfmc-go/engine/internal/outbound"
)

// nacos speaks the v1 API, and the v3 one where that has been removed. v1 comes
// first because only it lists all clusters when none is named.
type nacos struct {
	client    *http.Client
	base      string
	namespace string
	user      *url.Userinfo
	v3        atomic.Bool

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

type instance struct {
	IP       string            `json:"ip"`
	Port     int               `json:"port"`
	Weight   float64           `json:"weight"`
	Healthy  bool              `json:"healthy"`
	Enabled  *bool             `json:"enabled"`
	Metadata map[string]string `json:"metadata"`
}

func newNacos(address string, client *http.Client) (*nacos, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the address of Nacos must look like http://host:8848/nacos")
	}
	base := url.URL{Scheme: u.Scheme, Host: u.Host, Path: cmp.Or(strings.TrimSuffix(u.Path, "/"), "/nacos")}
	return &nacos{client: client, base: base.String(), namespace: u.Query().Get("namespace"), user: u.User}, nil
}

// statusError is a reply other than 200.
type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the reply was %d %s", int(s), http.StatusText(int(s)))
}

func absent(err error) bool {
	status, _ := errors.AsType[statusError](err)
	return status == http.StatusNotFound || status == http.StatusGone || status == http.StatusNotImplemented
}

// instances returns those that may be called, and when Nacos advises to ask again.
func (n *nacos) instances(ctx context.Context, s service) ([]instance, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	v3 := n.v3.Load()
	found, advised, err := n.list(ctx, s, v3)
	if errors.Is(err, statusError(http.StatusForbidden)) && n.user != nil {
		found, advised, err = n.list(ctx, s, v3) // with a new token
	}
	if absent(err) {
		if found, advised, err = n.list(ctx, s, !v3); err == nil {
			n.v3.Store(!v3)
		}
	}
	if err != nil {
		return nil, 0, fmt.Errorf("asking Nacos: %w", err)
	}
	return slices.DeleteFunc(found, func(in instance) bool { return !in.Healthy || in.Weight <= 0 || in.Enabled != nil && !*in.Enabled }), advised, nil
}

func (n *nacos) list(ctx context.Context, s service, v3 bool) ([]instance, time.Duration, error) {
	token, err := n.login(ctx)
	if err != nil {
		return nil, 0, err
	}
	path, clusters := "/v1/ns/instance/list", "clusters"
	if v3 {
		path, clusters = "/v3/client/ns/instance/list", "clusterName"
	}
	query := url.Values{"serviceName": {s.name}, "groupName": {s.group}}
	for name, value := range map[string]string{clusters: s.clusters, "namespaceId": n.namespace} {
		if value != "" {
			query.Set(name, value)
		}
	}
	var reply struct {
		Hosts       []instance `json:"hosts"`
		CacheMillis int        `json:"cacheMillis"`
		Code        int        `json:"code"`
		Data        []instance `json:"data"`
	}
	err = n.call(ctx, http.MethodGet, path+"?"+query.Encode(), nil, token, &reply)
	switch {
	case errors.Is(err, statusError(http.StatusForbidden)):
		n.mu.Lock()
		n.renewAt = time.Time{}
		n.mu.Unlock()
	case err == nil && (reply.Code != 0 || reply.Hosts == nil && reply.Data == nil):
		err = fmt.Errorf("the reply has no list, and code %d", reply.Code)
	}
	if reply.CacheMillis > 0 {
		reply.CacheMillis = max(reply.CacheMillis, 100)
	}
	return append(reply.Hosts, reply.Data...), time.Duration(reply.CacheMillis) * time.Millisecond, err
}

// login returns a token that is good, or "" if Nacos is used without one.
func (n *nacos) login(ctx context.Context) (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.user == nil || time.Now().Before(n.renewAt) {
		return n.token, nil
	}
	password, _ := n.user.Password()
	form := url.Values{"username": {n.user.Username()}, "password": {password}}
	var reply struct {
		AccessToken string `json:"accessToken"`
		TokenTTL    int    `json:"tokenTtl"`
	}
	var err error
	for _, path := range []string{"/v3/auth/user/login", "/v1/auth/users/login", "/v1/auth/login"} {
		if err = n.call(ctx, http.MethodPost, path, form, "", &reply); !absent(err) {
			break
		}
	}
	if err != nil {
		return "", fmt.Errorf("logging in: %v", err) //nolint:errorlint // the status is not the list's
	}
	n.token, n.renewAt = reply.AccessToken, time.Now().Add(time.Duration(reply.TokenTTL)*time.Second*9/10)
	return n.token, nil
}

func (n *nacos) call(ctx context.Context, method, path string, form url.Values, token string, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, n.base+path, strings.NewReader(form.Encode()))
	if err != nil {
		return outbound.Bare(err)
	}
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := n.client.Do(request)
	if err != nil {
		return outbound.Bare(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return statusError(reply.StatusCode)
	}
	return json.NewDecoder(io.LimitReader(reply.Body, 16<<20)).Decode(into)
}
