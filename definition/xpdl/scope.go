package xpdl

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// key identifies a declaration by its element's name and its id.
type key struct{ kind, id string }

// declarations indexes what a package or a process declares. The first of an id wins.
func declarations(owner *element) map[key]*element {
	index := map[key]*element{}
	for _, list := range []string{"Applications", "Participants", "TypeDeclarations", "WorkflowProcesses", "ActivitySets", "Activities"} {
		for _, e := range owner.all(list, "*") {
			if k := (key{e.name(), e.attr("Id")}); index[k] == nil {
				index[k] = e
			}
		}
	}
	return index
}

// index finds what a package says about its processes from outside them.
func (doc *document) index() {
	root := doc.root
	doc.declared, doc.script = declarations(root), root.find("Script").attr("Type")
	doc.tibco = strings.Contains(strings.ToUpper(root.find("PackageHeader", "Vendor").text()), "TIBCO")
	doc.pools, doc.lanes = map[string]*element{}, map[string]*element{}
	doc.messages, doc.associated = map[string]string{}, map[string][]string{}
	for _, pool := range root.all("Pools", "Pool") {
		doc.pools[pool.attr("Process")] = pool
		for _, lane := range pool.all("Lanes", "Lane") {
			doc.lanes[lane.attr("Id")] = lane
		}
	}
	delete(doc.lanes, "")
	for _, e := range root.all("MessageFlows", "MessageFlow") {
		name := cmp.Or(doc.messages[e.attr("Target")], e.find("Message").attr("Name"), e.attr("Name", "Id"))
		doc.messages[e.attr("Source")], doc.messages[e.attr("Target")] = name, name
	}
	root.walk(func(e *element) {
		if source, target := e.attr("Source"), e.attr("Target"); e.name() == "Association" {
			doc.associated[source], doc.associated[target] = append(doc.associated[source], target), append(doc.associated[target], source)
		}
	})
}

// fileSet is the files of one call to Read, which may refer to each other.
type fileSet struct {
	opts    Options
	given   []*document
	library []*document // newest first; parsed when first needed

	signatures map[*element]*definition.Process
}

// external returns the package that an ExternalPackage means, or nil.
func (set *fileSet) external(ref *element) *document {
	href := slashed(ref.attr("href"))
	base := path.Base(href)
	id := cmp.Or(ref.extension("EXTERNAL_PACKAGE_ID").value(), ref.attr("Id"), strings.TrimSuffix(base, path.Ext(base)))
	sibling := path.Join(path.Dir(slashed(ref.doc.File)), href)
	search := func(docs []*document) *document {
		for _, matches := range []func(*document) bool{
			func(d *document) bool { return path.Clean(slashed(d.File)) == sibling },
			func(d *document) bool { return d.ID == id },
			func(d *document) bool { return strings.EqualFold(path.Base(slashed(d.File)), base) },
		} {
			if i := slices.IndexFunc(docs, func(d *document) bool { return d.Read && matches(d) }); i >= 0 {
				return docs[i]
			}
		}
		return nil
	}
	if doc := search(set.given); doc != nil {
		return doc
	}
	if set.library == nil {
		for _, file := range slices.Backward(set.opts.Library) {
			set.library = append(set.library, open(file, ""))
		}
	}
	return search(set.library)
}

func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }

// visible returns doc and then the packages that it reaches, nearest first.
// Packages may refer to each other in cycles.
func (set *fileSet) visible(doc *document) []*document {
	if doc.visible == nil {
		docs := []*document{doc}
		for i := 0; i < len(docs); i++ {
			for _, ref := range docs[i].root.all("ExternalPackages", "ExternalPackage") {
				if found := set.external(ref); found != nil && !slices.Contains(docs, found) {
					docs = append(docs, found)
				}
			}
		}
		doc.visible = docs
	}
	return doc.visible
}

// lookup returns the declaration that ref names by id, or nil. It looks in the
// process, then in ref's package, then in that package's external ones.
func (r *reader) lookup(ref *element, kind, id string) *element {
	k, qualifier := key{kind, id}, r.packageRef(ref)
	if qualifier == "" {
		if e := cmp.Or(r.declared[k], ref.doc.declared[k]); e != nil {
			return e
		}
	}
	var found *element
	for _, doc := range r.set.visible(ref.doc) {
		switch e := doc.declared[k]; {
		case e == nil || qualifier != "" && doc.ID != qualifier:
		case found == nil:
			found = e
		case found.doc.ID != doc.ID:
			r.warnf(ref, "name the package with PackageRef, or rename one of the two",
				"%s %q is declared in both package %q and package %q; the first is used", kind, id, found.doc.ID, doc.ID)
		}
	}
	return found
}

// packageRef is the id of the package that ref insists on, if any. PackageRef
// may name an ExternalPackage, whose id need not be that of the package itself.
func (r *reader) packageRef(ref *element) string {
	id := ref.attr("PackageRef")
	if id == "" {
		return ""
	}
	for _, external := range ref.doc.root.all("ExternalPackages", "ExternalPackage") {
		if external.attr("Id") == id {
			if doc := r.set.external(external); doc != nil {
				return doc.ID
			}
		}
	}
	return id
}
