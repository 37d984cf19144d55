package data

// AnswerName is the name of a result that is not an object, such as the answer of
// a chain's deciding node.
const AnswerName = "answer"

// AsResult returns an object's members, nothing for null, and any other value
// under [AnswerName].
func (v Value) AsResult() Values {
	if members, ok := v.Members(); ok || v.IsNull() || v.IsZero() {
		return members
	}
	return Values{AnswerName: v}
}

// ResultOf is [ValuesOf] for what a step returns, which need not be an object.
func ResultOf(v any) (Values, error) {
	values, err := ValuesOf(v)
	if err == nil {
		return values, nil
	}
	whole, err := Of(v)
	return whole.AsResult(), err
}
