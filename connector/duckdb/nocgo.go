//go:build !cgo

package duckdb

import (
	"context"

	"github.com/lakelift/lakelift/connector"
)

// Inspect returns [ErrUnavailable].
func (*Engine) Inspect(context.Context, connector.Query) (connector.Needs, error) {
	return connector.Needs{}, ErrUnavailable
}

// Describe returns [ErrUnavailable].
func (*Engine) Describe(context.Context, connector.Query) (connector.Shape, error) {
	return connector.Shape{}, ErrUnavailable
}

// Run returns [ErrUnavailable].
func (*Engine) Run(context.Context, connector.Query, connector.Output) (connector.Result, error) {
	return connector.Result{}, ErrUnavailable
}
