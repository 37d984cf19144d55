//go:build !unix

package executor

import (
	"errors"
	"os/exec"
)

func startGuarded(*exec.Cmd) (stop func(), err error) {
	return nil, errors.New("blocks in Python and Node need Linux or macOS")
}
