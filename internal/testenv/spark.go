package testenv

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Cluster is a Spark cluster of a master, two workers and a Connect server. It
// reads and writes the test's temporary folders, and has the JDBC drivers of
// MariaDB and PostgreSQL. All tests share it.
type Cluster struct {
	// URL is that of the Connect server, as sc://host:port.
	URL string

	// Submit is the path of a spark-submit that knows the master. An
	// application can have two executors of one core.
	Submit string

	// Logs are patterns that match the log files of all the cluster's processes.
	Logs []string

	home string
}

// Spark returns the cluster. It is slow, so .ci/run leaves the tests whose
// names end in OnSpark out of its pass under the race detector.
func Spark(t testing.TB) Cluster {
	t.Helper()
	url, home := variable(t, "LAKELIFT_TEST_SPARK"), variable(t, "LAKELIFT_TEST_SPARK_HOME")
	return Cluster{
		URL:    url,
		Submit: filepath.Join(home, "spark-submit"),
		Logs:   []string{home + ".log", filepath.Join(home, "*.log"), filepath.Join(home, "events", "*"), filepath.Join(home, "work*", "*", "*", "std*")},
		home:   home,
	}
}

// CrashWorker kills a worker with its executors, and starts another in its place.
func (c Cluster) CrashWorker(t testing.TB) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), filepath.Join(c.home, "crash")).CombinedOutput(); err != nil {
		t.Errorf("crash a worker: %v\n%s", err, out)
	}
}
