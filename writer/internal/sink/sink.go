// Package sink puts Parquet files into storage: it names them, rolls them at the target size,
// and completes several at once, since each waits for an fsync or a request.
package sink

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
	"github.com/lakeload/lakeload/staging"
)

// backgroundTasks bounds the files being completed at once.
const backgroundTasks = 8

// Sink is the files under one prefix. It is safe for concurrent use.
type Sink struct {
	// ctx spans all the uploads, and ends with the first failure in the background.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	storage staging.Storage
	prefix  string
	layout  *encode.Layout
	specID  int
	tasks   errgroup.Group

	mutex sync.Mutex
	// files has a place for each name given out.
	files []datafile.File
}

// New returns a sink whose work ends when ctx does.
func New(ctx context.Context, storage staging.Storage, prefix string, layout *encode.Layout, specID int) *Sink {
	s := &Sink{storage: storage, prefix: prefix, layout: layout, specID: specID}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.tasks.SetLimit(backgroundTasks)
	return s
}

// Err returns why the sink has stopped, or nil.
func (s *Sink) Err() error { return context.Cause(s.ctx) }

// Go runs a task in the background, once there is room for it. If it fails, the sink stops.
func (s *Sink) Go(task func() error) { s.tasks.Go(s.watched(task)) }

// goOrRun never waits for room, so a task may call it.
func (s *Sink) goOrRun(task func() error) error {
	if s.tasks.TryGo(s.watched(task)) {
		return nil
	}
	return task()
}

func (s *Sink) watched(task func() error) func() error {
	return func() error {
		err := task()
		if err != nil {
			s.cancel(err)
		}
		return err
	}
}

// Wait waits for the background tasks. If every Series was finished, it returns all the files.
func (s *Sink) Wait() ([]datafile.File, error) {
	if err := s.tasks.Wait(); err != nil {
		return nil, s.Err()
	}
	return s.files, nil
}

func (s *Sink) nextName() (index int, location string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.files = append(s.files, datafile.File{})
	return len(s.files) - 1, fmt.Sprintf("%s-%05d.parquet", s.prefix, len(s.files))
}

func (s *Sink) record(index int, file datafile.File) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.files[index] = file
}

// Series is the files of one partition, one after another. It is not safe for concurrent use.
type Series struct {
	sink      *Sink
	partition [][]byte
	open      *file
}

// Open begins a series, which has no file until it has a row.
func (s *Sink) Open(partition [][]byte) *Series { return &Series{sink: s, partition: partition} }

// Write copies a batch.
func (s *Series) Write(batch *rows.Batch) error { return s.WriteRange(batch, 0, batch.Len) }

// WriteRange copies some rows of a batch.
func (s *Series) WriteRange(batch *rows.Batch, from, to int) (err error) {
	for from < to && err == nil {
		if s.open == nil {
			s.open = &file{sink: s.sink}
			s.open.index, s.open.location = s.sink.nextName()
			s.open.encoder = encode.NewWriter(s.sink.layout, s.open)
		}
		from, err = s.open.encoder.Write(s.sink.ctx, batch.Columns, from, to)
		if err == nil && s.open.encoder.Full() {
			err = s.Finish()
		}
	}
	return err
}

// Relieve writes out the rows held, if memory is short and they are many.
func (s *Series) Relieve() error {
	if s.open == nil {
		return nil
	}
	return s.open.encoder.Relieve()
}

// Finish ends the open file. It is complete when the sink's Wait returns.
func (s *Series) Finish() error {
	last := s.open
	if s.open = nil; last == nil {
		return nil
	}
	return s.sink.goOrRun(func() error { return last.complete(s.partition) })
}

// Abort discards the open file.
func (s *Series) Abort() {
	if s.open != nil {
		s.open.abort()
		s.open = nil
	}
}

// file starts its upload only when it has bytes to send, so that few are open at once.
type file struct {
	sink     *Sink
	index    int
	location string
	encoder  *encode.Writer
	upload   staging.Upload
}

func (f *file) Write(data []byte) (int, error) {
	if err := f.sink.Err(); err != nil {
		return 0, err
	}
	if f.upload == nil {
		upload, err := f.sink.storage.Create(f.sink.ctx, f.location)
		if err != nil {
			return 0, err
		}
		f.upload = upload
	}
	return f.upload.Write(data)
}

func (f *file) complete(partition [][]byte) error {
	defer f.abort()
	written, err := f.encoder.Close()
	if err != nil {
		return err
	}
	if err := f.upload.Commit(); err != nil {
		return err
	}
	written.Location, written.SpecID, written.Partition = f.location, f.sink.specID, partition
	f.sink.record(f.index, written)
	return nil
}

func (f *file) abort() {
	f.encoder.Abort()
	if f.upload != nil {
		f.upload.Abort()
	}
}
