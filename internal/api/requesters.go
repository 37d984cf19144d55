package api

import (
	"errors"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/wfmc"
)

type webhookBody struct {
	WebhookURL *string `json:"webhook_url,omitempty" doc:"Empty to post nothing. If it is absent, the webhook stays as it is"`
	NewSecret  bool    `json:"new_secret,omitempty"`
}

type webhookSecret struct {
	Name   string `json:"name"`
	Secret string `json:"secret,omitempty" doc:"Absent if a webhook was left as it is"`
}

type performersParams struct {
	ByName
	Paged
}

type performerParams struct {
	ByName
	ByID
}

type pullParams struct {
	ByName
	Waits
	Limit int `query:"limit" minimum:"0"`
}

type acknowledgeBody struct {
	IDs []string `json:"ids"`
}

type resendBody struct {
	ProcessID *uuid.UUID `json:"process_id,omitempty" doc:"Without one, the events that have failed are tried now"`
}

func (s *server) requesterRoutes() {
	const one = "/v1/requesters/{name}"
	command(s, endpoint{"putRequester", "PUT " + one, "Register a requester and set its webhook", owners}, s.putRequester)
	route(s, endpoint{"listRequesters", "GET /v1/requesters", "List the requesters with their backlogs", overseers},
		func(c call, p *Paged) (wfmc.List[wfmc.RequesterStatus], error) {
			return s.engine.Requesters(c, p.page())
		})
	route(s, endpoint{"getRequester", "GET " + one, "Show a requester's webhook and backlog", readers}, s.getRequester)
	route(s, endpoint{"listPerformers", "GET " + one + "/performers", "List a requester's processes", readers}, s.listPerformers)
	route(s, endpoint{"getPerformer", "GET " + one + "/performers/{id}", "Show a process if it is the requester's", readers}, s.getPerformer)
	route(s, endpoint{"pullNotifications", "GET " + one + "/notifications", "Read the events that are not acknowledged", readers}, s.pull)
	command(s, endpoint{"acknowledge", "POST " + one + "/notifications/ack", "Acknowledge events", owners}, s.acknowledge)
	command(s, endpoint{"resend", "POST " + one + "/notifications/resend", "Send events again", admins}, s.resend)
}

// requester finds the one in a path. To a requester's token, there is no other.
func (s *server) requester(c call, name string) (*wfmc.Requester, error) {
	if _, err := c.scope(name); err == nil {
		if r, err := s.engine.Requester(c, name); !errors.Is(err, wfmc.ErrInvalidRequester) {
			return r, err
		}
	}
	return nil, wfmc.ErrNotFound.Errorf("there is no requester %.512q", name)
}

func (s *server) putRequester(c call, p *ByName, b webhookBody) (out webhookSecret, err error) {
	options := wfmc.WebhookOptions{NewSecret: b.NewSecret, By: c.by("")}
	if b.WebhookURL != nil {
		options.URL = *b.WebhookURL
	}
	if out.Name, err = c.scope(p.Name); err != nil {
		return out, err
	}
	if err := options.Check(); err != nil {
		return out, err
	}
	r, err := s.engine.RegisterRequesterBy(c, p.Name, options.By)
	if err != nil {
		return out, err
	}
	// Registering again must not silence a webhook.
	if b.WebhookURL == nil {
		status, err := r.Status(c)
		if status.WebhookURL != "" && b.NewSecret {
			return out, wfmc.ErrInvalidData.Errorf(`give "webhook_url" along with "new_secret"`)
		}
		if status.WebhookURL != "" || err != nil {
			return out, err
		}
	}
	out.Secret, err = r.SetWebhook(c, options)
	return out, err
}

func (s *server) getRequester(c call, p *ByName) (out wfmc.RequesterStatus, err error) {
	r, err := s.requester(c, p.Name)
	if err != nil {
		return out, err
	}
	return r.Status(c)
}

func (s *server) listPerformers(c call, p *performersParams) (out wfmc.List[wfmc.Process], err error) {
	r, err := s.requester(c, p.Name)
	if err != nil {
		return out, err
	}
	return r.Performers(c, p.page())
}

func (s *server) getPerformer(c call, p *performerParams) (out wfmc.Process, err error) {
	if _, err := s.requester(c, p.Name); err != nil {
		return out, err
	}
	if out, err = s.engine.Process(c, p.ID); err == nil && out.Requester != p.Name {
		err = errUnknown(p.ID)
	}
	return out, err
}

func (s *server) pull(c call, p *pullParams) (out wfmc.List[wfmc.Notification], err error) {
	r, err := s.requester(c, p.Name)
	if err != nil {
		return out, err
	}
	ctx, cancel := c.lasting(p.Wait.wait() + workTime)
	defer cancel()
	pending, err := r.Pull(ctx, p.Limit, p.Wait.wait())
	return listOf(pending), err
}

func (s *server) acknowledge(c call, p *ByName, b acknowledgeBody) (none, error) {
	r, err := s.requester(c, p.Name)
	if err != nil {
		return none{}, err
	}
	if b.IDs == nil {
		return none{}, errRequired("ids")
	}
	return none{}, r.Acknowledge(c, b.IDs...)
}

func (s *server) resend(c call, p *ByName, b resendBody) (out count, err error) {
	r, err := s.requester(c, p.Name)
	if err != nil {
		return out, err
	}
	if b.ProcessID == nil {
		out.Count, err = r.RetryNow(c)
	} else {
		out.Count, err = r.Resend(c, *b.ProcessID)
	}
	return out, err
}
