package literal

const (
	dateLength    = len("2006-01-02")
	secondsPerDay = 24 * 60 * 60
	microDigits   = 6

	notTimestamp = "is not a timestamp such as 2024-05-17 14:30:00"
)

// Date parses a date such as 2024-05-17 as days since 1970.
func Date(text []byte) (days int32, err error) {
	if len(text) == dateLength {
		if days, ok := scanDate(text); ok {
			return days, nil
		}
	}
	return 0, refuse(text, "is not a date such as 2024-05-17")
}

// Timestamp parses ISO 8601 as microseconds since 1970: a date, then
// optionally T or a space, a time with or without seconds and a fraction, and
// Z, UTC or an offset. Text with no zone is counted as if it were in UTC.
// Digits past the microseconds must be 0.
func Timestamp(text []byte) (micros int64, zoned bool, err error) {
	days, ok := scanDate(text)
	if !ok {
		return 0, false, refuse(text, notTimestamp)
	}
	seconds := int64(days) * secondsPerDay
	if len(text) == dateLength {
		return seconds * 1e6, false, nil
	}
	clock, fraction, zone, ok := scanClock(text[dateLength:])
	if !ok {
		return 0, false, refuse(text, notTimestamp)
	}
	seconds += int64(clock)
	if len(zone) > 0 {
		offset, ok := scanZone(zone)
		if !ok {
			return 0, false, refuse(text, notTimestamp)
		}
		seconds -= int64(offset)
	}
	if len(fraction) > microDigits {
		if fraction = trimTrailingZeros(fraction); len(fraction) > microDigits {
			return 0, false, refuse(text, "is finer than the microseconds that a timestamp holds")
		}
	}
	for _, c := range fraction {
		micros = micros*10 + int64(c-'0')
	}
	return seconds*1e6 + micros*intPowers[microDigits-len(fraction)], len(zone) > 0, nil
}

// Days returns a date of the years 0 to 9999 as days since 1970, and whether
// the Gregorian calendar has that date.
func Days(year, month, day int) (days int32, ok bool) {
	if uint(year) > 9999 || uint(month-1) >= 12 || day < 1 {
		return 0, false
	}
	if day > int(monthLengths[month-1]) {
		leap := year%4 == 0 && (year%100 != 0 || year%400 == 0)
		if month != 2 || day != 29 || !leap {
			return 0, false
		}
	}
	// Years that start in March end with their leap day. One 400-year cycle is
	// added to keep the first of them positive.
	y, m := uint32(year+400), uint32(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	const daysTo1970 = 719468 + 146097
	return int32(y*365+y/4-y/100+y/400+(153*(m-3)+2)/5) + int32(day-1) - daysTo1970, true
}

var monthLengths = [12]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// scanDate reads the date that text starts with.
func scanDate(text []byte) (days int32, ok bool) {
	if len(text) < dateLength || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year := pair(text[0], text[1])*100 + pair(text[2], text[3])
	return Days(year, pair(text[5], text[6]), pair(text[8], text[9]))
}

// scanClock reads the separator and the time of day that text starts with.
func scanClock(text []byte) (seconds int, fraction, rest []byte, ok bool) {
	if len(text) < len("T15:04") || text[3] != ':' || text[0] != ' ' && text[0] != 'T' && text[0] != 't' {
		return 0, nil, nil, false
	}
	hour, minute, second := pair(text[1], text[2]), pair(text[4], text[5]), 0
	rest = text[6:]
	if len(rest) >= len(":05") && rest[0] == ':' {
		second, rest = pair(rest[1], rest[2]), rest[3:]
		if len(rest) > 0 && (rest[0] == '.' || rest[0] == ',') {
			end := 1 + countDigits(rest[1:])
			if end == 1 {
				return 0, nil, nil, false
			}
			fraction, rest = rest[1:end], rest[end:]
		}
	}
	return hour*3600 + minute*60 + second, fraction, rest, hour < 24 && minute < 60 && second < 60
}

// scanZone reads Z, UTC, +05, +0530, +05:30 or +05:30:15, perhaps after a space.
func scanZone(text []byte) (seconds int, ok bool) {
	if text[0] == ' ' {
		text = text[1:]
	}
	if string(text) == "Z" || string(text) == "z" || string(text) == "UTC" {
		return 0, true
	}
	digits, negative := cutSign(text)
	if len(digits) == len(text) || len(digits) < 2 {
		return 0, false
	}
	hour, minute, second := pair(digits[0], digits[1]), 0, 0
	switch rest := digits[2:]; {
	case len(rest) == 0:
	case len(rest) == 2:
		minute = pair(rest[0], rest[1])
	case len(rest) == 3 && rest[0] == ':':
		minute = pair(rest[1], rest[2])
	case len(rest) == 6 && rest[0] == ':' && rest[3] == ':':
		minute, second = pair(rest[1], rest[2]), pair(rest[4], rest[5])
	default:
		return 0, false
	}
	seconds = hour*3600 + minute*60 + second
	if negative {
		seconds = -seconds
	}
	return seconds, hour < 24 && minute < 60 && second < 60
}

// pair reads two digits. Anything else gives a number too great for any part
// of a date or time.
func pair(a, b byte) int {
	if a, b = a-'0', b-'0'; a > 9 || b > 9 {
		return 10000
	}
	return int(a)*10 + int(b)
}
