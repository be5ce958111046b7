//go:build cgo

package loader_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/lakelift/lakelift/loader"
	"github.com/lakelift/lakelift/schema"
)

func TestViewThatRunsSeldomOutlastsTheRetention(t *testing.T) {
	const all = "SELECT id, amount FROM sales.orders"
	s := newViews(t, schema.MV{Name: "amounts", SQL: all, IncrementalSQL: all + "$changed", Append: true})
	s.run()
	s.Only = []string{"sales.orders"}
	for _, amount := range []int{11, 12} {
		s.Set("orders", "id,region,amount", fmt.Sprint("1,EU,", amount))
		s.run()
		s.cleanUp()
	}
	s.Only = nil
	s.run()
	s.expectIn("amounts", "id,amount", "1,10", "1,12", "2,20", "3,5")
}

func TestStagingComputesADamagedViewAgain(t *testing.T) {
	s := newViews(t, revenue)
	s.run()
	view := snapshot(t, s.Lake, "sales.revenue")
	hide(t, view.FileLocation(view.Files[0]))
	s.runStaging(loader.UpToDate)
	s.expectIn("revenue", "region,total", "EU,30", "US,5")
}

func TestFormulaFilesFollowCleanupAndDrop(t *testing.T) {
	s := newViews(t)
	s.table().Formulas = []schema.Formula{{Name: "twice", SQL: "amount * 2"}}
	s.run()
	s.runFull()
	folder, _ := s.files()
	expectFormulaFiles := func(want int) {
		t.Helper()
		s.cleanUp()
		files, err := filepath.Glob(filepath.Join(folder, "..", "..", "..", "ddm", "schemas", "sales", "orders", "*"))
		if err != nil || len(files) != want {
			t.Errorf("the formula files are %q (%v), want %d", files, err, want)
		}
	}
	expectFormulaFiles(1)
	if _, err := loader.Drop(t.Context(), s.LoadPlan, "sales.orders"); err != nil {
		t.Fatal(err)
	}
	expectFormulaFiles(0)
}
