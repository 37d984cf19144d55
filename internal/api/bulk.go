package api

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

const (
	linesType = "application/x-ndjson"
	bulkTime  = time.Hour
)

type bulkBody struct {
	Action wfmc.Action `json:"action" enum:"suspend,resume,terminate,abort"`
	Filter Selection   `json:"filter,omitzero"`
	All    bool        `json:"all,omitempty" doc:"Must be true if the filter is empty"`
	DryRun bool        `json:"dry_run,omitempty"`
	Reason string      `json:"reason,omitempty"`
}

// bulkLine is any line of the reply. The last has Done, or an Error and no ID.
type bulkLine struct {
	Total *int `json:"total,omitempty" doc:"On the first line"`

	ID         uuid.UUID       `json:"id,omitzero" doc:"On a line for each process"`
	Definition string          `json:"definition,omitempty"`
	Key        string          `json:"key,omitempty"`
	State      lifecycle.State `json:"state,omitempty" doc:"Before the action"`
	Code       fault.Code      `json:"code,omitempty"`
	Error      string          `json:"error,omitempty" doc:"Without an id, why the action stopped early"`

	Done   *int `json:"done,omitempty" doc:"On the last line"`
	Failed *int `json:"failed,omitempty"`
}

func (s *server) bulkRoutes() {
	command(s, endpoint{"bulk", "POST /v1/bulk", "Apply an action to all the processes that match", admins}, s.bulk).
		Responses["200"].Content = content[bulkLine](s, linesType)
}

func (s *server) bulk(c call, _ *none, b bulkBody) (stream, error) {
	if b.Filter == (Selection{}) && !b.All {
		return nil, wfmc.ErrInvalidData.Errorf(`the filter is empty; to mean every process, set "all" to true`)
	}
	bulk := wfmc.Bulk{Action: b.Action, Filter: b.Filter.filter(), DryRun: b.DryRun, By: c.by(b.Reason)}
	total, err := s.engine.CountProcesses(c, bulk.Selection())
	return func(huma.Context) { s.report(c, bulk, total) }, err
}

// report applies the action as it writes, so it stops when the client goes.
func (s *server) report(c call, bulk wfmc.Bulk, total int) {
	ctx, cancel := c.lasting(bulkTime)
	defer cancel()
	// The reply begins with the first outcome: until then it can still be a refusal.
	var lines *json.Encoder
	write := func(line bulkLine) bool {
		if c.allowWriting(); lines == nil {
			c.Header().Set("Content-Type", linesType)
			lines = json.NewEncoder(c.exchange)
			_ = lines.Encode(bulkLine{Total: &total}) // if this fails, so does the next
		}
		return lines.Encode(line) == nil && http.NewResponseController(c.exchange).Flush() == nil
	}
	var done, failed int
	for outcome, err := range s.engine.Bulk(ctx, bulk) {
		if err != nil && lines == nil {
			s.refuse(c.exchange, err)
			return
		} else if err != nil {
			refusal := s.problem(c.exchange, err)
			write(bulkLine{Code: refusal.Code, Error: refusal.Detail})
			return
		}
		p := outcome.Process
		line := bulkLine{ID: p.ID, Definition: p.Definition, Key: p.Key, State: p.State}
		if outcome.Err == nil {
			done++
		} else {
			failed++
			refusal := s.problem(c.exchange, outcome.Err)
			line.Code, line.Error = refusal.Code, refusal.Detail
		}
		if !write(line) {
			return
		}
	}
	write(bulkLine{Done: &done, Failed: &failed})
}
