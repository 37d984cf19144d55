package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/wfmc-go/engine/definition"
)

// client calls one server with one token.
type client struct {
	base, token string
	http        http.Client
}

// connect finds the server and the token. A token that the user did not give
// goes only to the very address that serve recorded.
func (a *app) connect(address string) (*client, error) {
	var local localServer
	if address = cmp.Or(address, os.Getenv("WFMC_URL")); address != "" {
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, usagef("write the server's address as a URL, such as http://%s", defaultAddress)
		}
		local, _ = a.database.serverAt(u)
		address = u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/")
	} else {
		var err error
		if local, err = a.database.server(); err != nil {
			return nil, err
		}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 2 * time.Minute
	c := &client{base: cmp.Or(local.URL, address), token: strings.TrimSpace(os.Getenv("WFMC_TOKEN")), http: http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if local.URL != "" {
		transport.Proxy, transport.TLSClientConfig = nil, pinned(local.Certificate)
		if c.token == "" && local.TokenFile != "" {
			var err error
			if c.token, err = readToken(local.TokenFile); err != nil {
				return nil, err
			}
		}
		c.token = cmp.Or(c.token, strings.TrimSpace(os.Getenv("WFMC_ADMIN_TOKEN")))
	}
	if c.token == "" {
		return nil, fmt.Errorf("there is no token for %s; set WFMC_TOKEN", c.base)
	}
	return c, nil
}

// pinned accepts the certificate that serve recorded and no other, whatever
// names it has and whoever signed it.
func pinned(certificate []byte) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !bytes.Equal(state.PeerCertificates[0].Raw, certificate) {
			return errors.New("the certificate is not the one that wfmc serve recorded")
		}
		return nil
	}}
}

// refusal is the server's answer to a request that it did not carry out.
type refusal struct {
	Status   int                  `json:"status"`
	Code     string               `json:"code"`
	Detail   string               `json:"detail"`
	Problems []definition.Problem `json:"problems,omitempty"`
}

func (r *refusal) Error() string {
	if r.Code == "" || strings.HasPrefix(r.Detail, r.Code) {
		return r.Detail
	}
	return r.Code + ": " + r.Detail
}

// send returns the body of a successful reply, which the caller closes.
func (c *client) send(ctx context.Context, method, path, contentType string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", contentType)
	reply, err := c.http.Do(request)
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no answer from %s: %w", c.base, inner.Err)
	} else if err != nil {
		return nil, err
	}
	if reply.StatusCode/100 == 2 {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	// What a proxy answers is no problem document, and leaves these as they are.
	refused := &refusal{Status: reply.StatusCode, Detail: c.base + " answered " + reply.Status}
	_ = json.NewDecoder(reply.Body).Decode(refused)
	return nil, refused
}

// fields is the body of a request.
type fields map[string]any

func (c *client) stream(ctx context.Context, method, path string, body fields) (io.ReadCloser, error) {
	var content []byte
	if body != nil {
		var err error
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	return c.send(ctx, method, path, "application/json", content)
}

// do decodes the reply, if there is one, into out.
func (c *client) do(ctx context.Context, method, path string, body fields, out any) error {
	reply, err := c.stream(ctx, method, path, body)
	if err != nil {
		return err
	}
	return decode(reply, out)
}

func (c *client) get(ctx context.Context, path string, out any) error {
	return c.do(ctx, http.MethodGet, path, nil, out)
}

func decode(reply io.ReadCloser, out any) error {
	defer reply.Close()
	if err := json.NewDecoder(reply).Decode(out); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading the server's reply: %w", err)
	}
	return nil
}

// at puts a name or an id in the place of {} in a path.
func at(path, name string) string { return strings.Replace(path, "{}", url.PathEscape(name), 1) }
