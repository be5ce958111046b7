package jsonfile_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lakelift/lakelift/schema"
)

var seeds = []string{
	`1`, `-0.5e+3`, `12345678901234567890.5`, `"a\u00e9\ud83d\ude00\n"`, `"2024-05-17"`, `[1,"a",null,{"b":[]}]`, `{"a":1,"A":2}`,
	`[{"a":1,"b":{"c":[true]}},{"b":null,"a":2.5},{}]`, `[[1],[],[1e30]]`, `{'a':01, /* c */ b:NaN,}`, "1}\n{\"v\":[", `"\ud800"`,
}

// beyondStandard matches where this package knowingly differs from encoding/json.
var beyondStandard = regexp.MustCompile(`NaN|Infinity|(?i)\\ud[89a-f]`)

func decode(t *testing.T, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return value
}

// FuzzSyntax checks that a value is taken if and only if it is JSON, and comes
// out as the same value.
func FuzzSyntax(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	asText := loading{hints: map[string]schema.Type{"v": schema.String}, options: schema.FileOptions{MaxDepth: 10_000}}
	f.Fuzz(func(t *testing.T, value string) {
		record := `{"v":[` + value + `]}`
		got, err := asText.try(t.Context(), inputOf(record))
		taken := err == nil && len(got.rows) == 1 && len(got.rejected) == 0
		switch valid := json.Valid([]byte(record)) && utf8.ValidString(record); {
		case beyondStandard.MatchString(value) && (!taken || !valid), valid && !json.Valid([]byte("["+value+"]")):
		case taken != valid:
			t.Fatalf("valid is %v, but got %+v, %v", valid, got, err)
		case taken && !reflect.DeepEqual(decode(t, got.rows[0]), decode(t, "["+value+"]")):
			t.Fatalf("got %s", got.rows[0])
		}
	})
}

// FuzzScalars checks the shortcuts for plain values: a column of any type takes
// only JSON, and stores what a list of that type does.
func FuzzScalars(f *testing.F) {
	for _, seed := range append(seeds, `0`, `-0`, `01`, `1.`, `-.5`, `0.000000000000001`, `999999999999999999`, `nul`, `"a`) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if strings.ContainsAny(value, ",{}[]\r\n") {
			return
		}
		for _, first := range []string{`1`, `0.5`, `"a"`, `"2024-05-17"`} {
			bare := loading{sample: 1}.load(t, fmt.Sprintf(`{"v":%s} {"v":%s}`, first, value))
			listed := loading{sample: 1}.load(t, fmt.Sprintf(`{"v":[%s]} {"v":[%[1]s,%s]}`, first, value))
			if len(bare.rows) != len(listed.rows) {
				t.Fatalf("%+v differs from %+v", bare, listed)
			}
			if len(bare.rows) == 2 && bare.rows[1] != "NULL" {
				last := decode(t, listed.rows[1]).([]any)[1]
				expect(t, "value", bare.rows[1:], fmt.Sprint(last))
			}
		}
	})
}

// FuzzInference checks that the inferred types hold every value as it was.
func FuzzInference(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		list := "[" + value + "]"
		if !json.Valid([]byte(list)) || !utf8.ValidString(list) || beyondStandard.MatchString(list) {
			return
		}
		got := loading{options: schema.FileOptions{MaxDepth: 10_000}}.load(t, `{"v":`+list+`}`)
		if len(got.rows) != 1 || !same(t, decode(t, list), decode(t, got.rows[0])) {
			t.Fatalf("got %+v", got)
		}
	})
}

var startsWithDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)

// same reports whether a value was loaded as it is, or as its JSON text.
func same(t *testing.T, want, got any) bool {
	t.Helper()
	if text, ok := got.(string); ok {
		if s, ok := want.(string); ok {
			return s == text || startsWithDate.MatchString(s)
		}
		return reflect.DeepEqual(want, decode(t, text))
	}
	switch want := want.(type) {
	case json.Number:
		number, _ := got.(json.Number)
		a, _, _ := big.ParseFloat(string(want), 10, 200, big.ToNearestEven)
		b, _, _ := big.ParseFloat(string(number), 10, 200, big.ToNearestEven)
		x, _ := want.Float64()
		y, _ := number.Float64()
		// A double may be printed with more digits than its shortest spelling.
		return a != nil && b != nil && a.Cmp(b) == 0 || x == y && strings.ContainsAny(string(want), ".eE")
	case []any:
		elements, ok := got.([]any)
		for i := range want {
			ok = ok && len(elements) == len(want) && same(t, want[i], elements[i])
		}
		return ok
	case map[string]any:
		fields, ok := got.(map[string]any)
		for key, value := range want {
			found := false
			for name, field := range fields {
				found = found || strings.EqualFold(strings.ToUpper(key), strings.ToUpper(name)) && same(t, value, field)
			}
			ok = ok && found
		}
		return ok
	}
	return want == got
}

// FuzzFile checks that no input crashes the reader, and that splitting a file
// changes nothing.
func FuzzFile(f *testing.F) {
	for _, seed := range seeds {
		f.Add(`{"v":`+seed+"}\n{\"v\":[{}]}\n", uint8(len(seed)))
	}
	f.Fuzz(func(t *testing.T, text string, mode uint8) {
		l := loading{options: schema.FileOptions{LenientJSON: mode&1 != 0, RecordsAt: []string{"", "v"}[mode>>1&1]}, sample: int64(mode >> 2 & 1)}
		whole, err := l.try(t.Context(), inputOf(text))
		if err != nil || len(whole.rejected) > 0 {
			return
		}
		l.piece = int64(mode>>3) + 1
		expect(t, "rows", l.load(t, text).rows, whole.rows...)
	})
}
