package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wfmc-go/engine/audit"
)

var exportFormats = []string{string(audit.JSONLines), string(audit.CSV), string(audit.XES)}

func outputFlag(r *request, flags *pflag.FlagSet) {
	flags.StringVarP(&r.output, "output", "o", "-", "write to this `file`, which appears only when it is whole")
}

func proofCalls() []call {
	return []call{{
		use: "export", short: "Write history as JSON Lines, CSV or XES",
		example: "wfmc audit export -o history.jsonl\nwfmc audit export --format csv --definition order --since 30d",
		params: eventFilter(param{
			flag: "format", usage: "the `format`: jsonl, csv or xes (default: by the file's name, else jsonl)", offers: source{words: exportFormats},
		}),
		flags: outputFlag, run: zoned(export),
	}, {
		use: "verify [FILE]", short: "Check that history, or an export, was not altered",
		long:    "Verify names each process whose history was altered, and then exits with 1.\nA JSON Lines export is checked with no database.",
		example: "wfmc audit verify --checkpoint kept.json\nwfmc audit verify --export history.jsonl",
		params: []param{
			{flag: "checkpoint", usage: "also hold history against the checkpoint in this `file`", files: true},
			{flag: "export", usage: "check the export in this `file`, not the database; - is standard input", files: true},
		},
		run: verify,
	}, {
		use: "checkpoint", short: "Make a small proof of all history so far, to keep",
		example: "wfmc audit checkpoint -o kept.json", flags: outputFlag,
		run: anywhere(func(ctx context.Context, r *request) error {
			return r.writeOutput(func(w io.Writer) error {
				var c audit.Checkpoint
				if err := r.get(ctx, "/v1/audit/checkpoint", &c); err != nil {
					return err
				}
				return printer{w}.json(c)
			})
		}),
	}}
}

// writeOutput gives the file its name only once it is whole and on disk.
func (r *request) writeOutput(write func(io.Writer) error) error {
	switch r.output {
	case "":
		return usagef("--output is empty")
	case "-":
		return write(r.stdout.w)
	}
	// A device or a pipe is written to, not replaced.
	if info, err := os.Stat(r.output); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(r.output, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(f), f.Close())
	}
	target, _ := filepath.EvalSymlinks(r.output) // empty for a new file
	target = cmp.Or(target, r.output)
	f, err := os.CreateTemp(filepath.Dir(target), "wfmc-*.partial")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", r.output, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	if err := cmp.Or(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), target)
}

func export(ctx context.Context, r *request) error {
	if named := strings.ToLower(strings.TrimPrefix(filepath.Ext(r.output), ".")); r.body["format"] == nil && slices.Contains(exportFormats, named) {
		r.body["format"] = named
	} else if r.body["format"] == nil && !slices.Contains([]string{"", "json", "ndjson", "txt"}, named) {
		return usagef("%s does not name a format; give --format jsonl, csv or xes", r.output)
	}
	if format := strings.ToLower(cmp.Or(r.take("format"), exportFormats[0])); !slices.Contains(exportFormats, format) {
		return usagef("--format is jsonl, csv or xes")
	} else if r.body["format"] = format; r.json && r.output == "-" && format != exportFormats[0] {
		return usagef("--json and --format %s cannot share standard output", format)
	}
	if r.body["since"] != nil || r.body["before"] != nil {
		r.stderr.linef("The filter's times are read in %s; those in the export are in UTC.", r.zoneName())
	}
	meter := &meter{out: r.stderr, shown: time.Now()}
	err := r.writeOutput(func(w io.Writer) error {
		reply, err := r.stream(ctx, http.MethodGet, "/v1/audit/export?"+r.query().Encode(), nil)
		if err != nil {
			return err
		}
		defer reply.Close()
		if err := copyText(w, io.TeeReader(reply, meter)); err != nil {
			return fmt.Errorf("the export is incomplete: %w", err)
		}
		return nil
	})
	if err == nil {
		r.stderr.linef("Exported %s%s.", meter, either(meter.size == 0, ": no event matches", ""))
	}
	return err
}

// copyText copies as it is, except to a terminal.
func copyText(w io.Writer, r io.Reader) (err error) {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		_, err = io.Copy(w, r)
		return err
	}
	lines := bufio.NewScanner(r)
	for lines.Buffer(nil, 64<<20); lines.Scan(); {
		printer{w}.linef("%s", lines.Text())
	}
	return lines.Err()
}

// meter says once a second how much it has been given.
type meter struct {
	out   printer
	size  int64
	shown time.Time
}

func (m *meter) Write(b []byte) (int, error) {
	if m.size += int64(len(b)); time.Since(m.shown) >= time.Second {
		m.shown = time.Now()
		m.out.linef("%s…", m)
	}
	return len(b), nil
}

func (m *meter) String() string {
	if m.size < 1e6 {
		return count(int(m.size), "byte", "bytes")
	}
	return fmt.Sprintf("%.1f MB", float64(m.size)/1e6)
}

func verify(ctx context.Context, r *request) (err error) {
	files, kept := r.args, r.take("checkpoint")
	if path := r.take("export"); path != "" {
		files = append(files, path)
	}
	var report audit.Report
	switch {
	case len(files) > 1:
		return usagef("give one export")
	case len(files) == 1 && kept != "":
		return usagef("a checkpoint is held against the database, not against an export")
	case len(files) == 1:
		report, err = r.verifyExport(files[0])
	default:
		if kept != "" {
			if r.body["checkpoint"], err = readCheckpoint(kept); err != nil {
				return err
			}
		}
		err = anywhere(func(ctx context.Context, r *request) error {
			return r.do(ctx, http.MethodPost, "/v1/audit/verify", r.body, &report)
		})(ctx, r)
		// A reply that is no report must not pass for a clean one.
		if err == nil && report.Findings == nil {
			err = errors.New("the reply holds no report")
		}
	}
	if err == nil {
		err = r.printReport(&report)
	}
	if err == nil && !report.OK() {
		return errReported
	}
	return err
}

func (r *request) verifyExport(path string) (audit.Report, error) {
	if path == "-" {
		return audit.VerifyExport(r.stdin)
	}
	f, err := os.Open(path)
	if err != nil {
		return audit.Report{}, err
	}
	defer f.Close()
	return audit.VerifyExport(f)
}

func readCheckpoint(path string) (c audit.Checkpoint, err error) {
	content, err := readBounded(path)
	if err != nil {
		return c, err
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		err = json.Unmarshal(content, &c)
	}
	if err != nil {
		return c, fmt.Errorf("%s is not a checkpoint: %w", path, err)
	} else if c.Format != audit.CheckpointFormat || c.Spans == nil {
		return c, fmt.Errorf("%s is not a checkpoint of format %d", path, audit.CheckpointFormat)
	}
	return c, nil
}

func (r *request) printReport(report *audit.Report) error {
	if r.json {
		return r.stdout.json(report)
	}
	for _, f := range report.Findings {
		r.stdout.linef("%s: %s", either(f.ProcessID == uuid.Nil, "history", "process "+f.ProcessID.String()), f.Message)
	}
	if more := report.Faults - len(report.Findings); more > 0 {
		r.stdout.linef("… and %d more.", more)
	}
	r.stdout.linef("Checked %s of %s (%d erased, %d purged): %s.", count(report.Events, "event", "events"), count(report.Processes, "process", "processes"),
		report.Erased, report.Purged, either(report.OK(), "no faults", count(report.Faults, "fault", "faults")))
	if report.Extract {
		r.stdout.linef("The export was filtered, so events that are missing from it prove nothing.")
	}
	return nil
}
