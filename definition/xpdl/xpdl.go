// Package xpdl reads XPDL 1.0 to 2.2, and OFBiz's earlier form, into process
// graphs. It owns every difference between versions and between producers.
//
// Nothing that a file refers to is fetched: the caller hands over all the files
// that belong together. What the graph cannot express is an error against its
// process, so the caller must ask [definition.Package.Runnable] before it runs one.
package xpdl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// Options adjusts [Read]. The zero value is ready to use.
type Options struct {
	// Dialect is one of [Dialects]. By default each file's own is recognised.
	Dialect string

	// Library holds files deployed earlier, to which external packages may
	// resolve. Where two are the same package, the later one wins.
	Library []definition.File
}

// Read returns one package for each file, in order and never nil, with all its
// problems sorted by line.
func Read(files []definition.File, opts Options) []*definition.Package {
	set := &fileSet{opts: opts, signatures: map[*element]*definition.Process{}}
	for _, file := range files {
		set.given = append(set.given, open(file, opts.Dialect))
	}
	packages := make([]*definition.Package, len(files))
	for i, doc := range set.given {
		if doc.Read {
			set.translate(doc)
		}
		slices.SortStableFunc(doc.Problems, func(a, b definition.Problem) int { return cmp.Compare(a.Line, b.Line) })
		// A copy, so that the caller does not keep the element tree alive.
		packages[i] = new(doc.Package)
	}
	return packages
}

// document is a parsed file, with the package that is being made of it.
type document struct {
	definition.Package
	root    *element
	dialect *dialect
	bpmn    bool // XPDL 2.0 or later

	script string // the language that the package names
	tibco  bool

	pools      map[string]*element // by process
	lanes      map[string]*element
	messages   map[string]string   // the names of message flows, by the activity at either end
	associated map[string][]string // the other ends of an activity's associations

	declared map[key]*element
	visible  []*document // nil until resolved

	// types counts the types built so far, against maxTypes.
	types int
}

// open parses a file. When that fails, Read is false and Problems says why.
func open(file definition.File, dialectName string) *document {
	doc := &document{Package: definition.Package{File: file.Name}}
	refuse := func(line int, message, hint string) *document {
		doc.report(definition.Problem{Severity: definition.Error, Line: line, Message: message, Hint: hint})
		return doc
	}
	if name := strings.ToLower(strings.TrimSpace(dialectName)); name != "" {
		i := slices.Index(Dialects(), name)
		if i < 0 {
			return refuse(1, fmt.Sprintf("unknown dialect %q", dialectName), "use one of "+strings.Join(Dialects(), ", "))
		}
		doc.dialect = &dialects[i]
	}
	content, err := unpack(file.Content)
	if err != nil {
		return refuse(1, err.Error(), "export the application from Joget again, or give its XPDL file")
	}
	if len(content) > definition.MaxFileSize {
		return refuse(1, fmt.Sprintf("the file is larger than the limit of %d MiB", definition.MaxFileSize>>20),
			"split it into several packages")
	}
	root, line, err := parse(doc, content)
	if err != nil {
		return refuse(line, err.Error(), "repair the file or export it again, in the encoding that its first line declares")
	}
	if root.name() != "Package" {
		return refuse(root.line, fmt.Sprintf("not XPDL: the root element is %q in namespace %q", root.Name.Local, root.Name.Space),
			"export the model as XPDL, whose root element is Package")
	}
	if doc.dialect == nil {
		doc.dialect = recognise(root)
	}
	// The namespace is more truthful than the stated version.
	doc.bpmn = strings.Contains(root.Name.Space, "XPDL2") ||
		root.Name.Space == "" && strings.HasPrefix(root.find("PackageHeader", "XPDLVersion").text(), "2")
	doc.root = root
	doc.index()
	doc.Read, doc.ID, doc.Dialect = true, root.attr("Id"), doc.dialect.name
	return doc
}

func (doc *document) report(problem definition.Problem) {
	problem.File = cmp.Or(problem.File, doc.File)
	doc.Problems = append(doc.Problems, problem)
}

func (set *fileSet) translate(doc *document) {
	for _, ref := range doc.root.all("ExternalPackages", "ExternalPackage") {
		if set.external(ref) == nil {
			doc.report(definition.Problem{
				Severity: definition.Warning, Line: ref.line,
				Message: fmt.Sprintf("external package %q is not among the files", ref.attr("href", "Id")),
				Hint:    "give its file too, or deploy it first; it is never fetched",
			})
		}
	}
	for _, e := range doc.root.all("WorkflowProcesses", "WorkflowProcess") {
		r := set.reader(e)
		r.read()
		for _, problem := range r.problems {
			problem.Process = r.process.ID
			doc.report(problem)
		}
		doc.Processes = append(doc.Processes, r.process)
	}
}
