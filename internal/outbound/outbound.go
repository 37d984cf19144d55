// Package outbound owns the HTTP client by which the engine calls out, to
// webhooks and to applications.
package outbound

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"
)

// NewTransport returns a transport that refuses link-local addresses, where
// clouds serve their credentials. It looks at the address that is about to be
// dialled, so a name that resolves there is refused too. It uses no proxy, which
// would dial in its place.
func NewTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: 5 * time.Second, Control: func(_, address string, _ syscall.RawConn) error { return allow(address) }}
	return &http.Transport{
		DialContext:         dialer.DialContext,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     time.Minute,
		TLSHandshakeTimeout: 10 * time.Second,
	}
}

// NewClient returns a client that does not follow redirects.
func NewClient(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Amazon's IPv6 metadata service is not link-local, but serves the same.
var amazonMetadata = netip.MustParseAddr("fd00:ec2::254")

func allow(address string) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if ip := target.Addr().Unmap().WithZone(""); ip.IsLinkLocalUnicast() || ip.IsMulticast() || ip == amazonMetadata {
		return fmt.Errorf("%s is a link-local, multicast or metadata address, which is never called", ip)
	}
	return nil
}

// Bare returns the cause of a client's error without the URL, which may hold a secret.
func Bare(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// Redacted returns a URL without its user and its query, to be shown or recorded.
func Redacted(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}
