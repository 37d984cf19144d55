// Package liteflow reads rule files in LiteFlow's language into process graphs.
// Each chain becomes a process, each node an application of that name, and each
// operator a few of the graph's general constructs.
package liteflow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// maxItems bounds a file with its sub-chains written out, which can double at each level.
const maxItems = 200_000

// routePrefix, followed by a namespace, is the id of the process that tests the
// routes of that namespace and runs the chains that match.
const routePrefix = "route:"

// File returns a rule file that has one chain.
func File(id, rule string) definition.File {
	content, _ := json.Marshal(map[string]map[string][]map[string]string{"flow": {"chain": {{"id": id, "value": rule}}}})
	return definition.File{Name: id + ".json", Content: content}
}

type file struct {
	*definition.Package
	nodes   map[string]nodeRule
	ordered []*chainRule
	chains  map[string]*chainRule
	// all are the files that are read together, which share their chains.
	all    []*file
	budget int
}

// Read returns one package for each file, in order.
func Read(given []definition.File) []*definition.Package {
	files, packages := make([]*file, len(given)), make([]*definition.Package, len(given))
	for i, f := range given {
		packages[i] = &definition.Package{File: f.Name, ID: path.Base(f.Name), Dialect: "liteflow"}
		files[i] = &file{Package: packages[i], nodes: map[string]nodeRule{}, chains: map[string]*chainRule{}, all: files, budget: maxItems}
		files[i].declare(f.Content)
	}
	for _, f := range files {
		f.compile()
		slices.SortStableFunc(f.Problems, func(a, b definition.Problem) int { return a.Line - b.Line })
	}
	return packages
}

func (f *file) declare(content []byte) {
	rules, line, err := decode(content)
	if f.Read = err == nil; err != nil {
		f.report(definition.Error, "", line, err)
		return
	}
	for _, node := range rules.Nodes.Node {
		if enabled(node.Enable) {
			f.nodes[node.ID] = node
		}
		if strings.Contains(node.Type, "script") {
			f.report(definition.Warning, "", 1, fmt.Errorf("the script of node %q is not run: bind an application of that name", node.ID))
		}
	}
	for _, chain := range rules.Chains {
		switch {
		case chain == nil || !enabled(chain.Enable):
		case chain.id() == "":
			f.report(definition.Error, "", chain.line, errors.New("a chain has neither an id nor a name"))
		case f.chains[chain.id()] != nil:
			f.report(definition.Error, chain.id(), chain.line, fmt.Errorf("there is more than one chain %q", chain.id()))
		default:
			chain.file, f.chains[chain.id()], f.ordered = f, chain, append(f.ordered, chain)
		}
	}
}

func (f *file) report(severity definition.Severity, process string, line int, err error) {
	if at, ok := errors.AsType[lineError](err); ok {
		line += at.line
	}
	message := err.Error()
	if process != "" {
		message = fmt.Sprintf("chain %q: %s", process, message)
	}
	f.Problems = append(f.Problems, definition.Problem{Severity: severity, File: f.File, Line: line, Process: process, Message: message})
}

// chain finds a chain in this file, else in just one of the others.
func (f *file) chain(id string) (found *chainRule, err error) {
	if own := f.chains[id]; own != nil {
		return own, nil
	}
	for _, other := range f.all {
		if chain := other.chains[id]; chain != nil && found != nil {
			return nil, fmt.Errorf("both %s and %s have a chain of that name", found.file.File, other.File)
		} else if chain != nil {
			found = chain
		}
	}
	return found, nil
}

var (
	hole    = regexp.MustCompile(`\{\{\s*(\w+)\s*\}\}`)
	filling = regexp.MustCompile(`\{\{\s*(\w+)\s*\}\}\s*=([^;]*);?`)
	// inert is where braces are no hole.
	inert = regexp.MustCompile(`(?s)"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|/\*.*?\*/|//[^\n]*`)
)

// text returns the chain's rule, with its fillings put into its parent's.
func (c *chainRule) text(depth int) (string, error) {
	if c.Extends == "" {
		return c.source(), nil
	}
	parent, err := c.file.chain(c.Extends)
	if parent == nil || depth > maxDepth {
		return "", cmp.Or(err, fmt.Errorf("it extends %q, which is missing or extends it in turn", c.Extends))
	}
	text, err := parent.text(depth + 1)
	fillings := map[string]string{}
	for _, found := range filling.FindAllStringSubmatch(c.source(), -1) {
		fillings[found[1]] = found[2]
	}
	size := 0
	text = hole.ReplaceAllStringFunc(text, func(written string) string {
		value, filled := fillings[hole.FindStringSubmatch(written)[1]]
		if size += len(value); size > definition.MaxFileSize {
			err, value = fmt.Errorf("filled in, it is larger than the limit of %d MiB", definition.MaxFileSize>>20), ""
		} else if !filled {
			err = fmt.Errorf("it does not fill %s of chain %q", written, c.Extends)
		}
		return value
	})
	return text, err
}

var errAbstract = errors.New("it has holes, and can only be extended")

func (c *chainRule) body() (*item, error) {
	if c.parsed == nil && c.parseErr == nil {
		var text string
		if text, c.parseErr = c.text(0); c.parseErr == nil && hole.MatchString(inert.ReplaceAllString(text, "")) {
			c.parseErr = errAbstract
		} else if c.parseErr == nil {
			c.parsed, c.parseErr = c.parse(text)
		}
	}
	return c.parsed, c.parseErr
}

func (c *chainRule) parse(text string) (*item, error) {
	body, ignored, err := parse(text)
	for _, it := range ignored {
		c.file.report(definition.Warning, c.id(), c.line, errorAt(it.line, "this statement is not run: only a chain's last one is"))
	}
	return body, err
}

func (c *chainRule) resolve(it *item, err error) (*rule, error) {
	if err != nil {
		return nil, err
	}
	return resolver{chainRule: c}.rule(it, 0)
}

func (f *file) compile() {
	routed := map[string][]*rule{}
	for _, chain := range f.ordered {
		if _, err := chain.body(); errors.Is(err, errAbstract) {
			continue
		}
		body, err := chain.resolve(chain.body())
		if err == nil && (body.op == opNode || body.op == opLiteral) {
			err = errorAt(body.line, "a chain is an operator; write THEN(%s)", body.text)
		}
		var route *rule
		if err == nil && strings.TrimSpace(chain.Route) != "" {
			if route, err = chain.resolve(chain.parse(chain.Route)); err == nil && !slices.Contains([]string{opNode, "AND", "OR", "NOT"}, route.op) {
				err = errorAt(0, "a route is a boolean node, or AND, OR or NOT, and not %s", route.op)
			}
		}
		if f.add(chain.id(), chain.line, body, err) && route != nil {
			namespace := cmp.Or(chain.Namespace, "default")
			branch := &rule{op: "IF", args: []*rule{route, body}}
			branch.relocate(chain.line - 1)
			routed[namespace] = append(routed[namespace], branch)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(routed)) {
		f.add(routePrefix+namespace, 1, &rule{op: opRoutes, args: routed[namespace]}, nil)
	}
}

// add reports whether the chain can run.
func (f *file) add(id string, line int, body *rule, err error) bool {
	p := &definition.Process{ID: id, Package: f.ID, Line: line, OpenData: true, ReturnsAll: true, FailuresRaise: true}
	f.Processes = append(f.Processes, p)
	if err == nil {
		err = build(p, f.nodes, body)
	}
	if err != nil {
		p.Flow, p.Blocks = definition.Flow{}, nil
		p.Link()
		f.report(definition.Error, id, line, err)
		return false
	}
	for _, problem := range definition.Check(p) {
		// A chain declares no variables, so that is nothing to warn of.
		if problem.File = f.File; problem.Severity == definition.Error {
			f.Problems = append(f.Problems, problem)
		}
	}
	return true
}
