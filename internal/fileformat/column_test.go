package fileformat_test

import (
	"errors"
	"math/big"
	"math/rand/v2"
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

// A type from the first values either refuses a later one, or reads them all as
// the type from all the values does.
func TestASampleNeverBendsALaterValue(t *testing.T) {
	tokens := []string{
		"", "0", "1", "12", "007", "234", "500", "2024", "9007199254740993", "99999999999999999999", ".", ".", ",", ",", "-", "+", " ", "e", "e-",
		"(", ")", "NA", "NULL", "NaN", "true", "01/02/2024", "13/02/2024", "01/13/2024", "01.02.2024", "2024-05-17", " 10:00", "Z",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		values := make([]string, 2+random.IntN(2))
		for i := range values {
			for range 1 + random.IntN(3) {
				values[i] += tokens[random.IntN(len(tokens))]
			}
		}
		delimiter := []string{",", ";"}[random.IntN(2)]
		whole, err := readAll(values, values, delimiter)
		if err != nil && !errors.As(err, new(*fileformat.AmbiguityError)) {
			t.Fatalf("%q: %v", values, err)
		}
		sampled, sampleErr := readAll(values[:1], values, delimiter)
		if sampleErr != nil || isText(sampled) || err == nil && isText(whole) && sampled.DataType().ID() == arrow.DECIMAL128 {
			continue
		}
		for i := range values {
			if err != nil || !equal(literal.Format(whole, i), literal.Format(sampled, i)) {
				t.Fatalf("%q with %q reads as %v from a sample, but as %v, %v", values, delimiter, sampled, whole, err)
			}
		}
	}
}

func readAll(sample, values []string, delimiter string) (arrow.Array, error) {
	row := fileformat.Evidence{Delimiter: delimiter}
	for _, value := range sample {
		row.Field("v").Text([]byte(value))
	}
	s, err := fileformat.Rules{Options: &schema.FileOptions{}}.SettleAll([]fileformat.Sighting{{Values: row.Field("v"), File: row.Manner()}}, nil)
	if err != nil {
		return nil, err
	}
	dst := batch.NewColumn(s.Type)
	for _, value := range values {
		if err := s.Columns[0].Append(dst, []byte(value)); err != nil {
			return nil, err
		}
	}
	return dst.Array(), nil
}

func isText(a arrow.Array) bool { return a.DataType().ID() == arrow.STRING }

func equal(a, b string) bool {
	x, isNumber := new(big.Rat).SetString(a)
	y, alsoNumber := new(big.Rat).SetString(b)
	return a == b || isNumber && alsoNumber && x.Cmp(y) == 0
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
