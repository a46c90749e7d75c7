package iceberg

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestAnotherEnginesRollbackTakesTheMarkOffClearValues(t *testing.T) {
	f := embedded(t)
	hashing := func(operation commit.Operation) *commit.Job {
		job := f.stage(stream{operation: operation, rows: []string{"2,ab"}})
		job.Spec.Schema[1].Origin.Hashed = "key"
		return job
	}
	moveMain := func(to int64, wantHashed string) {
		t.Helper()
		now, reset := f.table(), metadata.SetRef(metadata.Main, metadata.Ref{SnapshotID: to, Type: metadata.Branch})
		testkit.Check(t, f.catalog.Commit(f.ctx, catalog.Commit{Name: now.name, Base: now.Table, Updates: []metadata.Update{reset}}))
		testkit.Equal(t, "the hashed column", commit.FirstHashed(f.table().describe().Schema), wantHashed)
	}
	f.run(rowsOf("1,nut"))
	plain := f.table().Head().ID
	f.commit(hashing(commit.Overwrite))
	hashed := f.table().Head().ID
	testkit.Equal(t, "the format", f.table().Properties[formatProperty], "2")
	moveMain(plain, "")
	moveMain(hashed, "name")
	moveMain(plain, "")
	_, err := f.try(hashing(commit.Append))
	testkit.WantError(t, err, fault.SchemaMismatch, "not hashed", "--mode overwrite")
	f.commit(hashing(commit.Overwrite))
	moveMain(f.table().Head().ID, "name")
}
