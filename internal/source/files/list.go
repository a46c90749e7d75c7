package files

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

const stdinAddress = "-"

// listing is what the search for a load's files found.
type listing struct {
	sieve
	all []*file
	// archives are by address.
	archives map[string]*archive
	// memory is the load's limit, by which archives and compressed streams are judged.
	memory int64
}

// list finds the files: in the order of the addresses, by name within each, and each file once.
func (s *files) list(ctx context.Context) error {
	// A load that starts again without its broken files has dropped its notes, so each call gives them.
	defer func() {
		for _, text := range s.leftOut {
			s.env.Note(text)
		}
	}()
	if s.all != nil {
		return nil
	}
	s.lakes = newLakes(s.remote, s.env.Lake)
	l, seen := &listing{all: []*file{}, archives: map[string]*archive{}, memory: s.env.Limits.Memory}, map[string]bool{}
	for _, text := range s.options.Exclude {
		e, err := parseExclusion(text)
		if err != nil {
			return err
		}
		l.exclusions = append(l.exclusions, e)
	}
	defer l.report(func(text string) { s.leftOut = append(s.leftOut, text) })
	for i, address := range s.addresses {
		if s.piped && slices.Contains(s.addresses[:i], address) {
			continue
		}
		found, err := s.filesOf(ctx, l, address)
		if err != nil {
			return err
		}
		for _, f := range found {
			if f.piped() || !seen[f.address] {
				l.all, seen[f.address] = append(l.all, f), true
			}
		}
	}
	if len(l.all) == 0 && s.needsFiles() {
		return fault.New(fault.NotFound, "every file is left out, so there is none to load").At(fault.Redact(s.addresses[0])).
			WithHint("check --exclude-files; a file that only looks unfinished, or like checksums, loads if it is named by itself")
	}
	s.all = l.all
	return nil
}

// filesOf returns the files of one source, in order.
func (s *files) filesOf(ctx context.Context, l *listing, address string) ([]*file, error) {
	var members pattern
	sifted := l.count()
	found, err := s.expand(ctx, l, address)
	if errors.Is(err, fault.NotFound) {
		if outer, wanted := cutAtArchive(address); outer != "" {
			found, err = s.expand(ctx, l, outer)
			members = wanted
		}
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b *file) int { return strings.Compare(a.name, b.name) })
	for _, f := range found {
		f.listing = l
	}
	if found, err = s.unpack(ctx, l, found, members); err == nil && len(found) == 0 && len(members) > 0 && l.count() == sifted {
		err = noMatch(address)
	}
	return found, err
}

// needsFiles is false where an empty drop folder only has nothing new.
func (s *files) needsFiles() bool { return !s.options.Incremental || s.env.Overwrite }

// named returns a file that is a source by itself. A shell may have found it, so --exclude-files applies.
func (l *listing) named(f *file) []*file {
	if l.excludes(f.name, f.address, 0) {
		return nil
	}
	f.outright = true
	return []*file{f}
}

func (s *files) expand(ctx context.Context, l *listing, address string) ([]*file, error) {
	switch {
	case scheme.IsRemote(address):
		return s.expandRemote(ctx, l, scheme.Canonical(address))
	case address == stdinAddress && s.options.Upload != nil:
		return []*file{{name: uploadName, address: stdinAddress, size: unknownSize, upload: s.options.Upload, outright: true}}, nil
	case s.piped && isPipe(address):
		f, err := s.spoolPipe(ctx, address)
		return []*file{f}, err
	default:
		return s.expandLocal(ctx, l, localPath(address))
	}
}

func localPath(address string) string { return strings.TrimPrefix(address, "file://") }

func (s *files) expandLocal(ctx context.Context, l *listing, path string) ([]*file, error) {
	base, wanted := path, pattern{}
	info, err := os.Stat(path)
	if err != nil && hasWildcard(path) {
		if base, wanted, err = splitPattern(filepath.ToSlash(path)); err != nil {
			return nil, err
		}
		if info, err = os.Stat(filepath.Clean(base)); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
			return nil, noMatch(path)
		}
	}
	if err != nil {
		return nil, localError(path, err)
	}
	resolved, err := resolve(base)
	if err != nil {
		return nil, localError(path, err)
	}
	if err := s.lakes.refuse(ctx, path, resolved, info.IsDir()); err != nil {
		return nil, err
	}
	folders := foldersAbove(base, resolved, info.IsDir())
	if !info.IsDir() {
		return lyingIn(folders, l.named(localFile(path, resolved, info, nil))), nil
	}
	w, sifted := &walker{pattern: wanted, workers: s.env.Limits.Workers, lakes: s.lakes, sieve: &l.sieve}, l.count()
	if err := w.walk(ctx, base, resolved, nil); err != nil {
		return nil, err
	}
	s.noteLeftOut(w.leftOut)
	switch {
	case len(w.found) > 0, l.count() > sifted:
	case w.metStorage:
		return nil, errLakeFiles("all that this takes is", path)
	case len(wanted) > 0:
		return nil, noMatch(path)
	case s.needsFiles():
		return nil, fault.New(fault.NotFound, "the folder holds no files to load").At(path).WithHint("check the path")
	}
	return lyingIn(folders, w.found), nil
}

func (s *files) noteLeftOut(names []string) {
	if len(names) > 0 {
		s.leftOut = append(s.leftOut, "left out, as a lake's or an Iceberg table's own storage: "+some(names))
	}
}

func noMatch(address string) error {
	return fault.New(fault.NotFound, "no file matches").At(fault.Redact(address)).WithHint("check the path or pattern")
}

// resolve gives a file the same address however its path is spelled.
func resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		// Join would take "link/.." for the link's own folder.
		path = working + string(filepath.Separator) + path
	}
	return filepath.EvalSymlinks(path)
}

func localError(name string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return fault.New(fault.NotFound, "there is no such file or folder").At(name).WithHint("check the path")
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Denied, "%w", err).At(name).WithHint("check who may read it")
	default:
		return fault.New(fault.Unavailable, "cannot read it: %w", err).At(name)
	}
}

// refuseTableFolder keeps a Delta table's log from being loaded as rows, and its removed files from coming back.
func refuseTableFolder(name string, folders []string) error {
	if !slices.Contains(folders, "_delta_log") {
		return nil
	}
	return fault.New(fault.Unsupported, "this is the log of a Delta table, whose folder may also hold deleted rows").At(name).
		WithHint("export the table to Parquet files first")
}

// withoutTables drops the files of lakes and tables from all that lie below base.
func (s *files) withoutTables(found []*file, base string, tables map[string]bool) []*file {
	leftOut := map[string]bool{}
	found = slices.DeleteFunc(found, func(f *file) bool {
		owner := s.lakes.ownerOfListed(filepath.ToSlash(f.address), base, tables)
		if owner != "" {
			leftOut[owner] = true
		}
		return owner != ""
	})
	s.noteLeftOut(slices.Sorted(maps.Keys(leftOut)))
	return found
}
