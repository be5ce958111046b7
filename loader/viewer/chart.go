package viewer

import (
	"math"
	"slices"
	"time"
)

// chartBars is how many bars a chart has room for.
const chartBars = 40

// sample is one value of a chart.
type sample struct {
	time  time.Time
	value float64
	text  string // the value, spelled exactly
	tone  tone
	job   string
}

// chart is a bar for each sample, oldest first.
type chart struct {
	Title    string
	Latest   string
	Ticks    []tick
	Bars     []bar
	From, To string
}

// tick is a labelled place on an axis.
type tick struct {
	At    percent
	Label string
}

type bar struct {
	X, Y, Width, Height percent
	Tone                tone
	Label, Job          string
}

// scale is the kind of value that an axis shows.
type scale struct {
	// step returns a round value that is at least the given one.
	step  func(least float64) float64
	label func(float64) string
}

func countScale() scale {
	return scale{step: roundCount, label: compact}
}

func durationScale() scale {
	return scale{step: roundDuration, label: func(ns float64) string {
		if ns == 0 {
			return "0"
		}
		return took(time.Duration(ns))
	}}
}

func roundCount(least float64) float64 {
	unit := math.Pow10(int(math.Log10(max(least, 1))))
	for _, factor := range []float64{1, 2, 3, 4, 5, 6, 8} {
		if unit*factor >= least {
			return unit * factor
		}
	}
	return unit * 10
}

func roundDuration(least float64) float64 {
	if least <= float64(time.Second) {
		return roundCount(least/float64(time.Millisecond)) * float64(time.Millisecond)
	}
	for _, unit := range []time.Duration{time.Second, time.Minute} {
		for _, factor := range []float64{1, 2, 3, 5, 10, 15, 20, 30} {
			if step := float64(unit) * factor; step >= least {
				return step
			}
		}
	}
	return roundCount(least/float64(time.Hour)) * float64(time.Hour)
}

// newChart draws the first samples, which come newest first.
func newChart(title string, axis scale, samples []sample) chart {
	c := chart{Title: title}
	if len(samples) == 0 {
		return c
	}
	samples = samples[:min(len(samples), chartBars)]
	var highest float64
	for _, s := range samples {
		highest = max(highest, s.value)
	}
	const steps, thinnest = 3, percent(1.5)
	step := axis.step(highest / steps)
	for i := range steps + 1 {
		c.Ticks = append(c.Ticks, tick{100 - share(float64(i), steps), axis.label(step * float64(i))})
	}
	slot := 100 / percent(len(samples))
	width := min(slot*0.68, 6)
	for i, s := range slices.Backward(samples) {
		height := max(share(s.value, step*steps), thinnest)
		c.Bars = append(c.Bars, bar{
			X: 100 - slot*percent(i) - (slot+width)/2, Y: 100 - height, Width: width, Height: height,
			Tone: s.tone, Label: s.text + " · " + moment(s.time), Job: s.job,
		})
	}
	const layout = "Jan 2, 15:04"
	c.Latest = samples[0].text
	c.From, c.To = samples[len(samples)-1].time.UTC().Format(layout), samples[0].time.UTC().Format(layout+" UTC")
	return c
}
