package jsonfile_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lakelift/lakelift/internal/fileformat"
	"github.com/lakelift/lakelift/schema"
)

func TestEveryLayoutGivesTheSameRows(t *testing.T) {
	const a, b = `{"id":1,"name":"Zoë"}`, `{"name":"a\"b\n\ud83d\ude00","id":2}`
	for name, text := range map[string]string{
		"lines":             a + "\n" + b + "\n",
		"Windows lines":     a + "\r\n\r\n" + b,
		"old Mac lines":     a + "\r" + b + "\r",
		"concatenated":      a + b,
		"commas after each": a + ",\n" + b + ",\n",
		"a JSON sequence":   "\x1e" + a + "\n\x1e" + b + "\n",
		"appended with BOM": a + "\n\uFEFF" + b,
		"an array":          " [" + a + ", " + b + "] ",
		"a final comma":     "[" + a + "," + b + ",]",
		"several arrays":    "[" + a + "]\n[]\n[" + b + "]",
		"indented":          "{\n\t\"id\" : 1 ,\n\t\"na\\u006de\": \"Zo\\u00eb\"\n}\n" + b,
	} {
		t.Run(name, func(t *testing.T) {
			got := loading{}.load(t, text)
			expect(t, "columns", got.columns, "id:long", "name:string")
			expect(t, "rows", got.rows, "1|Zoë", "2|a\"b\n😀")
			expect(t, "rejected", got.rejected)
		})
	}
}

func TestInferenceKeepsEveryValue(t *testing.T) {
	for _, test := range []struct {
		values, want []string
		typ          string
	}{
		{[]string{`1`, `null`, `-9223372036854775808`}, []string{"1", "NULL", "-9223372036854775808"}, "long"},
		{[]string{`1`, `1.234`, `1e3`}, []string{"1", "1.234", "1000"}, "double"},
		{[]string{`0.5`, `NaN`, `-Infinity`}, []string{"0.5", "NaN", "-Infinity"}, "double"},
		{[]string{`12345678901234567890123`}, nil, "decimal(23,0)"},
		{[]string{`0.12345678901234567891`}, nil, "decimal(38,20)"},
		{[]string{`9007199254740993`, `0.5`}, []string{"9007199254740993.0", "0.5"}, "decimal(20,1)"},
		{[]string{strings.Repeat("7", 48), `1e400`}, nil, "string"},
		{[]string{`true`, `false`}, nil, "boolean"},
		{[]string{`"00123"`, `"1"`, `""`, `"NULL"`, `" a "`}, []string{"00123", "1", "", "NULL", " a "}, "string"},
		{[]string{`"2024-05-17"`}, []string{"2024-05-17"}, "date"},
		{[]string{`"2024-05-17T10:00:00+05:30"`}, []string{"2024-05-17 04:30:00Z"}, "timestamp"},
		{[]string{`"2024-05-17T10:00:00.25"`}, []string{"2024-05-17 10:00:00.25"}, "timestamp_ntz"},
		{[]string{`"2024-05-17T10:00:00.123456789Z"`}, []string{"2024-05-17T10:00:00.123456789Z"}, "string"},
		{[]string{`1`, `"a"`, `true`, `{"b": [1, "\u00e9\n"]}`}, []string{"1", "a", "true", `{"b":[1,"é\n"]}`}, "string"},
		{[]string{`{}`, `{ }`}, []string{"{}", "{}"}, "string"},
		{[]string{`[]`, `null`}, []string{"[]", "NULL"}, "array<string>"},
		{[]string{`[1,null]`, `[]`, `null`, `[2]`}, []string{"[1,null]", "[]", "NULL", "[2]"}, "array<long>"},
		{[]string{`{"a":1}`, `{}`, `null`, `{"B":[{"c":true}],"A":2}`},
			[]string{`{"a":1,"B":null}`, `{"a":null,"B":null}`, "NULL", `{"a":2,"B":[{"c":true}]}`}, "struct<a:long,B:array<struct<c:boolean>>>"},
		{[]string{`{"e":1,"E":2}`}, nil, "string"},
		{[]string{`{"a":1,"a":2}`}, nil, "string"},
	} {
		t.Run(strings.Join(test.values, " "), func(t *testing.T) {
			got := loading{}.load(t, `{"v":`+strings.Join(test.values, "}\n{\"v\":")+"}")
			if test.want == nil {
				test.want = test.values
			}
			expect(t, "columns", got.columns, "v:"+test.typ)
			expect(t, "rows", got.rows, test.want...)
		})
	}
}

func TestAKeyThatARecordLacksIsNull(t *testing.T) {
	got := loading{}.load(t, `{"a":1} {"b":2} {} {"B":3,"a":4,"a":4}`)
	expect(t, "rows", got.rows, "1|NULL", "NULL|2", "NULL|NULL", "4|3")
}

func TestObjectsKeyedByDataStayText(t *testing.T) {
	var text strings.Builder
	for i := range 12_000 {
		fmt.Fprintf(&text, `{"scores":{"user%d":%d}}`+"\n", i, i)
	}
	got := loading{}.load(t, text.String())
	expect(t, "columns", got.columns, "scores:string")
	expect(t, "last row", got.rows[11_999:], `{"user11999":11999}`)
}

func TestWhatTheSampleDidNotShowAsksForAnotherScan(t *testing.T) {
	const first = `{"n":1,"b":true,"d":"2024-05-17","s":{"l":[1]},"u":null}` + "\n"
	for _, late := range []string{
		`{"new":null}`, `{"n":1.5}`, `{"n":"007"}`, `{"n":[1]}`, `{"n":99999999999999999999}`, `{"b":1}`, `{"b":"true"}`, `{"d":20240517}`, `{"d":"soon"}`,
		`{"d":"2024-05-17T10:00:00Z"}`, `{"n":2,"s":{"l":[2,"x"]}}`, `{"s":{"m":1}}`, `{"s":{"l":[],"L":[2]}}`, `{"s":3}`, `{"u":1}`, `{"u":{"a":1}}`,
	} {
		t.Run(late, func(t *testing.T) {
			const row = `1|true|2024-05-17|{"l":[1]}|NULL`
			got := loading{sample: 1}.load(t, first+late+"\n"+first)
			if expect(t, "rows", got.rows, row, row); got.misfits != 1 {
				t.Errorf("%d misfits among %q", got.misfits, got.rejected)
			}
			expect(t, "rejected after a full scan", loading{}.load(t, first+late).rejected)
		})
	}
}

func TestHintsAndNullValues(t *testing.T) {
	l := loading{hints: map[string]schema.Type{"id": schema.Long, "raw": schema.String}, options: schema.FileOptions{NullValues: []string{"n/a"}}}
	got := l.load(t, `{"id":"007","raw":{"a":1.50},"n":"n/a"} {"id":8,"raw":[],"n":2}`)
	expect(t, "rows", got.rows, `7|{"a":1.50}|NULL`, "8|[]|2")
}

func TestAMalformedLineCostsOnlyItself(t *testing.T) {
	for line, cause := range map[string]string{
		`{"id":2,"name":"cut`:         "the line ends inside a string",
		`{"id":2,"tags":[`:            "the line ends in the middle of a record",
		`{"id":2,"name":`:             "the line ends in the middle of a record",
		`{"x":2}]}`:                   "the end of the record",
		`{id:2}`:                      "lenient_json",
		`{"id":02}`:                   "starts with a zero",
		`{"id":2.}`:                   "a digit",
		`{"id":tru}`:                  `"tru}" stands where a value belongs`,
		"{\"id\":2,\"n\":\"a\tb\"}":   "control character",
		`{"id":2,"n":"\x"}`:           "unknown escape",
		"{\"id\":2,\"n\":\"\xe9\"}":   "encoding",
		"{\"id\":2,\"\xe9\":1}":       "encoding",
		`{"id":2,"n":"\ud83d"}`:       "half of a character",
		`{"id":2,"n":"\ude00\ud83d"}`: "half of a character",
		`{"id":2,"id":3}`:             `"id" appears twice`,
		`{"id":2,"ID":2}`:             "rename",
		`[INFO] started`:              "this is not JSON",
		`[{"id":2}]`:                  "this is an array",
		`null`:                        "this is null",
	} {
		t.Run(line, func(t *testing.T) {
			got := loading{}.load(t, "{\"id\":1}\r\n\r\n"+line+"\r\n{\"id\":3}\r\n{\"id\":4}")
			expect(t, "rows", got.rows, "1", "3", "4")
			expect(t, "lines", got.lines, 1, 4, 5)
			if len(got.rejected) != 1 || !strings.HasPrefix(got.rejected[0], "3: "+line+": ") || !strings.Contains(got.rejected[0], cause) {
				t.Errorf("rejected %q, want %q on line 3", got.rejected, cause)
			}
		})
	}
}

func TestNoPartOfAMalformedRecordPassesForOne(t *testing.T) {
	const bad = "{\n  \"id\": 1\n  \"items\": [\n    {\"id\": 7}\n  ]\n}"
	got := loading{}.load(t, bad+"\n{\n  \"id\": 2\n}\n")
	expect(t, "rows", got.rows, "2")
	expect(t, "lines", got.lines, 7)
	expect(t, "rejected", got.rejected, "1: "+bad+`: line 3 of the record: this is not JSON: "\"items\": [" stands where a comma or } belongs`)
}

func TestKeysThatDifferInCaseCanBeRenamedApart(t *testing.T) {
	l := loading{options: schema.FileOptions{Rename: map[string]string{"e": "event", "E": "time"}}}
	got := l.load(t, `{"e":"trade","E":17} {"E":18}`)
	expect(t, "columns", got.columns, "event:string", "time:long")
	expect(t, "rows", got.rows, "trade|17", "NULL|18")
}

func TestRecordsInsideAWrapper(t *testing.T) {
	l := loading{options: schema.FileOptions{RecordsAt: "data.items", MaxRecordBytes: 100}}
	many := strings.Repeat(`{"id":1},`, 50_000)
	got := l.load(t, `{"items":[{"id":0}],"data":{"n":12,"items":[`+many+`{"id":2}],"z":{}},"end":true}
		{"data":{"items":null}} {"data.items":{"id":3}}`)
	expect(t, "last rows", got.rows[49_999:], "1", "2", "3")
}

func TestLenientJSON(t *testing.T) {
	l := loading{options: schema.FileOptions{LenientJSON: true, RecordsAt: "rows"}}
	got := l.load(t, "// exported\n{rows: [ /* a\nb */ {id: 007, 'note': 'it\\'s \"a\"\t\\q', // c\n more: [{a:'x'},1,],},\n{id: 1}]}")
	expect(t, "rows", got.rows, "007|it's \"a\"\tq|[\"{\\\"a\\\":\\\"x\\\"}\",\"1\"]", "1|NULL|NULL")
	expect(t, "lines", got.lines, 3, 5)
}

func TestFilesThatCannotBeRead(t *testing.T) {
	wide := `{"a":[{"b":1,"c":1,"d":1,"e":1,"f":1}` + strings.Repeat(",{}", 200) + "]}"
	for _, test := range []struct {
		options    schema.FileOptions
		text, want string
	}{
		{text: "[{\"a\":1},\n{\"a\":2}", want: "line 2: the JSON ends before its last bracket"},
		{text: "[{\"a\":1},\n{\"a\":", want: "line 2: the JSON ends in the middle of a record"},
		{text: "[{\"a\":1}\n{\"a\":2}]", want: "stands where a comma or ] belongs"},
		{text: "[{\n\"a\":x}]", want: "line 2: this is not JSON"},
		{text: `{"a":` + strings.Repeat("[", 1<<20), want: "`max_depth`"},
		{schema.FileOptions{RecordsAt: "row"}, `{"rows":[]}`, `there is no "row" among the keys ["rows"]`},
		{schema.FileOptions{MaxColumns: 2}, `{"a":1}{"b":{"c":1}}`, "`max_columns`"},
		{schema.FileOptions{MaxRecordBytes: 6}, `{"a":1}`, "`records_at`"},
		{schema.FileOptions{MaxRecordBytes: 1000}, wide, "the fields that its objects lack"},
		{schema.FileOptions{LenientJSON: true}, `{"a":1} /* {"a":2}`, "never closed"},
	} {
		if _, err := (loading{options: test.options}).try(t.Context(), inputOf(test.text)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40q: got %v, want %q", test.text, err, test.want)
		}
	}
}

func streamOf(open func() io.Reader) fileformat.Input {
	return fileformat.Input{Size: -1, Open: func(context.Context, int64, int64) (io.ReadCloser, error) { return io.NopCloser(open()), nil }}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestARecordWithNoEndIsRefused(t *testing.T) {
	in := streamOf(func() io.Reader { return io.MultiReader(strings.NewReader(`{"a":"`), endless{}) })
	_, err := loading{options: schema.FileOptions{MaxRecordBytes: 1 << 20}}.try(t.Context(), in)
	if !errors.As(err, new(*fileformat.LimitError)) {
		t.Errorf("got %v", err)
	}
}

func TestACutStreamIsNotTheEndOfTheFile(t *testing.T) {
	in := streamOf(func() io.Reader {
		return io.MultiReader(strings.NewReader("{\"a\":1}\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	})
	if _, err := (loading{}).try(t.Context(), in); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestTheBufferMayEndAnywhere(t *testing.T) {
	const tail = `{"n":-12.5e1,"s":"é\ud83d\ude00","b":false}` + "\r\nbad\r\n" + `{"n":1}`
	for gap := 256<<10 - len(tail) - 20; gap < 256<<10+4; gap++ {
		got := loading{}.load(t, `{"s":"`+strings.Repeat("x", gap-9)+"\"}\n"+tail)
		expect(t, "rows", got.rows[1:], "é😀|-125|false", "NULL|1|NULL")
		expect(t, "lines", got.lines, 1, 2, 4)
	}
}

func TestPiecesHoldEveryRecordOnce(t *testing.T) {
	var lines, indented strings.Builder
	for i := range 500 {
		fmt.Fprintf(&lines, `{"id":%d,"note":"}\n{"}`+"\r\n", i)
		fmt.Fprintf(&indented, "{\n\"id\": %d,\n\"items\": [\n{\"a\":1},\n{\"a\":2}\n]\n}\n", i)
		if i%50 == 0 {
			lines.WriteString(`{"cut":{"a":1}` + "\n")
		}
	}
	array := "[" + strings.ReplaceAll(indented.String(), "]\n}\n", "]\n},\n") + "]"
	for text, splits := range map[string]bool{lines.String(): true, indented.String(): true, array: false} {
		whole := loading{}.load(t, text)
		for _, size := range []int64{7, 1000} {
			split := loading{piece: size}.load(t, text)
			expect(t, "rows", split.rows, whole.rows...)
			if len(whole.rows) != 500 || len(split.rejected) != len(whole.rejected) || split.pieces > 1 != splits {
				t.Errorf("%.20q: %d rows, %d pieces, rejected %q", text, len(whole.rows), split.pieces, split.rejected)
			}
		}
	}
}
