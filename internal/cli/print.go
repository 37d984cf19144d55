package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/wfmc-go/engine/definition"
)

// printer is the only way to a terminal, so that no text from a file or a
// process can move the cursor or pass for a line of ours.
type printer struct{ w io.Writer }

// printf prints no line end.
func (p printer) printf(format string, args ...any) {
	fmt.Fprint(p.w, escape(fmt.Sprintf(format, args...)))
}

func (p printer) linef(format string, args ...any) {
	fmt.Fprint(p.w, escape(strings.TrimRight(fmt.Sprintf(format, args...), " "))+"\n")
}

// error indents the further lines of a message, such as a list of problems.
func (p printer) error(err error) {
	prefix := "wfmc: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		p.linef("%s%s", prefix, strings.TrimLeft(line, "\t"))
		prefix = "  "
	}
}

func (p printer) problem(problem definition.Problem) {
	p.linef("%s", problem)
	if problem.Hint != "" {
		p.linef("  hint: %s", problem.Hint)
	}
}

// json prints v on one line.
func (p printer) json(v any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(p.w, escape(strings.TrimSuffix(text.String(), "\n"))+"\n")
	return err
}

// table aligns its columns as a terminal shows them. A row is always one line.
func (p printer) table(rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-columns(cell)+2))
		}
		p.linef("%s", line.String())
	}
}

func columns(text string) (n int) {
	for _, r := range escape(text) {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// when gives a time in the user's zone, as the flags read it.
func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// serialWriter lets the engine's log share a stream with a command.
type serialWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *serialWriter) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(b)
}

// escape spells out control characters, the marks that reverse the direction
// of text, and bytes that are not UTF-8. It uses JSON's escapes, so JSON keeps
// its meaning.
func escape(text string) string {
	unsafe := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			safe.WriteString(`\n`)
		case unsafe(r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// label gives an id with its name, where the name says more.
func label(id, name string) string {
	if name = strings.Join(strings.Fields(name), " "); name == "" || strings.EqualFold(name, id) {
		return id
	}
	return fmt.Sprintf("%s (%s)", id, name)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}
