package loader

import (
	"slices"
)

// schedule calls run for each unit, as many at once as the plan allows. A unit
// starts when those of lower groups have ended, and those that hold its inputs.
// The units are in an order in which they could run one by one.
func (j *job) schedule(units []unit, run func(unit)) {
	unended := map[*load]bool{}
	for _, u := range units {
		for _, l := range u {
			unended[l] = true
		}
	}
	waiting, running, group := slices.Clone(units), 0, 0
	ended := make(chan unit)
	for len(waiting) > 0 || running > 0 {
		if running == 0 {
			group = waiting[0][0].group
		}
		next := slices.IndexFunc(waiting, func(u unit) bool {
			return u[0].group == group && !slices.ContainsFunc(u[0].after, func(l *load) bool { return unended[l] })
		})
		if next < 0 || running == j.plan.Parallel {
			for _, l := range <-ended {
				delete(unended, l)
			}
			running--
			continue
		}
		u := waiting[next]
		waiting, running = slices.Delete(waiting, next, next+1), running+1
		go func() {
			run(u)
			ended <- u
		}()
	}
}

// singly returns a unit for each load.
func singly(loads []*load) []unit { return slices.Collect(slices.Chunk(loads, 1)) }
