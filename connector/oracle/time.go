package oracle

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

// Times travel as text. go-ora's own decoding labels a local-zoned timestamp UTC
// whatever its zone, depends on the host's zone data, cuts an interval's
// nanoseconds, and moves a day that only the Julian calendar has.
const (
	dateFormat      = "YYYY-MM-DD HH24:MI:SS"
	timestampFormat = dateFormat + ".FF"
)

func date() sqldb.Column {
	return sqldb.Column{
		Native: "DATE", Type: schema.TimestampNTZ, Loose: true, Append: appendTime,
		Select: func(c string) string { return "TO_CHAR(" + c + ", 'S" + dateFormat + "')" },
		// Against a TIMESTAMP the column would be converted, and its index of no use.
		Compare: func(c, op string, value func(schema.Type) string) string {
			return c + " " + op + " TO_DATE(SUBSTR(" + value(schema.String) + ", 1, 19), '" + dateFormat + "')"
		},
	}
}

func timestamp() sqldb.Column {
	return sqldb.Column{
		Native: "TIMESTAMP", Type: schema.TimestampNTZ, Loose: true, Append: appendTime,
		Select: func(c string) string { return "TO_CHAR(" + c + ", 'S" + timestampFormat + "9')" },
	}
}

func instant() sqldb.Column {
	return sqldb.Column{
		Native: "TIMESTAMP WITH TIME ZONE", Type: schema.Timestamp, Loose: true, Append: appendTime,
		Select: func(c string) string { return timestamp().Select("SYS_EXTRACT_UTC(" + c + ")") },
	}
}

func interval() sqldb.Column {
	return sqldb.Column{
		Native: "INTERVAL", Type: schema.String, Unordered: true,
		Select: func(c string) string { return "TO_CHAR(" + c + ")" },
	}
}

// appendTime takes a time that starts with its era: a space, or a minus for BC.
func appendTime(f *sqldb.Field, value driver.Value) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("the driver's %T is not the text of a time", value)
	}
	text = strings.TrimPrefix(text, " ")
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	switch {
	case f.Type == schema.String && f.Source.Type == schema.Timestamp:
		text += "Z"
	case f.Type != schema.String && strings.HasPrefix(text, "-"):
		return fmt.Errorf("%q is before the year 1", text)
	}
	return f.AppendValue(text)
}
