package api

import (
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/wfmc"
)

type signalBody struct {
	Name      string      `json:"name"`
	ID        string      `json:"id,omitempty" doc:"Makes it safe to send again"`
	Data      data.Values `json:"data,omitempty"`
	Requester string      `json:"requester,omitempty" doc:"Keeps it to this requester's processes. By default, that of a requester's token"`
}

type messageBody struct {
	Name      string      `json:"name"`
	Key       string      `json:"key,omitempty" doc:"The receiver's correlation key"`
	ID        string      `json:"id,omitempty" doc:"Makes it safe to send again"`
	Data      data.Values `json:"data,omitempty"`
	TTL       duration    `json:"ttl,omitzero" doc:"How long it waits for a receiver. Default 168h"`
	Requester string      `json:"requester,omitempty" doc:"As for a signal"`
}

type messagesParams struct {
	Paged
	State string `query:"state" enum:"waiting,consumed,expired,refused"`
}

type reach struct {
	Reached int `json:"reached"`
}

func (s *server) messageRoutes() {
	command(s, endpoint{"sendMessage", "POST /v1/messages", "Send a message to the process that waits for it", owners}, s.sendMessage)
	route(s, endpoint{"listMessages", "GET /v1/messages", "List messages, newest first", readers},
		func(c call, p *messagesParams) (wfmc.List[wfmc.SentMessage], error) {
			return s.engine.Messages(c, wfmc.MessageState(p.State), c.token.Requester, p.page())
		})
	command(s, endpoint{"sendSignal", "POST /v1/signals", "Send a signal to all who wait for it", owners}, s.sendSignal)
}

func (s *server) sendMessage(c call, _ *none, b messageBody) (out wfmc.SentMessage, err error) {
	if b.Requester, err = c.scope(b.Requester); err != nil {
		return out, err
	}
	return s.engine.SendMessage(c, wfmc.Message{Name: b.Name, Key: b.Key, ID: b.ID, Requester: b.Requester, Data: b.Data, TTL: b.TTL.value, By: c.by("")})
}

func (s *server) sendSignal(c call, _ *none, b signalBody) (out reach, err error) {
	if b.Requester, err = c.scope(b.Requester); err != nil {
		return out, err
	}
	ctx, cancel := c.lasting(maxWait) // it may reach very many
	defer cancel()
	out.Reached, err = s.engine.Signal(ctx, wfmc.Signal{Name: b.Name, ID: b.ID, Requester: b.Requester, Data: b.Data, By: c.by("")})
	return out, err
}
