package loader

// Upkeep says how a lake is kept in order.
type Upkeep struct{}
