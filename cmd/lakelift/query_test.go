//go:build cgo

package main

import (
	"os"
	"strings"
	"testing"
)

func TestQueryPrintsExactValuesInEachFormat(t *testing.T) {
	t.Parallel()
	p := newProject(t, "lake: lake")
	const sql = `FROM (VALUES
		(12345678901234567890.10, 'NULL', [1, NULL], 0.1::DOUBLE),
		(-1, '', NULL, 'NaN'),
		(NULL, NULL, [], NULL),
		(2, '=1+1,"é"', NULL, NULL),
		(3, chr(27) || chr(155), NULL, NULL)) AS t(n, text, list, x)`
	for format, want := range map[string][]string{
		"table": {
			`                      n  text          list         x`,
			`12345678901234567890.10  "NULL"        [1,null]   0.1`,
			`                  -1.00  ""            NULL       NaN`,
			`                   NULL  NULL          []        NULL`,
			`                   2.00  =1+1,"é"      NULL      NULL`,
			`                   3.00  "\x1b\u009b"  NULL      NULL`,
		},
		"csv": {
			"n,text,list,x", `12345678901234567890.10,NULL,"[1,null]",0.1`, `-1.00,"",,NaN`, ",,[],", `2.00,"=1+1,""é""",,`, "3.00,\x1b\u009b,,",
		},
		"spreadsheet": {
			"\ufeff" + `"n","text","list","x"`, `12345678901234567890.10,"NULL","[1,null]",0.1`, `-1.00,"",,NaN`, ",,[],", `2.00,"'=1+1,""é""",,`, "3.00,\"\x1b\u009b\",,",
		},
		"json": {
			`[`,
			`{"n":12345678901234567890.10,"text":"NULL","list":[1,null],"x":0.1},`,
			`{"n":-1.00,"text":"","list":null,"x":"NaN"},`,
			`{"n":null,"text":null,"list":[],"x":null},`,
			`{"n":2.00,"text":"=1+1,\"é\"","list":null,"x":null},`,
			`{"n":3.00,"text":"\u001b\u009b","list":null,"x":null}`,
			`]`,
		},
	} {
		got, _ := p.expect(0, "query", "plan.yaml", sql, "--format", format)
		sameLines(t, format, strings.Split(strings.TrimSuffix(got, "\n"), "\n"), want)
	}
}

func TestQueryLeavesNoFilesWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	p, temporary := newProject(t, "lake: lake"), t.TempDir()
	p.env = append(p.env, "TMPDIR="+temporary)
	cmd := p.command("query", "plan.yaml", "FROM range(100000)")
	out, err := cmd.StdoutPipe()
	check(t, err, cmd.Start())
	_, err = out.Read(make([]byte, 10))
	check(t, err, out.Close(), cmd.Wait())
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("it left %v: %v", left, err)
	}
}
