package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/wfmc-go/engine/executor"
)

// openChain is wfmc with seq10 or fan10 written as a chain.
func openChain(ctx context.Context, s setup) (engine, error) {
	o, err := openWFMC(ctx, s)
	if err != nil || s.workload == wait {
		return o, err
	}
	operator := "THEN"
	if s.workload == fan10 {
		operator = "WHEN"
	}
	_, err = o.(*ours).engine.DeployChain(ctx, "bench", operator+"(step"+strings.Repeat(", step", s.workload.steps()-1)+")")
	return o, err
}

// outside is wfmc with steps that do nothing in another language.
type outside struct {
	engine
	set    *executor.Set
	folder string
}

func openOutside(language, file, code string) func(context.Context, setup) (engine, error) {
	return func(ctx context.Context, s setup) (_ engine, err error) {
		o := &outside{}
		if o.folder, err = os.MkdirTemp("", "wfmc-bench-"); err != nil {
			return nil, err
		}
		applications := filepath.Join(o.folder, "applications.yaml")
		err = errors.Join(
			os.WriteFile(filepath.Join(o.folder, file), []byte(code), 0o600),
			os.WriteFile(applications, []byte("step: {"+language+": "+file+", concurrency: 10000}"), 0o600))
		if err == nil {
			o.set, err = executor.Load(applications, executor.Options{Logger: slog.Default()})
		}
		if err == nil {
			o.engine, err = openWFMC(ctx, s)
		}
		if err != nil {
			return nil, errors.Join(err, os.RemoveAll(o.folder))
		}
		o.engine.(*ours).engine.BindAll(o.set)
		return o, nil
	}
}

func (o *outside) close() error {
	defer o.set.Close()
	return errors.Join(o.engine.close(), os.RemoveAll(o.folder))
}
