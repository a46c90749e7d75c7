package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

func (l *lake) History(ctx context.Context, name string) ([]commit.Snapshot, error) {
	t, err := l.load(ctx, name)
	if err != nil {
		return nil, err
	}
	current := map[int64]bool{}
	for ancestor := range t.Ancestry(t.Head()) {
		current[ancestor.ID] = true
	}
	history := make([]commit.Snapshot, len(t.Snapshots))
	for i, snapshot := range t.Snapshots {
		history[i] = describeSnapshot(snapshot)
		history[i].Undone = !current[snapshot.ID] && (t.markedUndone(history[i].StreamID) || t.lost(snapshot.ID, snapshot.Sequence))
	}
	slices.SortStableFunc(history, func(a, b commit.Snapshot) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), a.Time.Compare(b.Time))
	})
	return history, nil
}

func (l *lake) LoadsAfter(ctx context.Context, name, streamID string) (streams []string, err error) {
	t, err := l.load(ctx, name)
	if err != nil {
		return nil, err
	}
	log, err := t.receiptLog()
	if err != nil {
		return nil, err
	}
	for _, r := range log.receipts {
		if r.stream <= streamID {
			continue
		}
		result, err := r.result(t)
		if err != nil {
			return nil, err
		}
		if result.Counts != (commit.Counts{}) && !t.undone(r.stream) && !t.lost(r.snapshotID, r.sequence) {
			streams = append(streams, r.stream)
		}
	}
	return streams, nil
}

func describeSnapshot(s *metadata.Snapshot) commit.Snapshot {
	described := commit.Snapshot{
		ID: formatID(s.ID), Sequence: s.Sequence, Time: time.UnixMilli(s.TimestampMS).UTC(),
		Operation: cmp.Or(s.Summary[summaryAction], s.Summary[summaryOperation]), StreamID: s.Summary[summaryStream], Label: s.Summary[summaryLabel],
		Rows: rowCount(s), Files: s.Count(summaryKeys[dataFiles].total), Bytes: s.Count(summaryKeys[filesSize].total),
	}
	var result commit.Result
	if text, found := s.Summary[summaryResult]; found && versioned.Unmarshal([]byte(text), &result, "a result") == nil {
		described.Counts, described.SchemaChanges = &result.Counts, result.SchemaChanges
	} else if text, found := s.Summary[summaryChanges]; found {
		_ = json.Unmarshal([]byte(text), &described.SchemaChanges) // The rest is still worth showing.
	}
	return described
}

// rowCount is -1 unless the summary settles it. An equality delete removes any number of rows,
// and other engines leave position deletes behind whose rows are gone already.
func rowCount(s *metadata.Snapshot) int64 {
	total, deleted := s.Count(summaryKeys[records].total), max(s.Count(summaryKeys[positionDeletes].total), 0)
	ours := s.Summary[summaryStream] != "" || s.Summary[summaryAction] != ""
	if total < 0 || s.Count(summaryKeys[equalityDeletes].total) > 0 || deleted > 0 && !ours || deleted > total {
		return -1
	}
	return total - deleted
}

func (l *lake) Scan(ctx context.Context, name string, part rows.Selection, start func(schema.Schema) error, emit func(*rows.Batch) error) error {
	t, err := l.load(ctx, name)
	if err != nil {
		return err
	}
	snapshot, t, err := l.asOf(t, part.SnapshotID)
	if err != nil {
		return err
	}
	columns, err := part.Of(t.withOrigins())
	if err != nil {
		return err
	}
	listed, err := t.contents(ctx, snapshot)
	if err != nil {
		return err
	}
	var files []*liveFile
	err = listed.walk(ctx, func(file *liveFile) error {
		if part.Skip == nil || !part.Skip(&file.Live) {
			// The statistics take most of the memory.
			file.Columns, files = nil, append(files, file)
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(files, byAge)
	if err := start(columns); err != nil {
		return err
	}
	options := t.readOptions(columns)
	for _, file := range files {
		if err := read.Live(ctx, t.Storage, file.Live, options, func(batch *rows.Batch, _ []int64) error { return emit(batch) }); err != nil {
			return err
		}
	}
	return nil
}

// asOf returns a snapshot and the table with the columns that it had then, or for no id the present ones.
func (l *lake) asOf(t *table, snapshotID string) (*metadata.Snapshot, *table, error) {
	if snapshotID == "" {
		return t.Head(), t, nil
	}
	id, err := strconv.ParseInt(snapshotID, 10, 64)
	snapshot := t.Snapshot(id)
	if err != nil || snapshot == nil {
		return nil, nil, fault.New(fault.NotFound, "table %s has no snapshot %.30q", t.name, snapshotID).
			WithHint("list its snapshots with: loader table history %s", shell.Join(t.name.String()))
	}
	if snapshot.SchemaID == nil || t.Schema(*snapshot.SchemaID) == nil {
		return snapshot, t, nil
	}
	then, err := l.withSchema(t, t.Schema(*snapshot.SchemaID))
	return snapshot, then, err
}
