package trino

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/internal/data/rows"
)

// Tally counts what a Merge does.
type Tally struct {
	Counts commit.Counts
	// Growth is how many more rows the table has afterwards, and Written how many the Merge writes.
	Growth, Written int64
	// Edited counts the rows that change or go, for each data file that holds a staged key or a replaced row.
	Edited map[string]int64
}

// NeedsTally is false if each staged key must write one row, whatever the table holds. Then the files of the MERGE tell
// its counts. A delete or an order value can leave a key without any trace in them.
func (j *Join) NeedsTally() bool {
	return j.HighestMark != rows.Put || j.Job.Spec.OrderBy != 0 || j.Job.Spec.Replace != nil
}

// Deduce returns the tally of a finished Merge that needed none, from the rows that each data file lost.
func (j *Join) Deduce(edited map[string]int64) Tally {
	tally := Tally{Written: j.keys, Edited: edited}
	for _, count := range edited {
		tally.Counts.Updated += count
	}
	tally.Growth = j.keys - tally.Counts.Updated
	tally.Counts.Inserted, tally.Counts.Superseded = tally.Growth, j.StagedRows-j.keys
	return tally
}

// Tally removes the rows of the job's Replace, counts the rest of the job, and refuses what cannot be merged.
// Of the table it reads only the columns that decide, so it costs a fraction of the MERGE.
func (j *Join) Tally(ctx context.Context) (Tally, error) {
	tally := Tally{Edited: map[string]int64{}}
	if err := j.replace(ctx, &tally); err != nil || j.StagedRows == 0 {
		return tally, err
	}
	if err := j.countKeys(ctx); err != nil {
		return tally, err
	}
	r := j.rules()
	groups, err := j.run(ctx, "matching keys", fmt.Sprintf(`SELECT t."$path", count(*), count_if(%[1]s AND NOT %[2]s), count_if(%[1]s AND %[2]s),
  count_if(%[1]s AND %[2]s AND %[3]s), min(%[4]s) FROM %[5]s GROUP BY 1`, r.wins(), deletes, r.wasLive(), r.lacking(), j.pairs(j.table())))
	if err != nil {
		return tally, err
	}
	pairs, lacking := int64(0), 0
	for _, values := range groups {
		var g group
		if err := values.scan(&g.file, &g.pairs, &g.puts, &g.deletes, &g.deleted, &lacking); err != nil {
			return tally, err
		}
		pairs += g.pairs
		tally.add(g, j.Job.Spec.SoftDelete != 0)
	}
	switch {
	case pairs != j.keys:
		return tally, j.duplicateKey(ctx, j.table())
	case lacking != 0:
		return tally, j.lackingValue(ctx, lacking)
	}
	counts := &tally.Counts
	counts.Superseded = j.StagedRows - counts.Inserted - counts.Updated - counts.Deletes
	return tally, nil
}

// group is the winners that match in one file, or in none. Its puts and deletes are those that beat the table's row.
type group struct {
	file                          string
	pairs, puts, deletes, deleted int64
}

func (s *Tally) add(g group, soft bool) {
	written := g.puts
	if soft {
		written += g.deletes
	}
	s.Written, s.Growth, s.Counts.Deletes = s.Written+written, s.Growth+written, s.Counts.Deletes+g.deletes
	if g.file == "" {
		s.Counts.Inserted += g.puts
		return
	}
	s.Counts.Updated += g.puts
	s.Counts.Deleted += g.deleted
	s.Edited[g.file] += g.puts + g.deletes
	s.Growth -= g.puts + g.deletes
}

func (j *Join) replace(ctx context.Context, tally *Tally) error {
	replace := j.Job.Spec.Replace
	if replace == nil || j.Job.Spec.Operation == commit.Overwrite {
		return nil
	}
	for list := range lists(replace.Values) {
		selected := fmt.Sprintf("FROM %s WHERE %s IN (%s)", j.table(), identifier(j.rules().field(replace.Column).Name), list)
		// The count that DELETE gives includes rows that were deleted before, where it drops a whole file.
		files, err := j.run(ctx, "finding the rows to replace", `SELECT "$path", count(*) `+selected+" GROUP BY 1")
		if err == nil && len(files) > 0 {
			_, err = j.run(ctx, "removing the rows to replace", "DELETE "+selected)
		}
		if err != nil {
			return err
		}
		for _, values := range files {
			var file string
			var count int64
			if err := values.scan(&file, &count); err != nil {
				return err
			}
			tally.Edited[file] += count
			tally.Counts.Deleted += count
			tally.Growth -= count
		}
	}
	return nil
}

// pairs is each winner with its matches. Trino holds the right side in memory, unless it knows better.
func (j *Join) pairs(table string) string {
	r := j.rules()
	return fmt.Sprintf("%s t RIGHT JOIN %s ON %s", table, r.winners(j.staged()), r.sameKey())
}

func (j *Join) duplicateKey(ctx context.Context, table string) error {
	found, err := j.first(ctx, "finding a duplicate key", fmt.Sprintf(`SELECT min(t."$path"), %[1]s FROM %[2]s GROUP BY %[1]s HAVING count(*) > 1 LIMIT 1`,
		j.rules().eachKey(", ", incoming), j.pairs(table)))
	if err != nil {
		return err
	}
	var file string
	if err := found.scan(&file); err != nil {
		return err
	}
	return merge.DuplicateKey(j.keyText(found[1:]), file)
}

func (j *Join) lackingValue(ctx context.Context, id int) error {
	r := j.rules()
	found, err := j.first(ctx, "finding an incomplete row", fmt.Sprintf("SELECT %s FROM %s WHERE %s = %d LIMIT 1",
		r.eachKey(", ", incoming), j.pairs(j.table()), r.lacking(), id))
	if err != nil {
		return err
	}
	return merge.LackingValue(j.keyText(found), r.field(id).Name)
}

func (j *Join) keyText(values row) string {
	var parts []string
	for i, id := range j.Job.Spec.Keys[:min(len(j.Job.Spec.Keys), len(values))] {
		parts = append(parts, fmt.Sprintf("%s=%.200s", j.rules().field(id).Name, values[i]))
	}
	return strings.Join(parts, ", ")
}
