package merge

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// none stands for a column that the job does not have.
const none = -1

// roles say which columns of a schema do what, by position.
type roles struct {
	columns              schema.Schema
	keys                 []int
	order, flag, replace int
	// updated marks the columns that a put changes in a matched row. partial says that there are others.
	updated []bool
	partial bool
	// folds and nullKeys are the job's.
	folds, nullKeys bool
	// keptAt has the position in the job's schema of each column that a put may omit. keptBit has each column's index in that.
	keptAt, keptBit []int
}

func resolveRoles(spec *commit.Spec, columns schema.Schema) (roles, error) {
	var missing error
	find := func(id int) int {
		index := columns.IndexOfID(id)
		if index < 0 && id != 0 {
			name := "?"
			if original := spec.Schema.IndexOfID(id); original >= 0 {
				name = spec.Schema[original].Name
			}
			missing = fault.New(fault.SchemaMismatch, "column %q, on which the merge depends, is no longer in the table", name).
				WithHint("load the rows again, for the table as it is now")
		}
		return index
	}
	r := roles{columns: columns, order: find(spec.OrderBy), flag: find(spec.SoftDelete), replace: none, folds: spec.Folds(), nullKeys: spec.NullKeys}
	for _, id := range spec.Keys {
		r.keys = append(r.keys, find(id))
	}
	if spec.Replace != nil && spec.Operation != commit.Overwrite {
		r.replace = find(spec.Replace.Column)
	}
	r.updated, r.keptBit = make([]bool, len(columns)), slices.Repeat([]int{none}, len(columns))
	for i, field := range columns {
		r.updated[i] = spec.Updates(field.ID) || slices.Contains(r.keys, i)
		if slices.Contains(spec.Kept, field.ID) {
			r.keptBit[i], r.keptAt = len(r.keptAt), append(r.keptAt, spec.Schema.IndexOfID(field.ID))
		}
		r.partial = r.partial || !r.updated[i] || r.keptBit[i] != none
	}
	return r, missing
}

// narrow returns the roles in a schema of just the keys, the order column and some more.
func (r roles) narrow(more ...int) roles {
	kept := slices.Concat(r.keys, []int{r.order}, more)
	slices.Sort(kept)
	kept = slices.DeleteFunc(slices.Compact(kept), func(index int) bool { return index == none })
	narrowed := roles{order: slices.Index(kept, r.order), flag: slices.Index(kept, r.flag), replace: slices.Index(kept, r.replace), nullKeys: r.nullKeys}
	for _, index := range kept {
		narrowed.columns = append(narrowed.columns, r.columns[index])
	}
	for _, index := range r.keys {
		narrowed.keys = append(narrowed.keys, slices.Index(kept, index))
	}
	return narrowed
}

func (r roles) keyForm() keyForm {
	fields := make(schema.Schema, len(r.keys))
	for i, index := range r.keys {
		fields[i] = r.columns[index]
	}
	return keyForm{fields: fields, nullable: r.nullKeys}
}

// keyText names a row in a message: order_id=7, region="eu".
func (r roles) keyText(batch *rows.Batch, row int) string {
	const longest = 200
	parts := make([]string, len(r.keys))
	for i, index := range r.keys {
		value := scalar.AppendJSON(nil, batch.Columns[index], row)
		if len(value) > longest {
			value = append(value[:longest], "…"...)
		}
		parts[i] = r.columns[index].Name + "=" + strings.ToValidUTF8(string(value), "")
	}
	return strings.Join(parts, ", ")
}
