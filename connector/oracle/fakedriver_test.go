package oracle_test

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/network"
)

func ora(code int) error {
	return &network.OracleError{ErrCode: code, ErrMsg: fmt.Sprintf("ORA-%05d", code)}
}

func (s *server) Driver() driver.Driver { return goora.NewDriver() }

func (s *server) Connect(context.Context) (driver.Conn, error) {
	if err := s.before("connect"); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions++
	return &session{server: s}, nil
}

// session is a connection with go-ora's habits.
type session struct {
	server *server
	dead   bool
	// frozen is the SCN of a read-only transaction, and past that of DBMS_FLASHBACK.
	frozen, past int64
	pending      []string
}

func (c *session) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c *session) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }

func (c *session) Close() error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.server.sessions--
	return nil
}

func (c *session) Ping(context.Context) error {
	if c.dead {
		return driver.ErrBadConn
	}
	return nil
}

func (c *session) check(err error) error {
	c.dead = c.dead || errors.Is(err, driver.ErrBadConn)
	return err
}

var placeholder = regexp.MustCompile(`[ (]:\d+`)

// receive locks the server, unless it fails.
func (c *session) receive(ctx context.Context, statement string, args []driver.NamedValue) error {
	if ctx.Err() != nil {
		return ora(1013)
	}
	if err := c.check(cmp.Or(c.Ping(ctx), c.server.before(statement))); err != nil {
		return err
	}
	if len(placeholder.FindAllString(statement, -1)) != len(args) {
		return ora(1008)
	}
	c.server.mu.Lock()
	c.server.statements = append(c.server.statements, statement)
	return nil
}

var enableFlashback = regexp.MustCompile(`^BEGIN COMMIT; DBMS_FLASHBACK.ENABLE_AT_SYSTEM_CHANGE_NUMBER\((\d+)\); END;$`)

func (c *session) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if err := c.receive(ctx, statement, args); err != nil {
		return nil, err
	}
	s := c.server
	defer s.mu.Unlock()
	verb, _, _ := strings.Cut(strings.ToUpper(statement), " ")
	block := verb == "BEGIN" || verb == "DECLARE"
	switch past := enableFlashback.FindStringSubmatch(statement); {
	case block != strings.HasSuffix(statement, ";"):
		return nil, ora(933)
	case past != nil:
		if err := s.needs(flashbackPackage, 6550); err != nil {
			return nil, err
		}
		c.past, _ = strconv.ParseInt(past[1], 10, 64)
	case strings.Contains(statement, "IS_CLUSTER_DATABASE") && s.cluster:
		return nil, ora(20000)
	case statement == "SET TRANSACTION READ ONLY" && c.past+c.frozen != 0:
		return nil, ora(1453)
	case statement == "SET TRANSACTION READ ONLY":
		c.frozen = s.scn
	case statement == "ROLLBACK":
		c.frozen, c.pending = 0, nil
	case statement == "COMMIT":
		s.committed, c.frozen, c.pending = append(s.committed, c.pending...), 0, nil
	case verb == "ALTER":
	case block || slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "MERGE"}, verb): // what go-ora commits
		s.committed, c.frozen, c.pending = slices.Concat(s.committed, c.pending, []string{statement}), 0, nil
	default:
		c.pending = append(c.pending, statement)
	}
	return driver.ResultNoRows, nil
}

func (c *session) QueryContext(ctx context.Context, query string, named []driver.NamedValue) (driver.Rows, error) {
	if err := c.receive(ctx, query, named); err != nil {
		return nil, err
	}
	defer c.server.mu.Unlock()
	args := make([]driver.Value, len(named))
	for i, arg := range named {
		if args[i] = arg.Value; arg.Value == "" {
			args[i] = nil
		}
	}
	r := &result{session: c, query: query}
	rows, ok, err := c.server.dictionary(query, args)
	if !ok {
		return r, c.selectRows(r, args)
	}
	if r.rows = rows; len(rows) > 0 {
		r.columns = make([]described, len(rows[0]))
	}
	return r, err
}

var (
	comments = regexp.MustCompile(`--[^\n]*`)
	// selection is a SELECT on a table, perhaps through one SELECT * in parentheses.
	selection = regexp.MustCompile(`(?s)^\s*SELECT (.*?) FROM (\(\s*SELECT \* FROM )?([\w".]+)(?: AS OF SCN (\d+))?(.*)$`)
	nth       = regexp.MustCompile(`OFFSET (\d+) ROWS FETCH NEXT 1 ROWS ONLY$`)
)

// inSQLite pairs Oracle's conversions of bound text with what they give here.
var inSQLite = []struct {
	oracle *regexp.Regexp
	sqlite string
}{
	{regexp.MustCompile(`FROM_TZ\((TO_TIMESTAMP\([^)]*\)), '\+00:00'\)`), "$1"},
	{regexp.MustCompile(`TO_TIMESTAMP\((:\d+), 'YYYY-MM-DD HH24:MI:SS.FF'\)`), "($1 || '000')"},
	{regexp.MustCompile(`TO_DATE\(SUBSTR\((:\d+), 1, 19\), 'YYYY-MM-DD HH24:MI:SS'\)`), "(substr($1, 1, 19) || '.000000000')"},
	{regexp.MustCompile(`TO_NUMBER\((:\d+), '9+\.9+'\)`), "CAST($1 AS NUMERIC)"},
	{regexp.MustCompile(`CAST\((:\d+) \|\| ' ' AS CHAR\((\d+) CHAR\)\)`), "format('%-${2}s', $1)"},
	{regexp.MustCompile(`:(\d+)`), "?$1"},
	{nth, "LIMIT 1 OFFSET $1"},
	{regexp.MustCompile(`FETCH FIRST 1 ROWS ONLY$`), "LIMIT 1"},
}

func (c *session) selectRows(r *result, args []driver.Value) error {
	s := c.server
	m := selection.FindStringSubmatch(comments.ReplaceAllString(r.query, ""))
	if m == nil {
		return ora(900)
	}
	list, nested, name, asOf, rest := m[1], m[2] != "", m[3], m[4], m[5]
	tab, alias := s.resolve(name)
	if tab == nil {
		return ora(942)
	}
	scn := cmp.Or(c.past, c.frozen, s.scn)
	if asOf != "" {
		if err := s.needs(flashbackTable, 1031); err != nil {
			return err
		}
		scn, _ = strconv.ParseInt(asOf, 10, 64)
	}
	from := fmt.Sprintf(`(SELECT * FROM %s WHERE born_ <= %d AND coalesce(died_ > %[2]d, true)) "%s"`, tab.stored(), scn, alias)
	if nested {
		from = "(SELECT * FROM " + from
	}
	for _, rule := range inSQLite {
		rest = rule.oracle.ReplaceAllString(rest, rule.sqlite)
	}
	positions, err := s.positions("SELECT position_ FROM "+from+rest, args)
	if err != nil {
		return err
	}
	if strings.HasPrefix(r.query, "--") && strings.Contains(comments.FindString(r.query), "'") {
		positions = nil // go-ora does not see that this is a query
	}
	return r.project(tab, list, positions)
}

func (s *server) resolve(name string) (tab *table, alias string) {
	if !strings.Contains(name, `"`) {
		name = strings.ToUpper(name)
	}
	name = strings.ReplaceAll(name, `"`, "")
	alias = name[strings.Index(name, ".")+1:]
	for _, name := range []string{name, "APP." + name, "PUBLIC." + name} {
		tab = cmp.Or(tab, s.tables[name], s.tables[s.synonyms[name]])
	}
	return tab, alias
}

func (s *server) positions(query string, args []driver.Value) (positions []int, err error) {
	bound := make([]any, len(args))
	for i, arg := range args {
		bound[i] = arg
	}
	rows, err := s.sqlite.Query(query, bound...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var position int
		if err := rows.Scan(&position); err != nil {
			return nil, err
		}
		positions = append(positions, position)
	}
	return positions, rows.Err()
}

type result struct {
	session *session
	query   string
	columns []described
	rows    [][]driver.Value
	next    int
}

// project fills the result with a select list's values for some of the table's rows.
func (r *result) project(tab *table, list string, positions []int) error {
	switch list {
	case "COUNT(*)":
		r.columns, r.rows = make([]described, 1), [][]driver.Value{{strconv.Itoa(len(positions))}}
		return nil
	case "1":
		r.columns, r.rows = make([]described, 1), slices.Repeat([][]driver.Value{{"1"}}, len(positions))
		return nil
	}
	r.rows = make([][]driver.Value, len(positions))
	for _, text := range splitList(tab, list) {
		e, err := parseExpression(tab, text)
		if err != nil {
			return err
		}
		r.columns = append(r.columns, e.described)
		for i, position := range positions {
			r.rows[i] = append(r.rows[i], e.evaluate(tab.rows[position]))
		}
	}
	return nil
}

func splitList(tab *table, list string) (expressions []string) {
	if list == "*" {
		for _, c := range tab.columns {
			expressions = append(expressions, `q."`+c.name+`"`)
		}
		return expressions
	}
	for part := range strings.SplitSeq(list, ", ") {
		if last := len(expressions) - 1; last >= 0 && strings.Count(expressions[last], "(") > strings.Count(expressions[last], ")") {
			expressions[last] += ", " + part
		} else {
			expressions = append(expressions, part)
		}
	}
	return expressions
}

func (r *result) Columns() (names []string) {
	for _, c := range r.columns {
		names = append(names, c.name)
	}
	return names
}

func (r *result) ColumnTypeDatabaseTypeName(i int) string { return r.columns[i].wire.String() }

func (r *result) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return int64(r.columns[i].precision), int64(r.columns[i].scale), r.columns[i].wire == goora.NUMBER
}

func (r *result) ColumnTypeLength(i int) (int64, bool) {
	return r.columns[i].length, r.columns[i].wire == goora.CHAR
}

func (r *result) Next(values []driver.Value) error {
	if r.next == len(r.rows) {
		return io.EOF
	}
	if err := r.session.check(r.session.server.fetch(r.query, r.next)); err != nil {
		return err
	}
	copy(values, r.rows[r.next])
	r.next++
	return nil
}

func (r *result) Close() error { return r.session.Ping(context.Background()) }
