package files

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// exclusion is a value of --exclude-files. Unless it is rooted, it may begin at any depth.
type exclusion struct {
	parts  []string
	rooted bool
}

func parseExclusion(text string) (exclusion, error) {
	glob := filepath.ToSlash(localPath(scheme.Canonical(text)))
	e := exclusion{rooted: scheme.IsRemote(glob) || filepath.IsAbs(glob)}
	for part := range strings.SplitSeq(strings.TrimRight(glob, "/"), "/") {
		part = strings.ReplaceAll(part, "[!", "[^")
		if _, err := path.Match(part, ""); err != nil {
			return e, fault.New(fault.Usage, "--exclude-files %q is no pattern", text).WithHint("close each [, or write [[] for the bracket itself")
		}
		if part != "." && (part != "" || e.rooted) {
			e.parts = append(e.parts, part)
		}
	}
	e.parts = slices.CompactFunc(e.parts, func(a, b string) bool { return a == "**" && b == a })
	if len(e.parts) > 1 && e.parts[0] == "**" {
		e.parts = e.parts[1:]
	}
	return e, nil
}

// covers reports whether a file is matched, or one of the folders that lead to it from its source, of which there are
// depth. Only a pattern that spells out its first name may begin above those, or */*.csv would match every CSV file.
func (e exclusion) covers(name, address string, depth int) bool {
	if e.rooted && name != address && e.covers(address, address, depth) {
		return true
	}
	names := strings.Split(filepath.ToSlash(name), "/")
	own := max(0, len(names)-1-depth)
	for start := range names {
		if len(e.parts) == 0 || e.rooted && start > 0 || !e.rooted && start < own && hasWildcard(e.parts[0]) {
			continue
		}
		if begins(e.parts, names[start:], len(names)-own) {
			return true
		}
	}
	return false
}

// begins reports whether the parts match the first of the names, and leave fewer than left of them.
func begins(parts, names []string, left int) bool {
	switch {
	case len(parts) == 0:
		return len(names) < left
	case len(names) == 0:
		return false
	case parts[0] == "**":
		return len(parts) == 1 || begins(parts[1:], names, left) || begins(parts, names[1:], left)
	}
	fits, _ := path.Match(parts[0], names[0])
	return fits && begins(parts[1:], names[1:], left)
}

var wildcards = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", `\`, `\\`)

// exclusion returns the value of --exclude-files, quoted for a shell, that leaves out this file and no other: its
// name, with as many of its folders as that takes.
func (f *file) exclusion() string {
	names := strings.Split(filepath.ToSlash(f.name), "/")
	for start := range slices.Backward(names) {
		glob := wildcards.Replace(strings.Join(names[start:], "/"))
		e, _ := parseExclusion(glob)
		covered := func(other *file) bool { return e.covers(other.name, other.address, other.depth()) }
		if covered(f) && !slices.ContainsFunc(f.listing.all, func(other *file) bool { return other.address != f.address && covered(other) }) {
			return shell.Join(glob)
		}
	}
	return shell.Join(wildcards.Replace(filepath.ToSlash(f.address)))
}

// depth is the number of names between the file's source and its own.
func (f *file) depth() int {
	if f.member != nil && !f.member.archive.outright {
		return len(f.folders) + 1
	}
	return len(f.folders)
}
