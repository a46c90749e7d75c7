package load

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/source"
)

// expect shows a source.Follower its table, on which its plan depends.
func (r *run) expect(found engine.TableState) (err error) {
	follower, follows := r.source.(source.Follower)
	if !follows {
		return nil
	}
	to := r.rules.destination()
	to.Declared, to.Keys, to.OrderBy, to.Updated = r.options.Schema, r.options.RecordKeys, r.options.OrderBy, r.options.UpdateColumns
	to.NativeTypes, to.NullsDropped, to.Scan = r.client.Capabilities().NativeTypes, r.options.Missing == "" || r.options.Missing == "null", r.scanColumn
	var columns schema.Schema
	if found.Table != nil {
		columns, to.CreatedKey = found.Table.Schema, found.Table.CreatedKey
	}
	to.Request, err = r.rules.request(columns, r.options.Evolve, false)
	follower.Expect(to)
	r.plan = nil
	return err
}

// planSlot plans the source of a single slot. A source.Follower learns which columns and rows are wanted, but has no table to follow.
func (r reader) planSlot(ctx context.Context, request source.Request) (source.Plan, error) {
	if follower, follows := r.source.(source.Follower); follows {
		to := r.rules.destination()
		to.Choice = request.Choice
		follower.Expect(to)
	}
	return r.source.Plan(ctx, nil)
}

// destination has what the options that shape rows mean to a source.Follower.
func (r *columnRules) destination() source.Destination {
	key, _ := r.hashKey() // openReader has passed it
	to := source.Destination{Marker: r.marker, Hash: key.hash}
	if r.filters {
		to.Where = r.conditions[0]
	}
	if r.choice != nil {
		// The rules take the columns' new names later.
		to.Sieve = func(columns schema.Schema) (source.Sieve, error) { return r.sieve(columns) }
	}
	return to
}

// sieve judges rows as a projection will.
func (r columnRules) sieve(columns schema.Schema) (sieve source.Sieve, err error) {
	if columns, err = r.withAdded(columns, true); err != nil {
		return sieve, err
	}
	p := projection{rules: r, marker: -1}
	if p.tests, err = r.bindTests(columns); err != nil {
		return sieve, err
	}
	if p.constants, err = r.constants(columns, time.Now()); err != nil {
		return sieve, err
	}
	// project reports what is wrong with the marker.
	if at, _ := r.naming.Matcher(columns).Find(r.marker); r.marker != "" && at >= 0 {
		if p.deleting, _ = r.markerTest(columns[at].Type); p.deleting != nil {
			p.marker = at
		}
	}
	if sieve = (source.Sieve{Where: p.tests.where, Fates: p.fates}); sieve.Where != nil {
		sieve.Tests = append(sieve.Tests, sieve.Where)
	}
	for _, c := range p.tests.checks {
		sieve.Tests = append(sieve.Tests, c.Test)
	}
	return sieve, nil
}

// fates takes the rows of a batch that apply will refuse for stored ones, so that it gets them.
func (p projection) fates(in *rows.Batch) []source.Fate {
	fates := make([]source.Fate, in.Len)
	batch, err := p.withConstants(in)
	if err != nil || p.markDeletes(batch) != nil {
		return fates
	}
	keep, err := p.tests.apply(batch)
	if err != nil {
		return fates
	}
	for _, bad := range batch.Bad {
		fates[bad.Row] = source.Diverted
	}
	for row := range fates {
		if keep != nil && !keep[row] {
			fates[row] = source.Filtered
		} else if batch.Mark(row) != rows.Put {
			fates[row] = source.Diverted
		}
	}
	return fates
}

func (r *run) scanColumn(ctx context.Context, id int, emit func(*rows.Column) error) error {
	return r.client.Scan(ctx, r.options.Table, rows.Selection{Columns: []int{id}}, func(schema.Schema) error { return nil },
		func(batch *rows.Batch) error { return emit(batch.Columns[0]) })
}

// followedRequest is request, after the table's columns have taken a source.Follower's changes of name and type. So do the
// options that name them.
func (r *run) followedRequest(ctx context.Context, found engine.TableState, options *engine.StreamOptions) (source.Request, error) {
	follower, follows := r.source.(source.Follower)
	if !follows {
		return r.request(ctx, found)
	}
	followed := follower.Followed()
	options.Supplier, options.Dropped, options.Seen = followed.Address, followed.Dropped, followed.Seen
	r.leftOut = followed.LeftOut
	r.rules.hashed = commit.Union(r.rules.hashed, followed.Hashed)
	r.useNames(options, followed.Current)
	if found.Table != nil {
		table := *found.Table
		table.Schema, found.Table = followed.Columns, &table
	}
	request, err := r.request(ctx, found)
	if err == nil {
		request.Known, err = follower.ChooseTypes(ctx, request)
	}
	return request, err
}

// useNames lets options go on naming a column as it was called before.
func (r *run) useNames(options *engine.StreamOptions, current func(string) string) {
	all := func(names []string) (now []string) {
		for _, name := range names {
			now = append(now, current(name))
		}
		return now
	}
	options.RecordKeys, options.UpdateColumns, options.OrderBy = all(options.RecordKeys), all(options.UpdateColumns), current(options.OrderBy)
	// A transform's name keeps its parenthesis, and so is no column's.
	options.PartitionBy = regexp.MustCompile(`[\pL\pN_]+(\s*\()?`).ReplaceAllStringFunc(options.PartitionBy, func(word string) string {
		if strings.HasSuffix(word, "(") {
			return word
		}
		return current(word)
	})
	r.rules.rename(current)
	r.rules.types, r.rules.epochs, r.rules.marker = renamed(r.rules.types, current), renamed(r.rules.epochs, current), current(r.rules.marker)
}

func renamed[T any](byName map[string]T, current func(string) string) map[string]T {
	now := make(map[string]T, len(byName))
	for name, value := range byName {
		now[current(name)] = value
	}
	return now
}
