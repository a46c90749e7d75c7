package iceberg

import (
	"context"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/parallel"
)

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
