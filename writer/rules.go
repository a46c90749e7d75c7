package writer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// scope says what a batch's set of columns is true of, and so what is at fault when a needed one is missing.
type scope int

const (
	wholeInput scope = iota
	oneRow
)

// role is what a stream needs of a column.
type role int

const (
	// stored columns hold what a put gives them.
	stored role = iota
	recordKey
	orderValue
	// spare columns may be missing or NULL here: the commit does not use them, or only in rows that it inserts.
	spare
)

type columnRule struct {
	schema.Field
	role role
	// kept and nulled say that a put may lack the column; see commit.Spec. nullKey says that NULL would match as its key.
	kept, nulled, nullKey bool
	// upsert says that the stream is one.
	upsert bool
	// constant repeats the value that the partition filter fixes, if it does.
	constant *rows.Column
	// hasRequiredParts says that a value, if there is one, must be looked into.
	hasRequiredParts bool
	noted            bool
}

// rules decide which rows a stream takes.
type rules struct {
	spec    *commit.Spec
	note    func(string)
	columns []columnRule
	// terms has a checker for each term of the filter, since a delete may be exempt from one and not another.
	terms   []*partition.Checker
	checked rows.Batch
}

func newRules(spec *commit.Spec, note func(string)) (*rules, error) {
	r := &rules{spec: spec, note: note}
	for _, field := range spec.Schema {
		rule := newColumnRule(spec, field)
		if value, fixed := spec.Filter.Constant(field.ID); fixed {
			rule.constant = rows.NewColumn(field.Type)
			if err := rule.constant.AppendSingle(value); err != nil {
				return nil, fmt.Errorf("the partition value of column %q: %w", field.Name, err)
			}
		}
		r.columns = append(r.columns, rule)
	}
	for i := range spec.Filter {
		checker, err := partition.NewChecker(spec.Filter[i:i+1], spec.Schema)
		if err != nil {
			return nil, err
		}
		r.terms = append(r.terms, checker)
	}
	return r, nil
}

func newColumnRule(spec *commit.Spec, field schema.Field) columnRule {
	return columnRule{
		Field: field, role: roleOf(spec, field.ID), hasRequiredParts: hasRequiredParts(field.Type),
		kept: slices.Contains(spec.Kept, field.ID), nulled: slices.Contains(spec.Nulled, field.ID),
		nullKey: spec.NullKeys && slices.Contains(spec.Keys, field.ID), upsert: spec.Upserts(),
	}
}

func roleOf(spec *commit.Spec, id int) role {
	switch {
	case slices.Contains(spec.Keys, id):
		return recordKey
	case id == spec.OrderBy && id != 0:
		return orderValue
	case id == spec.SoftDelete && id != 0, len(spec.UpdateColumns) > 0 && !slices.Contains(spec.UpdateColumns, id):
		return spare
	default:
		return stored
	}
}

// needs reports whether a row with this mark must give the column.
func (c *columnRule) needs(mark rows.Mark) bool {
	switch c.role {
	case recordKey:
		return true
	case orderValue:
		return mark != rows.Tombstone
	case stored:
		return mark == rows.Put
	default:
		return false
	}
}

// check returns the batch with fixed columns filled in and each bad row listed once, in order.
// The result is valid until the next call.
func (r *rules) check(in *rows.Batch, scope scope) (*rows.Batch, error) {
	if len(in.Columns) != len(r.columns) {
		return nil, fault.New(fault.Internal, "a batch has %d columns, but its stream has %d", len(in.Columns), len(r.columns))
	}
	batch := &r.checked
	columns, bad := append(batch.Columns[:0], in.Columns...), append(batch.Bad[:0], in.Bad...)
	*batch = *in
	batch.Columns, batch.Bad = columns, bad
	if !r.spec.Upserts() {
		rejectDeletes(batch, r.spec)
	}
	sortBad(batch)
	if err := r.checkMissing(batch, scope); err != nil {
		return nil, err
	}
	for i := range r.columns {
		if batch.Columns[i] != nil {
			r.columns[i].checkValues(batch, i)
		}
	}
	r.checkFilter(batch)
	sortBad(batch)
	return batch, nil
}

// sortBad keeps the first reason that was found for each row.
func sortBad(batch *rows.Batch) {
	slices.SortStableFunc(batch.Bad, func(a, b rows.BadRow) int { return cmp.Compare(a.Row, b.Row) })
	batch.Bad = slices.CompactFunc(batch.Bad, func(a, b rows.BadRow) bool { return a.Row == b.Row })
}

// rejectDeletes lets tombstones into a keyed OVERWRITE, where they take back the rows before them. They name no
// partition, so a dynamic one could not tell which to replace.
func rejectDeletes(batch *rows.Batch, spec *commit.Spec) {
	for row, mark := range batch.Marks {
		if mark == rows.Delete || mark == rows.Tombstone && (len(spec.Keys) == 0 || spec.Dynamic) {
			batch.Bad = append(batch.Bad, rows.BadRow{
				Row: row, Reason: fmt.Sprintf("the row is a delete, which an %s cannot apply", spec.Operation), Hint: "use --mode upsert with --key",
			})
		}
	}
}

// placeOf names the place of a row, if the batch knows it.
func placeOf(batch *rows.Batch, row int) string {
	if batch.Origin == nil {
		return ""
	}
	return batch.Origin.Place(row)
}
