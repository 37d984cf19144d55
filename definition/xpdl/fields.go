package xpdl

import (
	"slices"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
)

// maxTypes bounds the types that one file expands to. Declared types are copied
// into each use, so a few lines that nest them could otherwise fill the memory.
const maxTypes = 1_000_000

var basicTypes = map[string]data.Kind{
	"STRING": data.String, "PERFORMER": data.String, "INTEGER": data.Integer, "FLOAT": data.Decimal,
	"BOOLEAN": data.Boolean, "DATETIME": data.DateTime, "DATE": data.Date, "TIME": data.Time, "REFERENCE": data.Any,
}

// signature returns a process with its variables alone. Problems in them are
// reported when the process itself is read.
func (set *fileSet) signature(e *element) *definition.Process {
	if set.signatures[e] == nil {
		r := set.reader(e)
		r.fields()
		set.signatures[e] = r.process
	}
	return set.signatures[e]
}

// fields reads the variables. A formal parameter hides a process's field of the
// same name, and both hide the package's, but a hidden initial value still counts.
func (r *reader) fields() {
	p := r.process
	outer := map[string]int{}
	for _, scope := range [][]*element{
		r.element.all("FormalParameters", "FormalParameter"),
		r.element.all("DataFields", "DataField"),
		r.doc.root.all("DataFields", "DataField"),
	} {
		start := len(p.Fields)
		for _, e := range scope {
			field := r.field(e)
			if r.doc.types > maxTypes {
				return
			}
			i, hidden := outer[field.Name]
			if !hidden {
				p.Fields = append(p.Fields, field)
			} else if f := &p.Fields[i]; f.Mode != "" && f.Initial.IsZero() && f.Type.Check(field.Initial) == nil {
				f.Initial = field.Initial
			}
		}
		for i, field := range p.Fields[start:] {
			outer[field.Name] = start + i
		}
	}
	for i, field := range p.Fields {
		p.Fields[i] = r.withDefault(field)
	}
	if r.dialect.hooks {
		r.bonitaLocals()
	}
}

var defaults = map[data.Kind]data.Value{
	data.String: data.Text(""), data.Integer: data.Int(0), data.Decimal: data.Int(0), data.Boolean: data.Bool(false),
}

func (r *reader) withDefault(f definition.Field) definition.Field {
	if r.dialect.defaults && f.Initial.IsZero() {
		f.Initial = defaults[f.Type.Kind]
	}
	return f
}

// field reads a DataField or a FormalParameter.
func (r *reader) field(e *element) definition.Field {
	f := definition.Field{Name: e.attr("Id"), Line: e.line, Type: r.dataType(e.find("DataType"), nil)}
	if e.flag("IsArray") && f.Type.Kind != data.Array {
		f.Type = data.Type{Kind: data.Array, Element: new(f.Type)}
	}
	if e.name() == "FormalParameter" {
		f.Mode = r.mode(e, "Mode")
	}
	if initial := e.find("InitialValue"); initial.text() != "" {
		var err error
		if f.Initial, err = f.Type.Parse(initial.text()); err != nil {
			r.errorf(initial, "write a literal of that type, or remove it", "the initial value of %q: %v", f.Name, err)
		}
	}
	if r.dialect.untyped {
		f.Type = data.Type{}
	}
	return f
}

func (r *reader) mode(e *element, attribute string) definition.Mode {
	return definition.Mode(r.oneOf(e, attribute, string(definition.In), string(definition.Out), string(definition.InOut)))
}

// dataType reads the type inside holder, which lies within the declarations of
// path. A type that XPDL does not describe itself admits any value.
func (r *reader) dataType(holder *element, path []*element) data.Type {
	if !r.spend(1, path) {
		return data.Type{}
	}
	i := slices.IndexFunc(holder.all("*"), func(e *element) bool {
		return strings.HasSuffix(e.name(), "Type") || e.name() == "ExternalReference"
	})
	if i < 0 {
		return data.Type{}
	}
	e, path := holder.all("*")[i], append(path, holder)
	switch e.name() {
	case "BasicType", "PlainType":
		kind, known := basicTypes[e.word("Type")]
		if !known {
			r.errorf(e, "use STRING, INTEGER, FLOAT, BOOLEAN, DATETIME, DATE, TIME, PERFORMER or REFERENCE", "unknown basic type %q", e.attr("Type"))
		}
		return data.Type{Kind: kind}
	case "EnumerationType":
		t := data.Type{Kind: data.Enum}
		for _, value := range e.all("EnumerationValue") {
			t.Values = append(t.Values, value.attr("Name"))
		}
		if !r.spend(len(t.Values), path) {
			return data.Type{}
		}
		return t
	case "ArrayType", "ListType":
		return data.Type{Kind: data.Array, Element: new(r.dataType(e, path))}
	case "RecordType":
		// The schema gives members no names; those that have none go unchecked.
		t := data.Type{Kind: data.Record}
		for _, member := range e.all("Member") {
			if name := member.attr("Name", "Id"); name != "" && r.doc.types <= maxTypes {
				t.Members = append(t.Members, data.Member{Name: name, Type: r.dataType(member, path)})
			}
		}
		return t
	case "DeclaredType":
		declaration := r.lookup(e, "TypeDeclaration", e.attr("Id"))
		if declaration == nil {
			r.warnf(e, "declare it, or give the package that does", "type %q is not declared, so any value is accepted", e.attr("Id"))
		} else if !slices.Contains(path, declaration) {
			return r.dataType(declaration, path)
		}
	}
	return data.Type{}
}

// spend counts parts of types, and reports whether they are within the limits.
func (r *reader) spend(parts int, path []*element) bool {
	r.doc.types += parts
	within := r.doc.types <= maxTypes && len(path) <= maxDepth
	if !within {
		r.errorf(r.element, "use fewer or flatter declared types",
			"the file's types expand past the limit of %d parts or %d levels", maxTypes, maxDepth)
	}
	return within
}
