package files

import (
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakelift/lakelift/connector"
)

var _ connector.Recaller = (*session)(nil)

// Recall takes the state of the load that this full load replaces.
func (s *session) Recall(state *connector.State, _ *arrow.Schema) { s.earlier = state }

// passOverExisting records as seen the members that were there at the first
// load, which may be this one. If that is all of them, it keeps the last few
// for their columns.
func (s *session) passOverExisting() error {
	isFirst := true
	if s.earlier != nil {
		past, err := recall(s.earlier)
		isFirst = err == nil && !past.Skipped
	}
	s.history.Skipped = true
	var later []*member
	for _, m := range s.members {
		if !isFirst && s.earlier.Get(fileKey(m.Name)) != (receipt{version: m.Version}).String() {
			later = append(later, m)
			continue
		}
		s.receipts[m.Name] = receipt{version: m.Version}
		s.report.add("was there already, and was passed over by `skip_existing`", m.Name)
	}
	const samples = 10
	if s.columnsOnly = len(later) == 0; s.columnsOnly {
		later = s.members[max(len(s.members)-samples, 0):]
	}
	s.members = later
	if s.columnsOnly && !isFirst && loadedAny(s.earlier) {
		return fmt.Errorf("%w, other than those that `skip_existing` passed over", s.nothingFound())
	}
	return nil
}

func loadedAny(state *connector.State) bool {
	for key, text := range state.All() {
		if key != historyKey && parseReceipt(text).checksum != "" {
			return true
		}
	}
	return false
}

// namedColumns returns the columns that the table speaks of. They stand in for
// those of the files where `skip_existing` finds none.
func (s *session) namedColumns() []string {
	table := s.req.Table
	names := slices.Concat(table.Key, s.opts.Select, []string{table.LatestBy, table.SoftDelete})
	for _, c := range table.Columns {
		names = append(names, c.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// nothingToSkip is not [connector.ErrNoData], after which the load would count
// as done, and the next would pass over the first files to arrive.
func (s *session) nothingToSkip() error {
	return fmt.Errorf("no file with content matches %q in %s, so the table has no columns to start with; "+
		"remove `skip_existing`, which has nothing to pass over, or name a column under `columns`", s.pattern.glob, s.place)
}
