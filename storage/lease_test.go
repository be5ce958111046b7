package storage_test

import (
	"context"
	"errors"
	"testing"

	"github.com/lakelift/lakelift/storage"
)

func TestLeaseWaitsForAllItsObjectsHoldingNone(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, s *site) {
		lake, ctx := s.open(), context.Background()
		first := lease(t, lake, "shop.b")
		waiting, done := make(chan struct{}), make(chan error)
		go func() {
			_, both, err := lake.Lease(ctx, []string{"shop.a", "SHOP.B"}, func() { close(waiting) })
			if err == nil {
				both.Release(ctx)
			}
			done <- err
		}()
		<-waiting
		lease(t, lake, "shop.a").Release(ctx)
		first.Release(ctx)
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestHolderOfAnExpiredLeaseCannotCommit(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, s *site) {
		lake, ctx := s.open(), context.Background()
		add(t, lake, "a", 1)
		stale := lease(t, lake, items)
		late := must(tryDraft(stale, storage.DraftSpec{Object: items}, 2))(t)
		s.tamper("UPDATE lakelift_leases SET expires = 0")
		next := lease(t, lake, items)
		if err := stale.Commit(ctx, late); !errors.Is(err, storage.ErrLeaseLost) {
			t.Errorf("the late commit gave %v", err)
		}
		d := must(tryDraft(next, storage.DraftSpec{Object: items}, 3))(t)
		late.Discard(ctx)
		stale.Release(ctx)
		if err := next.Commit(ctx, d); err != nil {
			t.Error(err)
		}
		next.Release(ctx)
		expectItems(t, lake, "a", 1, 3)
	})
}

func TestDraftsCommitTogetherOrNotAtAll(t *testing.T) {
	onEveryCatalog(t, func(t *testing.T, s *site) {
		lake, ctx := s.open(), context.Background()
		add(t, lake, "a", 1)
		l := lease(t, lake, "shop.other", items)
		defer l.Release(ctx)
		other := must(tryDraft(l, storage.DraftSpec{Object: "shop.other"}, 9))(t)
		outdated := must(tryDraft(l, storage.DraftSpec{Object: items}, 2))(t)
		s.tamper("UPDATE lakelift_objects SET revision = revision + 1")
		if err := l.Commit(ctx, other, outdated); err == nil {
			t.Error("a draft of an outdated base was committed")
		}
		if _, err := lake.Latest(ctx, "shop.other"); !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("half of the commit holds: %v", err)
		}
	})
}
