package xlsxfile

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/lakelift/lakelift/internal/fileformat/tabular"
	"github.com/lakelift/lakelift/schema"
)

// Any sheet gives rows whose cells lie within their text, or an error.
func FuzzRows(f *testing.F) {
	f.Add(`<worksheet><sheetData><row r="2"><c r="B2" t="s"><v>0</v></c><c s="1"><v>45000.5</v></c><c t="b"><v>1</v></c></row>`+
		`<row><c t="inlineStr"><is><r><t>a_x000D_</t></r><rPh><t>b</t></rPh></is></c><c><f>A1</f></c></row></sheetData></worksheet>`, "d/m/yy h:mm")
	f.Add(`<worksheet><row><c s="1"><v>12</v></c><c><v>1E-9</v></c></row></worksheet>`, "0000")
	opts := schema.FileOptions{}.WithDefaults()
	f.Fuzz(func(t *testing.T, sheet, format string) {
		part := strings.NewReader(sheet)
		r := &rows{
			archive: &archive{opts: &opts, shared: []string{"x"}}, book: &workbook{styles: []style{{}, customStyle(format)}},
			part: part, decoder: xml.NewDecoder(part), current: new(tabular.Record),
		}
		r.readAhead(new(tabular.Record))
		for {
			record, err := r.Next()
			if record == nil {
				if err == nil && !strings.Contains(sheet, "worksheet") {
					t.Fatal("a sheet with no end was accepted")
				}
				return
			}
			for _, cell := range record.Cells {
				if cell.Start > cell.End || int(cell.End) > len(record.Data) {
					t.Fatalf("cell %v is outside %q", cell, record.Data)
				}
			}
		}
	})
}
