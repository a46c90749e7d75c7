package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
)

const hintLoadAgain = "load the input again, for the table as it is now"

// bind follows a column that the stream began with by its number, and finds any other by its name.
func (l *layout) bind(ctx context.Context, tx pgx.Tx, spec *commit.Spec, field schema.Field) (err error) {
	b := &binding{field: field}
	began := func(id int) bool { return !spec.Create && spec.Table.Schema.IndexOfID(id) >= 0 }
	// A column that the stream began with may be about to give up its name.
	at := slices.IndexFunc(l.table.columns, func(c pgcopy.Column) bool { return c.Name == field.Name && !began(c.Number) })
	switch {
	case began(field.ID):
		b.began = &spec.Table.Schema[spec.Table.Schema.IndexOfID(field.ID)]
		err = l.follow(ctx, tx, b, spec.ReplacesTable())
	case at < 0 && spec.Create && !l.missing, at >= 0 && l.table.columns[at].Generated:
		err = l.errGone(field.Name)
	case at < 0:
		b.column.Name, b.added = field.Name, true
		b.column.Type, err = typeOf(ctx, tx, field)
	default:
		b.column, b.found = l.table.columns[at], l.table.columns[at]
	}
	if err != nil {
		return err
	}
	if !new(pgcopy.Encoder).Add(field.Type, b.wire()) {
		return l.errOtherType(b)
	}
	// Where the database lacks the type that the field names, the column has the usual one.
	if !b.added && !b.retyped() && !readsAlike(field, b.column) {
		if wanted, err := typeOf(ctx, tx, field); err != nil {
			return err
		} else if wanted.Declared != b.column.Type.Declared {
			return l.errOtherType(b)
		}
	}
	l.bindings = append(l.bindings, b)
	return nil
}

// follow gives a column the name and the type that the stream has changed. Others may have changed either meanwhile.
func (l *layout) follow(ctx context.Context, tx pgx.Tx, b *binding, replaced bool) error {
	columns, was := l.table.columns, *b.began
	at := slices.IndexFunc(columns, func(c pgcopy.Column) bool { return c.Number == was.ID && !c.Generated })
	if at < 0 {
		return l.errGone(was.Name)
	}
	b.column, b.found = columns[at], columns[at]
	switch name := b.found.Name; {
	case name == was.Name:
		b.column.Name = b.field.Name
	case name == b.field.Name:
	case was.Name != b.field.Name, slices.ContainsFunc(columns, func(c pgcopy.Column) bool { return c.Name == was.Name }):
		return l.errGone(was.Name)
	}
	if sameType(was, b.field) {
		return nil
	}
	wanted, err := typeOf(ctx, tx, b.field)
	current := b.found.Type
	switch {
	case err != nil, wanted.Declared == current.Declared, wanted.Declared == current.Under:
		return err
	case current.Under != "" && widens(was.Type, b.field.Type):
		// A plain type would lose the domain's constraints. Each value must then fit it.
	case current.Under != "":
		return fault.New(fault.SchemaMismatch, "it has the domain %s, whose rules it would lose as %s", current.Declared, wanted.Declared).
			At(l.table.place(b.found.Name)).WithHint("if it may, run in SQL: ALTER TABLE %s ALTER %s TYPE %s; then try again",
			l.table.name.sql(), quote(b.found.Name), current.Under)
	case replaced, sameType(was, b.found.Field()), widens(current.Schema(), b.field.Type):
		b.column.Type = wanted
		if !current.Scalar().Collatable() || !wanted.Scalar().Collatable() {
			b.column.Collation = ""
		}
	case !widens(b.field.Type, current.Schema()):
		return l.errOtherType(b)
	}
	return nil
}

func widens(from, to schema.Type) bool {
	if from.Kind == schema.List && to.Kind == schema.List {
		from, to = from.Fields[0].Type, to.Fields[0].Type
	}
	return from.WidensTo(to)
}

func (l *layout) errGone(column string) error {
	return fault.New(fault.SchemaMismatch, "table %s no longer has the column %q that the stream began with", l.table.name, column).WithHint(hintLoadAgain)
}

func (l *layout) errOtherType(b *binding) error {
	return fault.New(fault.SchemaMismatch, "column %q of table %s is %s, but its rows were staged as %s", b.column.Name, l.table.name, b.column.Type.Declared, typeName(b.field)).
		WithHint(hintLoadAgain)
}

// evolves reports whether the commit changes the columns of a table that exists.
func (l *layout) evolves() bool {
	return !l.missing && slices.ContainsFunc(l.bindings, func(b *binding) bool { return b.added || b.renamed() || b.retyped() })
}

// renameAndAdd renames in two steps, so that columns can swap their names.
func (l *layout) renameAndAdd(ctx context.Context, tx pgx.Tx) error {
	alter := "ALTER TABLE " + l.table.name.sql()
	var away, back, added string
	for _, b := range l.bindings {
		if b.added {
			added += alter + " ADD COLUMN " + defineColumn(b.field, b.column.Type) + ";" + commentOn(l.table.name, b.field)
		} else if b.renamed() {
			interim := quote(fmt.Sprint("lakeload renames ", b.found.Number))
			away += alter + " RENAME " + quote(b.found.Name) + " TO " + interim + ";"
			back += alter + " RENAME " + interim + " TO " + b.name() + ";"
		}
	}
	// The lock was weaker if the plan saw nothing to change.
	_, err := tx.Exec(ctx, "LOCK TABLE "+l.table.name.sql()+";"+away+back+added)
	return err
}

// record stores the origins of a table that has evolved, if it had to, and returns what that did to its columns.
func (l *layout) record(ctx context.Context, tx pgx.Tx, created bool) (changes []schema.Change, err error) {
	columns := l.table.columns
	if l.evolves() || l.dropped {
		if columns, err = pgcopy.Columns(ctx, tx, l.table.oid); err != nil {
			return nil, err
		}
		changes = diff(fieldsOf(l.table.columns), fieldsOf(columns))
	}
	return changes, l.storeOrigins(ctx, tx, columns, created)
}

// diff is schema.Diff in PostgreSQL's own names for the types that have one, which also show a longer varchar.
func diff(before, after schema.Schema) []schema.Change {
	changes := schema.Diff(before, after)
	for i, change := range changes {
		if at := after.Index(change.Column); at >= 0 && change.Kind == schema.Added {
			changes[i].To = typeName(after[at])
		} else if at >= 0 && change.Kind == schema.Retyped && change.From != "required" {
			changes[i].From, changes[i].To = typeName(before[before.IndexOfID(after[at].ID)]), typeName(after[at])
		}
	}
	for _, field := range after {
		if at := before.IndexOfID(field.ID); at >= 0 && before[at].Type.Equal(field.Type) && before[at].Native != field.Native {
			changes = append(changes, schema.Change{Kind: schema.Retyped, Column: field.Name, From: typeName(before[at]), To: typeName(field)})
		}
	}
	return changes
}
