package data

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Kind is the family of a type. Its text is part of the stored format.
type Kind string

// The kinds of type. Dates and times are strings in ISO 8601.
const (
	Any      Kind = ""
	String   Kind = "string"
	Integer  Kind = "integer"
	Decimal  Kind = "decimal"
	Boolean  Kind = "boolean"
	DateTime Kind = "datetime"
	Date     Kind = "date"
	Time     Kind = "time"
	Enum     Kind = "enum"
	Record   Kind = "record"
	Array    Kind = "array"
)

// Type says which values a variable may hold. The zero Type admits all.
type Type struct {
	Kind Kind `json:"kind,omitempty"`
	// Values are the strings an Enum admits.
	Values []string `json:"values,omitempty"`
	// Members type those members of a Record that they name. A value may lack
	// some and have others.
	Members []Member `json:"members,omitempty"`
	// Element types the items of an Array; nil admits all.
	Element *Type `json:"element,omitempty"`
}

// Member is one named part of a record.
type Member struct {
	Name string `json:"name"`
	Type Type   `json:"type,omitzero"`
}

// String describes the type to a person.
func (t Type) String() string {
	switch {
	case t.Kind == Any:
		return "any"
	case t.Kind == Enum:
		return "enum(" + strings.Join(t.Values, ", ") + ")"
	case t.Kind == Array && t.Element != nil:
		return "array of " + t.Element.String()
	case t.Kind == Record && len(t.Members) > 0:
		members := make([]string, len(t.Members))
		for i, m := range t.Members {
			members[i] = m.Name + ": " + m.Type.String()
		}
		return "record{" + strings.Join(members, ", ") + "}"
	}
	return string(t.Kind)
}

// Check reports why v is not of this type. Null and unset fit every type.
func (t Type) Check(v Value) error {
	switch kind := v.Kind(); {
	case t.Kind == Any || kind == Any:
		return nil
	case t.Kind == Record && kind == Record:
		members, _ := v.Members()
		for _, m := range t.Members {
			if err := m.Type.Check(members[m.Name]); err != nil {
				return inMember(m.Name, err)
			}
		}
		return nil
	case t.Kind == Array && kind == Array && t.Element != nil:
		items, _ := v.Items()
		for i, item := range items {
			if err := t.Element.Check(item); err != nil {
				return inItem(i, err)
			}
		}
		return nil
	case t.Kind == kind:
		return nil
	case t.Kind == Integer && kind == Decimal && !strings.ContainsAny(v.json, ".eE"):
		return nil // 5.0 is refused here, since no Go integer would decode it later
	case kind == String && t.admits(unquote(v.json)):
		return nil
	case kind == String && (t.Kind == Integer || t.Kind == Decimal || t.Kind == Boolean):
		return fmt.Errorf("%w, which its quotes make text", t.mismatch(v.json))
	}
	return t.mismatch(v.json)
}

// Fit gives an Integer a whole number such as 3.00 in plain digits. Any other value stays as it is.
func (t Type) Fit(v Value) Value {
	if whole, fraction, found := strings.Cut(v.json, "."); found && t.Kind == Integer && v.Kind() == Decimal && strings.Trim(fraction, "0") == "" {
		return Value{json: whole}
	}
	return v
}

func (t Type) admits(s string) bool {
	switch t.Kind {
	case Enum:
		return slices.Contains(t.Values, s)
	case Date, DateTime:
		_, ok := Instant(s)
		return ok
	case Time:
		_, ok := Instant("2000-01-01T" + s)
		return ok
	}
	return false
}

var wanted = map[Kind]string{
	String:   "a string",
	Integer:  "an integer, in plain digits",
	Decimal:  "a decimal number such as 1234.50",
	Boolean:  "a boolean, true or false",
	DateTime: "a date and time such as 2026-01-31T14:30:00Z",
	Date:     "a date such as 2026-01-31",
	Time:     "a time such as 14:30:00",
	Record:   "a record, as a JSON object",
	Array:    "an array, as a JSON list",
}

func (t Type) mismatch(got string) error {
	want := wanted[t.Kind]
	if t.Kind == Enum {
		want = fmt.Sprintf("one of %q", t.Values)
	}
	return fmt.Errorf("want %s, got %s", want, shorten(got))
}

// Parse reads a value as a person types it or an XPDL InitialValue holds it:
// quotes are optional, and a bare null is null. Dates come out in ISO 8601, and
// one without a zone is taken as UTC.
func (t Type) Parse(text string) (Value, error) {
	if err := CheckText(text); err != nil {
		return Value{}, err
	}
	bare := strings.TrimSpace(text)
	if t.Kind == Any {
		if json.Valid([]byte(bare)) {
			return Parse([]byte(bare))
		}
		return Text(text), nil
	}
	inner, quoted, err := stripQuotes(bare)
	switch {
	case err != nil:
		return Value{}, err
	case t.Kind == Enum && slices.Contains(t.Values, inner):
		return Text(inner), nil
	case bare == "null":
		return Null, nil
	case t.Kind == String && quoted:
		return Text(inner), nil
	case t.Kind == String:
		return Text(text), nil
	case strings.EqualFold(bare, "null") || bare == "None":
		return Null, nil
	}
	v, err := t.read(strings.TrimSpace(inner))
	if err != nil {
		return Value{}, err
	}
	if v.IsZero() {
		return Value{}, t.mismatch(Text(inner).json)
	}
	if err := t.Check(v); err != nil {
		return Value{}, err
	}
	return v, nil
}

var (
	// typedNumber captures sign, whole part, fraction and exponent.
	typedNumber = regexp.MustCompile(`^(?:\+|(-))?0*(\d*)(?:(\.\d+)|\.)?([eE][+-]?\d+)?[lLdDfF]?$`)
	startsDigit = regexp.MustCompile(`^[+-]?\.?\d`)
	typedClock  = regexp.MustCompile(`^\d{1,2}:`)
	// singleQuoted finds the strings of a list or record in Python's or
	// JavaScript's spelling. JSON strings match too, so that they are skipped whole.
	singleQuoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^'\\]*'`)
)

// read returns the unset value for text that is not of the type.
func (t Type) read(s string) (Value, error) {
	switch t.Kind {
	case Boolean:
		switch strings.ToLower(s) {
		case "true", "yes", "1":
			return Bool(true), nil
		case "false", "no", "0":
			return Bool(false), nil
		}
	case Integer, Decimal:
		if m := typedNumber.FindStringSubmatch(s); m != nil && startsDigit.MatchString(s) {
			if t.Kind == Integer && (m[3] == ".0" || m[3] == ".00") { // 1.000 may mean a thousand
				m[3] = ""
			}
			return Parse([]byte(m[1] + cmp.Or(m[2], "0") + m[3] + m[4]))
		}
	case Enum:
		matches := slices.DeleteFunc(slices.Clone(t.Values), func(v string) bool { return !strings.EqualFold(v, s) })
		if len(matches) == 1 {
			return Text(matches[0]), nil
		}
	case Date, DateTime:
		at, err := ParseTime(s, time.UTC)
		if err != nil {
			return Value{}, err
		}
		if t.Kind == Date && at.Format("15:04:05.999999999") == "00:00:00" {
			return Text(at.Format(time.DateOnly)), nil
		}
		return Text(at.Format(time.RFC3339Nano)), nil
	case Time:
		unzoned := time.FixedZone("unzoned", 1)
		at, err := ParseTime("2000-01-01 "+s, unzoned)
		if err == nil && typedClock.MatchString(s) {
			if at.Location() == unzoned {
				return Text(at.Format("15:04:05.999999999")), nil
			}
			return Text(at.Format("15:04:05.999999999Z07:00")), nil
		}
	case Record, Array:
		if strings.HasPrefix(s, "[") || strings.HasPrefix(s, "{") {
			return Parse([]byte(singleQuoted.ReplaceAllStringFunc(s, func(q string) string {
				if q[0] == '"' {
					return q
				}
				return Text(q[1 : len(q)-1]).json
			})))
		}
	}
	return Value{}, nil
}

// stripQuotes opens text that is one quoted string, and returns other text as it is.
func stripQuotes(s string) (inner string, quoted bool, err error) {
	if len(s) < 2 || s[0] != s[len(s)-1] || s[0] != '"' && s[0] != '\'' {
		return s, false, nil
	}
	if json.Valid([]byte(s)) {
		return unquote(s), true, checkEscapes(s)
	}
	if inner = s[1 : len(s)-1]; !strings.Contains(inner, s[:1]) {
		return inner, true, nil
	}
	return s, false, nil
}
