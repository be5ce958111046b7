package pgwire

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/ddm"
	"github.com/lakelift/lakelift/internal/batch"
	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

const (
	catalogSchema     = "pg_catalog"
	informationSchema = "information_schema"

	// These are as in PostgreSQL.
	catalogOID, firstUserOID = 11, 16384
)

// relation is a table of the catalog.
type relation struct {
	schema, name string

	// columns are written name:type=value, where the type is string unless it is
	// given, and the value is that of the rows that give none, or else NULL.
	columns string
	rows    func(c *catalog) []row
}

// row holds values by the names of their columns.
type row map[string]any

var relations = []relation{
	{catalogSchema, "pg_namespace", "oid:long nspname nspowner:long=10 nspacl", (*catalog).namespaces},
	{catalogSchema, "pg_class", `oid:long relname relnamespace:long relkind relnatts:short reltuples:float=-1 relowner:long=10
		reltype:long=0 reloftype:long=0 relam:long=0 reltablespace:long=0 reltoastrelid:long=0 relchecks:short=0 relpersistence=p
		relreplident=d relhasindex:boolean=false relhasrules:boolean=false relhastriggers:boolean=false relhassubclass:boolean=false
		relrowsecurity:boolean=false relforcerowsecurity:boolean=false relispartition:boolean=false relpartbound relacl`, (*catalog).tables},
	{catalogSchema, "pg_attribute", `attrelid:long attname atttypid:long attnum:short attlen:short atttypmod:int=-1 attndims:int=0
		attnotnull:boolean=false atthasdef:boolean=false attisdropped:boolean=false attcollation:long=0 attidentity= attgenerated=
		attstorage=p attcompression= attstattarget:int=-1`, (*catalog).columns},
	{catalogSchema, "pg_type", `oid:long typname typlen:short typnamespace:long=11 typowner:long=10 typtype=b typcollation:long=0
		typrelid:long=0 typelem:long=0 typarray:long=0 typbasetype:long=0 typtypmod:int=-1 typnotnull:boolean=false typdefault`, (*catalog).types},
	{catalogSchema, "pg_description", "objoid:long classoid:long=1259 objsubid:int description", (*catalog).comments},
	{catalogSchema, "pg_database", `oid:long=1 datname=lakelift datdba:long=10 encoding:int=6 datcollate=C datctype=C
		datlocprovider=c daticulocale datacl datistemplate:boolean=false datallowconn:boolean=true`, func(*catalog) []row { return []row{{}} }},
	{catalogSchema, "pg_tables", "schemaname tablename tableowner=lakelift", func(c *catalog) []row { return c.ofKind("r") }},
	{catalogSchema, "pg_views", "schemaname viewname viewowner=lakelift definition", func(c *catalog) []row { return c.ofKind("v") }},
	{catalogSchema, "pg_matviews", "schemaname matviewname", nil},
	{catalogSchema, "pg_am", "oid:long amname", nil},
	{catalogSchema, "pg_attrdef", "oid:long adrelid:long adnum:short adbin", nil},
	{catalogSchema, "pg_collation", "oid:long collname collnamespace:long", nil},
	{catalogSchema, "pg_index", "indexrelid:long indrelid:long indisprimary:boolean indisunique:boolean", nil},
	{catalogSchema, "pg_constraint", "oid:long conname contype connamespace:long conrelid:long confrelid:long", nil},
	{informationSchema, "schemata", "catalog_name=lakelift schema_name schema_owner=lakelift", (*catalog).namespaces},
	{informationSchema, "tables", "table_catalog=lakelift table_schema table_name table_type is_insertable_into=NO", (*catalog).tables},
	{informationSchema, "views", "table_catalog=lakelift table_schema table_name view_definition", func(c *catalog) []row { return c.ofKind("v") }},
	{informationSchema, "columns", `table_catalog=lakelift table_schema table_name column_name ordinal_position:int column_default
		is_nullable=YES data_type character_maximum_length:int numeric_precision:int numeric_scale:int udt_schema=pg_catalog udt_name`, (*catalog).columns},
}

// catalogTable returns a table of the catalog, or nil. Those of pg_catalog need no schema.
func catalogTable(schemaName, name string) *relation {
	if strings.EqualFold(schemaName, ddm.DefaultSchema) {
		schemaName = catalogSchema
	}
	at := slices.IndexFunc(relations, func(r relation) bool {
		return strings.EqualFold(r.schema, schemaName) && strings.EqualFold(r.name, name)
	})
	if at < 0 {
		return nil
	}
	return &relations[at]
}

// catalogOf returns the Tables of a query on a snapshot.
func catalogOf(snapshot *ddm.Snapshot) func(context.Context, connector.ObjectName) (arrow.Record, error) {
	return func(ctx context.Context, name connector.ObjectName) (arrow.Record, error) {
		r := catalogTable(name.Schema, name.Object)
		switch {
		case r == nil:
			return nil, nil
		case r.rows == nil:
			return r.record(nil)
		}
		objects, err := snapshot.Objects(ctx)
		if err != nil {
			return nil, err
		}
		return r.record(r.rows(newCatalog(objects)))
	}
}

func (r *relation) record(rows []row) (arrow.Record, error) {
	var fields []arrow.Field
	defaults := row{}
	for column := range strings.FieldsSeq(r.columns) {
		column, value, hasValue := strings.Cut(column, "=")
		name, kind, typed := strings.Cut(column, ":")
		if !typed {
			kind = string(schema.String)
		}
		dt, err := laketype.Of(schema.Type(kind))
		if err != nil {
			return nil, err
		}
		if fields = append(fields, laketype.Field(name, dt)); hasValue {
			defaults[name] = value
		}
	}
	b := batch.NewBuilder(arrow.NewSchema(fields, nil))
	for _, values := range rows {
		for i, field := range fields {
			if value := cmp.Or(values[field.Name], defaults[field.Name]); value == nil {
				b.Column(i).AppendNull()
			} else if err := b.Column(i).AppendText(fmt.Append(nil, value)); err != nil {
				return nil, err
			}
		}
	}
	return b.Record(), nil
}

// catalog describes a snapshot's objects.
type catalog struct {
	objects []ddm.Object
	schemas []string

	// oids are by the name of a schema, or of an object with its schema.
	oids map[string]uint32
}

// newCatalog derives each oid from a name, since a tool asks about one in a later
// query, when there may be other objects.
func newCatalog(objects []ddm.Object) *catalog {
	c := &catalog{objects: objects, oids: map[string]uint32{}}
	taken := map[uint32]bool{}
	number := func(name string) {
		oid := firstUserOID + crc32.ChecksumIEEE([]byte(name))>>2
		for taken[oid] {
			oid++
		}
		c.oids[name], taken[oid] = oid, true
	}
	for _, o := range objects {
		if c.oids[o.Name.Schema] == 0 {
			c.schemas = append(c.schemas, o.Name.Schema)
			number(o.Name.Schema)
		}
		number(o.Name.String())
	}
	return c
}

func (c *catalog) namespaces() []row {
	rows := []row{{"oid": catalogOID, "nspname": catalogSchema, "schema_name": catalogSchema}}
	for _, name := range c.schemas {
		rows = append(rows, row{"oid": c.oids[name], "nspname": name, "schema_name": name})
	}
	return rows
}

func (c *catalog) tables() (rows []row) {
	for _, o := range c.objects {
		r := row{
			"oid": c.oids[o.Name.String()], "relnamespace": c.oids[o.Name.Schema], "relnatts": o.Columns.NumFields(),
			"relname": o.Name.Object, "table_name": o.Name.Object, "tablename": o.Name.Object, "viewname": o.Name.Object,
			"table_schema": o.Name.Schema, "schemaname": o.Name.Schema, "relkind": "r", "table_type": "BASE TABLE",
		}
		if o.View {
			r["relkind"], r["table_type"] = "v", "VIEW"
		}
		rows = append(rows, r)
	}
	return rows
}

func (c *catalog) ofKind(kind string) []row {
	return slices.DeleteFunc(c.tables(), func(r row) bool { return r["relkind"] != kind })
}

func (c *catalog) columns() (rows []row) {
	for _, o := range c.objects {
		for i, field := range o.Columns.Fields() {
			t := typeOf(field.Type)
			r := row{
				"attrelid": c.oids[o.Name.String()], "attname": field.Name, "attnum": i + 1, "atttypid": t.oid, "attlen": t.size,
				"table_schema": o.Name.Schema, "table_name": o.Name.Object, "column_name": field.Name, "ordinal_position": i + 1,
				"data_type": t.spelling, "udt_name": t.name,
			}
			if d, ok := field.Type.(*arrow.Decimal128Type); ok {
				r["atttypmod"], r["numeric_precision"], r["numeric_scale"] = d.Precision<<16+d.Scale+4, d.Precision, d.Scale
			}
			rows = append(rows, r)
		}
	}
	return rows
}

func (c *catalog) types() (rows []row) {
	for _, t := range pgTypes {
		rows = append(rows, row{"oid": t.oid, "typname": t.name, "typlen": t.size})
	}
	return rows
}

func (c *catalog) comments() (rows []row) {
	for _, o := range c.objects {
		add := func(column int, text string) {
			if text != "" {
				rows = append(rows, row{"objoid": c.oids[o.Name.String()], "objsubid": column, "description": text})
			}
		}
		add(0, o.Comment)
		for i, field := range o.Columns.Fields() {
			text, _ := field.Metadata.GetValue("comment")
			add(i+1, text)
		}
	}
	return rows
}
