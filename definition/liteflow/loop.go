package liteflow

import (
	"strconv"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// loop builds FOR, WHILE and ITERATOR. Where the passes are known on entry it is
// the graph's own loop; where a node decides between them, a cycle.
func (p place) loop(r *rule, from ends) ends {
	if r.do == nil {
		p.fail("%s needs .DO(…)", r.op)
		return after(p.operator("invalid", from))
	}
	p.loops++
	var caught string
	if r.parallel && p.guarded {
		caught = p.local(p.unique(errorName), data.Value{})
	}
	whole := p.block(r.op, from, func(p place) ends {
		var over string
		var from ends
		if source := r.args[0]; r.op == "FOR" && source.op == opLiteral {
			count, err := strconv.Atoi(source.text)
			if err != nil || count > definition.MaxInstances {
				p.fail("FOR takes a node, or a whole number up to the limit of %d, not %s", definition.MaxInstances, source.text)
			}
			over = p.local(p.unique("$over"), data.Int(int64(count)))
		} else if r.op != "WHILE" {
			over = p.local(p.unique("$over"), data.Value{})
			from = after(p.node(source, nil, map[string]string{"FOR": "for", "ITERATOR": "iterator"}[r.op]))
			from[0].Assignments = assign(over, expression.Variable(data.AnswerName)).Assignments
		}
		if r.op == "WHILE" || r.parallel && r.breaker != nil {
			return p.cycle(r, from, over, caught)
		}
		return p.counted(r, from, over, caught)
	})
	if caught != "" {
		return p.rethrowIfAny(after(whole), caught)
	}
	return after(whole)
}

// pass builds the body. A parallel loop that is guarded keeps a failure for its
// end, so that the other passes finish.
func (p place) pass(r *rule, caught string) ends {
	if caught == "" {
		return p.build(r.do, nil)
	}
	tried := p.guard(r.do, nil)
	return append(after(tried), failing(tried, caught)...)
}

// keep gives a loop's index and item a second name with its depth, since an inner
// loop hides the first.
func (p place) keep(r *rule, pass *definition.Activity) {
	nested := false
	r.do.walk(func(inner *rule) { nested = nested || inner.do != nil && inner.op != "CATCH" })
	for _, name := range []string{indexName, itemName} {
		if nested && (name == indexName || r.op == "ITERATOR") {
			numbered := name + strconv.Itoa(p.loops)
			pass.Locals = append(pass.Locals, definition.Field{Name: numbered})
			last := len(pass.Steps) - 1
			pass.Steps = append(pass.Steps[:last:last], assign(numbered, expression.Variable(name)), pass.Steps[last])
		}
	}
}

func (p place) counted(r *rule, from ends, over, caught string) ends {
	loop := &definition.Loop{Over: expression.Variable(over), Parallel: r.parallel, Index: indexName}
	if r.op == "ITERATOR" {
		loop.Item = itemName
	}
	var broken string
	if r.breaker != nil {
		broken = p.local(p.unique("$broken"), data.Bool(false))
		loop.Until, loop.Cancelling = expression.Variable(broken), true
	}
	pass := p.block("DO", from, func(p place) ends {
		done := p.pass(r, caught)
		if r.breaker == nil {
			return done
		}
		yes, no := p.test(r.breaker, done)
		return append(no, after(p.operator("BREAK", yes, assign(broken, expression.Constant(data.Bool(true)))))...)
	})
	pass.Loop = loop
	p.keep(r, pass)
	return after(pass)
}

// cycle tests before each pass and after it. A parallel one does not wait for
// the pass in between.
func (p place) cycle(r *rule, from ends, over, caught string) ends {
	index := p.local(indexName, data.Int(0))
	top := p.operator("next", p.merged(from))
	var more, done ends
	switch r.op {
	case "WHILE":
		more, done = p.test(r.args[0], after(top))
	case "FOR":
		more, done = either(top, p.expression("%s < %s", index, over))
	default:
		more, done = either(top, p.expression("%s < len(%s)", index, over))
	}
	// The pass takes its index in its first step, which comes before the next launch.
	own := p.local(p.unique("$pass"), data.Value{})
	launch := p.operator("launch", more, assign(own, expression.Variable(index)))
	pass := p.block("DO", after(launch), func(p place) ends { return p.pass(r, caught) })
	pass.Locals = append(pass.Locals, definition.Field{Name: indexName})
	setup := assign(indexName, expression.Variable(own))
	if r.op == "ITERATOR" {
		pass.Locals = append(pass.Locals, definition.Field{Name: itemName})
		setup.Assignments = append(setup.Assignments, definition.Assignment{Target: itemName, Value: p.expression("%s[%s]", over, own)})
	}
	pass.Steps = append([]definition.Step{setup}, pass.Steps...)
	p.keep(r, pass)

	again := after(pass)
	if r.parallel {
		again = after(launch)
	}
	if r.breaker != nil {
		var broken ends
		broken, again = p.test(r.breaker, again)
		done = append(done, broken...)
	}
	p.connect(after(p.operator("count", again, assign(index, p.expression("%s + 1", index)))), top)
	return done
}
