package load

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
)

// projection turns a source's batches into a stream's. Every batch of every source passes through it.
type projection struct {
	rules columnRules
	// stored has an entry for each of the stream's columns, and unused the positions of the source's that go to none.
	stored    []storing
	unused    []int
	constants []*constant
	tests     tests
	key       hashKey
	// withheld has the paths of the source's fields that are hashed, or only tested.
	withheld []string
	// marker is the position of the --delete-when column, or -1. deleting tests one of its values.
	marker   int
	deleting func(value []byte) bool
	// markerOptional says that input without the marker has no deletes, and is no sign of a mistake.
	markerOptional bool
	// The watches may be nil.
	markers *markerWatch
	renames *renameWatch
	order   *orderWatch
	misfits *misfits
}

func (r columnRules) project(discovered schema.Schema, spec *commit.Spec, loadTime time.Time) (p projection, err error) {
	p = projection{rules: r, marker: -1, misfits: newMisfits(discovered)}
	p.key, _ = r.hashKey() // openReader has passed it
	hidden := r.hidden(discovered)
	p.stored, _ = planStoring(discovered, spec.InputSchema(), "", hidden)
	p.withheld = slices.Concat(hidden, r.hashedPaths(discovered))
	if p.tests, err = r.bindTests(discovered); err != nil {
		return p, err
	}
	p.tests.storesDeletes = spec.SoftDelete != 0
	used := make([]bool, p.tests.width)
	for _, s := range p.stored {
		if s.from >= 0 {
			used[s.from] = true
		}
	}
	for position, isUsed := range used {
		if !isUsed {
			p.unused = append(p.unused, position)
		}
	}
	if p.constants, err = r.constants(discovered, loadTime); err != nil || r.marker == "" {
		return p, err
	}
	if p.marker, err = r.naming.Matcher(discovered).Find(r.marker); err != nil {
		return p, err
	}
	p.deleting, err = r.markerTest(discovered[p.marker].Type)
	return p, err
}

// createdAt is the time of a load. The id is a version 7 UUID, so every process that writes to the stream finds the same.
func createdAt(stream *engine.Stream) time.Time {
	return time.Unix(uuid.MustParse(stream.ID()).Time().UnixTime())
}

// withConstants returns a batch that also has the added columns, and leaves in as it is.
func (p projection) withConstants(in *rows.Batch) (*rows.Batch, error) {
	batch := new(*in)
	batch.Columns = append(slices.Clone(in.Columns), make([]*rows.Column, p.tests.width-len(in.Columns))...)
	for _, c := range p.constants {
		if batch.Columns[c.position] != nil {
			return nil, errOwnColumn(c.addedColumn)
		}
		batch.Columns[c.position] = c.repeated(in.Len)
	}
	return batch, nil
}

// apply returns a batch that is valid until the filter's next use.
func (p projection) apply(in *rows.Batch, filter *rows.Filter) (*rows.Batch, error) {
	batch, err := p.withConstants(in)
	if err != nil {
		return nil, err
	}
	if p.rules.private {
		batch.Bad, batch.Origin, batch.Shaped = p.rules.concealBad(in.Bad, p.withheld), withoutText(in), true
	}
	p.renames.see(batch)
	p.markers.see(batch)
	if err := cmp.Or(p.misfits.check(batch), p.order.check(batch), p.markDeletes(batch)); err != nil {
		return nil, err
	}
	keep, err := p.tests.apply(batch)
	if err != nil {
		return nil, err
	}
	if keep != nil {
		for _, position := range p.unused {
			batch.Columns[position] = nil
		}
		batch = new(*filter.Keep(batch, keep))
	}
	read := batch.Columns
	batch.Columns = make([]*rows.Column, len(p.stored))
	for i, s := range p.stored {
		batch.Columns[i] = s.of(read, p.key)
	}
	return batch, nil
}

func (p projection) markDeletes(batch *rows.Batch) error {
	if p.marker < 0 {
		return nil
	}
	marker := batch.Columns[p.marker]
	if marker == nil {
		if batch.Marks != nil || p.markerOptional {
			return nil
		}
		return fault.New(fault.SchemaMismatch, "--delete-when names column %q, which the input does not have", p.rules.marker).
			WithHint("check its spelling, and whether the source has renamed it; if this input has no deletes, load it without --delete-when")
	}
	marks := make([]rows.Mark, batch.Len)
	copy(marks, batch.Marks)
	for row, mark := range marks {
		if mark == rows.Put && !marker.IsNull(row) && p.deleting(marker.Bytes(row)) {
			marks[row] = rows.Delete
		}
	}
	batch.Marks = marks
	return nil
}
