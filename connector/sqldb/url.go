package sqldb

import (
	"net/url"

	"github.com/lakelift/lakelift/internal/dburl"
)

// ParseURL parses a database's URL, which must have one of the schemes. The
// user and password end at the last @, so a password may hold any character
// unescaped, except for a % that two hexadecimal digits follow. No error
// repeats any part of the URL.
func ParseURL(text string, schemes ...string) (*url.URL, error) {
	return dburl.Parse(text, schemes...)
}
