package writer

import (
	"cmp"
	"context"
	"errors"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer/internal/fanout"
	"github.com/lakeload/lakeload/writer/internal/sink"
)

// FilesConfig says where and how Files writes.
type FilesConfig struct {
	Storage staging.Storage
	// Prefix starts each file's location, which goes on with "-00001.parquet", "-00002.parquet" and so on.
	Prefix string
	// Schema has field ids.
	Schema schema.Schema
	// Partition splits the rows. To write delete files, or the files of one known partition, leave it empty
	// and set Content, SpecID and Partition on the result.
	Partition partition.Spec
	// Properties are the table's.
	Properties map[string]string
	// Limits may be nil, for the defaults.
	Limits *resource.Limits

	// lifetime, if set, stops the uploads when it ends.
	lifetime context.Context
}

// Files writes rows as table files, keeping their order within each partition. It trusts that they fit the schema.
//
// It is not safe for concurrent use. The first error sticks, and frees all that Abort does.
type Files struct {
	config FilesConfig
	// The first Write sets these. Uploads outlive a call, so they have a context of their own, which stop ends.
	sink   *sink.Sink
	router router
	stop   context.CancelCauseFunc

	finished bool
	files    []datafile.File
	err      error
}

// router takes each row to the files of its partition.
type router interface {
	Write(batch *rows.Batch) error
	// Finish hands the last files over to the sink.
	Finish() error
	Abort()
}

// NewFiles does no I/O. A fault in the configuration is the error of the first Write.
func NewFiles(config FilesConfig) *Files {
	if config.Limits == nil {
		config.Limits = resource.New(0, 0, "")
	}
	return &Files{config: config}
}

// Write adds a batch, of which it keeps nothing. A nil column is written as NULLs.
func (f *Files) Write(ctx context.Context, batch *rows.Batch) error {
	switch {
	case f.err != nil:
		return f.err
	case f.finished:
		return fault.New(fault.WrongState, "the files are finished and take no more rows")
	case batch.Len == 0:
		return nil
	case len(batch.Columns) != len(f.config.Schema):
		return f.fail(fault.New(fault.Internal, "a batch has %d columns, but its files have %d", len(batch.Columns), len(f.config.Schema)))
	case f.sink == nil:
		if err := f.start(ctx); err != nil {
			return f.fail(err)
		}
	}
	return f.run(ctx, func() error { return f.router.Write(batch) })
}

// Finish makes the files durable and returns them in the order of their names. No rows make no file.
// It can be called again, with the same result.
func (f *Files) Finish(ctx context.Context) ([]datafile.File, error) {
	if f.err == nil && !f.finished && f.sink != nil {
		_ = f.run(ctx, func() (err error) { // the error sticks
			if err = f.router.Finish(); err == nil {
				f.files, err = f.sink.Wait()
			}
			return err
		})
		f.release(context.Canceled)
	}
	if f.err != nil {
		return nil, f.err
	}
	f.finished = true
	return f.files, nil
}

// Abort discards the uploads under way. Files that are complete stay in storage, for gc to find.
// It does nothing after Finish, so it can be deferred.
func (f *Files) Abort() {
	if f.err == nil && !f.finished {
		_ = f.fail(fault.New(fault.WrongState, "the files were aborted"))
	}
}

func (f *Files) start(ctx context.Context) error {
	c := &f.config
	layout, err := encode.NewLayout(c.Schema, c.Properties, c.Limits)
	if err != nil {
		return err
	}
	uploads, stop := context.WithCancelCause(cmp.Or(c.lifetime, context.WithoutCancel(ctx)))
	f.stop, f.sink = stop, sink.New(uploads, c.Storage, c.Prefix, layout, c.Partition.ID)
	if len(c.Partition.Fields) == 0 {
		f.router = f.sink.Open(nil)
		return nil
	}
	partitions, err := fanout.New(f.sink, c.Partition, c.Schema, c.Limits)
	if err == nil {
		f.router = partitions
	}
	return err
}

// run does one call's work, and stops the uploads if the call's context ends meanwhile.
func (f *Files) run(ctx context.Context, work func() error) error {
	stop := f.stop
	defer context.AfterFunc(ctx, func() { stop(context.Cause(ctx)) })()
	err := context.Cause(ctx)
	if err == nil {
		err = work()
	}
	// A failure in the background stops the other files too, and is the cause of whatever they report.
	if first := f.sink.Err(); first != nil && (err == nil || errors.Is(err, context.Canceled)) {
		err = first
	}
	if err != nil {
		return f.fail(err)
	}
	return nil
}

func (f *Files) fail(err error) error {
	f.err = err
	f.release(err)
	return err
}

func (f *Files) release(cause error) {
	if f.sink == nil {
		return
	}
	f.stop(cause)
	_, _ = f.sink.Wait()
	if f.router != nil {
		f.router.Abort()
	}
	f.sink, f.router = nil, nil
}
