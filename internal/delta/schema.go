package delta

import (
	"encoding/json"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/internal/laketype"
	"github.com/lakelift/lakelift/schema"
)

const commentKey = "comment"

// A dataType is a type in Delta's JSON: a bare name for a scalar, else an object.
type dataType struct {
	Name              string    `json:"type"`
	Fields            []field   `json:"fields,omitzero"`
	Element           *dataType `json:"elementType,omitempty"`
	ContainsNull      bool      `json:"containsNull,omitempty"`
	Key               *dataType `json:"keyType,omitempty"`
	Value             *dataType `json:"valueType,omitempty"`
	ValueContainsNull bool      `json:"valueContainsNull,omitempty"`
}

type field struct {
	Name     string   `json:"name"`
	Type     dataType `json:"type"`
	Nullable bool     `json:"nullable"`
	Metadata struct {
		Comment string `json:"comment,omitempty"`
	} `json:"metadata"`
}

// typeObject is a dataType without its JSON methods.
type typeObject dataType

func (t dataType) MarshalJSON() ([]byte, error) {
	if t.Fields == nil && t.Element == nil && t.Key == nil {
		return json.Marshal(t.Name)
	}
	return json.Marshal(typeObject(t))
}

func (t *dataType) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &t.Name)
	}
	return json.Unmarshal(text, (*typeObject)(t))
}

// scalars returns the lake types that have a fixed name in Delta.
func scalars() map[string]arrow.DataType {
	return map[string]arrow.DataType{
		"boolean":       arrow.FixedWidthTypes.Boolean,
		"byte":          arrow.PrimitiveTypes.Int8,
		"short":         arrow.PrimitiveTypes.Int16,
		"integer":       arrow.PrimitiveTypes.Int32,
		"long":          arrow.PrimitiveTypes.Int64,
		"float":         arrow.PrimitiveTypes.Float32,
		"double":        arrow.PrimitiveTypes.Float64,
		"string":        arrow.BinaryTypes.String,
		"binary":        arrow.BinaryTypes.Binary,
		"date":          arrow.FixedWidthTypes.Date32,
		"timestamp":     laketype.Timestamp,
		"timestamp_ntz": laketype.TimestampNTZ,
	}
}

// MarshalSchema returns a schema of lake types as Delta's schemaString.
func MarshalSchema(s *arrow.Schema) (string, error) {
	t, err := fromFields(s.Fields())
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(t)
	return string(text), err
}

// UnmarshalSchema is the inverse of MarshalSchema. Every field comes out nullable.
func UnmarshalSchema(text string) (*arrow.Schema, error) {
	var t dataType
	if err := json.Unmarshal([]byte(text), &t); err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	if t.Name != "struct" {
		return nil, fmt.Errorf("the schema is of type %q, not a struct", t.Name)
	}
	fields, err := t.arrowFields()
	if err != nil {
		return nil, err
	}
	return arrow.NewSchema(fields, nil), nil
}

func fromFields(fields []arrow.Field) (*dataType, error) {
	t := &dataType{Name: "struct", Fields: make([]field, len(fields))}
	for i, f := range fields {
		member, err := fromArrow(f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		t.Fields[i] = field{Name: f.Name, Type: *member, Nullable: true}
		t.Fields[i].Metadata.Comment, _ = f.Metadata.GetValue(commentKey)
	}
	return t, nil
}

func fromArrow(dt arrow.DataType) (*dataType, error) {
	switch t := dt.(type) {
	case *arrow.StructType:
		return fromFields(t.Fields())
	case *arrow.ListType:
		element, err := fromArrow(t.Elem())
		return &dataType{Name: "array", Element: element, ContainsNull: true}, err
	case *arrow.MapType:
		key, err := fromArrow(t.KeyType())
		if err != nil {
			return nil, err
		}
		value, err := fromArrow(t.ItemType())
		return &dataType{Name: "map", Key: key, Value: value, ValueContainsNull: true}, err
	case *arrow.Decimal128Type:
		return &dataType{Name: fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)}, nil
	}
	for name, scalar := range scalars() {
		if arrow.TypeEqual(dt, scalar) {
			return &dataType{Name: name}, nil
		}
	}
	return nil, fmt.Errorf("%v is not a lake type", dt)
}

func (t *dataType) arrowFields() ([]arrow.Field, error) {
	fields := make([]arrow.Field, len(t.Fields))
	for i, f := range t.Fields {
		dt, err := f.Type.arrow()
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		if fields[i] = laketype.Field(f.Name, dt); f.Metadata.Comment != "" {
			fields[i].Metadata = arrow.NewMetadata([]string{commentKey}, []string{f.Metadata.Comment})
		}
	}
	return fields, nil
}

func (t *dataType) arrow() (arrow.DataType, error) {
	switch {
	case t.Name == "struct":
		fields, err := t.arrowFields()
		return arrow.StructOf(fields...), err
	case t.Name == "array" && t.Element != nil:
		element, err := t.Element.arrow()
		if err != nil {
			return nil, err
		}
		return laketype.ListOf(element), nil
	case t.Name == "map" && t.Key != nil && t.Value != nil:
		key, err := t.Key.arrow()
		if err != nil {
			return nil, err
		}
		value, err := t.Value.arrow()
		if err != nil {
			return nil, err
		}
		return arrow.MapOf(key, value), nil
	}
	if scalar, ok := scalars()[t.Name]; ok {
		return scalar, nil
	}
	if dt, err := laketype.Of(schema.Type(t.Name)); err == nil && dt.ID() == arrow.DECIMAL128 {
		return dt, nil
	}
	return nil, fmt.Errorf("%w: the type %q", ErrUnsupported, t.Name)
}
