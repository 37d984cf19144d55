package liteflow

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/xmltext"
)

// ruleFile is what the three formats have in common.
type ruleFile struct {
	Nodes struct {
		Node []nodeRule `xml:"node" yaml:"node"`
	} `xml:"nodes" yaml:"nodes"`
	Chains []*chainRule `xml:"chain" yaml:"chain"`
}

type nodeRule struct {
	ID     string `xml:"id,attr" yaml:"id"`
	Name   string `xml:"name,attr" yaml:"name"`
	Type   string `xml:"type,attr" yaml:"type"`
	Enable string `xml:"enable,attr" yaml:"enable"`
	// Rollback names the application that undoes the node.
	Rollback string `xml:"rollback,attr" yaml:"rollback"`
}

type chainFields struct {
	ID        string `xml:"id,attr" yaml:"id"`
	Name      string `xml:"name,attr" yaml:"name"`
	Namespace string `xml:"namespace,attr" yaml:"namespace"`
	Extends   string `xml:"extends,attr" yaml:"extends"`
	Enable    string `xml:"enable,attr" yaml:"enable"`
	Text      string `xml:",chardata" yaml:"value"`
	Body      string `xml:"body" yaml:"-"`
	Route     string `xml:"route" yaml:"route"`
}

type chainRule struct {
	chainFields
	line int
	file *file
	// parsed and parseErr are set when the chain is first needed.
	parsed   *item
	parseErr error
}

func (c *chainRule) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	c.line, _ = d.InputPos()
	return d.DecodeElement(&c.chainFields, &start)
}

func (c *chainRule) UnmarshalYAML(node *yaml.Node) error {
	c.line = node.Line
	return node.Decode(&c.chainFields)
}

func (c *chainRule) id() string { return strings.TrimSpace(cmp.Or(c.ID, c.Name)) }

func (c *chainRule) source() string {
	if strings.TrimSpace(c.Body) != "" {
		return c.Body
	}
	return c.Text
}

func enabled(flag string) bool { return !strings.EqualFold(strings.TrimSpace(flag), "false") }

// head returns the start of a file as UTF-8, as far as the format shows there.
func head(content []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content[:min(len(content), 64<<10)])
	return strings.TrimSpace(string(text))
}

var (
	xmlRules  = regexp.MustCompile(`^(?s:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*<flow[\s>/]`)
	yamlRules = regexp.MustCompile(`^\{|(?m:^["']?flow["']?\s*:)`)
	yamlLine  = regexp.MustCompile(`line (\d+)`)
)

// Recognises reports whether a file is a rule file, by its content, or else by its name.
func Recognises(f definition.File) bool {
	text := head(f.Content)
	if strings.HasPrefix(text, "<") {
		return xmlRules.MatchString(text)
	}
	suffix := strings.ToLower(path.Ext(f.Name))
	return !strings.HasPrefix(text, "PK") && yamlRules.MatchString(text) || suffix == ".json" || suffix == ".yml" || suffix == ".yaml"
}

var jsonEscape = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.`)

// asYAMLEscape respells JSON's escapes, of which YAML's reader lacks surrogate pairs and "\/".
func asYAMLEscape(escape []byte) []byte {
	var text string
	_ = json.Unmarshal([]byte(`"`+string(escape)+`"`), &text) // the whole file is valid
	quoted := strconv.QuoteToASCII(text)
	return []byte(quoted[1 : len(quoted)-1])
}

// decode returns the line of an error too.
func decode(content []byte) (rules ruleFile, line int, err error) {
	if len(content) > definition.MaxFileSize {
		return rules, 1, fmt.Errorf("the file is larger than the limit of %d MiB", definition.MaxFileSize>>20)
	}
	if strings.HasPrefix(head(content), "<") {
		decoder, err := xmltext.NewDecoder(content)
		if err != nil {
			return rules, 1, err
		}
		err = decoder.Decode(&rules)
		line, _ = decoder.InputPos()
		return rules, line, err
	}
	// JSON is read as the YAML that it is, which gives line numbers.
	if json.Valid(content) {
		content = jsonEscape.ReplaceAllFunc(content, asYAMLEscape)
	}
	var document struct {
		Flow *ruleFile `yaml:"flow"`
	}
	if err := yaml.Unmarshal(content, &document); err != nil {
		if found := yamlLine.FindStringSubmatch(err.Error()); found != nil {
			line, _ = strconv.Atoi(found[1])
		}
		return rules, max(line, 1), fmt.Errorf("not a rule file in JSON or YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if document.Flow == nil {
		return rules, 1, errors.New(`a rule file has "flow" at its top`)
	}
	return *document.Flow, 0, nil
}
