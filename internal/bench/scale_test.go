package main

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
)

// These benchmarks give the CPU time of one unit of a lake at two sizes, which is the
// same unless something grows faster than the lake. Run them with -benchtime 1x.

// scaleLake is a plan of tables that are keyed by id, and their source.
type scaleLake struct {
	*testing.B
	plan   loader.LoadPlan
	source *loadertest.Source
}

func newScaleLake(b *testing.B, tables int, partitions ...schema.Partition) scaleLake {
	b.Helper()
	s := scaleLake{B: b, source: loadertest.NewSource()}
	s.plan = loader.LoadPlan{Lake: loadertest.NewLake(b), Sources: map[string]connector.Source{"db": s.source}, Schemas: []schema.Schema{{Name: "s"}}}
	for i := range tables {
		name := fmt.Sprint("t", i)
		s.plan.Schemas[0].Tables = append(s.plan.Schemas[0].Tables, schema.Table{
			Name: name, Key: []string{"id"}, PartitionBy: partitions, Datasets: []schema.Dataset{{Source: "db", Table: name, Incremental: true}},
		})
	}
	return s
}

// measure reports the CPU time of some work for each of so many units.
func (s scaleLake) measure(unit string, units int, work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			s.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start := cpu()
	work()
	s.ReportMetric(float64((cpu()-start).Microseconds())/float64(units), "cpu-µs/"+unit)
}

func (s scaleLake) run() { loadertest.Run(s.B, s.plan) }

func numbered(from, to int, value string) []string {
	lines := []string{"id,value"}
	for id := from; id < to; id++ {
		lines = append(lines, fmt.Sprint(id, ",", value))
	}
	return lines
}

func atSizes(b *testing.B, each func(b *testing.B, n int), sizes ...int) {
	b.Helper()
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				each(b, n)
			}
		})
	}
}

func BenchmarkFiles(b *testing.B) {
	atSizes(b, func(b *testing.B, files int) {
		b.Helper()
		s := newScaleLake(b, 1, schema.Partition{Column: "id"})
		s.source.Add("t0", numbered(0, files, "a")...)
		s.measure("written", files, s.run)
		s.source.Add("t0", numbered(0, 1, "b")...)
		s.measure("untouched", files, s.run)
		s.source.Delete("t0", numbered(1, files, "")...)
		s.measure("removed", files, s.run)
	}, 1000, 8000)
}

func BenchmarkTables(b *testing.B) {
	atSizes(b, func(b *testing.B, tables int) {
		b.Helper()
		s := newScaleLake(b, tables)
		for i := range tables {
			s.source.Add(fmt.Sprint("t", i), numbered(0, 1, "a")...)
		}
		s.measure("loaded", tables, s.run)
		s.measure("idle", tables, s.run)
	}, 100, 1000)
}

func BenchmarkCommits(b *testing.B) {
	atSizes(b, func(b *testing.B, commits int) {
		b.Helper()
		s := newScaleLake(b, 1)
		s.measure("commit", commits, func() {
			for i := range commits {
				s.source.Add("t0", numbered(i, i+1, "a")...)
				s.run()
			}
		})
	}, 50, 400)
}
