package iceberg

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/testkit"
)

// rivalry is a table beside a map of its rows.
type rivalry struct {
	*fixture
	*rand.Rand
	rows map[int]string
	// earlier has the rows of each snapshot.
	earlier map[int64]map[int]string
}

// randomUpsert returns a stream, and the function that applies it to the map.
func (r *rivalry) randomUpsert(keys int) (stream, func() commit.Counts) {
	s, chosen, name := upsert(mergeModes[min(r.IntN(3), 1)]), r.Perm(40)[:keys], fmt.Sprint("v", r.IntN(1000))
	deletes := r.IntN(keys + 1)
	for i, key := range chosen {
		s.rows = append(s.rows, map[bool]string{true: "del "}[i < deletes]+fmt.Sprint(key, ",", name))
	}
	return s, func() (counts commit.Counts) {
		for i, key := range chosen {
			_, found := r.rows[key]
			switch r.rows[key] = name; {
			case i < deletes:
				delete(r.rows, key)
				counts.Deletes++
				counts.Deleted += map[bool]int64{true: 1}[found]
			case found:
				counts.Updated++
			default:
				counts.Inserted++
			}
		}
		return counts
	}
}

func (r *rivalry) randomRival() {
	t := r.table()
	r.earlier[t.Head().ID] = maps.Clone(r.rows)
	switch key := r.IntN(40); r.IntN(10) {
	case 0:
		testkit.Check(r.t, r.compact(r.ctx, t, &commit.Maintained{}))
	case 1:
		r.deleteByEquality(fmt.Sprint(key), fmt.Sprint(key, ",e"))
		r.rows[key] = "e"
	case 2, 3:
		back := t.Snapshots[max(len(t.Snapshots)-1-r.IntN(4), 0)].ID
		if rows, known := r.earlier[back]; known {
			reset := metadata.SetRef(metadata.Main, metadata.Ref{SnapshotID: back, Type: metadata.Branch})
			testkit.Check(r.t, r.catalog.Commit(r.ctx, catalog.Commit{Name: t.name, Base: t.Table, Updates: []metadata.Update{reset}}))
			r.rows = maps.Clone(rows)
		}
	default:
		s, apply := r.randomUpsert(1)
		r.run(s)
		apply()
	}
}

func (r *rivalry) lines(keep func(key int) bool) (lines []string) {
	for key, name := range r.rows {
		if keep(key) {
			lines = append(lines, fmt.Sprint(key, ",", name))
		}
	}
	return lines
}

func TestUpsertsAmongRandomRivalsMatchAMap(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := &rivalry{fixture: embedded(t), Rand: rand.New(rand.NewPCG(seed, 0)), rows: map[int]string{}, earlier: map[int64]map[int]string{}}
			for key := range 30 {
				r.rows[key] = "first"
			}
			for part := range 3 {
				r.run(rowsOf(r.lines(func(key int) bool { return key%3 == part })...))
			}
			for range 8 {
				s, apply := r.randomUpsert(1 + r.IntN(6))
				c := r.contend(s, []int64{0, 1 << 10}[r.IntN(2)])
				c.session.contention.turns = maxTurns
				plan := c.attempt()
				for range 1 + r.IntN(3) {
					r.randomRival()
					plan = c.attempt()
				}
				result, err := plan.Send(r.ctx)
				testkit.Check(t, err)
				testkit.Equal(t, "the counts", result.Counts, apply())
				r.wantOwnRows(r.lines(func(int) bool { return true })...)
			}
		})
	}
}
