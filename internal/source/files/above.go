package files

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/source"
)

// above has the col=value folders that a source is or lies in. Its files share it.
type above struct {
	folders []string
	// admitted are the names and values of those that fill a column.
	admitted [][2]string
}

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

func lyingIn(folders []string, found []*file) []*file {
	if len(folders) > 0 {
		shared := &above{folders: folders}
		for _, f := range found {
			f.above = shared
		}
	}
	return found
}

// admitAbove picks the folders above the files' sources that fill a column. They add none, since any folder of a
// machine may have such a name: the table must have the column, or folders below a source must give it.
func (s *files) admitAbove(request source.Request) {
	var all []*above
	chosen := s.selection.chosen
	for i, f := range chosen {
		if f.above != nil && (i == 0 || chosen[i-1].above != f.above) {
			all, f.above.admitted = append(all, f.above), nil
		}
	}
	if len(all) == 0 {
		return
	}
	below, matcher := s.folderOptions().guessFolders(chosen), request.Naming.InputMatcher("", request.Known)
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
	for _, a := range all {
		for name, value := range valuesOf(a.folders) {
			if at, _ := matcher.Find(name); at >= 0 && !request.Known[at].Type.Kind.Nested() {
				if _, taken := names[at]; !taken {
					names[at] = name
				}
				name = names[at]
			} else if below.Index(name) < 0 {
				continue
			}
			if name != "" {
				a.admitted = append(a.admitted, [2]string{name, value})
			}
		}
	}
}
