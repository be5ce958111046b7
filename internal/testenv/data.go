package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Root returns the checkout's folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the working directory is outside the checkout")
	return ""
}

// Data returns the path of a file or folder of the public data sets. They are
// in LAKELIFT_TEST_DATA, or else in ../shared/data beside the checkout.
func Data(t testing.TB, rel string) string {
	t.Helper()
	dir := os.Getenv("LAKELIFT_TEST_DATA")
	if dir == "" {
		dir = filepath.Join(Root(t), "..", "shared", "data")
	}
	path := filepath.Join(dir, filepath.FromSlash(rel))
	if _, err := os.Stat(path); err != nil {
		absent(t, "public data: "+err.Error())
	}
	return path
}

// Sakila loads the Sakila sample into an empty MySQL or MariaDB database.
func Sakila(t testing.TB, url string) {
	t.Helper()
	// The server parses compound statements whole; only its command-line client
	// needs the other delimiters.
	ddl := script(t, "sakila-mysql/sakila-mv-schema.sql")
	ddl = regexp.MustCompile(`(?m)^DELIMITER .*$`).ReplaceAllString(ddl, "")
	ddl = strings.NewReplacer("END;;", "END;", "END //", "END;", "END $$", "END;", " sakila.", " ").Replace(ddl)
	Exec(t, url, ddl, script(t, "sakila-mysql/sakila-mv-data.sql"))
}

// Chinook loads the Chinook sample into an empty MySQL, MariaDB or PostgreSQL
// database.
func Chinook(t testing.TB, url string) {
	t.Helper()
	file := "chinook/Chinook_MySql.sql"
	if isPostgres(url) {
		file = "chinook/Chinook_PostgreSql.sql"
	}
	Exec(t, url, script(t, file))
}

var choosesDatabase = regexp.MustCompile(`(?m)^(USE|\\c|(DROP|CREATE) (SCHEMA|DATABASE)) .*$`)

// script returns a sample's SQL without the lines that choose its database.
func script(t testing.TB, rel string) string {
	t.Helper()
	text, err := os.ReadFile(Data(t, rel))
	check(t, err)
	return choosesDatabase.ReplaceAllString(strings.TrimPrefix(string(text), "\ufeff"), "")
}
