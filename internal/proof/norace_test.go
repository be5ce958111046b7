//go:build !race

package proof

func fewerUnderRace(cases int) int { return cases }
