package writer

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// checkMissing deals with the columns that a whole batch lacks.
func (r *rules) checkMissing(batch *rows.Batch, scope scope) error {
	var lacking []string
	unread, nullable := batch.Bad, true
	for i := range r.columns {
		column := &r.columns[i]
		if batch.Columns[i] != nil {
			continue
		}
		if column.constant != nil {
			batch.Columns[i] = column.repeated(batch.Len)
			continue
		}
		row := firstNeeding(batch, column, unread)
		switch what := column.whyNeeded(); {
		case row < 0, column.kept:
		case column.nulled && column.Required:
			return fault.New(fault.SchemaMismatch, "the input lacks column %q, which is required and so cannot become NULL", column.Name).
				At(placeOf(batch, row)).WithHint("give it, or let matched rows keep it with --missing keep%s", r.orAllowNull(column))
		case column.nulled:
			r.noteMissing(column, "NULL")
			if column.HasDefault {
				batch.Columns[i] = rows.Nulls(column.Type, batch.Len)
				batch.Columns[i].Omitted = batch.Columns[i].Null
			}
		case column.role == stored && column.upsert:
			lacking, nullable = append(lacking, fmt.Sprintf("%q", column.Name)), nullable && !column.Required
		case what == "" && column.HasDefault:
			r.noteMissing(column, "its default")
		case what == "":
			r.noteMissing(column, "NULL")
		case scope == oneRow:
			batch.Bad = append(batch.Bad, rows.BadRow{Row: row, Column: column.Name, Reason: "the row lacks this column, which is " + what})
			return nil
		default:
			return fault.New(fault.SchemaMismatch, "the input lacks column %q, which is %s", column.Name, what).
				At(placeOf(batch, row)).WithHint("add it, or map another column to it with --rename OLD=NEW%s", r.orAllowNull(column))
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	ways := "leave their values with --missing keep, clear them with --missing null,"
	if !nullable {
		ways = "leave their values with --missing keep,"
	}
	return fault.New(fault.SchemaMismatch, "the input lacks %s, which the UPSERT would change in matched rows", strings.Join(lacking, ", ")).
		At(placeOf(batch, 0)).WithHint("%s or name the columns to change with --update-columns", ways)
}

// orAllowNull ends a hint about a required column, if the table can do without its values.
func (r *rules) orAllowNull(column *columnRule) string {
	if r.spec.Create || column.role == recordKey || column.role == orderValue {
		return ""
	}
	return "; if NULL is right, allow it with: " + schema.OptionalCommand(r.spec.Table.Name, column.Name)
}

// firstNeeding returns the first row that is not bad and must give a column, or -1.
func firstNeeding(batch *rows.Batch, column *columnRule, bad []rows.BadRow) int {
	for row := 0; row < batch.Len && column.role != spare; row++ {
		if len(bad) > 0 && bad[0].Row == row {
			bad = bad[1:]
		} else if column.needs(batch.Mark(row)) {
			return row
		}
	}
	return -1
}

// whyNeeded is empty for a column that the table can fill in.
func (c *columnRule) whyNeeded() string {
	switch {
	case c.role == recordKey:
		return "a record key"
	case c.role == orderValue:
		return "the order column"
	case c.Required && !c.HasDefault:
		return "required"
	default:
		return ""
	}
}

// hintAtNull is the way on, if there is one, for a row whose value the column cannot take.
func (c *columnRule) hintAtNull(column *rows.Column, row int) string {
	switch {
	case c.role == recordKey && !c.Required:
		return "let NULL be part of a key with --null-keys match"
	case c.role == recordKey && !c.nullKey:
		return "the column is required, so --null-keys match would not help"
	case c.role == stored && c.upsert && column.IsOmitted(row):
		return "let matched rows keep what a row lacks with --missing keep"
	default:
		return ""
	}
}

func (c *columnRule) repeated(n int) *rows.Column {
	for c.constant.Len < n {
		c.constant.AppendRange(c.constant.Slice(0, 1), 0, 1)
	}
	return c.constant.Slice(0, n)
}

func (r *rules) noteMissing(column *columnRule, filler string) {
	if !column.noted && r.note != nil {
		column.noted = true
		r.note(fmt.Sprintf("the input lacks column %q, which gets %s", column.Name, filler))
	}
}

// omissions writes the column of a keyed file that says which values each row omits. It tells only what the commit uses:
// the values to keep, and the defaults to fill in if the row is inserted.
type omissions struct {
	columns []columnRule
	// watched are the positions of the columns whose absence matters, and lacking those that the batch in hand may omit.
	watched, lacking []int
	text             []byte
	column           *rows.Column
}

func newOmissions(spec *commit.Spec) *omissions {
	o := &omissions{text: bytes.Repeat([]byte{datafile.Given}, len(spec.Schema)), column: rows.NewColumn(datafile.OmittedField().Type)}
	for i, field := range spec.Schema {
		rule := newColumnRule(spec, field)
		if o.columns = append(o.columns, rule); rule.kept || spec.Folds() && field.HasDefault && field.ID != spec.SoftDelete {
			o.watched = append(o.watched, i)
		}
	}
	return o
}

// of covers the rows that are not bad. It returns nil if they omit nothing.
func (o *omissions) of(batch *rows.Batch) *rows.Column {
	o.lacking = slices.DeleteFunc(append(o.lacking[:0], o.watched...), func(i int) bool {
		o.text[i] = datafile.Given
		return batch.Columns[i] != nil && len(batch.Columns[i].Omitted) == 0
	})
	if len(o.lacking) == 0 {
		return nil
	}
	o.column.Truncate(0)
	for row, bad := 0, batch.Bad; row < batch.Len; row++ {
		if len(bad) > 0 && bad[0].Row == row {
			bad = bad[1:]
			continue
		}
		for _, i := range o.lacking {
			rule, column := &o.columns[i], batch.Columns[i]
			if o.text[i] = datafile.Given; (column == nil || column.IsOmitted(row)) && (rule.kept || !rule.needs(batch.Mark(row))) {
				o.text[i] = datafile.Omitted
			}
		}
		o.column.AppendBytes(o.text)
	}
	return o.column
}
