package iceberg

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func (f *fixture) maintain(options commit.Maintenance) commit.Maintained {
	f.t.Helper()
	done, err := f.Maintain(f.ctx, f.name, options)
	testkit.Check(f.t, err)
	return done
}

// interceptor lets a test act around each commit.
type interceptor struct {
	catalog.Catalog
	around func(send func() error) error
}

func (i interceptor) Commit(ctx context.Context, commit catalog.Commit) error {
	return i.around(func() error { return i.Catalog.Commit(ctx, commit) })
}

// beforeCommit runs a rival once, between the planning of the next commit and its sending.
func (f *fixture) beforeCommit(rival func()) {
	f.catalog = interceptor{f.catalog, func(send func() error) error {
		rival()
		rival = func() {}
		return send()
	}}
}

func (f *fixture) put(location string) string {
	f.t.Helper()
	testkit.Check(f.t, manifest.WriteAll(f.ctx, f.table().Storage, location, []byte("x")))
	return location
}

func (f *fixture) exists(location string) bool {
	_, err := f.table().Storage.Stat(f.ctx, location)
	return err == nil
}

func TestMaintainCompactsExpiresAndRemoves(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(stream{partitionBy: "name", rows: []string{"1,a", "2,a", "3,b"}})
		f.run(rowsOf("4,a", "5,c"))
		deleting := f.run(upsert(commit.MergeOnRead, "del 1,NULL"))
		f.sweep(deleting.Job, deleting.Result)
		testkit.Equal(t, "the first run", f.maintain(commit.Maintenance{}), commit.Maintained{FilesCompacted: 2, FilesWritten: 1, DeleteFilesGone: 1})
		testkit.Equal(t, "a second run", f.maintain(commit.Maintenance{}), commit.Maintained{})
		f.wantTotals()

		orphan := f.put(f.table().DataFolder() + "/orphan.parquet")
		options := keepNothing
		options.OrphanAge, options.KeepLast = time.Hour, 2
		testkit.Equal(t, "the snapshots expired", f.maintain(options).SnapshotsExpired, 2)
		options.KeepLast = 0
		testkit.Equal(t, "the snapshots expired", f.maintain(options).SnapshotsExpired, 1)
		testkit.Equal(t, "a young orphan staying", f.exists(orphan), true)
		testkit.Equal(t, "what is removed", f.maintain(keepNothing).Removed, commit.Swept{Files: 1, Bytes: 1})
		f.wantRows("2,a", "3,b", "4,a", "5,c")
		f.wantTidy()
	})
}

func TestCompactionKeepsWhatARivalDid(t *testing.T) {
	for _, mode := range mergeModes {
		f := embedded(t)
		f.run(stream{partitionBy: "name", rows: []string{"1,a", "2,a", "3,b"}})
		f.run(rowsOf("4,a", "5,b"))
		f.beforeCommit(func() { f.another().run(upsert(mode, "del 1,NULL", "6,b")) })
		testkit.Equal(t, "the files compacted", f.maintain(commit.Maintenance{OrphanAge: time.Hour}).FilesCompacted, 2)
		f.wantRows("2,a", "3,b", "4,a", "5,b", "6,b")
	}
}

func TestChoresSurviveLostReplies(t *testing.T) {
	f := embedded(t)
	f.catalog = interceptor{f.catalog, func(send func() error) error {
		testkit.Check(t, send())
		return fault.New(fault.Unavailable, "the reply was lost")
	}}
	testkit.Check(t, f.CreateTable(f.ctx, &f.spec(stream{}, "").Table))
	f.run(rowsOf("1,a"))
	f.run(rowsOf("2,b"))
	testkit.Equal(t, "the streams undone", len(testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: f.run(rowsOf("3,c")).StreamID})).Streams), 1)
	done := f.maintain(keepNothing)
	testkit.Equal(t, "what was done", [2]int{done.FilesCompacted, done.SnapshotsExpired}, [2]int{2, 4})
	f.wantRows("1,a", "2,b")
	f.wantTidy()
}

func TestMaintainSparesLiveStreams(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	live, committing := f.stage(rowsOf("2,b")), f.stage(rowsOf("3,c"))
	_, plan := f.plan(committing)
	options := keepNothing
	options.Protected = func(context.Context) (map[string]string, error) {
		_, err := plan.Send(f.ctx)
		return map[string]string{"a-retry": live.Spec.Folder}, err
	}
	testkit.Equal(t, "what is removed", f.maintain(options).Removed, commit.Swept{})
	f.commit(live)
	f.wantRows("1,a", "2,b", "3,c")
}

func TestExpiryHonoursRefsAndGC(t *testing.T) {
	f := embedded(t)
	tagged := f.run(rowsOf("1,a"))
	f.run(overwrite("", "2,b"))
	f.run(overwrite("", "3,c"))
	f.python(`
table.manage_snapshots().create_tag(int(args[0]), "kept").create_tag(table.snapshots()[1].snapshot_id, "brief", max_ref_age_ms=1).commit()
table.transaction().set_properties({"gc.enabled": "false"}).commit_transaction()`, tagged.SnapshotID)
	testkit.Equal(t, "what is done without gc", f.maintain(keepNothing), commit.Maintained{})
	f.python(`table.transaction().remove_properties("gc.enabled").commit_transaction()`)
	testkit.Equal(t, "the snapshots expired", f.maintain(keepNothing).SnapshotsExpired, 1)
	testkit.Equal(t, "the tagged rows", f.python(`print(sorted(table.refs()), table.scan(snapshot_id=int(args[0])).to_arrow()["id"].to_pylist())`, tagged.SnapshotID), "['kept', 'main'] [1]")
	f.wantTidy()
}

func TestOrphansAreNeverAnotherTablesFiles(t *testing.T) {
	for _, place := range []string{"", "/data/inner"} {
		f := embedded(t)
		f.run(rowsOf("1,a"))
		f.py.Run(t, `
data = pa.table({"id": [7]})
catalog.create_table("shop.other", data.schema, location=args[0]).append(data)`, f.table().Location+place)
		orphan := f.put(f.table().DataFolder() + "/orphan.parquet")
		f.run(overwrite("", "2,b"))
		if done := f.maintain(keepNothing); done.Removed.Files < 3 {
			t.Errorf("the expired files were left: %+v", done)
		}
		testkit.Equal(t, "the orphan staying", f.exists(orphan), place == "")
		randomrows.EqualLines(t, f.py.Read(t, "shop.other").Lines(), []string{"7"})
	}
}

func TestOrphansAreNeverFilesSpelledAnotherWay(t *testing.T) {
	f := embedded(t)
	f.run(stream{})
	folder, link := strings.TrimPrefix(f.table().DataFolder(), "file://")+"/a=x%2Fy", t.TempDir()+"/link"
	testkit.Check(t, os.MkdirAll(folder, 0o777))
	testkit.Check(t, os.Symlink(f.config.Warehouse, link))
	paths := []string{folder + "/0.parquet", "file:" + folder + "//1.parquet", strings.Replace(folder, f.config.Warehouse, link, 1) + "/2.parquet"}
	f.python(`
for i, path in enumerate(args[0]):
    pq.write_table(pa.table({"id": [i], "name": ["x"]}), path.removeprefix("file:"))
table.add_files(args[0])
table.transaction().set_properties({"write.target-file-size-bytes": "100"}).commit_transaction()`, paths)
	pending := f.put(f.table().MetadataFolder() + "/09999-about-to-land.metadata.json")
	testkit.Equal(t, "the files compacted", f.maintain(keepNothing).FilesCompacted, 0)
	testkit.Equal(t, "a commit's new metadata staying", f.exists(pending), true)
	f.wantRows("0,x", "1,x", "2,x")
}

// A map is the model of random operations, rollbacks and maintenance.
func TestRandomHistoriesMatchAModel(t *testing.T) {
	for seed := range uint64(3) {
		f, random := embedded(t), rand.New(rand.NewPCG(seed, 0))
		f.run(stream{partitionBy: "name"})
		type undo struct {
			stream string
			before map[int]string
		}
		model, undos := map[int]string{}, []undo{}
		for step := range 30 {
			switch choice := random.IntN(10); {
			case choice == 0:
				f.maintain(commit.Maintenance{})
			case choice == 1:
				f.maintain(keepNothing)
				undos = nil
			case choice == 2 && len(undos) > 0:
				back := random.IntN(len(undos))
				testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: undos[back].stream}))
				model, undos = undos[back].before, undos[:back]
			default:
				before := maps.Clone(model)
				done := f.run(randomStream(random, model, 100+step))
				f.sweep(done.Job, done.Result)
				undos = append(undos, undo{done.StreamID, before})
			}
			if diff := randomrows.Diff(plain(f.scan("")), linesOf(model)); diff != "" {
				t.Fatalf("seed %d, step %d: %s", seed, step, diff)
			}
		}
		f.wantRows(linesOf(model)...)
		f.wantTotals()
	}
}

func randomStream(random *rand.Rand, model map[int]string, newID int) stream {
	name := func() string { return string(rune('a' + random.IntN(3))) }
	if random.IntN(3) == 0 {
		s, replaced := rowsOf(), name()
		if random.IntN(2) == 0 {
			s = dynamic()
			maps.DeleteFunc(model, func(_ int, name string) bool { return name == replaced })
		}
		model[newID], s.rows = replaced, []string{fmt.Sprintf("%d,%s", newID, replaced)}
		return s
	}
	s := upsert(mergeModes[random.IntN(2)])
	for range 5 {
		id := random.IntN(12)
		if model[id] = name(); random.IntN(4) == 0 {
			delete(model, id)
			s.rows = append(s.rows, fmt.Sprintf("del %d,NULL", id))
		} else {
			s.rows = append(s.rows, fmt.Sprintf("%d,%s", id, model[id]))
		}
	}
	return s
}

func linesOf(model map[int]string) (lines []string) {
	for id, name := range model {
		lines = append(lines, fmt.Sprintf("%d,%s", id, name))
	}
	slices.Sort(lines)
	return lines
}

func TestMaintainDeletesNothingThroughALink(t *testing.T) {
	f := embedded(t)
	load := f.run(rowsOf("1,a"))
	data, outside := strings.TrimPrefix(f.table().DataFolder(), "file://"), t.TempDir()
	foreign, orphan := f.put(outside+"/export.parquet"), f.put(data+"/orphan.parquet")
	testkit.Check(t, os.Symlink(outside, data+"/imported"))
	testkit.Check(t, os.Symlink(load.StreamID, data+"/latest"))
	f.maintain(keepNothing)
	testkit.Equal(t, "what exists of the foreign file and the orphan", [2]bool{f.exists(foreign), f.exists(orphan)}, [2]bool{true, false})
	f.wantRows("1,a")
}
