package scheduler

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// timetable is the times at which a schedule is due. Replicas agree on them,
// whenever they were started.
type timetable interface {
	// next returns the first time after t, or zero if there is none in five years.
	next(t time.Time) time.Time

	// latest returns the last time after since and not after now, or zero.
	latest(since, now time.Time) time.Time
}

type interval time.Duration

func (i interval) next(t time.Time) time.Time {
	return t.Truncate(time.Duration(i)).Add(time.Duration(i))
}

func (i interval) latest(since, now time.Time) time.Time {
	if due := now.Truncate(time.Duration(i)); due.After(since) {
		return due
	}
	return time.Time{}
}

// calendar is a cron expression in a zone.
type calendar struct {
	spec cron.SpecSchedule
	zone *time.Location
}

// sundayAsSeven matches, in a list of days of the week, 7 and a range up to it.
var sundayAsSeven = regexp.MustCompile(`^([0-6]-)?7$`)

func parseCron(expression, zoneName string) (timetable, error) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zoneName == "Local" {
		return nil, fmt.Errorf("unknown time_zone %q; write it as in Europe/Zurich", zoneName)
	}
	if strings.Contains(expression, "=") {
		return nil, errors.New("cron cannot hold a zone; set time_zone")
	}
	parsed, err := cron.ParseStandard(withSundayAsZero(expression))
	if err != nil {
		return nil, fmt.Errorf("cron: %w; write minute, hour, day of month, month and day of week, as in \"30 2 * * mon-fri\"", err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("cron cannot hold an interval; set every")
	}
	c := calendar{*spec, zone}
	if c.next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("cron names a day that never comes")
	}
	return c, nil
}

func withSundayAsZero(expression string) string {
	fields := strings.Fields(expression)
	if len(fields) == 5 {
		days := strings.Split(fields[4], ",")
		for i, day := range days {
			if m := sundayAsSeven.FindStringSubmatch(day); m != nil && m[1] != "" {
				days[i] = m[1] + "6,0"
			} else if m != nil {
				days[i] = "0"
			}
		}
		fields[4] = strings.Join(days, ",")
	}
	return strings.Join(fields, " ")
}

func (c calendar) next(t time.Time) time.Time {
	const allHours = 1<<24 - 1
	if c.spec.Hour&allHours == allHours {
		c.spec.Location = c.zone
		return c.spec.Next(t)
	}
	// The library would skip or repeat a firing when the clocks change, so it is
	// given the readings of the zone's clock, which are as regular as UTC.
	c.spec.Location = time.UTC
	for reading := c.spec.Next(t.Add(c.offset(t))); !reading.IsZero(); reading = c.spec.Next(reading) {
		if due := c.reaches(reading); due.After(t) {
			return due
		}
	}
	return time.Time{}
}

func (c calendar) offset(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// reaches returns when the zone's clock first shows a reading, or jumps past it.
func (c calendar) reaches(reading time.Time) time.Time {
	const day = 24 * time.Hour
	before, after := c.offset(reading.Add(-day)), c.offset(reading.Add(day))
	for _, offset := range []time.Duration{before, after} {
		if t := reading.Add(-offset); c.offset(t) == offset {
			return t
		}
	}
	jump, _ := reading.Add(-before).In(c.zone).ZoneBounds()
	return jump
}

func (c calendar) latest(since, now time.Time) (due time.Time) {
	for t := c.next(since); !t.IsZero() && !t.After(now); t = c.next(t) {
		due = t
	}
	return due
}
