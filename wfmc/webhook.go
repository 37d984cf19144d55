package wfmc

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/outbound"
	"github.com/wfmc-go/engine/requester"
)

// WebhookOptions says where a requester's events are posted.
type WebhookOptions struct {
	// URL is empty to post nothing; events then wait to be received or pulled.
	URL string
	// NewSecret replaces the signing secret. By default the first one stays.
	NewSecret bool
	By        By
}

// SetWebhook has every engine node post the requester's events to a URL, signed
// by the Standard Webhooks scheme. It returns the secret.
func (r *Requester) SetWebhook(ctx context.Context, options WebhookOptions) (secret string, err error) {
	if err := checkWebhookURL(options.URL); err != nil {
		return "", err
	}
	err = r.engine.administer(ctx, options.By, func(a *admin) error {
		fresh := requester.Webhook{URL: options.URL, Secret: requester.NewSecret()}
		var old string
		if old, secret, err = a.store.SetWebhook(ctx, r.name, fresh, options.NewSecret); err != nil || old == fresh.URL && !options.NewSecret {
			return err
		}
		return a.record(r.name, a.change(audit.RequesterChanged,
			requesterRecord{Name: r.name, WebhookURL: outbound.Redacted(old)},
			requesterRecord{Name: r.name, WebhookURL: outbound.Redacted(fresh.URL), NewSecret: secret == fresh.Secret}))
	})
	if err == nil {
		_, err = r.RetryNow(ctx)
		r.engine.node.webhookPace.Nudge()
	}
	return secret, unavailable(err)
}

func checkWebhookURL(address string) error {
	if err := checkText("webhook URL", address, 4096); err != nil || address == "" {
		return err
	}
	u, err := url.Parse(address)
	if err != nil {
		return ErrInvalidData.Errorf("the webhook URL: %w", outbound.Bare(err))
	}
	if u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "nacos" || u.Hostname() == "" {
		return ErrInvalidData.Errorf("the webhook URL must begin with http://, https:// or nacos:// and name a host")
	}
	return nil
}

// deliverWebhooks runs a delivery for each webhook while something is due for
// it, so that idle requesters cost one query between them.
func (n *node) deliverWebhooks() {
	transport := n.config.Transport
	if transport == nil {
		transport = outbound.NewTransport()
	}
	client := outbound.NewClient(transport)
	defer client.CloseIdleConnections()
	var running sync.Map // name → *webhookRun
	var all sync.WaitGroup
	defer all.Wait()
	for n.webhookPace.Wait(n.taking.Done(), false) {
		gone, names := map[string]*webhookRun{}, []string{}
		running.Range(func(name, run any) bool {
			gone[name.(string)], names = run.(*webhookRun), append(names, name.(string))
			return true
		})
		rows, err := n.store.Webhooks(n.taking, n.now(), names)
		if n.warn(n.taking, "webhooks could not be listed", err); err != nil {
			continue
		}
		for _, row := range rows {
			run := gone[row.Name]
			if run != nil && run.Webhook == row.Webhook {
				delete(gone, row.Name)
			} else if run == nil && row.Due {
				run = &webhookRun{Webhook: row.Webhook}
				run.ctx, run.stop = context.WithCancel(n.taking)
				running.Store(row.Name, run)
				all.Go(func() {
					n.postAll(row.Name, run, client)
					running.Delete(row.Name)
					n.webhookPace.Nudge()
				})
			}
		}
		for _, changed := range gone {
			changed.stop()
		}
		// Every commit that notifies no one on this node nudges; that must not make this spin.
		if n.webhookPace.Nudged() {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

type webhookRun struct {
	requester.Webhook
	ctx  context.Context
	stop context.CancelFunc
}

func (n *node) postAll(name string, run *webhookRun, client *http.Client) {
	defer run.stop()
	n.deliver(run.ctx, name, &requester.Delivery{
		Outbox: n.store.Outbox(name).For(run.Webhook), Width: 64, Linger: 5 * time.Second,
		Receiver: func(ctx context.Context, event audit.Event) error {
			err := run.Post(ctx, client, n.databaseTime(), event)
			if !errors.Is(err, context.Canceled) {
				n.config.Observer.webhookPosted(name, err)
			}
			return err
		},
	})
}

// Check returns the error that [Requester.SetWebhook] would give for the URL, so
// that a caller can refuse it before registering the requester.
func (o WebhookOptions) Check() error { return checkWebhookURL(o.URL) }
