package fileformat

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"github.com/lakelift/lakelift/internal/literal"
)

const microsPerDay = 24 * 60 * 60 * 1_000_000

// moment is a date or a time as people write it.
type moment struct {
	micros int64

	// kind is date, localTime or instant, with what the spelling shows of the
	// order of day and month.
	kind sight
}

// readISO reads 2024-05-17, with or without a time.
func readISO(text []byte) (moment, bool) {
	if len(text) < len(time.DateOnly) || text[4] != '-' {
		return moment{}, false
	}
	micros, zoned, err := literal.Timestamp(text)
	return moment{micros, momentKind(len(text) > len(time.DateOnly), zoned)}, err == nil
}

func momentKind(clock, zoned bool) sight {
	switch {
	case zoned:
		return instant
	case clock:
		return localTime
	}
	return date
}

// readMoment reads a date that has a year of four digits, in any usual order
// and with the month as a number or an English name, and then perhaps a time.
// Where day and month could be either way round, it puts the day first unless
// order is monthFirst.
func readMoment(text []byte, order sight) (moment, bool) {
	if m, ok := readISO(text); ok {
		return m, true
	}
	parts, separator, rest, ok := cutDate(text)
	if !ok {
		return moment{}, false
	}
	year, month, day, shown := arrange(parts, separator, order)
	days, ok := literal.Days(year, month, day)
	if !ok {
		return moment{}, false
	}
	m := moment{kind: date}
	if len(rest) > 0 {
		if m, ok = readClock(rest); !ok {
			return moment{}, false
		}
	}
	return moment{m.micros + int64(days)*microsPerDay, m.kind | shown}, true
}

// datePart is a number with so many digits, or with none the name of a month.
type datePart struct{ value, digits int }

// cutDate reads three parts, and returns the separator after the first.
func cutDate(text []byte) (parts [3]datePart, separator byte, rest []byte, ok bool) {
	named, regular := false, true
	for i := range parts {
		if i > 0 {
			after := bytes.TrimLeft(text, "/.-, ")
			gap := len(text) - len(after)
			if gap < 1 || gap > 2 {
				return parts, 0, nil, false
			}
			if i == 1 {
				separator = text[0]
			}
			regular = regular && gap == 1 && text[0] == separator && separator != ' ' && separator != ','
			text = after
		}
		if parts[i], text, ok = cutDatePart(text); !ok {
			return parts, 0, nil, false
		}
		named = named || parts[i].digits == 0
	}
	return parts, separator, text, named || regular
}

func cutDatePart(text []byte) (part datePart, rest []byte, ok bool) {
	digits, rest := cutDigits(text)
	if len(digits) > 0 {
		for _, c := range digits {
			part.value = part.value*10 + int(c-'0')
		}
		part.digits = len(digits)
		return part, rest, len(digits) <= 2 || len(digits) == 4
	}
	end := 0
	for end < len(text) && (text[end]|0x20)-'a' < 26 {
		end++
	}
	for month := time.January; month <= time.December && end >= 3; month++ {
		if name := month.String(); end <= len(name) && strings.EqualFold(name[:end], string(text[:end])) {
			return datePart{value: int(month)}, text[end:], true
		}
	}
	return part, nil, false
}

// arrange tells which part is which. What is no date gets a month of zero.
func arrange(p [3]datePart, separator byte, order sight) (year, month, day int, shown sight) {
	a, b, c := p[0].value, p[1].value, p[2].value
	switch {
	case p[1].digits == 4 || p[2].digits == 0 || p[0].digits+p[1].digits == 0 || (p[0].digits == 4) == (p[2].digits == 4):
		return 0, 0, 0, 0
	case p[0].digits == 4:
		return a, b, c, 0
	case p[0].digits == 0:
		return c, a, b, 0
	case p[1].digits == 0, a == b:
		return c, b, a, 0
	case a > 12:
		return c, b, a, dayFirst
	case b > 12:
		return c, a, b, monthFirst
	}
	shown = eitherOrder
	if separator == '.' {
		shown = dotted
	}
	if order == monthFirst {
		return c, a, b, shown
	}
	return c, b, a, shown
}

// readClock reads what follows a date: " 9:05", ", 9:05:07 PM" or "T09:05Z".
func readClock(text []byte) (moment, bool) {
	digits, rest := cutDigits(bytes.TrimLeft(text, " ,T"))
	hour, err := strconv.Atoi(string(digits))
	if err != nil || len(digits) > 2 || len(rest) == 0 || rest[0] != ':' {
		return moment{}, false
	}
	end := len(rest) - len(bytes.TrimLeft(rest, "0123456789:.,"))
	minutes, zone := rest[:end], rest[end:]
	half := bytes.TrimLeft(zone, " \u202f")
	if len(half) >= 2 && half[1]|0x20 == 'm' && (half[0]|0x20 == 'a' || half[0]|0x20 == 'p') {
		if hour < 1 || hour > 12 {
			return moment{}, false
		}
		if hour %= 12; half[0]|0x20 == 'p' {
			hour += 12
		}
		zone = half[2:]
	}
	iso := append(make([]byte, 0, 64), "1970-01-01T"...)
	iso = append(iso, byte('0'+hour/10), byte('0'+hour%10))
	return readISO(append(append(iso, minutes...), zone...))
}

// hasShortYear reports whether text looks like a date with no century: 1/2/24.
func hasShortYear(text []byte) bool {
	p, separator, _, ok := cutDate(text)
	return ok && p[2].digits == 2 && p[0].digits < 4 && (separator != '.' || p[0].digits+p[1].digits == 4)
}

// layout is a spelling of dates or times in strftime's notation.
type layout struct {
	format string
	kind   sight
}

func newLayout(format string) layout {
	var specifiers []byte
	for i := 0; i < len(format); i++ {
		if format[i] == '%' {
			if i = len(format) - len(strings.TrimLeft(format[i+1:], "-:")); i < len(format) {
				specifiers = append(specifiers, format[i])
			}
		}
	}
	return layout{format, momentKind(bytes.ContainsAny(specifiers, "HIMSTXRrc"), bytes.ContainsAny(specifiers, "zsQ"))}
}

// CheckFormat returns an error if dates cannot be read exactly by format.
func CheckFormat(format string) error {
	if format == "" || format == "%s" || format == "%Q" {
		return nil
	}
	if strings.Contains(format, "%Z") || strings.Contains(format, "%+") {
		return errors.New("the name of a zone does not tell its offset; use %z")
	}
	probe := time.Date(2024, time.November, 17, 0, 0, 0, 0, time.UTC)
	if read, err := strftime.Parse(format, strftime.Format(format, probe)); err != nil || read.Year() != probe.Year() {
		return fmt.Errorf("%q is not a format with a year in strftime's notation, such as %%d/%%m/%%Y", format)
	}
	return nil
}

func (l layout) read(text []byte) (moment, bool) {
	// Epoch times stay within the years that a date can have.
	switch l.format {
	case "%s":
		micros, err := literal.Decimal(text, 17, 6)
		return moment{int64(micros.LowBits()), l.kind}, err == nil
	case "%Q":
		micros, err := literal.Decimal(text, 17, 3)
		return moment{int64(micros.LowBits()), l.kind}, err == nil
	}
	t, err := strftime.Parse(l.format, string(text))
	return moment{t.UnixMicro(), l.kind}, err == nil && t.Nanosecond()%1000 == 0
}

// readLayouts reads text by the first of the layouts that fits it.
func readLayouts(layouts []layout, text []byte) (moment, bool) {
	for _, l := range layouts {
		if m, ok := l.read(text); ok {
			return m, true
		}
	}
	return moment{}, false
}
