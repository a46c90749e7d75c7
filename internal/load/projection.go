package load

import (
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// projection turns a source's batches into a stream's. Every batch of every source passes through it.
type projection struct {
	// from has, for each of the stream's columns, its position among the source's, or -1.
	from []int
	// marker is the position of the --delete-when column, or -1. deleting tests one of its values.
	marker     int
	markerName string
	deleting   func(value []byte) bool
	// markerOptional says that input without the marker has no deletes, and is no sign of a mistake.
	markerOptional bool
	// The watches may be nil.
	markers *markerWatch
	renames *renameWatch
	order   *orderWatch
	misfits *misfits
}

func (r columnRules) project(discovered, stream schema.Schema) (projection, error) {
	p := projection{from: make([]int, len(stream)), marker: -1, markerName: r.marker, misfits: newMisfits(discovered)}
	positions := make(map[string]int, len(discovered))
	for i, field := range discovered {
		positions[field.Name] = i + 1
	}
	for i, field := range stream {
		p.from[i] = positions[field.Name] - 1
	}
	if r.marker == "" {
		return p, nil
	}
	var err error
	if p.marker, err = r.naming.Matcher(discovered).Find(r.marker); err != nil {
		return p, err
	}
	p.deleting, err = r.markerTest(discovered[p.marker].Type)
	return p, err
}

func (p projection) apply(in *rows.Batch) (*rows.Batch, error) {
	p.renames.see(in)
	p.markers.see(in)
	out := *in
	if err := p.misfits.check(&out); err != nil {
		return nil, err
	}
	if err := p.order.check(in); err != nil {
		return nil, err
	}
	out.Columns = make([]*rows.Column, len(p.from))
	for i, from := range p.from {
		if from >= 0 {
			out.Columns[i] = in.Columns[from]
		}
	}
	if p.marker < 0 {
		return &out, nil
	}
	marker := in.Columns[p.marker]
	if marker == nil {
		if in.Marks != nil || p.markerOptional {
			return &out, nil
		}
		return nil, fault.New(fault.SchemaMismatch, "--delete-when names column %q, which the input does not have", p.markerName).
			WithHint("check its spelling, and whether the source has renamed it; if this input has no deletes, load it without --delete-when")
	}
	out.Marks = make([]rows.Mark, in.Len)
	copy(out.Marks, in.Marks)
	for row, mark := range out.Marks {
		if mark == rows.Put && !marker.IsNull(row) && p.deleting(marker.Bytes(row)) {
			out.Marks[row] = rows.Delete
		}
	}
	return &out, nil
}
