package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// checkKeyValues stops an upsert after a migration that has given its key other values, since the table would keep each row under
// the old key too. With other order values its rows could lose to the table's. The catalog tells which columns may have changed,
// and only their values whether they have.
func (s *Source) checkKeyValues(ctx context.Context, request source.Request) error {
	if !s.env.Upsert || s.env.Overwrite {
		return nil
	}
	for index := range s.columns {
		var err error
		switch isKey := slices.Contains(s.key, index); {
		case isKey && s.positions[index] < 0:
			err = s.checkNewKey(ctx, index)
		case isKey:
			err = s.checkValues(ctx, request, index, "the key %q, and its rows are not found in the table by their new values, so an upsert could double them")
		case s.positions[index] >= 0 && s.ordersBy(index):
			err = s.checkValues(ctx, request, index, "the values of the order column %q, so its rows could lose to the table's older ones")
		}
		if err != nil {
			return err
		}
	}
	return s.checkWiderPrimaryKey(request)
}

func (s *Source) ordersBy(index int) bool {
	at, _ := loosely(s.table).Find(s.currentName(s.to.OrderBy))
	return s.to.OrderBy != "" && at == s.positions[index]
}

// confirmation says how to vouch for a column's values, and whether the user has. A checkpoint that a user has set is trusted.
func (s *Source) confirmation(request source.Request, index int) (how string, given bool) {
	if stored := positionOf(s.from); stored.Value != nil && stored.Cursor == "" {
		return "", true
	}
	if s.cursor != nil && s.from != nil {
		return "run: " + s.confirmCheckpoint(), false
	}
	column := s.resolved[s.choices[index].position]
	_, given = request.Types[column.Name]
	return "add --type " + shell.Join(column.Name+"="+column.Type.String()) + " for one load", given
}

func (s *Source) checkValues(ctx context.Context, request source.Request, index int, danger string) error {
	m := s.keyMigration(index)
	confirm, confirmed := s.confirmation(request, index)
	// Without a cursor, a table that was made again may as well hold one night's new rows.
	if confirmed || !m.rewritten(index) && (s.cursor == nil || !m.remade(index)) {
		return nil
	}
	column := s.resolved[s.choices[index].position]
	counts, err := s.countKeys(ctx, index, column.Type)
	differ := counts.mostlyReplaced()
	if m.rewritten(index) {
		differ = counts.differ(m.earlier(index).read().Kind == schema.String)
	}
	if err != nil || !differ {
		return err
	}
	return fault.New(fault.BadInput, "the source has changed or replaced "+danger, column.Name).
		At(s.place()).WithHint("%s; or, if no value has changed, %s", startAgainEvolving, confirm)
}

// checkWiderPrimaryKey stops an upsert whose key was the source's primary key, and is now only a part of it.
func (s *Source) checkWiderPrimaryKey(request source.Request) error {
	wasPrimary := func(index int) bool {
		if s.positions[index] < 0 {
			return false
		}
		m := s.keyMigration(index)
		return m.earlier(index).Primary && m.earlier(index).is(m.now[index])
	}
	primary := s.relation.primary
	others := slices.DeleteFunc(slices.Clone(primary), func(index int) bool { return slices.Contains(s.key, index) })
	gained := append(schema.Schema(pick(s.columns, others)).Names(), s.relation.unreadKey...)
	if len(s.key) == 0 || len(gained) == 0 || slices.ContainsFunc(others, wasPrimary) ||
		slices.ContainsFunc(s.key, func(index int) bool { return !wasPrimary(index) || !slices.Contains(primary, index) }) {
		return nil
	}
	confirm, confirmed := s.confirmation(request, s.key[0])
	if confirmed || len(s.relation.unreadKey) > 0 && s.keyMigration(s.key[0]).earlier(s.key[0]).KeySize != len(s.key) {
		return nil
	}
	return fault.New(fault.BadInput, "the source's primary key has gained column %q, so an upsert by the old key could take two rows for one", gained[0]).
		At(s.place()).WithHint("add it to --key, and %s; or, if the old key still identifies the rows, %s", startAgainEvolving, confirm)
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

// keyMigration goes by the table's record if no checkpoint describes the columns.
func (s *Source) keyMigration(index int) migration {
	m := s.migration
	if old := s.records[s.positions[index]]; len(m.before) == 0 && old != nil {
		m.before, m.positions = []identity{old.identity}, []int{index}
	}
	return m
}

// countKeys compares all of a column's values in the source with those in the table, both as the table's new type.
func (s *Source) countKeys(ctx context.Context, index int, to schema.Type) (keyCounts, error) {
	census := &keyCensus{sorter: spill.NewSorter(s.env.Limits, s.env.Limits.Buffer()/4)}
	defer census.sorter.Close()
	if err := s.addSourceKeys(ctx, index, census); err != nil {
		return keyCounts{}, s.explain(ctx, err)
	}
	stored := s.to.Known[s.positions[index]]
	retype := convert.NewRetype(stored.Name, stored.Type, to)
	err := s.to.Scan(ctx, stored.ID, func(keys *rows.Column) error {
		keys, err := retype(keys)
		if err != nil {
			return err
		}
		return census.add(keys, func(int) whereabouts { return inTable })
	})
	if err != nil {
		return keyCounts{}, err
	}
	return census.count()
}

func (s *Source) addSourceKeys(ctx context.Context, index int, census *keyCensus) error {
	loaded := "false"
	if c := s.cursor; c != nil && !s.whereWidened() {
		loaded = "coalesce(" + c.column + " <= " + c.value(c.last) + ", false)"
	}
	list, columns, at := s.selected[index], schema.Schema{s.columns[index]}, 0
	if s.to.Where != nil {
		// The table may have a row that no longer passes, and need not have one that does not.
		list, columns, at = strings.Join(s.selected, ", "), slices.Clip(s.read), index
	}
	decoder := pgcopy.NewDecoder(append(columns, schema.Field{Type: schema.Of(schema.Int)}), func(batch *rows.Batch) error {
		keys, _ := s.casts[index](batch.Columns[at]) // What does not convert is NULL.
		if s.identities[index].Hashed {
			keys = s.to.Hash(keys)
		}
		flags, fates := flagsOf(batch), make([]source.Fate, batch.Len)
		if s.to.Where != nil {
			fates = s.fates(batch)
		}
		return census.add(keys, func(row int) whereabouts {
			switch {
			case keys.IsNull(row) && !batch.Columns[at].IsNull(row):
				return 0
			case fates[row] == source.Filtered:
				return filtered
			case flags[row] != 0 && !keys.IsNull(row):
				return inSource | inCheckpoint
			default:
				return inSource
			}
		})
	})
	return s.snapshot.read(ctx, decoder, "SELECT "+list+", "+loaded+"::int"+s.relation.clause(), pushed{})
}

// differ reports whether some keys may have other values now. Inserts and deletes also leave keys that one side lacks, so numbers
// that the checkpoint does not vouch for must outnumber the shared ones on both sides. Text gets no such allowance, since
// lower() or trim() changes only a few.
func (c keyCounts) differ(wasText bool) bool {
	lost, vouched := c[inSource|inCheckpoint], c[anywhere]
	unmatched := min(c[inSource]+lost, c[inTable])
	return unmatched > 0 && (wasText || lost > 0 || vouched == 0 && unmatched > c[inSource|inTable])
}

// mostlyReplaced is for a table that was made again, which may hold only some of the rows, and late ones among them.
func (c keyCounts) mostlyReplaced() bool {
	lost := c[inSource|inCheckpoint]
	return c[inTable] > 0 && lost > c[anywhere]+c[inSource|inTable] && 2*lost > c[inTable]
}
