package files

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/source"
)

func withValues(folders []string) []string {
	return slices.DeleteFunc(folders, func(name string) bool { return !strings.Contains(name, "=") })
}

// foldersAbove returns the col=value folders that a local source is or lies in. A link counts under both of its names,
// and the spelled one last, so that it wins, as it does in a load of the folder around it.
func foldersAbove(spelled, resolved string, isFolder bool) []string {
	paths := []string{resolved}
	if absolute, err := filepath.Abs(spelled); err == nil && absolute != resolved && strings.Contains(absolute, "=") {
		// Abs takes "link/.." for the link's own folder, which may be another place.
		if same, _ := filepath.EvalSymlinks(absolute); same == resolved {
			paths = append(paths, absolute)
		}
	}
	var folders []string
	for _, path := range paths {
		if !isFolder {
			path = filepath.Dir(path)
		}
		folders = append(folders, strings.Split(path, string(filepath.Separator))...)
	}
	return slices.Clone(withValues(folders))
}

// prefixesAbove is foldersAbove for a prefix in an object store.
func prefixesAbove(prefix string) []string { return withValues(strings.Split(prefix, "/")[3:]) }

func lyingIn(above []string, found []*file) []*file {
	for _, f := range found {
		f.above = above
	}
	return found
}

// admitAbove picks the folders above the files' sources that fill a column. They add none, since any folder of a
// machine may have such a name: the table must have the column, or folders below a source must give it.
func (s *files) admitAbove(request source.Request) {
	chosen := s.selection.chosen
	if !slices.ContainsFunc(chosen, func(f *file) bool { return len(f.above) > 0 }) {
		return
	}
	for _, f := range chosen {
		f.admitted = nil
	}
	below, matcher := guessFolders(chosen), request.Naming.InputMatcher("", request.Known)
	// One name must stand for each column, however the folders spell it. An empty one keeps them from the column.
	names := map[int]string{}
	for _, field := range below {
		if at, _ := matcher.Find(field.Name); at >= 0 {
			names[at] = field.Name
		}
	}
	if at, _ := matcher.Find(s.options.FileColumn); at >= 0 && s.options.FileColumn != "" {
		names[at] = ""
	}
	for _, f := range chosen {
		for name, value := range valuesOf(f.above) {
			if at, _ := matcher.Find(name); at >= 0 && !request.Known[at].Type.Kind.Nested() {
				if _, taken := names[at]; !taken {
					names[at] = name
				}
				name = names[at]
			} else if below.Index(name) < 0 {
				continue
			}
			if name != "" {
				f.admitted = append(f.admitted, [2]string{name, value})
			}
		}
	}
}
