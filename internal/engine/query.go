package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/condition"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

// query applies --select and --where to a scan.
type query struct {
	selects []string
	where   *condition.Condition

	// test and chosen have positions among the table's columns, and read has those of the columns that the scan gives.
	test   *condition.Test
	chosen []schema.Chosen
	read   []int

	whole  rows.Batch
	keep   []bool
	filter rows.Filter
}

// Query is Scan with the options of a scan. No batch is empty.
func (c *Client) Query(ctx context.Context, table string, given option.Set, start func(schema.Schema) error, emit func(*rows.Batch) error) (err error) {
	q := query{selects: given.List("select")}
	part := rows.Selection{SnapshotID: given.Text("snapshot"), Narrow: q.narrow}
	if given.Has("where") {
		if q.where, err = condition.Parse(given.Text("where")); err != nil {
			return fault.From(err).About("where")
		}
		part.Skip = func(file *datafile.Live) bool { return q.test.Excludes(file) }
	}
	return c.Scan(ctx, table, part, func(schema.Schema) error { return start(schema.FieldsOf(q.chosen)) }, func(batch *rows.Batch) error {
		batch, err := q.apply(batch)
		if err != nil || batch.Len == 0 {
			return err
		}
		return emit(batch)
	})
}

func (q *query) narrow(columns schema.Schema) (read schema.Schema, err error) {
	if err := q.choose(columns); err != nil {
		return nil, err
	}
	wanted := map[int]schema.Field{}
	if q.where != nil {
		if q.test, err = q.where.Bind(columns, condition.Binding{Stored: true}); err != nil {
			return nil, fault.From(err).About("where")
		}
		for _, position := range q.test.Reads() {
			wanted[position] = columns[position]
		}
	}
	for i, c := range q.chosen {
		// Unless the condition needs the column whole, the reader leaves out the other fields.
		if _, tested := wanted[c.From[0]]; !tested {
			wanted[c.From[0]], q.chosen[i].Parts = c.Field, nil
		}
	}
	for position := range columns {
		if field, found := wanted[position]; found {
			read, q.read = append(read, field), append(q.read, position)
		}
	}
	q.whole.Columns = make([]*rows.Column, len(columns))
	return read, nil
}

// choose puts the columns in the order in which they are named, and those of one pattern in the table's.
func (q *query) choose(columns schema.Schema) error {
	var rules []schema.Rule
	rank := map[int]int{}
	for i, text := range q.selects {
		rules = append(rules, schema.Rule{Use: schema.Selected, Text: text})
		own := schema.NewChoice(rules[i:], false, nil).Choose(columns)
		if len(own) == 0 {
			return fault.New(fault.SchemaMismatch, "--select %q matches no column", text).
				WithHint("the columns are %.400s", strings.Join(columns.Names(), ", "))
		}
		for _, c := range own {
			if _, named := rank[c.From[0]]; !named {
				rank[c.From[0]] = i
			}
		}
	}
	q.chosen = schema.NewChoice(rules, false, nil).Choose(columns)
	slices.SortStableFunc(q.chosen, func(a, b schema.Chosen) int { return rank[a.From[0]] - rank[b.From[0]] })
	return nil
}

func (q *query) apply(batch *rows.Batch) (*rows.Batch, error) {
	q.whole.Len = batch.Len
	for i, position := range q.read {
		q.whole.Columns[position] = batch.Columns[i]
	}
	chosen := &rows.Batch{Len: batch.Len, Columns: rows.Choose(q.whole.Columns, q.chosen)}
	if q.test == nil {
		return chosen, nil
	}
	if err := q.test.Verify(&q.whole); err != nil {
		return nil, fault.From(err).About("where")
	}
	q.keep = q.keep[:0]
	for _, truth := range q.test.Eval(&q.whole) {
		q.keep = append(q.keep, truth == condition.True)
	}
	return q.filter.Keep(chosen, q.keep), nil
}
