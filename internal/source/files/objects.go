package files

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/staging"
)

// expandRemote finds the objects that a source in an object store stands for.
func (s *files) expandRemote(ctx context.Context, l *listing, address string) ([]*file, error) {
	_, rest, _ := strings.Cut(address, "://")
	bucket, key, _ := strings.Cut(rest, "/")
	if store := scheme.StoreOf(address); bucket == "" || hasWildcard(bucket) || strings.ContainsAny(bucket, store.NotInBucket) {
		return nil, fault.New(fault.Usage, "%s names no bucket", fault.Redact(address)).WithHint("write it like %s", store.Example)
	}
	if key != "" && !strings.HasSuffix(key, "/") {
		info, err := s.remote.Stat(ctx, address)
		if err == nil {
			prefix, _ := split(address)
			return lyingIn(prefixesAbove(prefix), l.named(remoteFile(s.remote, info, nil))), s.lakes.refuse(ctx, address, address, false)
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
	tables, sifted := map[string]bool{}, l.count()
	err = s.remote.List(ctx, base, func(info staging.Info) error {
		tables[tableOf(info.Location)] = true
		path := strings.Split(strings.TrimPrefix(info.Location, base+"/"), "/")
		folders, name := path[:len(path)-1], path[len(path)-1]
		matches, _ := wanted.match(path)
		if name == "" || !matches && !wanted.awaits(folders, name) || !l.passes(info.Location, info.Location, len(folders), wanted) || !matches {
			return nil
		}
		found = append(found, remoteFile(s.remote, info, folders))
		return refuseTableFolder(info.Location, path)
	})
	if err != nil {
		return nil, err
	}
	listed := len(found)
	switch found = s.withoutTables(found, base, tables); {
	case len(found) > 0, l.count() > sifted:
		return lyingIn(prefixesAbove(base), found), nil
	case listed > 0:
		return nil, errLakeFiles("all that this takes is", address)
	default:
		return nil, noMatch(address)
	}
}
