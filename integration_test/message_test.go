package integration

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/wfmc"
)

func (w *world) startKeyed(definition, requester, key string) uuid.UUID {
	return must(w.Start(w.ctx, wfmc.Request{Definition: definition, Requester: requester, Key: key})).ID
}

func (w *world) messages(state wfmc.MessageState) int {
	return len(must(w.Messages(w.ctx, state, "", wfmc.Page{})).Items)
}

func TestAnEarlyMessageIsConsumedOnceAndAnUnmatchedOneExpires(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(flow("p", "ask>first first>second", node("ask", manual), node("first", catching("Message", "reply")), node("second", catching("Message", "reply"))))
	id := w.startKeyed("p", "erp", "17")
	reply := wfmc.Message{Name: "reply", Key: "17", ID: "m1", Data: vars{"note": "yes", "unknown": 1}}
	for range 2 {
		equal(t, "state", must(w.SendMessage(w.ctx, reply)).State, wfmc.MessageWaiting)
	}
	w.complete(id, "ask", nil)
	w.waiting(id, "second", `message "reply" with key "17"`)
	equal(t, "a repeat's consumer", must(w.SendMessage(w.ctx, reply)).ProcessID, id)
	equal(t, "open", w.open(id), "second")
	reply.Key = "18"
	w.refused(errOf(w.SendMessage(w.ctx, reply)), wfmc.ErrKeyConflict, "m1")

	must(w.SendMessage(w.ctx, wfmc.Message{Name: "reply", Key: "17"}))
	equal(t, "result", w.result(id), `{"note":"yes"}`)

	w.deploy(flow("ready", "", node("wait", catching("Message", "reply"))))
	w.startKeyed("ready", "erp", "19")
	equal(t, "state of one that is awaited", must(w.SendMessage(w.ctx, wfmc.Message{Name: "reply", Key: "19"})).State, wfmc.MessageConsumed)

	must(w.SendMessage(w.ctx, wfmc.Message{Name: "reply", Key: "no one", TTL: time.Hour}))
	w.moveClock(2 * time.Hour)
	w.until("the message to expire", func() bool { return w.messages(wfmc.MessageExpired) == 1 })
	equal(t, "queue rows", w.count("wfmc.wait"), 0)
}

func TestMessagesRacingTheirReceiversAreAllConsumed(t *testing.T) {
	w := newWorld(t, nothing)
	other := w.another()
	w.deploy(flow("p", "", node("wait", catching("Message", "m"))))
	together(100, func(i int) {
		if key := strconv.Itoa(i / 2); i%2 == 0 {
			must(w.Wait(w.ctx, w.startKeyed("p", "erp", key)))
		} else {
			must(other.SendMessage(w.ctx, wfmc.Message{Name: "m", Key: key}))
		}
	})
	equal(t, "consumed", w.messages(wfmc.MessageConsumed), 50)
}

func TestAMessageStaysWithItsRequesterAndItsTransaction(t *testing.T) {
	w := newWorld(t, nothing)
	must(w.RegisterRequester(w.ctx, "shop"))
	w.deploy(flow("p", "", node("wait", catching("Message", "paid"))))
	theirs, ours := w.startKeyed("p", "shop", "17"), w.startKeyed("p", "erp", "17")
	paid := wfmc.Message{Name: "paid", Key: "17", Requester: "erp"}

	tx := w.begin()
	must(w.WithTx(tx).SendMessage(w.ctx, paid))
	w.ok(tx.Rollback(w.ctx))
	equal(t, "messages", w.messages(""), 0)

	tx = w.begin()
	must(w.WithTx(tx).SendMessage(w.ctx, paid))
	w.ok(tx.Commit(w.ctx))
	w.result(ours)
	equal(t, "the other's process", w.open(theirs), "wait")
}

func TestWhatArrivesDuringASuspensionAppliesOnResume(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(flow("child", "", node("step", app)),
		flow("p", "fork>sub fork>mail fork>bell", node("fork", fork), node("sub", calling("child", "SYNCHR")),
			node("mail", catching("Message", "m")), node("bell", catching("Signal", "s"))))
	var runs atomic.Int64
	running, release := make(chan none), make(chan none)
	w.on("app", nil, func(context.Context) error { runs.Add(1); running <- none{}; <-release; return nil })
	id := w.startKeyed("p", "erp", "k")
	next(w, running)
	w.ok(w.Suspend(w.ctx, id, admin))
	close(release)
	must(w.SendMessage(w.ctx, wfmc.Message{Name: "m", Key: "k", TTL: time.Minute}))
	must(w.SendMessage(w.ctx, wfmc.Message{Name: "m", Key: "witness", TTL: time.Hour}))
	equal(t, "reached", must(w.Signal(w.ctx, wfmc.Signal{Name: "s"})), 1)
	w.moveClock(2 * time.Hour)
	w.until("the result to be kept", func() bool { return w.count("wfmc.lease") == 0 && w.messages(wfmc.MessageExpired) == 1 })
	equal(t, "open", w.open(id), "sub mail bell step")

	w.ok(w.Resume(w.ctx, id, admin))
	w.result(id)
	equal(t, "runs", runs.Load(), 1)
}

func TestProcessesSpawnMessageAndSignalEachOther(t *testing.T) {
	w := newWorld(t, nothing)
	key := attribute("wfmc:Key", "note")
	w.deploy(
		flow("parent", "spawn>wait wait>tell", node("spawn", calling("child", "ASYNCHR")), node("wait", catching("Message", "done"), key),
			node("tell", event("Intermediate", "THROW", "Signal", "all"))),
		flow("child", "", node("say", event("Intermediate", "THROW", "Message", "done"), key)),
		flow("listener", "start>task", node("start", event("Start", "CATCH", "Signal", "all")), node("task", manual)),
		flow("intake", "start>task", node("start", event("Start", "CATCH", "Message", "new")), node("task", manual)))
	w.result(w.start("parent", vars{"note": "n1"}))
	equal(t, "processes", w.texts("SELECT definition || ' ' || coalesce(requester, '-') FROM wfmc.processes ORDER BY 1"),
		[]string{"child -", "listener erp", "parent erp"})

	sent := must(w.SendMessage(w.ctx, wfmc.Message{Name: "new", Key: "9", Requester: "erp", Data: vars{"note": "hello"}}))
	equal(t, "found by key", must(w.Processes(w.ctx, wfmc.Filter{Key: "9"}, wfmc.Page{})).Items[0].ID, sent.ProcessID)
	w.complete(sent.ProcessID, "task", nil)
	equal(t, "result", w.result(sent.ProcessID), `{"note":"hello"}`)
}

func TestAMessageThatDoesNotFitIsRefusedAndMayBeSentAgain(t *testing.T) {
	w := newWorld(t, nothing)
	typed := strings.NewReplacer(`Mode="INOUT"/>`, `Mode="INOUT"><DataType><BasicType Type="STRING"/></DataType></FormalParameter>`)
	w.deploy(typed.Replace(flow("p", "", node("wait", catching("Message", "reply")))))
	id := w.startKeyed("p", "erp", "17")
	reply := wfmc.Message{Name: "reply", Key: "17", ID: "m1", Data: vars{"note": 12345}}
	for range 2 {
		must(w.SendMessage(w.ctx, reply))
		w.until("the refusal", func() bool { return w.messages(wfmc.MessageRefused) == 1 })
	}
	w.waiting(id, "wait", `variable "note"`)
	reply.Data = vars{"note": "12345"}
	must(w.SendMessage(w.ctx, reply))
	equal(t, "result", w.result(id), `{"note":"12345"}`)
	equal(t, "a repeat", must(w.SendMessage(w.ctx, reply)).State, wfmc.MessageConsumed)
}
