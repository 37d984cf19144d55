package xpdl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// actuals reads the parameters that a call passes: by position, or by name from
// data mappings.
func (r *reader) actuals(call *element) []definition.Parameter {
	var parameters []definition.Parameter
	for _, e := range call.all("ActualParameters", "ActualParameter") {
		parameters = append(parameters, definition.Parameter{Actual: r.expression(e)})
	}
	mappings := call.all("DataMappings", "DataMapping")
	if len(parameters) > 0 && len(mappings) > 0 {
		r.errorf(call, "keep one of the two", "%s has both actual parameters and data mappings", call.name())
		return parameters
	}
	for _, e := range mappings {
		parameters = append(parameters, definition.Parameter{
			Name: e.attr("Formal"), Mode: r.mode(e, "Direction"), Actual: r.expression(cmp.Or(e.find("Actual"), e)),
		})
	}
	return parameters
}

// tool reads a call of an application.
func (r *reader) tool(e *element) definition.Step {
	id := e.attr("Id")
	if id == "" {
		r.errorf(e, "set Id to the id of an application", "%s names no application", e.name())
		return definition.Step{}
	}
	step := definition.Step{Kind: definition.Application, Name: id, Parameters: r.actuals(e)}
	application := r.lookup(e, "Application", id)
	if application == nil && !r.dialect.services {
		r.warnf(e, "declare it, or give the package that does",
			"application %q is not declared, so its parameters are named after the variables passed", id)
	}
	if application == nil || application.find("ExternalReference") != nil && application.find("FormalParameters", "*") == nil {
		nameAfterVariables(step.Parameters, definition.In)
	} else {
		r.pair(e, step.Parameters, application)
		step.Declared = len(step.Parameters) > 0 && !r.dialect.services
	}
	if r.dialect.services {
		r.serviceAttributes(e, &step)
	}
	return step
}

// pair gives each actual parameter the name, mode and type of its formal one.
func (r *reader) pair(call *element, actuals []definition.Parameter, application *element) {
	formals := application.all("FormalParameters", "FormalParameter")
	byName := len(actuals) > 0 && actuals[0].Name != ""
	if !byName && len(actuals) != len(formals) {
		r.errorf(call, "give one actual parameter for each formal one, in the same order",
			"application %q takes %d parameters and is given %d", application.attr("Id"), len(formals), len(actuals))
		return
	}
	for i := range actuals {
		actual := &actuals[i]
		if byName {
			i = slices.IndexFunc(formals, func(e *element) bool { return e.attr("Id") == actual.Name })
		}
		if i < 0 {
			r.errorf(call, "use the id of one of its formal parameters", "application %q has no parameter %q", application.attr("Id"), actual.Name)
			continue
		}
		formal := r.field(formals[i])
		actual.Name, actual.Type = formal.Name, formal.Type
		// Two mappings may share an INOUT parameter, one for each direction.
		if !byName || formal.Mode != definition.InOut {
			actual.Mode = formal.Mode
		}
	}
}

// nameAfterVariables completes parameters that have no formal ones. One that is
// not a variable is named by its position.
func nameAfterVariables(parameters []definition.Parameter, mode definition.Mode) {
	for i := range parameters {
		p := &parameters[i]
		if p.Name != "" {
			continue
		}
		variable, _ := p.Actual.Variable()
		p.Name, p.Mode = cmp.Or(variable, fmt.Sprint("arg", i+1)), mode
	}
}

// serviceAttributes applies what OFBiz keeps in a tool's extended attributes:
// the service's name, and constants that stand in for variables of their name.
func (r *reader) serviceAttributes(tool *element, step *definition.Step) {
	for _, x := range tool.extensions() {
		name, value := x.attr("Name"), x.value()
		if strings.EqualFold(name, "serviceName") {
			step.Name = cmp.Or(value, step.Name)
			continue
		}
		if strings.Contains(value, "${") {
			r.unsupported(x, "a placeholder in a constant", "pass the variable as an actual parameter")
		}
		constant := definition.Parameter{Name: name, Mode: definition.In, Actual: expression.Constant(data.Text(value))}
		if i := slices.IndexFunc(step.Parameters, func(p definition.Parameter) bool { return p.Name == name }); i >= 0 {
			step.Parameters[i] = constant
		} else if !strings.EqualFold(name, "runAsUser") {
			step.Parameters = append(step.Parameters, constant)
		}
	}
}

// service reads a service task as a call of an application named after its
// operation, or else after the activity. The address in the file is not used.
func (r *reader) service(a *definition.Activity, task *element) definition.Step {
	if catch := task.find("WebServiceFaultCatch"); catch != nil {
		r.unsupported(catch, "WebServiceFaultCatch", "use an exception transition")
	}
	in, out := r.actuals(task.find("MessageIn")), r.actuals(task.find("MessageOut"))
	nameAfterVariables(in, definition.In)
	nameAfterVariables(out, definition.Out)
	return definition.Step{
		Kind: definition.Application, Name: cmp.Or(task.find("WebServiceOperation").attr("OperationName"), a.ID),
		Parameters: append(in, out...), Declared: len(in)+len(out) > 0,
	}
}

func (r *reader) subFlow(e *element) *definition.Step {
	if e.attr("StartActivityId", "StartActivitySetId") != "" {
		r.unsupported(e, "starting a sub-flow at a chosen activity", "give that part a process of its own")
	}
	if e.attr("InstanceDataField") != "" {
		r.unsupported(e, "InstanceDataField", "remove it; the history names the sub-process")
	}
	call := &definition.Step{Kind: definition.Call, Name: e.attr("Id"), Package: r.packageRef(e), Parameters: r.actuals(e)}
	if r.oneOf(e, "Execution", "SYNCHR", "ASYNCHR") == "ASYNCHR" {
		call.Kind = definition.Spawn
	}
	if callee := r.lookup(e, "WorkflowProcess", call.Name); callee != nil {
		call.Package = callee.doc.ID
	}
	return call
}

// checkCalls compares each sub-flow with its callee, where that is at hand.
func (r *reader) checkCalls() {
	for _, n := range r.nodes {
		if n.Calls() == nil || n.Calls()[0].Name == "" {
			continue
		}
		switch callees := r.callees(n); len(callees) {
		case 0:
			r.warnf(n.element, "deploy it before this activity runs", "sub-flow %q is not among the files", n.Calls()[0].Name)
		case 1:
			r.problems = append(r.problems, definition.CheckCall(r.process, n.Activity, r.set.signature(callees[0]))...)
		default:
			r.warnf(n.element, "give only one of the files, or name its package in ExternalPackages",
				"sub-flow %q is defined in both %s and %s", n.Calls()[0].Name, callees[0].doc.File, callees[1].doc.File)
		}
	}
}

// callees returns the processes that a sub-flow may mean. Bonita calls into
// other files without naming them, so any of the given files may hold one.
func (r *reader) callees(n *node) (found []*element) {
	call := n.Calls()[0]
	if e := r.lookup(cmp.Or(n.element.find("Implementation", "SubFlow"), n.element), "WorkflowProcess", call.Name); e != nil {
		return []*element{e}
	}
	for _, doc := range r.set.given {
		if e := doc.declared[key{"WorkflowProcess", call.Name}]; e != nil && (call.Package == "" || call.Package == doc.ID) {
			found = append(found, e)
		}
	}
	return found
}
