package rows

import "slices"

// Filter takes rows out of batches. It refills its buffers, so a result is valid until the next call.
type Filter struct {
	batch   Batch
	columns []*Column
	kept    []int32
	// runs has the start and the end of each run of kept rows.
	runs []int
}

// Keep returns a batch of the rows for which keep is set, and of all bad ones. The others count as filtered.
func (f *Filter) Keep(in *Batch, keep []bool) *Batch {
	for _, bad := range in.Bad {
		keep[bad.Row] = true
	}
	f.kept, f.runs = f.kept[:0], f.runs[:0]
	for row, kept := range keep {
		if kept != (len(f.runs)%2 == 1) {
			f.runs = append(f.runs, row)
		}
		if kept {
			f.kept = append(f.kept, int32(row))
		}
	}
	if len(f.kept) == in.Len {
		return in
	}
	f.runs = append(f.runs, in.Len)
	out := &f.batch
	*out = Batch{
		Len: len(f.kept), Columns: out.Columns[:0], Bad: append(out.Bad[:0], in.Bad...), Filtered: in.Filtered + in.Len - len(f.kept), Shaped: in.Shaped,
		Marks: picked(out.Marks, in.Marks, f.kept), Sequence: picked(out.Sequence, in.Sequence, f.kept),
	}
	for i := range out.Bad {
		out.Bad[i].Row, _ = slices.BinarySearch(f.kept, int32(out.Bad[i].Row))
	}
	if in.Origin != nil {
		out.Origin = keptOrigin{in.Origin, f.kept}
	}
	f.columns = append(f.columns, make([]*Column, max(len(in.Columns)-len(f.columns), 0))...)
	for i, column := range in.Columns {
		if column != nil {
			column = f.copyOf(i, column)
		}
		out.Columns = append(out.Columns, column)
	}
	return out
}

func (f *Filter) copyOf(position int, from *Column) *Column {
	to := f.columns[position]
	if to == nil || !to.Type.Equal(from.Type) {
		to = NewColumn(from.Type)
		f.columns[position] = to
	}
	to.Truncate(0)
	// A run costs about as much to start as this many rows cost to pick.
	const longRun = 8
	if len(f.kept) < longRun*len(f.runs)/2 && !from.Type.Kind.Nested() {
		to.AppendRows(from, f.kept)
	} else {
		for i := 1; i < len(f.runs); i += 2 {
			to.AppendRange(from, f.runs[i-1], f.runs[i])
		}
	}
	for i := 0; i < len(f.kept) && int(f.kept[i]) < len(from.Omitted); i++ {
		to.Omitted = append(to.Omitted, from.Omitted[f.kept[i]])
	}
	return to
}

func picked[T any](buffer, from []T, rows []int32) []T {
	if from == nil {
		return nil
	}
	buffer = buffer[:0]
	for _, row := range rows {
		buffer = append(buffer, from[row])
	}
	return buffer
}

type keptOrigin struct {
	origin Origin
	rows   []int32
}

func (o keptOrigin) Place(row int) string { return o.origin.Place(int(o.rows[row])) }

func (o keptOrigin) Text(row int) []byte { return o.origin.Text(int(o.rows[row])) }
