package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/bulkload"
)

const (
	// So few ids make most loads meet the table's rows, and their own.
	ids     = 40
	idsEach = 16
)

// layout is a table's partitioning, as StreamOptions takes it.
type layout string

const (
	flat          layout = ""
	byRegion      layout = "region"
	byRegionAndID layout = "region,truncate(16,id)"
)

// partition returns a comparable name for the partition that a row falls in.
func (l layout) partition(r row) [2]any {
	if l == byRegionAndID {
		return [2]any{r["region"], r["id"].(int64) &^ (idsEach - 1)}
	}
	return [2]any{r["region"]}
}

var (
	sites   = []string{"a", "A", ""}
	regions = []any{"eu", "us", "a/b c=%2F", nil}
)

// generator makes loads that keep the table's keys unique.
type generator struct {
	*rand.Rand
	layout layout
	// notes makes every note unlike all others, so that a row shows which input it came from.
	notes int
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) orNull(value any) any {
	if g.oneIn(5) {
		return nil
	}
	return value
}

func (g *generator) row(ordered bool) row {
	g.notes++
	r := row{
		"id": int64(g.IntN(ids) - ids/4), "site": pick(g, sites...), "region": pick(g, regions...), "seq": int64(g.IntN(6) - 2),
		"qty": g.orNull(g.Int64()), "note": g.orNull(fmt.Sprint("n", g.notes)), "gone": g.orNull(g.oneIn(4)),
	}
	if !ordered {
		r["seq"] = g.orNull(r["seq"])
	}
	return r
}

func (g *generator) input(ordered bool) []change {
	input := make([]change, pick(g, 0, 1, 5, 30, 30, 80, 80, 150))
	for i := range input {
		input[i].row = g.row(ordered)
	}
	return input
}

// withoutDoubles drops the rows that would leave a key in the table twice.
func (l *load) withoutDoubles(t table) {
	seen := map[key]bool{}
	l.input = slices.DeleteFunc(l.input, func(c change) bool {
		old, repeated := t[c.key()], seen[c.key()]
		seen[c.key()] = true
		return repeated && l.options.RecordKeys == nil || old != nil && (l.replaces == nil || !l.replaces(old))
	})
}

func (g *generator) append(t table) load {
	l := load{options: bulkload.StreamOptions{Operation: bulkload.Append}, input: g.input(false)}
	l.withoutDoubles(t)
	return l
}

func (g *generator) overwrite(t table, kind Step) load {
	l := load{options: bulkload.StreamOptions{Operation: bulkload.Overwrite}, replaces: func(row) bool { return true }}
	if g.oneIn(2) {
		l.options.RecordKeys, l.options.OrderBy = recordKeys, pick(g, "", "seq")
	}
	l.input = g.input(l.options.OrderBy != "")
	switch kind {
	case OverwritePartition:
		region, term := pick(g, regions...), "region=null"
		if region != nil {
			term = fmt.Sprintf("region='%s'", region)
		}
		for _, c := range l.input {
			c.row["region"] = region
		}
		l.options.PartitionSpecs, l.replaces = []string{term}, func(r row) bool { return r["region"] == region }
	case OverwriteDynamic:
		spared := pick(g, regions...)
		l.input = slices.DeleteFunc(l.input, func(c change) bool { return c.row["region"] == spared })
		l.options.Dynamic = true
		// Dropping a row can spare its partition, whose keys must then go from the input too.
		for rows := -1; rows != len(l.input); {
			rows, l.replaces = len(l.input), g.partitionsOf(l.winners())
			l.withoutDoubles(t)
		}
	}
	l.withoutDoubles(t)
	return l
}

func (g *generator) partitionsOf(winners map[key]change) func(row) bool {
	filled := map[[2]any]bool{}
	for _, winner := range winners {
		filled[g.layout.partition(winner.row)] = true
	}
	return func(r row) bool { return filled[g.layout.partition(r)] }
}

func (g *generator) upsert(modes []bulkload.MergeMode) load {
	options := bulkload.StreamOptions{
		Operation: bulkload.Upsert, RecordKeys: recordKeys, OrderBy: pick(g, "", "seq"),
		SoftDelete: pick(g, "", "", "gone"), MergeMode: pick(g, modes...),
		UpdateColumns: pick(g, nil, nil, nil, []string{"qty"}, []string{"region", "note"}), Missing: pick(g, "", "", bulkload.MissingKeep),
	}
	input, deletes := g.input(options.OrderBy != ""), pick(g, 2, 5, 1000)
	for i := range input {
		input[i].deletes = g.oneIn(deletes)
		for _, name := range otherColumns {
			needed := !input[i].deletes && (options.UpdateColumns == nil || slices.Contains(options.UpdateColumns, name))
			needed = needed && (options.Missing == "" || g.oneIn(2))
			if name == options.SoftDelete || !needed && name != options.OrderBy {
				delete(input[i].row, name)
			}
		}
	}
	return load{options: options, input: input}
}

// slots cuts the input into one to four runs, some perhaps empty.
func (g *generator) slots(input []change) [][]change {
	var slots [][]change
	for range g.IntN(4) {
		cut := g.IntN(len(input) + 1)
		slots, input = append(slots, input[:cut]), input[cut:]
	}
	return append(slots, input)
}

func (l load) String() string {
	o := l.options
	return fmt.Sprintf("%s of %d rows: keys %v, order %q, update %v, missing %q, soft %q, mode %q, partition %q, dynamic %t",
		o.Operation, len(l.input), o.RecordKeys, o.OrderBy, o.UpdateColumns, o.Missing, o.SoftDelete, o.MergeMode, strings.Join(o.PartitionSpecs, ","), o.Dynamic)
}
