package load

import (
	"context"
	"regexp"
	"strings"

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
	to := source.Destination{
		Declared: r.options.Schema, Keys: r.options.RecordKeys, OrderBy: r.options.OrderBy, NativeTypes: r.client.Capabilities().NativeTypes,
		NullsDropped: r.options.Missing == "" || r.options.Missing == "null",
		Scan:         r.scanColumn, Updated: r.options.UpdateColumns, Marker: r.rules.marker,
	}
	var columns schema.Schema
	if found.Table != nil {
		columns, to.CreatedKey = found.Table.Schema, found.Table.CreatedKey
	}
	to.Request, err = r.rules.request(columns, r.options.Evolve, false)
	follower.Expect(to)
	r.plan = nil
	return err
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
	options.Supplier, options.Dropped = followed.Address, followed.Dropped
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
