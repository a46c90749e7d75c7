package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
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
	// pinned is behind, and held there by this load's options.
	pinned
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
	c := chooser{Source: s, request: request, known: request.Known.Clone(), isEmpty: sync.OnceValues(func() (bool, error) { return s.isEmpty(ctx) })}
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

var errHasRows = errors.New("the table has rows")

// isEmpty reads one column of the table, up to its first row.
func (s *Source) isEmpty(ctx context.Context) (bool, error) {
	err := s.to.Scan(ctx, s.to.Known[0].ID, func(values *rows.Column) error {
		if values.Len == 0 {
			return nil
		}
		return errHasRows
	})
	if errors.Is(err, errHasRows) {
		return false, nil
	}
	return true, err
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
	case column.Type.String() != c.table[c.positions[index]].Type.String():
		return chosen, nil
	case isGiven && given.String() == column.Type.String():
		// The option was meant for the source's old type, and may not turn its new text 007 into 7.
		if changed && old.As != now.As && now.family() == textFamily && leaf.Type.Kind != schema.String {
			return pinned, nil
		}
		return chosen, nil
	case isGiven && c.to.Grow && (changed || given.String() == own.String() || c.isNumber(index) && isText(leaf)):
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
	case wasChosen && c.takesAll(column, index):
		return settled, nil
	case c.to.Grow:
		return c.followSource(index, column)
	// Only the target could tell which values its old native type takes, and it would call the others bad rows.
	case !castExists(own, column.Type), column.Native != "":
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
		switch empty, err := c.isEmpty(); {
		case err != nil, empty && (castExists(own, column.Type) || holds(column.Type, own)):
			return settled, err
		case empty:
			hint := "give it the source's type with " + schema.RetypeFlags(column.Name, own.String())
			return settled, c.errBehind(index, column, "").WithHint("%s", hint+orKeep(own, column))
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
