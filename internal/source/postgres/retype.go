package postgres

import (
	"cmp"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// followSource gives a column the source's type, or for a numeric that names no digits a decimal that holds all values.
func (c *chooser) followSource(index int, column *schema.Field) (fit, error) {
	if !c.isFree(index) {
		return settled, c.retype(index, column, c.columns[index].Type, c.native(index))
	}
	seen, leaf := c.seen[index], leafOf(column)
	switch {
	case seen == nil:
		return growing, errUnseen
	case leaf.Origin.Guessed && leaf.Type.Kind == schema.Decimal && !seen.misfit:
		return growing, nil
	}
	stored, err := c.storedDigits(leaf)
	if err != nil {
		return growing, err
	}
	decimal, holds := seen.decimal(stored)
	switch text := c.columns[index].Type; {
	case !holds && column.Type.String() == text.String():
		return settled, nil
	case !holds:
		return growing, fault.New(fault.SchemaMismatch, "column %q is %s, but its numbers %s", column.Name, column.Type, seen.obstacle()).At(c.place()).
			WithHint("keep them as text with %s", schema.RetypeFlags(column.Name, text.String()))
	}
	err = c.retype(index, column, withLeaf(c.columns[index].Type, decimal), "")
	if leaf = leafOf(column); leaf.Type.Kind == schema.Decimal {
		leaf.Origin.Guessed = true
	}
	return growing, err
}

// retype changes a column's type if the table's values convert exactly. The commit checks that again.
func (c *chooser) retype(index int, column *schema.Field, to schema.Type, native string) error {
	if column.Type.Kind == schema.List && to.Kind == schema.List {
		to = withLeaf(column.Type, to.Fields[0].Type)
	}
	var misfits []int
	var err error
	if !holds(to, column.Type) {
		misfits, err = c.request.Table.Misfits([]schema.Field{{ID: column.ID, Type: to}})
	}
	// A smallint is an int to Misfits. It surely holds four digits.
	var stored schema.Digits
	if err == nil && native == "smallint" && c.takesAll(column, index) {
		stored, err = c.storedDigits(column)
	}
	switch {
	case err != nil:
		return err
	case stored.Whole > 4:
		c.env.Note("column " + column.Name + " stays " + cmp.Or(column.Native, column.Type.String()) + ", since the table has values of five digits or more")
	case len(misfits) == 0:
		column.Declare(to)
		column.Native, column.NativeBase = native, ""
		leafOf(column).Declare(leafType(to))
	case !c.takesAll(column, index) || leafType(column.Type).Kind == schema.String && !isNumeric(column):
		return c.errStoredValues(index, column, to)
	default:
		c.env.Note("column " + column.Name + " stays " + cmp.Or(column.Native, column.Type.String()) + ", since the table has values that are no " + to.String())
	}
	return nil
}

// takesAll reports whether a table's column holds any value of the source's.
func (c *chooser) takesAll(column *schema.Field, index int) bool {
	own := c.columns[index].Type
	if isNumeric(column) {
		return c.isNumber(index) && !own.Kind.Nested()
	}
	return holds(column.Type, own)
}

func (c *chooser) errStoredValues(index int, column *schema.Field, to schema.Type) error {
	hint := startAgainEvolving
	switch {
	case c.isAmong(c.to.Keys, index), c.isAmong([]string{c.to.OrderBy}, index):
		// Old and new values would be compared.
	case isZoned(c.columns[index].Type, column.Type):
		hint = "keep the table's type, on the clock of the session's time zone, with --type " + shell.Join(column.Name+"="+column.Type.String()) + "; or " + hint
	default:
		hint = "keep old and new values as text with " + schema.RetypeFlags(column.Name, "string") + "; or " + hint
	}
	return fault.New(fault.SchemaMismatch, "column %q is %s in the source, and the table's %s values do not all convert exactly to %s",
		column.Name, c.identities[index].Type, cmp.Or(column.Native, column.Type.String()), to).At(c.place()).WithHint("%s", hint)
}

// errBehind is for a column that cannot take the source's values without --evolve. reason may name one.
func (s *Source) errBehind(index int, column *schema.Field, reason string) *fault.Error {
	if reason != "" {
		reason = ": " + reason
	}
	return fault.New(fault.SchemaMismatch, "column %q is %s in the source, but %s in the table%s", column.Name, s.identities[index].Type, cmp.Or(column.Native, column.Type.String()), reason).
		At(s.place()).WithHint("let the table follow with --evolve%s", orKeep(s.columns[index].Type, column))
}

// orKeep offers to keep a column's type, if that takes all of the source's values.
func orKeep(own schema.Type, column *schema.Field) string {
	if (column.Type.Kind != schema.String || column.Native != "") && !isZoned(own, column.Type) {
		return ""
	}
	return ", or keep its type with --type " + shell.Join(column.Name+"="+column.Type.String())
}
