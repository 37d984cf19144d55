package data

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Values is a set of named values, such as a process's context. An entry whose
// value is unset counts as absent.
type Values map[string]Value

// ValuesOf converts a map, a struct or a json.RawMessage that holds an object.
// The result is the caller's own, and nil when there are no values.
func ValuesOf(v any) (Values, error) {
	var object Value
	var err error
	// The object that holds the values does not count towards their nesting.
	switch v := v.(type) {
	case nil, struct{}, *struct{}:
		return nil, nil
	case Values:
		return v.clone()
	case map[string]Value:
		return Values(v).clone()
	case json.RawMessage:
		if len(v) > 0 {
			object, err = canonical(v, maxDepth+1)
		}
	default:
		object, err = of(v, maxDepth+1)
	}
	if err != nil || object.Kind() == Any {
		return nil, err
	}
	values, ok := object.Members()
	if !ok {
		return nil, fmt.Errorf("want an object of named values, got %s", shorten(object.json))
	}
	return values, nil
}

func (vs Values) clone() (Values, error) {
	if len(vs) == 0 {
		return nil, nil
	}
	for name := range vs {
		if err := CheckText(name); err != nil {
			return nil, fmt.Errorf("the name %q: %w", shorten(name), err)
		}
	}
	own := maps.Clone(vs)
	maps.DeleteFunc(own, func(_ string, v Value) bool { return v.IsZero() })
	return own, nil
}

// Lookup returns the named value, if it is set.
func (vs Values) Lookup(name string) (Value, bool) {
	v := vs[name]
	return v, !v.IsZero()
}

// Decode stores the values in a struct or map, as Value.Decode does.
func (vs Values) Decode(into any) error {
	var buf [256]byte
	return Value{string(vs.AppendJSON(buf[:0]))}.Decode(into)
}

// AppendJSON appends the values as one object, sorted by name.
func (vs Values) AppendJSON(b []byte) []byte {
	names := make([]string, 0, 16)
	for name, v := range vs {
		if !v.IsZero() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	b = append(b, '{')
	for i, name := range names {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(AppendString(b, name), ':'), vs[name].json...)
	}
	return append(b, '}')
}

// MarshalJSON writes what AppendJSON does.
func (vs Values) MarshalJSON() ([]byte, error) {
	return vs.AppendJSON(make([]byte, 0, vs.Size())), nil
}

// UnmarshalJSON replaces the values, applying the checks of Parse to the names too.
func (vs *Values) UnmarshalJSON(text []byte) error {
	values, err := ValuesOf(json.RawMessage(text))
	if err != nil {
		return err
	}
	if values == nil && string(text) != "null" {
		values = Values{} // as with any decoded map, the caller may add to it
	}
	*vs = values
	return nil
}

// Size returns the length of what AppendJSON writes.
func (vs Values) Size() int {
	var buf [64]byte
	size := len("{")
	for name, v := range vs {
		if !v.IsZero() {
			size += len(AppendString(buf[:0], name)) + len(v.json) + len(":,")
		}
	}
	return max(size, len("{}"))
}

// Fingerprint is the same for the same data, whatever order its keys came in.
func (vs Values) Fingerprint() [32]byte {
	var buf [512]byte
	return sha256.Sum256(vs.AppendJSON(buf[:0]))
}

// Brief gives the values on one line, with long ones cut short.
func (vs Values) Brief() string {
	const longest = 120
	var list []string
	for _, name := range slices.Sorted(maps.Keys(vs)) {
		text := vs[name].String()
		if utf8.RuneCountInString(text) > longest {
			text = fmt.Sprintf("%.*s…", longest, text)
		}
		list = append(list, name+" = "+text)
	}
	return strings.Join(list, ", ")
}
