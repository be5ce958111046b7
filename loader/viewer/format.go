package viewer

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func templateFunctions() template.FuncMap {
	return template.FuncMap{
		"count":   humanize.Comma,
		"compact": func(n int64) string { return compact(float64(n)) },
		"size":    func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
		"took":    took,
		"ago":     func(t time.Time) string { return ago(time.Since(t)) },
		"moment":  moment,
		"plural":  plural,
		"shortID": shortID,

		"jobStatus": jobStatus,
		"runStatus": runStatus,
	}
}

// compact spells a number with three digits at most, as in 1.25M.
func compact(n float64) string {
	for _, unit := range []string{"", "K", "M", "B"} {
		if n < 999.5 {
			return fmt.Sprintf("%.3g%s", n, unit)
		}
		n /= 1000
	}
	return humanize.FtoaWithDigits(n, 1) + "T"
}

// took spells a duration with two units at most.
func took(d time.Duration) string {
	if ms := d.Round(time.Millisecond); ms < time.Second {
		return fmt.Sprintf("%d ms", max(ms.Milliseconds(), 0))
	}
	if tenths := d.Round(time.Second / 10); tenths < time.Minute {
		return humanize.Ftoa(tenths.Seconds()) + " s"
	}
	if s := d.Round(time.Second); s < time.Hour {
		return strings.TrimSuffix(fmt.Sprintf("%d min %d s", s/time.Minute, s%time.Minute/time.Second), " 0 s")
	}
	m := d.Round(time.Minute)
	return strings.TrimSuffix(fmt.Sprintf("%d h %d min", m/time.Hour, m%time.Hour/time.Minute), " 0 min")
}

// ago spells how long ago something was or, if negative, how soon it will be.
func ago(since time.Duration) string {
	var text string
	switch d := since.Abs(); {
	case d < 2*time.Second:
		return "just now"
	case d < time.Minute:
		text = fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		text = fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		text = fmt.Sprintf("%d h", d/time.Hour)
	default:
		text = fmt.Sprintf("%d days", d/(24*time.Hour))
	}
	if since < 0 {
		return "in " + text
	}
	return text + " ago"
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// shortID keeps the end of a job's id, since ids start with the time.
func shortID(id string) string { return id[max(len(id)-8, 0):] }

// clip cuts text to at most limit characters, and marks the cut.
func clip(text string, limit int) string {
	for at := range text {
		if limit--; limit < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// percent is a length in an SVG drawing that stretches with the page.
type percent float64

func share(part, whole float64) percent {
	if whole <= 0 {
		return 0
	}
	return percent(100 * min(max(part/whole, 0), 1))
}

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }
