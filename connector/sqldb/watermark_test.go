package sqldb

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lakelift/lakelift/schema"
)

// A model server: each second, transactions may begin, write and commit, and a
// load may run.
func TestWatermarksMissNothingAndStayBounded(t *testing.T) {
	type transaction struct {
		began time.Time
		wrote []value
	}
	const overlap = 500 * time.Second
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := watermark{Type: []schema.Type{schema.Long, schema.TimestampNTZ}[seed%2]}
		now := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
		var open []transaction
		var greatest value
		for step := range int64(2000) {
			now = now.Add(time.Second)
			stamp := integerValue(schema.Long, step)
			if isTemporal(w.Type) {
				stamp, _ = timeValue(w.Type, now.Add(-8*time.Hour))
			}
			open = append(open, transaction{began: now})
			writer := &open[random.IntN(len(open))]
			writer.wrote = append(writer.wrote, stamp)
			open = slices.DeleteFunc(open, func(tx transaction) bool {
				if random.IntN(20) > 0 && now.Sub(tx.began) < overlap {
					return false
				}
				greatest = commit(t, w, greatest, tx.wrote)
				return true
			})
			if random.IntN(3) > 0 || greatest.Text == "" {
				continue
			}
			m := moment{now: now, known: seed%4 < 2}
			if len(open) > 0 {
				m.oldest = now.Sub(open[0].began) + time.Millisecond
			}
			w.note(greatest, now)
			if w.advance(m.horizon(overlap).Add(-time.Millisecond)); len(w.Marks) > maxMarks {
				t.Fatalf("seed %d: %d marks", seed, len(w.Marks))
			}
		}
		if from, ok := w.value(); !ok || w.Type == schema.Long && from.compare(integerValue(schema.Long, 1200)) < 0 {
			t.Errorf("seed %d: the watermark is only at %q", seed, from.Text)
		}
	}
}

// commit checks a transaction's values, and returns the greatest so far.
func commit(t *testing.T, w watermark, greatest value, wrote []value) value {
	for _, v := range wrote {
		if from, ok := w.value(); ok && v.compare(from) < 0 {
			t.Fatalf("%s was committed below the watermark %s", v.Text, from.Text)
		}
		if greatest.Text == "" || v.compare(greatest) > 0 {
			greatest = v
		}
	}
	return greatest
}

func TestTheHourThatComesTwiceIsReadAgain(t *testing.T) {
	cursors := []Column{{Name: "at", Type: schema.TimestampNTZ}}
	p, _ := loadProgress([]string{"at"}, func(string) string { return "" })
	summer := time.Date(2024, 11, 3, 1, 50, 0, 0, time.FixedZone("", -4*3600))
	p.follow(cursors, summer)
	p.cursors[0].note(reading(schema.TimestampNTZ, summer), summer)
	p.cursors[0].advance(summer)

	p.follow(cursors, summer.Add(20*time.Minute).In(time.FixedZone("", -5*3600)))
	if got := *p.cursors[0].Value; got != "2024-11-03 00:50:00.000000" {
		t.Errorf("at the second 01:10, the watermark is %s", got)
	}
}
