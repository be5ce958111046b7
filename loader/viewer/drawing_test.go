package viewer

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

func TestFiguresReadWell(t *testing.T) {
	for _, c := range [][2]string{
		{compact(0), "0"}, {compact(999), "999"}, {compact(1250), "1.25K"}, {compact(999_999), "1M"}, {compact(2e15), "2000T"},
		{took(999600 * time.Microsecond), "1 s"}, {took(59990 * time.Millisecond), "1 min"}, {took(70 * time.Second), "1 min 10 s"},
		{took(25*time.Hour + 5*time.Minute), "25 h 5 min"}, {ago(-90 * time.Second), "in 1 min"}, {ago(72 * time.Hour), "3 days ago"},
		{clip("größe", 5), "größe"}, {clip("größe", 3), "grö…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAnAxisHoldsItsHighestValue(t *testing.T) {
	for least := 0.0; least < 1e16; least = math.Ceil(least*1.07 + 0.5) {
		for _, axis := range []scale{countScale(), durationScale()} {
			if step := axis.step(least); step <= 0 || step < least || step > max(2*least, 1e6) {
				t.Fatalf("the step for %g is %g", least, step)
			}
		}
	}
}

func TestBoxesNeverOverlapAndLinesRunRight(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var boxes []*box
		lines := 0
		for i := range 1 + random.IntN(25) {
			b := &box{ID: strconv.Itoa(i)}
			for _, input := range random.Perm(i)[:min(i, random.IntN(4))] {
				b.inputs = append(b.inputs, boxes[input])
			}
			boxes, lines = append(boxes, b), lines+len(b.inputs)
		}
		d := newDiagram(boxes)
		if len(d.Lines) != lines {
			t.Fatalf("%d lines, want %d", len(d.Lines), lines)
		}
		for i, b := range boxes {
			if b.Y < 0 || b.Y+boxHeight > d.Height || b.X+boxWidth > d.Width {
				t.Fatalf("box %d is outside the drawing", i)
			}
			for _, input := range b.inputs {
				if input.X+boxWidth >= b.X {
					t.Fatalf("box %d is not to the right of box %s", i, input.ID)
				}
			}
			for _, other := range boxes[:i] {
				if other.X == b.X && max(other.Y-b.Y, b.Y-other.Y) < boxHeight {
					t.Fatalf("box %d overlaps box %s", i, other.ID)
				}
			}
		}
	}
}
