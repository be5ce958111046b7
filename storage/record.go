package storage

import (
	"crypto/sha256"
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
)

// jsonValue is a parameter that is stored as JSON.
type jsonValue[T any] struct{ value T }

func asJSON[T any](value T) jsonValue[T] { return jsonValue[T]{value} }

func (j jsonValue[T]) Value() (driver.Value, error) {
	data, err := json.Marshal(j.value)
	return string(data), err
}

// digest stands in for text in an index, whose entries MySQL limits in length.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
