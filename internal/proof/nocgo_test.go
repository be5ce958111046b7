//go:build !cgo

package proof

const hasEngine = false
