// Package formats gives each file to the reader of its format, so that a rule
// file works wherever XPDL does.
package formats

import (
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/liteflow"
	"github.com/wfmc-go/engine/definition/xpdl"
)

// Read returns one package for each file, in order. The options are for XPDL only.
func Read(files []definition.File, options xpdl.Options) []*definition.Package {
	var rules, others []definition.File
	isRules := make([]bool, len(files))
	for i, file := range files {
		if isRules[i] = liteflow.Recognises(file); isRules[i] {
			rules = append(rules, file)
		} else {
			others = append(others, file)
		}
	}
	read := map[bool][]*definition.Package{true: liteflow.Read(rules), false: xpdl.Read(others, options)}
	packages := make([]*definition.Package, len(files))
	for i, kind := range isRules {
		packages[i], read[kind] = read[kind][0], read[kind][1:]
	}
	return packages
}
