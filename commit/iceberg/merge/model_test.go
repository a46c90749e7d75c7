package merge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// The columns of the model's table. Their ids are one more.
const (
	colKey1 = iota
	colKey2
	colOrder
	colFlag
	colRegion
	colPayload
)

// model is a plain map, changed one staged row at a time.
type model struct {
	*randomrows.Generator
	lake  *lake
	keys  []int
	pools [][]*rows.Column
	rows  map[string]row
	// nullKeys says that the pools of keys have a NULL, and that every job matches it.
	nullKeys bool
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{Generator: randomrows.New(seed), rows: map[string]row{}, keys: []int{1, 2}[:1+seed%2], nullKeys: seed%3 == 0}
	keyTypes := []string{"long", "string", "int", "date", "timestamptz", "decimal(9,2)", "decimal(30,4)", "uuid", "binary", "fixed[3]", "time", "boolean"}
	orderTypes := []string{"long", "double", "float", "string", "timestamp", "decimal(30,4)"}
	m.lake = newLake(t, fmt.Sprintf("k1 %s, k2 %s, ord %s, gone boolean, region string, payload %s",
		pick(m, keyTypes), pick(m, keyTypes), pick(m, orderTypes), m.Type(2)))
	for i, size := range []int{60 / len(m.keys), 3, 5, 2, 0, 50} {
		field := m.lake.Schema[i]
		field.Required = i <= colOrder
		var pool []*rows.Column
		for range size {
			pool = append(pool, m.Column(field, 1))
		}
		if m.nullKeys && i < len(m.keys) {
			pool = append(pool, slices.Repeat([]*rows.Column{nil}, 1+size/10)...)
		}
		m.pools = append(m.pools, pool)
	}
	for _, region := range []string{"eu", "us", "ap", ""} {
		m.pools[colRegion] = append(m.pools[colRegion], m.lake.parse(",,,," + region)[colRegion])
	}
	m.lake.Properties = map[string]string{"write.parquet.row-group-limit": pick(m, []string{"4", "1000"})}
	return m
}

func pick[T any](m *model, options []T) T { return options[m.IntN(len(options))] }

func isNull(cell *rows.Column) bool { return cell == nil || cell.IsNull(0) }

func unordered(cell *rows.Column) bool { return isNull(cell) || randomrows.Text(cell, 0) == "NaN" }

func (m *model) randomRow() row {
	r := make(row, len(m.pools))
	for i, pool := range m.pools {
		r[i] = pick(m, pool)
	}
	return r
}

func (m *model) key(r row) string { return r[:len(m.keys)].String() }

// appendFresh adds rows as another engine might: some without an order value, and some without a key.
func (m *model) appendFresh(n int) {
	var list []row
	for range n {
		r := m.randomRow()
		key := m.key(r)
		switch m.IntN(10) {
		case 0:
			r[colOrder] = nil
		case 1:
			if !m.nullKeys {
				r[len(m.keys)-1], key = nil, fmt.Sprint("no key ", m.Uint64())
			}
		}
		if m.rows[key] == nil {
			m.rows[key], list = r, append(list, r)
		}
	}
	if m.IntN(2) == 0 {
		slices.SortFunc(list, func(a, b row) int { return cmp.Compare(m.key(a), m.key(b)) })
	}
	m.lake.appendRows(list)
}

func (m *model) randomSpec() commit.Spec {
	spec := commit.Spec{Operation: commit.Upsert, Keys: m.keys, MergeMode: pick(m, []commit.MergeMode{commit.CopyOnWrite, commit.MergeOnRead})}
	if m.IntN(2) == 0 && slices.ContainsFunc(m.pools[colOrder], func(c *rows.Column) bool { return !unordered(c) }) {
		spec.OrderBy = colOrder + 1
	}
	if m.IntN(3) == 0 {
		spec.SoftDelete = colFlag + 1
	}
	if m.IntN(3) == 0 {
		spec.UpdateColumns = slices.DeleteFunc([]int{pick(m, []int{colRegion, colPayload}) + 1, spec.OrderBy}, func(id int) bool { return id == 0 })
	}
	for _, id := range []int{colRegion + 1, colPayload + 1} {
		if m.IntN(3) == 0 && (spec.UpdateColumns == nil || slices.Contains(spec.UpdateColumns, id)) {
			spec.Kept = append(spec.Kept, id)
		}
	}
	spec.NullKeys, spec.OnlyTombstones = m.nullKeys, spec.SoftDelete != 0 && m.IntN(3) == 0
	switch replace := (&commit.Replace{Column: colRegion + 1, Values: []string{"eu", "zz"}}); m.IntN(10) {
	case 0:
		spec.Operation = commit.Overwrite
	case 1:
		spec.Replace = replace
	case 2:
		return commit.Spec{Operation: commit.Append, Replace: replace, MergeMode: spec.MergeMode}
	}
	return spec
}

func (m *model) randomSlots(spec commit.Spec) [][]stagedRow {
	slots := make([][]stagedRow, 1+m.IntN(3))
	for range pick(m, []int{0, 3, 30, 150}) * min(len(spec.Keys), 1) {
		s := stagedRow{row: m.randomRow(), mark: pick(m, []rows.Mark{0, 0, 0, 0, 0, 0, 1, 1, 2}), sequence: int64(m.IntN(3) - 1)}
		for spec.OrderBy != 0 && unordered(s.row[colOrder]) {
			s.row[colOrder] = pick(m, m.pools[colOrder])
		}
		if s.mark == rows.Tombstone {
			clear(s.row[len(m.keys):])
		}
		if omitted := []byte("000000"); len(spec.Kept) > 0 && m.IntN(4) > 0 {
			for _, id := range spec.Kept {
				if m.IntN(2) == 0 {
					s.row[id-1], omitted[id-1] = nil, datafile.Omitted
				}
			}
			s.omitted = rows.NewColumn(schema.Of(schema.String))
			s.omitted.AppendBytes(omitted)
		}
		slot := m.IntN(len(slots))
		slots[slot] = append(slots[slot], s)
	}
	return slots
}

// beats reports whether a row wins against one that came before it.
func beats(spec commit.Spec, later, earlier row) bool {
	return spec.OrderBy == 0 || unordered(earlier[colOrder]) || rows.Compare(later[colOrder], 0, earlier[colOrder], 0) >= 0
}

func (m *model) apply(spec commit.Spec, slots [][]stagedRow) (counts commit.Counts) {
	if spec.Operation == commit.Overwrite {
		clear(m.rows)
	}
	for key, r := range m.rows {
		if spec.Replace != nil && !isNull(r[colRegion]) && slices.Contains(spec.Replace.Values, string(r[colRegion].Bytes(0))) {
			delete(m.rows, key)
			counts.Deleted++
		}
	}
	input := slices.Concat(slots...)
	slices.SortStableFunc(input, func(a, b stagedRow) int { return cmp.Compare(a.sequence, b.sequence) })
	best, voided := map[string]stagedRow{}, map[string]bool{}
	for _, s := range input {
		key := m.key(s.row)
		if earlier, found := best[key]; !found || s.mark == rows.Tombstone || beats(spec, s.row, earlier.row) {
			best[key] = s
		}
		voided[key] = voided[key] || s.mark == rows.Tombstone
	}
	counts.Superseded = int64(len(input) - len(best))
	before, rivals := maps.Clone(m.rows), maps.Clone(m.rows)
	maps.DeleteFunc(rivals, func(_ string, r row) bool { return spec.OnlyTombstones && randomrows.Text(r[colFlag], 0) == "true" })
	for key, s := range best {
		switch old := rivals[key]; {
		case old != nil && !voided[key] && !beats(spec, s.row, old):
			counts.Superseded++
		case s.mark == rows.Put:
			m.put(spec, key, s, voided[key], &counts)
		default:
			m.delete(spec, key, s.row, &counts)
		}
	}
	if spec.Folds() {
		m.rows = before
		m.applyInTurn(spec, input, rivals)
	}
	return counts
}

// applyInTurn takes each row as a load of its own. rivals has the row that the next one of each key must beat.
func (m *model) applyInTurn(spec commit.Spec, input []stagedRow, rivals map[string]row) {
	for _, s := range input {
		key := m.key(s.row)
		if s.mark != rows.Tombstone && rivals[key] != nil && !beats(spec, s.row, rivals[key]) {
			continue
		}
		if rivals[key] = s.row; s.mark == rows.Put {
			m.put(spec, key, s, false, &commit.Counts{})
		} else {
			m.delete(spec, key, s.row, &commit.Counts{})
		}
	}
}

func (m *model) put(spec commit.Spec, key string, incoming stagedRow, voided bool, counts *commit.Counts) {
	old, next := m.rows[key], slices.Clone(incoming.row)
	if old == nil {
		counts.Inserted++
	} else {
		counts.Updated++
	}
	for i := range next {
		omitted := incoming.omitted != nil && incoming.omitted.Bytes(0)[i] == datafile.Omitted
		if old != nil && !voided && (omitted || spec.UpdateColumns != nil && !slices.Contains(spec.UpdateColumns, i+1)) {
			next[i] = old[i]
		}
	}
	if spec.SoftDelete != 0 {
		next[colFlag] = cellOf(schema.Boolean, false)
	}
	m.rows[key] = next
}

func (m *model) delete(spec commit.Spec, key string, incoming row, counts *commit.Counts) {
	old := m.rows[key]
	counts.Deletes++
	if old != nil && (spec.SoftDelete == 0 || randomrows.Text(old[colFlag], 0) != "true") {
		counts.Deleted++
	}
	if spec.SoftDelete == 0 {
		delete(m.rows, key)
		return
	}
	next := slices.Clone(incoming)
	if old != nil {
		next = slices.Clone(old)
	}
	if spec.OrderBy != 0 && !isNull(incoming[colOrder]) {
		next[colOrder] = incoming[colOrder]
	}
	next[colFlag] = cellOf(schema.Boolean, true)
	m.rows[key] = next
}

// load runs one job, and sometimes lets a rival commit between its rounds.
func (m *model) load(t *testing.T, mayHaveRival bool) {
	l, spec := m.lake, m.randomSpec()
	slots := m.randomSlots(spec)
	l.limits.Memory, l.limits.Workers = pick(m, []int64{1 << 10, 16 << 10, 512 << 20}), pick(m, []int{1, 2, 8})
	merger := l.merger(l.stage(spec, slots...))
	merger.hashBits = pick(m, []int{merger.hashBits, merger.hashBits, 3})
	for mayHaveRival && m.IntN(3) == 0 {
		l.plan(merger)
		if m.IntN(2) == 0 {
			m.appendFresh(3)
		} else {
			m.load(t, false)
		}
	}
	change := l.plan(merger)
	before := len(m.rows)
	if spec.Operation == commit.Overwrite {
		l.Files, before = nil, 0
	}
	l.apply(change)
	t.Logf("%+v with %d rows", spec, len(slices.Concat(slots...)))
	if want := m.apply(spec, slots); change.Counts != want || change.Growth != int64(len(m.rows)-before) {
		t.Fatalf("got %+v and growth %d, want %+v and %d", change.Counts, change.Growth, want, len(m.rows)-before)
	}
	var lines []string
	for r := range maps.Values(m.rows) {
		lines = append(lines, r.String())
	}
	l.want(lines...)
}

func TestRandomLoadsMatchAMap(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			for step := range 6 {
				if step%3 == 0 {
					m.lake.Partition = testkit.Must(partition.ParseSpec(pick(m, []string{"", "", "region"}), m.lake.Schema))
					m.lake.Partition.ID = step
					m.appendFresh(25)
				}
				m.load(t, true)
			}
		})
	}
}
