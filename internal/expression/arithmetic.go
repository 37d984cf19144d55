package expression

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/wfmc-go/engine/data"
)

// quotientDigits is what a quotient that never ends is rounded to, as in decimal128.
const quotientDigits = 34

// exact has more digits than any result of two stored numbers needs, so it never
// rounds. A result too long to store is refused by data.Parse.
var exact = apd.BaseContext.WithPrecision(4000)

// decimal reads a value that is known to be a number.
func decimal(v data.Value) *apd.Decimal {
	d, _, _ := apd.NewFromString(v.String()) // data bounds the digits and exponent
	return d
}

// isInteger goes by spelling, as Java does: 7.0 is not an integer.
func isInteger(v data.Value) bool { return !strings.ContainsAny(v.String(), ".eE") }

func fromDecimal(d *apd.Decimal) (data.Value, error) {
	if d.IsZero() {
		d.Negative, d.Exponent = false, min(d.Exponent, 0)
	}
	return data.Parse(d.Append(nil, 'f'))
}

// fromFraction spells a whole number with a fraction, so that Java's division
// does not take it for an integer.
func fromFraction(d *apd.Decimal) (data.Value, error) {
	if d.Exponent >= 0 {
		if _, err := exact.Quantize(d, d, -1); err != nil {
			return data.Value{}, err
		}
	}
	return fromDecimal(d)
}

// number reads an operand, with the coercions that the language defines.
func (m *machine) number(v data.Value) (*apd.Decimal, error) {
	kind := v.Kind()
	if kind == data.Decimal || kind == data.Boolean && m.loose() || kind == data.String && m.language == JavaScript {
		return m.convert(v)
	}
	return nil, mismatch("%s is not a number", v)
}

func (m *machine) numbers(a, b data.Value) (x, y *apd.Decimal, err error) {
	if x, err = m.number(a); err == nil {
		y, err = m.number(b)
	}
	return x, y, err
}

// convert reads a value that the source asks to have as a number.
func (m *machine) convert(v data.Value) (*apd.Decimal, error) {
	switch v.Kind() {
	case data.Decimal:
		return decimal(v), nil
	case data.Boolean:
		if m.truthy(v) {
			return apd.New(1, 0), nil
		}
		return new(apd.Decimal), nil
	case data.String:
		s, _ := v.Text()
		if s = strings.TrimSpace(s); s == "" && m.language == JavaScript {
			return new(apd.Decimal), nil
		}
		// Type.Parse also takes quotes and Java's suffixes, which these languages do not.
		if len(s) <= int(exact.Precision) && strings.Trim(s, "+-.0123456789eE") == "" {
			if n, err := (data.Type{Kind: data.Decimal}).Parse(s); err == nil && !n.IsNull() {
				return decimal(n), nil
			}
		}
		return nil, fmt.Errorf("the string %.40q is not a number", s)
	}
	return nil, mismatch("%s is not a number", v)
}

func (m *machine) calculate(n *node, a, b data.Value) (data.Value, error) {
	if n.name == "+" && (a.Kind() == data.String || b.Kind() == data.String || a.Kind() == data.Array) {
		return m.join(a, b)
	}
	x, y, err := m.numbers(a, b)
	if err != nil {
		return data.Value{}, fmt.Errorf("%s: %w", n.name, err)
	}
	if y.IsZero() && (n.name[0] == '/' || n.name == "%") {
		return data.Value{}, errors.New("division by zero")
	}
	whole := isInteger(a) && isInteger(b) && !n.fractional.Load()
	var d apd.Decimal
	switch {
	case n.name == "+":
		_, err = exact.Add(&d, x, y)
	case n.name == "-":
		_, err = exact.Sub(&d, x, y)
	case n.name == "*":
		_, err = exact.Mul(&d, x, y)
	case n.name == "%":
		err = m.remainder(&d, x, y)
	case n.name == "//":
		err = m.remainder(&d, x, y)
		_, errSub := exact.Sub(&d, x, &d)
		_, errQuo := exact.QuoInteger(&d, &d, y)
		err = errors.Join(err, errSub, errQuo)
	case m.language == Java && whole:
		_, err = exact.QuoInteger(&d, x, y)
	default:
		err = divide(&d, x, y)
	}
	if err != nil {
		return data.Value{}, fmt.Errorf("%s: %w", n.name, err)
	}
	if m.language == Java && !whole {
		return fromFraction(&d)
	}
	return fromDecimal(&d)
}

// remainder has the sign of the divisor in Python, and of the dividend elsewhere.
func (m *machine) remainder(d, x, y *apd.Decimal) error {
	_, err := exact.Rem(d, x, y)
	if err == nil && m.language == Python && !d.IsZero() && d.Negative != y.Negative {
		_, err = exact.Add(d, d, y)
	}
	return err
}

// divide keeps the dividend's places where it can: 100.00 / 4 is 25.00.
func divide(d, x, y *apd.Decimal) error {
	// A quotient that ends needs under four more digits for each of the divisor's.
	context := exact.WithPrecision(uint32(max(quotientDigits, x.NumDigits()+4*y.NumDigits())))
	context.Rounding = apd.RoundHalfEven
	outcome, err := context.Quo(d, x, y)
	if err == nil && outcome.Inexact() {
		context.Precision = uint32(max(quotientDigits, x.NumDigits()))
		_, err = context.Quo(d, x, y)
	}
	if err != nil {
		return err
	}
	d.Reduce(d)
	if places := x.Exponent - y.Exponent; places < d.Exponent {
		_, err = exact.Quantize(d, d, places)
	}
	return err
}

// join is + on strings and on lists.
func (m *machine) join(a, b data.Value) (data.Value, error) {
	if len(a.String())+len(b.String()) > data.MaxSize {
		return data.Value{}, errTooLarge
	}
	if a.Kind() == data.Array && b.Kind() == data.Array && m.language != JavaScript {
		first, _ := a.Items()
		second, _ := b.Items()
		return data.List(append(first, second...)), nil
	}
	if isComposite(a) || isComposite(b) ||
		m.language == Python && a.Kind() != b.Kind() ||
		m.language == Standard && (a.IsNull() || b.IsNull()) {
		return data.Value{}, mismatch("cannot add %s and %s", a, b)
	}
	return data.Text(m.display(a) + m.display(b)), nil
}

var errTooLarge = fmt.Errorf("the result is larger than %d MiB", data.MaxSize>>20)
