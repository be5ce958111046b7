//go:build race

package proof

func fewerUnderRace(cases int) int { return max(1, cases/6) }
