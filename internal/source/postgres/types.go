package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// fit is how the type of a table's column stands to that of the source's.
type fit int

const (
	// settled is the source's type, or one that was chosen for it. A value that does not convert is a bad row.
	settled fit = iota
	// chosen is settled by this load's options.
	chosen
	// growing is a decimal for a numeric that names no digits. A value that does not fit makes it grow.
	growing
	// behind has not followed a change of the source's type. A value that does not convert exactly stops the load.
	behind
	// unsettled differs for reasons unknown. With --evolve it follows once a value does not convert exactly.
	unsettled
)

// choice is the type for one of the source's columns.
type choice struct {
	wanted schema.Type
	fit    fit
	// isNew says that no known column takes it. record is that of the table's column, or nil.
	isNew  bool
	record *record
	// position is that in the resolved columns, which Bind sets.
	position int
}

// chooser decides the types of one load.
type chooser struct {
	*Source
	request source.Request
	// known is the request's, with the changes so far.
	known   schema.Schema
	isEmpty func() (bool, error)
	// seen has what is known of the values of each of the source's columns. asked lists those about which more is needed.
	seen  map[int]*values
	asked []int
}

// errUnseen says that a column's values must be looked at first.
var errUnseen = errors.New("the column's values are not known")

// ChooseTypes implements source.Follower. The columns whose values have a say are read together, and then chosen again.
func (s *Source) ChooseTypes(ctx context.Context, request source.Request) (schema.Schema, error) {
	c := chooser{Source: s, request: request, known: request.Known.Clone(), isEmpty: sync.OnceValues(func() (bool, error) { return s.to.Empty(ctx) })}
	s.choices, s.measured = make([]choice, len(s.columns)), request.Whole
	for index := range s.columns {
		if err := c.choose(index); errors.Is(err, errUnseen) {
			c.asked = append(c.asked, index)
		} else if err != nil {
			return nil, err
		}
	}
	var err error
	if c.seen, err = s.measure(ctx, c.asked, request.Whole); err != nil {
		return nil, err
	}
	for _, index := range c.asked {
		if err := c.choose(index); err != nil {
			return nil, err
		}
	}
	return c.known, c.checkCompared(ctx)
}

// column returns the known column that takes one of the source's, or nil. Those of --schema follow the table's.
func (c *chooser) column(index int) *schema.Field {
	at := c.positions[index]
	if at < 0 {
		at, _ = c.request.Naming.Matcher(c.known[len(c.table):]).Find(c.columns[index].Name)
		if at < 0 {
			return nil
		}
		at += len(c.table)
	}
	return &c.known[at]
}

// given returns the type that --type or --schema names for a column.
func (c *chooser) given(index int, name string) (schema.Type, bool) {
	for _, spelled := range []string{name, c.columns[index].Name} {
		if t, found := c.request.Types[spelled]; found {
			return t, true
		}
	}
	if at := c.to.Declared.Index(name); at >= 0 {
		return c.to.Declared[at].Type, true
	}
	return schema.Type{}, false
}

func (c *chooser) choose(index int) (err error) {
	column, choice := c.column(index), &c.choices[index]
	if choice.isNew = column == nil; choice.isNew {
		return c.chooseNew(index)
	}
	at := c.positions[index]
	if choice.wanted = column.Type; at < 0 {
		choice.fit = chosen
		return nil
	}
	choice.record = c.records[at]
	if leafOf(column).AwaitsType() {
		return c.chooseNew(index)
	}
	choice.fit, err = c.chooseKnown(index, column)
	if choice.wanted = column.Type; choice.fit == unsettled && column.WasGuessed() && !c.isFree(index) {
		choice.wanted = c.columns[index].Type // Merge lets a guess grow.
	}
	return err
}

func (c *chooser) chooseNew(index int) error {
	choice, name := &c.choices[index], c.request.Naming.NewName(c.columns[index].Name)
	choice.wanted = c.columns[index].Type
	if _, given := c.given(index, name); given && choice.isNew {
		choice.fit = chosen
		return nil
	}
	if !c.isFree(index) {
		return nil
	}
	seen := c.seen[index]
	if seen == nil {
		return errUnseen
	}
	if decimal, holds := seen.decimal(schema.Digits{}); holds {
		choice.wanted, choice.fit = withLeaf(choice.wanted, decimal), growing
	} else {
		c.env.Note("column " + name + " is a string, since its numbers " + seen.obstacle())
	}
	return nil
}

// chooseKnown may change the type of a column that the table has.
func (c *chooser) chooseKnown(index int, column *schema.Field) (fit, error) {
	old, own, now := c.choices[index].record, c.columns[index].Type, c.identities[index]
	changed := old != nil && old.Type != now.Type
	given, isGiven := c.given(index, column.Name)
	switch leaf := leafOf(column); {
	case column.Type.String() != c.table[c.positions[index]].Type.String(), isGiven && given.String() == column.Type.String() && (!changed || isText(column) || old.As != now.As || !c.to.NativeTypes):
		return chosen, nil
	case isGiven && c.to.Grow && given.String() != column.Type.String() && (changed || c.isNumber(index) && isText(leaf)):
		return chosen, c.retype(index, column, given, "")
	case c.isFree(index) && leaf.Origin.Guessed && leaf.Type.Kind == schema.Decimal && own.Kind.Nested() == column.Type.Kind.Nested():
		if !c.request.Whole {
			return growing, nil
		}
		return c.followSource(index, column)
	case changed:
		return c.chooseChanged(index, column)
	case old != nil && !old.Unsettled, column.Type.String() == own.String():
		return settled, nil
	}
	return c.chooseUnsettled(index, column)
}

// chooseChanged is for a column whose type the source has changed.
func (c *chooser) chooseChanged(index int, column *schema.Field) (fit, error) {
	old, own := c.choices[index].record, c.columns[index].Type
	wasChosen := !old.Unsettled && !leafOf(column).Origin.Guessed &&
		(column.Type.String() != old.As || c.to.NativeTypes && unqualified(nativeOf(column)) != unqualified(old.Type))
	switch {
	case column.Type.String() == own.String() && !c.isFree(index) && (!c.to.NativeTypes || unqualified(nativeOf(column)) == unqualified(c.identities[index].Type)):
		return settled, nil
	case wasChosen && holds(column.Type, own):
		return settled, nil
	case c.to.Grow:
		return c.followSource(index, column)
	case !castExists(own, column.Type):
		return behind, c.errBehind(index, column, "")
	default:
		return behind, nil
	}
}

// chooseUnsettled is for a column whose type differs from the source's, with no record of why: the user may have chosen it, or the
// source may have changed before records were kept.
func (c *chooser) chooseUnsettled(index int, column *schema.Field) (fit, error) {
	own := c.columns[index].Type
	if c.choices[index].record == nil && !column.WasGuessed() {
		// No load has made a table that has no row, so the user did.
		if empty, err := c.isEmpty(); err != nil || empty && (castExists(own, column.Type) || holds(column.Type, own)) {
			return settled, err
		}
	}
	switch wider := leafType(own).Kind != schema.String && holds(own, column.Type); {
	case column.WasGuessed() && !c.isFree(index):
		return unsettled, nil
	case !castExists(own, column.Type) && !c.to.Grow:
		return unsettled, c.errBehind(index, column, "")
	case !c.to.Grow:
		return unsettled, nil
	case wider || !castExists(own, column.Type):
		return c.followSource(index, column)
	case !c.request.Whole:
		return unsettled, nil
	case c.seen[index] == nil:
		return unsettled, errUnseen
	case c.seen[index].misfit:
		return c.followSource(index, column)
	default:
		return unsettled, nil
	}
}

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
	switch own := c.columns[index].Type; {
	case err != nil:
		return err
	case len(misfits) == 0:
		column.Declare(to)
		column.Native, column.NativeBase = native, ""
		leafOf(column).Declare(leafType(to))
	case leafType(column.Type).Kind == schema.String || !holds(column.Type, own):
		return c.errStoredValues(index, column, to)
	default:
		c.env.Note("column " + column.Name + " stays " + column.Type.String() + ", since the table has values that are no " + to.String())
	}
	return nil
}

func (c *chooser) errStoredValues(index int, column *schema.Field, to schema.Type) error {
	hint := "start again: run this load once with --mode overwrite --evolve, which replaces ALL the table's rows with this source's"
	own, isKey := c.columns[index].Type, c.isAmong(c.to.Keys, index)
	switch {
	case isZoned(own, column.Type):
		hint = "keep the table's type, on the clock of the session's time zone, with --type " + shell.Join(column.Name+"="+column.Type.String()) + "; or " + hint
	case !isKey && !c.isAmong([]string{c.to.OrderBy}, index):
		hint = "keep old and new values as text with " + schema.RetypeFlags(column.Name, "string") + "; or " + hint
	}
	return fault.New(fault.SchemaMismatch, "column %q is %s in the source, and the table's %s values do not all convert exactly to %s",
		column.Name, c.identities[index].Type, column.Type, to).At(c.place()).WithHint("%s", hint)
}

// errBehind is for a column that cannot take the source's values without --evolve. reason may name one.
func (s *Source) errBehind(index int, column *schema.Field, reason string) *fault.Error {
	if reason != "" {
		reason = ": " + reason
	}
	hint := "let the table follow with --evolve"
	if own := s.columns[index].Type; column.Type.Kind == schema.String || isZoned(own, column.Type) {
		hint += ", or keep its type with --type " + shell.Join(column.Name+"="+column.Type.String())
	}
	return fault.New(fault.SchemaMismatch, "column %q is %s in the source, but %s in the table%s", column.Name, s.identities[index].Type, column.Type, reason).
		At(s.place()).WithHint("%s", hint)
}

// isAmong reports whether an option's names include that of the table's column for one of the source's.
func (c *chooser) isAmong(names []string, index int) bool {
	field := schema.Field{Name: c.request.Naming.NewName(c.columns[index].Name)}
	if column := c.column(index); column != nil {
		field = *column
	}
	return slices.ContainsFunc(names, func(name string) bool {
		at, _ := loosely(schema.Schema{field}).Find(c.currentName(name))
		return at == 0
	})
}

// native returns the Native for a column that has the source's type.
func (s *Source) native(index int) string {
	if name := s.identities[index].Type; s.to.NativeTypes && name != pgcopy.TypeFor(s.columns[index].Type).Declared {
		return name
	}
	return ""
}

func nativeOf(column *schema.Field) string {
	return cmp.Or(column.NativeBase, column.Native, pgcopy.TypeFor(column.Type).Declared)
}

// unqualified drops a type's schema, which the target's search path may hide.
func unqualified(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// isText tells a string from a PostgreSQL column that only travels as one.
func isText(field *schema.Field) bool {
	native := nativeOf(field)
	return field.Type.Kind == schema.String && (native == "text" || strings.HasPrefix(native, "character"))
}

func castExists(from, to schema.Type) bool {
	_, err := convert.NewCast("", from, to, convert.Options{})
	return err == nil
}

func isZoned(a, b schema.Type) bool {
	from, to := leafType(a).Kind, leafType(b).Kind
	return a.Kind.Nested() == b.Kind.Nested() &&
		(from == schema.Timestamp && to == schema.Timestamptz || from == schema.Timestamptz && to == schema.Timestamp)
}

// holds reports whether every value of one type converts exactly to another.
func holds(to, from schema.Type) bool {
	if to.Kind == schema.List && from.Kind == schema.List {
		return holds(to.Fields[0].Type, from.Fields[0].Type)
	}
	whole := map[schema.Kind]int{schema.Int: 10, schema.Long: 19, schema.Decimal: from.Precision - from.Scale}
	switch digits, isExact := whole[from.Kind]; to.Kind {
	case schema.String:
		return from.Kind != schema.Binary && from.Kind != schema.Fixed
	case schema.Decimal:
		return isExact && to.Scale >= from.Scale && to.Precision-to.Scale >= digits
	default:
		return to.Equal(from) || from.WidensTo(to) || from.Kind == schema.Int && to.Kind == schema.Double || from.Kind == schema.Date && to.Kind == schema.Timestamp
	}
}

// leafOf returns a list's element, and any other field as it is.
func leafOf(field *schema.Field) *schema.Field {
	if field.Type.Kind == schema.List {
		return &field.Type.Fields[0]
	}
	return field
}

func leafType(t schema.Type) schema.Type { return leafOf(&schema.Field{Type: t}).Type }

func withLeaf(t, leaf schema.Type) schema.Type {
	changed := schema.Schema{{Type: t}}.Clone()
	leafOf(&changed[0]).Type = leaf
	return changed[0].Type
}
