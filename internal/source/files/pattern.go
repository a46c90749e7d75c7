package files

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// pattern is the parts of a glob below its fixed folder. "**" stands for any number of folders,
// and whatever lies below a match matches too, so the empty pattern takes a whole folder.
type pattern []string

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?[") }

// splitPattern cuts a glob before its first part with a wildcard.
func splitPattern(glob string) (folder string, rest pattern, err error) {
	wildcard := strings.IndexAny(glob, "*?[")
	if wildcard < 0 {
		return glob, nil, nil
	}
	cut := strings.LastIndexByte(glob[:wildcard], '/') + 1
	for part := range strings.SplitSeq(glob[cut:], "/") {
		part = strings.ReplaceAll(part, "[!", "[^")
		if _, err := path.Match(part, ""); err != nil {
			return "", nil, fault.New(fault.NotFound, "there is no such file, and as a pattern it is malformed").At(glob).
				WithHint("check the path, and that each [ is closed")
		}
		if part != "" && part != "." {
			rest = append(rest, part)
		}
	}
	return glob[:cut], slices.CompactFunc(rest, func(a, b string) bool { return a == "**" && b == a }), nil
}

// match reports whether a path below the fixed folder matches, and whether one below that path could.
func (p pattern) match(names []string) (matches, mayHoldMatches bool) {
	switch {
	case len(p) == 0:
		matches = !slices.ContainsFunc(names, skipped)
		return matches, matches
	case len(names) == 0:
		return false, true
	case p[0] == "**":
		matches, mayHoldMatches = p[1:].match(names)
		if !matches && !skipped(names[0]) {
			deeper, mayDeeper := p.match(names[1:])
			return deeper, mayHoldMatches || mayDeeper
		}
		return matches, mayHoldMatches
	}
	// As in a shell, only a part that spells out the start of a skipped name matches it.
	spelledOut := names[0] != "" && p[0][0] == names[0][0] && (!hasWildcard(p[0]) || p[0][0] == '.')
	if fits, _ := path.Match(p[0], names[0]); !fits || skipped(names[0]) && !spelledOut {
		return false, false
	}
	return p[1:].match(names[1:])
}

// Covers reports whether a source, a folder or a pattern, would take a file at a path if there were one.
func Covers(address, file string) bool {
	if scheme.IsRemote(address) || scheme.IsRemote(file) {
		address, file = scheme.Canonical(address), scheme.Canonical(file)
		folder, rest, err := splitPattern(address)
		below, inside := strings.CutPrefix(file, strings.TrimSuffix(folder, "/")+"/")
		matches, _ := rest.match(strings.Split(below, "/"))
		return address == file || err == nil && inside && matches
	}
	folder, rest := localPath(address), pattern(nil)
	if _, err := os.Stat(folder); err != nil {
		if folder, rest, err = splitPattern(filepath.ToSlash(folder)); err != nil {
			return false
		}
	}
	below, err := filepath.Rel(resolveStart(folder), resolveStart(localPath(file)))
	if err != nil || !filepath.IsLocal(below) {
		return false
	}
	matches, _ := rest.match(strings.Split(filepath.ToSlash(below), "/"))
	return matches
}

// resolveStart resolves as much of a path as exists.
func resolveStart(path string) string {
	resolved, err := resolve(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		if strings.HasSuffix(path, "/") {
			return resolveStart(parent)
		}
		return filepath.Join(resolveStart(parent), filepath.Base(path))
	}
	return resolved
}

// keptRejects ends the names under which the bad rows of earlier loads are kept.
var keptRejects = regexp.MustCompile(uuidForm + `\.rejects$`)

// skipped names are hidden files, Office's lock files, kept rejects, and what Spark, Hadoop and macOS leave beside their output.
func skipped(name string) bool {
	switch name {
	case "_SUCCESS", "_temporary", "_metadata", "_common_metadata", "__MACOSX":
		return true
	}
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "_$folder$") ||
		strings.HasPrefix(name, "_started_") || strings.HasPrefix(name, "_committed_") ||
		strings.HasSuffix(name, ".rejects") && keptRejects.MatchString(name)
}
