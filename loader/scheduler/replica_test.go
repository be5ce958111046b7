package scheduler_test

import (
	"context"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/loader/scheduler"
	"github.com/lakelift/lakelift/storage"
)

// These variables make the test binary a replica: of which lake, and how slow.
const (
	replicaLake  = "LAKELIFT_TEST_REPLICA_LAKE"
	replicaTakes = "LAKELIFT_TEST_REPLICA_TAKES"
)

var replicaTables = []string{"a", "b", "c", "d"}

// runReplica has a schedule for each table, until its standard input ends.
func runReplica(dir string) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	lake, err := storage.Open(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	var schedules []scheduler.Schedule
	for _, table := range replicaTables {
		schedules = append(schedules, scheduler.Schedule{Name: table, Cron: "0 0 29 2 *", Objects: []string{"sales." + table}})
	}
	takes, _ := time.ParseDuration(os.Getenv(replicaTakes))
	plan := planOf(lake, takes, replicaTables...)
	plan.Job.MaxRunning = 2
	s, err := scheduler.New(plan, schedules...)
	if err != nil {
		log.Fatal(err)
	}
	_ = s.Run(ctx)
	os.Exit(0)
}

func startReplica(t *testing.T, dir, takes string) *os.Process {
	t.Helper()
	program, err := os.Executable()
	check(t, err)
	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = append(os.Environ(), replicaLake+"="+dir, replicaTakes+"="+takes), os.Stderr
	input, err := cmd.StdinPipe()
	check(t, err, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	t.Cleanup(func() {
		_ = input.Close()
		<-ended
	})
	return cmd.Process
}

func awaitJobs(t *testing.T, lake *storage.Lake, status storage.JobStatus, n int) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		jobs, err := lake.Jobs(t.Context(), storage.JobFilter{Statuses: []storage.JobStatus{status}})
		if check(t, err); len(jobs) >= n {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d jobs are %s, want %d", len(jobs), status, n)
		}
	}
}

func TestEveryFiringRunsOnceThoughAReplicaIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lake, err := storage.Open(t.Context(), dir)
	check(t, err)
	defer lake.Close()
	for _, table := range replicaTables { // each last fired long ago, so each is due
		firing := storage.Firing{Schedule: table, Scope: "sales." + table, Due: time.Now().AddDate(-9, 0, 0)}
		ctx, ticket, err := lake.Enqueue(t.Context(), storage.JobSpec{ID: table, Firing: firing, Quiet: true})
		check(t, err)
		check(t, ticket.Finish(ctx, storage.JobSucceeded, nil))
	}

	victim := startReplica(t, dir, "1h")
	awaitJobs(t, lake, storage.JobRunning, 2)
	awaitJobs(t, lake, storage.JobQueued, 2)
	startReplica(t, dir, "0s")
	startReplica(t, dir, "0s")
	check(t, victim.Kill())
	awaitJobs(t, lake, storage.JobSucceeded, len(replicaTables))

	for _, table := range replicaTables {
		jobs, err := lake.Jobs(t.Context(), storage.JobFilter{Of: "sales." + table})
		check(t, err)
		if len(jobs) != 2 || !jobs[0].Firing.Due.Equal(jobs[1].Firing.Due) ||
			!slices.ContainsFunc(jobs, func(j storage.Job) bool { return j.Died && j.Status == storage.JobAborted }) {
			t.Errorf("the jobs of %s are %+v", table, jobs)
		}
		loadertest.Expect(t, lake, "sales."+table, "id", "1")
	}
}
