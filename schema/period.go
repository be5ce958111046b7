package schema

import "time"

// Period is a stretch of the calendar, in UTC.
type Period string

// The periods. A week starts on Monday.
const (
	Hourly    Period = "hour"
	Daily     Period = "day"
	Weekly    Period = "week"
	Monthly   Period = "month"
	Quarterly Period = "quarter"
	Yearly    Period = "year"
)

// Start returns the start of the period that t falls in, or the zero time if p
// is not a period.
func (p Period) Start(t time.Time) time.Time {
	t = t.UTC()
	year, month, day := t.Date()
	switch p {
	case Hourly:
		return t.Truncate(time.Hour)
	case Daily:
	case Weekly:
		day -= (int(t.Weekday()) + 6) % 7
	case Monthly:
		day = 1
	case Quarterly:
		month, day = month-(month-1)%3, 1
	case Yearly:
		month, day = time.January, 1
	default:
		return time.Time{}
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}
