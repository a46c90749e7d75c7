package files

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// sieve keeps the files that are no input out of a listing, and remembers them for its notes.
type sieve struct {
	exclusions []exclusion

	excluded, unfinished, checksums []string
	// awaited are the unfinished files that something may still be writing, which it cannot in an archive.
	awaited []*file
}

// excludes applies --exclude-files to a file or a folder that lies depth folders below its source.
func (v *sieve) excludes(name, address string, depth int) bool {
	found := v.covers(name, address, depth)
	if found {
		v.excluded = append(v.excluded, name)
	}
	return found
}

func (v *sieve) covers(name, address string, depth int) bool {
	return slices.ContainsFunc(v.exclusions, func(e exclusion) bool { return e.covers(name, address, depth) })
}

// passes reports whether a file that a folder, an archive or a pattern has yielded is input.
func (v *sieve) passes(name, address string, depth int, wanted pattern) bool {
	switch base := filepath.Base(name); {
	case v.excludes(name, address, depth):
	case !wanted.spells(unfinishedEnding(base)):
		v.unfinished = append(v.unfinished, name)
		if !v.covers(finished(name), finished(address), depth) {
			v.awaited = append(v.awaited, &file{name: name, address: address, folders: make([]string, depth)})
		}
	case !wanted.spells(checksumEnding(base)):
		v.checksums = append(v.checksums, name)
	default:
		return true
	}
	return false
}

func (v *sieve) count() int { return len(v.excluded) + len(v.unfinished) + len(v.checksums) }

func (v *sieve) report(note func(string)) {
	tell := func(reason string, names []string) {
		if len(names) > 0 {
			slices.Sort(names)
			note("left out, " + reason + ": " + some(slices.Compact(slices.Clone(names))))
		}
	}
	tell("by --exclude-files", v.excluded)
	tell("as still being written", v.unfinished)
	tell("as checksums", v.checksums)
}

// unfinishedEnding returns the ending under which browsers, WinSCP, Hadoop and others write a file, or "".
func unfinishedEnding(name string) string {
	switch ending := strings.ToLower(filepath.Ext(name)); ending {
	case ".part", ".filepart", ".tmp", ".crdownload", "._copying_":
		return ending
	}
	return ""
}

// checksumEnding returns what marks a name as that of a file of checksums, or "".
func checksumEnding(name string) string {
	ending := filepath.Ext(name)
	if ending == "" || strings.EqualFold(ending, ".txt") {
		// Lists are called MD5SUMS or sha256sum.txt.
		if stem := strings.TrimSuffix(strings.ToLower(strings.TrimSuffix(name, ending)), "s"); strings.HasSuffix(stem, "sum") && isChecksum(stem) {
			return "sum"
		}
	} else if ending = strings.ToLower(ending); isChecksum(ending[1:]) {
		return ending
	}
	return ""
}

func isChecksum(word string) bool {
	switch strings.TrimSuffix(word, "sum") {
	case "md5", "sha1", "sha224", "sha256", "sha384", "sha512", "crc", "crc32":
		return true
	}
	return false
}

// spells reports whether the pattern asks for names with an ending. Every pattern spells the empty one.
func (p pattern) spells(ending string) bool {
	return ending == "" || len(p) > 0 && strings.Contains(strings.ToLower(p[len(p)-1]), ending)
}

// awaits reports whether a file that the pattern does not match is being written, and will match once it is whole.
func (p pattern) awaits(folders []string, name string) bool {
	if unfinishedEnding(name) == "" {
		return false
	}
	matches, _ := p.match(append(slices.Clip(folders), finished(name)))
	return matches
}

func finished(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

// checkAwaited keeps an overwrite from dropping the rows of a file that is just being delivered again.
func (s *files) checkAwaited(request source.Request) error {
	if !s.env.Replaces || request.Known.MaxID() == 0 || len(s.all) == 0 || len(s.all[0].listing.awaited) == 0 {
		return nil
	}
	l, read := s.all[0].listing, map[string]bool{}
	for _, f := range l.all {
		read[f.address] = f.size > 0
	}
	for _, f := range l.awaited {
		if whole := finished(f.address); !read[f.address] && !read[whole] && l.archives[whole] == nil {
			f.listing = l
			return fault.New(fault.BadInput, "the file is still being written, so the overwrite would leave the table without its rows").At(f.name).
				WithHint("load again when it is whole; if it is only a leftover, pass --exclude-files %s", f.exclusion())
		}
	}
	return nil
}
