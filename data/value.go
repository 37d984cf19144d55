// Package data owns the values that a process carries and the types that
// constrain them.
//
// A Value is JSON that PostgreSQL can store, checked once where it enters.
// Callers build values with the constructors here and may then copy, compare
// and store them with no further check. Holding a process's data within
// MaxSize is the caller's duty.
package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// MaxSize is the most data one process may hold, in bytes of JSON.
const MaxSize = 4 << 20

// Value is immutable JSON in one canonical spelling: compact, with members
// sorted by name and the fewest escapes. Numbers keep the digits they came
// with, so == tells 1.0 from 1. The zero Value is unset, which is not null.
type Value struct{ json string }

// Null is JSON's null.
var Null = Value{"null"}

// Parse reads one JSON value. It refuses what PostgreSQL cannot store or would
// silently change, and names the field at fault.
func Parse(text []byte) (Value, error) { return canonical(text, maxDepth) }

// Of converts a Go value as encoding/json does, with the checks of Parse.
func Of(v any) (Value, error) { return of(v, maxDepth) }

func of(v any, depth int) (Value, error) {
	switch v := v.(type) {
	case Value:
		return v, nil
	case bool:
		return Bool(v), nil
	case int:
		return Int(int64(v)), nil
	case int64:
		return Int(v), nil
	case string:
		if err := CheckText(v); err != nil {
			return Value{}, err
		}
		return Text(v), nil
	}
	text, err := json.Marshal(v)
	if err != nil {
		return Value{}, fmt.Errorf("not JSON: %w", err)
	}
	// encoding/json puts U+FFFD for invalid UTF-8, so only then is v searched.
	if bytes.Contains(text, []byte(`\ufffd`)) || bytes.Contains(text, []byte(replacement)) {
		if err := checkStrings(v); err != nil {
			return Value{}, err
		}
	}
	return canonical(text, depth)
}

// Text returns s as a string value, with U+FFFD for what cannot be stored.
func Text(s string) Value {
	var buf [64]byte
	return Value{string(AppendString(buf[:0], s))}
}

// Int returns n as a number.
func Int(n int64) Value { return Value{strconv.FormatInt(n, 10)} }

// Bool returns b as a boolean.
func Bool(b bool) Value { return Value{strconv.FormatBool(b)} }

// List returns a list of the items, with null for an unset one.
func List(items []Value) Value {
	b := append(make([]byte, 0, 128), '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, item.orNull().json...)
	}
	return Value{string(append(b, ']'))}
}

// IsZero reports whether v is unset.
func (v Value) IsZero() bool { return v.json == "" }

// IsNull reports whether v is JSON's null.
func (v Value) IsNull() bool { return v == Null }

// String returns the JSON text, which is empty for an unset value.
func (v Value) String() string { return v.json }

// Kind returns the shape of the JSON: String, Decimal for every number,
// Boolean, Record or Array, and Any for null or unset.
func (v Value) Kind() Kind {
	switch v.orNull().json[0] {
	case 'n':
		return Any
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case '{':
		return Record
	case '[':
		return Array
	}
	return Decimal
}

// Text returns the characters of a string value.
func (v Value) Text() (string, bool) {
	if v.Kind() != String {
		return "", false
	}
	return unquote(v.json), true
}

// Items returns the items of a list.
func (v Value) Items() ([]Value, bool) {
	if v.Kind() != Array {
		return nil, false
	}
	var items []Value
	for item := range v.parts() {
		items = append(items, Value{item})
	}
	return items, true
}

// Members returns the members of a record.
func (v Value) Members() (Values, bool) {
	if v.Kind() != Record {
		return nil, false
	}
	var members Values
	for part := range v.parts() {
		if members == nil {
			members = Values{}
		}
		end := stringEnd(part, 0)
		members[unquote(part[:end])] = Value{part[end+1:]}
	}
	return members, true
}

// Member returns one member of a record, and is unset if there is none.
func (v Value) Member(name string) Value {
	if v.Kind() == Record {
		for part := range v.parts() {
			if end := stringEnd(part, 0); unquote(part[:end]) == name {
				return Value{part[end+1:]}
			}
		}
	}
	return Value{}
}

// Decode stores v in into as json.Unmarshal does, except that a number stored
// in an `any` is a json.Number. An unset value decodes as null.
func (v Value) Decode(into any) error {
	decoder := json.NewDecoder(strings.NewReader(v.orNull().json))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// MarshalJSON writes null for an unset value; tag a field omitzero to keep it unset.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v.orNull().json), nil }

// UnmarshalJSON applies the checks of Parse.
func (v *Value) UnmarshalJSON(text []byte) error {
	parsed, err := Parse(text)
	if err == nil {
		*v = parsed
	}
	return err
}

func (v Value) orNull() Value {
	if v.IsZero() {
		return Null
	}
	return v
}

// parts yields the text between the outermost commas of a list or record.
func (v Value) parts() iter.Seq[string] {
	return func(yield func(string) bool) {
		s, start, depth := v.json[1:len(v.json)-1], 0, 0
		for i := 0; i < len(s); i++ {
			switch s[i] {
			case '"':
				i = stringEnd(s, i) - 1
			case '[', '{':
				depth++
			case ']', '}':
				depth--
			case ',':
				if depth == 0 {
					if !yield(s[start:i]) {
						return
					}
					start = i + 1
				}
			}
		}
		if s != "" {
			yield(s[start:])
		}
	}
}

// fieldError is a fault somewhere inside a value.
type fieldError struct {
	path  string
	cause error
}

func (e *fieldError) Error() string {
	return fmt.Sprintf("field %q: %v", shorten(strings.TrimPrefix(e.path, ".")), e.cause)
}

func (e *fieldError) Unwrap() error { return e.cause }

func inMember(name string, err error) error { return within("."+name, err) }

func inItem(i int, err error) error { return within("["+strconv.Itoa(i)+"]", err) }

// within builds the path as an error unwinds, so that good data pays nothing for it.
func within(step string, err error) error {
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{step + inner.path, inner.cause}
	}
	return &fieldError{step, err}
}
