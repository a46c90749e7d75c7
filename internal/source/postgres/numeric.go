package postgres

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// sampleRows is how many rows a new column's scale is guessed from.
const sampleRows = 10_000

// isFree reports whether a column's values decide which decimal it is: it is a numeric, or an array of them, whose type names no
// digits or too many, and the table cannot keep that type. It is read as text, so its rows' keys do not depend on the decimal.
func (s *Source) isFree(index int) bool {
	scalar := s.relation.columns[index].Type.Scalar()
	return scalar.Base == pgtype.NumericOID && scalar.Schema().Kind == schema.String && !s.to.NativeTypes
}

func (s *Source) isNumber(index int) bool {
	scalar := s.relation.columns[index].Type.Scalar()
	kind := scalar.Schema().Kind
	return scalar.Base == pgtype.NumericOID || kind >= schema.Int && kind <= schema.Decimal
}

// values sums up those of one column.
type values struct {
	// misfit says that one does not convert exactly to the type that the table has.
	misfit bool
	// The rest is for a numeric. shown counts the digits after the point, and needed leaves out the zeros at their end.
	whole, shown, needed int
	nonFinite            bool
}

func (v *values) addNumerals(column *rows.Column) {
	if column.Type.Kind == schema.List {
		column = column.Children[0]
	}
	for row := range column.Len {
		if column.IsNull(row) {
			continue
		}
		whole, fraction, _ := bytes.Cut(bytes.TrimLeft(column.Bytes(row), "-0"), []byte("."))
		if len(whole) > 0 && whole[0] > '9' {
			v.nonFinite = true
			continue
		}
		v.whole, v.shown, v.needed = max(v.whole, len(whole)), max(v.shown, len(fraction)), max(v.needed, len(bytes.TrimRight(fraction, "0")))
	}
}

// decimal returns the type for these numbers and the table's. It keeps the zeros at their end as far as there is room, so that
// prices get two digits at once.
func (v *values) decimal(stored schema.Digits) (t schema.Type, holds bool) {
	scale := min(max(v.shown, stored.Scale), schema.MaxPrecision-max(v.whole, stored.Whole))
	return schema.DecimalOf(schema.MaxPrecision, max(scale, 0)), scale >= v.needed && !v.nonFinite
}

func (v *values) obstacle() string {
	if v.nonFinite {
		return "include NaN or infinity"
	}
	return "need over 38 digits"
}

// measure reads some columns of the load's rows, in its snapshot: all of the rows, or else the first.
func (s *Source) measure(ctx context.Context, indexes []int, all bool) (map[int]*values, error) {
	if len(indexes) == 0 {
		return nil, nil
	}
	seen, casts := map[int]*values{}, map[int]convert.Cast{}
	var list []string
	var columns schema.Schema
	for _, index := range indexes {
		seen[index] = &values{}
		list, columns = append(list, s.relation.columns[index].Type.Readable(s.relation.column(index))), append(columns, s.columns[index])
		if at := s.positions[index]; at >= 0 {
			casts[index] = convert.NewExactCast("", s.columns[index].Type, s.table[at].Type)
		}
	}
	decoder := pgcopy.NewDecoder(columns, func(batch *rows.Batch) error {
		for i, index := range indexes {
			if s.relation.columns[index].Type.Scalar().Base == pgtype.NumericOID && leafType(columns[i].Type).Kind == schema.String {
				seen[index].addNumerals(batch.Columns[i])
			}
			if cast := casts[index]; cast != nil && !seen[index].misfit {
				_, bad := cast(batch.Columns[i])
				seen[index].misfit = len(bad) > 0
			}
		}
		return nil
	})
	conditions := s.conditions()
	if s.options.Cursor != "" {
		conditions = append(conditions, s.cursor.ordered()) // The other rows are bad ones.
	}
	wanted := s.pushEarly(indexes)
	if wanted.sql != "" {
		conditions = append(conditions, wanted.sql)
	}
	query := "SELECT " + strings.Join(list, ", ") + s.relation.clause(conditions...)
	if !all {
		query += " LIMIT " + strconv.Itoa(sampleRows)
	}
	return seen, s.explain(ctx, s.snapshot.read(ctx, decoder, query, wanted))
}

// storedDigits sums up the numbers that the table keeps in a field.
func (c *chooser) storedDigits(field *schema.Field) (schema.Digits, error) {
	if field == nil || field.ID == 0 || c.request.Table == nil || field.Type.Kind.Nested() {
		return schema.Digits{}, nil
	}
	digits, err := c.request.Table.Digits(field.ID)
	digits.Scale = max(digits.Scale, field.Type.Scale)
	return digits, err
}

// checkCompared refuses to compare numbers as text, which puts 10 before 9, and tells 1.0 from 1.00.
func (c *chooser) checkCompared(ctx context.Context) error {
	for index, choice := range c.choices {
		if !c.isNumber(index) || c.columns[index].Type.Kind.Nested() || c.identities[index].Hashed {
			continue
		}
		known := c.column(index)
		column := schema.Field{Name: c.request.Naming.NewName(c.columns[index].Name), Type: choice.wanted, Native: c.native(index)}
		if known != nil && !known.AwaitsType() {
			column = *known
		} else if choice.fit == chosen {
			column.Type, _ = c.given(index, column.Name)
			column.Native = ""
		}
		// Equal numbers have equal text if the type fixes the scale.
		role := "the column to order by"
		switch {
		case !isText(&column):
			continue
		case c.identities[index].Type == "numeric" && c.isAmong(c.to.Keys, index):
			role = "a key"
		case !c.isAmong([]string{c.to.OrderBy}, index):
			continue
		}
		hint, err := c.hintAtNumber(ctx, index, column.Name, known)
		if err != nil {
			return err
		}
		return fault.New(fault.SchemaMismatch, "column %q holds numbers as text, so it cannot be %s", column.Name, role).At(c.place()).WithHint("%s", hint)
	}
	return nil
}

// hintAtNumber names a type that holds all numbers of a string column, which is nil if it is new.
func (c *chooser) hintAtNumber(ctx context.Context, index int, name string, column *schema.Field) (string, error) {
	to, obstacle := c.columns[index].Type, ""
	if to.Kind == schema.String {
		seen, err := c.measure(ctx, []int{index}, true)
		if err != nil {
			return "", err
		}
		stored, err := c.storedDigits(column)
		if err != nil {
			return "", err
		}
		var holds bool
		seen[index].nonFinite = seen[index].nonFinite || stored.NonFinite
		if to, holds = seen[index].decimal(stored); !holds {
			obstacle = seen[index].obstacle()
		}
	}
	hint := "change its type with " + schema.RetypeFlags(name, to.String())
	if obstacle != "" {
		return "its numbers " + obstacle + ", which no decimal holds: use another column, or mend those values and " + hint, nil
	}
	if column != nil && column.ID != 0 {
		hint += ", or with: " + shell.Join("loader", "table", "alter", c.env.Table, "--retype", name+"="+to.String())
	}
	return hint, nil
}
