package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/source"
)

// tableValues is the schema.Stored of a load's table. The commit checks the values again, so a rival cannot make it wrong.
type tableValues struct {
	// scan reads some top-level columns, as engine.Client's Scan does.
	scan     func(ids []int, start func(schema.Schema) error, emit func(*rows.Batch) error) error
	columns  schema.Schema
	replaced bool
	note     func(string)
	// digits keeps each answer, since a load may find its columns more than once.
	digits map[int]schema.Digits
}

// storedIn returns nil for a table that does not exist.
func (r *run) storedIn(ctx context.Context, table *commit.Table) schema.Stored {
	if table == nil {
		return nil
	}
	return r.valuesOf(ctx, r.client, table, r.overwrite)
}

func (r reader) valuesOf(ctx context.Context, client *engine.Client, table *commit.Table, replaced bool) *tableValues {
	scan := func(ids []int, start func(schema.Schema) error, emit func(*rows.Batch) error) error {
		r.observer.step("reading the table's values before a type changes")
		return client.Scan(ctx, table.Name, rows.Selection{Columns: ids}, start, emit)
	}
	return &tableValues{scan: scan, columns: table.Schema, replaced: replaced, note: r.observer.note, digits: map[int]schema.Digits{}}
}

func (t *tableValues) Replaced() bool { return t.replaced }

func (t *tableValues) Digits(id int) (digits schema.Digits, err error) {
	digits, found := t.digits[id]
	if found {
		return digits, nil
	}
	err = t.visit([]schema.Field{{ID: id}}, func(_, _ schema.Field, values *rows.Column) bool {
		scalar.Measure(&digits, values)
		return true
	})
	if err == nil {
		t.digits[id] = digits
	}
	return digits, err
}

func (t *tableValues) Misfits(retyped []schema.Field) (ids []int, err error) {
	err = t.visit(retyped, func(old, wanted schema.Field, values *rows.Column) (fits bool) {
		if old.Origin.Untyped {
			fits = values.IsAllNull()
		} else {
			_, err := convert.NewRetype(old.Name, old.Type, wanted.Type)(values)
			fits = err == nil
		}
		if !fits && old.AwaitsType() {
			t.note(fmt.Sprintf("column %q holds values already, so it stays a string", old.Name))
		}
		if !fits {
			ids = append(ids, old.ID)
		}
		return fits
	})
	return ids, err
}

// holdsValues reports whether a field is anything but NULL in a row that the load leaves.
func (t *tableValues) holdsValues(id int) (holds bool, err error) {
	err = t.visit([]schema.Field{{ID: id}}, func(_, _ schema.Field, values *rows.Column) bool {
		holds = !values.IsAllNull()
		return !holds
	})
	return holds, err
}

var errSeenEnough = errors.New("no field is left to read")

// visit shows the values of some fields, at any depth, in one scan. It leaves a field once see returns false for it.
func (t *tableValues) visit(fields []schema.Field, see func(old, wanted schema.Field, values *rows.Column) (more bool)) error {
	left := make(map[int]schema.Field, len(fields))
	for _, field := range fields {
		left[field.ID] = field
	}
	var ids []int
	for i, column := range t.columns {
		t.columns[i : i+1].Walk(func(_ string, field *schema.Field) {
			if _, found := left[field.ID]; found && (len(ids) == 0 || ids[len(ids)-1] != column.ID) {
				ids = append(ids, column.ID)
			}
		})
	}
	if t.replaced || len(ids) == 0 {
		return nil
	}
	var descend func(fields schema.Schema, columns []*rows.Column, parent *rows.Column)
	descend = func(fields schema.Schema, columns []*rows.Column, parent *rows.Column) {
		for i, field := range fields {
			values := columns[i]
			if parent != nil && parent.Type.Kind != schema.Struct {
				values = values.Slice(int(parent.Offsets[0]), int(parent.Offsets[parent.Len]))
			}
			if wanted, found := left[field.ID]; found && !see(field, wanted, values) {
				delete(left, field.ID)
			}
			descend(field.Type.Fields, values.Children, values)
		}
	}
	var scanned schema.Schema
	err := t.scan(ids, func(columns schema.Schema) error {
		// A scan need not know the origins, and a rival may have changed the columns since.
		scanned = slices.DeleteFunc(t.columns.Clone(), func(column schema.Field) bool { return !slices.Contains(ids, column.ID) })
		if !slices.EqualFunc(scanned, columns, func(a, b schema.Field) bool { return a.ID == b.ID && a.Type.Equal(b.Type) }) {
			return errStartOver
		}
		return nil
	}, func(batch *rows.Batch) error {
		if descend(scanned, batch.Columns, nil); len(left) == 0 {
			return errSeenEnough
		}
		return nil
	})
	if errors.Is(err, errSeenEnough) {
		return nil
	}
	return err
}

// withTable adds to a request what a stream does not keep of it, since the load's options and its table give it again.
func (r *run) withTable(ctx context.Context, request source.Request, found engine.TableState) source.Request {
	request.Table, request.Compared = r.storedIn(ctx, found.Table), r.options.RecordKeys
	if r.options.OrderBy != "" {
		request.Compared = append(slices.Clip(request.Compared), r.options.OrderBy)
	}
	return request
}
