package files

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/lakeload/lakeload/internal/fault"
)

const (
	// directoryShare of the memory is the limit on an archive's directory, which takes several times its size once it is read.
	directoryShare = 32
	maxUnpacked    = 1 << 40
	// maxLookedInto is the most sources of which each is opened to see if it is an archive. More come from a shell's pattern.
	maxLookedInto = 64
)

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
func (s *files) unpack(ctx context.Context, l *listing, found []*file) ([]*file, error) {
	var candidates []*file
	for _, f := range found {
		if f.size > 0 && (f.outright && len(s.addresses) <= maxLookedInto || isZipName(f.name)) {
			candidates = append(candidates, f)
		}
	}
	if len(candidates) == 0 {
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
		members[f], err = s.membersOf(l, &archive{file: whole}, entries)
		return err
	})
	if err != nil {
		return nil, err
	}
	var all []*file
	for _, f := range found {
		if inside, isArchive := members[f]; isArchive {
			all = append(all, inside...)
		} else {
			all = append(all, f)
		}
	}
	if len(all) == 0 && l.count() == sifted && s.needsFiles() {
		return nil, fault.New(fault.NotFound, "the zip archive holds no files to load").At(found[0].name).WithHint("check that it is the right one")
	}
	return all, nil
}

func isZipName(name string) bool { return strings.EqualFold(filepath.Ext(name), ".zip") }

// directory returns no file unless f is an archive. A broken one stays a file that cannot be read, so that it fails as
// any broken file does, and only if the load needs it.
func (f *file) directory(ctx context.Context) (whole *file, entries []*zip.File, err error) {
	head := make([]byte, 4)
	if err := f.readHead(ctx, head); err != nil || string(head) != "PK\x03\x04" && string(head) != "PK\x05\x06" {
		if !isZipName(f.name) {
			return nil, nil, nil // Whatever is wrong shows if the file is read.
		}
		return nil, nil, err
	}
	if whole, err = f.whole(ctx); err != nil {
		return nil, nil, err
	}
	stored, err := whole.open(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	defer stored.Close()
	entries, err = whole.readDirectory(newWindow(stored))
	switch {
	case errors.Is(err, fault.BadInput):
		// A workbook's own reader has more to say.
		if head = make([]byte, headSize); isZipName(f.name) || f.readHead(ctx, head) != nil || !looksLikeDocument(head) {
			f.refusal = err
		}
		return nil, nil, nil
	case err != nil, slices.ContainsFunc(entries, func(e *zip.File) bool { return e.Name == "[Content_Types].xml" || e.Name == "mimetype" }):
		return nil, nil, err
	}
	return whole, entries, nil
}

func looksLikeDocument(head []byte) bool {
	return slices.ContainsFunc([]string{"[Content_Types].xml", "mimetype", "xl/", "docProps/"}, func(name string) bool { return bytes.Contains(head, []byte(name)) })
}

func (f *file) readHead(ctx context.Context, head []byte) error {
	stored, err := f.open(ctx, nil)
	if err != nil {
		return err
	}
	defer stored.Close()
	if _, err = stored.ReadAt(head, 0); err == io.EOF { //nolint:errorlint // a wrapped one is a broken connection
		return nil
	}
	return err
}

func (f *file) readDirectory(from *window) ([]*zip.File, error) {
	limit := f.listing.memory / directoryShare
	from.left = limit
	directory, err := zip.NewReader(from, f.size)
	switch _, explained := errors.AsType[*fault.Error](err); {
	case from.left < 0:
		return nil, fault.New(fault.Limit, "the zip archive has too many members: their list is larger than the limit of %s, a 32nd of --memory",
			humanize.IBytes(uint64(limit))).At(f.name).WithHint("pass --memory %dMiB or more, or unpack it", f.listing.memory>>18)
	case explained, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return nil, err
	case directory == nil:
		return nil, f.damagedArchive()
	}
	var packed, unpacked uint64
	for _, e := range directory.File {
		// Members that share their data are how a small archive unpacks without end.
		if packed += min(e.CompressedSize64, uint64(f.size)+1); packed > uint64(f.size) {
			return nil, f.damagedArchive()
		}
		if unpacked += min(e.UncompressedSize64, maxUnpacked+1); unpacked > maxUnpacked {
			return nil, fault.New(fault.Limit, "the zip archive unpacks to more than the limit of %s", humanize.IBytes(maxUnpacked)).At(f.name).
				WithHint("if that is its true size, unpack it and load the files")
		}
	}
	return directory.File, nil
}

func (f *file) damagedArchive() error {
	return fault.New(fault.BadInput, "the zip archive is cut off or damaged").At(f.name).
		WithHint("copy or download the file again; if it is one of several parts, unpack them together")
}

func (s *files) membersOf(l *listing, a *archive, entries []*zip.File) ([]*file, error) {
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
		if slices.ContainsFunc(inner, skipped) || !l.passes(f.name, f.address, f.depth(), nil) {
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
		member: &member{archive: a, index: index, packed: int64(e.CompressedSize64), checksum: e.CRC32, deflated: e.Method == zip.Deflate},
	}
	// The time is what tells a moved file from one that is alike. Programs that keep none write 1980, or zeros.
	if e.Modified.Year() > 1980 {
		f.version = strconv.FormatInt(e.Modified.UnixNano(), 10)
	}
	const unpack = "unpack the archive with a program that can, and load the files"
	switch {
	case e.Flags&1 != 0:
		f.refusal = fault.New(fault.BadInput, "this member of the zip archive is encrypted").At(f.name).WithHint("unpack the archive with its password, and load the files")
	case e.Method != zip.Store && e.Method != zip.Deflate:
		method := cmp.Or(map[uint16]string{9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "zstd", 95: "xz"}[e.Method], "method "+strconv.Itoa(int(e.Method)))
		f.refusal = fault.New(fault.BadInput, "this member of the zip archive is packed with %s, and only Deflate is read", method).At(f.name).WithHint(unpack)
	case e.Mode()&fs.ModeSymlink != 0:
		f.refusal = fault.New(fault.BadInput, "this member of the zip archive is a link").At(f.name).WithHint("leave it out with --exclude-files")
	}
	return f
}

// start returns where a member's data begins. That stands in a header before each, so all are read in one pass.
func (a *archive) start(stored *stored, index int) (int64, error) {
	a.locating.Lock()
	defer a.locating.Unlock()
	if a.starts == nil {
		from := newWindow(stored)
		entries, err := a.readDirectory(from)
		if err != nil {
			return 0, err
		}
		from.left = maxUnpacked
		starts := make([]int64, len(entries))
		for i, e := range entries {
			if starts[i], err = e.DataOffset(); errors.Is(err, zip.ErrFormat) || err == io.EOF { //nolint:errorlint // a wrapped one is a broken connection
				starts[i] = -1
			} else if err != nil {
				return 0, err
			}
		}
		a.starts = starts
	}
	if index >= len(a.starts) || a.starts[index] < 0 {
		return 0, a.damagedArchive()
	}
	return a.starts[index], nil
}

// isGone reports whether a local file that was loaded is no longer at its address.
func (l *listing) isGone(address string) bool {
	for folder := filepath.Dir(address); len(l.archives) > 0 && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if a := l.archives[folder]; a != nil {
			_, there := slices.BinarySearch(a.names, address[len(folder)+1:])
			return !there
		}
	}
	_, err := os.Lstat(address)
	return errors.Is(err, fs.ErrNotExist)
}
