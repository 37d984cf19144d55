package expression

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/wfmc-go/engine/data"
)

// skeleton is source respelled so that expr's parser finds the structure that
// the source's language gives it:
//
//   - Each name and literal is a0, a1 and so on. No name can clash with expr's
//     keywords, and no number passes through a float.
//   - Each comparison is "..", which expr binds tighter than "==" and does not
//     rewrite when chained. The word not is "N ==", which puts it between the
//     comparisons and "&&".
//   - "!" is "-", which binds tighter than any arithmetic.
//   - Parentheses are a call of G, so that they survive in the tree.
//   - Python's "x if c else y" is "x ? W(c) : y".
type skeleton struct {
	text  strings.Builder
	atoms map[string]atom
	// written holds the source's token for each offset in text.
	written map[int]string
}

// atom is a name or, if it has a value, a literal.
type atom struct {
	name  string
	value data.Value
}

const (
	namePattern   = `[\pL_$][\pL\pM\pN_$]*`
	numberPattern = `(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?[\pL\d_]*`
	stringPattern = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`
	tokenPattern  = namePattern + `|` + numberPattern + `|` + stringPattern +
		`|[=!]==?|<>|[<>]=|&&|\|\||[=!]~|->|\+\+|--|\*\*|//|\?\?|[^\s\pZ]`
)

var (
	plainTokens     = regexp.MustCompile(`(?s)` + tokenPattern)
	commentedTokens = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|` + tokenPattern)
	isName          = regexp.MustCompile(`^` + namePattern).MatchString
	isNumber        = regexp.MustCompile(`^\.?\d`).MatchString
	escapes         = regexp.MustCompile(`(?s)\\.|["\x00-\x1f]`)

	operators = map[string]string{
		"==": "..", "!=": "..", "===": "..", "!==": "..", "<>": "..",
		"<": "..", "<=": "..", ">": "..", ">=": "..", "in": "..", "is": "..",
		"&&": "&&", "and": "&&", "||": "||", "or": "||",
		"+": "+", "-": "-", "*": "*", "/": "/", "%": "%", "?": "?", ":": ":", ",": ",", ".": ".",
	}
	literals = map[string]data.Value{
		"true": data.Bool(true), "True": data.Bool(true), "TRUE": data.Bool(true),
		"false": data.Bool(false), "False": data.Bool(false), "FALSE": data.Bool(false),
		"null": data.Null, "NULL": data.Null, "None": data.Null, "nil": data.Null, "undefined": data.Null,
	}
)

func tokenize(source string, language Language) []string {
	if language != Java && language != JavaScript {
		return plainTokens.FindAllString(source, -1)
	}
	var tokens []string
	for _, token := range commentedTokens.FindAllString(source, -1) {
		if !strings.HasPrefix(token, "//") && !strings.HasPrefix(token, "/*") {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// respell reads a word as an operator only where an operator can stand, which
// leaves the same word free to name a variable.
func respell(source string, language Language) (*skeleton, error) {
	s := &skeleton{atoms: map[string]atom{}, written: map[int]string{}}
	tokens := tokenize(source, language)
	previous, afterOperand, depth := "", false, 0
	for i := 0; i < len(tokens); i++ {
		token, next := tokens[i], ""
		if i+1 < len(tokens) {
			next = tokens[i+1]
		}
		word, nextWord := strings.ToLower(token), strings.ToLower(next)
		var spelling string
		var endsOperand bool
		switch {
		case token == ";" && (next == "" || next == ";" || next == "}"):
			continue
		case previous == "." && isName(token):
			spelling, endsOperand = s.atom(atom{name: token}), true
		case !afterOperand && token == "new" && isName(next) && operators[nextWord] == "":
			continue
		case !afterOperand && token == "this" && next == ".":
			i++
			continue
		case afterOperand && (word == "not" && nextWord == "in" || word == "is" && nextWord == "not"):
			token, spelling = word+" "+nextWord, ".."
			i++
		case operators[word] != "" && (afterOperand || !isName(token)):
			token, spelling = word, operators[word]
		case token == "//" && language == Python:
			spelling = "/"
		case !afterOperand && word == "not":
			spelling = "N =="
		case afterOperand && token == "if":
			spelling = "? W("
		case afterOperand && token == "else" && previous != "}":
			spelling = ") :"
		case token == "!" && !afterOperand:
			spelling = "-"
		case token == "if" && next == "(" || token == "else" && previous == "}":
			spelling = token
		case token == "(" || token == "[" || token == "{":
			if spelling = token; token == "(" && !afterOperand {
				spelling = "G("
			}
			if depth++; depth > maxNesting {
				return nil, fmt.Errorf("brackets nest deeper than %d levels", maxNesting)
			}
		case token == ")" || token == "]" || token == "}":
			spelling, endsOperand = token, true
			depth--
		default:
			a, err := readAtom(token)
			if err != nil {
				return nil, err
			}
			if afterOperand {
				return nil, fmt.Errorf("no operator stands between %.40q and %.40q: prose, labels and Perl's word operators cannot be evaluated", previous, token)
			}
			spelling, endsOperand = s.atom(a), true
		}
		for at := range len(spelling) {
			s.written[s.text.Len()+at] = token
		}
		s.text.WriteString(spelling + " ")
		previous, afterOperand = token, endsOperand
	}
	switch {
	case previous == "":
		return nil, errors.New("the expression is empty")
	case depth != 0:
		return nil, errors.New("the brackets do not pair up")
	case !afterOperand:
		return nil, fmt.Errorf("the expression ends too soon, after %q", previous)
	}
	return s, nil
}

func (s *skeleton) atom(a atom) string {
	id := "a" + strconv.Itoa(len(s.atoms))
	s.atoms[id] = a
	return id
}

func readAtom(token string) (a atom, err error) {
	switch quoted := token[0] == '"' || token[0] == '\''; {
	case isName(token):
		return atom{name: token, value: literals[token]}, nil
	case isNumber(token):
		a.value, err = readNumber(token)
	case quoted && len(token) > 1:
		a.value, err = readString(token)
	case quoted:
		err = errors.New("a string has no closing quote")
	case token == "=":
		err = errors.New(`"=" assigns and is no test: compare with "=="`)
	case token == "#" || token == "@":
		err = fmt.Errorf("%q is OGNL, which is not supported: write the variable's name alone", token)
	case token == "=~" || token == "!~" || token == "->":
		err = fmt.Errorf("%q is Perl, which is not supported", token)
	case token == ";":
		err = errors.New("there are several statements: write one expression")
	case strings.ContainsAny(token, "“”‘’„"):
		err = fmt.Errorf("%s is a typographic quote: write \" or '", token)
	default:
		err = fmt.Errorf("%q is not supported", token)
	}
	return a, err
}

func readNumber(token string) (data.Value, error) {
	digits := token
	switch last := len(token) - 1; token[last] {
	case 'l', 'L':
		digits = token[:last]
	case 'd', 'D', 'f', 'F':
		if digits = token[:last]; !strings.ContainsAny(digits, ".eE") {
			digits += ".0"
		}
	}
	if digits[0] == '.' {
		digits = "0" + digits
	}
	v, err := data.Parse([]byte(digits))
	if err != nil {
		return v, fmt.Errorf("%.40s is not a decimal number within the limits and without leading zeros", token)
	}
	return v, nil
}

// readString respells a literal as JSON, whose escapes the three languages share.
func readString(token string) (data.Value, error) {
	body := escapes.ReplaceAllStringFunc(token[1:len(token)-1], func(s string) string {
		if len(s) == 1 {
			return fmt.Sprintf(`\u%04x`, s[0])
		}
		return cmp.Or(strings.TrimSuffix(s, `\'`), `'`)
	})
	v, err := data.Parse([]byte(`"` + body + `"`))
	if err != nil {
		return v, fmt.Errorf("the string %.40q has a bad escape: %w", token, err)
	}
	return v, nil
}
