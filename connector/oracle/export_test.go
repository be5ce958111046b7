package oracle

import "database/sql"

// OpenDB opens a URL as Open does, for tests that set a server up.
func OpenDB(url string) (*sql.DB, error) {
	server, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(server), nil
}
