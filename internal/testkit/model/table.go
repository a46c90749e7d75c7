package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/bulkload"
)

const columns = "id long not null, site string not null, region string, seq long, qty long, note string, gone boolean"

var (
	recordKeys = []string{"id", "site"}
	// The other values of a row, in the table's order.
	otherColumns = []string{"region", "seq", "qty", "note", "gone"}
)

// row holds int64, string and bool values by column name. A missing column is NULL.
type row map[string]any

type key struct {
	id   int64
	site string
}

func (r row) key() key { return key{r["id"].(int64), r["site"].(string)} }

// line spells a row as randomrows.Lines does.
func (r row) line() string {
	line := fmt.Sprintf("%d, %q", r["id"], r["site"])
	for _, name := range otherColumns {
		switch value := r[name].(type) {
		case nil:
			line += ", NULL"
		case string:
			line += ", " + strconv.Quote(value)
		default:
			line += fmt.Sprint(", ", value)
		}
	}
	return line
}

// change is one row of a load's input.
type change struct {
	row
	deletes bool
}

// table is what the real one should hold. Rows are never changed in place, so a shallow copy is a snapshot.
type table map[key]row

func (t table) lines() []string {
	var lines []string
	for _, r := range t {
		lines = append(lines, r.line())
	}
	slices.Sort(lines)
	return lines
}

// load is a stream and its input, in input order.
type load struct {
	options bulkload.StreamOptions
	input   []change
	// replaces says which of the table's rows an OVERWRITE removes.
	replaces func(row) bool
}

// applyTo returns the table after the load, and the counts that its commit should give.
func (l load) applyTo(before table) (table, bulkload.Counts) {
	after, winners := maps.Clone(before), l.winners()
	counts := bulkload.Counts{Read: int64(len(l.input)), Superseded: int64(len(l.input) - len(winners))}
	if l.replaces != nil {
		maps.DeleteFunc(after, func(_ key, r row) bool { return l.replaces(r) })
		counts.Deleted = int64(len(before) - len(after))
	}
	for k, winner := range winners {
		switch old := after[k]; {
		case old != nil && !l.beats(winner.row, old):
			counts.Superseded++
		case winner.deletes:
			l.delete(after, winner.row, &counts)
		default:
			l.put(after, winner.row, &counts)
		}
	}
	if l.options.SoftDelete != "" || l.options.Missing == bulkload.MissingKeep {
		after = l.applyInTurn(before)
	}
	return after, counts
}

// applyInTurn takes each row as a load of its own, except that a delete goes on beating older rows.
func (l load) applyInTurn(before table) table {
	after, rivals := maps.Clone(before), maps.Clone(before)
	for _, c := range l.input {
		if !l.beats(c.row, rivals[c.key()]) {
			continue
		}
		if rivals[c.key()] = c.row; c.deletes {
			l.delete(after, c.row, &bulkload.Counts{})
		} else {
			l.put(after, c.row, &bulkload.Counts{})
		}
	}
	return after
}

func (l load) winners() map[key]change {
	winners := map[key]change{}
	for _, c := range l.input {
		if earlier, found := winners[c.key()]; !found || l.beats(c.row, earlier.row) {
			winners[c.key()] = c
		}
	}
	return winners
}

func (l load) beats(later, earlier row) bool {
	order := l.options.OrderBy
	return order == "" || earlier[order] == nil || later[order].(int64) >= earlier[order].(int64)
}

func (l load) put(t table, incoming row, counts *bulkload.Counts) {
	next := row{}
	if old := t[incoming.key()]; old == nil {
		counts.Inserted++
	} else {
		counts.Updated++
		// The input has the columns to change and no others.
		maps.Copy(next, old)
	}
	maps.Copy(next, incoming)
	if flag := l.options.SoftDelete; flag != "" {
		next[flag] = false
	}
	t[incoming.key()] = next
}

func (l load) delete(t table, incoming row, counts *bulkload.Counts) {
	old, flag := t[incoming.key()], l.options.SoftDelete
	counts.Deletes++
	if old != nil && (flag == "" || old[flag] != true) {
		counts.Deleted++
	}
	if flag == "" {
		delete(t, incoming.key())
		return
	}
	next := row{}
	maps.Copy(next, old)
	maps.Copy(next, incoming)
	next[flag] = true
	t[incoming.key()] = next
}
