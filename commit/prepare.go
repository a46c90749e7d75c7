package commit

import (
	"cmp"
	"context"
	"iter"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// Preview counts what committing a sealed stream with these options would do, and changes nothing.
func Preview(ctx context.Context, submission Submission, options Options) (Counts, error) {
	job := copyJob(submission)
	stream, err := job.Store.Get(ctx, job.StreamID)
	if err != nil {
		return Counts{}, err
	}
	work, err := job.forTarget(&stream)
	if err != nil {
		return Counts{}, err
	}
	work.Options = options
	return job.Target.Preview(ctx, work)
}

// forTarget turns what the store keeps as bytes into the job that a target takes.
func (j *copyJob) forTarget(stream *statemachine.Stream) (*Job, error) {
	job := &Job{
		StreamID: j.StreamID, Label: stream.Label, Term: stream.Lease.Term, Spec: j.Spec,
		Files: j.files, Recorded: j.Store.Recorded, Progress: j.Progress,
	}
	job.Open = func(ctx context.Context) ([]string, error) { return j.openOrigins(ctx, stream.Table) }
	if j.Guard != nil {
		job.Guard = func(ctx context.Context) error { return j.Guard(ctx, stream) }
	}
	return job, cmp.Or(decode(stream.CommitOptions, &job.Options), decode(stream.Position, &job.Checkpoint))
}

func (j *copyJob) openOrigins(ctx context.Context, table string) (origins []string, _ error) {
	streams, err := j.Store.List(ctx, statemachine.Filter{Target: j.Target.Identity(), Table: table, Uncollected: true, States: []statemachine.State{
		statemachine.Created, statemachine.Sealed, statemachine.CommitSubmitted, statemachine.CommitFailed,
	}})
	for _, stream := range streams {
		if stream.MayHaveApplied {
			continue
		}
		for stream.RetryOf != "" {
			if stream, err = j.Store.Peek(ctx, stream.RetryOf); err != nil {
				return nil, err
			}
		}
		origins = append(origins, stream.ID)
	}
	return origins, err
}

func decode(stored []byte, into any) error {
	if len(stored) == 0 {
		return nil
	}
	return versioned.Unmarshal(stored, into, "a record in the state store")
}

func (j *copyJob) files(ctx context.Context) iter.Seq2[datafile.File, error] {
	return StagedFiles(ctx, j.Store, j.StreamID)
}

// StagedFiles yields a stream's files in slot order.
func StagedFiles(ctx context.Context, store statemachine.Store, streamID string) iter.Seq2[datafile.File, error] {
	return func(yield func(datafile.File, error) bool) {
		for stored, err := range store.Files(ctx, streamID) {
			var file datafile.File
			if err == nil {
				err = decode(stored, &file)
			}
			if !yield(file, err) || err != nil {
				return
			}
		}
	}
}
