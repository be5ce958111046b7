package files

// WithPieceSize makes the source split files that are small.
func (s *Source) WithPieceSize(bytes int64) *Source {
	s.pieceSize = bytes
	return s
}

// Folder returns the place of a local folder, for a test to wrap.
func Folder(dir string) Place { return folder(dir) }
