package iceberg

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestAppendCreatesTheTableAndSharesItWithPyIceberg(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		job := f.stage(rowsOf("1,nut", "2,NULL"))
		job.Label = "night-7"
		_, err := f.Describe(f.ctx, f.name)
		testkit.WantError(t, err, fault.NotFound, f.name)
		first := f.commit(job)
		testkit.Equal(t, "the result", *first.Result, commit.Result{
			TableUUID: job.Spec.Table.UUID, SnapshotID: first.SnapshotID, Sequence: 1, Since: 1, Counts: commit.Counts{Inserted: 2}, Files: 1,
		})
		testkit.Equal(t, "the result of a second try", *f.another().commit(job).Result, *first.Result)
		testkit.Equal(t, "what is swept", f.sweep(job, first.Result), commit.Swept{})
		f.wantRows("1,nut", "2,NULL")

		f.python(`table.append(pa.table({"id": [3], "name": ["cog"]}))`)
		f.run(rowsOf("4,pin"))
		f.wantRows("1,nut", "2,NULL", "3,cog", "4,pin")
		randomrows.EqualLines(t, plain(f.scan(first.SnapshotID)), []string{"1,nut", "2,NULL"})
		history := testkit.Must(f.History(f.ctx, f.name))
		testkit.Equal(t, "the history", fmt.Sprintln(len(history), history[0].Label, history[1].StreamID, history[2].Rows, history[2].Files), "3 night-7  4 3\n")
		testkit.Equal(t, "the inspected files", f.python(`print(len(table.inspect.files()), len(table.inspect.entries()), len(table.inspect.manifests()))`), "3 3 3")
		if names := strings.Join(testkit.Must(f.Tables(f.ctx)), " "); !strings.Contains(names, f.name) {
			t.Errorf("the tables are %s", names)
		}
	})
}

func TestEveryTypeArrives(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		columns := randomrows.EveryType()
		batch := randomrows.New(1).Extremes(columns)
		f.run(stream{columns: columns.String(), batch: batch})
		testkit.Equal(t, "the schema", testkit.Must(f.Describe(f.ctx, f.name)).Schema.Equal(columns), true)
		randomrows.EqualLines(t, f.scan(""), randomrows.Sorted(randomrows.Lines(batch)))
		randomrows.EqualUnordered(t, f.py.Read(t, f.name).Rows, batch)
	})
}

func TestAppendToATableOfPyIceberg(t *testing.T) {
	f := embeddedIn(t, t.TempDir())
	f.name = "a.b.orders"
	data := filepath.Join(t.TempDir(), "elsewhere")
	f.py.Run(t, `
catalog.create_namespace("a.b")
table = catalog.create_table(args[0], pa.schema([("id", pa.int64()), ("name", pa.string())]), properties={"write.data.path": args[1], "s3.secret-access-key": "x"})
table.append(pa.table({"id": [1], "name": ["nut"]}))
table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first").commit()
with table.update_sort_order() as order:
    from pyiceberg.transforms import IdentityTransform
    order.asc("id", IdentityTransform())`, f.name, data)
	job := f.run(rowsOf("2,bolt"))
	f.wantRows("1,nut", "2,bolt")
	testkit.Equal(t, "the data folder", filepath.Dir(job.Spec.Folder), data)
	testkit.Equal(t, "the properties", fmt.Sprint(job.Spec.Table.Properties), "map[lakeload.parquet.delta-encoding:false write.data.path:"+data+"]")
	testkit.Equal(t, "what PyIceberg set", f.python(`print(sorted(table.refs()), len(table.sort_order().fields))`), "['first', 'main'] 1")
}

func TestCatalogLayoutOfPyIceberg(t *testing.T) {
	folder := t.TempDir()
	pyiceberg.Lake(folder).Run(t, `catalog.create_namespace("shop", {"location": args[0]})`, folder+"/own")
	f := embeddedIn(t, folder)
	if location := f.run(rowsOf("1,nut")).Spec.Table.Location; !strings.HasPrefix(location, folder+"/own/orders-") {
		t.Errorf("the table is at %s", location)
	}
	f.wantRows("1,nut")
}

func TestCatalogBehindAPooler(t *testing.T) {
	database, warehouse := services.Postgres(t), t.TempDir()
	f := newFixture(t, catalog.Config{Address: services.PgBouncer(t, database), Warehouse: warehouse}, pyiceberg.SQL(database, warehouse), "shop.orders")
	f.run(rowsOf("1,nut"))
	f.run(rowsOf("2,bolt"))
	f.wantRows("1,nut", "2,bolt")
}

func TestAwkwardNamesAndFolders(t *testing.T) {
	for _, folder := range []string{"my lake", "100% #1 ü"} {
		f := embeddedIn(t, t.TempDir())
		f.config.Warehouse = filepath.Join(t.TempDir(), folder)
		f = f.another()
		for _, f.name = range []string{"/ns./a/b", "n s.o'rders?#%41", "日本._表"} {
			f.run(rowsOf("1,nut"))
			f.wantRows("1,nut")
			testkit.Equal(t, "the warehouse", filepath.Dir(filepath.Dir(f.table().Location)), f.config.Warehouse)
		}
		for _, f.name = range []string{"orders", "ns.a/../b", "ns.a\x00"} {
			_, err := f.Describe(f.ctx, f.name)
			testkit.WantError(t, err, fault.Usage, "NAMESPACE.NAME")
		}
	}
}

func TestOpenCreatesNothingUnlessAsked(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "lake")
	_, err := Open(t.Context(), catalog.Config{Address: filepath.Join(folder, "catalog.db")}, resource.New(0, 0, ""))
	testkit.WantError(t, err, fault.NotFound, "no Iceberg catalog")
	if _, err := os.Stat(folder); err == nil {
		t.Error("the folder was made")
	}
	database := services.Postgres(t)
	for range 2 {
		_, err = Open(t.Context(), catalog.Config{Address: database}, resource.New(0, 0, ""))
		testkit.WantError(t, err, fault.NotFound, "no Iceberg catalog")
	}
	_, err = Open(t.Context(), catalog.Config{Address: strings.Replace(database, services.PostgresPassword, "wrong-secret", 1)}, resource.New(0, 0, ""))
	testkit.WantError(t, err, fault.Denied, "--catalog")
	testkit.Equal(t, "the secret showing", strings.Contains(err.Error(), "wrong-secret"), false)
}

func TestOtherFormatVersionsAreRefused(t *testing.T) {
	f := embedded(t)
	f.py.Run(t, `
catalog.create_namespace("shop")
catalog.create_table(args[0], pa.schema([("id", pa.int64()), ("name", pa.string())]), properties={"format-version": "1"}).append(pa.table({"id": [1], "name": ["nut"]}))`, f.name)
	_, err := f.Describe(f.ctx, f.name)
	testkit.WantError(t, err, fault.Unsupported, "format v1")

	f.python(`table.transaction().upgrade_table_version(2).commit_transaction()`)
	f.run(rowsOf("2,bolt"))
	f.run(upsert(commit.MergeOnRead, "1,cog"))
	f.wantRows("1,cog", "2,bolt")
	f.maintain(commit.Maintenance{})
	f.wantRows("1,cog", "2,bolt")
}

func TestCreateTable(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		planned := &f.spec(stream{partitionBy: "bucket(4,id)"}, "").Table
		testkit.Check(t, f.CreateTable(f.ctx, planned))
		testkit.Equal(t, "the table", fmt.Sprint(testkit.Must(f.Describe(f.ctx, f.name)).Partition), fmt.Sprint(planned.Partition))
		testkit.WantError(t, f.CreateTable(f.ctx, testkit.Must(f.PlanTable(f.ctx, f.name, planned.Schema, ""))), fault.AlreadyExists, f.name)
		f.wantRows()
		f.run(stream{})
		f.run(rowsOf("1,nut"))
		f.wantRows("1,nut")
	})
}

func TestRacingCreatorsAllLand(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		var want []string
		var group errgroup.Group
		done := make([]committed, 6)
		for i := range done {
			want = append(want, fmt.Sprintf("%d,x", i))
			done[i].Job = f.stage(stream{partitionBy: "name", rows: want[i:]})
		}
		for i := range done {
			process := f.another()
			group.Go(func() (err error) { done[i].Result, err = process.try(done[i].Job); return err })
		}
		testkit.Check(t, group.Wait())
		winners := 0
		for _, each := range done {
			f.sweep(each.Job, each.Result)
			if !each.Rewritten {
				winners++
			}
		}
		testkit.Equal(t, "the number that created the table", winners, 1)
		f.wantRows(want...)
		if !strings.HasPrefix(f.config.Address, "http") { // The REST server leaves the metadata of lost commits.
			f.wantTidy()
			testkit.Equal(t, "the folders in the namespace", len(testkit.Must(os.ReadDir(filepath.Join(f.config.Warehouse, "shop")))), 1)
		}
	})
}

func TestManyCommitsKeepMetadataSmall(t *testing.T) {
	f := embedded(t)
	planned := &f.spec(stream{partitionBy: "name"}, "").Table
	planned.Properties["commit.manifest.min-count-to-merge"], planned.Properties["write.metadata.previous-versions-max"] = "4", "2"
	testkit.Check(t, f.CreateTable(f.ctx, planned))
	var want []string
	for i := range 11 {
		want = append(want, fmt.Sprintf("%d,n%d", i, i%3))
		f.run(rowsOf(want[i]))
	}
	f.wantRows(want...)
	f.wantTidy()
	table := f.table()
	testkit.Equal(t, "the manifests", len(testkit.Must(manifest.ReadList(f.ctx, table.Storage, table.Head()))), 2)
	testkit.Equal(t, "the earlier metadata files", len(table.MetadataLog), 2)
	testkit.Equal(t, "the sequence numbers", f.python(`print(sorted(table.inspect.entries()["sequence_number"].to_pylist()))`), "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]")
	testkit.Equal(t, "a filtered scan", len(f.py.Scan(t, f.name, pyiceberg.Scan{Filter: "name = 'n2'"}).Lines()), 3)
}
