package expression

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/cockroachdb/apd/v3"

	"github.com/wfmc-go/engine/data"
)

// function takes between least and most values. A method's receiver is the first.
type function struct {
	least, most int
	run         func(m *machine, values []data.Value) (data.Value, error)
}

var (
	toInteger = function{1, 1, integer}
	toNumber  = numeric((*machine).convert, (*apd.Decimal).Set)
	toDouble  = function{1, 1, double}
	toBoolean = function{1, 1, boolean}
	toString  = function{1, 1, func(m *machine, v []data.Value) (data.Value, error) { return data.Text(m.display(v[0])), nil }}
	absolute  = numeric((*machine).number, (*apd.Decimal).Abs)
	size      = function{1, 1, length}

	signs = map[string]function{
		"-": numeric((*machine).number, (*apd.Decimal).Neg),
		"+": numeric((*machine).number, (*apd.Decimal).Set),
	}
)

var functions = map[string]function{
	"len": size,
	"abs": absolute, "Math.abs": absolute,
	"min": extreme(-1), "Math.min": extreme(-1),
	"max": extreme(+1), "Math.max": extreme(+1),
	"int": toInteger, "parseInt": toInteger,
	"Integer": toInteger, "Integer.valueOf": toInteger, "Integer.parseInt": toInteger,
	"Long": toInteger, "Long.valueOf": toInteger, "Long.parseLong": toInteger,
	"Short": toInteger, "Short.valueOf": toInteger, "BigInteger": toInteger, "BigInteger.valueOf": toInteger,
	"Number": toNumber, "parseFloat": toNumber, "float": toDouble,
	"Double": toDouble, "Double.valueOf": toDouble, "Double.parseDouble": toDouble,
	"Float": toDouble, "Float.valueOf": toDouble, "Float.parseFloat": toDouble,
	"BigDecimal": toNumber, "BigDecimal.valueOf": toNumber,
	"str": toString, "String": toString, "String.valueOf": toString,
	"Boolean.valueOf": toBoolean, "Boolean.parseBoolean": toBoolean,
	"Boolean": {1, 1, func(m *machine, v []data.Value) (data.Value, error) {
		if m.language == JavaScript {
			return data.Bool(m.truthy(v[0])), nil
		}
		return boolean(m, v)
	}},
	// Bonita's spelling of a date in a condition.
	"org.ow2.bonita.util.DateUtil.ISO_8601_FORMAT.parse": {1, 1, func(m *machine, v []data.Value) (data.Value, error) {
		return data.Type{Kind: data.DateTime}.Parse(m.display(v[0]))
	}},
	"bool": {1, 1, func(m *machine, v []data.Value) (data.Value, error) { return data.Bool(m.truthy(v[0])), nil }},
}

var methods = map[string]function{
	"length": size, "size": size,
	"intValue": toInteger, "longValue": toInteger, "shortValue": toInteger,
	"doubleValue": toDouble, "floatValue": toDouble,
	"booleanValue": toBoolean, "toString": toString, "abs": absolute,
	"equals": predicate((*machine).same), "contains": predicate((*machine).contains), "includes": predicate((*machine).contains),
	"equalsIgnoreCase": textTest(strings.EqualFold),
	"startsWith":       textTest(strings.HasPrefix), "startswith": textTest(strings.HasPrefix),
	"endsWith": textTest(strings.HasSuffix), "endswith": textTest(strings.HasSuffix),
	"toLowerCase": textChange(strings.ToLower), "lower": textChange(strings.ToLower),
	"toUpperCase": textChange(strings.ToUpper), "upper": textChange(strings.ToUpper),
	"trim": textChange(strings.TrimSpace), "strip": textChange(strings.TrimSpace),
	"isEmpty": {1, 1, func(m *machine, v []data.Value) (data.Value, error) {
		n, err := length(m, v)
		return data.Bool(n == data.Int(0)), err
	}},
	"indexOf": {2, 2, func(m *machine, v []data.Value) (data.Value, error) {
		at, err := m.index(v[0], v[1])
		return data.Int(int64(at)), err
	}},
	"compareTo": {2, 2, func(m *machine, v []data.Value) (data.Value, error) {
		if v[0].Kind() == data.Boolean && v[1].Kind() == data.Boolean {
			return data.Int(int64(strings.Compare(v[0].String(), v[1].String()))), nil // false before true
		}
		order, err := m.order(v[0], v[1])
		return data.Int(int64(order)), err
	}},
}

func predicate(holds func(m *machine, a, b data.Value) (bool, error)) function {
	return function{2, 2, func(m *machine, v []data.Value) (data.Value, error) {
		result, err := holds(m, v[0], v[1])
		return data.Bool(result), err
	}}
}

func textTest(holds func(s, t string) bool) function {
	return predicate(func(_ *machine, a, b data.Value) (bool, error) {
		if a.Kind() != data.String || b.Kind() != data.String {
			return false, mismatch("needs two strings, not %s and %s", a, b)
		}
		s, _ := a.Text()
		t, _ := b.Text()
		return holds(s, t), nil
	})
}

func textChange(change func(string) string) function {
	return function{1, 1, func(_ *machine, v []data.Value) (data.Value, error) {
		s, ok := v[0].Text()
		if !ok {
			return v[0], mismatch("needs a string, not %s", v[0])
		}
		return data.Text(change(s)), nil
	}}
}

func numeric(read func(*machine, data.Value) (*apd.Decimal, error), set func(d, x *apd.Decimal) *apd.Decimal) function {
	return function{1, 1, func(m *machine, v []data.Value) (data.Value, error) {
		d, err := read(m, v[0])
		if err != nil {
			return v[0], err
		}
		return fromDecimal(set(d, d))
	}}
}

// extreme picks the least or greatest of its values, or of the items of one list.
func extreme(sign int) function {
	return function{1, maxNodes, func(m *machine, v []data.Value) (data.Value, error) {
		if items, ok := v[0].Items(); ok && len(v) == 1 {
			v = items
		}
		if len(v) == 0 {
			return data.Value{}, errors.New("the list is empty")
		}
		best := v[0]
		for _, candidate := range v[1:] {
			order, err := m.order(candidate, best)
			if err = cmp.Or(err, m.charge(best)); err != nil {
				return best, err
			}
			if order == sign {
				best = candidate
			}
		}
		return best, nil
	}}
}

func integer(m *machine, v []data.Value) (data.Value, error) {
	d, err := m.convert(v[0])
	if err != nil {
		return v[0], err
	}
	var whole apd.Decimal
	d.Modf(&whole, nil)
	return fromDecimal(&whole)
}

func double(m *machine, v []data.Value) (data.Value, error) {
	d, err := m.convert(v[0])
	if err != nil {
		return v[0], err
	}
	return fromFraction(d)
}

func boolean(_ *machine, v []data.Value) (data.Value, error) {
	if s, ok := v[0].Text(); ok {
		return data.Bool(strings.EqualFold(s, "true")), nil
	}
	if v[0].Kind() != data.Boolean {
		return v[0], mismatch("%s is not a boolean", v[0])
	}
	return v[0], nil
}

func length(m *machine, v []data.Value) (data.Value, error) {
	if s, ok := v[0].Text(); ok {
		return data.Int(int64(m.characters(s))), nil
	}
	if !isComposite(v[0]) {
		return v[0], mismatch("%s has no length", v[0])
	}
	items, _ := v[0].Items()
	members, _ := v[0].Members()
	return data.Int(int64(len(items) + len(members))), nil
}

// makeList parses what it builds, or a loop in a process could nest a list
// deeper than it can be read back.
func makeList(_ *machine, items []data.Value) (data.Value, error) {
	list := data.List(items)
	if len(list.String()) > data.MaxSize {
		return list, errTooLarge
	}
	if slices.ContainsFunc(items, isComposite) {
		return data.Parse([]byte(list.String()))
	}
	return list, nil
}

// characters counts as the language does: Java and JavaScript in UTF-16 units.
func (m *machine) characters(s string) (n int) {
	for _, r := range s {
		if n++; utf16.RuneLen(r) == 2 && (m.language == Java || m.language == JavaScript) {
			n++
		}
	}
	return n
}

var pythonWords = map[string]string{"true": "True", "false": "False", "null": "None"}

// display is a value as it reads inside a string.
func (m *machine) display(v data.Value) string {
	if s, ok := v.Text(); ok {
		return s
	}
	if m.language == Python {
		return cmp.Or(pythonWords[v.String()], v.String())
	}
	return v.String()
}
