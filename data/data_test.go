package data_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wfmc-go/engine/data"
)

// expect takes a want that starts with "!" as part of an error's message.
func expect(t *testing.T, input any, got string, err error, want string) {
	t.Helper()
	if cause, refused := strings.CutPrefix(want, "!"); refused {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80v: got %.80s, %v; want an error with %q", input, got, err, cause)
		}
	} else if err != nil || got != want {
		t.Errorf("%.80v: got %.80s, %v; want %.80s", input, got, err, want)
	}
}

func parse(t *testing.T, text string) data.Value {
	t.Helper()
	v, err := data.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestParse(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		` { "b" : [ 1 , {"z":null,"y":{}} ] , "a" : true } `: `{"a":true,"b":[1,{"y":{},"z":null}]}`,
		`[9007199254740993, 100.00, -1E+400]`:                `[9007199254740993,100.00,-1E+400]`,
		`"\u003c\/\u2028\u000A\u001F\ud83d\ude00"`:           "\"</\u2028\\n\\u001f😀\"",
		`"\\u0000\ufffd"`:          "\"\\\\u0000\ufffd\"",
		nested(200):                nested(200),
		nested(201):                "!deeper than 200",
		`{"a":[0,{"b":"\u0000"}]}`: `!field "a[1].b": text holds a NUL`,
		`{"\u0000":1}`:             "!NUL",
		`"\ud83d"`:                 "!lone surrogate",
		`"\ude00\ud83d"`:           "!lone surrogate",
		"{\"a\":\"\xff\"}":         `!field "a": text is not valid UTF-8`,
		`{"a":1,"b":2,"\u0061":3}`: `!field "a": duplicate key`,
		`{"n":1e401}`:              `!field "n": the number 1e401 has an exponent`,
		strings.Repeat("9", 1001):  "!more than 1000 digits",
		`1 2`:                      "!not JSON",
		``:                         "!not JSON",
	} {
		v, err := data.Parse([]byte(text))
		expect(t, text, v.String(), err, want)
		if err != nil {
			continue
		}
		var back data.Value
		if encoded, err := json.Marshal(v); err != nil || json.Unmarshal(encoded, &back) != nil || back != v {
			t.Errorf("%s came back from encoding/json as %s, %v", v, back, err)
		}
	}
}

func TestOf(t *testing.T) {
	t.Parallel()
	type line struct {
		Note   string `json:"note"`
		Hidden string `json:"-"`
	}
	for _, c := range []struct {
		in   any
		want string
	}{
		{nil, "null"},
		{uint64(1<<64 - 1), "18446744073709551615"},
		{line{"<\ufffd>", "\xff"}, "{\"note\":\"<\ufffd>\"}"},
		{[]any{json.RawMessage(`"\ufffd"`)}, "[\"\ufffd\"]"},
		{map[string]any{"lines": []*line{{Note: "\xff"}}}, `!field "lines[0].note": text is not valid UTF-8`},
		{map[string]int{"\xff": 1}, "!UTF-8"},
		{"a\x00", "!NUL"},
		{line{Note: "\x00"}, `!field "note": text holds a NUL`},
		{make(chan int), "!not JSON"},
	} {
		v, err := data.Of(c.in)
		expect(t, c.in, v.String(), err, c.want)
	}
}

func TestParts(t *testing.T) {
	t.Parallel()
	want := []data.Value{data.Text("a,\"]\x00\xff"), data.Int(-1), data.Bool(true), parse(t, `{"a\",":[1,2],"b":3}`)}
	if items, ok := parse(t, data.List(want).String()).Items(); !ok || !reflect.DeepEqual(items, want) {
		t.Errorf("items are %v, want %v", items, want)
	}
	expect(t, "member", want[3].Member(`a",`).String(), nil, "[1,2]")
	if _, ok := want[3].Items(); ok || !want[3].Member("a").IsZero() {
		t.Error("a record has parts that it was not given")
	}
}

func TestValues(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		in   any
		want string
	}{
		{nil, "{}"},
		{struct{}{}, "{}"},
		{map[string]any(nil), "{}"},
		{struct{ B, A int }{1, 2}, `{"A":2,"B":1}`},
		{data.Values{"unset": {}, "a\n": data.Null}, `{"a\n":null}`},
		{json.RawMessage(`{"a":` + nested(200) + `}`), `{"a":` + nested(200) + `}`},
		{data.Values{"\x00": data.Null}, "!NUL"},
		{json.RawMessage(`{"a":1,"a":1}`), "!duplicate"},
		{[]int{1}, "!want an object"},
	} {
		vs, err := data.ValuesOf(c.in)
		text := vs.AppendJSON(nil)
		expect(t, c.in, string(text), err, c.want)
		if vs.Size() != len(text) {
			t.Errorf("size of %s is %d", text, vs.Size())
		}
	}

	a := data.Values{"x": parse(t, `[{"p":1,"q":9007199254740993}]`)}
	b := data.Values{"x": parse(t, `[{"q":9007199254740993,"p":1}]`)}
	c := data.Values{"x": parse(t, `[{"q":9007199254740992,"p":1}]`)}
	if a.Fingerprint() != b.Fingerprint() || a.Fingerprint() == c.Fingerprint() {
		t.Error("a fingerprint must follow content alone")
	}
	var into struct{ X []map[string]any }
	if err := a.Decode(&into); err != nil || into.X[0]["q"] != json.Number("9007199254740993") {
		t.Errorf("decoded %v, %v", into, err)
	}
}

func TestTypeParse(t *testing.T) {
	t.Parallel()
	for kind, cases := range map[data.Kind]map[string]string{
		data.Any:     {`{"a": 1}`: `{"a":1}`, `hello`: `"hello"`, `007`: `"007"`, `"\u0000"`: "!NUL"},
		data.String:  {`a b`: `"a b"`, `'a'`: `"a"`, `""`: `""`, ``: `""`, `12`: `"12"`, `null`: `null`, `"null"`: `"null"`, `'a' or 'b'`: `"'a' or 'b'"`, "\xff": "!UTF-8"},
		data.Integer: {` +007 `: `7`, `0`: `0`, `"-5"`: `-5`, `10L`: `10`, `5.0`: `5`, `1.000`: "!integer", `5.5`: "!integer", ``: "!integer", `-`: "!integer"},
		data.Decimal: {`100.00`: `100.00`, `.5`: `0.5`, `1e3`: `1e3`, `1,5`: "!decimal", `NaN`: "!decimal"},
		data.Boolean: {`TRUE`: `true`, `False`: `false`, `NULL`: `null`, `maybe`: "!boolean"},
		data.DateTime: {
			`2008/07/31/14/00/00`: `"2008-07-31T14:00:00Z"`, `2008-09-24T10:01:34.500+0000`: `"2008-09-24T10:01:34.5Z"`,
			`2026-1-2 3:04 -05:30`: `"2026-01-02T03:04:00-05:30"`, `2026-01-02`: `"2026-01-02T00:00:00Z"`,
			`01/02/2026`: "!ambiguous", `2026-02-30`: "!does not exist", `soon`: "!not a date",
		},
		data.Date:  {`2026/1/2`: `"2026-01-02"`},
		data.Time:  {`9:30`: `"09:30:00"`, `09:30:00+0200`: `"09:30:00+02:00"`, `25:00`: "!a time"},
		data.Enum:  {`open`: `"open"`, `'OPEN'`: `"open"`, `shut`: `!one of ["open"]`},
		data.Array: {`['P2', "it's"]`: `["P2","it's"]`, `{}`: "!an array"},
	} {
		for text, want := range cases {
			v, err := data.Type{Kind: kind, Values: []string{"open"}}.Parse(text)
			expect(t, string(kind)+" "+text, v.String(), err, want)
		}
	}
}

func TestTypeCheck(t *testing.T) {
	t.Parallel()
	order := data.Type{Kind: data.Record, Members: []data.Member{
		{Name: "counts", Type: data.Type{Kind: data.Array, Element: &data.Type{Kind: data.Integer}}},
		{Name: "due", Type: data.Type{Kind: data.DateTime}},
	}}
	expect(t, "String", order.String(), nil, "record{counts: array of integer, due: datetime}")
	for text, want := range map[string]string{
		`null`: "",
		`{"counts":[1,null],"due":"2026-01-02T03:04:05Z","other":1}`: "",
		`{"counts":[1,"2"]}`:   `!field "counts[1]": want an integer`,
		`{"counts":[1.5]}`:     `!want an integer`,
		`{"due":"01/02/2026"}`: `!field "due": want a date and time`,
		`[]`:                   "!want a record",
	} {
		expect(t, text, "", order.Check(parse(t, text)), want)
	}
}

func TestParseTimeUsesZoneOnlyWithoutOffset(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{"2026-01-02 12:00": "11:00:00", "2026-01-02T12:00Z": "12:00:00"} {
		at, err := data.ParseTime(text, time.FixedZone("east", 3600))
		expect(t, text, at.UTC().Format(time.TimeOnly), err, want)
	}
}
