package testenv

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"
)

// ownPorts is how far above the shared servers' ports those of a test's own are.
const ownPorts = 12

// Server is a database server that one test has to itself, to restart or to
// configure. It loses no commit when it is killed, and is stopped when the test ends.
type Server struct {
	// URL is an administrator's, of an empty database.
	URL string

	t    testing.TB
	name string
	env  []string
}

// OwnMySQL starts a server like that of [MySQL]. It first waits for any other
// test, in any process, to be done with its own.
func OwnMySQL(t testing.TB) *Server {
	t.Helper()
	return ownServer(t, "mysql", "LAKELIFT_TEST_MYSQL", 0)
}

// OwnMariaDB is [OwnMySQL] for [MariaDB].
func OwnMariaDB(t testing.TB) *Server {
	t.Helper()
	return ownServer(t, "mariadb", "LAKELIFT_TEST_MARIADB", 1)
}

// OwnPostgres is [OwnMySQL] for [Postgres].
func OwnPostgres(t testing.TB) *Server {
	t.Helper()
	return ownServer(t, "postgres", "LAKELIFT_TEST_POSTGRES", 2)
}

func ownServer(t testing.TB, name, serverVariable string, offset int) *Server {
	t.Helper()
	u := parseURL(t, variable(t, serverVariable))
	port, err := strconv.Atoi(u.Port())
	check(t, err)
	port += ownPorts
	u.Host = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	awaitTurn(t, u.Host)

	home, err := os.MkdirTemp("", "lakelift-own-") //nolint:usetesting // PostgreSQL may run as another user, who cannot enter t.TempDir
	check(t, err)
	s := &Server{t: t, name: name, env: append(os.Environ(),
		"LAKELIFT_SERVERS="+home, "LAKELIFT_SERVERS_PORT="+strconv.Itoa(port-offset), "LAKELIFT_SERVERS_CACHE=32", "LAKELIFT_SERVERS_FLUSH=2")}
	t.Cleanup(func() {
		s.run("stop")
		check(t, os.RemoveAll(home))
	})
	s.run("start")
	Exec(t, u.String(), "CREATE DATABASE own")
	u.Path = "/own"
	s.URL = u.String()
	return s
}

// awaitTurn holds a name among Linux's abstract sockets, which ends with its process.
func awaitTurn(t testing.TB, name string) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		turn, err := new(net.ListenConfig).Listen(t.Context(), "unix", "@lakelift-"+name)
		if err == nil {
			t.Cleanup(func() { _ = turn.Close() })
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Restart shuts the server down in good order, and starts it on the same data.
// The options are added to its command line for this once.
func (s *Server) Restart(options ...string) {
	s.t.Helper()
	s.run("restart", options...)
}

// Kill is [Server.Restart] with no time to shut down.
func (s *Server) Kill() {
	s.t.Helper()
	s.run("kill")
}

func (s *Server) run(command string, options ...string) {
	s.t.Helper()
	_, here, _, _ := runtime.Caller(0)
	script := filepath.Join(filepath.Dir(here), "..", "..", ".ci", "servers")
	cmd := exec.CommandContext(context.WithoutCancel(s.t.Context()), script, append([]string{command, s.name}, options...)...)
	cmd.Env = s.env
	if output, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s %s: %v\n%s", command, s.name, err, output)
	}
}
