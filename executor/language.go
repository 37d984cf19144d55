package executor

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var (
	//go:embed host.py
	pythonHost string
	//go:embed host.mjs
	nodeHost string
)

// language is how to run blocks of one kind.
type language struct {
	name string
	// markers are the files that make a folder a package.
	markers []string
	// command returns the program and arguments that run a file's host in a folder.
	command func(folder, file string) ([]string, error)
}

var python = language{
	name:    "python",
	markers: []string{".venv", "venv", "pyproject.toml", "requirements.txt"},
	command: func(folder, _ string) ([]string, error) {
		interpreter, err := exec.LookPath("python3")
		for _, environment := range []string{"venv", ".venv"} {
			if exists(folder, environment, "pyvenv.cfg") {
				interpreter, err = exec.LookPath(filepath.Join(folder, environment, "bin", "python"))
			}
		}
		return []string{interpreter, "-u", "-X", "utf8", "-c", pythonHost}, err
	},
}

var node = language{
	name:    "node",
	markers: []string{"package.json"},
	command: func(_, file string) ([]string, error) {
		interpreter, err := exec.LookPath("node")
		command := []string{interpreter, "--input-type=module", "-e", nodeHost}
		if err != nil || !slices.Contains([]string{".ts", ".mts", ".cts"}, filepath.Ext(file)) {
			return command, err
		}
		const strip = "--experimental-strip-types"
		if exec.Command(interpreter, strip, "-e", "").Run() != nil {
			return nil, fmt.Errorf("%s cannot run TypeScript; that needs Node 22.6 or later", interpreter)
		}
		return slices.Insert(command, 1, strip), nil
	},
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// packageOf returns the nearest folder with a marker, from a file's own up to the
// top one, or else the file's own.
func (l language) packageOf(file, top string) string {
	for folder := filepath.Dir(file); ; folder = filepath.Dir(folder) {
		if slices.ContainsFunc(l.markers, func(marker string) bool { return exists(folder, marker) }) {
			return folder
		}
		if folder == top || folder == filepath.Dir(folder) {
			return filepath.Dir(file)
		}
	}
}

// environment has only what an interpreter needs and what the operator names, so
// that the engine's secrets stay out whatever they are called.
func environment(interpreter string, named []string) (env []string) {
	const harmless = "PATH HOME USER LANG LC_ALL LC_CTYPE TZ TMPDIR SSL_CERT_FILE SSL_CERT_DIR PYTHONPATH PYENV_ROOT PYENV_VERSION NODE_PATH NODE_EXTRA_CA_CERTS"
	for _, name := range append(strings.Fields(harmless), named...) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	if bin := filepath.Dir(interpreter); exists(bin, "..", "pyvenv.cfg") {
		env = append(env, "VIRTUAL_ENV="+filepath.Dir(bin), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	return env
}
