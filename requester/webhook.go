package requester

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/outbound"
)

const webhookTimeout = 15 * time.Second

// Webhook is where a requester's events are posted, one to a call, signed by
// the Standard Webhooks scheme.
type Webhook struct {
	URL    string
	Secret string
}

// NewSecret returns a signing secret in the scheme's form.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// Post delivers one event. Only a status of 2xx acknowledges it.
func (w Webhook) Post(ctx context.Context, client *http.Client, now time.Time, event audit.Event) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	signer, err := standardwebhooks.NewWebhook(w.Secret)
	if err != nil {
		return err
	}
	signature, err := signer.Sign(event.ID, now, body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return outbound.Bare(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, event.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	reply, err := client.Do(request)
	if err != nil {
		return outbound.Bare(err)
	}
	defer reply.Body.Close()
	// Reading the body frees the connection. It is not kept: it may hold anything.
	_, _ = io.CopyN(io.Discard, reply.Body, 64<<10)
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}
