package oracle

import (
	"context"
	"reflect"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/configurations"
	"github.com/sijms/go-ora/v2/network"
)

// driverConfig returns the settings that belong to this connection alone, or nil.
func driverConfig(driverConn any) *configurations.ConnectionConfig {
	return driverPart[configurations.ConnectionConfig](driverConn)
}

// interruptOnDone has the server end the connection's statement when ctx ends,
// until stop is called. go-ora does so only until a query's first rows arrive.
func interruptOnDone(ctx context.Context, driverConn any) (stop func()) {
	session := driverPart[network.Session](driverConn)
	if session == nil {
		return func() {}
	}
	done := session.StartContext(ctx)
	return func() { session.EndContext(done) }
}

// driverPart returns a connection's field of type *T. go-ora exports the types
// of its parts, but has no methods that return them. The result is nil for any
// other driver, such as one that wraps go-ora, so callers must do without.
func driverPart[T any](driverConn any) *T {
	conn, ok := driverConn.(*goora.Connection)
	if !ok {
		return nil
	}
	for _, field := range reflect.ValueOf(conn).Elem().Fields() {
		if field.Type() == reflect.TypeFor[*T]() {
			return (*T)(field.UnsafePointer())
		}
	}
	return nil
}
