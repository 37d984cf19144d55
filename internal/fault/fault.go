// Package fault owns the error codes. A code is the error's name in the OMG
// standard where it has one, and it survives storage and HTTP.
package fault

import (
	"errors"
	"fmt"
)

// Code names a kind of refusal. A refused command has changed nothing.
type Code string

// The standard's errors.
const (
	AlreadyRunning        Code = "AlreadyRunning"
	AlreadySuspended      Code = "AlreadySuspended"
	CannotChangeRequester Code = "CannotChangeRequester"
	CannotComplete        Code = "CannotComplete"
	CannotResume          Code = "CannotResume"
	CannotStart           Code = "CannotStart"
	InvalidData           Code = "InvalidData"
	InvalidPerformer      Code = "InvalidPerformer"
	InvalidRequester      Code = "InvalidRequester"
	InvalidResource       Code = "InvalidResource"
	NotAssigned           Code = "NotAssigned"
	CannotAcceptSuspended Code = "CannotAcceptSuspended"
	InvalidState          Code = "InvalidState"
	NotEnabled            Code = "NotEnabled"
	NotRunning            Code = "NotRunning"
	NotSuspended          Code = "NotSuspended"
	RequesterRequired     Code = "RequesterRequired"
	ResultNotAvailable    Code = "ResultNotAvailable"
	TransitionNotAllowed  Code = "TransitionNotAllowed"
	UpdateNotAllowed      Code = "UpdateNotAllowed"
)

// Errors for what the standard leaves to the engine.
const (
	AlreadyAssigned   Code = "AlreadyAssigned"
	AlreadyExists     Code = "AlreadyExists"
	Unauthenticated   Code = "Unauthenticated"
	InvalidDefinition Code = "InvalidDefinition"
	KeyConflict       Code = "KeyConflict"
	LimitExceeded     Code = "LimitExceeded"
	NoIncident        Code = "NoIncident"
	NotFound          Code = "NotFound"
	StaleAttempt      Code = "StaleAttempt"
	Unavailable       Code = "Unavailable"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an error that matches c and explains the cause.
func (c Code) Errorf(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{c}, args...)...)
}

// Of returns the code of err, or "" if err is no refusal.
func Of(err error) Code {
	code, _ := errors.AsType[Code](err)
	return code
}
