package loader_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/loader/loadertest"
	"github.com/lakelift/lakelift/schema"
	"github.com/lakelift/lakelift/storage"
)

func streamOf(name string) schema.Table {
	return schema.Table{Name: name, Key: []string{"id"}, Datasets: []schema.Dataset{{Source: "shop", Topic: "changes", Table: name}}}
}

// follow follows a plan until the test ends, and counts the jobs that fail. It is
// for a synctest bubble.
func follow(t *testing.T, plan loader.LoadPlan) (failures *atomic.Int32) {
	failures = new(atomic.Int32)
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		for _, err := range loader.Follow(t.Context(), plan, 0) {
			if err != nil {
				failures.Add(1)
			}
		}
	})
	time.Sleep(1500 * time.Millisecond)
	return failures
}

func TestFollowingKeepsStreamsAndTheirViewsInStep(t *testing.T) {
	t.Parallel()
	for name, atomically := range map[string]bool{"apart": false, "atomic": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newShop(t, streamOf("orders"), schema.Table{Name: "regions"})
				s.table().History, s.Atomic = true, atomically
				s.Schemas[0].MVs = []schema.MV{copyOf("copy", "orders"), copyOf("second", "copy"), copyOf("other", "regions")}
				s.Set("orders", "id", "1")
				s.Set("regions", "id", "1")
				follow(t, s.LoadPlan)

				s.Add("orders", "id", "2")
				s.Delete("orders", "id", "1")
				s.Add("regions", "id", "2")
				time.Sleep(2 * time.Second)
				loadertest.Expect(t, s.Lake, "sales.second", "id", "2")
				loadertest.Expect(t, s.Lake, "sales.orders_history", "id", "1", "2")
				loadertest.Expect(t, s.Lake, "sales.regions", "id", "1")
				if runs, err := loader.ObjectRuns(t.Context(), s.Lake, "sales.other", 0); len(runs) != 1 {
					t.Errorf("a view that reads no stream was in %d jobs (%v)", len(runs), err)
				}

				if !atomically {
					before := s.newestJob()
					if time.Sleep(10 * time.Second); s.newestJob() != before {
						t.Error("a look that found nothing left a job on record")
					}
				}
			})
		})
	}
}

func TestSlowViewDelaysNoStream(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, streamOf("orders"))
		var slow atomic.Bool
		view := copyOf("copy", "orders")
		view.Func.Compute = func(_ context.Context, in map[string]schema.Batches) schema.Batches {
			if slow.Load() {
				time.Sleep(8 * time.Second)
			}
			return in["orders"]
		}
		s.Schemas[0].MVs = []schema.MV{view}
		s.Set("orders", "id", "1")
		follow(t, s.LoadPlan)

		slow.Store(true)
		for _, id := range []string{"2", "3"} {
			s.Add("orders", "id", id)
			time.Sleep(2 * time.Second)
		}
		loadertest.Expect(t, s.Lake, "sales.orders", "id", "1", "2", "3")
		loadertest.Expect(t, s.Lake, "sales.copy", "id", "1")
		time.Sleep(20 * time.Second)
		loadertest.Expect(t, s.Lake, "sales.copy", "id", "1", "2", "3")
	})
}

func TestFailingStreamRestsWhileOthersGoOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, streamOf("orders"), streamOf("returns"))
		s.Set("orders", "id", "1")
		s.Set("returns", "id", "1")
		failures := follow(t, s.LoadPlan)

		s.Fail("returns", errors.New("no such right"))
		s.Add("returns", "id", "2")
		time.Sleep(20 * time.Second)
		s.Add("orders", "id", "2")
		time.Sleep(2 * time.Second)
		loadertest.Expect(t, s.Lake, "sales.orders", "id", "1", "2")
		if n := failures.Load(); n < 3 || n > 6 {
			t.Errorf("%d jobs failed in 22 seconds, want waits that double", n)
		}

		s.Fail("returns", nil)
		time.Sleep(20 * time.Second)
		loadertest.Expect(t, s.Lake, "sales.returns", "id", "1", "2")
	})
}

func TestAnotherJobGetsItsTurnBesideAFollower(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, streamOf("orders"))
		s.Set("orders", "id", "1")
		follow(t, s.LoadPlan)
		if report := s.runFull(); report.Status != loader.Loaded {
			t.Errorf("the full load is %s", report.Status)
		}
	})
}

func TestLeavingTheLoopEndsFollowing(t *testing.T) {
	t.Parallel()
	s := newShop(t, streamOf("orders"))
	s.Set("orders", "id", "1")
	for report, err := range loader.Follow(t.Context(), s.LoadPlan, time.Millisecond) {
		if err != nil {
			t.Fatal(err)
		}
		if report.Objects[0].Mode == loader.Incremental {
			break
		}
		s.Add("orders", "id", "2")
	}
	loadertest.Expect(t, s.Lake, "sales.orders", "id", "1", "2")
	if running, err := s.Lake.Jobs(t.Context(), storage.JobFilter{Statuses: []storage.JobStatus{storage.JobRunning}}); err != nil || len(running) > 0 {
		t.Errorf("jobs still run: %v, %v", running, err)
	}
}

func TestPlanWithNoStreamCannotBeFollowed(t *testing.T) {
	t.Parallel()
	var errs []error
	for _, err := range loader.Follow(t.Context(), newShop(t, orders).LoadPlan, 0) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !errors.Is(errs[0], loader.ErrPlan) || !strings.Contains(errs[0].Error(), "nothing to follow") {
		t.Errorf("got %v", errs)
	}
}
