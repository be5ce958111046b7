package connect

import "google.golang.org/protobuf/encoding/protowire"

// Column is a column of a relation, or a part of one.
type Column struct {
	Name string

	// Kind is the type's name in SQL, in lower case and without its parameters.
	// It is "interval" for every interval, and empty for a type that is not known.
	Kind string

	// Precision and Scale are those of a decimal.
	Precision, Scale int32

	// Children are a struct's fields, an array's element, or a map's key and value.
	Children []Column
}

var kinds = map[protowire.Number]string{
	1: "void", 2: "binary", 3: "boolean", 4: "tinyint", 5: "smallint", 6: "int", 7: "bigint", 8: "float", 9: "double",
	10: "decimal", 11: "string", 12: "char", 13: "varchar", 14: "date", 15: "timestamp", 16: "timestamp_ntz",
	17: "interval", 18: "interval", 19: "interval", 20: "array", 21: "struct", 22: "map", 25: "variant", 28: "time",
}

func decodeColumn(name string, dataType message) Column {
	c := Column{Name: name}
	for _, kind := range dataType.fields() {
		switch c.Kind = kinds[kind.id]; c.Kind {
		case "decimal":
			c.Scale, c.Precision = int32(kind.bytes.get(1).number), int32(kind.bytes.get(2).number)
		case "array":
			c.Children = []Column{decodeColumn("element", kind.bytes.get(1).bytes)}
		case "map":
			c.Children = []Column{decodeColumn("key", kind.bytes.get(1).bytes), decodeColumn("value", kind.bytes.get(2).bytes)}
		case "struct":
			for _, f := range kind.bytes.fields() {
				if f.id == 1 {
					c.Children = append(c.Children, decodeColumn(string(f.bytes.get(1).bytes), f.bytes.get(2).bytes))
				}
			}
		}
	}
	return c
}
