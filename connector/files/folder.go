package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// folder is a [Place] on a local disk. It follows symbolic links.
type folder string

func (f folder) String() string { return filepath.ToSlash(string(f)) }

func (f folder) path(name string) string {
	return filepath.Join(string(f), filepath.FromSlash(name))
}

func (f folder) List(ctx context.Context, prefix string, enter func(string) bool) iter.Seq2[File, error] {
	return func(yield func(File, error) bool) {
		// A folder that is not there is a mistake or a lost mount, not an empty inbox.
		root, err := os.Stat(string(f))
		if err != nil {
			yield(File{}, err)
			return
		}
		w := walk{folder: f, prefix: prefix, enter: enter, yield: yield}
		if w.root, err = resolve(string(f)); err != nil {
			yield(File{}, err)
			return
		}
		start, _ := path.Split(prefix)
		above := []fs.FileInfo{root}
		for i := range len(start) {
			if start[i] != '/' {
				continue
			}
			info, err := os.Stat(f.path(start[:i]))
			if err != nil {
				w.survives(err)
				return
			}
			above = append(above, info)
		}
		if target, err := w.target(start); err != nil {
			w.survives(err)
		} else {
			w.visit(ctx, start, target, above)
		}
	}
}

// walk is one listing of a folder.
type walk struct {
	folder folder
	root   string // the folder, with no link in its path
	prefix string
	enter  func(string) bool
	yield  func(File, error) bool
}

func resolve(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// target returns the path from the root, with no link in it, that a name leads to.
func (w walk) target(name string) (string, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(w.root, filepath.FromSlash(name)))
	if relative, relErr := filepath.Rel(w.root, target); relErr == nil {
		target = relative
	}
	return filepath.ToSlash(target), err
}

// visit lists dir, which is empty or ends in a slash, and reports whether to
// go on. dirTarget is where dir leads. above holds dir and its parents, so that
// a link to one is not followed.
func (w walk) visit(ctx context.Context, dir, dirTarget string, above []fs.FileInfo) bool {
	entries, err := os.ReadDir(w.folder.path(dir))
	if err := errors.Join(err, ctx.Err()); err != nil {
		return w.survives(err)
	}
	linked := dirTarget != path.Clean(dir)
	for _, entry := range entries {
		name := dir + entry.Name()
		if !strings.HasPrefix(name, w.prefix) {
			continue
		}
		var target string
		info, err := os.Stat(w.folder.path(name))
		if err == nil && entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // the latter is a junction
			target, err = w.target(name)
		} else if linked {
			target = path.Join(dirTarget, entry.Name())
		}
		more := true
		switch {
		case err != nil:
			more = w.survives(err)
		case info.Mode().IsRegular():
			file := localFile(name, info)
			file.target = target
			more = w.yield(file, nil)
		case info.IsDir() && w.enter(name):
			if !slices.ContainsFunc(above, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
				more = w.visit(ctx, name+"/", cmp.Or(target, name), append(above, info))
			}
		}
		if !more {
			return false
		}
	}
	return true
}

// survives reports whether the walk goes on after err, as it does when
// something was removed meanwhile. It yields any other error.
func (w walk) survives(err error) bool {
	if errors.Is(err, fs.ErrNotExist) {
		return true
	}
	w.yield(File{}, err)
	return false
}

func (f folder) Stat(_ context.Context, name string) (File, error) {
	info, err := os.Stat(f.path(name))
	if err != nil {
		return File{}, err
	}
	return localFile(name, info), nil
}

func localFile(name string, info fs.FileInfo) File {
	version := strconv.FormatInt(info.Size(), 36) + "-" + strconv.FormatInt(info.ModTime().UnixNano(), 36)
	return File{Name: name, Size: info.Size(), Modified: info.ModTime(), Version: version}
}

func (f folder) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	if length < 0 {
		length = math.MaxInt64 - offset
	}
	return section{io.NewSectionReader(file, offset, length), file}, nil
}

// section is a range of an open file. It also serves reads at any offset.
type section struct {
	*io.SectionReader
	io.Closer
}
