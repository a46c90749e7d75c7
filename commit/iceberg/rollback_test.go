package iceberg

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func (f *fixture) tryEdit(edits schema.Edits, change commit.Alteration) (err error) {
	change.Table = *testkit.Must(f.Describe(f.ctx, f.name))
	if change.Schema, err = edits.Apply(change.Table.Schema); err == nil {
		_, err = f.Alter(f.ctx, change)
	}
	return err
}

// edit returns the alter's snapshot.
func (f *fixture) edit(edits schema.Edits, change commit.Alteration) string {
	f.t.Helper()
	testkit.Check(f.t, f.tryEdit(edits, change))
	return formatID(f.table().Head().ID)
}

func (f *fixture) moveTo(snapshotID string) {
	f.t.Helper()
	testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Snapshot: snapshotID}))
}

// state is all that a rollback must bring back.
func (f *fixture) state() string {
	described := testkit.Must(f.Describe(f.ctx, f.name))
	var checkpoints []string
	for _, c := range testkit.Must(f.Checkpoints(f.ctx, f.name)) {
		checkpoints = append(checkpoints, fmt.Sprintf("%s %s %s", c.Value, c.Log, c.Version))
	}
	return fmt.Sprint(described.Schema, originsByID(described.Schema), described.Partition, described.Properties, plain(f.scan("")), checkpoints)
}

func TestRollbackAndRedoBringBackColumnsWithTheirFiles(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		first := f.run(stream{columns: "id long, name string, gone string", rows: []string{"1,a,x"}})
		before := f.state()
		altered := f.edit(schema.Edits{Retype: []string{"id=string"}, Rename: []string{"name=title"}, Drop: []string{"gone"}, Add: []string{"extra int"}},
			commit.Alteration{PartitionBy: new("title"), Properties: map[string]string{"owner": "ann"}})
		last := f.run(rowsOf("007,b,5"))
		after := f.state()

		moved := testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: altered}))
		testkit.Equal(t, "the changes", fmt.Sprint(moved.SchemaChanges),
			"[changed column id from string to long renamed column title to name added column gone (string) dropped column extra (int)]")
		testkit.Equal(t, "the state after the rollback", f.state(), before)
		f.wantRows("1,a,x")
		f.maintain(commit.Maintenance{})
		f.moveTo(last.SnapshotID)
		testkit.Equal(t, "the state after the redo", f.state(), after)
		f.wantRows("1,a,NULL", "007,b,5")

		// A column that a load merely added stays.
		f.run(stream{columns: "id string, title string, extra int, more int", rows: []string{"8,c,1,2"}})
		f.moveTo(first.SnapshotID)
		f.maintain(keepNothing)
		f.wantRows("1,a,x,NULL")
		_, err := f.Rollback(f.ctx, f.name, commit.Rollback{Snapshot: last.SnapshotID})
		testkit.WantError(t, err, fault.NotFound, "expired")
	})
}

func TestAnyPathOfRollbacksEndsInTheStateOfItsSnapshot(t *testing.T) {
	const seed = 1
	f, random := embedded(t), rand.New(rand.NewPCG(seed, 0))
	snapshots := []string{f.run(stream{columns: "id int, name string", rows: []string{"0,a"}}).SnapshotID}
	states := map[string]string{snapshots[0]: f.state()}
	for step := 1; step <= 40; step++ {
		row, name := fmt.Sprint(step, ",a"), f.table().columns[1].Name
		switch random.IntN(10) {
		case 0, 1:
			f.run(f.advancing(step, row))
		case 2:
			f.run(overwrite("", row))
		case 3:
			removing := f.advancing(step)
			removing.checkpoint.Value = nil
			f.run(removing)
		case 4:
			f.edit(schema.Edits{Retype: []string{"id=" + []string{"int", "long", "string"}[random.IntN(3)]}, Rename: []string{name + "=" + fmt.Sprint("name", step%2)}}, commit.Alteration{})
		case 5:
			f.edit(schema.Edits{Drop: []string{name}, Add: []string{name + " string"}}, commit.Alteration{Properties: map[string]string{"step": row}})
		default:
			f.maintain(commit.Maintenance{})
			to := snapshots[random.IntN(len(snapshots))]
			f.moveTo(to)
			testkit.Equal(t, fmt.Sprintf("the state at step %d of seed %d", step, seed), f.state(), states[to])
		}
		head := formatID(f.table().Head().ID)
		snapshots, states[head] = append(snapshots, head), f.state()
	}
}

func TestRollbackMendsTheColumnsThatAnotherEnginesRollbackLeft(t *testing.T) {
	f := embedded(t)
	first := f.run(f.advancing(1, "1,a"))
	f.edit(schema.Edits{Retype: []string{"id=string"}}, commit.Alteration{})
	last := f.run(f.advancing(2, "x,b"))
	f.python(`table.manage_snapshots().set_current_snapshot(int(args[0])).commit()`, first.SnapshotID)
	f.moveTo(first.SnapshotID)
	f.wantRows("1,a")
	f.moveTo(last.SnapshotID)
	f.wantRows("1,a", "x,b")
	f.wantCheckpoint("2 [file1 file2]")
}

func TestLoadsStayRightOverMixedPartitionings(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a", "2,b", "3,b"))
	staged := f.stage(rowsOf("4,a"))
	unpartitioned := f.edit(schema.Edits{Retype: []string{"id=decimal(9,0)"}}, commit.Alteration{PartitionBy: new("bucket(2,id)")})
	f.run(upsert(commit.MergeOnRead, "1,c", "5,b"))
	f.edit(schema.Edits{}, commit.Alteration{PartitionBy: new("name")})
	f.commit(staged)
	f.run(upsert(commit.CopyOnWrite, "del 2,b", "6,a"))
	f.wantRows("1,c", "3,b", "4,a", "5,b", "6,a")

	dynamic := stream{operation: commit.Overwrite, dynamic: true, rows: []string{"7,b"}}
	_, err := f.try(f.stage(dynamic))
	testkit.WantError(t, err, fault.Refused, "table maintain")
	f.maintain(commit.Maintenance{})
	f.run(dynamic)
	f.wantRows("1,c", "4,a", "6,a", "7,b")

	testkit.WantError(t, f.tryEdit(schema.Edits{Drop: []string{"name"}}, commit.Alteration{PartitionBy: new("")}), fault.Refused, "partitioned")
	f.edit(schema.Edits{Rename: []string{"name=title"}}, commit.Alteration{PartitionBy: new("")})
	f.run(upsert(commit.MergeOnRead, "7,z"))
	f.wantRows("1,c", "4,a", "6,a", "7,z")
	java := services.RESTCatalog(t)
	wantOpens := func() {
		now := f.table()
		testkit.Equal(t, "Java's objection", java.Objection(t, testkit.Must(catalog.ReadMetadataFile(f.ctx, now.Storage, now.File))), "")
	}
	wantOpens()
	testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: unpartitioned}))
	f.wantRows("1,a,NULL", "2,b,NULL", "3,b,NULL")
	wantOpens()
}

func TestAnAlterRefusesWhatWouldSpoilTheTable(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	before := f.table().File
	for _, pair := range []string{
		"lakeload.checkpoint.files={}", "lakeload.format-version=2", "format-version=3", "write.parquet.compression-codec=rar",
		"write.merge.mode=fast", "write.metadata.previous-versions-max=many", "write.data.path=here", "schema.name-mapping.default={",
	} {
		name, value, _ := strings.Cut(pair, "=")
		if err := f.tryEdit(schema.Edits{}, commit.Alteration{Properties: map[string]string{name: value}}); err == nil || errors.Is(err, fault.Internal) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", pair, err)
		}
	}
	for _, edits := range []schema.Edits{{Add: []string{`"a b" int, a_x20b int`}}, {Rename: []string{"name=ID"}}, {Rename: []string{"name=__filename"}}} {
		testkit.WantError(t, f.tryEdit(edits, commit.Alteration{}), fault.SchemaMismatch)
	}
	testkit.Equal(t, "the metadata", f.table().File, before)
}
