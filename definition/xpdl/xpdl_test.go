package xpdl_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/xpdl"
)

const (
	v1 = "http://www.wfmc.org/2002/XPDL1.0"
	v2 = "http://www.wfmc.org/2008/XPDL2.1"
)

func pack(namespace, id, body string) string {
	return `<Package xmlns="` + namespace + `" Id="` + id + `">` + body + `</Package>`
}

func processes(each ...string) string {
	return "<WorkflowProcesses>" + strings.Join(each, "") + "</WorkflowProcesses>"
}

func process(id, head, activities, transitions string) string {
	return `<WorkflowProcess Id="` + id + `">` + head + `<Activities>` + activities + `</Activities><Transitions>` +
		transitions + `</Transitions></WorkflowProcess>`
}

func activity(id, body string) string { return `<Activity Id="` + id + `">` + body + `</Activity>` }

func routes(ids ...string) (all string) {
	for _, id := range ids {
		all += activity(id, "<Route/>")
	}
	return all
}

func does(body string) string { return "<Implementation>" + body + "</Implementation>" }

func restrict(body string) string {
	return "<TransitionRestrictions><TransitionRestriction>" + body + "</TransitionRestriction></TransitionRestrictions>"
}

func edge(from, to, body string) string {
	return fmt.Sprintf(`<Transition Id="%s%s" From="%[1]s" To="%[2]s">%s</Transition>`, from, to, body)
}

func when(condition string) string { return "<Condition>" + condition + "</Condition>" }

func typed(element, attributes, kind, rest string) string {
	return fmt.Sprintf(`<%s %s><DataType><BasicType Type="%s"/></DataType>%s</%[1]s>`, element, attributes, kind, rest)
}

func passing(actuals ...string) string {
	return "<ActualParameters><ActualParameter>" + strings.Join(actuals, "</ActualParameter><ActualParameter>") +
		"</ActualParameter></ActualParameters>"
}

func file(name, content string) definition.File {
	return definition.File{Name: name, Content: []byte(content)}
}

func read(dialect, content string) *definition.Package {
	return xpdl.Read([]definition.File{file("a.xpdl", content)}, xpdl.Options{Dialect: dialect})[0]
}

// runnable returns the package's first process, which must be able to run.
func runnable(t *testing.T, pkg *definition.Package) *definition.Process {
	t.Helper()
	if len(pkg.Processes) == 0 || !pkg.Runnable(pkg.Processes[0]) {
		t.Fatalf("not runnable: %v", pkg.Problems)
	}
	return pkg.Processes[0]
}

func problem(t *testing.T, pkg *definition.Package, severity definition.Severity, text string) definition.Problem {
	t.Helper()
	for _, p := range pkg.Problems {
		if p.Severity == severity && strings.Contains(p.Message, text) && p.Hint != "" && p.Line > 0 {
			return p
		}
	}
	t.Fatalf("no %s with %q, a line and a hint among %v", severity, text, pkg.Problems)
	return definition.Problem{}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// steps spells an activity's work, as in "person price(IN sku)".
func steps(a *definition.Activity) string {
	var words []string
	for _, step := range a.Steps {
		word := cmp.Or(step.Name, "person")
		for _, p := range step.Parameters {
			word += fmt.Sprintf("(%s %s)", p.Mode, p.Name)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestEncodings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		label, id string
		saved     encoding.Encoding
	}{
		{"UTF-8", "prüfen", unicode.UTF8BOM},
		{"ISO-8859-1", "prüfen", charmap.ISO8859_1},
		{"ISO-8859-1", "prüfen", unicode.UTF8BOM},
		{"windows-1251", "заказ", charmap.Windows1251},
		{"Shift_JIS", "注文", japanese.ShiftJIS},
		{"UTF-16", "注文", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-16", "注文", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
	} {
		content, err := c.saved.NewEncoder().String(`<?xml version="1.0" encoding="` + c.label + "\"?>\r\n" +
			pack(v1, "k", processes(process("p", "", "\r\n"+routes(c.id), ""))))
		if err != nil {
			t.Fatal(err)
		}
		a := runnable(t, read("", content)).Activities[0]
		equal(t, c.label, a.ID, c.id)
		equal(t, c.label+" line", a.Line, 3)
	}
}

func TestRefusedFiles(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"":                         "no XML element",
		"<Package><a></Package>":   "not well-formed",
		"<Package/><Package/>":     "second root",
		"<definitions/>":           "not XPDL",
		`<Package xmlns="urn:x"/>`: "not XPDL",
		strings.Repeat("<a>", 201): "limit of 200",
		strings.Repeat(" ", definition.MaxFileSize+1):                   "limit of 16 MiB",
		`<?xml version="1.0" encoding="martian"?><Package/>`:            "martian",
		`<!DOCTYPE Package [<!ENTITY e "text">]><Package>&e;</Package>`: "&e;",
	} {
		pkg := read("", content)
		problem(t, pkg, definition.Error, want)
		equal(t, "Read", pkg.Read, false)
	}
	problem(t, read("camunda", "<Package/>"), definition.Error, "unknown dialect")
}

func TestTypesThatExplodeAreRefused(t *testing.T) {
	t.Parallel()
	var declarations string
	for i := range 40 {
		declarations += fmt.Sprintf(`<TypeDeclaration Id="t%d"><RecordType><Member Name="a"><DeclaredType Id="t%d"/></Member>`+
			`<Member Name="b"><DeclaredType Id="t%[2]d"/></Member></RecordType></TypeDeclaration>`, i, i+1)
	}
	problem(t, read("", pack(v1, "k", `<TypeDeclarations>`+declarations+`<TypeDeclaration Id="t40"/></TypeDeclarations>`+
		processes(process("p", `<DataFields><DataField Id="x"><DataType><DeclaredType Id="t0"/></DataType></DataField></DataFields>`,
			routes("a"), "")))), definition.Error, "expand past the limit")
}

func TestDialectDefaults(t *testing.T) {
	t.Parallel()
	no := does("<No/>")
	body := processes(process("p", "", activity("a", no)+activity("b", no)+activity("c", no),
		edge("a", "b", when("x == 1"))+edge("a", "c", when("x == 2"))+edge("b", "c", "")))
	for vendor, want := range map[string]string{
		"Acme":                `standard "" "" []`,
		"Together":            `shark "first" "" [person]`,
		"Shoobx":              `zope "first" "" []`,
		"Bonita Project Team": `bonita "" "all" []`,
		"OFBiz.org":           `ofbiz "" "all" []`,
	} {
		pkg := read("", pack(v1, "k", "<PackageHeader><Vendor>"+vendor+"</Vendor></PackageHeader>"+body))
		p := runnable(t, pkg)
		equal(t, vendor, fmt.Sprintf("%s %q %q [%s]", pkg.Dialect, p.Activity("a").Split, p.Activity("c").Join, steps(p.Activity("b"))), want)
	}
	for condition, want := range map[string]string{"not x": "zope", `x == "this and that"`: "shark", "approved": "shark"} {
		equal(t, condition, read("", pack(v1, "k", "<PackageHeader><Vendor>Together</Vendor></PackageHeader>"+
			strings.Replace(body, "x == 1", condition, 1))).Dialect, want)
	}
	for _, name := range xpdl.Dialects() {
		equal(t, "override", read(name, pack(v1, "k", body)).Dialect, name)
	}
}

func TestSplitOrderCaseAndSpace(t *testing.T) {
	t.Parallel()
	p := runnable(t, read("", pack(v1, "k", processes(process("p", "",
		activity(" a ", "<Route/>"+restrict(`<Split Type=" xor "><TransitionRefs><TransitionRef Id="ad"/>`+
			`<TransitionRef Id="stale"/><TransitionRef Id=" ac"/></TransitionRefs></Split>`))+routes("b", "c", "d", "e"),
		edge("a", "b", `<Condition Type="Otherwise"/>`)+edge("a", "c", when("\n x == 1 \n"))+edge("a", "d", when(" "))+
			edge("a", "e", `<Condition Type="exception"> late </Condition>`))))))
	a := p.Activity("a")
	var got string
	for _, out := range a.Outgoing {
		got += fmt.Sprintf("%s:%s:%t:%s ", out.To, out.Kind, out.Condition != nil, out.Exception)
	}
	equal(t, "exits", got, "d::false: c::true: b:otherwise:false: e:exception:false:late ")
	equal(t, "split", a.Split, definition.SplitFirst)
	equal(t, "gateway", a.Gateway, true)
}

func TestGatewaysAndEvents(t *testing.T) {
	t.Parallel()
	p := runnable(t, read("", pack(v2, "k", processes(process("p", "",
		routes("stray", "pick")+activity("start", `<Event><StartEvent Trigger="None"/></Event>`)+
			activity("x", does("<Task/>")+`<Loop LoopType="None"/>`)+activity("y", does("<Task><TaskScript/></Task>"))+
			activity("join", `<Route GatewayType="Parallel"/><v:Deadline xmlns:v="urn:vendor"/>`),
		edge("start", "pick", "")+edge("pick", "x", "<Condition/>")+edge("pick", "y", "")+edge("x", "join", "")+edge("y", "join", ""))))))
	equal(t, "entries", fmt.Sprint(p.Entries), "[start]")
	equal(t, "split", p.Activity("pick").Split, definition.SplitChoice)
	equal(t, "join", p.Activity("join").Join, definition.JoinAll)
	equal(t, "work", steps(p.Activity("x"))+" "+steps(p.Activity("y")), "person y")
}

func TestSteps(t *testing.T) {
	t.Parallel()
	const start, finish = "<StartMode><Manual/></StartMode>", "<FinishMode><Manual/></FinishMode>"
	head := `<Participants><Participant Id="cron"><ParticipantType Type="SYSTEM"/></Participant>
		<Participant Id="clerk"><ParticipantType Type="ROLE"/></Participant></Participants>
		<Applications><Application Id="price"><FormalParameters>` + typed("FormalParameter", `Id="sku"`, "STRING", "") +
		typed("FormalParameter", `Id="total" Mode="out"`, "FLOAT", "") + `</FormalParameters></Application></Applications>`
	for _, c := range []struct{ dialect, body, want string }{
		{"", does("<No/>") + "<Performer>cron</Performer>", ""},
		{"", does("<No/>") + "<Performer>clerk</Performer>", "person"},
		{"shark", does("<No/>") + start + finish, "person"},
		{"", does(`<Tool Id="a"/><Tool Id="b"/>`) + start + finish, "person a b person"},
		{"", does(`<Tool Id="a"/>`) + finish, "a person"},
		{"", does(`<Tool Id="price">` + passing(`"A1"`, "sum") + `</Tool>`), "price(IN sku)(OUT total)"},
		{"", does(`<Tool Id="other">` + passing("sum", "1") + `</Tool>`), "other(IN sum)(IN arg2)"},
		{"", does(`<Task><TaskApplication Id="price"><DataMappings><DataMapping Formal="total" Direction="OUT">
			<Actual>sum</Actual></DataMapping></DataMappings></TaskApplication></Task>`), "price(OUT total)"},
		{"bonita", does("<No/>") + start + `<ExtendedAttributes><ExtendedAttribute Name="hook" Value="org.Mail">
			<HookEventName>task:onFinish</HookEventName></ExtendedAttribute></ExtendedAttributes>`, "person org.Mail"},
	} {
		p := runnable(t, read(c.dialect, pack(v1, "k", head+processes(process("p", "", activity("a", c.body), "")))))
		equal(t, c.body, steps(p.Activities[0]), c.want)
	}
}

func TestFields(t *testing.T) {
	t.Parallel()
	initial := func(text string) string { return "<InitialValue>" + text + "</InitialValue>" }
	p := runnable(t, read("", pack(v1, "k",
		"<DataFields>"+typed("DataField", `Id="rate"`, "STRING", "")+typed("DataField", `Id="tags" IsArray="1"`, "STRING", "")+"</DataFields>"+
			processes(process("p", "<DataFields>"+typed("DataField", `Id="rate"`, "float", initial(" 100.00 "))+
				typed("DataField", `Id="ok"`, "BOOLEAN", initial("TRUE"))+"</DataFields><FormalParameters>"+
				typed("FormalParameter", `Id="ok" Mode="INOUT"`, "BOOLEAN", "")+"</FormalParameters>", routes("a"), "")))))
	var got string
	for _, f := range p.Fields {
		got += fmt.Sprintf("%s:%s:%s:%s ", f.Name, f.Mode, f.Type.Kind, f.Initial)
	}
	equal(t, "fields", got, "ok:INOUT:boolean:true rate::decimal:100.00 tags::array: ")
}

func TestErrorsStopOnlyTheirProcess(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		deadline("soon"):               "neither a duration",
		deadline("5"):                  "no unit",
		`<BlockActivity BlockId="s"/>`: "unknown activity set",
		`<Loop LoopType="Standard"/>`:  "how often",
		`<Event><StartEvent Trigger="Conditional"/></Event>`:      "Conditional",
		`<Event><StartEvent><TriggerTimer/></StartEvent></Event>`: "has no time",
		`<Route GatewayType="Complex"/>`:                          "complex join",
		extended("wfmc:Quorum", "3"):                              "quorum",
		extended("wfmc:Qorum", "1"):                               "no extended attribute",
		`<Route GatewayType="Sometimes"/>`:                        "unknown GatewayType",
		does(`<SubFlow Id="good">` + passing("1") + `</SubFlow>`): "passes 1 parameters",
		does(`<Tool Id="t">` + passing("1 +") + `</Tool>`):        "ActualParameter",
	} {
		pkg := read("", pack(v2, "k", processes(process("good", "", routes("a"), ""), process("empty", "", "", ""),
			process("bad", "", routes("a", "b")+"\n"+activity("c", body)+"\n", edge("a", "c", "")+edge("b", "c", "")+edge("a", "nowhere", "")))))
		runnable(t, pkg)
		found := problem(t, pkg, definition.Error, want)
		equal(t, want, fmt.Sprint(found.File, " ", found.Process, " ", found.Line), "a.xpdl bad 2")
		problem(t, pkg, definition.Error, "nowhere")
	}
}

func TestJoinsThatMeanMore(t *testing.T) {
	t.Parallel()
	diamond := func(join, condition string) string {
		return pack(v1, "k", processes(process("p", "", routes("a", "b", "c")+activity("d", "<Route/>"+restrict(`<Join Type="`+join+`"/>`)),
			edge("a", "b", condition)+edge("a", "c", condition)+edge("b", "d", "")+edge("c", "d", ""))))
	}
	join := func(dialect, content string) definition.Join {
		return runnable(t, read(dialect, content)).Activity("d").Join
	}
	equal(t, "plain", join("standard", diamond("AND", "")), definition.JoinAll)
	equal(t, "Bonita's AND", join("bonita", diamond("AND", when("x == 1"))), definition.JoinAll)
	equal(t, "after conditions", join("standard", diamond("AND", when("x == 1"))), definition.JoinPossible)
	equal(t, "Bonita's XOR", join("bonita", diamond("XOR", "")), definition.JoinSome)
}

func TestExternalPackages(t *testing.T) {
	t.Parallel()
	formals := "<FormalParameters>" + typed("FormalParameter", `Id="n"`, "INTEGER", "") + "</FormalParameters>"
	shared := file("repo.xpdl", pack(v1, "shared", `<ExternalPackages><ExternalPackage href="a.xpdl"/></ExternalPackages>
		<Applications><Application Id="count">`+formals+`</Application></Applications>`+processes(process("child", formals, routes("a"), ""))))
	main := func(kind string) definition.File {
		return file("a.xpdl", pack(v1, "k", `<ExternalPackages><ExternalPackage href="..\lib\repo.xpdl"/></ExternalPackages>`+
			processes(process("p", "<DataFields>"+typed("DataField", `Id="x"`, kind, "")+"</DataFields>",
				activity("a", does(`<Tool Id="count">`+passing("x")+`</Tool>`))+activity("b", does(`<SubFlow Id="child">`+passing("x")+`</SubFlow>`)), ""))))
	}
	p := runnable(t, xpdl.Read([]definition.File{main("INTEGER")}, xpdl.Options{Library: []definition.File{shared}})[0])
	equal(t, "tool", steps(p.Activity("a")), "count(IN n)")
	equal(t, "callee's package", p.Activity("b").Steps[0].Package, "shared")

	problem(t, xpdl.Read([]definition.File{main("BOOLEAN"), shared}, xpdl.Options{})[0], definition.Error, `activity "b" pairs variable "x"`)

	alone := xpdl.Read([]definition.File{main("INTEGER")}, xpdl.Options{})[0]
	runnable(t, alone)
	problem(t, alone, definition.Warning, "external package")
	problem(t, alone, definition.Warning, `sub-flow "child"`)
}
