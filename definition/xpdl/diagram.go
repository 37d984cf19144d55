package xpdl

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// A lane with no stated size is as large as its activities need, with this much
// room after the corner of the farthest.
const (
	laneMargin    = 100
	minLaneHeight = 150
)

func attributes(e *element) (all []definition.Attribute) {
	for _, x := range e.extensions() {
		all = append(all, definition.Attribute{Name: x.attr("Name"), Value: x.value()})
	}
	return all
}

// length reads a coordinate. A picture changes no run, so a bad one is zero.
func length(text string) float64 {
	if v, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && math.Abs(v) < 1e9 {
		return v
	}
	return 0
}

func box(x, y, width, height string) *definition.Box {
	if x == "" && y == "" {
		return nil
	}
	return &definition.Box{Point: definition.Point{X: length(x), Y: length(y)}, Width: max(length(width), 0), Height: max(length(height), 0)}
}

// graphics returns the NodeGraphicsInfo of e, preferring one with coordinates.
func graphics(e *element) *element {
	infos := e.all("NodeGraphicsInfos", "NodeGraphicsInfo")
	if i := slices.IndexFunc(infos, func(info *element) bool { return info.find("Coordinates") != nil }); i >= 0 {
		return infos[i]
	}
	return e.find("NodeGraphicsInfos", "NodeGraphicsInfo")
}

func graphicsBox(e *element) *definition.Box {
	info := graphics(e)
	at := info.find("Coordinates")
	return box(at.attr("XCoordinate"), at.attr("YCoordinate"), info.attr("Width"), info.attr("Height"))
}

// position returns an activity's box and lane, and whether the box is measured
// from the lane's corner.
func (r *reader) position(e *element) (_ *definition.Box, lane string, relative bool) {
	value := func(name string) string { return e.extension(name).value() }
	if b, info := graphicsBox(e), graphics(e); b != nil {
		if r.doc.tibco {
			b.X, b.Y = b.X-b.Width/2, b.Y-b.Height/2 // it gives the centre
		}
		return b, info.attr("LaneId"), r.doc.tibco || info.word("ToolId") == "JAWE"
	}
	if x, y, ok := strings.Cut(value("JaWE_GRAPH_OFFSET"), ","); ok {
		return box(x, y, "", ""), value("JaWE_GRAPH_PARTICIPANT_ID"), true
	}
	if b := box(value("XOffset"), value("YOffset"), value("CellWidth"), value("CellHeight")); b != nil {
		return b, value("ParticipantID"), !r.dialect.hooks
	}
	if x := e.extension("Coordinates"); x != nil && x.children != nil {
		return box(x.children[0].attr("xpos"), x.children[0].attr("ypos"), "", ""), "", false
	}
	return r.symbols[e.attr("Id")], graphics(e).attr("LaneId"), false
}

// stardustSymbols finds Stardust's boxes, each measured from the one around it.
func (r *reader) stardustSymbols(e *element, origin definition.Point) {
	if b := box(e.attr("X"), e.attr("Y"), e.attr("Width"), e.attr("Height")); e.Name.Local == "Symbol" && b != nil {
		b.X, b.Y = b.X+origin.X, b.Y+origin.Y
		if origin = b.Point; e.word("Kind") == "ACTIVITY" {
			r.symbols[e.attr("ModelElement")] = b
		}
	}
	for _, child := range e.children {
		r.stardustSymbols(child, origin)
	}
}

// declaredLanes lists the lanes of a flow from the top: its pool's, or JaWE's participants.
func (r *reader) declaredLanes(f *flow) (lanes []definition.Lane) {
	pool := r.doc.pools[f.element.attr("Id")]
	for _, e := range pool.all("Lanes", "Lane") {
		lane := definition.Lane{ID: e.attr("Id"), Name: e.attr("Name"), Box: graphicsBox(e)}
		if outer := graphicsBox(pool); lane.Box != nil && outer != nil && strings.HasPrefix(graphics(e).word("ToolId"), "BIZAGI") {
			lane.Box.X, lane.Box.Y = lane.Box.X+outer.X, lane.Box.Y+outer.Y
		}
		lanes = append(lanes, lane)
	}
	order := cmp.Or(f.element.extension("JaWE_GRAPH_WORKFLOW_PARTICIPANT_ORDER"), f.element.extension("ParticipantVisualOrder"))
	if lanes == nil {
		for _, id := range list(strings.ReplaceAll(order.value(), ";", ",")) {
			lanes = append(lanes, definition.Lane{ID: id})
		}
	}
	return lanes
}

// place gives each activity its lane, and its box in the diagram of the whole flow.
func (r *reader) place(f *flow) {
	lanes, members := r.declaredLanes(f), map[string][]*definition.Box{}
	known := map[string]bool{"": true}
	for _, lane := range lanes {
		known[lane.ID] = true
	}
	for _, n := range f.nodes {
		var relative bool
		if n.Box, n.Lane, relative = r.position(n.element); !known[n.Lane] {
			known[n.Lane], lanes = true, append(lanes, definition.Lane{ID: n.Lane})
		}
		if relative {
			members[n.Lane] = append(members[n.Lane], n.Box)
		}
	}
	vertical, extent := r.vertical(f), "Height"
	if vertical {
		extent = "Width"
		// Columns are placed as rows are, with the axes swapped meanwhile.
		transpose(f, lanes)
		defer transpose(f, lanes)
	}
	var top, width float64
	for _, boxes := range members {
		for _, b := range boxes {
			width = max(width, b.X+b.Width+laneMargin)
		}
	}
	for i := range lanes {
		lane := &lanes[i]
		if lane.Vertical = vertical; lane.Name == "" {
			lane.Name = r.lookup(f.element, "Participant", lane.ID).attr("Name")
		}
		if len(members) == 0 {
			continue
		}
		height := length(graphics(r.doc.lanes[lane.ID]).attr(extent))
		if height <= 0 {
			height = minLaneHeight
			for _, b := range members[lane.ID] {
				height = max(height, b.Y+max(b.Height, laneMargin))
			}
		}
		for _, b := range members[lane.ID] {
			b.Y += top
		}
		lane.Box = &definition.Box{Point: definition.Point{Y: top}, Width: width, Height: height}
		top += height
	}
	if f.element == r.element {
		r.process.Lanes = lanes
	}
	// Bizagi says which lane an activity is in only by where it is drawn.
	for _, n := range f.nodes {
		for _, lane := range lanes[:min(len(lanes), 100)] {
			if b := lane.Box; n.Lane == "" && n.Box != nil && b != nil && b.Y <= n.Box.Y && n.Box.Y < b.Y+b.Height {
				n.Lane = lane.ID
			}
		}
	}
}

func (r *reader) vertical(f *flow) bool {
	jawe := cmp.Or(f.element.extension("JaWE_GRAPH_WORKFLOW_PARTICIPANT_ORIENTATION"), f.element.extension("JaWE_GRAPH_BLOCK_PARTICIPANT_ORIENTATION"))
	return r.doc.pools[f.element.attr("Id")].word("Orientation") == "VERTICAL" || strings.EqualFold(jawe.value(), "VERTICAL")
}

func transpose(f *flow, lanes []definition.Lane) {
	swap := func(b *definition.Box) {
		if b != nil {
			b.X, b.Y, b.Width, b.Height = b.Y, b.X, b.Height, b.Width
		}
	}
	for _, n := range f.nodes {
		swap(n.Box)
	}
	for _, lane := range lanes {
		swap(lane.Box)
	}
}

// bend matches a point as JaWE 1 (x;y;n), Bonita (x-y) and Together (x,y-x,y) write it.
var bend = regexp.MustCompile(`([\d.]+)[,;-]([\d.]+)(?:;\d+)?`)

func bends(e *element) (points []definition.Point) {
	for _, info := range e.all("ConnectorGraphicsInfos", "ConnectorGraphicsInfo") {
		// TIBCO's other entries place labels and anchors.
		if tool := info.attr("ToolId"); points == nil && !strings.HasPrefix(tool, "XPD.") {
			for _, at := range info.all("Coordinates") {
				points = append(points, definition.Point{X: length(at.attr("XCoordinate")), Y: length(at.attr("YCoordinate"))})
			}
		}
	}
	if points != nil {
		return points
	}
	for _, x := range e.extensions() {
		if name := x.word("Name"); name == "BREAKPOINT" || name == "JAWE_GRAPH_BREAK_POINTS" {
			for _, m := range bend.FindAllStringSubmatch(x.value(), -1) {
				points = append(points, definition.Point{X: length(m[1]), Y: length(m[2])})
			}
		}
	}
	return points
}
