package definition

// Symbol is the shape in which an activity is drawn. The kernel ignores it.
type Symbol string

// The symbols. The empty one is a task's box.
const (
	GatewaySymbol      Symbol = "gateway"
	StartSymbol        Symbol = "start"
	IntermediateSymbol Symbol = "intermediate"
	BoundarySymbol     Symbol = "boundary"
	EndSymbol          Symbol = "end"
)

// Point is a place in the diagram of a whole flow, from its top left corner.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// Box is a rectangle by its top left corner. Its size is zero if the file gives none.
type Box struct {
	Point
	Width  float64 `json:"width,omitempty"`
	Height float64 `json:"height,omitempty"`
}

// Lane is a band of the diagram.
type Lane struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	Box  *Box   `json:"box,omitempty"`
	// Vertical says that it is a column, and not a row.
	Vertical bool `json:"vertical,omitempty"`
}

// Attribute is an extended attribute, kept as the file has it. Names may repeat.
type Attribute struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}
