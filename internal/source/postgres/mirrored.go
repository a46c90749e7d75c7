package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
)

// Reading says what a mirror's load takes from a table of a frozen Database.
type Reading struct {
	Table *capture.Table
	// Key is nil if the load has none.
	Key []string
	// Changes, if set, has the keys of the only rows to read. Those that are gone come as deletes.
	Changes *capture.Track
	// Connections is the most that may read at once.
	Connections int
	Infinity    pgcopy.Infinity
}

// mirrored is what a Source has if it reads for a mirror. Such a source may be read more than once.
type mirrored struct {
	Reading
	database *Database
	// touched is shared by the slots.
	touched *capture.Keys
}

// Open does no I/O.
func (d *Database) Open(reading Reading, env source.Env) *Source {
	options := Options{Table: reading.Table.SQL, AllowRowSecurity: d.options.AllowRowSecurity, Infinity: reading.Infinity}
	env.Keys = nil
	return &Source{config: d.own.config, options: options, maxRow: d.maxRow, env: env, mirror: &mirrored{Reading: reading, database: d}}
}

// ColumnFor returns the present name of the table's column that has filled a field, or nothing.
func (d *Database) ColumnFor(field schema.Field, table *capture.Table) string {
	for _, text := range field.Origin.Sources {
		if r := parseRecord(text); r != nil && r.Table == tableID(d.ID, table.OID) && slices.Contains(table.Numbers, r.Number) {
			return table.Columns[slices.Index(table.Numbers, r.Number)]
		}
	}
	return ""
}

// keysPerSlot is how many changed rows are worth a connection.
const keysPerSlot = 50_000

func (s *Source) planMirrored(ctx context.Context) (err error) {
	m := s.mirror
	if s.snapshot, err = m.database.borrow(ctx, m.Table); err != nil {
		return err
	}
	s.database = m.database.ID
	if err := s.open(ctx); err != nil {
		return err
	}
	if m.Changes == nil {
		s.ranges, err = s.relation.ranges(ctx, s.snapshot.leader)
	} else {
		s.ranges = slices.Repeat([]string{"true"}, min(int(m.Changes.Changes/keysPerSlot)+1, m.Connections))
	}
	for err == nil && len(s.snapshot.all) < min(len(s.ranges), m.Connections, s.env.Limits.Workers) {
		conn, refusal := m.database.join(ctx, m.Table)
		if refusal != nil {
			break
		}
		s.snapshot.add(conn)
	}
	// For a long list of keys the planner would read the whole table, and again for each further list.
	for i := 0; i < len(s.snapshot.all) && err == nil && m.Changes != nil; i++ {
		_, err = s.snapshot.all[i].Exec(ctx, "SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
	}
	return err
}

// describe is openTable for a snapshot that has been taken.
func (m *mirrored) describe(ctx context.Context, s *snapshot) (relation, error) {
	r, err := describeTable(ctx, s, m.Table.SQL)
	if err == nil && r.oid != m.Table.OID {
		err = errAltered()
	}
	r.from, r.primary = ownRows(m.Table), nil
	if m.Table.Partitioned && r.granted {
		// A partition can be attached beside our lock, and would bring its rows into the snapshot.
		r.fixed += " AND r.tableoid = ANY ('" + strings.NewReplacer("[", "{", "]", "}", " ", ",").Replace(fmt.Sprint(m.Table.LeafOIDs())) + "'::oid[])"
	}
	for _, name := range m.Key {
		r.primary = append(r.primary, slices.IndexFunc(r.columns, func(c pgcopy.Column) bool { return c.Name == name }))
	}
	return r, err
}

// bindMirrored refuses a key that could be the same in the table for two rows of the source.
func (s *Source) bindMirrored() error {
	m := s.mirror
	if len(s.key) != len(m.Key) {
		return fault.New(fault.SchemaMismatch, "a column of the key is left out").At(s.place())
	}
	for _, index := range s.key {
		own, column := s.columns[index].Type, s.resolved[s.choices[index].position]
		if column.Type.Kind != schema.String && !holds(column.Type, own) && (!s.isFree(index) || column.Type.Kind != schema.Decimal) {
			return fault.New(fault.BadInput, "the key %q is %s in the source, and as a %s two of its values could become one", column.Name, s.identities[index].Type, column.Type).
				At(s.place()).WithHint("give it a type that holds all values, as with %s", s.retypeFlags(index, own.String()))
		}
	}
	if m.Changes != nil {
		m.touched = m.Changes.Touched()
	}
	return nil
}

// refuseClampedKeys stops at a key that an infinite one and a finite one would share. Only a comparison can tell if there are both.
func (s *Source) refuseClampedKeys(emit func(*rows.Batch) error) func(*rows.Batch) error {
	return func(batch *rows.Batch) error {
		for _, index := range s.key {
			if s.options.Infinity == pgcopy.Clamp && pgcopy.HasClamp(batch.Columns[s.choices[index].position]) {
				return fault.New(fault.SchemaMismatch, "a changed key has an infinite time, or the one that stands for it").At(s.place())
			}
		}
		return emit(batch)
	}
}

func (s *Source) readMirrored(ctx context.Context, slot int, emit func(*rows.Batch) error) error {
	m, read := s.mirror, s.readRange
	if m.Changes != nil {
		read = s.readChanges
	}
	if err := read(ctx, slot, emit); err != nil || len(m.Table.Types) == 0 {
		return err
	}
	conn := <-s.snapshot.idle // There is one for each slot that is being read.
	defer func() { s.snapshot.idle <- conn }()
	redefined, err := m.Table.Redefined(ctx, conn, m.database.Snapshot)
	if redefined {
		err = fault.New(fault.Unavailable, "an enum or a composite type in it was altered during the run, so its values are not those of the run's moment").
			At(s.place()).WithHint("run this again")
	}
	return s.explain(ctx, err)
}

// readChanges gives the deletes first, in the first slot. So a put wins where two keys differ in the source and not in the table.
func (s *Source) readChanges(ctx context.Context, slot int, emit func(*rows.Batch) error) error {
	emit = s.refuseClampedKeys(emit)
	var columns, arrays, names []string
	onlyKey := slices.Repeat([]string{"NULL"}, len(s.selected))
	for i, index := range s.key {
		column := s.relation.column(index)
		columns, names = append(columns, column), append(names, strings.TrimPrefix(column, "r."))
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, s.relation.columns[index].Type.Name))
		if onlyKey[index] = s.selected[index]; slices.Contains(s.spelled, index) {
			at := len(s.columns) + slices.Index(s.spelled, index)
			onlyKey[at] = s.selected[at]
		}
	}
	keys := "unnest(" + strings.Join(arrays, ", ") + ")"
	if slot == 0 {
		query := "SELECT " + strings.Join(onlyKey, ", ") + " FROM " + keys + " AS r (" + strings.Join(names, ", ") + ")"
		err := s.readKeys(ctx, s.mirror.Changes.Gone(), query, func(batch *rows.Batch) error {
			batch.Marks = slices.Repeat([]rows.Mark{rows.Delete}, batch.Len)
			return emit(batch)
		})
		if err != nil {
			return err
		}
	}
	condition := "(" + strings.Join(columns, ", ") + ") IN (SELECT * FROM " + keys + ")"
	if len(columns) == 1 {
		condition = columns[0] + " = ANY (" + arrays[0] + ")"
	}
	return s.readKeys(ctx, s.mirror.touched, "SELECT "+strings.Join(s.selected, ", ")+s.relation.clause(condition), emit)
}

// readKeys runs a query for each chunk of keys, which it takes as an array for each of their columns.
func (s *Source) readKeys(ctx context.Context, keys *capture.Keys, query string, emit func(*rows.Batch) error) error {
	for {
		elements, count, err := keys.Next()
		if count == 0 || err != nil {
			return err
		}
		var with pushed
		for i, index := range s.key {
			var array []byte
			// One dimension, no NULL, the type, the size and the lower bound.
			for _, word := range [...]uint32{1, 0, s.relation.columns[index].Type.Base, uint32(count), 1} {
				array = binary.BigEndian.AppendUint32(array, word)
			}
			with.values = append(with.values, append(array, elements[i]...))
		}
		if err := s.readRows(ctx, s.read, query, with, emit); err != nil {
			return err
		}
	}
}
