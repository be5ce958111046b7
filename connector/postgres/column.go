package postgres

import (
	"context"
	"database/sql"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakelift/lakelift/connector/sqldb"
	"github.com/lakelift/lakelift/schema"
)

const moneyOID = 790

func (dialect) Columns(ctx context.Context, conn *sql.Conn, query sqldb.Statement) (columns []sqldb.Column, err error) {
	var fields []pgconn.FieldDescription
	err = conn.Raw(func(driverConn any) error {
		pg, err := lowLevel(driverConn)
		if err != nil {
			return err
		}
		description, err := pg.Prepare(ctx, "", query.SQL, nil)
		if err == nil {
			fields = description.Fields
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, field := range fields {
		c := column(field)
		if c.Type == schema.String {
			element, isArray, err := elementOf(ctx, conn, field)
			if err != nil {
				return nil, err
			}
			if isArray {
				c = arrayColumn(element)
			}
		}
		c.Name, c.Native = field.Name, native(field)
		columns = append(columns, c)
	}
	return columns, nil
}

func native(field pgconn.FieldDescription) string {
	return strconv.FormatUint(uint64(field.DataTypeOID), 10)
}

// column maps a type. What the lake lacks is a string, as the server spells it.
func column(field pgconn.FieldDescription) sqldb.Column {
	switch field.DataTypeOID {
	case pgtype.BoolOID:
		return sqldb.Column{Type: schema.Boolean}
	case pgtype.Int2OID:
		return sqldb.Column{Type: schema.Short}
	case pgtype.Int4OID:
		return sqldb.Column{Type: schema.Int}
	case pgtype.Int8OID, pgtype.OIDOID:
		return sqldb.Column{Type: schema.Long}
	case pgtype.Float4OID:
		return sqldb.Column{Type: schema.Float}
	case pgtype.Float8OID:
		return sqldb.Column{Type: schema.Double}
	case pgtype.NumericOID:
		return sqldb.Column{Type: numericType(field.TypeModifier), Loose: true}
	case moneyOID: // its own text and digits depend on the locale
		return sqldb.Column{Type: schema.Decimal(22, 3), Unordered: true, Select: func(c string) string { return c + "::numeric" }}
	case pgtype.DateOID:
		return sqldb.Column{Type: schema.Date, Loose: true}
	case pgtype.TimestampOID:
		return sqldb.Column{Type: schema.TimestampNTZ, Loose: true}
	case pgtype.TimestamptzOID:
		return sqldb.Column{Type: schema.Timestamp, Loose: true}
	case pgtype.ByteaOID:
		return sqldb.Column{Type: schema.Binary}
	case pgtype.JSONOID, pgtype.XMLOID, pgtype.XIDOID, pgtype.PointOID, pgtype.LineOID, pgtype.LsegOID,
		pgtype.BoxOID, pgtype.PathOID, pgtype.PolygonOID, pgtype.CircleOID:
		return sqldb.Column{Type: schema.String, Unordered: true}
	}
	return sqldb.Column{Type: schema.String}
}

// numericType unpacks a modifier: past a header of 4, the precision in the
// high half, and the scale in 11 signed bits.
func numericType(modifier int32) schema.Type {
	if modifier -= 4; modifier < 0 {
		return sqldb.UnsizedDecimal
	}
	return sqldb.DecimalType(int(modifier>>16), int(modifier<<21>>21))
}
