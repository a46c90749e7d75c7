package convert

import (
	"reflect"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Values converts rows that are Go maps or structs. It is not safe for concurrent use, and fills the same buffers
// on every call.
type Values struct {
	schema  schema.Schema
	options Options
	columns []*rows.Column
	batch   rows.Batch
	named   *namedFields
	plans   map[reflect.Type]structPlan
}

// NewValues prepares to convert to a schema.
func NewValues(to schema.Schema, options Options) *Values {
	return &Values{
		schema: to, options: options, columns: rows.NewBatch(to).Columns, batch: rows.Batch{Columns: make([]*rows.Column, len(to))},
		named: newNamedFields("", to, options), plans: map[reflect.Type]structPlan{},
	}
}

func (v *Values) start() *rows.Batch {
	v.batch.Reset()
	clear(v.batch.Columns)
	return &v.batch
}

// Row returns a batch of one row, which lacks the columns that the map has no key for. A nil value is NULL.
// A key that is no column is an error; a value that does not fit makes the row a bad one.
func (v *Values) Row(row map[string]any) (*rows.Batch, error) {
	batch := v.start()
	var failed *valueError
	failedAt := len(v.schema)
	for name, value := range row {
		position, err := v.named.find(name, func(position int) bool { return batch.Columns[position] != nil })
		if err != nil {
			return nil, err
		}
		batch.Columns[position] = v.columns[position]
		if err := v.named.add[position](v.columns[position], reflect.ValueOf(value)); err != nil && position < failedAt {
			failed, failedAt = within(v.schema[position].Name, err), position
		}
	}
	if failed != nil {
		reject(batch, failed)
	} else {
		batch.Len++
	}
	return batch, nil
}

func reject(batch *rows.Batch, failed *valueError) {
	bad := badRow(batch.Len, failed.path, failed.cause)
	batch.Reject(bad.Column, bad.Reason, bad.Hint)
	batch.Bad[len(batch.Bad)-1].Wider = bad.Wider
}

// structBatchRows keeps a batch of structs within the processor's cache.
const structBatchRows = 4096

// Structs hands over structs, or pointers to them, in order and in batches that lack the columns that T has no
// field for. A field's column is named by its tag, `lakeload:"name"`, or else matched by its own name; "-" leaves it out.
func Structs[T any](v *Values, structs []T, emit func(*rows.Batch) error) error {
	plan, err := v.plan(reflect.TypeFor[T]())
	if err != nil {
		return err
	}
	all := reflect.ValueOf(structs)
	for next := 0; next < len(structs); {
		batch := v.start()
		for _, field := range plan {
			batch.Columns[field.position] = v.columns[field.position]
		}
		for ; next < len(structs) && batch.Len < structBatchRows && (batch.Len%16 > 0 || batch.Size() < maxBatchSize); next++ {
			if row := reflect.Indirect(all.Index(next)); !row.IsValid() {
				batch.Reject("", "the row is a nil pointer", "")
			} else if err := plan.add(batch.Columns, row); err != nil {
				reject(batch, within("", err))
			} else {
				batch.Len++
			}
		}
		if err := emit(batch); err != nil {
			return err
		}
	}
	return nil
}

func (v *Values) plan(t reflect.Type) (structPlan, error) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if plan, found := v.plans[t]; found {
		return plan, nil
	}
	if t.Kind() != reflect.Struct {
		return nil, fault.New(fault.Usage, "rows must be structs or pointers to structs, not %s", t).WithHint("give a map to WriteRow")
	}
	plan, err := newStructPlan("", t, v.schema, v.options)
	if err == nil {
		v.plans[t] = plan
	}
	return plan, err
}
