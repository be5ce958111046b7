//go:build !race

package proof

// stride is how many cases the tests advance at a time.
const stride = 1
