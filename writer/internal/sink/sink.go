// Package sink puts Parquet files into storage: it names them, rolls them at the target size,
// and completes several at once, since each waits for an fsync or a request.
package sink

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/data/datafile"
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
