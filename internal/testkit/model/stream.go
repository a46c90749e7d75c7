package model

import (
	"errors"

	"github.com/lakeload/lakeload/bulkload"
)

// load runs a stream, with each of its parts in any of the clients, and checks its counts.
func (r *run) load(l load) {
	ctx, slots := r.t.Context(), r.slots(l.input)
	r.t.Logf("%v, in %d slots", l, len(slots))
	options := l.options
	options.Table, options.Writers = r.Table, len(slots)
	if !r.postgres() {
		options.PartitionBy = string(r.layout)
	}
	var err error
	options.Schema, err = bulkload.ParseSchema(columns)
	r.check(err)
	created, err := pick(&r.generator, r.clients...).CreateStream(ctx, options)
	r.check(err)
	defer created.Close()
	for _, slot := range r.Perm(len(slots)) {
		r.fill(created.ID(), slot, slots[slot])
	}

	stream := r.attach(created.ID())
	defer stream.Close()
	var commitOptions bulkload.CommitOptions
	if options.Operation == bulkload.Upsert {
		commitOptions = r.UpsertOptions
	}
	commitOptions.AllowEmpty = options.Operation == bulkload.Overwrite
	result, err := stream.Commit(ctx, commitOptions)
	r.check(err)
	after, counts := l.applyTo(r.want)
	if result.Rows != counts {
		r.t.Fatalf("the commit counts %+v, want %+v", result.Rows, counts)
	}
	r.want, r.undoable = after, append(r.undoable, snapshot{result.StreamID, r.want})
}

func (r *run) attach(id string) *bulkload.Stream {
	stream, err := pick(&r.generator, r.clients...).AttachStream(r.t.Context(), id)
	r.check(err)
	return stream
}

// fill writes a slot, at times beside an earlier attempt whose rows must not count.
func (r *run) fill(id string, slot int, input []change) {
	stream := r.attach(id)
	defer stream.Close()
	var earlier *bulkload.Writer
	if r.oneIn(5) {
		earlier = r.write(stream, slot, input)
	}
	writer := r.write(stream, slot, input)
	if earlier != nil {
		if err := earlier.Finish(r.t.Context()); !errors.Is(err, bulkload.ErrFenced) {
			r.t.Fatalf("finishing a replaced attempt gave %v", err)
		}
	}
	r.check(writer.Finish(r.t.Context()))
}

func (r *run) write(stream *bulkload.Stream, slot int, input []change) *bulkload.Writer {
	writer, err := stream.OpenWriter(r.t.Context(), slot)
	r.check(err)
	for _, c := range input {
		if c.deletes {
			r.check(writer.DeleteRow(r.t.Context(), c.row))
		} else {
			r.check(writer.WriteRow(r.t.Context(), c.row))
		}
	}
	return writer
}
