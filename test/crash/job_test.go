//go:build linux

package crash

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/statemachine"
	"github.com/lakeload/lakeload/writer"
)

// row has only its key if it is a delete.
type row = map[string]any

func item(id int, name string) row { return row{"id": id, "name": name} }

func columns(text string) schema.Schema {
	parsed, err := schema.Parse(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// job is a labelled load, written as users would write one that can be run again.
type job struct {
	options engine.StreamOptions
	slots   [][]row
	// position is where it leaves its checkpoint, if it has one.
	position int
}

// progress is what a job was told had succeeded, which no crash may take back.
type progress struct {
	streamID string
	// finished counts the slots that it finished, and kept those that it found finished.
	finished, kept int
	result         engine.Result
}

func (j job) run(ctx context.Context, client *engine.Client, told *progress) error {
	stream, err := j.stage(ctx, client, told)
	if err == nil {
		told.result, err = stream.Commit(ctx, option.Set{}, engine.WaitOptions{})
	}
	return err
}

func (j job) stage(ctx context.Context, client *engine.Client, told *progress) (*engine.Stream, error) {
	options := j.options
	options.Table = table
	basis, err := client.TableState(ctx, table, options.Checkpoint)
	if err != nil {
		return nil, err
	}
	stream, _, err := client.CreateStream(ctx, basis, options)
	if err != nil && !errors.Is(err, fault.AlreadyCommitted) {
		return nil, err
	}
	told.streamID = stream.ID()
	for number := range j.slots {
		switch err := j.write(ctx, stream, number); {
		case errors.Is(err, fault.SlotFinished):
			told.kept++
		case err != nil:
			return nil, err
		default:
			told.finished++
		}
	}
	return stream, j.setCheckpoint(ctx, stream)
}

func (j job) write(ctx context.Context, stream *engine.Stream, number int) error {
	w, err := stream.OpenWriter(ctx, number, engine.WriterOptions{})
	if err != nil {
		return err
	}
	defer w.Abort()
	for _, values := range j.slots[number] {
		var how rows.Mark
		if len(values) == 1 {
			how = rows.Delete
		}
		if err := w.Write(ctx, func(slot *writer.Slot) error { return slot.WriteRow(ctx, values, how) }); err != nil {
			return err
		}
	}
	return w.Finish(ctx)
}

func (j job) setCheckpoint(ctx context.Context, stream *engine.Stream) error {
	if j.options.Checkpoint == "" {
		return nil
	}
	if record, err := stream.Record(ctx); err != nil || record.State != statemachine.Created {
		return err
	}
	position := json.RawMessage(strconv.Itoa(j.position))
	return stream.SetCheckpoint(ctx, commit.CheckpointChange{Value: position, Entry: position})
}

// load runs jobs to their end, and then gc.
func (s *site) load(jobs ...job) {
	s.with(func(client *engine.Client) {
		for _, j := range jobs {
			check(s.t, j.run(s.t.Context(), client, &progress{}))
		}
		s.collect(client)
	})
}

func (s *site) collect(client *engine.Client) {
	s.t.Helper()
	_, err := client.GC(s.t.Context())
	check(s.t, err)
}

func (j job) labelled(label string) job {
	j.options.Label = label
	return j
}
