package iceberg

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// checkSuitsTrino refuses a table that Trino would join wrongly without an error. Its files may be of any past schema.
func checkSuitsTrino(t *table, spec *commit.Spec) error {
	for _, past := range t.Schemas {
		columns, err := past.Columns()
		if err != nil {
			return err
		}
		if name := floatPartition(t, columns); name != "" {
			return errUnsuited("%s is or was partitioned by the floating-point column %q, whose infinities and -0.0 Trino takes for 0", t.place(), name)
		}
		if name := reusedKeyName(t, spec, columns); name != "" && t.Head() != nil {
			return errUnsuited("another column of %s once had the name %q, so Trino could miss its matches", t.place(), name)
		}
		if name := widenedBloomKey(t, spec, columns); name != "" && t.Head() != nil {
			return errUnsuited("column %q of %s has Bloom filters and was once an int, so Trino could miss its matches", name, t.place())
		}
	}
	return nil
}

// checkNoEqualityDeletes reads the manifests, since a snapshot's summary need not count them. then is the user's next
// step, once they have been applied.
func checkNoEqualityDeletes(ctx context.Context, t *table, spec *commit.Spec, then string) error {
	if spec.Operation != commit.Upsert {
		return nil
	}
	head, err := t.contents(ctx, t.Head())
	if err != nil {
		return err
	}
	return t.readManifests(ctx, head.manifestsOf(manifest.Deletes), func(_ *manifest.File, entry *manifest.Entry) error {
		if entry.Content != datafile.EqualityDeletes {
			return nil
		}
		return fault.New(fault.Unsupported, "%s has equality deletes, on which Trino's MERGE fails", t.place()).
			WithHint("apply them with `loader table maintain %s`, then %s", shell.Join(spec.Table.Name), then)
	})
}

func errUnsuited(format string, args ...any) error {
	return fault.New(fault.Unsupported, format, args...).WithHint("load without --engine")
}

// floatPartition names a float or double that any spec partitions by. Trino would change its value in the rows that it
// copies, and put their delete files in a partition where other engines do not apply them.
func floatPartition(t *table, columns schema.Schema) (name string) {
	columns.Walk(func(path string, column *schema.Field) {
		if kind := column.Type.Kind; kind != schema.Float && kind != schema.Double {
			return
		}
		for _, spec := range t.Specs {
			if slices.ContainsFunc(spec.Fields, func(f partition.Field) bool { return f.SourceID == column.ID && f.Transform == partition.Identity }) {
				name = path
			}
		}
	})
	return name
}

// reusedKeyName names a column of the join whose name was another's. Trino skips row groups by name and not by id, so it
// could miss a match in an older file, and the key would be doubled.
func reusedKeyName(t *table, spec *commit.Spec, past schema.Schema) string {
	// A retype leaves no file that has a value under the column's old id.
	ids := t.lineage()
	for _, column := range t.columns {
		namesake := func(other schema.Field) bool {
			return ids.first(other.ID) != ids.first(column.ID) && strings.EqualFold(other.Name, column.Name)
		}
		if joinsOn(spec, column.ID) && slices.ContainsFunc(past, namesake) {
			return column.Name
		}
	}
	return ""
}

// widenedBloomKey names a column of the join whose older files may have Bloom filters of a narrower type. Trino hashes
// what it looks for as the present type, so it would skip row groups that hold it.
func widenedBloomKey(t *table, spec *commit.Spec, past schema.Schema) string {
	for _, column := range t.columns {
		wasInt := func(then schema.Field) bool { return then.ID == column.ID && then.Type.Kind == schema.Int }
		_, filtered := t.Properties["write.parquet.bloom-filter-enabled.column."+column.Name]
		if filtered && joinsOn(spec, column.ID) && column.Type.Kind == schema.Long && slices.ContainsFunc(past, wasInt) {
			return column.Name
		}
	}
	return ""
}

func joinsOn(spec *commit.Spec, columnID int) bool {
	return slices.Contains(spec.Keys, columnID) || spec.Replace != nil && spec.Replace.Column == columnID
}

func errUnexpected(format string, args ...any) error {
	return fault.New(fault.Unsupported, "Trino "+format, args...).WithHint("load again without --engine")
}

// liveRowsOf counts, by our own reading of their deletes, the rows that some of the real table's files have.
func (j *remoteJoin) liveRowsOf(ctx context.Context, table merge.Table, wanted func(location string) bool) (map[string]int64, error) {
	t, counts := j.round.draft.table, map[string]int64{}
	var mutex sync.Mutex
	return counts, parallel.Each(ctx, maxReads/4, table.Files, func(ctx context.Context, file datafile.Live) error {
		if !wanted(file.Location) {
			return nil
		}
		count, err := t.liveRows(ctx, file, t.readOptions(nil))
		mutex.Lock()
		defer mutex.Unlock()
		counts[file.Location] = count
		return err
	})
}

// lostRows counts the rows that Trino took from each of the real table's files: by a delete file, or with the whole file.
func (j *remoteJoin) lostRows(ctx context.Context, table merge.Table, files scratchFiles) (map[string]int64, error) {
	lost, err := j.liveRowsOf(ctx, table, func(location string) bool { return !files.kept[location] })
	if err != nil {
		return nil, err
	}
	for _, entry := range files.deletes {
		from := soleDataFile(entry)
		if !files.kept[from] {
			return nil, errUnexpected("wrote the delete file %s, which does not name one data file of the table", entry.Location)
		}
		lost[from] += entry.Rows
	}
	return lost, nil
}

// checkDeletePartitions refuses a delete file outside the partition of its data file. We would apply it, but engines
// that follow the specification would not, and would see the old row beside the new.
func checkDeletePartitions(files []datafile.Live, deletes []*manifest.Entry) error {
	partitions := make(map[string]partitionKey, len(files))
	for _, file := range files {
		partitions[file.Location] = partitionOf(&file.File)
	}
	for _, entry := range deletes {
		if from := soleDataFile(entry); partitionOf(&entry.File) != partitions[from] {
			return errUnexpected("put the delete file %s in another partition than %s", entry.Location, from)
		}
	}
	return nil
}

// verify checks the rows in Trino's files against the tally, so that a version that behaves otherwise fails the load.
// The other rows of the copied files must be in the new ones.
func (j *remoteJoin) verify(ctx context.Context, table merge.Table, files scratchFiles, copied map[string]bool) error {
	for _, entry := range slices.Concat(files.data, files.deletes) {
		if !isWithin(plainLocation(entry.Location), plainLocation(j.output)) {
			return errUnexpected("wrote %s, which is not in %s", entry.Location, j.output)
		}
	}
	lost, err := j.lostRows(ctx, table, files)
	if err != nil {
		return err
	}
	if err := checkDeletePartitions(table.Files, files.deletes); err != nil {
		return err
	}
	for _, counts := range []map[string]int64{lost, j.tally.Edited} {
		for location := range counts {
			if lost[location] != j.tally.Edited[location] {
				return errUnexpected("removed %d rows from %s, where %d were due", lost[location], location, j.tally.Edited[location])
			}
		}
	}
	before, err := j.liveRowsOf(ctx, table, func(location string) bool { return copied[location] })
	if err != nil {
		return err
	}
	written, due := int64(0), j.tally.Written
	for location, count := range before {
		due += count - lost[location]
	}
	for _, entry := range files.data {
		written += entry.Rows
	}
	if written != due {
		return errUnexpected("wrote %d rows, where %d were due", written, due)
	}
	return nil
}
