//go:build !linux && !darwin

package localpg

import (
	"context"
	"errors"
)

func attach(context.Context, Options) (url string, leave func() error, err error) {
	return "", nil, errors.New("it runs only on Linux (also under WSL) and macOS; install PostgreSQL 15 to 18 and set WFMC_DATABASE_URL")
}
