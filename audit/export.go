package audit

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/fault"
)

// Format is a kind of export.
type Format string

// The formats. Only JSON Lines can be verified.
const (
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
	XES       Format = "xes"
)

// Exporter writes events, which must come process by process and in order.
type Exporter interface {
	// Write takes an event with the hash of the one before it in its process.
	Write(e *Event, previous Hash) error
	Close() error
}

// NewExporter returns an exporter to w. Whole says that no process is in it only in part.
func NewExporter(w io.Writer, format Format, whole bool) (Exporter, error) {
	out := bufio.NewWriterSize(w, 64<<10)
	switch format {
	case JSONLines, "":
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		return &linesExporter{out: out, encoder: encoder, end: End{Whole: whole}}, nil
	case CSV:
		x := &csvExporter{out: csv.NewWriter(out)}
		return x, x.out.Write(csvHeader)
	case XES:
		return newXES(out), nil
	}
	return nil, fault.InvalidData.Errorf("the format %q is none of jsonl, csv and xes", format)
}

// Line is a line of a JSON Lines export.
type Line struct {
	Event
	Previous Hash `json:"previous,omitzero"`
	// Last marks the export's last event of a process, and End its last line, so
	// that a cut shows.
	Last bool `json:"last,omitempty"`
	End  *End `json:"end,omitempty"`
}

// End sums up an export.
type End struct {
	Events int  `json:"events"`
	Whole  bool `json:"whole"`
}

type linesExporter struct {
	out     *bufio.Writer
	encoder *json.Encoder
	// held is written when it is known what follows it.
	held Line
	end  End
}

func (x *linesExporter) Write(e *Event, previous Hash) (err error) {
	if x.end.Events++; x.end.Events > 1 {
		x.held.Last = x.held.ProcessID != e.ProcessID
		err = x.encoder.Encode(&x.held)
	}
	x.held = Line{Event: *e, Previous: previous}
	return err
}

func (x *linesExporter) Close() error {
	if x.held.Last, x.held.End = true, &x.end; x.end.Events > 0 {
		if err := x.encoder.Encode(&x.held); err != nil {
			return err
		}
	}
	return x.out.Flush()
}

var csvHeader = strings.Fields(`id process_id seq time type actor definition version key activity activity_id
	old_state new_state old_resource new_resource attempt exception reason message old_data new_data result erased hash`)

type csvExporter struct{ out *csv.Writer }

func (x *csvExporter) Write(e *Event, _ Hash) error {
	number := func(n int) string { return strings.TrimPrefix(strconv.Itoa(n), "0") }
	object := func(values data.Values) string {
		if values == nil {
			return ""
		}
		return string(values.AppendJSON(nil))
	}
	activity := ""
	if e.ActivityID != uuid.Nil {
		activity = e.ActivityID.String()
	}
	return x.out.Write([]string{
		e.ID, e.ProcessID.String(), strconv.FormatInt(e.Seq, 10), e.Time.Format(time.RFC3339Nano), string(e.Type), cell(e.Actor),
		cell(e.Definition), number(e.Version), cell(e.Key), cell(e.Activity), activity, string(e.OldState), string(e.NewState),
		cell(e.OldResource), cell(e.NewResource), number(e.Attempt), cell(e.Exception), cell(e.Reason), cell(e.Message),
		object(e.OldData), object(e.NewData), object(e.Result), strconv.FormatBool(e.Erased != Hash{}), e.Hash.String(),
	})
}

func (x *csvExporter) Close() error {
	x.out.Flush()
	return x.out.Error()
}

// numeral is what a spreadsheet may read as a number, an amount, a date, a time, a
// truth value or an error, and shortInteger what it then shows unchanged.
var (
	numeral = regexp.MustCompile(`(?i)^(?:true|false|#.*|` +
		`(?:[.,(\p{Sc} ]*|` + month + `[-/., ]*)[0-9](?:[-+0-9.,:/%e) \p{Sc}]|` + month + `|[ap]m?)*)$`)
	shortInteger = regexp.MustCompile(`^(0|[1-9][0-9]{0,10})$`)
)

const month = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)ber)?`

// cell puts an apostrophe before text that a spreadsheet would take for a formula,
// or for a number or date that it would write another way.
func cell(text string) string {
	trimmed := strings.TrimLeft(text, " \n")
	altered := numeral.MatchString(trimmed) && !shortInteger.MatchString(trimmed)
	if altered || strings.IndexAny(trimmed, "=+-@\t\r'＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
