package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
)

func (b *bench) printHeader(ctx context.Context) error {
	var peers, connectorX string
	if _, err := b.python(ctx, "peers", "versions", job{Input: "deltalake polars duckdb pyarrow"}, &peers); err != nil {
		return err
	}
	if _, err := b.python(ctx, "connectorx", "versions", job{Input: "connectorx"}, &connectorX); err != nil {
		return err
	}
	fmt.Printf("Medians of %d runs on %d cores of %s, with %d rows (a tenth of that in `wide`); %s, %s, %s.\n",
		b.repeats, runtime.NumCPU(), processor(), b.rows, runtime.Version(), peers, connectorX)
	fmt.Print("Each cell is Lakelift / peer. Speed is the peer's wall time over Lakelift's.\n\n",
		"| work | peer | wall, s | CPU, s | peak, MiB | output, MiB | speed | first step | goal |\n",
		"|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	return nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // without it, the architecture has to do
	if m := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); m != nil {
		return string(m[1])
	}
	return runtime.GOARCH
}

func printRow(w work, peer contender, ours, theirs sample) {
	const mib = 1 << 20
	fmt.Printf("| `%s`: %s | %s | %.2f / %.2f | %.2f / %.2f | %.0f / %.0f | %.1f / %.1f | **%s** | %s | %s |\n",
		w.name, w.title, peer.name, ours.Wall, theirs.Wall, ours.CPU, theirs.CPU,
		ours.Peak/mib, theirs.Peak/mib, ours.Output/mib, theirs.Output/mib,
		ratio(theirs.Wall/ours.Wall), ratio(peer.target.step), ratio(peer.target.goal))
}

func ratio(r float64) string {
	switch {
	case r == 0:
		return ""
	case r < 0.15:
		return fmt.Sprintf("1/%.1f", 1/r)
	default:
		return fmt.Sprintf("%.2f×", r)
	}
}

// median returns the median of each figure by itself.
func median(samples []sample) sample {
	of := func(figure func(sample) float64) float64 {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = figure(s)
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return sample{
		Wall:   of(func(s sample) float64 { return s.Wall }),
		CPU:    of(func(s sample) float64 { return s.CPU }),
		Peak:   of(func(s sample) float64 { return s.Peak }),
		Output: of(func(s sample) float64 { return s.Output }),
	}
}
