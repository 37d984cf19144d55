//go:build linux || darwin

package localpg

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// account is who PostgreSQL's programs run as. The zero value is the caller.
type account struct{ other *syscall.Credential }

// serverAccount is the caller, unless that is root, whom PostgreSQL refuses.
func serverAccount() (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	if runtime.GOOS != "linux" {
		return account{}, errors.New("PostgreSQL does not run as root; run without sudo or set WFMC_DATABASE_URL")
	}
	for _, name := range []string{"postgres", "nobody"} {
		if u, err := user.Lookup(name); err == nil {
			uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
			gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
			return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
		}
	}
	return account{}, errors.New(`PostgreSQL does not run as root and there is no account "postgres" or "nobody"; run as another user or set WFMC_DATABASE_URL`)
}

// command prepares a program in a session of its own, out of reach of the
// terminal's Ctrl-C, and without the caller's PG* settings, locale and secrets.
func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: a.other}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// handOver gives a folder to the account. A program that inherits dir as its
// file 4 finds the folder under name. For another account that name goes
// through the open file, so the folders above can stay closed to it.
func (a account) handOver(path string) (dir *os.File, name string, err error) {
	name = path
	if a.other != nil {
		name = "/proc/self/fd/4"
		if err := a.own(path); err != nil {
			return nil, "", err
		}
	}
	dir, err = os.Open(path)
	return dir, name, err
}

// own covers data that root has restored from a copy, and a change of account.
// The top folder comes last, so that an interrupted pass is repeated.
func (a account) own(path string) error {
	if uid, err := owner(path); err != nil || uid == a.other.Uid {
		return err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	uid, gid := int(a.other.Uid), int(a.other.Gid)
	err = fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return root.Lchown(name, uid, gid)
	})
	if err != nil {
		return err
	}
	return root.Chown(".", uid, gid)
}

// cacheDir is where downloads are kept. PostgreSQL resolves its own real path,
// so for another account they have to be outside root's home.
func (a account) cacheDir() (string, error) {
	if a.other != nil {
		return "/var/cache/wfmc", nil
	}
	base, err := os.UserCacheDir()
	return filepath.Join(base, "wfmc"), err
}

func owner(path string) (uid uint32, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Stat_t).Uid, nil
}
