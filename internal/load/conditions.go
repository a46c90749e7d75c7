package load

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/condition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// tests are the conditions of a load, bound to the columns that it reads.
type tests struct {
	// width counts those columns, and after them the ones that the conditions name and nothing has.
	width  int
	where  *condition.Test
	checks []check
	// needs has the columns that --where reads.
	needs []need
	// storesDeletes says that a delete's values go into the table. Otherwise no check may cost it.
	storesDeletes bool
}

type check struct {
	*condition.Test
	reason string
}

type need struct {
	name     string
	position int
	// absent says that no part of the input has it. A nested one is then NULL in a column that is there.
	absent bool
}

func (r columnRules) bindTests(columns schema.Schema) (t tests, err error) {
	columns = slices.Clone(columns)
	for _, rule := range r.named {
		if field, _ := r.lookup(columns, rule.Text); rule.Use == schema.Tested && field == nil {
			columns = append(columns, schema.Field{Name: rule.Text})
		}
	}
	t.width = len(columns)
	how := condition.Binding{Zone: r.zone, Lookup: func(name string) (*schema.Field, error) {
		field, _, err := r.naming.Lookup(columns, r.current(name))
		return field, err
	}}
	for _, name := range r.hashed {
		field, _, _ := r.naming.Lookup(columns, name)
		how.AsText = append(how.AsText, field)
	}
	for i, c := range r.conditions {
		test, err := c.Bind(columns, how)
		switch {
		case err != nil:
			return t, r.about(i, err)
		case r.flagOf(i) == "check":
			t.checks = append(t.checks, check{test, "it fails the check: " + c.String()})
			continue
		}
		t.where = test
		for _, name := range c.Columns() {
			if r.hasNullParent(name) {
				continue
			}
			_, path := r.lookup(columns, name)
			at := slices.IndexFunc(columns, func(f schema.Field) bool { return f.Name == path || strings.HasPrefix(path, f.Name+".") })
			t.needs = append(t.needs, need{name, at, slices.Contains(r.unmatched(), schema.Rule{Use: schema.Tested, Text: name})})
		}
	}
	return t, nil
}

// hasNullParent reports whether a path leads into a field that has had no fields, so that nothing is missing from it.
func (r columnRules) hasNullParent(path string) bool {
	for at, sign := range path {
		if saw, fields, _ := r.choice.Saw(path[:at]); (sign == '.' || sign == '_' && r.flatten) && saw && !fields {
			return true
		}
	}
	return false
}

// apply adds the rows that fail a check to the bad ones, and returns which rows --where keeps, or nil for all.
func (t tests) apply(batch *rows.Batch) (keep []bool, err error) {
	if t.where != nil {
		truths := t.where.Eval(batch)
		keep = make([]bool, batch.Len)
		for row, truth := range truths {
			keep[row] = truth == condition.True
		}
		// A delete need not have more than its key.
		for row, mark := range batch.Marks {
			keep[row] = keep[row] || mark != rows.Put && truths[row] == condition.Null
		}
		if err := cmp.Or(t.where.Verify(batch), t.checkDecided(batch, truths)); err != nil {
			return nil, err
		}
	}
	batch.Bad = slices.Clip(batch.Bad)
	for _, c := range t.checks {
		if err := c.Verify(batch); err != nil {
			return nil, err
		}
		for row, truth := range c.Eval(batch) {
			// The writer gives the first reason of a row that has several.
			if truth == condition.False && (keep == nil || keep[row]) && (t.storesDeletes || batch.Mark(row) == rows.Put) {
				batch.Bad = append(batch.Bad, rows.BadRow{Row: row, Reason: c.reason})
			}
		}
	}
	return keep, nil
}

// checkDecided stops a load that would drop a row only because its input lacks a column, which may have been renamed.
func (t tests) checkDecided(batch *rows.Batch, truths []condition.Truth) error {
	at := slices.IndexFunc(t.needs, func(n need) bool { return n.absent || batch.Columns[n.position] == nil })
	if at < 0 {
		return nil
	}
	bad := make([]bool, batch.Len)
	for _, b := range batch.Bad {
		bad[b.Row] = true
	}
	for row, truth := range truths {
		if name := t.needs[at].name; truth == condition.Null && batch.Mark(row) == rows.Put && !bad[row] {
			err := fault.New(fault.SchemaMismatch, "--where tests column %q, which the input lacks", name).
				WithHint("if it was renamed, use --rename; to drop such rows, write the condition as: %s is not null and (…)", name)
			if batch.Origin != nil {
				err = err.At(batch.Origin.Place(row))
			}
			return err
		}
	}
	return nil
}
