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

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/staging"
)

const stdinAddress = "-"

// list finds the files: in the order of the addresses, by name within each, and each file once.
func (s *files) list(ctx context.Context) error {
	if s.all != nil {
		return nil
	}
	s.lakes = newLakes(s.remote, s.env.Lake)
	all, seen := []*file{}, map[string]bool{}
	for i, address := range s.addresses {
		if s.piped && slices.Contains(s.addresses[:i], address) {
			continue
		}
		found, err := s.expand(ctx, address)
		if err != nil {
			return err
		}
		slices.SortFunc(found, func(a, b *file) int { return strings.Compare(a.name, b.name) })
		for _, f := range found {
			if f.spool != nil || !seen[f.address] {
				all, seen[f.address] = append(all, f), true
			}
		}
	}
	s.all = all
	return nil
}

func (s *files) expand(ctx context.Context, address string) ([]*file, error) {
	switch {
	case scheme.IsRemote(address):
		return s.expandRemote(ctx, scheme.Canonical(address))
	case address == stdinAddress && s.options.Upload != nil:
		return []*file{{name: uploadName, address: stdinAddress, size: unknownSize, upload: s.options.Upload}}, nil
	case s.piped && isPipe(address):
		f, err := s.spoolPipe(ctx, address)
		return []*file{f}, err
	default:
		return s.expandLocal(ctx, localPath(address))
	}
}

func localPath(address string) string { return strings.TrimPrefix(address, "file://") }

func (s *files) expandLocal(ctx context.Context, path string) ([]*file, error) {
	base, wanted := path, pattern{}
	info, err := os.Stat(path)
	if err != nil && hasWildcard(path) {
		if base, wanted, err = splitPattern(filepath.ToSlash(path)); err != nil {
			return nil, err
		}
		if info, err = os.Stat(filepath.Clean(base)); errors.Is(err, fs.ErrNotExist) {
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
	if !info.IsDir() {
		return []*file{localFile(path, resolved, info, nil)}, nil
	}
	w := &walker{pattern: wanted, workers: s.env.Limits.Workers, lakes: s.lakes}
	if err := w.walk(ctx, base, resolved, nil); err != nil {
		return nil, err
	}
	s.noteLeftOut(w.leftOut)
	switch {
	case len(w.found) > 0:
	case w.metStorage:
		return nil, errLakeFiles("all that this takes is", path)
	case len(wanted) > 0:
		return nil, noMatch(path)
	case !s.options.Incremental || s.env.Overwrite: // an empty drop folder only has nothing new
		return nil, fault.New(fault.NotFound, "the folder holds no files to load").At(path).WithHint("check the path")
	}
	return w.found, nil
}

func (s *files) noteLeftOut(names []string) {
	if len(names) > 0 {
		s.env.Note("left out, as a lake's or an Iceberg table's own storage: " + some(names))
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
	case errors.Is(err, fs.ErrNotExist):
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

func (s *files) expandRemote(ctx context.Context, address string) ([]*file, error) {
	_, rest, _ := strings.Cut(address, "://")
	bucket, key, _ := strings.Cut(rest, "/")
	if store := scheme.StoreOf(address); bucket == "" || hasWildcard(bucket) || strings.ContainsAny(bucket, store.NotInBucket) {
		return nil, fault.New(fault.Usage, "%s names no bucket", fault.Redact(address)).WithHint("write it like %s", store.Example)
	}
	if key != "" && !strings.HasSuffix(key, "/") {
		info, err := s.remote.Stat(ctx, address)
		if err == nil {
			return []*file{remoteFile(s.remote, info, nil)}, s.lakes.refuse(ctx, address, address, false)
		}
		// Credentials for only some keys get a refusal for a key that is missing.
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fault.Denied) {
			return nil, err
		}
	}
	base, wanted, err := splitPattern(address)
	if err != nil {
		return nil, err
	}
	base = strings.TrimSuffix(base, "/")
	if err := s.lakes.refuse(ctx, address, base, true); err != nil {
		return nil, err
	}
	var found []*file
	tables, leftOut := map[string]bool{}, map[string]bool{}
	err = s.remote.List(ctx, base, func(info staging.Info) error {
		tables[tableOf(info.Location)] = true
		path := strings.Split(strings.TrimPrefix(info.Location, base+"/"), "/")
		if matches, _ := wanted.match(path); !matches || path[len(path)-1] == "" {
			return nil
		}
		found = append(found, remoteFile(s.remote, info, path[:len(path)-1]))
		return refuseTableFolder(info.Location, path)
	})
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(f *file) bool {
		owner := s.lakes.ownerOfListed(f.address, base, tables)
		if owner != "" {
			leftOut[owner] = true
		}
		return owner != ""
	})
	s.noteLeftOut(slices.Sorted(maps.Keys(leftOut)))
	switch {
	case len(found) > 0:
		return found, nil
	case len(leftOut) > 0:
		return nil, errLakeFiles("all that this takes is", address)
	default:
		return nil, noMatch(address)
	}
}
