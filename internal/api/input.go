package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/wfmc"
)

// maxBody leaves room for the most data that a process can hold, with white space.
const maxBody = 2 * data.MaxSize

// read returns the request's body, if it has no more than limit bytes.
func (x *exchange) read(limit int64) (body []byte, err error) {
	if x.request.ContentLength <= limit {
		body, err = io.ReadAll(io.LimitReader(x.request.Body, limit+1))
	}
	if max(x.request.ContentLength, int64(len(body))) > limit {
		return nil, newProblem(http.StatusRequestEntityTooLarge, wfmc.ErrLimitExceeded, fmt.Sprintf("the body is over the limit of %d MiB", limit>>20))
	}
	if err != nil {
		return nil, errBadRequest.Errorf("the body was cut short, or took over %s to arrive", transferTime)
	}
	return body, nil
}

// decode reads a JSON body of any Content-Type. An absent one is an empty object.
// Unlike encoding/json, this decoder refuses broken Unicode and repeated names.
func (x *exchange) decode(into any) error {
	body, err := x.read(maxBody)
	if body = bytes.TrimPrefix(body, []byte("\uFEFF")); err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	if err = json.Unmarshal(body, into, json.RejectUnknownMembers(true)); err == nil {
		switch into.(type) {
		case *bulkBody, *purgeBody:
			return refuseBlanks(body, "/filter", "/definition", "/dry_run")
		case *signalBody, *messageBody:
			return refuseBlanks(body, "/requester")
		}
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return errBadRequest.Errorf("the body is not JSON: %.200v, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	place := "the body"
	if wrong.JSONPointer != "" {
		place = fmt.Sprintf("field %.200q", wrong.JSONPointer[1:])
	}
	switch {
	case errors.Is(wrong.Err, json.ErrUnknownName):
		return wfmc.ErrInvalidData.Errorf("unknown %s", place)
	case wrong.GoType == reflect.TypeFor[data.Values]() && wrong.Err != nil:
		return wfmc.ErrInvalidData.Errorf("%s: %v", place, wrong.Err)
	}
	return wfmc.ErrInvalidData.Errorf("%s must be %s", place, cmp.Or(typeWords[wrong.GoType], kindWords[wrong.GoType.Kind()]))
}

// refuseBlanks is for the fields that narrow a command, which a script's unset variable must not widen.
func refuseBlanks(body []byte, fields ...jsontext.Pointer) error {
	in := jsontext.NewDecoder(bytes.NewReader(body))
	for token, err := in.ReadToken(); err == nil; token, err = in.ReadToken() {
		id, notID := uuid.Parse(token.String())
		if token.Kind() != 'n' && token.String() != "" && (notID != nil || id != uuid.Nil) {
			continue
		}
		if place := in.StackPointer(); slices.ContainsFunc(fields, func(field jsontext.Pointer) bool { return field.Contains(place) }) {
			return wfmc.ErrInvalidData.Errorf("field %.200q is empty; give it a value, or leave it out", place[1:])
		}
	}
	return nil
}

var (
	typeWords = map[reflect.Type]string{
		reflect.TypeFor[duration]():   durationWords,
		reflect.TypeFor[time.Time]():  `a time such as "2030-01-31T09:00:00Z"`,
		reflect.TypeFor[uuid.UUID]():  "a UUID",
		reflect.TypeFor[moment]():     `a time such as "2030-01-31T09:00:00Z", "2030-01-31" or "7d"`,
		reflect.TypeFor[audit.Hash](): "a SHA-256 hash in hexadecimal",
	}
	kindWords = map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "an array", reflect.Struct: "an object",
		reflect.Uint16: "a whole number from 0 to 65535", reflect.Int32: "a whole number below 2147483648",
		reflect.Int: "a whole number", reflect.Int64: "a whole number",
	}
)

// checkURL refuses what net/url would drop in silence, and text that cannot be stored.
func checkURL(u *url.URL) error {
	query, err := url.ParseQuery(u.RawQuery)
	err = cmp.Or(err, data.CheckText(u.Path))
	for name, values := range query {
		// Of any parameter but a user's roles, only the first would count.
		if err = cmp.Or(err, data.CheckText(strings.Join(values, ","))); len(values) > 1 && name != "role" {
			err = fmt.Errorf("the parameter %.100q is given more than once", name)
		}
	}
	if err != nil {
		return errBadRequest.Errorf("the URL: %v", err)
	}
	return nil
}

func errRequired(field string) error {
	return wfmc.ErrInvalidData.Errorf("field %q is required", field)
}

const durationWords = `a duration such as "30s" or "1h30m", and not negative`

// duration is written as Go writes one. As a struct, it is not taken for a number.
type duration struct{ value time.Duration }

func (d *duration) UnmarshalText(text []byte) (err error) {
	if d.value, err = time.ParseDuration(string(text)); err != nil || d.value < 0 {
		return errors.New("want " + durationWords)
	}
	return nil
}

func (d duration) wait() time.Duration { return min(d.value, maxWait) }

// Parameters that routes share. huma finds an embedded struct only if it is exported.
type (
	// ByID is the id in a path.
	ByID struct {
		ID uuid.UUID `path:"id"`
	}
	// ByName is the name in a path.
	ByName struct {
		Name string `path:"name"`
	}
	// Waits is how long a route may wait.
	Waits struct {
		Wait duration `query:"wait" doc:"How long to wait, such as 30s; cut to 5m"`
	}
	// Paged asks for part of a list.
	Paged struct {
		After string `query:"after" doc:"The next of the page before"`
		Limit int    `query:"limit" minimum:"0" doc:"Default 100, and cut to 10,000"`
	}
)

func (p Paged) page() wfmc.Page { return wfmc.Page(p) }

// pageOf pages a list that the engine gives whole. Its cursor is an offset.
func pageOf[T any](all []T, p Paged) (wfmc.List[T], error) {
	from, err := strconv.Atoi(cmp.Or(p.After, "0"))
	if err != nil || from < 0 {
		return wfmc.List[T]{}, wfmc.ErrInvalidData.Errorf("%.100q is not a cursor of this list", p.After)
	}
	list := listOf(all[min(from, len(all)):])
	if limit := min(cmp.Or(p.Limit, 100), 10_000); len(list.Items) > limit {
		list.Items, list.Next = list.Items[:limit], strconv.Itoa(from+limit)
	}
	return list, nil
}

func listOf[T any](items []T) wfmc.List[T] { return wfmc.List[T]{Items: append([]T{}, items...)} }

type reasonBody struct {
	Reason string `json:"reason,omitempty"`
}

type count struct {
	Count int `json:"count"`
}
