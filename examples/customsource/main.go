// Customsource loads rows that the host itself has, here an event log in memory.
// The source remembers how far it has read, and the loader commits that with the
// rows, so no event is lost or loaded twice.
package main

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"strconv"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

type reading struct {
	Sensor  string
	Celsius float64
}

type eventLog struct{ readings []reading }

// read yields the readings that no earlier load has had.
func (l *eventLog) read(_ context.Context, req connector.Request) iter.Seq2[reading, error] {
	return func(yield func(reading, error) bool) {
		next, _ := strconv.Atoi(req.State.Get("next")) // zero in a full load
		for ; next < len(l.readings); next++ {
			if !yield(l.readings[next], nil) {
				return
			}
		}
		req.State.Set("next", strconv.Itoa(next))
	}
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "lakelift-customsource-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	lake, err := storage.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer lake.Close()

	events := &eventLog{}
	latest := schema.Table{Name: "latest", Key: []string{"sensor"}, Datasets: []schema.Dataset{{Source: "events", Incremental: true}}}
	plan := loader.LoadPlan{
		Lake:    lake,
		Sources: map[string]connector.Source{"events": connector.FromRows(events.read)},
		Schemas: []schema.Schema{{Name: "plant", Tables: []schema.Table{latest}}},
	}
	for _, more := range [][]reading{{{"boiler", 71.5}, {"roof", 9}}, {{"boiler", 73}}} {
		events.readings = append(events.readings, more...)
		report, err := loader.Run(ctx, plan)
		if err != nil {
			return err
		}
		r := report.Object("plant.latest")
		fmt.Printf("read %d, inserted %d, updated %d\n", r.Read, r.Inserted, r.Updated)
	}
	return nil
}
