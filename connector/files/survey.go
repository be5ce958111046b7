package files

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/lakelift/lakelift/internal/fileformat"
)

// layout is the columns of the files that showed the same evidence.
type layout struct {
	row *fileformat.Evidence

	// first is the file that showed it first.
	first fileformat.File

	// These are set when the columns are settled. columns is for the format,
	// and targets has the table's column for each of the wanted ones.
	columns []fileformat.Column
	targets []*column
}

// each calls do for all the members, several at a time.
func (s *session) each(ctx context.Context, do func(ctx context.Context, index int, m *member) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.waiters())
	for i, m := range s.members {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i, m)
		})
	}
	return group.Wait()
}

// waiters is how many files to ask about at once. Away from a local disk that
// is mostly waiting.
func (s *session) waiters() int {
	if isLocal(s.place) {
		return max(s.req.Workers, 1)
	}
	return max(s.req.Workers, 16)
}

// survey gathers the evidence of every member's columns: from a sample, or
// once the session is thorough from all the values.
func (s *session) survey(ctx context.Context) error {
	s.regroup()
	for {
		err := s.each(ctx, func(ctx context.Context, index int, m *member) error {
			if m.layout == nil {
				if err := s.sample(ctx, index, m); err != nil {
					return s.fault(ctx, m, 0, err)
				}
			}
			if s.thorough.Load() && !m.scanned {
				return s.scan(ctx, m)
			}
			return nil
		})
		if err != nil || !s.regroup() {
			return err
		}
	}
}

// sample opens a member, and looks at its first values. The first few files
// tell the most, and the others need to show little more than their headers.
func (s *session) sample(ctx context.Context, index int, m *member) (err error) {
	const firstFiles, largeSample, smallSample = 16, 192 << 10, 16 << 10
	if err := m.content.fetchHead(ctx); err != nil {
		return err
	}
	defer func() { m.content.head = nil }()
	if m.content.inMemory() {
		m.checksum, _ = m.content.checksum(ctx) // there is nothing left to fetch
	}
	m.in, m.format = s.input(m.content)
	if err := refuseArchive(m.content.head); err != nil && m.format.text {
		return err
	}
	if m.opened, err = m.format.open(ctx, m.in, &s.opts); err != nil {
		return err
	}
	limit := int64(smallSample)
	if index < firstFiles {
		limit = largeSample
	}
	row := fileformat.NewEvidence(&s.opts)
	if m.whole, err = m.opened.Scan(ctx, fileformat.Piece{}, limit, row); err != nil {
		return err
	}
	if err := s.split(ctx, m); err != nil {
		return err
	}
	m.layout, m.scanned = s.layoutOf(row, m.opened), m.whole && (len(m.pieces) == 1 || !m.format.text)
	if sharer, ok := m.opened.(fileformat.Sharer); ok && m.opened != m.layout.first {
		sharer.Share(m.layout.first)
	}
	return nil
}

// split divides a large file so that the workers finish together.
func (s *session) split(ctx context.Context, m *member) (err error) {
	size := s.pieceSize
	if m.format.text {
		workers := int64(max(s.req.Workers, 1))
		rounds := m.in.Size/(size*workers) + 1
		size = max(m.in.Size/(rounds*workers), size/4)
	}
	if m.in.Size >= 0 && (!m.format.text || m.in.Size > size*3/2) {
		m.pieces, err = m.opened.Split(ctx, size)
	}
	if len(m.pieces) == 0 {
		m.pieces = []fileformat.Piece{{}}
	}
	return err
}

// scan looks at all of a member. A piece is known to start at a record only if
// the ones before it ended at one, so the first error is the one that counts.
func (s *session) scan(ctx context.Context, m *member) error {
	rows := make([]*fileformat.Evidence, len(m.pieces))
	errs := make([]error, len(m.pieces))
	group, stop := errgroup.WithContext(ctx)
	group.SetLimit(max(s.req.Workers, 1))
	for i := 0; i < len(m.pieces) && stop.Err() == nil; i++ {
		group.Go(func() error {
			rows[i] = fileformat.NewEvidence(&s.opts)
			_, errs[i] = m.opened.Scan(ctx, m.pieces[i], 0, rows[i])
			return errs[i]
		})
	}
	_ = group.Wait() // errs has them all
	if err := ctx.Err(); err != nil {
		return err
	}
	for i, err := range errs {
		switch {
		case errors.Is(err, fileformat.ErrSplit) && len(m.pieces) > 1:
			m.pieces, m.firstLines = []fileformat.Piece{{}}, nil
			return s.scan(ctx, m)
		case err != nil:
			return s.fault(ctx, m, i, err)
		case i > 0:
			rows[0].Merge(rows[i])
		}
	}
	m.layout, m.whole, m.scanned = s.layoutOf(rows[0], m.opened), true, true
	return nil
}

// layoutOf returns the one layout for all the files with evidence like this.
func (s *session) layoutOf(row *fileformat.Evidence, file fileformat.File) *layout {
	key := string(row.AppendKey(nil))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.layouts[key] == nil {
		s.layouts[key] = &layout{row: row, first: file}
	}
	return s.layouts[key]
}
