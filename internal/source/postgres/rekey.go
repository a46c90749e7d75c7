package postgres

import (
	"context"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// checkKeyValues stops an upsert after a migration that has given its key other values, since the table would keep each row under
// the old key too. The catalog tells which columns may have changed, and only their values whether they have.
func (s *Source) checkKeyValues(ctx context.Context, request source.Request) error {
	stored := positionOf(s.from)
	if !s.env.Upsert || s.env.Overwrite {
		return nil
	}
	for _, index := range s.key {
		if s.positions[index] < 0 {
			if err := s.checkNewKey(ctx, index); err != nil {
				return err
			}
			continue
		}
		// A checkpoint that a user has set is trusted.
		if !s.mayBeRekeyed(index) || stored.Value != nil && stored.Cursor == "" {
			continue
		}
		column := s.resolved[s.choices[index].position]
		confirm := "add --type " + shell.Join(column.Name+"="+column.Type.String()) + " for one load"
		if s.cursor != nil && s.cursor.last != nil {
			confirm = "run: " + s.confirmCheckpoint()
		} else if _, confirmed := request.Types[column.Name]; confirmed {
			continue
		}
		sample, err := s.sampleKeys(ctx, index)
		if err != nil {
			return explain(ctx, err, s.place())
		}
		if differ, err := s.keysDiffer(ctx, sample, s.to.Known[s.positions[index]], column.Type); err != nil {
			return err
		} else if differ {
			return fault.New(fault.BadInput, "the source has changed or replaced the key %q, and its rows are not found in the table by their new values, so an upsert could double them",
				column.Name).At(s.place()).WithHint("%s; or, if no key has changed its value, %s", startAgainEvolving, confirm)
		}
	}
	return nil
}

// checkNewKey refuses a key that this load adds to a table with rows of this source, none of which it could match.
func (s *Source) checkNewKey(ctx context.Context, index int) error {
	if s.from == nil && !slices.ContainsFunc(s.records, func(r *record) bool { return r != nil }) {
		return nil
	}
	if empty, err := s.isEmpty(ctx); empty || err != nil {
		return err
	}
	return fault.New(fault.SchemaMismatch, "the key %q is a new column, which the table's rows lack, so an upsert would double them", s.columns[index].Name).
		At(s.place()).WithHint("%s; or first fill it with one load by the old --key, if that still identifies the rows", startAgainEvolving)
}

// mayBeRekeyed goes by the table's record if no checkpoint describes the columns.
func (s *Source) mayBeRekeyed(index int) bool {
	at, m := s.positions[index], s.migration
	if old := s.records[at]; len(m.before) == 0 && old != nil {
		m.before, m.positions = []identity{old.identity}, []int{index}
	}
	return m.rewritten(index)
}

// sampleKeys returns a column's values in the source's first rows, as text of the table's type. Each says whether its row lies
// within the checkpoint, so that the table should have it.
func (s *Source) sampleKeys(ctx context.Context, index int) (map[string]bool, error) {
	sample, loaded := map[string]bool{}, "false"
	if c := s.cursor; c != nil {
		loaded = "coalesce(" + c.column + " <= " + c.value(c.last) + ", false)"
	}
	decoder := pgcopy.NewDecoder(schema.Schema{s.columns[index], {Type: schema.Of(schema.Int)}}, func(batch *rows.Batch) error {
		keys, _ := s.casts[index](batch.Columns[0]) // What does not convert is NULL.
		for row, flag := range flagsOf(batch) {
			if !keys.IsNull(row) {
				key := string(scalar.AppendText(nil, keys, row))
				sample[key] = sample[key] || flag != 0
			}
		}
		return nil
	})
	err := s.snapshot.copyTo(ctx, decoder, "SELECT "+s.selected[index]+", "+loaded+"::int"+s.relation.clause()+" LIMIT "+strconv.Itoa(sampleRows))
	if err == nil {
		err = decoder.Close()
	}
	return sample, err
}

// keysDiffer looks for the sample in the table. Where the checkpoint vouches for none of its rows, inserts and deletes could explain
// keys that one side lacks, so those must outnumber the shared ones on both sides.
func (s *Source) keysDiffer(ctx context.Context, sample map[string]bool, stored schema.Field, to schema.Type) (bool, error) {
	retype, shared, others := convert.NewRetype(stored.Name, stored.Type, to), map[string]bool{}, 0
	var text []byte
	err := s.to.Scan(ctx, stored.ID, func(keys *rows.Column) error {
		keys, err := retype(keys)
		for row := 0; err == nil && row < keys.Len; row++ {
			if keys.IsNull(row) {
				others++
				continue
			}
			text = scalar.AppendText(text[:0], keys, row)
			if _, found := sample[string(text)]; found {
				shared[string(text)] = true
			} else {
				others++
			}
		}
		return err
	})
	vouched := false
	for key, loaded := range sample {
		if loaded && !shared[key] {
			return others > 0, err
		}
		vouched = vouched || loaded
	}
	return !vouched && min(len(sample)-len(shared), others) > len(shared), err
}
