package xpdl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// ownExtensions are the extended attributes of an activity that say what XPDL cannot.
var ownExtensions = []string{
	"wfmc:Quorum", "wfmc:Cancelling", "wfmc:LoopQuorum", "wfmc:LoopCancelling", "wfmc:Index", "wfmc:Item",
	"wfmc:Withdraw", "wfmc:Mutex", "wfmc:Key",
}

// refuseProcess reports the parts of a process that the rest of the reader does not look at.
func (r *reader) refuseProcess() {
	process := r.element
	if process.attr("DefaultStartActivitySetId") != "" {
		r.unsupported(process, "starting in an activity set", "move the set's activities into the process")
	}
	for _, set := range process.all("ActivitySets", "ActivitySet") {
		if set.flag("TriggeredByEvent") {
			r.unsupported(set, "an event sub-process", "attach a boundary event to a block")
		} else if r.process.Blocks[set.attr("Id")] == nil && set.find("Activities", "Activity") != nil {
			r.warnf(set, "use it in a block activity, or remove it", "no activity runs activity set %q", set.attr("Id"))
		}
	}
	if hook := process.extension("hook"); hook != nil && r.dialect.hooks {
		r.unsupported(hook, "a hook on the process", "move it to the first or last activity")
	}
	r.refuseExtensions(process)
}

// refuseExtensions covers what processes, activities and transitions can all carry.
func (r *reader) refuseExtensions(e *element) {
	for _, x := range e.extensions() {
		switch name := x.word("Name"); {
		case name == "CARNOTEXT":
			r.unsupported(x, "Stardust's CarnotExt", "state its data flows and event handlers in standard XPDL")
		case !r.dialect.hooks && (name == "ITERATION" || name == "MULTIINSTANTIATION" || name == "PERFORMERASSIGN"):
			r.unsupported(x, "Bonita's "+x.attr("Name")+" in another dialect", "read the file in the dialect bonita")
		case !strings.HasPrefix(name, "WFMC:"):
		case e.name() != "Activity" || !slices.ContainsFunc(ownExtensions, func(own string) bool { return strings.EqualFold(own, name) }):
			r.errorf(x, "an Activity may have "+strings.Join(ownExtensions, ", "), "%s has no extended attribute %q", e.name(), x.attr("Name"))
		}
	}
}

func (r *reader) refuseActivity(n *node) {
	e := n.element
	r.refuseExtensions(e)
	if transaction := e.find("Transaction"); e.flag("IsATransaction") && transaction.word("TransactionMethod") != "" &&
		transaction.word("TransactionMethod") != "COMPENSATE" {
		r.unsupported(transaction, "the transaction method "+quote(transaction.attr("TransactionMethod")), "use Compensate")
	}
	if e.find("Route").flag("Instantiate") {
		r.warnf(e, "use a start event for each trigger", "gateway %q does not start the process; it waits once a caller has", n.ID)
	}
	for _, name := range []string{"wfmc:LoopQuorum", "wfmc:LoopCancelling", "wfmc:Item"} {
		if x := e.extension(name); x != nil && (n.Loop == nil || n.Loop.While != nil) {
			r.errorf(x, "add a LoopMultiInstance, or remove it", "activity %q has %s and no multi-instance loop", n.ID, name)
		}
	}
	if n.Symbol == definition.BoundarySymbol || n.Symbol == definition.StartSymbol {
		if mapped := e.find("Event", "*", "*", "Message", "DataMappings", "*"); mapped != nil {
			r.unsupported(mapped, "a data mapping on a start or boundary event", "name the message's members after the variables that they set")
		}
	}
}

func (r *reader) unsupported(e *element, what, hint string) {
	r.errorf(e, hint, "%s is not supported", what)
}

func quote(text string) string { return strconv.Quote(text) }
