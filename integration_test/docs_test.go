package integration

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestGoInTheDocsIsQuotedFromCodeThatCompiles(t *testing.T) {
	t.Parallel()
	repository := os.DirFS("..")
	// Runs of white space count as one, since gofmt aligns by what is nearby.
	squeezed := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	var sources []string
	err := fs.WalkDir(repository, ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			sources = append(sources, squeezed(must(fs.ReadFile(repository, path))))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	blocks := 0
	for _, page := range append(must(fs.Glob(repository, "README.md")), must(fs.Glob(repository, "docs/*.md"))...) {
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllSubmatch(must(fs.ReadFile(repository, page)), -1) {
			blocks++
			if quote := squeezed(block[1]); !slices.ContainsFunc(sources, func(s string) bool { return strings.Contains(s, quote) }) {
				t.Errorf("%s: no .go file has\n%s", page, block[1])
			}
		}
	}
	if blocks == 0 {
		t.Error("the docs have no Go")
	}
}
