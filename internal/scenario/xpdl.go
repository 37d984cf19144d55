package scenario

import (
	"cmp"
	"fmt"
	"html"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A clause is one thing that a line `ID: clause; clause` says of an activity.
// In its XML, $1 is the first word after the keyword, $2 the rest, and $* both.
type clause struct{ keyword, xml string }

const (
	manualTask = `<Implementation><Task><TaskManual/></Task></Implementation>`
	message    = `<Message Id="$1" Name="$1"/></TriggerResultMessage>`
	catch      = `<Event><IntermediateEvent $host Trigger=`
	caught     = `</IntermediateEvent></Event>`
	deadline   = `><DeadlineDuration>$1</DeadlineDuration><ExceptionName>$2</ExceptionName></Deadline>`
)

// clauses is in the order of the schema. Those before "manual" take the place of
// a manual task.
var clauses = []clause{
	{"and", `<Route GatewayType="Parallel"/>`},
	{"or", `<Route GatewayType="Inclusive"/>`},
	{"xor", `<Route GatewayType="Exclusive"/>`},
	{"complex", `<Route GatewayType="Complex"/>`},
	{"race", `<Route GatewayType="Exclusive" ExclusiveType="Event"/>`},
	{"run", `<BlockActivity ActivitySetId="$1"/>`},
	{"call", `<Implementation><SubFlow Id="$1" Execution="SYNCHR"><ActualParameters>$actuals</ActualParameters></SubFlow></Implementation>`},
	{"spawn", `<Implementation><SubFlow Id="$1" Execution="ASYNCHR"><ActualParameters>$actuals</ActualParameters></SubFlow></Implementation>`},
	{"tool", `<Implementation><Task><TaskApplication Id="tool"/></Task></Implementation>`},
	{"start", `<Event><StartEvent Trigger="None"/></Event>`},
	{"timer", catch + `"Timer"><TriggerTimer><TimeCycle>$1</TimeCycle></TriggerTimer>` + caught},
	{"message", catch + `"Message"><TriggerResultMessage CatchThrow="CATCH">` + message + caught},
	{"send", catch + `"Message"><TriggerResultMessage CatchThrow="THROW">` + message + caught},
	{"signal", catch + `"Signal"><TriggerResultSignal CatchThrow="CATCH" Name="$1"/>` + caught},
	{"broadcast", catch + `"Signal"><TriggerResultSignal CatchThrow="THROW" Name="$1"/>` + caught},
	{"label", catch + `"Link"><TriggerResultLink CatchThrow="CATCH" Name="$1"/>` + caught},
	{"goto", catch + `"Link"><TriggerResultLink CatchThrow="THROW" Name="$1"/>` + caught},
	{"error", catch + `"Error"><ResultError ErrorCode="$1"/>` + caught},
	{"compensate", catch + `"Compensation"><TriggerResultCompensation/>` + caught},
	{"raise", `<Event><EndEvent Result="Error"><ResultError ErrorCode="$1"/></EndEvent></Event>`},
	{"terminate", `<Event><EndEvent Result="Terminate"/></Event>`},
	{"xml", `$raw`},
	{"manual", manualTask},
	{"limit", `<Limit>$1</Limit>`},
	{"by", `<Performers><Performer>$1</Performer></Performers>`},
	{"deadline", `<Deadline Execution="SYNCHR"` + deadline},
	{"reminder", `<Deadline Execution="ASYNCHR"` + deadline},
	{"while", `<Loop LoopType="Standard"><LoopStandard TestTime="Before"><LoopCondition>$*</LoopCondition></LoopStandard></Loop>`},
	{"repeat", `<Loop LoopType="Standard"><LoopStandard TestTime="After"><LoopCondition>$*</LoopCondition></LoopStandard></Loop>`},
	{"each", `<Loop LoopType="MultiInstance"><LoopMultiInstance MI_Ordering="Sequential"><MI_Condition>$1</MI_Condition></LoopMultiInstance></Loop>`},
	{"all", `<Loop LoopType="MultiInstance"><LoopMultiInstance MI_Ordering="Parallel" $2><MI_Condition>$1</MI_Condition></LoopMultiInstance></Loop>`},
	{"set", `<Assignments><Assignment AssignTime="End"><Target>$1</Target><Expression>$2</Expression></Assignment></Assignments>`},
	{"with", `$raw`},
}

// sketch collects a package. Its statements, one to a line:
//
//	process ID [in:|out:|inout:]NAME=INITIAL...
//	block ID
//	A > B > C [if CONDITION | otherwise | on EXCEPTION | times N]
//	A ~ B                  B compensates A
//	A: CLAUSE; CLAUSE      see clauses; also `at HOST`, `beside HOST`, `wfmc:NAME VALUE`
type sketch struct {
	processes    []*flow
	current      *flow
	roles        map[string]bool
	associations string
	count        int
}

type flow struct {
	id, head    string
	blocks      []*flow
	order       []string
	activities  map[string]string
	transitions string
}

// expand turns the definition part of a scenario into an XPDL 2.2 package.
func expand(lines []string) ([]byte, error) {
	s := &sketch{roles: map[string]bool{}}
	for _, line := range lines {
		if err := s.statement(line); err != nil {
			return nil, fmt.Errorf("%q: %w", line, err)
		}
	}
	var roles, processes string
	for _, role := range slices.Sorted(maps.Keys(s.roles)) {
		roles += `<Participant Id="` + role + `"><ParticipantType Type="ROLE"/></Participant>`
	}
	for _, p := range s.processes {
		var blocks string
		for _, block := range p.blocks {
			blocks += `<ActivitySet Id="` + block.id + `">` + block.body() + `</ActivitySet>`
		}
		processes += `<WorkflowProcess Id="` + p.id + `"><ProcessHeader DurationUnit="h"/>` + p.head + wrap("ActivitySets", blocks) + p.body() + "</WorkflowProcess>\n"
	}
	return []byte(`<Package xmlns="http://www.wfmc.org/2009/XPDL2.2" Id="scenario">
<PackageHeader><XPDLVersion>2.2</XPDLVersion><Vendor>wfmc</Vendor><Created>2027-01-01</Created></PackageHeader><Script Type="text/javascript"/>
` + wrap("Participants", roles) + `<Applications><Application Id="tool"/></Applications>` +
		wrap("Associations", s.associations) + wrap("WorkflowProcesses", processes) + `</Package>`), nil
}

func wrap(element, content string) string {
	if content == "" {
		return ""
	}
	return "<" + element + ">" + content + "</" + element + ">\n"
}

func (f *flow) body() string {
	var activities string
	for _, id := range f.order {
		activities += cmp.Or(f.activities[id], `<Activity Id="`+id+`">`+manualTask+`</Activity>`) + "\n"
	}
	return wrap("Activities", activities) + wrap("Transitions", f.transitions)
}

func (f *flow) mention(id string) {
	if !slices.Contains(f.order, id) {
		f.order = append(f.order, id)
	}
}

func (s *sketch) statement(line string) error {
	switch words := strings.Fields(line); {
	case len(words) < 2:
		return fmt.Errorf("a statement has at least two words")
	case words[0] == "process":
		s.current = &flow{id: words[1], head: variables(words[2:]), activities: map[string]string{}}
		s.processes = append(s.processes, s.current)
	case s.current == nil:
		return fmt.Errorf("no process has begun")
	case words[0] == "block":
		p := s.processes[len(s.processes)-1]
		s.current = &flow{id: words[1], activities: map[string]string{}}
		p.blocks = append(p.blocks, s.current)
	case words[1] == ">":
		s.connect(words)
	case words[1] == "~" && len(words) == 3:
		event := "undo_" + words[0]
		s.associations += fmt.Sprintf(`<Association Id="to_%s" Source="%[1]s" Target="%s" AssociationDirection="To"/>`, event, words[2])
		return cmp.Or(s.describe(event, "compensate; at "+words[0]), s.describe(words[2], `with IsForCompensation="true"`))
	default:
		id, said, _ := strings.Cut(line, ":")
		return s.describe(id, said)
	}
	return nil
}

// variables declares each with the type of its initial value.
func variables(words []string) string {
	var formals, fields string
	for _, word := range words {
		name, initial, _ := strings.Cut(word, "=")
		kind, array := "STRING", strings.HasPrefix(initial, "[")
		if _, err := strconv.Atoi(initial); err == nil {
			kind = "INTEGER"
		} else if initial == "true" || initial == "false" {
			kind = "BOOLEAN"
		}
		body := `<DataType><BasicType Type="` + kind + `"/></DataType>` + wrap("InitialValue", html.EscapeString(initial))
		if mode, name, formal := strings.Cut(name, ":"); formal {
			formals += fmt.Sprintf(`<FormalParameter Id="%s" Mode="%s">%s</FormalParameter>`, name, strings.ToUpper(mode), body)
		} else {
			fields += fmt.Sprintf(`<DataField Id="%s" IsArray="%t">%s</DataField>`, mode, array, body)
		}
	}
	return wrap("FormalParameters", formals) + wrap("DataFields", fields)
}

// connect puts what follows the last activity on the last arrow.
func (s *sketch) connect(words []string) {
	for ; len(words) > 2 && words[1] == ">"; words = words[2:] {
		s.current.mention(words[0])
		s.current.mention(words[2])
		s.count++
		var attribute, condition string
		if rest := words[3:]; len(rest) > 0 {
			switch text := html.EscapeString(strings.Join(rest[1:], " ")); rest[0] {
			case "if":
				condition = `<Condition Type="CONDITION">` + wrap("Expression", text) + `</Condition>`
			case "on":
				condition = `<Condition Type="EXCEPTION">` + wrap("Expression", text) + `</Condition>`
			case "otherwise":
				condition = `<Condition Type="OTHERWISE"/>`
			case "times":
				attribute = ` Quantity="` + text + `"`
			}
		}
		s.current.transitions += fmt.Sprintf(`<Transition Id="t%d" From="%s" To="%s"%s>%s</Transition>`+"\n", s.count, words[0], words[2], attribute, condition)
	}
}

func (s *sketch) describe(id, said string) error {
	var attributes, extended, host string
	parts := make([]string, len(clauses))
	for text := range strings.SplitSeq(said, ";") {
		keyword, raw, _ := strings.Cut(strings.TrimSpace(text), " ")
		first, rest, _ := strings.Cut(raw, " ")
		switch i := slices.IndexFunc(clauses, func(c clause) bool { return c.keyword == keyword }); {
		case strings.HasPrefix(keyword, "wfmc:"):
			extended += fmt.Sprintf(`<ExtendedAttribute Name="%s" Value="%s"/>`, keyword, html.EscapeString(raw))
		case keyword == "at" || keyword == "beside":
			host = fmt.Sprintf(`Target="%s" Interrupting="%t"`, first, keyword == "at")
		case i < 0:
			return fmt.Errorf("there is no clause %q", keyword)
		case keyword == "with":
			attributes += " " + raw
		default:
			var actuals string
			for actual := range strings.FieldsSeq(rest) {
				actuals += wrap("ActualParameter", html.EscapeString(actual))
			}
			if keyword == "by" {
				s.roles[first] = true
			}
			parts[i] += strings.NewReplacer("$1", first, "$2", rest, "$*", html.EscapeString(raw), "$raw", raw, "$actuals", actuals).Replace(clauses[i].xml)
		}
	}
	if manual := slices.Index(clauses, clause{"manual", manualTask}); strings.Join(parts[:manual], "") == "" {
		parts[manual] = manualTask
	}
	s.current.mention(id)
	s.current.activities[id] = `<Activity Id="` + id + `"` + attributes + ">" +
		strings.ReplaceAll(strings.Join(parts, ""), "$host", host) + wrap("ExtendedAttributes", extended) + "</Activity>"
	return nil
}
