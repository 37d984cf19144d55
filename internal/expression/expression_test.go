package expression_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/expression"
)

var languages = map[string]expression.Language{
	"none": expression.Standard, "JavaScript": expression.JavaScript, "Java": expression.Java, "Python": expression.Python,
}

const variables = `{"n": 7, "price": 100.00, "big": 9007199254740993, "s": "BC", "yes": true, "no": false, "nothing": null,
	"empty": [], "list": [1, 2, 3], "order": {"total": 1.50, "in": 1, "length": 9}, "größe": 2,
	"count": 1, "date": 1, "type": 1, "len": 1, "all": 1, "matches": 1, "let": 1, "new": 1, "is": 1, "N": 1}`

// cases holds lines of "source => result" by language. A result that starts
// with "!" is part of an error's message.
var cases = map[string]string{
	"all": `
		0.1 + 0.2 == 0.3 => true
		big => 9007199254740993
		big * big => 81129638414606699710187514626049
		big == 9007199254740992 => false
		order.total => 1.50
		price + 1 => 101.00
		price / 4 => 25.00
		price == 100 => true
		1e3 + .5 => 1000.5
		2 / 3.0 => 0.6666666666666666666666666666666667
		1 - 2 - 3 * -n => 20
		0 * -1 => 0
		n / 0 => !division by zero
		n % 0.0 => !division by zero
		1e400 * 1e400 * 1e400 => !more than 1000 digits
		s === 'BC' AND n !== 8 Or missing; => true
		n <> 7 => false
		NOT n == 8 and not not yes => true
		!no == yes => true
		no && missing => false
		yes && missing => !variable "missing" is not set
		missing != 1 => !variable "missing" is not set
		missing == null && None === missing.a.b && order.x == undefined && list[3] is None => true
		missing == nothing => !not set
		missing + 1 == null => !not set
		missing < null => !not set
		list[missing] == null => !"missing" is not set
		order.x.y => !"order.x.y" is not set
		missing.x => !"missing" is not set
		nothing == "a" => false
		nothing < 1 => !cannot order null
		count + date + type + len + all + matches + let + new + is + N + this.größe => 12
		order.in + order["length"] + list[1] + list.length + len(s) + s.length() + list.size() => 22
		2 in list && 4 not in list && "B" in s && "total" in order && n in (7, 8) => true
		list == [1.0, 2, 3] && list != [1, 2] => true
		no ? missing : n > 5 ? 'a' : 'b' => "a"
		1 if not yes else 2 if yes else 3 => 2
		if (no) { "a"; } else if (yes) {"b"} else {"c"} => "b"
		'it\'s "' + "\u00e9\n;" => "it's \"é\n;"
		s.equals("BC") && "bc".equalsIgnoreCase(s) && !n.equals("7") => true
		s.indexOf('C') + s.indexOf("x") + list.indexOf(3) => 2
		s.contains("C") && s.startsWith("B") && s.endsWith("C") && empty.isEmpty() => true
		no.compareTo(Boolean.valueOf("false")) == 0 && s.compareTo("A") > 0 => true
		java.lang.Math.abs(n.longValue() - 10L) == new Long("3") && yes.booleanValue() == Boolean.TRUE => true
		order.total.intValue() + (0.5).intValue() + n.doubleValue() / 2 => 4.5
		max(list) + Math.min(n, 2) => 5
		price.toString() => "100.00"
		"2026-01-01T12:00:00+02:00" == "2026-01-01T10:00:00Z" => true
		"2026-01-01T12:00:00+0200" < "2026-01-01T11:00:00Z" => true
		org.ow2.bonita.util.DateUtil.ISO_8601_FORMAT.parse("2008-09-25T13:14:58.000+0200") => "2008-09-25T13:14:58+02:00"
		yes < "a" => !cannot order a boolean against a string
		s.x => !a string has no member "x"
		s = "Y" => !assigns
		Condition c => !prose
		s eq 'a' => !Perl
		s =~ /a/ => !Perl
		s.search('B') => !Perl
		#action == null => !OGNL
		s == “a” => !typographic
		s == "a => !closing quote
		s == "\u0000" => !NUL
		010 => !leading zeros
		n; n => !several statements
		(n => !brackets
		n + => !ends too soon
		n + * 2 => !unexpected "*"
		n == not yes => !needs parentheses
		now() => !now() is not available
		all(list, yes) => !all() is not available
		s.equals() => !number of arguments
		java.io.File.pathSeparator == ";" => !not available
		; => !empty`,
	"none Java": `
		n == "7" => !cannot compare a number with a string
		!n => !needs a boolean
		!count => !needs a boolean
		0.3 || yes => !needs a boolean
		0 || 1 => true
		s * 2 => !a string is not a number`,
	"none Java JavaScript": `
		0 <= n <= 5 => !only in Python
		n < 8 == True => true
		n == 7 == yes => !only in Python
		-n % 2 => -1
		"B" in ("BC") => false
		s + n => "BC7"`,
	"none": `
		"1" in list => !cannot compare
		s + nothing => !cannot add`,
	"JavaScript": `
		"1" == 1 && "" == 0 && yes == 1 && s != 1 && "1" !== 1 => true
		"10" > 9 && "10" < "9" => true
		empty && 0.0 || s /* why */ // so => "BC"
		!n * 5 => 0
		"😀".length => 2
		n / 2 => 3.5`,
	"Java": `
		-n / 2 => -3
		n / 2d => 3.5
		6 / 2.0 / 2 => 1.5`,
	"Python": `
		0 <= n <= 5 => false
		1 < 2 < n == 7 => true
		9 < n < missing => false
		empty or "" or 0 or None or s => "BC"
		n == "7" => false
		yes == 1 => true
		[-n // 2, -n % 2, list[-1], len("😀")] => [-4,1,3,1]
		s + n => !cannot add`,
}

func eachCase(do func(language expression.Language, source, want string)) {
	for names, lines := range cases {
		for name, language := range languages {
			if names == "all" || slices.Contains(strings.Fields(names), name) {
				for line := range strings.SplitSeq(strings.TrimSpace(lines), "\n") {
					source, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
					do(language, source, want)
				}
			}
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func valuesOf(text string) data.Values { return must(data.ValuesOf(json.RawMessage(text))) }

func stored(e *expression.Expression) *expression.Expression {
	back := new(expression.Expression)
	return must(back, json.Unmarshal(must(json.Marshal(e)), back))
}

func expect(t *testing.T, language expression.Language, source string, values data.Values, want string) {
	t.Helper()
	var got data.Value
	e, err := expression.Compile(source, language)
	if err == nil {
		got, err = stored(e).Eval(values)
	}
	cause, refused := strings.CutPrefix(want, "!")
	if refused != (err != nil) || refused && !strings.Contains(err.Error(), cause) || !refused && got.String() != want {
		t.Errorf("%q: %.120s gave %.80s, %v; want %s", language, source, got, err, want)
	}
}

func TestEval(t *testing.T) {
	t.Parallel()
	values := valuesOf(variables)
	eachCase(func(language expression.Language, source, want string) { expect(t, language, source, values, want) })
}

func TestManual(t *testing.T) {
	t.Parallel()
	page := string(must(os.ReadFile("../../docs/expressions.md")))
	values := valuesOf(regexp.MustCompile("(?s)```json(.*?)```").FindStringSubmatch(page)[1])
	rows := regexp.MustCompile(`(?m)^\| (none|Java|JavaScript|Python) \| .(.*). \| (.*) \|$`).FindAllStringSubmatch(page, -1)
	if len(rows) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, row := range rows {
		expect(t, languages[row[1]], row[2], values, strings.Replace(strings.Trim(row[3], "`"), "error: ", "!", 1))
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	values := data.Values{
		"s":    data.Text(strings.Repeat("x", 3<<20)),
		"deep": must(data.Parse([]byte(strings.Repeat("[", 200) + strings.Repeat("]", 200)))),
	}
	for source, want := range map[string]string{
		"s + s":                               "!larger than 4 MiB",
		"[s, s]":                              "!larger than 4 MiB",
		"[deep]":                              "!deeper than 200",
		strings.Repeat("len(s) + ", 30) + "1": "!more than 64 MiB",
		strings.Repeat("1+", 6000) + "1":      "!more than 10000 parts",
		strings.Repeat(" ", 64<<10) + "1":     "!longer than 64 KiB",
		strings.Repeat("(", 201) + "1" + strings.Repeat(")", 201): "!deeper than 200",
	} {
		expect(t, expression.Standard, source, values, want)
	}
}

var types = map[string]data.Type{
	"n": {Kind: data.Integer}, "price": {Kind: data.Decimal}, "s": {Kind: data.String}, "yes": {Kind: data.Boolean},
	"list":  {Kind: data.Array, Element: &data.Type{Kind: data.Integer}},
	"order": {Kind: data.Record, Members: []data.Member{{Name: "total", Type: data.Type{Kind: data.Decimal}}}},
}

func TestCheck(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`yes < s`:            "cannot order a boolean against a string",
		`order.total == "1"`: "cannot compare a number with a string",
		`list[0] + 1 == yes`: "cannot compare a number with a boolean",
		`yes && s`:           "needs a boolean",
		`n.startsWith("a")`:  "needs two strings",
		`n.total`:            "has no member",
	} {
		if err := must(expression.Compile(source, expression.Standard)).Check(types); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
	eachCase(func(language expression.Language, source, want string) {
		if !strings.HasPrefix(want, "!") {
			if err := must(expression.Compile(source, language)).Check(types); err != nil {
				t.Errorf("%q: %s runs, but Check says %v", language, source, err)
			}
		}
	})
}

func TestJavaDividesDeclaredDecimalsExactly(t *testing.T) {
	t.Parallel()
	e := must(expression.Compile("[n / 2, price / 2, (order.total + 2) / 2, price.longValue() / 2]", expression.Java))
	if err := e.Check(types); err != nil {
		t.Fatal(err)
	}
	got := must(stored(e).Eval(valuesOf(`{"n": 7, "price": 7, "order": {"total": 7}}`)))
	if want := "[3,3.5,4.5,3]"; got.String() != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNamesAndPlainForms(t *testing.T) {
	t.Parallel()
	e := must(expression.Compile("Math.abs(b.c) > a && b.d.equals(true)", expression.Java))
	if _, plain := e.Variable(); plain || !slices.Equal(e.Names(), []string{"b", "a"}) {
		t.Errorf("plain %v, names %v", plain, e.Names())
	}
	odd := stored(expression.Variable("order id"))
	name, _ := odd.Variable()
	_, err := odd.Test(data.Values{})
	if unset, ok := errors.AsType[*expression.UnsetError](err); !ok || unset.Name != name || name != "order id" {
		t.Errorf("variable %q gave %v", name, err)
	}
	for _, v := range []data.Value{data.Null, data.Text("<a>")} {
		if got := must(stored(expression.Constant(v)).Eval(nil)); got != v {
			t.Errorf("constant %s came back as %s", v, got)
		}
	}
	if !must(expression.Constant(data.Int(1)).Test(nil)) || must(expression.Constant(data.Bool(false)).Test(nil)) {
		t.Error("1 must pass a test, and false fail it")
	}
}

func FuzzEval(f *testing.F) {
	eachCase(func(language expression.Language, source, _ string) {
		if language == expression.Python || language == expression.JavaScript {
			f.Add(source)
		}
	})
	values := valuesOf(variables)
	f.Fuzz(func(t *testing.T, source string) {
		for _, language := range languages {
			e, err := expression.Compile(source, language)
			if err != nil || e.Check(types) != nil {
				continue
			}
			if v, err := e.Eval(values); err == nil {
				if again, err := data.Parse([]byte(v.String())); again != v {
					t.Errorf("%q gave %q, which is not a stored value: %v", source, v, err)
				}
			}
		}
	})
}

func BenchmarkTest(b *testing.B) {
	e, values := must(expression.Compile(`n == 7 && s == "BC"`, expression.Standard)), valuesOf(variables)
	for b.Loop() {
		must(e.Test(values))
	}
}
