package data

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
)

const replacement = string(utf8.RuneError)

var (
	errNUL      = errors.New("text holds a NUL character, which cannot be stored")
	errEncoding = errors.New("text is not valid UTF-8")
)

// CheckText refuses what PostgreSQL's text cannot hold: NUL and invalid UTF-8.
func CheckText(s string) error {
	if strings.IndexByte(s, 0) >= 0 {
		return errNUL
	}
	if !utf8.ValidString(s) {
		return errEncoding
	}
	return nil
}

// CleanText puts U+FFFD for what CheckText refuses. It is for text that must be
// recorded whatever it holds, such as a handler's error.
func CleanText(s string) string {
	if CheckText(s) == nil {
		return s
	}
	return strings.ReplaceAll(strings.ToValidUTF8(s, replacement), "\x00", replacement)
}

// AppendString appends CleanText(s) as a JSON string with the fewest escapes.
func AppendString(b []byte, s string) []byte {
	const named, letters, hex = "\"\\\b\f\n\r\t", `"\bfnrt`, "0123456789abcdef"
	s = CleanText(s)
	b = append(b, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		b = append(b, s[start:i]...)
		start = i + 1
		if n := strings.IndexByte(named, c); n >= 0 {
			b = append(b, '\\', letters[n])
		} else {
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(b, s[start:]...), '"')
}

// stringEnd returns the index after the well-formed JSON string that opens at s[i].
func stringEnd(s string, i int) int {
	for i++; s[i] != '"'; i++ {
		if s[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// unquote returns the characters of a well-formed JSON string.
func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var s string
	_ = json.Unmarshal([]byte(quoted), &s) // well formed
	return s
}

// shorten keeps a user's text from swamping a message.
func shorten(s string) string {
	const most = 80
	if utf8.RuneCountInString(s) <= most {
		return s
	}
	return fmt.Sprintf("%.*s…", most, s)
}

// checkStrings applies CheckText to the strings that encoding/json writes for v.
func checkStrings(v any) error { return checkReflected(reflect.ValueOf(v), 4*maxDepth) }

// checkReflected counts steps because a type that marshals itself may hold a cycle.
func checkReflected(v reflect.Value, steps int) error {
	if steps--; steps < 0 || !v.IsValid() {
		return nil
	}
	switch v.Kind() {
	case reflect.String:
		return CheckText(v.String())
	case reflect.Pointer, reflect.Interface:
		return checkReflected(v.Elem(), steps)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if err := checkReflected(v.Index(i), steps); err != nil {
				return inItem(i, err)
			}
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			if err := errors.Join(checkReflected(key, steps), checkReflected(item, steps)); err != nil {
				return inMember(fmt.Sprint(key), err)
			}
		}
	case reflect.Struct:
		for field, item := range v.Fields() {
			tag := field.Tag.Get("json")
			if tag == "-" || !field.IsExported() && !field.Anonymous {
				continue
			}
			if err := checkReflected(item, steps); err != nil {
				name, _, _ := strings.Cut(tag, ",")
				return inMember(cmp.Or(name, field.Name), err)
			}
		}
	}
	return nil
}
