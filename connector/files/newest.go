package files

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/lakelift/lakelift/schema"
)

// drop is one complete delivery: a file, or a folder of them.
type drop struct {
	By   schema.Newest `json:"by"`
	Name string        `json:"name"`
	Time time.Time     `json:"time,omitzero"`
}

func dropOf(file File, by schema.Newest) drop {
	switch by {
	case schema.NewestByFolder:
		return drop{By: by, Name: path.Dir(file.Name)}
	case schema.NewestByTime:
		return drop{By: by, Name: file.Name, Time: file.Modified.UTC()}
	default:
		return drop{By: by, Name: file.Name}
	}
}

func (d drop) compare(other drop) int {
	return cmp.Or(d.Time.Compare(other.Time), compareNames(d.Name, other.Name))
}

// chooseNewest takes all of the newest drop if any of it is new.
func (s *session) chooseNewest(ctx context.Context, found []File) error {
	by, followed := s.opts.NewestOnly, s.history.Newest
	newest := dropOf(slices.MaxFunc(found, func(a, b File) int { return dropOf(a, by).compare(dropOf(b, by)) }), by)
	files := slices.DeleteFunc(found, func(file File) bool { return dropOf(file, by).Name != newest.Name })

	isNew := newest.Name != followed.Name
	if isNew && followed.By == by && newest.compare(followed) < 0 {
		s.report.add("is older than the drop that was loaded, and was passed over", newest.Name)
		return nil
	}
	if slices.ContainsFunc(files, s.isFresh) {
		return nil
	}
	for i := range files {
		standing, _, err := s.compare(ctx, &files[i])
		if err != nil {
			return err
		}
		isNew = isNew || standing != unchanged
	}
	s.history.Newest = newest
	if isNew {
		for _, file := range files {
			s.members = append(s.members, s.newMember(file))
		}
		s.replaces = s.req.Incremental
	}
	return nil
}
