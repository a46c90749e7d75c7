package iceberg

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func (f *fixture) fate(job *commit.Job, intent commit.Intent) commit.Fate {
	return testkit.Must(f.Begin(job).Load(f.ctx)).Fate(intent)
}

func TestAConflictIsPlannedAgainOnTheNewHead(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(rowsOf("1,a"))
		job := f.stage(rowsOf("2,b"))
		session, plan := f.plan(job)
		rival := f.another().run(rowsOf("3,c"))
		_, err := plan.Send(f.ctx)
		testkit.WantError(t, err, fault.Unavailable, "another commit")
		testkit.Equal(t, "the fate", f.fate(job, plan.Intent()), commit.Dead)
		result := testkit.Must(f.finish(session))
		f.wantRows("1,a", "2,b", "3,c")
		testkit.Equal(t, "the parent", formatID(*f.table().Head().ParentID), rival.SnapshotID)
		testkit.Equal(t, "what the lost attempt left", f.sweep(job, result), commit.Swept{})
	})
}

func TestTheGuardSeesEachLaterReading(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	job := f.stage(upsert(commit.CopyOnWrite, "1,old"))
	session, plan := f.plan(job)
	f.run(rowsOf("2,b"))
	_, err := plan.Send(f.ctx)
	testkit.WantError(t, err, fault.Unavailable, "another commit")

	view := testkit.Must(session.Load(f.ctx))
	f.run(upsert(commit.CopyOnWrite, "1,new"))
	job.Guard = func(context.Context) error { return fault.New(fault.Overtaken, "too late") }
	_, err = view.Plan(f.ctx)
	testkit.WantError(t, err, fault.Overtaken, "too late")
}

func TestATableIsNotCreatedWithPropertiesThatNoLoadCouldFollow(t *testing.T) {
	f := embedded(t)
	planned := f.stage(rowsOf("1,a")).Spec.Table
	planned.Properties["write.metadata.metrics.default"] = "truncate(0)"
	if err := f.CreateTable(f.ctx, &planned); err == nil || testkit.Must(f.find(f.ctx, f.name)) != nil {
		t.Fatalf("got %v", err)
	}
}

func TestFenceKillsACommitInFlight(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		first := f.run(rowsOf("1,a"))
		job := f.stage(rowsOf("2,b"))
		_, plan := f.plan(job)
		testkit.Equal(t, "the fate", f.fate(job, plan.Intent()), commit.Pending)
		testkit.Check(t, testkit.Must(f.Begin(job).Load(f.ctx)).Fence(f.ctx, plan.Intent()))
		testkit.Equal(t, "the fate after the fence", f.fate(job, plan.Intent()), commit.Dead)

		// Even with its head back, the commit must not land.
		f.python(`table.manage_snapshots().set_current_snapshot(int(args[0])).commit()`, first.SnapshotID)
		_, err := plan.Send(f.ctx)
		testkit.WantError(t, err, fault.Unavailable, "another commit")
		testkit.Equal(t, "the files swept", f.sweep(job, nil).Files, 3)
		f.wantRows("1,a")
		testkit.Must(f.table().usedFiles(f.ctx))
	})
}

func TestFateOfACreateAndOfAVanishedTable(t *testing.T) {
	f := embedded(t)
	creator := f.stage(rowsOf("1,a"))
	_, creating := f.plan(creator)
	testkit.Equal(t, "the fate without a table", f.fate(creator, creating.Intent()), commit.Pending)
	testkit.WantError(t, testkit.Must(f.Begin(creator).Load(f.ctx)).Fence(f.ctx, creating.Intent()), fault.OutcomeUnknown, "loader table create")
	first := f.run(rowsOf("2,b"))
	testkit.Equal(t, "the fate with a rival's table", f.fate(creator, creating.Intent()), commit.Dead)

	job := f.stage(rowsOf("3,c"))
	_, plan := f.plan(job)
	f.python(`catalog.drop_table(args[0])`)
	testkit.Equal(t, "the fate in a dropped table", f.fate(job, plan.Intent()), commit.Untraceable)
	_, err := f.try(job)
	testkit.WantError(t, err, fault.NotFound, "dropped")
	f.run(rowsOf("4,d"))
	testkit.Equal(t, "the fate in another table", f.fate(job, plan.Intent()), commit.Untraceable)
	_, err = f.try(job)
	testkit.WantError(t, err, fault.Refused, "created again")
	_, err = plan.Send(f.ctx)
	testkit.WantError(t, err, fault.Unavailable, "another commit")
	testkit.Equal(t, "what is swept from a table that may only be renamed", f.sweep(first.Job, first.Result), commit.Swept{})
	f.wantRows("4,d")
}

func TestAMissingMetadataFileIsNotAMissingTable(t *testing.T) {
	f := embedded(t)
	job := f.run(rowsOf("1,a")).Job
	testkit.Check(t, f.table().Storage.Delete(f.ctx, f.table().File))
	_, err := f.another().Begin(job).Load(f.ctx)
	testkit.WantError(t, err, fault.Unsupported, "which is missing")
}

func TestTokensOutliveExpiryUntilTheyAreRecorded(t *testing.T) {
	f := embedded(t)
	recorded, pending := f.run(rowsOf("1,a")), f.run(rowsOf("2,b"))
	job := f.stage(rowsOf("3,c"))
	job.Recorded = func(context.Context, []string) ([]string, error) { return []string{recorded.StreamID}, nil }
	f.commit(job)
	testkit.Equal(t, "the tokens", len(f.table().recordNames(tokenPrefix)), 2)
	testkit.Equal(t, "the pruned stream's result", *f.commit(recorded.Job).Result, *recorded.Result)
	f.python(`table.maintenance.expire_snapshots().by_ids([int(id) for id in args[:2]]).commit()`, recorded.SnapshotID, pending.SnapshotID)
	testkit.Equal(t, "the expired stream's result", *f.commit(pending.Job).Result, *pending.Result)
	testkit.Equal(t, "its standing", testkit.Must(f.CommitStatus(f.ctx, f.name, pending.StreamID, *pending.Result)), commit.InEffect)
	testkit.Equal(t, "what is swept", f.sweep(pending.Job, pending.Result), commit.Swept{})
	testkit.Equal(t, "what is swept if the store takes it for failed", f.sweep(pending.Job, nil), commit.Swept{})
	f.wantRows("1,a", "2,b", "3,c")
}

func TestAStalledCommitterFindsItsCommitOnceItsTokenIsPruned(t *testing.T) {
	f := embedded(t)
	job := f.stage(upsert(commit.CopyOnWrite, "1,a"))
	job.Recorded = func(_ context.Context, streams []string) ([]string, error) { return streams, nil }
	stalled, plan := f.plan(job)
	result := testkit.Must(plan.Send(f.ctx))
	rival := f.stage(rowsOf("2,b"))
	rival.Recorded = job.Recorded
	f.commit(rival)
	testkit.Must(f.expire(f.ctx, f.table(), commit.Maintenance{KeepFor: new(time.Duration(0))}))
	testkit.Equal(t, "the result", *testkit.Must(stalled.Load(f.ctx)).Applied(), *result)
	f.wantRows("1,a", "2,b")
}

func TestDamagedStagedFilesFailTheCommit(t *testing.T) {
	for _, partitions := range []int{1, listAbove + 1} {
		f := embedded(t)
		var lines []string
		for i := range partitions {
			lines = append(lines, formatID(int64(i))+",a")
		}
		job := f.stage(stream{partitionBy: "id", rows: lines})
		for file := range job.Files(f.ctx) {
			path := strings.TrimPrefix(file.Location, "file://")
			testkit.Check(t, os.Truncate(path, 5))
			_, err := f.try(job)
			testkit.WantError(t, err, fault.Refused, "has 5 bytes")
			testkit.Check(t, os.Remove(path))
			_, err = f.try(job)
			testkit.WantError(t, err, fault.Refused, file.Location+": a staged file is missing")
			break
		}
		testkit.Equal(t, "the tables", len(testkit.Must(f.Tables(f.ctx))), 0)
	}
}
