//go:build unix

package executor

import (
	"os/exec"
	"sync"
	"syscall"
)

// startGuarded starts cmd in a process group with a shell that kills the group
// when its input ends. That happens on stop, and also when the engine dies,
// however it dies.
func startGuarded(cmd *exec.Cmd) (stop func(), err error) {
	guard := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read line; kill -9 0`)
	guard.Env, guard.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, err
	}
	stop = sync.OnceFunc(func() {
		_ = lifeline.Close()
		_ = guard.Wait() // it has killed itself
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}
