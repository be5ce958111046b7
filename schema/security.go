package schema

// SecurityFilter is a SQL condition on the rows that a caller is served. It may
// use the row's columns and formulas, subqueries over other objects, the
// caller's name as :user, and the caller's attributes as :name:
//
//	region IN (:regions) OR owner = :user
//
// A caller who lacks one of its attributes sees no rows, and neither does a
// query with no caller. An object that is computed from filtered rows is served
// only if it has a filter of its own, which may be "true".
//
// Loads are not filtered, nor is anyone who can read the lake's files.
type SecurityFilter string

// CallerName is the variable of a [SecurityFilter] that holds the caller's name.
const CallerName = "user"
