package xpdl

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/wfmc-go/engine/internal/xmltext"
)

// maxDepth bounds the nesting of elements, and of declared types.
const maxDepth = 200

// element is a node of a document. Its methods accept a nil receiver, so that
// an absent element reads as an empty one.
type element struct {
	xml.StartElement
	chars    []byte
	children []*element
	doc      *document
	line     int
}

// parse builds the tree of doc. The decoder knows no entity beyond XML's five
// and skips a DOCTYPE, so nothing is expanded or fetched. With an error it
// returns the line at which it stopped.
func parse(doc *document, content []byte) (root *element, line int, err error) {
	decoder, err := xmltext.NewDecoder(content)
	if err != nil {
		return nil, 1, err
	}
	var open []*element
	for {
		line, _ = decoder.InputPos()
		token, err := decoder.Token()
		var syntax *xml.SyntaxError
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, 1, errors.New("the file holds no XML element")
		case errors.Is(err, io.EOF):
			return root, 0, nil
		case errors.As(err, &syntax):
			return nil, syntax.Line, fmt.Errorf("not well-formed XML: %s", syntax.Msg)
		case err != nil:
			return nil, line, fmt.Errorf("unreadable XML: %w", err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			e := &element{StartElement: token, doc: doc, line: line}
			switch {
			case len(open) == maxDepth:
				return nil, line, fmt.Errorf("elements are nested past the limit of %d", maxDepth)
			case len(open) > 0:
				parent := open[len(open)-1]
				parent.children = append(parent.children, e)
			case root != nil:
				return nil, line, errors.New("not well-formed XML: a second root element")
			default:
				root = e
			}
			open = append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			if len(open) > 0 {
				e := open[len(open)-1]
				e.chars = append(e.chars, token...)
			} else if len(bytes.TrimSpace(token)) > 0 {
				return nil, line, errors.New("not well-formed XML: text outside the root element")
			}
		}
	}
}

// name is the element's name in XPDL. It is empty for a vendor's element, even
// one that borrows a standard name. Files mix the namespaces of XPDL versions.
func (e *element) name() string {
	if e == nil || e.Name.Space != "" && !strings.Contains(e.Name.Space, "wfmc.org/") {
		return ""
	}
	return e.Name.Local
}

// all returns the XPDL elements at the end of a path of names. "*" is any name.
func (e *element) all(path ...string) []*element {
	if e == nil {
		return nil
	}
	if len(path) == 0 {
		return []*element{e}
	}
	var found []*element
	for _, child := range e.children {
		if name := child.name(); name == path[0] || name != "" && path[0] == "*" {
			found = append(found, child.all(path[1:]...)...)
		}
	}
	return found
}

// find returns the first of all, or nil.
func (e *element) find(path ...string) *element {
	if found := e.all(path...); len(found) > 0 {
		return found[0]
	}
	return nil
}

// walk visits e and the XPDL elements below it.
func (e *element) walk(visit func(*element)) {
	if e.name() != "" {
		visit(e)
		for _, child := range e.children {
			child.walk(visit)
		}
	}
}

// text is the element's own text, trimmed.
func (e *element) text() string {
	if e == nil {
		return ""
	}
	return string(bytes.TrimSpace(e.chars))
}

// attr is the trimmed value of the first of the named attributes that has one.
func (e *element) attr(names ...string) string {
	if e == nil {
		return ""
	}
	for _, name := range names {
		for _, a := range e.Attr {
			if value := strings.TrimSpace(a.Value); a.Name == (xml.Name{Local: name}) && value != "" {
				return value
			}
		}
	}
	return ""
}

// word is an enumerated attribute, in upper case.
func (e *element) word(names ...string) string { return strings.ToUpper(e.attr(names...)) }

// flag is a boolean attribute that defaults to false.
func (e *element) flag(name string) bool { return e.word(name) == "TRUE" || e.word(name) == "1" }

// extensions returns the element's extended attributes.
func (e *element) extensions() []*element { return e.all("ExtendedAttributes", "ExtendedAttribute") }

// extension returns the first extended attribute of that name, or nil.
func (e *element) extension(name string) *element {
	for _, x := range e.extensions() {
		if strings.EqualFold(x.attr("Name"), name) {
			return x
		}
	}
	return nil
}

// value is the payload of an extended attribute.
func (e *element) value() string {
	if value := e.attr("Value"); value != "" {
		return value
	}
	return e.text()
}
