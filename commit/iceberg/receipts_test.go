package iceberg

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

// changeRecords sets properties, and removes those whose names have one of some starts.
func (f *fixture) changeRecords(set map[string]string, prefixes ...string) {
	t := f.table()
	var unset []string
	for _, prefix := range prefixes {
		for _, name := range t.recordNames(prefix) {
			unset = append(unset, prefix+name)
		}
	}
	testkit.Check(f.t, f.catalog.Commit(f.ctx, catalog.Commit{
		Name: t.name, Base: t.Table, Requirements: t.RequireUnchanged(), Updates: metadata.ChangeProperties(set, unset),
	}))
}

// asIfReleasedEarlier takes away the records that the first release does not keep for long.
func (f *fixture) asIfReleasedEarlier() {
	f.changeRecords(nil, receiptsPrefix, horizonProperty, tokenPrefix)
}

func (f *fixture) expireOldSnapshots() {
	testkit.Must(f.expire(f.ctx, f.table(), keepNothing))
}

func (f *fixture) labelled(label, row string) *commit.Job {
	job := f.stage(rowsOf(row))
	job.Label = label
	return job
}

func TestAReceiptGivesTheWholeResult(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(rowsOf("1,a", "2,b"))
		merged := f.run(upsert(commit.CopyOnWrite, "1,x", "1,y", "del 2,NULL", "3,c"))
		f.run(rowsOf("4,d"))
		f.changeRecords(nil, tokenPrefix)
		f.expireOldSnapshots()
		testkit.Equal(t, "the result", *testkit.Must(f.Trace(f.ctx, merged.StreamID, merged.Spec)), *merged.Result)
		testkit.Equal(t, "its committer, to a retry", testkit.Must(f.Trace(f.ctx, "retry", merged.Spec)).CommittedBy, merged.StreamID)
	})
}

func TestReceiptsStaySmall(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	for name, test := range map[string]struct {
		labelEvery, receipts, kilobytes int
	}{"no labels": {1 << 30, 1000, 100}, "some": {10, 1000 + 500, 160}, "all": {1, 2000, 220}} {
		table := *f.table().Table.Table
		table.Properties, table.Snapshots = map[string]string{}, nil
		r := testkit.Must(testkit.Must(f.newTable(f.table().name, &catalog.Table{Table: &table})).receiptLog())
		for i := 1; i <= 6000; i++ {
			summary := map[string]string{summaryStream: fmt.Sprintf("%036d", i)}
			if i%test.labelEvery == 0 {
				summary[summaryLabel] = strings.Repeat("long label", 100) + fmt.Sprint(i)
			}
			r.add(newReceipt(summary, commit.Result{
				SnapshotID: formatID(1<<62 + int64(i)), Sequence: int64(i), Since: int64(i), Counts: commit.Counts{Inserted: 100_000}, Files: 1,
			}))
		}
		r.trim(f.ctx, &commit.Job{Open: func(context.Context) ([]string, error) { return nil, nil }})
		r.changes(table.Properties)
		size := 0
		for property, page := range table.Properties {
			size += len(property) + len(page)
		}
		testkit.Equal(t, name+": the receipts", len(testkit.Must(r.table.receipts(""))), test.receipts)
		if t.Log(name, size); size > test.kilobytes*1000 {
			t.Errorf("%s: the receipts take %d bytes", name, size)
		}
	}
}

func TestTheCommitsOfAnEarlierReleaseGetReceiptsBeforeTheyExpire(t *testing.T) {
	for name, next := range map[string]func(*fixture){"from a commit": func(f *fixture) { f.run(rowsOf("3,c")) }, "from expiry": func(*fixture) {}} {
		f := embedded(t)
		old := f.commit(f.labelled("night", "1,a"))
		old.Since = 0
		f.run(rowsOf("2,b"))
		f.asIfReleasedEarlier()
		next(f)
		f.expireOldSnapshots()
		_, err := f.try(f.labelled("night", "1,a"))
		testkit.WantError(t, err, fault.LabelConflict, old.StreamID)
		testkit.Equal(t, name+": its standing", f.standing(old), commit.InEffect)
	}
}

func TestOnlyItsFilesShowAnExpiredCommitOfAnEarlierRelease(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	open, applied := f.stage(rowsOf("2,b")), f.run(rowsOf("3,c"))
	applied.Since = 0
	f.run(rowsOf("4,d"))
	f.expireOldSnapshots()
	f.asIfReleasedEarlier()
	_, err := f.try(applied.Job)
	testkit.WantError(t, err, fault.Untraceable, "lists files of stream")
	f.sweep(applied.Job, nil)
	f.commit(open)
	testkit.Equal(t, "its standing", f.standing(applied), commit.Expired)
	f.wantRows("1,a", "2,b", "3,c", "4,d")
}

func TestGCSparesAFailedStreamsFileThatAnotherEngineAdded(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	failed := f.stage(rowsOf("2,b"))
	for file := range failed.Files(f.ctx) {
		f.python(`
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
with table.transaction() as change, change.update_snapshot().fast_append() as append:
    append.append_data_file(DataFile.from_args(content=DataFileContent.DATA, file_path=args[0], file_format=FileFormat.PARQUET,
        partition=Record(), record_count=1, file_size_in_bytes=int(args[1])))`, file.Location, formatID(file.Size))
	}
	added := formatID(f.table().Head().ID)
	f.run(stream{operation: commit.Overwrite, rows: []string{"3,c"}})
	testkit.Equal(t, "what is swept", f.sweep(failed, nil), commit.Swept{})
	testkit.Equal(t, "the rows of the earlier snapshot", len(f.scan(added)), 2)
}

func TestAnotherEnginesRollbackIsRememberedThroughItsExpiry(t *testing.T) {
	f := embedded(t)
	first, lost := f.run(rowsOf("1,a")), f.run(rowsOf("2,b"))
	f.python(`table.manage_snapshots().set_current_snapshot(int(args[0])).commit()`, first.SnapshotID)
	third := f.run(rowsOf("3,c"))
	f.run(rowsOf("4,d"))
	f.python(`table.maintenance.expire_snapshots().by_ids([int(id) for id in args[:3]]).commit()`, first.SnapshotID, lost.SnapshotID, third.SnapshotID)
	testkit.Equal(t, "the undone commit's standing", f.standing(lost), commit.Lost)
	testkit.Equal(t, "the first's", f.standing(first), commit.InEffect)
}

func TestAnUndoneCommitThatAnotherEngineBringsBackOutlivesItsSnapshot(t *testing.T) {
	f := embedded(t)
	f.run(f.advancing(1, "1,a"))
	job := f.stage(f.advancing(2, "2,b"))
	job.Label = "night"
	revived := f.commit(job)
	testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: revived.StreamID}))
	f.python(`table.manage_snapshots().set_current_snapshot(int(args[0])).commit()`, revived.SnapshotID)
	f.run(rowsOf("3,c"))
	f.python(`table.maintenance.expire_snapshots().by_ids([int(args[0])]).commit()`, revived.SnapshotID)
	testkit.Equal(t, "its standing", f.standing(revived), commit.InEffect)
	_, err := f.try(f.labelled("night", "2,b"))
	testkit.WantError(t, err, fault.LabelConflict, revived.StreamID)
	f.wantCheckpoint("1 [file1] stale")
	f.run(f.advancing(2))
	f.wantCheckpoint("2 [file1 file2]")
}

func TestARestoredStoreCannotPassACommittedStreamForOpen(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	f.changeRecords(map[string]string{keepReceiptsProperty: "1"})
	applied := f.run(rowsOf("2,b"))
	// The first of these drops the receipt, and the second finds it behind the horizon.
	for _, row := range []string{"3,c", "4,d"} {
		job := f.stage(rowsOf(row))
		job.Open = func(context.Context) ([]string, error) { return []string{applied.StreamID}, nil }
		f.commit(job)
	}
	f.changeRecords(nil, tokenPrefix)
	f.expireOldSnapshots()
	_, err := f.try(applied.Job)
	testkit.WantError(t, err, fault.Untraceable, "can no longer tell")
}
