// Package proof holds the tests of the whole system's guarantees: random histories
// against a model, a fault at every operation, damage to every file, and a lake
// that an earlier release wrote. docs/guarantees.md says how to run them.
package proof
