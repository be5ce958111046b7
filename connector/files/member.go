package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/lakelift/lakelift/connector"
	"github.com/lakelift/lakelift/internal/fileformat"
)

// member is a file of this load.
type member struct {
	File
	content *content

	// retracts says that the rows of its earlier version are to be removed,
	// and untraceable that some of those stay and do not carry its path.
	retracts, untraceable bool

	// changes counts the versions that it went through during this load.
	changes int

	// These are set by the survey. whole says that it saw every value, and
	// scanned that it also proved the pieces to start at records.
	in       fileformat.Input
	format   format
	opened   fileformat.File
	pieces   []fileformat.Piece
	layout   *layout
	whole    bool
	scanned  bool
	checksum string

	mu sync.Mutex

	// left says why the file is left out, and successor that it is read anew.
	left      string
	successor *File

	// firstLines has the number of lines before each piece, as far as needed.
	firstLines []int64
}

func (s *session) newMember(file File) *member {
	m := &member{File: file, checksum: file.Checksum}
	m.content = &content{place: s.place, file: &m.File}
	return m
}

// bytes estimates how much data a piece holds.
func (m *member) bytes(piece int) int64 {
	const usualCompression = 5
	switch p := m.pieces[piece]; {
	case p.Bytes > 0:
		return p.Bytes
	case m.in.Size < 0:
		return max(m.Size*usualCompression, 1)
	default:
		return max(cmp.Or(p.End, m.in.Size)-p.Start, 1)
	}
}

// decodeAll returns the error, if any, of decompressing the whole file.
func (m *member) decodeAll(ctx context.Context) error {
	r, err := m.in.Open(ctx, 0, -1)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, r)
	return errors.Join(err, r.Close())
}

// linesBefore counts the lines of the pieces before this one. Only a message
// needs that, so it is not done until then.
func (m *member) linesBefore(ctx context.Context, piece int) (int64, error) {
	if piece == 0 || !m.format.text {
		return 0, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.firstLines == nil {
		m.firstLines = []int64{0}
	}
	for i := len(m.firstLines) - 1; i < piece; i++ {
		r, err := m.in.OpenPiece(ctx, m.pieces[i])
		if err != nil {
			return 0, err
		}
		counter := lineCounter{lines: m.firstLines[i]}
		_, err = io.Copy(&counter, r)
		if err := errors.Join(err, r.Close()); err != nil {
			return 0, err
		}
		m.firstLines = append(m.firstLines, counter.lines)
	}
	return m.firstLines[piece], nil
}

// lineCounter counts the line ends that are written to it.
type lineCounter struct {
	lines   int64
	afterCR bool
}

func (c *lineCounter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		if c.lines += fileformat.CountLines(p); c.afterCR && p[0] == '\n' {
			c.lines--
		}
		c.afterCR = p[len(p)-1] == '\r'
	}
	return len(p), nil
}

// position names a line of a piece: "inbox/may.csv line 812".
func (s *session) position(ctx context.Context, m *member, piece int, line int64) string {
	before, err := m.linesBefore(ctx, piece)
	switch {
	case line == 0 || err != nil:
		return s.locate(m.Name)
	case m.format.text:
		return fmt.Sprintf("%s line %d", s.locate(m.Name), before+line)
	}
	return fmt.Sprintf("%s row %d", s.locate(m.Name), line)
}

// fault decides what an error in reading a piece means. It returns nil if the
// load can go on without the file, or with a later version of it.
func (s *session) fault(ctx context.Context, m *member, piece int, err error) error {
	where, cause := s.locate(m.Name), err
	if at, ok := errors.AsType[*fileformat.LineError](err); ok {
		where, cause = s.position(ctx, m, piece, at.Line), at.Err
	}
	if ctx.Err() != nil || connector.IsTransient(err) {
		return fmt.Errorf("%s: %w", where, cause)
	}
	now, statErr := s.place.Stat(ctx, m.Name)
	switch gone := errors.Is(statErr, fs.ErrNotExist); {
	case gone && s.opts.SkipMissing:
		s.leave(m, "vanished after it was listed, and was skipped", nil)
	case gone:
		return fmt.Errorf("%s vanished after it was listed; set `skip_missing: true` to go on without such files", s.locate(m.Name))
	case statErr == nil && now.Version != m.Version:
		return s.moved(m, now)
	case s.opts.SkipCorrupt && isCorruption(err):
		s.leave(m, fmt.Sprintf("is corrupt, and was skipped: %v", cause), nil)
	default:
		return fmt.Errorf("%s: %w", where, cause)
	}
	return nil
}

// isCorruption reports whether an error shows that a file is not of its format.
func isCorruption(err error) bool {
	return !errors.As(err, new(placeError)) && !errors.As(err, new(*fs.PathError)) && !errors.As(err, new(recordError)) &&
		!errors.As(err, new(*fileformat.LimitError)) && !errors.As(err, new(fileformat.OptionError))
}

// moved handles a file that changed while it was read. A load that only adds
// to its table leaves it for the next. Any other would lose its rows, so it
// reads the new version.
func (s *session) moved(m *member, now File) error {
	const patience = 2
	switch {
	case s.req.Incremental && !s.replaces:
		s.leave(m, "changed while it was read, and is left for a later load", nil)
	case m.changes < patience:
		s.leave(m, "", &now)
	case s.req.Dataset.IsIncremental() && s.opts.NewestOnly == "":
		s.leave(m, "kept changing while it was read, and is left for a later load", nil)
	default:
		return fmt.Errorf("%s keeps changing while it is read; write it under a temporary name, or set `min_age`", s.locate(m.Name))
	}
	return nil
}

// leave takes a member out of the load, or puts a successor in its place. The
// rows that were read so far cannot be used then.
func (s *session) leave(m *member, reason string, successor *File) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.left == "" && m.successor == nil {
		m.left, m.successor = reason, successor
	}
	s.spoiled.Store(true)
}

// regroup carries out what leave asked for, and reports whether there was anything.
func (s *session) regroup() bool {
	kept := s.members[:0]
	for _, m := range s.members {
		switch {
		case m.successor != nil && s.admits(*m.successor):
			next := s.newMember(*m.successor)
			next.changes = m.changes + 1
			kept = append(kept, next)
		case m.left != "":
			s.report.addEach(m.left, m.Name)
		case m.successor == nil:
			kept = append(kept, m)
		}
	}
	s.members = kept
	return s.spoiled.Swap(false)
}
