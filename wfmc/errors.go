package wfmc

import (
	"strings"
	"unicode"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/fault"
)

// The errors of the OMG standard. The text of each is its stable code.
const (
	ErrAlreadyRunning        = fault.AlreadyRunning
	ErrAlreadySuspended      = fault.AlreadySuspended
	ErrCannotAcceptSuspended = fault.CannotAcceptSuspended
	ErrCannotChangeRequester = fault.CannotChangeRequester
	ErrCannotComplete        = fault.CannotComplete
	ErrCannotResume          = fault.CannotResume
	ErrCannotStart           = fault.CannotStart
	ErrInvalidData           = fault.InvalidData
	ErrInvalidPerformer      = fault.InvalidPerformer
	ErrInvalidRequester      = fault.InvalidRequester
	ErrInvalidResource       = fault.InvalidResource
	ErrInvalidState          = fault.InvalidState
	ErrNotAssigned           = fault.NotAssigned
	ErrNotEnabled            = fault.NotEnabled
	ErrNotRunning            = fault.NotRunning
	ErrNotSuspended          = fault.NotSuspended
	ErrRequesterRequired     = fault.RequesterRequired
	ErrResultNotAvailable    = fault.ResultNotAvailable
	ErrTransitionNotAllowed  = fault.TransitionNotAllowed
	ErrUpdateNotAllowed      = fault.UpdateNotAllowed
)

// Errors for what the standard leaves to the engine.
const (
	ErrAlreadyAssigned   = fault.AlreadyAssigned   // someone else has the task
	ErrAlreadyExists     = fault.AlreadyExists     // a token has that name
	ErrUnauthenticated   = fault.Unauthenticated   // the token is unknown, revoked or expired
	ErrInvalidDefinition = fault.InvalidDefinition // a file cannot be read, or nothing in it can run
	ErrKeyConflict       = fault.KeyConflict       // the key was used with other input
	ErrLimitExceeded     = fault.LimitExceeded     // the message names the limit
	ErrNoIncident        = fault.NoIncident        // there is nothing to retry
	ErrNotFound          = fault.NotFound          // no such process, activity or definition
	ErrStaleAttempt      = fault.StaleAttempt      // the attempt that reports is over
	ErrUnavailable       = fault.Unavailable       // the engine is closed, or the database does not answer
)

// ErrorCode returns the stable code of a refusal, or "" for any other error.
func ErrorCode(err error) string { return string(fault.Of(err)) }

// Limits on text, in bytes. Names and keys must fit in an index.
const (
	maxName   = 512
	maxReason = 16 << 10
)

// checkText refuses what PostgreSQL would, before it can fail a batch or abort
// a caller's transaction.
func checkText(what, text string, limit int) error {
	if len(text) > limit {
		return ErrLimitExceeded.Errorf("the %s has %d bytes; the limit is %d", what, len(text), limit)
	}
	if err := data.CheckText(text); err != nil {
		return ErrInvalidData.Errorf("the %s: %w", what, err)
	}
	return nil
}

// checkName is checkText for a name that is required.
func checkName(what, name string) error {
	if strings.TrimSpace(name) == "" {
		return ErrInvalidData.Errorf("the %s is empty", what)
	}
	if err := checkText(what, name, maxName); err != nil || !strings.ContainsFunc(name, unicode.IsControl) {
		return err
	}
	return ErrInvalidData.Errorf("the %s %q has a control character", what, name)
}

func valuesOf(what string, v any) (data.Values, error) {
	values, err := data.ValuesOf(v)
	if err != nil {
		return nil, ErrInvalidData.Errorf("the %s: %w", what, err)
	}
	return values, nil
}

// unavailable gives a code to an error from the database.
func unavailable(err error) error {
	if err == nil || fault.Of(err) != "" {
		return err
	}
	return ErrUnavailable.Errorf("%w", err)
}
