package files

import (
	"context"
	"crypto/md5" //nolint:gosec // as S3 makes an ETag
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/staging"
)

// checkChanged applies --on-changed to the listed files that have changed, unless that is Replace.
func (s *files) checkChanged(ctx context.Context, changed []*file, loaded map[string]record) error {
	if len(changed) == 0 {
		return nil
	}
	names := make([]string, len(changed))
	for i, f := range changed {
		names[i] = f.name
	}
	if s.options.OnChanged == Skip {
		s.env.Skip("changed files", int64(len(changed)))
		s.env.Note("changed since it was loaded, and skipped: " + some(names))
		return nil
	}
	// An upsert takes a row again without harm.
	for i := 0; i < len(changed) && !s.env.Upsert; i++ {
		if grown, err := s.hasGrown(ctx, changed[i], loaded[changed[i].address]); err != nil {
			return err
		} else if grown {
			return fault.New(fault.BadInput, "the file has changed since it was loaded: it has grown, so to append it would double its earlier rows").
				At(names[i]).WithHint("%s", s.waysOn(changed, loaded))
		}
	}
	if s.options.OnChanged == Load {
		s.env.Note("changed since it was loaded, and taken as a new delivery: " + some(names))
		return nil
	}
	return fault.New(fault.BadInput, "the file has changed since it was loaded").At(some(names)).
		WithHint("if it is a new delivery under the old name, pass --on-changed load; %s", s.waysOn(changed, loaded))
}

func (s *files) waysOn(changed []*file, loaded map[string]record) string {
	var ways []string
	if !slices.ContainsFunc(changed, func(f *file) bool { return loaded[f.address].column == "" }) {
		replace := "to replace its earlier rows, pass --on-changed replace"
		if s.options.FileColumn == "" {
			replace += " --file-column " + shell.Join(loaded[changed[0].address].column)
		}
		ways = append(ways, replace)
	}
	if ways = append(ways, "to leave it out, pass --on-changed skip"); !s.env.Upsert {
		ways = append(ways, startAgain)
	}
	return strings.Join(ways, "; ")
}

// hasGrown reports whether a file begins with all that was loaded of it, and that had rows.
func (s *files) hasGrown(ctx context.Context, f *file, before record) (bool, error) {
	if f.size <= before.size || f.refusal != nil {
		return false, nil
	}
	stored, err := f.open(ctx, nil)
	if err != nil {
		return false, err
	}
	defer stored.Close()
	start := &file{name: f.name, address: f.address, listing: f.listing, size: before.size, spool: io.NewSectionReader(stored, 0, before.size)}
	sum := start.hash
	if f.remote != nil && f.member == nil {
		sum = start.sumAsETag
	}
	if err := sum(ctx); err != nil || !start.holds(before) {
		return false, err
	}
	// A header alone begins every later delivery.
	one := s.only(start)
	columns, err := source.Resolve(ctx, one, source.Request{Grow: true})
	for i := 0; i < len(one.discovered) && err == nil; i++ {
		g := one.discovered[i]
		err = one.formats[g.format].Read(ctx, g.inputs, columns, func(int, *rows.Batch) error { return errHasRows })
	}
	switch {
	case errors.Is(err, source.ErrNoRows):
		return false, nil
	case errors.Is(err, errHasRows), errors.Is(err, source.ErrGuessWrong), isOwnFault(err):
		return true, nil
	}
	return false, err
}

var errHasRows = errors.New("the file has rows")

// sumAsETag gives spooled bytes the sum of an object that was uploaded in one part, whose ETag is its MD5.
func (f *file) sumAsETag(context.Context) error {
	sum := md5.New() //nolint:gosec // see above
	_, err := io.CopyBuffer(sum, io.NewSectionReader(f.spool, 0, f.size), make([]byte, min(f.size+1, laterRange)))
	f.sum = remoteFile(nil, staging.Info{Size: f.size, Version: hex.EncodeToString(sum.Sum(nil))}, nil).sum
	return err
}
