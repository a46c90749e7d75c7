// Package foldsql spells the rules of commit.Spec.Folds in the SQL that PostgreSQL and Trino share.
// They mirror those of package merge.
//
// The staged rows are folded without a look at the table. Each value comes with the order value of the row that gave it,
// and the statement that changes the table compares that with the stored one.
package foldsql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
)

// Fold is about staged rows that have the columns mark and omitted, those of Place and one for each of Columns.
type Fold struct {
	Spec    *commit.Spec
	Columns []int
	Name    func(id int) string
	// Place are the columns that, compared in turn, give the input order.
	Place []string
	// OfFirst are further columns, which a winner takes from the first row of its key that applies.
	OfFirst []string
	// Ranked makes an order value compare as it must. Loses is true, and never NULL, if the table's row beats an order value.
	Ranked, Loses func(value string) string
	// Repeats is false only if no key is staged twice.
	Repeats bool
}

// Winners selects one row for each key, with the values that it has if it is new. The column voids says that the key had
// a tombstone.
func (f Fold) Winners(staged string) string {
	if !f.Repeats {
		return "SELECT *, mark = 2 AS voids FROM " + staged
	}
	var keys []string
	for _, id := range f.Spec.Keys {
		keys = append(keys, f.Name(id))
	}
	byKey := "PARTITION BY " + strings.Join(keys, ", ")
	latestFirst := byKey + " ORDER BY " + strings.Join(f.Place, " DESC, ") + " DESC"
	all := "OVER (" + latestFirst + " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"

	// The rows that apply are numbered by age, from 1 for the winner. Those up to span came after the last removal.
	aged := fmt.Sprintf("SELECT *, row_number() OVER (%s) AS age FROM (%s) AS s", latestFirst, f.applying(staged, byKey, latestFirst))
	removes := "mark <> 0"
	if f.Spec.SoftDelete != 0 {
		removes = "false"
	}
	ages := []string{"*", fmt.Sprintf("coalesce(min(CASE WHEN %s THEN age END) %s - 1, count(*) %[2]s) AS span", removes, all), "count(*) " + all + " AS applied"}
	// Only the winner looks other rows up, since each look-up takes a step for every row in between.
	at := func(value, age string) string {
		return fmt.Sprintf("nth_value(%s, CASE WHEN age = 1 THEN CAST(%s AS integer) END) %s", value, age, all)
	}
	rank := "CAST(NULL AS integer)"
	if f.Spec.OrderBy != 0 {
		rank = "CASE WHEN tombstones = 0 THEN " + f.Name(f.Spec.OrderBy) + " END"
	}
	const first = "greatest(span, 1)"
	values := slices.Concat(keys, f.Place, []string{"age", "mark", "tombstones > 0 AS voids", "span < applied AS removed", at(rank, "span + 1") + " AS removal_rank"})
	for _, name := range f.OfFirst {
		values = append(values, at(name, first)+" AS "+name)
	}
	done := map[string]bool{}
	for _, id := range f.Columns {
		if slices.Contains(f.Spec.Keys, id) {
			continue
		}
		group, age := f.group(id), first
		if group != "" {
			age = fmt.Sprintf("CASE WHEN giver_%s <= span THEN giver_%[1]s ELSE %s END", group, first)
		}
		if values = append(values, at(f.Name(id), age)+" AS "+f.Name(id)); group == "" || done[group] {
			continue
		}
		done[group] = true
		ages = append(ages, fmt.Sprintf("min(CASE WHEN %s THEN age END) %s AS giver_%s", f.rowGives("s", id), all, group))
		values = append(values, fmt.Sprintf("coalesce(giver_%s <= span, false) AS given_%[1]s", group))
		if f.Spec.OrderBy != 0 {
			values = append(values, at(rank, "giver_"+group)+" AS rank_"+group)
		}
	}
	return fmt.Sprintf("SELECT * FROM (SELECT %s FROM (SELECT %s FROM (%s) AS s) AS s) AS s WHERE age = 1", strings.Join(values, ", "), strings.Join(ages, ", "), aged)
}

// applying selects the rows that no earlier one beats, each with the number of tombstones up to it.
func (f Fold) applying(staged, byKey, latestFirst string) string {
	const tombstone = "count(CASE WHEN mark = 2 THEN 1 END)"
	if f.Spec.OrderBy == 0 {
		return fmt.Sprintf("SELECT *, %s OVER (%s ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS tombstones FROM %s", tombstone, latestFirst, staged)
	}
	numbered := fmt.Sprintf("SELECT *, row_number() OVER (%[2]s) AS arrival, %[1]s OVER (%[2]s ROWS UNBOUNDED PRECEDING) AS tombstones FROM %[3]s",
		tombstone, byKey+" ORDER BY "+strings.Join(f.Place, ", "), staged)
	// Not every type has max(), so this finds the earliest among a row and those that would beat it.
	return fmt.Sprintf(`SELECT * FROM (SELECT *, min(arrival) OVER (%s, tombstones ORDER BY mark = 2, %s DESC, arrival DESC ROWS UNBOUNDED PRECEDING)
  AS earliest FROM (%s) AS s) AS s WHERE earliest = arrival`, byKey, f.Ranked(f.Name(f.Spec.OrderBy)), numbered)
}

// group names the columns that the same rows give. It is empty for those that only a new row gets.
func (f Fold) group(id int) string {
	switch {
	case id == f.Spec.OrderBy:
		return "order"
	case slices.Contains(f.Spec.Kept, id):
		return fmt.Sprint(id)
	case f.Spec.Updates(id):
		return "put"
	default:
		return ""
	}
}

// Omits is true if a staged row omits a column's value. For a winner it needs omitted among OfFirst, and is about that row.
func (f Fold) Omits(row string, id int) string {
	return fmt.Sprintf("coalesce(substr(%s.omitted, %d, 1) = '%c', false)", row, f.Spec.Schema.IndexOfID(id)+1, datafile.Omitted)
}

func (f Fold) rowGives(row string, id int) string {
	switch f.group(id) {
	case "":
		return "false"
	case "order":
		return row + "." + f.Name(id) + " IS NOT NULL"
	case "put":
		return row + ".mark = 0"
	default:
		return row + ".mark = 0 AND NOT " + f.Omits(row, id)
	}
}

// Gives is true if a winner has a column's value from a row that changes it.
func (f Fold) Gives(winner string, id int) string {
	if group := f.group(id); f.Repeats && group != "" {
		return winner + ".given_" + group
	}
	return "(" + f.rowGives(winner, id) + ")"
}

// Replaces is true if a winner's value takes the place of that in a row that stays.
func (f Fold) Replaces(winner string, id int) string {
	if group := f.group(id); f.Repeats && group != "" && f.Spec.OrderBy != 0 {
		return fmt.Sprintf("(%s AND NOT %s)", f.Gives(winner, id), f.Loses(winner+".rank_"+group))
	}
	return f.Gives(winner, id)
}

// Fresh is true if a delete before the winner takes the table's row away, so that the winner replaces all its values.
func (f Fold) Fresh(winner string) string {
	switch {
	case !f.Repeats || f.Spec.SoftDelete != 0:
		return "false"
	case f.Spec.OrderBy == 0:
		return winner + ".removed"
	default:
		return fmt.Sprintf("(%s.removed AND NOT %s)", winner, f.Loses(winner+".removal_rank"))
	}
}
