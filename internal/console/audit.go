package console

import (
	"encoding/json"
	"net/http"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

type auditPage struct {
	wfmc.List[audit.Event]
	Types  []audit.Type
	System string
}

func (v *visit) auditFilter() (audit.Filter, error) {
	since, before, err := v.period()
	f := audit.Filter{
		Since: since, Before: before, Definition: v.Field("definition"), Requester: v.Field("requester"), Key: v.Field("key"),
		Activity: v.Field("activity"), Actor: v.Field("actor"), Type: audit.Type(v.Field("type")), State: v.Field("state"),
	}
	if id := v.Field("process"); id != "" && err == nil {
		f.ProcessID, err = parseID(id)
	}
	if err == nil {
		_, err = f.Matcher()
	}
	return f, err
}

func (v *visit) audit() error {
	page := auditPage{Types: audit.Types, System: audit.System.String()}
	filter, err := v.auditFilter()
	if err == nil {
		page.List, err = v.engine.Events(v.ctx, wfmc.Query{Filter: filter, Newest: true}, v.page())
	}
	if err != nil {
		v.refuse(err)
	}
	return v.show("audit", "Audit", page)
}

func (v *visit) export() error {
	filter, err := v.auditFilter()
	if err != nil {
		return err
	}
	format := audit.Format(v.Field("format"))
	if format != audit.CSV && format != audit.XES {
		format = audit.JSONLines
	}
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", "attachment; filename=history."+string(format))
	if err := v.engine.Export(v.r.Context(), v.w, wfmc.ExportOptions{Filter: filter, Format: format}); err != nil {
		v.logger.Error("an export failed", "error", err)
		// A broken connection keeps the browser from taking a part for the whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (v *visit) verify() error {
	var options wfmc.VerifyOptions
	if file, _, err := v.r.FormFile("checkpoint"); err == nil {
		defer file.Close()
		if json.NewDecoder(file).Decode(&options.Checkpoint) != nil || options.Checkpoint == nil {
			return wfmc.ErrInvalidData.Errorf("That file is not a checkpoint.")
		}
	}
	report, err := v.engine.Verify(v.r.Context(), options)
	if err != nil {
		return err
	}
	return v.show("verify", "Audit", &report)
}
