package writer

import (
	"fmt"
	"math"
	"slices"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

const nullInRequired = "the value is NULL, but the column is required"

// checkValues adds the rows whose value in column i the stream cannot take to the batch's bad ones.
func (c *columnRule) checkValues(batch *rows.Batch, i int) {
	column := batch.Columns[i]
	reject := func(row int, reason string) {
		if c.needs(batch.Mark(row)) && (!c.kept || !column.IsOmitted(row)) {
			batch.Bad = append(batch.Bad, rows.BadRow{Row: row, Column: c.Name, Reason: reason, Hint: c.hintAtNull(column, row)})
		}
	}
	if reason := c.whyNotNull(); reason != "" {
		for row, null := range column.Null[:min(len(column.Null), batch.Len)] {
			if null {
				reject(row, reason)
			}
		}
	}
	if kind := c.Type.Kind; c.role == orderValue && (kind == schema.Float || kind == schema.Double) {
		for row := range batch.Len {
			if isNaN(column, row) {
				reject(row, "the order value is NaN")
			}
		}
	}
	if c.hasRequiredParts {
		c.checkParts(batch, i)
	}
}

func (c *columnRule) whyNotNull() string {
	switch {
	case c.role == recordKey && !c.nullKey:
		return "the record key is NULL"
	case c.role == orderValue:
		return "the order value is NULL"
	case c.Required:
		return nullInRequired
	default:
		return ""
	}
}

func isNaN(c *rows.Column, row int) bool {
	if c.Type.Kind == schema.Float {
		return math.IsNaN(float64(rows.Values[float32](c)[row]))
	}
	return math.IsNaN(rows.Values[float64](c)[row])
}

// checkParts rejects puts that lack a required part of a nested value. A delete does not need the value,
// but a file cannot hold it either, so there the whole value becomes NULL.
func (c *columnRule) checkParts(batch *rows.Batch, i int) {
	column := batch.Columns[i]
	for _, bad := range nullParts(c.Name, c.Type, column) {
		if batch.Mark(bad.Row) == rows.Put {
			batch.Bad = append(batch.Bad, bad)
			continue
		}
		if batch.Columns[i] == column {
			own := *column
			own.Null = slices.Clone(column.Null)
			batch.Columns[i] = &own
		}
		batch.Columns[i].SetNull(bad.Row)
	}
}

func hasRequiredParts(t schema.Type) bool {
	return slices.ContainsFunc(t.Fields, func(part schema.Field) bool { return part.Required || hasRequiredParts(part.Type) })
}

// nullParts lists the rows of a nested column that hold a NULL in a required part whose parents are all there.
func nullParts(path string, t schema.Type, column *rows.Column) []rows.BadRow {
	var bad []rows.BadRow
	first := 0
	for i, part := range t.Fields {
		child := column.Children[i]
		if column.Offsets != nil {
			first = int(column.Offsets[0])
			child = child.Slice(first, int(column.Offsets[column.Len]))
		}
		if part.Required && child.HasNulls() {
			partPath := path + "." + part.Name
			for row, null := range child.Null {
				if null {
					bad = append(bad, rows.BadRow{Row: row, Column: partPath, Reason: nullInRequired})
				}
			}
		}
		if hasRequiredParts(part.Type) {
			bad = append(bad, nullParts(path+"."+part.Name, part.Type, child)...)
		}
	}
	for i := range bad {
		bad[i].Row += first
	}
	return convert.Lift(column, bad)
}

func (r *rules) checkFilter(batch *rows.Batch) {
	for _, term := range r.terms {
		for _, miss := range term.Outside(batch) {
			if batch.Mark(miss.Row) != rows.Put && lacksValue(r.spec.Schema, batch.Columns, miss.Term.SourceID, miss.Row) {
				continue
			}
			batch.Bad = append(batch.Bad, rows.BadRow{
				Row: miss.Row, Column: miss.Column, Reason: fmt.Sprintf("the row lies outside the partition %s", miss.Term.Text),
				Hint: "load it without --partition",
			})
		}
	}
}

// lacksValue reports whether a row has no value for the field with this id, which may lie inside structs.
func lacksValue(fields schema.Schema, columns []*rows.Column, id, row int) bool {
	for i, field := range fields {
		holds := field.ID == id
		schema.Schema(field.Type.Fields).Walk(func(_ string, part *schema.Field) { holds = holds || part.ID == id })
		if holds {
			column := columns[i]
			return column == nil || column.IsNull(row) || lacksValue(field.Type.Fields, column.Children, id, row)
		}
	}
	return false
}
