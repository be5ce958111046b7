package cast

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/decimal128"

	"github.com/lakelift/lakelift/internal/literal"
)

// Check returns an [*Error] for a value that an array of a lake type can hold
// but the lake cannot: a string that is not UTF-8, or a decimal with more
// digits than its precision.
func Check(a arrow.Array) error { return check(a, 0, a.Len()) }

// check checks the rows from start up to end.
func check(a arrow.Array, start, end int) error {
	if start == end {
		return nil
	}
	switch a := a.(type) {
	case *array.String:
		return checkStrings(a, start, end)
	case *array.Decimal128:
		return checkDecimals(a, start, end)
	case *array.Struct:
		return checkNested(a, start, end, func(start, end int) error {
			for i := range a.NumField() {
				if err := check(a.Field(i), start, end); err != nil {
					return inField(err, a.DataType().(*arrow.StructType).Field(i).Name)
				}
			}
			return nil
		})
	case array.ListLike:
		return checkNested(a, start, end, func(start, end int) error {
			first, _ := a.ValueOffsets(start)
			_, last := a.ValueOffsets(end - 1)
			return check(a.ListValues(), int(first), int(last))
		})
	}
	return nil
}

// checkNested checks the children of all rows at once, and only on a fault row
// by row, since the fault may lie under a NULL.
func checkNested(a arrow.Array, start, end int, children func(start, end int) error) error {
	if children(start, end) == nil {
		return nil
	}
	for row := start; row < end; row++ {
		if a.IsNull(row) {
			continue
		}
		if e, ok := errors.AsType[*Error](children(row, row+1)); ok {
			return &Error{row, e.Err}
		}
	}
	return nil
}

func checkStrings(a *array.String, start, end int) error {
	offsets := a.ValueOffsets()[start : end+1]
	if offsets[0] == offsets[len(offsets)-1] || allUTF8(a.Data().Buffers()[2].Bytes(), offsets) {
		return nil
	}
	for row := start; row < end; row++ {
		if a.IsValid(row) && !utf8.ValidString(a.Value(row)) {
			return &Error{row, fmt.Errorf("%s is not valid UTF-8", literal.Quote([]byte(a.Value(row))))}
		}
	}
	return nil
}

// allUTF8 reports whether the text is valid as a whole, and no value starts in
// the middle of a character.
func allUTF8(text []byte, offsets []int32) bool {
	text = text[:offsets[len(offsets)-1]]
	for _, at := range offsets {
		if int(at) < len(text) && !utf8.RuneStart(text[at]) {
			return false
		}
	}
	return utf8.Valid(text[offsets[0]:])
}

func checkDecimals(a *array.Decimal128, start, end int) error {
	limit := decimal128.GetScaleMultiplier(int(a.DataType().(*arrow.Decimal128Type).Precision))
	for i, v := range a.Values()[start:end] {
		if row := start + i; !within(v, limit) && a.IsValid(row) {
			return &Error{row, misfit(a, row, a.DataType())}
		}
	}
	return nil
}
