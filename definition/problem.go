package definition

import "fmt"

// MaxFileSize is the size in bytes past which a definition is refused unread.
const MaxFileSize = 16 << 20

// File is the bytes of a definition, with the name that messages call it by.
type File struct {
	Name    string
	Content []byte
}

// Package is what a reader makes of one file.
type Package struct {
	File string
	ID   string

	// Dialect names the producer whose meaning the file was read with.
	Dialect string

	// Read is false when the file could not be parsed. Problems says why.
	Read bool

	// Processes holds every process of the file, linked, in document order.
	Processes []*Process
	Problems  []Problem
}

// Runnable reports whether p has activities and no error stands against it.
func (pkg *Package) Runnable(p *Process) bool {
	for _, problem := range pkg.Problems {
		if problem.Severity == Error && (problem.Process == "" || problem.Process == p.ID) {
			return false
		}
	}
	return len(p.Activities) > 0
}

// Problem is one finding about a file.
type Problem struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line"`
	Message  string   `json:"message"`
	Hint     string   `json:"hint,omitempty"`

	// Process is empty when the problem concerns the whole file.
	Process string `json:"process,omitempty"`
}

// String gives the problem as a compiler would.
func (p Problem) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Severity, p.Message)
}

// Severity says whether a problem stops a process from running.
type Severity string

// The severities of a problem.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)
