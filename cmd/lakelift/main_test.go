package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lakelift/lakelift/internal/testenv"
)

// TestMain puts the command on the PATH of every test.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"lakelift": main})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: setUp, Cmds: scriptCommands(t)})
}

// TestDatabaseScripts runs the scripts that need a database, whose URL is $DATABASE.
func TestDatabaseScripts(t *testing.T) {
	t.Parallel()
	testenv.Postgres(t) // skips here, if at all
	testscript.Run(t, testscript.Params{Dir: "testdata/database", Cmds: scriptCommands(t), Setup: func(env *testscript.Env) error {
		env.Setenv("DATABASE", testenv.Postgres(t))
		return setUp(env)
	}})
}

func setUp(env *testscript.Env) error {
	env.Vars = append(append(env.Vars, testenv.AWSEnviron()...), promptExit)
	return nil
}

func scriptCommands(t *testing.T) map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		// status N PROGRAM ARG... runs a program that must exit with N.
		"status": func(ts *testscript.TestScript, _ bool, args []string) {
			err, status := ts.Exec(args[1], args[2:]...), 0
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				status = exit.ExitCode()
			}
			if strconv.Itoa(status) != args[0] {
				ts.Fatalf("exit status %d, want %s", status, args[0])
			}
		},
		// sql STATEMENT... runs statements in $DATABASE.
		"sql": func(ts *testscript.TestScript, _ bool, args []string) {
			db := testenv.DB(t, ts.Getenv("DATABASE"))
			for _, statement := range args {
				_, err := db.Exec(statement)
				ts.Check(err)
			}
		},
	}
}
