package enginetest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/lakelift/lakelift/connector"
)

func queryOf(sql string, inputs ...connector.Input) connector.Query {
	return connector.Query{SQL: sql, Schema: "s", Inputs: inputs}
}

// stack returns the last input with the files of all.
func stack(inputs ...connector.Input) connector.Input {
	all := inputs[len(inputs)-1]
	all.Files = nil
	for _, input := range inputs {
		all.Files = append(all.Files, input.Files...)
	}
	return all
}

func joinsAcrossSchemas(t *testing.T, engine connector.Engine) {
	expectRows(t, engine, shop(t, `SELECT c.name, count(*) AS n, max(amount) AS most
		FROM Orders JOIN CRM.customers c ON c.id = orders.customer GROUP BY 1 ORDER BY 1 DESC;`),
		"name string|n long|most decimal(12,2)", "Bo|1|20.00", "Ada|2|10.50")

	for _, name := range []string{"main", "temp", "system", "default", "information_schema", "my 'own'", "Äpfel"} {
		q := queryOf(`SELECT a.x FROM "`+strings.ToUpper(name)+`"."t$changes" a JOIN "T$changes" b ON a.x = b.x`,
			Table(t, name+".t$changes", "x int", "7"))
		q.Schema = name
		expectRows(t, engine, q, "x int", "7")
	}
}

func readsOlderFiles(t *testing.T, engine connector.Engine) {
	table := stack(
		Table(t, "s.t", "ID int|ÉTÉ string|dropped int", "1|a|0"),
		Table(t, "s.t", "id long"),
		Table(t, "s.t", "été string|file_row_number int|id long|a, b double", "b|9|2|0.5"),
	)
	const header = "été string|file_row_number int|id long|a, b double"
	expectRows(t, engine, queryOf(`SELECT * FROM t`, table), header, "a|NULL|1|NULL", "b|9|2|0.5")
	expectRows(t, engine, queryOf(`SELECT id FROM t WHERE "a, b" IS NULL`, table), "id long", "1")

	table.Files = nil
	expectRows(t, engine, queryOf(`SELECT * FROM t`, table), header)
	expectRows(t, engine, queryOf(`SELECT count(*) AS n FROM t`, table), "n long", "0")
}

func readsOtherWritersFiles(t *testing.T, engine connector.Engine) {
	table := stack(
		Table(t, "s.t", "id double", "1"),
		Table(t, "s.t", "id double", "2"),
		Table(t, "s.t", "id int|day date|shop string|tag binary", "3|2024-05-03|inside|a"),
	)
	table.Files[0].Values = map[string]connector.Value{"DAY": {Text: "2024-05-01"}, "shop": {Text: `'"NULL`}, "tag": {Text: "ff"}}
	table.Files[1].Values = map[string]connector.Value{"day": {Null: true}, "shop": {}, "tag": {Null: true}}
	expectRows(t, engine, queryOf(`SELECT * FROM t`, table), "id int|day date|shop string|tag binary",
		`1|2024-05-01|'"NULL|ff`, "2|NULL||NULL", "3|2024-05-03|inside|61")
	expectRows(t, engine, queryOf(`SELECT id FROM t WHERE day < DATE '2024-05-02'`, table), "id int", "1")

	table.Files[0].Values["DAY"] = connector.Value{Text: "2024-05-01 10:00:00"}
	expectFailure(t, engine, queryOf(`SELECT * FROM t`, table), "day")
	table.Files = Table(t, "s.t", "id double", "1.5").Files
	expectFailure(t, engine, queryOf(`SELECT * FROM t`, table), "1.5")
}

func skipsDeletedRows(t *testing.T, engine connector.Engine) {
	table := stack(
		Table(t, "s.t", "v string", "bad", "1", "2"),
		Table(t, "s.t", "v string", "3"),
		Table(t, "s.t", "v string", "gone"),
		Table(t, "s.t", "v string", "4", "worse", "5"),
	)
	table.Files[0].Deleted = roaring.BitmapOf(0)
	table.Files[2].Deleted = roaring.BitmapOf(0)
	table.Files[3].Deleted = roaring.BitmapOf(1)
	expectRows(t, engine, queryOf(`SELECT count(*) AS n, max(v) AS m FROM t`, table), "n long|m string", "5|5")

	table.FileColumn, table.RowColumn = "file", "position"
	expectRows(t, engine, queryOf(`SELECT * FROM t WHERE CAST(v AS INT) > 1`, table),
		"v string|file long|position long", "2|0|2", "3|1|0", "4|3|0", "5|3|2")
}

func readsFormulas(t *testing.T, engine connector.Engine) {
	table := stack(
		Table(t, "s.t", "id int", "1", "2", "3"),
		Table(t, "s.t", "id int", "4"),
		Table(t, "s.t", "id int", "5"),
		Table(t, "s.t", "id int", "6"),
	)
	formulas := stack(
		Table(t, "s.f", "twice int", "2", "4", "6"),
		Table(t, "s.f", "twice int", "8"),
		Table(t, "s.f", "twice int|word string", "12|six"),
	)
	table.Formulas, table.FileColumn, table.RowColumn = formulas.Columns, "file", "position"
	table.Files[0].FormulaFile, table.Files[0].Deleted = formulas.Files[0].Location, roaring.BitmapOf(1)
	table.Files[1].FormulaFile = formulas.Files[1].Location
	table.Files[3].FormulaFile = formulas.Files[2].Location
	expectRows(t, engine, queryOf(`SELECT * FROM t`, table), "id int|twice int|word string|file long|position long",
		"1|2|NULL|0|0", "3|6|NULL|0|2", "4|8|NULL|1|0", "5|NULL|NULL|2|0", "6|12|six|3|0")
	expectRows(t, engine, queryOf(`SELECT twice FROM t WHERE id = 4`, table), "twice int", "8")
	expectRows(t, engine, queryOf(`SELECT id FROM t WHERE twice = 6`, table), "id int", "3")
}

func checksFiles(t *testing.T, engine connector.Engine) {
	short := Table(t, "s.t", "id int", "1")
	short.Files[0].Rows++
	expectFailure(t, engine, queryOf(`SELECT * FROM t`, short), "s.t")

	missing := stack(Table(t, "s.t", "id int", "1"), Table(t, "s.t", "id int", "2"))
	check(t, os.Remove(missing.Files[1].Location))
	expectFailure(t, engine, queryOf(`SELECT * FROM t`, missing), "s.t")
	expectRows(t, engine, queryOf(`SELECT 1 AS one`, missing), "one int", "1")

	misaligned, formulas := Table(t, "s.t", "id int", "1", "2"), Table(t, "s.f", "f int", "1")
	misaligned.Formulas, misaligned.Files[0].FormulaFile = formulas.Columns, formulas.Files[0].Location
	expectFailure(t, engine, queryOf(`SELECT * FROM t`, misaligned), "s.t")
}

func takesPathsLiterally(t *testing.T, engine connector.Engine) {
	folders := []string{"id=9", "it's {a,b} 100%", "x[1]", "_hidden"}
	if runtime.GOOS != "windows" {
		folders = append(folders, "*", "x?", `"a\b"`, `a\b*`)
	}
	for _, folder := range folders {
		root := t.TempDir()
		place := func(input connector.Input, folder string) connector.Input {
			path := filepath.Join(root, folder, "part.parquet")
			check(t, os.Mkdir(filepath.Dir(path), 0o777))
			check(t, os.Rename(input.Files[0].Location, path))
			input.Files[0].Location = path
			return input
		}
		place(Table(t, "s.t", "id int", "666"), "x1")
		q := queryOf(`SELECT * FROM t`, place(Table(t, "s.t", "id int", "1"), folder))
		out := connector.Output{Folder: filepath.Join(root, folder, "out"), Prefix: "{i}'-", TempDir: filepath.Join(root, folder)}
		result, err := engine.Run(t.Context(), q, out)
		check(t, err)
		if rows := readRows(t, out, result); len(rows) != 1 || rows[0] != "1" {
			t.Errorf("in the folder %s: got %q", folder, rows)
		}
	}
}

func hidesWhatViewsHide(t *testing.T, engine connector.Engine) {
	raw := Table(t, "hr.pay$raw", "team string|salary string", "mine|10", "theirs|classified")
	raw.Hidden = true
	query := func(sql string) connector.Query {
		q := queryOf(sql, raw, connector.Input{
			Name:          connector.ParseObjectName("hr.pay"),
			View:          `SELECT * FROM "pay$raw" WHERE lower(team) = :team;`,
			ViewVariables: map[string]connector.Value{"team": {Text: "mine"}},
		}, connector.Input{
			Name: connector.ParseObjectName("s.total"),
			View: `SELECT count(*) AS n FROM hr.pay`,
		}, connector.Input{
			Name: connector.ParseObjectName("s.loop"),
			View: `SELECT * FROM loop`,
		})
		q.Variables = map[string]connector.Value{"team": {Text: "theirs"}}
		return q
	}
	expectRows(t, engine, query(`SELECT salary, n, :team AS team FROM hr.pay, total`), "salary string|n long|team string", "10|1|theirs")
	expectRows(t, engine, query(`SELECT team FROM hr.pay WHERE CAST(salary AS INT) > 0`), "team string", "mine")
	expectFailure(t, engine, query(`SELECT * FROM loop`), "s.loop")

	hidden := expectFailure(t, engine, query(`SELECT * FROM hr."pay$raw"`))
	absent := expectFailure(t, engine, query(`SELECT * FROM hr."pay$not"`))
	if hidden != strings.ReplaceAll(absent, "$not", "$raw") {
		t.Errorf("the errors tell a hidden input from none:\n%s\n%s", hidden, absent)
	}
	path := raw.Files[0].Location
	for _, from := range []string{`'` + path + `'`, `"` + path + `"`, `parquet."` + path + `"`, `read_parquet('` + path + `')`} {
		expectFailure(t, engine, query(`SELECT f.* FROM hr.pay, `+from+` f`))
	}
}
