package files

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// sieve keeps the files that are no input out of a listing, and remembers them for its notes.
type sieve struct {
	exclusions []exclusion

	excluded, unfinished, backups, checksums []string
	// awaited are the unfinished files and folders that something may still be writing, which it cannot in an archive.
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
	names := strings.Split(filepath.ToSlash(name), "/")
	own := names[max(0, len(names)-1-depth):]
	at := slices.IndexFunc(own, func(name string) bool { return !wanted.spells(unfinishedEnding(name)) })
	switch base := filepath.Base(name); {
	case v.excludes(name, address, depth):
	case at >= 0:
		below := "/" + strings.Join(own[at+1:], "/")
		name, address = strings.TrimSuffix(name, below), strings.TrimSuffix(address, below)
		v.unfinished = append(v.unfinished, name)
		if !v.covers(finished(name), finished(address), at) {
			v.awaited = append(v.awaited, &file{name: name, address: address, folders: make([]string, at)})
		}
	case slices.ContainsFunc(own, func(name string) bool { return !wanted.spells(backupEnding(name)) }):
		v.backups = append(v.backups, name)
	case !wanted.spells(checksumEnding(base)):
		v.checksums = append(v.checksums, name)
	default:
		return true
	}
	return false
}

func (v *sieve) count() int {
	return len(v.excluded) + len(v.unfinished) + len(v.backups) + len(v.checksums)
}

func (v *sieve) report(note func(string)) {
	tell := func(reason string, names []string) {
		if len(names) > 0 {
			slices.Sort(names)
			note("left out, " + reason + ": " + some(slices.Compact(slices.Clone(names))))
		}
	}
	tell("by --exclude-files", v.excluded)
	tell("as still being written", v.unfinished)
	tell("as backups", v.backups)
	tell("as checksums", v.checksums)
}

// rsync writes b.csv as .b.csv.Xy12Ab, and rclone as b.csv.0a1b2c3d.partial.
var (
	rsyncName  = regexp.MustCompile(`^\.(.+\..+)\.([A-Za-z0-9]{6})$`)
	rcloneName = regexp.MustCompile(`\.[0-9a-f]{8}\.partial$`)
)

// unfinishedEnding returns the ending under which browsers, WinSCP, Hadoop and others write a file, or "".
func unfinishedEnding(name string) string {
	ending := strings.ToLower(filepath.Ext(name))
	switch ending {
	case ".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".download", ".inprogress", ".incomplete", ".uploading", "._copying_":
		return ending
	}
	// A word in lower case is rather a part of a name such as .env.local.sample.
	if strings.HasPrefix(name, ".") && rsyncName.MatchString(name) && (!strings.HasSuffix(name, ending) || namesFormat(name)) {
		return ending
	}
	return ""
}

// finished returns the path that an unfinished file will have.
func finished(path string) string {
	folder, name := filepath.Split(path)
	if parts := rsyncName.FindStringSubmatch(name); parts != nil {
		return folder + parts[1]
	}
	return strings.TrimSuffix(path, cmp.Or(rcloneName.FindString(name), filepath.Ext(name)))
}

// backupEnding returns what marks a name as that of a copy which an editor, sed or patch has kept, or "".
func backupEnding(name string) string {
	switch ending := strings.ToLower(filepath.Ext(name)); {
	case ending == ".bak", ending == ".orig":
		return ending
	case strings.HasSuffix(name, "~"), strings.HasSuffix(name, "#") && strings.HasPrefix(name, "#"):
		return name[len(name)-1:]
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
	return ending == "" || slices.ContainsFunc(p, func(part string) bool { return strings.Contains(strings.ToLower(part), ending) })
}

// awaits reports whether a file that the pattern does not match is being written, and will match once it is whole.
func (p pattern) awaits(folders []string, name string) bool {
	if unfinishedEnding(name) == "" {
		return false
	}
	matches, _ := p.match(append(slices.Clip(folders), finished(name)))
	return matches
}

// isCutOff reports whether a file is empty, though its name tells of a format that always has some bytes.
func (f *file) isCutOff() bool {
	if f.size > 0 {
		return false
	}
	named, _ := formatNamed(strings.TrimPrefix(filepath.Ext(f.name), "."))
	return isZipName(f.name) || unpackedName(f.name) != f.name || named != nil && (!named.isText() || named.name() == "xlsx")
}

// checkAwaited keeps an overwrite from dropping the rows of a file that is just being delivered again.
func (s *files) checkAwaited(request source.Request) error {
	if !s.env.Replaces || request.Known.MaxID() == 0 || len(s.all) == 0 {
		return nil
	}
	refuse := func(f *file, state string) error {
		return fault.New(fault.BadInput, "%s, so the overwrite would leave the table without its rows", state).At(f.name).
			WithHint("load again when it is whole; if it is only a leftover, pass --exclude-files %s", f.exclusion())
	}
	// read has the files that bring rows, and the archives and folders that they lie in.
	l, read := s.all[0].listing, map[string]bool{}
	for i := 0; i < len(l.all) && len(l.awaited) > 0; i++ {
		for path := l.all[i].address; l.all[i].size > 0 && !read[path]; path = path[:max(0, strings.LastIndexByte(path, '/'))] {
			read[path] = true
		}
	}
	for _, f := range l.awaited {
		if whole := finished(f.address); !read[f.address] && !read[whole] && l.archives[whole] == nil {
			f.listing = l
			return refuse(f, "it is still being written")
		}
	}
	if at := slices.IndexFunc(l.all, (*file).isCutOff); at >= 0 {
		return refuse(l.all[at], "the file is cut off at 0 bytes")
	}
	return nil
}
