package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5" //nolint:gosec // as S3 makes an ETag
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/staging"
)

// change is a file, and what was loaded of it: under its own address, or under another if it has grown and moved.
type change struct {
	*file
	before record
}

// checkChanged applies --on-changed to the files that have changed, unless that is Replace.
func (s *files) checkChanged(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	names := make([]string, len(changes))
	for i, c := range changes {
		names[i] = c.name
	}
	if s.options.OnChanged == Skip {
		s.env.Skip("changed files", int64(len(changes)))
		s.env.Note("changed since it was loaded, and skipped: " + some(names))
		return nil
	}
	const doubles = "it has grown, so to append it would double its earlier rows"
	// An upsert takes a row again without harm.
	for i := 0; i < len(changes) && !s.env.Upsert; i++ {
		c := changes[i]
		if c.before.address != c.address {
			return fault.New(fault.BadInput, "the file has changed since it was loaded as %s: %s", c.before.address, doubles).
				At(c.name).WithHint("%s", s.waysOn(changes))
		}
		if grown, err := s.hasGrown(ctx, c.file, c.before); err != nil {
			return err
		} else if grown {
			return fault.New(fault.BadInput, "the file has changed since it was loaded: %s", doubles).At(c.name).WithHint("%s", s.waysOn(changes))
		}
	}
	if s.options.OnChanged == Load {
		s.env.Note("changed since it was loaded, and taken as a new delivery: " + some(names))
		return nil
	}
	return fault.New(fault.BadInput, "the file has changed since it was loaded").At(some(names)).
		WithHint("if it is a new delivery under the old name, pass --on-changed load; %s", s.waysOn(changes))
}

// replace picks the rows to remove: those of each listed file that another has taken the place of, unless it has moved.
func (s *files) replace(ctx context.Context, picked *selection, changes []change, unknown []*file) error {
	var lost []string
	for _, c := range changes {
		picked.replaced[c.before.address] = c.address
	}
	for _, f := range slices.Concat(picked.chosen, picked.moved) {
		// Rows that cannot be found may stay if the file that took their name has only moved there.
		if before, listed := picked.loaded[f.address]; listed && before.column != "" {
			picked.replaced[f.address] = f.address
		}
	}
	stays := func(address string) bool { return picked.vacated[address] || picked.loaded[address].hasMoved() }
	if len(s.all) > 0 && len(s.all[0].listing.archives) > 0 {
		for address := range picked.loaded {
			if a := s.all[0].listing.archiveOf(address); a != nil && !a.has(address) && !stays(address) {
				picked.replaced[address], lost = cmp.Or(picked.replaced[address], a.address), append(lost, address)
			}
		}
	}
	for _, address := range slices.Sorted(maps.Keys(picked.replaced)) {
		if stays(address) {
			delete(picked.replaced, address)
		} else if picked.loaded[address].column == "" {
			return fault.New(fault.BadInput, "the file has changed, but it was not loaded with --file-column under this name, "+
				"or a file that has moved had the name before, so its rows cannot be found").At(address).WithHint(startAgain)
		}
	}
	if err := s.holdBack(ctx, picked, unknown); err != nil {
		return err
	}
	lost = slices.DeleteFunc(lost, func(address string) bool { return picked.replaced[address] == "" })
	if slices.Sort(lost); len(lost) > 0 {
		picked.relisted = true
		s.env.Note("no longer in its archive, so its rows are replaced too: " + some(lost))
	}
	return nil
}

// isUnderWay reports whether a listed file is only the start of its next delivery. If that counted as one, the same
// bytes would load again once they are whole.
func (s *files) isUnderWay(ctx context.Context, f *file, before record) bool {
	switch {
	case s.options.OnChanged == Replace:
		return f.isCutOff()
	case s.options.OnChanged != Load || f.size >= before.size || f.refusal != nil:
		return false
	}
	has, err := s.hasRows(ctx, f, f.size, false)
	return !has && err == nil // A failure shows when the file is read.
}

func (s *files) waysOn(changes []change) string {
	var ways []string
	if !slices.ContainsFunc(changes, func(c change) bool { return c.before.column == "" }) {
		replace := "to replace its earlier rows, pass --on-changed replace"
		if s.options.FileColumn == "" {
			replace += " --file-column " + shell.Join(changes[0].before.column)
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
	if _, grown, err := f.unpacksTo(ctx, before); err != nil {
		return false, err
	} else if grown {
		return s.hasRows(ctx, f, int64(before.trailer>>32), true)
	}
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
	return s.hasRows(ctx, f, before.size, false)
}

// unpacksTo reports whether a compressed file has just the content of a listed gzip file, or that and more.
func (f *file) unpacksTo(ctx context.Context, before record) (same, grown bool, err error) {
	if before.trailer == 0 || f.refusal != nil {
		return false, false, nil
	}
	content, err := f.bytes(ctx, true)
	if content == nil {
		return false, false, err
	}
	defer content.Close()
	sum := crc32.NewIEEE()
	if _, err = io.CopyN(sum, content, int64(before.trailer>>32)); err == nil && sum.Sum32() == uint32(before.trailer) {
		_, err = io.CopyN(io.Discard, content, 1)
		same, grown = errors.Is(err, io.EOF), err == nil
	}
	if errors.Is(err, io.EOF) || isOwnFault(err) {
		err = nil // A broken file fails when it is loaded.
	}
	return same, grown, err
}

// maxHeader is more than any file without rows has.
const maxHeader = 1 << 20

// hasRows reports whether the first bytes of a file hold a row. A header alone begins every later delivery.
func (s *files) hasRows(ctx context.Context, f *file, size int64, decompressed bool) (bool, error) {
	if size == 0 || size > maxHeader {
		return size > 0, nil
	}
	content, err := f.bytes(ctx, decompressed)
	if content == nil {
		return false, err
	}
	start := make([]byte, size)
	_, err = io.ReadFull(content, start)
	if content.Close(); err != nil {
		return false, err
	}
	one := s.only(&file{name: f.name, address: f.address, listing: f.listing, size: size, spool: io.NewSectionReader(bytes.NewReader(start), 0, size)})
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
