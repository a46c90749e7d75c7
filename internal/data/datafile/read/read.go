// Package read reads the rows of table files and staged files as a table's present schema has them.
package read

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// Options say what to read of a file.
type Options struct {
	// Schema has the columns to read, which are found by field id at every depth. It may be empty.
	Schema schema.Schema
	// NameMapping is the table property schema.name-mapping.default, which gives ids to a file that has none.
	NameMapping string
	// Limits may be nil, for the defaults.
	Limits *resource.Limits
	// Serial keeps all work on the calling goroutine, for a caller that reads Limits.Workers files at once.
	Serial bool
	// NoPositions makes the positions nil.
	NoPositions bool
	// Skip, if set, is asked about each row group before any is read. The columns of Group.Bounds are those of Schema.
	Skip func(Group) bool
	// Deletes, if set, keeps delete files between calls.
	Deletes *DeleteCache
	// Copies is how many times its size a row takes in memory, counting the caller's work on it. 0 suits a caller that only
	// writes rows out. A row that does not fit Limits is refused.
	Copies float64
	// Gate is for a caller that reads several files at once.
	Gate Gate
}

// Group is a row group.
type Group = decode.Group

// Live hands over the rows of a file that no delete file removes, in order and on the calling goroutine, with each row's
// position in the file. Both are valid during the call. A batch is never empty, and has no bad row and no nil column:
// a column that the file lacks is NULL, or the file's constant.
func Live(ctx context.Context, storage staging.Storage, live datafile.Live, options Options,
	emit func(batch *rows.Batch, positions []int64) error,
) error {
	r := newReader(storage, live, options)
	f, err := r.newFilter(ctx, live)
	if err != nil {
		return err
	}
	guard := rowGuard{options: &r.options, location: live.Location}
	defer guard.release()
	return r.open(ctx, &live.File, func(file *parquetFile) error {
		return file.read(ctx, f.columns, live.Constants, options.Skip, func(batch *rows.Batch, first int64) error {
			if err := guard.admit(batch, first); err != nil {
				return err
			}
			kept, positions := f.apply(batch, first)
			if kept.Len == 0 {
				return nil
			}
			return emit(kept, positions)
		})
	})
}

func newOpener() *decode.Opener { return new(decode.Opener) }

type reader struct {
	storage staging.Storage
	options Options
}

func newReader(storage staging.Storage, live datafile.Live, options Options) *reader {
	if options.Limits == nil {
		options.Limits = resource.New(0, 0, "")
	}
	if options.Deletes == nil {
		options.Deletes = &DeleteCache{only: live.Location}
	}
	return &reader{storage: storage, options: options}
}

// parquetFile is an open data or delete file.
type parquetFile struct {
	*decode.File
	location string
	// fields is the file's schema, with ids from the name mapping if it has none of its own.
	fields  schema.Schema
	options *Options
}

func (r *reader) open(ctx context.Context, file *datafile.File, use func(*parquetFile) error) error {
	if file.Format != "" && !strings.EqualFold(file.Format, "parquet") {
		return fault.New(fault.Unsupported, "the table has a file in %s format, and only Parquet can be read", strings.ToUpper(file.Format)).
			At(file.Location).WithHint("rewrite the table's files as Parquet with the engine that wrote them")
	}
	object, err := r.storage.Open(ctx, file.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.NotFound, "a data file is missing: %w", err).WithHint("see whether another engine's clean-up removed it")
	} else if err != nil {
		return err
	}
	defer object.Close()
	opened, err := resource.Shared(r.options.Limits, newOpener).Open(file.Location, object, object.Size())
	if err != nil {
		return err
	}
	if file.Rows > 0 && file.Rows != opened.Rows() {
		return fault.New(fault.BadInput, "the file has %d rows, but was recorded with %d", opened.Rows(), file.Rows).
			At(file.Location).WithHint("it was changed after it was written; restore it")
	}
	fields, err := withFieldIDs(opened.Schema(), r.options.NameMapping)
	if err != nil {
		return fault.From(err).At(file.Location)
	}
	return use(&parquetFile{File: opened, location: file.Location, fields: fields, options: &r.options})
}

func (f *parquetFile) read(ctx context.Context, columns schema.Schema, constants map[int][]byte, skip func(Group) bool,
	emit func(*rows.Batch, int64) error,
) error {
	limits := f.options.Limits
	// Format version 2 has no nanoseconds, so every engine reads a finer time in an imported file as cut short.
	options := decode.Options{
		Columns: project(columns, f.fields, constants), TruncateNanos: true, Skip: skip,
		Workers: limits.Workers, ReadAhead: limits.ReadAhead(), Limits: limits,
	}
	if f.options.Serial {
		options.Workers, options.ReadAhead = 0, limits.ReadAhead()/int64(max(limits.Workers, 1))
	}
	return f.Read(ctx, options, func(batch *rows.Batch, first int64) error {
		if len(batch.Bad) > 0 {
			bad := batch.Bad[0]
			return fault.New(fault.BadInput, "%s", bad.Reason).WithHint("mend the row with the engine that wrote it").
				At(fmt.Sprintf("%s, row %d, column %s", f.location, first+int64(bad.Row)+1, bad.Column))
		}
		return emit(batch, first)
	})
}

// Gate is shared by the readers of AtOnce files. Memory has room for only one very large row, so a reader that meets one holds
// Mutex for the rest of its file. Another reader waits for it only if it meets such a row too.
type Gate struct {
	AtOnce int
	Mutex  *sync.Mutex
}

// rowGuard keeps the rows of one file within the memory limit.
type rowGuard struct {
	options  *Options
	location string
	locked   bool
}

func (g *rowGuard) admit(batch *rows.Batch, first int64) error {
	ceiling, gate := g.options.Limits.Row(), g.options.Gate
	if g.options.Copies > 0 {
		ceiling = g.options.Limits.Ceiling(g.options.Copies)
	}
	if row := batch.FirstLarger(int(ceiling.Bytes())); row >= 0 {
		return ceiling.Refuse("the row", int64(batch.SizeOf(row, row+1))).At(fmt.Sprintf("%s, row %d", g.location, first+int64(row)+1))
	}
	if gate.AtOnce > 1 && !g.locked && batch.FirstLarger(int(ceiling.Bytes())/gate.AtOnce) >= 0 {
		gate.Mutex.Lock()
		g.locked = true
	}
	return nil
}

func (g *rowGuard) release() {
	if g.locked {
		g.options.Gate.Mutex.Unlock()
	}
}
