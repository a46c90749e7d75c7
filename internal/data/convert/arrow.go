package convert

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

const (
	maxBatchRows = 1 << 16
	maxBatchSize = 8 << 20
	// maxRowSize keeps every column within its 32-bit offsets.
	maxRowSize = 1 << 30
)

var errRowSize = errors.New("the row is larger than the limit of 1 GiB")

// Arrow converts the record batches of one Arrow schema. It is safe for concurrent use.
type Arrow struct {
	arrow *arrow.Schema
	// readAs has the types that the arrays are read as, before they are cast. A skipped field has none, and no name.
	readAs  schema.Schema
	caster  *Caster
	options Options
}

// NewArrow matches an Arrow schema's columns to a table's, by name.
func NewArrow(from *arrow.Schema, to schema.Schema, options Options) (*Arrow, error) {
	readAs, chosen, err := ChooseArrow(from, options.Choice)
	if err != nil {
		return nil, err
	}
	// Arrow's ready-made timestamp types are in UTC, and users fill columns without a zone from them.
	// The clock time is kept, so nothing is guessed.
	matcher, chosen := options.Naming.Matcher(to), slices.Clone(chosen)
	for i, c := range chosen {
		at, _ := matcher.Find(c.Name)
		if at < 0 || len(c.From) > 1 {
			continue
		}
		field := &readAs[c.From[0]]
		field.Name = to[at].Name
		timestamp, ok := from.Field(c.From[0]).Type.(*arrow.TimestampType)
		if ok && timestamp.TimeZone == "UTC" && options.Zone == nil && to[at].Type.Kind == schema.Timestamp {
			field.Type, chosen[i].Type = to[at].Type, to[at].Type
		}
	}
	caster, err := chosenCaster(chosen, to, options)
	if err != nil {
		return nil, err
	}
	return &Arrow{arrow: from, readAs: readAs, caster: caster, options: options}, nil
}

// Reads reports whether records of this schema can be given to Convert.
func (a *Arrow) Reads(s *arrow.Schema) bool { return a.arrow == s || a.arrow.Equal(s) }

// Convert emits a record's rows in order, in batches of a few MiB that share the record's buffers where they can.
func (a *Arrow) Convert(record arrow.RecordBatch, emit func(*rows.Batch) error) error {
	if !a.Reads(record.Schema()) {
		return fault.New(fault.SchemaMismatch, "an Arrow record has other columns than the ones before it")
	}
	reader := &arrayReader{options: a.options, dictionaries: map[arrow.ArrayData]*dictionary{}, entrySizeCache: map[arrow.ArrayData][]int{}}
	for from, total := 0, int(record.NumRows()); from < total; {
		batch, err := a.readBatch(reader, record, from, min(total-from, maxBatchRows))
		if err != nil {
			return err
		}
		from += batch.Len
		if err := emit(a.caster.Batch(batch)); err != nil {
			return err
		}
	}
	return nil
}

// readBatch reads at most n rows. Arrow's readers do not check that buffers, offsets and indices agree, so a bounds
// check that fails here is a fault of the input.
func (a *Arrow) readBatch(reader *arrayReader, record arrow.RecordBatch, from, n int) (batch *rows.Batch, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.New(fault.BadInput, "the Arrow data is damaged: %v", cause)
		}
	}()
	for {
		size := 0
		for i, column := range record.Columns() {
			if a.readAs[i].Name != "" {
				size += reader.size(column.Data(), from, from+n)
			}
		}
		if n == 1 && size > maxRowSize {
			return nil, fault.New(fault.Limit, "%w", errRowSize)
		}
		if n == 1 || size <= maxBatchSize {
			break
		}
		n = max(1, n*(maxBatchSize*7/8)/size)
	}
	batch = &rows.Batch{Len: n, Columns: make([]*rows.Column, len(a.readAs))}
	for i, field := range a.readAs {
		if field.Name == "" && field.Type.Kind == schema.Unknown {
			continue
		}
		column, bad := reader.read(field.Name, field.Type, record.Column(i).Data(), from, from+n)
		batch.Columns[i], batch.Bad = column, append(batch.Bad, bad...)
	}
	return batch, nil
}

// arrayReader reads ranges of the arrays of one record. It works on their buffers, and applies each array's own
// offset itself, so a slice at any depth reads right.
type arrayReader struct {
	options Options
	// Values that rows refer to by index are read and measured once for all batches of the record.
	dictionaries   map[arrow.ArrayData]*dictionary
	entrySizeCache map[arrow.ArrayData][]int
}

// read returns the rows in [from, to) of an array, as type t.
func (r *arrayReader) read(path string, t schema.Type, data arrow.ArrayData, from, to int) (*rows.Column, []rows.BadRow) {
	if from < 0 || from > to || to > data.Len() {
		panic("an array is shorter than its parent says")
	}
	if from == to || t.Kind == schema.Unknown {
		return rows.Nulls(t, to-from), nil
	}
	s := span{data: data, arrow: storageType(data), from: data.Offset() + from, to: data.Offset() + to, path: path, t: t}
	if s.arrow.ID() == arrow.RUN_END_ENCODED {
		return r.runs(s)
	}
	s.null = s.nulls()
	switch s.arrow.ID() {
	case arrow.DICTIONARY:
		return r.dictionary(path, t, data.Dictionary()).gather(s.indices(), s.null)
	case arrow.STRUCT:
		return r.children(s, s.column(), data.Children(), s.from, s.to)
	case arrow.LIST, arrow.MAP, arrow.LARGE_LIST, arrow.FIXED_SIZE_LIST:
		return r.list(s)
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return r.listView(s)
	default:
		return s.leaf(r.options)
	}
}

func storageType(data arrow.ArrayData) arrow.DataType {
	if extension, ok := data.DataType().(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return data.DataType()
}

func (r *arrayReader) children(s span, c *rows.Column, children []arrow.ArrayData, from, to int) (*rows.Column, []rows.BadRow) {
	var bad []rows.BadRow
	for i, field := range s.t.Fields {
		child, childBad := r.read(s.path+"."+field.Name, field.Type, children[i], from, to)
		c.Children, bad = append(c.Children, child), append(bad, childBad...)
	}
	return c, Lift(c, bad)
}

func (r *arrayReader) list(s span) (*rows.Column, []rows.BadRow) {
	c := s.column()
	c.Offsets = s.offsets()
	from, to := s.extent()
	if s.t.Kind == schema.Map {
		entries := s.data.Children()[0]
		return r.children(s, c, entries.Children(), entries.Offset()+from, entries.Offset()+to)
	}
	return r.children(s, c, s.data.Children(), from, to)
}

func (r *arrayReader) listView(s span) (*rows.Column, []rows.BadRow) {
	c := s.column()
	c.Offsets = []int32{0}
	var indices []int32
	for i := range c.Len {
		if !c.IsNull(i) {
			for at, end := s.viewExtent(s.from + i); at < end; at++ {
				indices = append(indices, int32(at))
			}
		}
		c.Offsets = append(c.Offsets, int32(len(indices)))
	}
	child, bad := r.dictionary(s.path+".element", s.t.Fields[0].Type, s.data.Children()[0]).gather(indices, nil)
	c.Children = []*rows.Column{child}
	return c, Lift(c, bad)
}

func (r *arrayReader) runs(s span) (*rows.Column, []rows.BadRow) {
	indices := make([]int32, 0, s.to-s.from)
	s.eachRun(func(run, length int) {
		for range length {
			indices = append(indices, int32(run))
		}
	})
	first := indices[0]
	for i := range indices {
		indices[i] -= first
	}
	values := r.newDictionary(s.path, s.t, s.data.Children()[1], int(first), int(first+indices[len(indices)-1])+1)
	return values.gather(indices, nil)
}

// dictionary is values that rows refer to by index: those of an Arrow dictionary, a list view or a run-end encoded array. A bad
// value makes only the rows that use it bad.
type dictionary struct {
	values *rows.Column
	bad    map[int32]rows.BadRow
}

func (r *arrayReader) dictionary(path string, t schema.Type, data arrow.ArrayData) *dictionary {
	if found := r.dictionaries[data]; found != nil && found.values.Type.Equal(t) {
		return found
	}
	if r.size(data, 0, data.Len()) > maxRowSize {
		panic("a dictionary or a list view holds more than the limit of 1 GiB")
	}
	r.dictionaries[data] = r.newDictionary(path, t, data, 0, data.Len())
	return r.dictionaries[data]
}

func (r *arrayReader) newDictionary(path string, t schema.Type, data arrow.ArrayData, from, to int) *dictionary {
	values, bad := r.read(path, t, data, from, to)
	p := &dictionary{values: values, bad: make(map[int32]rows.BadRow, len(bad))}
	for _, b := range slices.Backward(bad) {
		p.bad[int32(b.Row)] = b
	}
	return p
}

func (p *dictionary) gather(indices []int32, null []bool) (*rows.Column, []rows.BadRow) {
	c := rows.NewColumn(p.values.Type)
	for from := 0; from < len(indices); {
		to := len(indices)
		if next := slices.Index(null[min(from, len(null)):], true); next >= 0 {
			to = from + next
		}
		if c.AppendRows(p.values, indices[from:to]); to < len(indices) {
			c.AppendNull()
		}
		from = to + 1
	}
	var bad []rows.BadRow
	for i := 0; i < len(indices) && len(p.bad) > 0; i++ {
		if b, found := p.bad[indices[i]]; found && (null == nil || !null[i]) {
			b.Row = i
			bad = append(bad, b)
		}
	}
	return c, bad
}
