package read

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// equalityDeletes removes the rows whose compared columns have one of some keys.
type equalityDeletes struct {
	// columns has a column for each compared field. For a nested field it is the struct, pruned to that field.
	columns schema.Schema
	keys    map[string]struct{}
	size    int64
}

// keyBudget is how many bytes of keys are compared at once.
func (o *Options) keyBudget() int64 { return o.Limits.ReadAhead() / 2 }

var errTooLarge = errors.New("the keys do not fit in memory")

// keepEquality keeps a file's keys, or notes that they are too many.
func (d *deletes) keepEquality(ctx context.Context, file *parquetFile, ids []int) error {
	err := readEquality(ctx, file, ids, func(part *equalityDeletes) error {
		if part.size > file.options.keyBudget() {
			return errTooLarge
		}
		d.equality, d.size = part, d.size+part.size
		return nil
	})
	if d.tooLarge = errors.Is(err, errTooLarge); d.tooLarge {
		return nil
	}
	return err
}

// resolveLarge turns an equality delete file whose keys do not fit in memory into positions, a part at a time.
func (r *reader) resolveLarge(ctx context.Context, f *filter, live datafile.Live, file *datafile.File) error {
	r.options.Deletes.large.Lock()
	defer r.options.Deletes.large.Unlock()
	return r.open(ctx, file, func(opened *parquetFile) error {
		return readEquality(ctx, opened, file.EqualityIDs, func(part *equalityDeletes) error {
			f.addEquality(part)
			return r.resolve(ctx, f, live)
		})
	})
}

// resolve turns the filter's equality deletes into positions, by reading the compared columns of the data file.
func (r *reader) resolve(ctx context.Context, f *filter, live datafile.Live) error {
	err := r.open(ctx, &live.File, func(file *parquetFile) error {
		return file.read(ctx, f.columns[f.wanted:], live.Constants, nil, func(batch *rows.Batch, first int64) error {
			for row := range batch.Len {
				if f.matches(batch.Columns, row) {
					f.deleted = append(f.deleted, first+int64(row))
				}
			}
			return nil
		})
	})
	slices.Sort(f.deleted)
	f.deleted, f.columns, f.comparisons, f.keySize = slices.Compact(f.deleted), slices.Clip(f.columns[:f.wanted]), nil, 0
	return err
}

// readEquality hands over a file's keys in parts. Each but the last is just past the budget.
func readEquality(ctx context.Context, file *parquetFile, ids []int, use func(*equalityDeletes) error) error {
	if len(ids) == 0 {
		return malformedDeletes(file, "it compares no columns")
	}
	var columns schema.Schema
	for _, id := range ids {
		column, found := pruneTo(file.fields, id)
		if !found {
			return malformedDeletes(file, "it lacks a column that it compares")
		}
		columns = append(columns, widest(column))
	}
	var key []byte
	part := &equalityDeletes{columns: columns, keys: map[string]struct{}{}}
	err := file.read(ctx, columns, nil, nil, func(batch *rows.Batch, _ int64) error {
		for row := range batch.Len {
			key = appendKey(key[:0], batch.Columns, row)
			part.keys[string(key)] = struct{}{}
			if part.size += int64(len(key) + entryOverhead); part.size <= file.options.keyBudget() {
				continue
			}
			if err := use(part); err != nil {
				return err
			}
			part = &equalityDeletes{columns: columns, keys: map[string]struct{}{}}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return use(part)
}

// widest gives a compared field the type that every file's version of it can be read as, however often it was widened.
func widest(column schema.Field) schema.Field {
	switch t := column.Type; t.Kind {
	case schema.Struct:
		column.Type = schema.StructOf(widest(t.Fields[0]))
	case schema.Int:
		column.Type = schema.Of(schema.Long)
	case schema.Float:
		column.Type = schema.Of(schema.Double)
	case schema.Decimal:
		column.Type = schema.DecimalOf(schema.MaxPrecision, t.Scale)
	default:
	}
	return column
}

// appendKey makes keys that are equal if the rows are, with NULL equal to NULL and NaN to NaN.
func appendKey(key []byte, columns []*rows.Column, row int) []byte {
	for _, column := range columns {
		for column.Type.Kind == schema.Struct && !column.IsNull(row) {
			column = column.Children[0]
		}
		switch {
		case column.IsNull(row):
			key = append(key, 0)
		case column.Type.Kind == schema.Double && math.IsNaN(rows.Values[float64](column)[row]):
			key = append(key, 1)
		default:
			value := column.Bytes(row)
			key = append(binary.AppendUvarint(key, uint64(len(value))+2), value...)
		}
	}
	return key
}

func (e *equalityDeletes) comparesAs(other *equalityDeletes) bool {
	return slices.EqualFunc(e.columns, other.columns, func(a, b schema.Field) bool { return a.ID == b.ID && a.Type.Equal(b.Type) })
}
