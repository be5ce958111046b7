package spark

import (
	"fmt"
	"maps"
	"strings"
)

// fixedSettings keep values exact and scripts within their inputs, whatever the cluster's defaults are.
var fixedSettings = map[string]string{
	"spark.sql.session.timeZone":                      "UTC",
	"spark.sql.timestampType":                         "TIMESTAMP_LTZ",
	"spark.sql.ansi.enabled":                          "true",
	"spark.sql.caseSensitive":                         "false",
	"spark.sql.runSQLOnFiles":                         "false",
	"spark.sql.debug.maxToStringFields":               "2000000000", // Scripts are traced through the text of their plans.
	"spark.sql.maxPlanStringLength":                   "2147483632",
	"spark.sql.legacy.ctePrecedencePolicy":            "CORRECTED",
	"spark.sql.variable.substitute":                   "false",
	"spark.sql.parser.escapedStringLiterals":          "false",
	"spark.sql.parser.quotedRegexColumnNames":         "false",
	"spark.sql.files.ignoreCorruptFiles":              "false",
	"spark.sql.files.ignoreMissingFiles":              "false",
	"spark.sql.parquet.outputTimestampType":           "TIMESTAMP_MICROS",
	"spark.sql.parquet.writeLegacyFormat":             "false",
	"parquet.page.verify-checksum.enabled":            "true",
	"spark.sql.parquet.datetimeRebaseModeInRead":      "CORRECTED",
	"spark.sql.parquet.datetimeRebaseModeInWrite":     "CORRECTED",
	"spark.sql.parquet.int96RebaseModeInRead":         "CORRECTED",
	"mapreduce.fileoutputcommitter.algorithm.version": "1", // With 2, a task that dies as it commits leaves rows behind.
}

// sessionSettings adds the fixed settings to the user's.
func sessionSettings(own map[string]string) (map[string]string, error) {
	settings := maps.Clone(fixedSettings)
	for name, value := range own {
		if fixed, ok := fixedSettings[name]; ok && !strings.EqualFold(value, fixed) {
			return nil, fmt.Errorf("the setting %s must be %s, for the lake's values to stay exact; remove it", name, fixed)
		}
		settings[name] = value
	}
	return settings, nil
}
