//go:build cgo

package proof

const hasEngine = true
