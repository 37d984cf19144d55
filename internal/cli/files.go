package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/formats"
	"github.com/wfmc-go/engine/definition/xpdl"
)

// dialect is the value of --dialect.
type dialect string

func (d *dialect) addFlag(flags *pflag.FlagSet) {
	known := strings.Join(xpdl.Dialects(), ", ")
	flags.Func("dialect", "read the files with the meaning of this `producer`: "+known+" (default: each file's own)", func(name string) error {
		name = strings.ToLower(name)
		if !slices.Contains(xpdl.Dialects(), name) {
			return errors.New("use one of " + known)
		}
		*d = dialect(name)
		return nil
	})
}

// read returns the files that could be opened, and a package for every path,
// in order. The files are read together, since they may refer to each other.
func (d dialect) read(paths []string) ([]definition.File, []*definition.Package) {
	var files []definition.File
	packages := make([]*definition.Package, len(paths))
	for i, path := range paths {
		content, err := readBounded(path)
		if err == nil {
			files = append(files, definition.File{Name: path, Content: content})
			continue
		}
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err
		}
		packages[i] = &definition.Package{File: path, Problems: []definition.Problem{
			{Severity: definition.Error, File: path, Line: 1, Message: "cannot read the file: " + err.Error()},
		}}
	}
	read := formats.Read(files, xpdl.Options{Dialect: string(d)})
	for i := range packages {
		if packages[i] == nil {
			packages[i], read = read[0], read[1:]
		}
	}
	return files, packages
}

// readBounded stops one byte past the limit, which is enough for the reader to
// refuse the file. A pipe has no size that could be asked for beforehand.
func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, definition.MaxFileSize+1))
}
