package load

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// unrelatedInput refuses input that shares no column with the table, such as the error that an API sent in place of its
// data. It waits for a row, since input without one may well have no columns.
type unrelatedInput struct {
	// refusal is nil if a column is shared.
	refusal error
	// anyWillDo is set for a mirror, whose source is known to be the table's.
	anyWillDo bool
}

// watch returns the request with a hook that judges the input's columns.
func (u *unrelatedInput) watch(request source.Request) source.Request {
	known, whole, earlier := request.Known, request.Whole, request.Merged
	request.Merged = func(inputs []schema.Input, merged schema.Merged) {
		if earlier != nil {
			earlier(inputs, merged)
		}
		var own []int
		for i, input := range inputs {
			if !input.Derived && !input.Meta {
				own = append(own, merged.Positions[i]...)
			}
		}
		switch {
		case u.anyWillDo || len(known) == 0 || len(own) > 0 && slices.Min(own) < len(known):
			u.refusal = nil
		case !whole:
			u.refusal = source.ErrGuessWrong
		case len(own) == 0:
			u.refusal = fault.New(fault.SchemaMismatch, "no column matches: the input's rows have none of the table's columns").
				WithHint("check that it is the right input; to load rows without values, give one of them a column, such as %q, with null", known[0].Name)
		default:
			first := merged.Columns[own[0]]
			u.refusal = fault.New(fault.SchemaMismatch, "no column matches: the input has none of the table's columns, but others such as %q", first.Name).
				WithHint("check that it is the right input; if so, map a column with --rename OLD=NEW, or declare a new one with --schema %s",
					shell.Join(schema.Schema{{Name: first.Name, Type: first.Type}}.String()))
		}
	}
	return request
}

// check lets tombstones pass, which have only a key, and bad rows, whose own reasons say more.
func (u *unrelatedInput) check(batch *rows.Batch) error {
	if u.refusal == nil {
		return nil
	}
	bad := make([]bool, batch.Len)
	for _, row := range batch.Bad {
		bad[row.Row] = true
	}
	for row := range batch.Len {
		if bad[row] || batch.Marks != nil && batch.Marks[row] == rows.Tombstone {
			continue
		}
		if refusal, final := u.refusal.(*fault.Error); final && batch.Origin != nil { //nolint:errorlint // never wrapped
			return refusal.At(batch.Origin.Place(row))
		}
		return u.refusal
	}
	return nil
}
