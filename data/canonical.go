package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The limits on numbers admit every float64 and lie well inside PostgreSQL's numeric.
const (
	maxDepth    = 200
	maxDigits   = 1000
	maxExponent = 400
)

// canonical checks JSON text and respells it as a Value holds it.
func canonical(text []byte, depth int) (Value, error) {
	if !json.Valid(text) {
		return Value{}, fmt.Errorf("not JSON: %w", json.Unmarshal(text, new(json.RawMessage)))
	}
	r := rewriter{in: string(text), out: make([]byte, 0, len(text))}
	if err := r.value(depth); err != nil {
		return Value{}, err
	}
	if string(r.out) == r.in {
		return Value{r.in}, nil
	}
	return Value{string(r.out)}, nil
}

// rewriter copies JSON that is known to be well formed.
type rewriter struct {
	in  string
	at  int
	out []byte
}

// next skips to the next value or closing bracket and returns its first byte.
func (r *rewriter) next() byte {
	for c := r.in[r.at]; c <= ' ' || c == ',' || c == ':'; c = r.in[r.at] {
		r.at++
	}
	return r.in[r.at]
}

func (r *rewriter) value(depth int) error {
	first := r.next()
	switch {
	case first == '"':
		_, err := r.string()
		return err
	case first != '[' && first != '{':
		word := r.in[r.at:]
		if end := strings.IndexAny(word, ",]} \t\r\n"); end >= 0 {
			word = word[:end]
		}
		r.at += len(word)
		r.out = append(r.out, word...)
		if first > '9' {
			return nil
		}
		return checkNumber(word)
	case depth == 0:
		return fmt.Errorf("nesting is deeper than %d levels", maxDepth)
	}
	r.at++
	r.out = append(r.out, first)
	contents := r.items
	if first == '{' {
		contents = r.members
	}
	if err := contents(depth - 1); err != nil {
		return err
	}
	r.out = append(r.out, r.in[r.at])
	r.at++
	return nil
}

func (r *rewriter) items(depth int) error {
	for i := 0; r.next() != ']'; i++ {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		if err := r.value(depth); err != nil {
			return inItem(i, err)
		}
	}
	return nil
}

func (r *rewriter) members(depth int) error {
	type member struct {
		name     string
		from, to int // in the output, counted from start
	}
	members, start := make([]member, 0, 16), len(r.out)
	for r.next() != '}' {
		if len(members) > 0 {
			r.out = append(r.out, ',')
		}
		from := len(r.out) - start
		name, err := r.string()
		if err != nil {
			return fmt.Errorf("the name %q: %w", shorten(name), err)
		}
		r.out = append(r.out, ':')
		if err := r.value(depth); err != nil {
			return inMember(name, err)
		}
		members = append(members, member{name, from, len(r.out) - start})
	}
	byName := func(a, b member) int { return strings.Compare(a.name, b.name) }
	if !slices.IsSortedFunc(members, byName) {
		slices.SortFunc(members, byName)
		written := bytes.Clone(r.out[start:])
		r.out = r.out[:start]
		for _, m := range members {
			r.out = append(append(r.out, written[m.from:m.to]...), ',')
		}
		r.out = r.out[:len(r.out)-1]
	}
	for i := 1; i < len(members); i++ {
		if members[i].name == members[i-1].name {
			return inMember(members[i].name, errors.New("duplicate key"))
		}
	}
	return nil
}

// string copies one string and returns its characters.
func (r *rewriter) string() (string, error) {
	quoted := r.in[r.at:stringEnd(r.in, r.at)]
	r.at += len(quoted)
	if !utf8.ValidString(quoted) {
		return quoted[1 : len(quoted)-1], errEncoding
	}
	s := unquote(quoted)
	if len(s)+2 == len(quoted) {
		r.out = append(r.out, quoted...)
		return s, nil
	}
	r.out = AppendString(r.out, s)
	return s, checkEscapes(quoted)
}

func checkEscapes(quoted string) error {
	unit := func(i int) rune {
		if !strings.HasPrefix(quoted[i:], `\u`) {
			return -1
		}
		n, _ := strconv.ParseUint(quoted[i+2:i+6], 16, 16) // well formed
		return rune(n)
	}
	for i := 0; i < len(quoted); i++ {
		if quoted[i] != '\\' {
			continue
		}
		switch c := unit(i); {
		case c == 0:
			return errNUL
		case utf16.IsSurrogate(c):
			if utf16.DecodeRune(c, unit(i+6)) == utf8.RuneError {
				return fmt.Errorf("text holds the lone surrogate %s", quoted[i:i+6])
			}
			i += 6
		}
		i++
	}
	return nil
}

func checkNumber(number string) error {
	digits := strings.TrimPrefix(number, "-")
	if e := strings.IndexAny(digits, "eE"); e >= 0 {
		if n, err := strconv.Atoi(digits[e+1:]); err != nil || n > maxExponent || n < -maxExponent {
			return fmt.Errorf("the number %s has an exponent beyond ±%d", shorten(number), maxExponent)
		}
		digits = digits[:e]
	}
	if len(digits)-strings.Count(digits, ".") > maxDigits {
		return fmt.Errorf("the number %s has more than %d digits", shorten(number), maxDigits)
	}
	return nil
}
