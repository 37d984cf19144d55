package executor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/discovery"
	"github.com/wfmc-go/engine/internal/outbound"
)

func (s *Set) service(e entry) (activity.Handler, error) {
	switch u, err := url.Parse(e.HTTP); {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != discovery.Scheme:
		return nil, errors.New("the address must begin with http://, https:// or nacos://")
	case u.Scheme == discovery.Scheme && (s.options.Transport == nil || !s.options.Transport.Configured()):
		return nil, errors.New("a nacos:// address needs WFMC_NACOS_URL")
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	var unset error
	for name, value := range e.Headers {
		header.Set(name, os.Expand(value, func(variable string) string {
			value, ok := os.LookupEnv(variable)
			if !ok {
				unset = fmt.Errorf("header %s uses $%s, which is not set", name, variable)
			}
			return value
		}))
	}
	return func(ctx context.Context, work activity.Work) (data.Values, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.HTTP, bytes.NewReader(work.Inputs.AppendJSON(nil)))
		if err != nil {
			return nil, outbound.Bare(err)
		}
		request.Header = header.Clone()
		request.Header.Set("Idempotency-Key", work.IdempotencyKey())
		reply, err := s.client.Do(request)
		if err != nil {
			return nil, outbound.Bare(err)
		}
		defer reply.Body.Close()
		return outcome(reply)
	}, unset
}

func outcome(reply *http.Response) (data.Values, error) {
	body, err := io.ReadAll(io.LimitReader(reply.Body, data.MaxSize+1))
	if err != nil {
		return nil, err
	}
	status := reply.StatusCode
	message := fmt.Sprintf("the service answered %d %s: %.500s", status, http.StatusText(status), bytes.TrimSpace(body))
	value, parseErr := data.Parse(body)
	switch {
	case status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return nil, &activity.Failure{Message: message, RetryAfter: retryAfter(reply.Header.Get("Retry-After"))}
	case status >= 400:
		named, _ := value.Member("exception").Text()
		return nil, activity.Raise(cmp.Or(named, "HTTP"+strconv.Itoa(status)), message)
	case status >= 300:
		return nil, activity.Permanent(fmt.Errorf("the service answered %d, and redirects are not followed", status))
	case len(body) > data.MaxSize:
		return nil, activity.Permanent(fmt.Errorf("the service's reply is larger than the limit of %d MiB", data.MaxSize>>20))
	case len(bytes.TrimSpace(body)) == 0:
		return nil, nil
	case parseErr != nil:
		return nil, activity.Permanent(fmt.Errorf("the service's reply is not JSON that can be stored: %w", parseErr))
	}
	return value.AsResult(), nil
}

func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(header, 10, 31)
	return time.Duration(seconds) * time.Second
}
