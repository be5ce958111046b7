package fileformat_test

import (
	"errors"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/internal/literal"
	"github.com/lakelift/lakelift/schema"
)

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// Whatever the values, the type that they settle on takes every one of them,
// text unchanged and plain numbers with their value.
func FuzzInferenceCostsNoValue(f *testing.F) {
	for _, seed := range []string{
		"1|2.5|NA", "007|1", "1,5|1.000,25", "1 234,5|(3)|4-", "9223372036854775808|1e3", "-0|-0.0", "1e308|1e-320|0e999",
		"2024-05-17|17 May 2024 1:05 PM", "13/01/2024|01/02/2024", "2024-05-17T10:00Z", "TRUE|false", "NULL|", "NaN|-inf|1",
		"0.10000000000000001|123456789012345.59", "1,234|1.234|5,5",
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, joined string, decimals bool) {
		if !utf8.ValidString(joined) {
			t.Skip()
		}
		values := strings.Split(joined, "|")
		var seen fileformat.Evidence
		for _, value := range values {
			seen.Text([]byte(value))
		}
		column, err := fileformat.Rules{Options: &schema.FileOptions{Decimals: decimals}}.Settle(&seen, nil)
		if errors.As(err, new(*fileformat.AmbiguityError)) {
			t.Skip()
		} else if err != nil {
			t.Fatal(err)
		}
		dst := batch.NewColumn(column.Type)
		for i, value := range values {
			if err := column.Append(dst, []byte(value)); err != nil {
				t.Fatalf("%s refuses %q: %v", column.Type, value, err)
			}
			if got := dst.Array(); !keeps(got, i, value, joined) {
				t.Fatalf("%s makes %s of %q", column.Type, literal.Format(got, i), value)
			}
		}
	})
}

func keeps(a arrow.Array, row int, value, all string) bool {
	if text, ok := a.(*array.String); ok {
		return text.IsNull(row) || text.Value(row) == value
	}
	// With a comma or two points about, a point may separate thousands.
	if !plainNumber.MatchString(value) || strings.Contains(all, ",") || regexp.MustCompile(`\.\d+\.`).MatchString(all) {
		return true
	}
	want, _ := new(big.Rat).SetString(value)
	if doubles, ok := a.(*array.Float64); ok {
		nearest, _ := want.Float64()
		return doubles.Value(row) == nearest
	}
	got, ok := new(big.Rat).SetString(literal.Format(a, row))
	return ok && got.Cmp(want) == 0
}
