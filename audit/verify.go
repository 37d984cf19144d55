package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	strict "github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wfmc-go/engine/internal/fault"
)

// maxFindings keeps the report on a store that is damaged throughout readable.
const maxFindings = 1000

// Report is what a verification found.
type Report struct {
	Processes int `json:"processes"`
	Events    int `json:"events"`
	// Erased and Purged count the processes that were so treated, on the record.
	Erased int `json:"erased"`
	Purged int `json:"purged"`

	// Extract says that an export was filtered by event, so a gap in it proves nothing.
	Extract bool `json:"extract,omitempty"`

	// Findings has the first thousand, of Faults in all.
	Findings []Finding `json:"findings"`
	Faults   int       `json:"faults"`
}

// Finding is one sign that history was altered.
type Finding struct {
	// ProcessID is zero if the fault cannot be pinned on one process.
	ProcessID uuid.UUID `json:"process_id,omitzero"`
	Message   string    `json:"message"`
}

// OK reports whether nothing was found.
func (r *Report) OK() bool { return r.Faults == 0 }

// Add records a finding.
func (r *Report) Add(process uuid.UUID, format string, args ...any) {
	if r.Faults++; r.Faults <= maxFindings {
		r.Findings = append(r.Findings, Finding{ProcessID: process, Message: fmt.Sprintf(format, args...)})
	}
}

// Chain follows one process's events as they are read back. After its first
// fault it reports no other, since all that follows is suspect.
type Chain struct {
	Head    Head
	Subject Subject
	Broken  bool

	blanked, erased bool
}

// Follow checks the next event and sets its hash. If it came with one, that must
// be the same. What is wrong goes into the report.
func (c *Chain) Follow(e *Event, report *Report) {
	report.Events++
	if e.Seq == 1 {
		c.Subject = e.Subject
	}
	c.blanked = c.blanked || e.Erased != Hash{}
	c.erased = c.erased || e.Type == ProcessErased
	expected := c.Head.Seq + 1
	c.Head.Extend(e)
	switch {
	case e.Seq != expected:
		c.Fail(report, e.ProcessID, "event %d stands where event %d should: events were removed or reordered", e.Seq, expected)
	case e.Hash != Hash{} && e.Hash != c.Head.Hash:
		c.Fail(report, e.ProcessID, "event %d does not match its hash: it, or one just before it, was altered", e.Seq)
	case e.Erased != Hash{} && e.personal(), e.Salt != "" && !e.personal():
		c.Fail(report, e.ProcessID, "event %d has details that its hash does not cover", e.Seq)
	}
	if e.Hash != (Hash{}) {
		c.Head.Hash = e.Hash
	}
	e.Hash = c.Head.Hash
}

// Fail reports a fault in the chain's process, unless it has one.
func (c *Chain) Fail(report *Report, process uuid.UUID, format string, args ...any) {
	if !c.Broken {
		report.Add(process, format, args...)
	}
	c.Broken = true
}

// Close checks what can be known only after the last event.
func (c *Chain) Close(report *Report, process uuid.UUID) {
	if process != System {
		report.Processes++
	}
	if c.erased {
		report.Erased++
	} else if c.blanked {
		c.Fail(report, process, "details were removed, and no erasure is recorded")
	}
}

// VerifyExport checks a JSON Lines export, with no database. An error means that
// the input could not be read, or is no export.
func VerifyExport(r io.Reader) (Report, error) {
	v := exportVerifier{Report: Report{Findings: []Finding{}}}
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, 64<<20)
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var line Line
		// A name in another case, or given twice, could say one thing here and another to a reader.
		err := strict.Unmarshal(lines.Bytes(), &line, strict.RejectUnknownMembers(true))
		if err == nil && (line.Seq == 0 || line.Hash == Hash{}) {
			err = errors.New("it has no seq or no hash")
		}
		switch {
		case err == nil:
			v.take(&line)
		case v.Events == 0:
			return v.Report, fault.InvalidData.Errorf("line %d is not an event of a JSON Lines export: %w", number, err)
		default:
			v.Add(v.process, "line %d is not an event: %v", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return v.Report, err
	}
	if v.Events == 0 {
		return v.Report, fault.InvalidData.Errorf("the export has no events")
	}
	v.finish()
	return v.Report, nil
}

type exportVerifier struct {
	Report
	process uuid.UUID
	chain   Chain
	last    bool
	end     *End
	// gaps are faults only if the last line says that the export is whole.
	gaps Report
}

func (v *exportVerifier) take(line *Line) {
	if line.ProcessID != v.process || v.Events == 0 {
		v.closeProcess()
		v.process, v.chain = line.ProcessID, Chain{Subject: line.Subject}
	}
	if line.Seq > v.chain.Head.Seq+1 {
		v.gaps.Add(v.process, "events %d to %d are missing", v.chain.Head.Seq+1, line.Seq-1)
		v.chain.Head = Head{Seq: line.Seq - 1, Hash: line.Previous}
	}
	if line.Previous != v.chain.Head.Hash || line.ID != EventID(line.ProcessID, line.Seq) || line.Subject != v.chain.Subject && v.process != System {
		v.chain.Fail(&v.Report, v.process, "event %d does not follow from the one before it: it was altered or moved", line.Seq)
	}
	v.chain.Follow(&line.Event, &v.Report)
	v.last, v.end = line.Last, line.End
}

func (v *exportVerifier) closeProcess() {
	if v.Events == 0 {
		return
	}
	if !v.last {
		v.chain.Fail(&v.Report, v.process, "the events after %d are cut off", v.chain.Head.Seq)
	}
	v.chain.Close(&v.gaps, v.process)
}

func (v *exportVerifier) finish() {
	v.closeProcess()
	v.Processes, v.Erased = v.gaps.Processes, v.gaps.Erased
	if v.Extract = v.end != nil && !v.end.Whole; !v.Extract {
		for _, gap := range v.gaps.Findings {
			v.Add(gap.ProcessID, "%s", gap.Message)
		}
	}
	if v.end == nil {
		v.Add(uuid.Nil, "the export's last line is missing")
	} else if v.end.Events != v.Events {
		v.Add(uuid.Nil, "the export was made with %d events, and has %d", v.end.Events, v.Events)
	}
}
