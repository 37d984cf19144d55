package activity

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/data"
)

// Handler does the work of an application and returns its outputs by name.
//
// It may run again for the same work after a crash or a time-out, so it should
// pass [Work.IdempotencyKey] to whatever it changes. Its context ends when the
// attempt times out or is no longer wanted. An error is retried by the
// [RetryPolicy], unless it comes from [Raise] or [Permanent].
//
// Its goroutine is used again, so it must not leave that locked to a thread.
type Handler func(ctx context.Context, work Work) (data.Values, error)

// Typed makes a Handler of a function whose inputs and outputs are decoded and
// encoded as encoding/json does. An Out that is no struct or map is a deciding
// node's answer.
func Typed[In, Out any](f func(context.Context, In) (Out, error)) Handler {
	isStruct := reflect.TypeFor[In]().Kind() == reflect.Struct
	return func(ctx context.Context, work Work) (data.Values, error) {
		var in In
		if len(work.Inputs) > 0 || !isStruct {
			if err := work.Inputs.Decode(&in); err != nil {
				return nil, Permanent(fmt.Errorf("the inputs do not fit the handler: %w", err))
			}
		}
		out, err := f(ctx, in)
		if err != nil {
			return nil, err
		}
		values, err := data.ResultOf(out)
		if err != nil {
			return nil, Permanent(fmt.Errorf("the handler's outputs: %w", err))
		}
		return values, nil
	}
}

// Work is one attempt at one step of an activity.
type Work struct {
	ProcessID   uuid.UUID   `json:"process_id"`
	ActivityID  uuid.UUID   `json:"activity_id"`
	Activity    string      `json:"activity"`
	Application string      `json:"application"`
	Inputs      data.Values `json:"inputs"`

	// Step counts from zero; an activity with several tools has several steps.
	Step int `json:"step"`

	// Attempt counts from one over all the activity's steps. A report for an
	// attempt that is not the latest is refused.
	Attempt int `json:"attempt"`
}

// IdempotencyKey is the same for every attempt at this step, and for no other.
func (w Work) IdempotencyKey() string {
	return w.ActivityID.String() + "-" + strconv.Itoa(w.Step)
}

type workKey struct{}

// NewContext returns a context from which [FromContext] gives work.
func NewContext(ctx context.Context, work *Work) context.Context {
	return context.WithValue(ctx, workKey{}, work)
}

// FromContext returns the work that a handler was called for. Outside a
// handler it returns the zero Work.
func FromContext(ctx context.Context) Work {
	if work, ok := ctx.Value(workKey{}).(*Work); ok {
		return *work
	}
	return Work{}
}

// Failure is how an attempt went wrong.
type Failure struct {
	Message string `json:"message,omitempty"`

	// Exception names an outcome that the definition may route on. It is not
	// retried, and it is an incident if nothing catches it.
	Exception string `json:"exception,omitempty"`

	// Permanent says that trying again is of no use.
	Permanent bool `json:"permanent,omitempty"`

	// RetryAfter makes the wait before the next attempt at least that long, up to a day.
	RetryAfter time.Duration `json:"-"`
}

func (f *Failure) Error() string {
	if f.Exception != "" {
		return f.Exception + ": " + f.Message
	}
	return f.Message
}

// Raise returns the error by which a handler raises a named exception.
func Raise(exception, message string) error {
	return &Failure{Exception: exception, Message: message, Permanent: true}
}

// Permanent returns the error by which a handler gives up without a retry.
func Permanent(err error) error {
	return &Failure{Message: err.Error(), Permanent: true}
}

// FailureOf returns the failure that a handler's error stands for.
func FailureOf(err error) Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return *f
	}
	return Failure{Message: err.Error()}
}
