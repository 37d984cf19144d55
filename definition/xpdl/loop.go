package xpdl

import (
	"cmp"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// loop reads a standard or multi-instance loop, or returns nil.
func (r *reader) loop(n *node) *definition.Loop {
	e := n.element.find("Loop")
	standard, multiple := e.find("LoopStandard"), e.find("LoopMultiInstance")
	kind := e.word("LoopType", "Type")
	if kind == "NONE" || kind == "" && e.find("*") == nil {
		return nil
	}
	loop := &definition.Loop{Index: r.loopName(n, "wfmc:Index", "index")}
	if kind == "STANDARD" || kind == "" && standard != nil {
		loop.While, loop.Maximum = r.stated(standard, "LoopCondition"), r.whole(standard, "LoopMaximum", 0)
		loop.TestAfter = r.oneOf(standard, "TestTime", "BEFORE", "AFTER") == "AFTER"
		if loop.While == nil && loop.Maximum > 0 {
			loop.While = expression.Constant(data.Bool(true))
		}
		return loop
	}
	loop.Over, loop.Item = r.stated(multiple, "MI_Condition"), r.loopName(n, "wfmc:Item", "item")
	loop.Parallel = r.oneOf(multiple, "MI_Ordering", "PARALLEL", "SEQUENTIAL") == "PARALLEL"
	switch r.oneOf(multiple, "MI_FlowCondition", "ALL", "ONE", "NONE", "COMPLEX") {
	case "ONE":
		loop.Quorum = 1
	case "NONE":
		loop.TokenEach = true
	case "COMPLEX":
		if loop.Until = r.stated(multiple, "ComplexMI_FlowCondition"); loop.Until == nil && n.element.extension("wfmc:LoopQuorum") == nil {
			r.errorf(multiple, "add a ComplexMI_FlowCondition", "the complex flow condition of %q is missing", n.ID)
		}
	}
	loop.Quorum = cmp.Or(r.whole(n.element.extension("wfmc:LoopQuorum"), "Value", 1), loop.Quorum)
	loop.Cancelling = r.switchedOn(n.element.extension("wfmc:LoopCancelling"))
	return loop
}

// loopName names a local of each pass. The usual name never hides a variable.
func (r *reader) loopName(n *node, extension, usual string) string {
	name := n.element.extension(extension).value()
	if name == "" && r.process.Field(usual) == nil {
		name = usual
	}
	r.local[name] = true
	return name
}
