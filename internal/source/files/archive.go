package files

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
)

// maxLookedInto is the most sources of which each is opened to see if it is an archive. More come from a shell's pattern.
const maxLookedInto = 64

// archive is a zip file, which stands for its members as a folder does for its files. It is not kept open.
type archive struct {
	*file
	// names are those of all members, also of those that are left out, in order.
	names []string

	// starts has the offset of the data of each entry of the directory, once a member has been opened.
	starts   []int64
	locating sync.Mutex
}

// unpack puts their members in the place of the archives among a source's files. To look into every file of a folder
// would take longer than listing it, so there an archive is known by its name.
func (s *files) unpack(ctx context.Context, l *listing, found []*file, wanted pattern) ([]*file, error) {
	var candidates []*file
	for _, f := range found {
		if f.size > 0 && (f.outright && len(s.addresses) <= maxLookedInto || isZipName(f.name)) {
			candidates = append(candidates, f)
		}
	}
	if len(candidates) == 0 && len(wanted) == 0 {
		return found, nil
	}
	var lock sync.Mutex
	members, sifted := map[*file][]*file{}, l.count()
	err := s.each(ctx, candidates, func(f *file, ctx context.Context) error {
		whole, entries, err := f.directory(ctx)
		if whole == nil {
			return err
		}
		lock.Lock()
		defer lock.Unlock()
		members[f], err = s.membersOf(l, &archive{file: whole}, entries, wanted)
		return err
	})
	if err != nil {
		return nil, err
	}
	var all []*file
	for _, f := range found {
		if inside, isArchive := members[f]; isArchive {
			all = append(all, inside...)
		} else if len(wanted) == 0 || f.refusal != nil {
			all = append(all, f)
		}
	}
	if len(all) == 0 && l.count() == sifted && s.needsFiles() && len(wanted) == 0 {
		return nil, fault.New(fault.NotFound, "the zip archive holds no files to load").At(found[0].name).WithHint("check that it is the right one")
	}
	return all, nil
}

var intoArchive = regexp.MustCompile(`(?i)^(.*\.zip)/(.*)$`)

// cutAtArchive splits a source such as data.zip/*.csv, which names some members. outer is empty for any other.
func cutAtArchive(address string) (outer string, wanted pattern) {
	parts := intoArchive.FindStringSubmatch(filepath.ToSlash(address))
	if parts == nil {
		return "", nil
	}
	// The star makes all that follows a pattern.
	if _, wanted, err := splitPattern("*/" + parts[2]); err == nil {
		return parts[1], wanted[1:]
	}
	return "", nil
}

func isZipName(name string) bool { return strings.EqualFold(filepath.Ext(name), ".zip") }

func (s *files) membersOf(l *listing, a *archive, entries []*zip.File, wanted pattern) ([]*file, error) {
	var found []*file
	defer func(before []*file) { l.awaited = before }(l.awaited)
	base, tables := filepath.ToSlash(a.address), map[string]bool{}
	for i, e := range entries {
		// Some Windows programs write backslashes. The name is never used as a path, but must not leave the archive's address.
		name := strings.ReplaceAll(e.Name, `\`, "/")
		if strings.HasSuffix(name, "/") || e.Mode().IsDir() && e.UncompressedSize64 == 0 {
			continue
		}
		name = path.Clean("/" + name)[1:]
		a.names, tables[tableOf(base+"/"+name)] = append(a.names, name), true
		inner := strings.Split(name, "/")
		f := a.newMember(i, e, name, inner[:len(inner)-1])
		if matches, _ := wanted.match(inner); !matches || !l.passes(f.name, f.address, f.depth(), wanted) {
			continue
		}
		if err := refuseTableFolder(f.name, inner); err != nil {
			return nil, err
		}
		found = append(found, f)
	}
	slices.Sort(a.names)
	l.archives[a.address] = a
	slices.SortStableFunc(found, func(a, b *file) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(found); i++ {
		if found[i].name == found[i-1].name {
			// An empty file would be passed over.
			found[i-1].size = max(found[i-1].size, 1)
			found[i-1].refusal = fault.New(fault.BadInput, "the zip archive has several members of this name").At(found[i].name).
				WithHint("unpack it, and load the one that is meant, or each under its own name")
		}
	}
	return s.withoutTables(slices.CompactFunc(found, func(a, b *file) bool { return a.name == b.name }), base, tables), nil
}

// newMember gives an entry the archive's stamp, so that every member of a new delivery is compared by its content.
func (a *archive) newMember(index int, e *zip.File, name string, folders []string) *file {
	f := &file{
		name: a.name + "/" + name, address: a.address + "/" + name, folders: slices.Concat(a.folders, folders), above: a.above,
		size: int64(e.UncompressedSize64), version: a.version, stamp: a.stamp, remote: a.remote, listing: a.listing,
		member: &member{archive: a, index: index, packed: int64(e.CompressedSize64), size: int64(e.UncompressedSize64)},
	}
	f.member.checksum, f.member.deflated = e.CRC32, e.Method == zip.Deflate
	// The time is what tells a moved file from one that is alike. Programs that keep none write 1980, or zeros.
	if e.Modified.Year() > 1980 {
		f.version = strconv.FormatInt(e.Modified.UnixNano(), 10)
	}
	switch {
	case e.Flags&1 != 0:
		f.refusal = fault.New(fault.BadInput, "this member of the zip archive is encrypted").At(f.name).
			WithHint("unpack the archive with its password, and load the files")
	case e.Method != zip.Store && e.Method != zip.Deflate:
		method := cmp.Or(map[uint16]string{9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "zstd", 95: "xz"}[e.Method], "method "+strconv.Itoa(int(e.Method)))
		f.refusal = fault.New(fault.BadInput, "this member of the zip archive is packed with %s, and only Deflate is read", method).At(f.name).
			WithHint("unpack the archive with a program that can, and load the files")
	case e.Mode()&fs.ModeSymlink != 0:
		f.refusal = fault.New(fault.BadInput, "this member of the zip archive is a link").At(f.name).WithHint("leave it out with --exclude-files")
	}
	return f
}

// archiveOf returns the listed archive that an address lies in, or nil.
func (l *listing) archiveOf(address string) *archive {
	for end := len(address); len(l.archives) > 0 && end > 0; end = strings.LastIndexByte(address[:end], '/') {
		if a := l.archives[address[:end]]; a != nil && end < len(address) {
			return a
		}
	}
	return nil
}

func (a *archive) has(address string) bool {
	_, there := slices.BinarySearch(a.names, address[len(a.address)+1:])
	return there
}

// isGone reports whether a local file that was loaded is no longer at its address.
func (l *listing) isGone(address string) bool {
	if a := l.archiveOf(address); a != nil {
		return !a.has(address)
	}
	_, err := os.Lstat(address)
	return errors.Is(err, fs.ErrNotExist)
}
