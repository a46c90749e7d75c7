package iceberg

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

var mergeModes = []commit.MergeMode{commit.CopyOnWrite, commit.MergeOnRead}

func TestUpsertInBothModes(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(stream{partitionBy: "truncate(1,name)", rows: []string{"10,a", "20,ab", "30,ac"}})
		f.run(upsert(commit.MergeOnRead, "del 10,NULL"))
		f.wantRows("20,ab", "30,ac")
		job := f.stage(upsert(commit.CopyOnWrite, "20,z", "40,d"))
		testkit.Equal(t, "the preview", testkit.Must(f.Preview(f.ctx, job)), commit.Counts{Inserted: 1, Updated: 1})
		done := f.commit(job)
		testkit.Equal(t, "the counts", done.Counts, commit.Counts{Inserted: 1, Updated: 1})
		testkit.Equal(t, "the files swept", f.sweep(job, done.Result).Files, 1)
		f.wantRows("20,z", "30,ac", "40,d")
		testkit.Equal(t, "the delete files left", f.table().Head().Count("total-delete-files"), 0)
		f.wantTotals()
	})
}

func TestAnUpsertThatLosesARaceSeesTheRivalsRows(t *testing.T) {
	for _, mode := range mergeModes {
		for name, test := range map[string]struct {
			rival func(*fixture)
			want  []string
		}{
			"upsert":     {func(f *fixture) { f.run(upsert(mode, "del 2,NULL", "4,rival")) }, []string{"1,x", "3,c", "4,y"}},
			"append":     {func(f *fixture) { f.run(rowsOf("4,rival", "5,e")) }, []string{"1,x", "2,b", "3,c", "4,y", "5,e"}},
			"overwrite":  {func(f *fixture) { f.run(overwrite("", "5,e")) }, []string{"1,x", "4,y", "5,e"}},
			"compaction": {func(f *fixture) { f.maintain(commit.Maintenance{OrphanAge: actionGrace}) }, []string{"1,x", "2,b", "3,c", "4,y"}},
		} {
			t.Run(string(mode)+" "+name, func(t *testing.T) {
				f := embedded(t)
				f.run(rowsOf("1,a", "2,b"))
				f.run(rowsOf("3,c"))
				job := f.stage(upsert(mode, "1,x", "4,y"))
				session, plan := f.plan(job)
				test.rival(f)
				if _, err := plan.Send(f.ctx); err == nil {
					t.Fatal("the stale plan was committed")
				}
				f.sweep(job, testkit.Must(f.finish(session)))
				f.wantRows(test.want...)
			})
		}
	}
}

func TestReplaceRemovesRowsBeforeAnAppend(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a.csv", "2,b.csv", "3,a.csv"))
	s := stream{rows: []string{"4,a.csv"}, replace: &commit.Replace{Column: 2, Values: []string{"a.csv"}}, options: commit.Options{MaxDelete: new(0.4)}}
	done := f.run(s)
	testkit.Equal(t, "the counts", done.Counts, commit.Counts{Inserted: 1, Deleted: 2})
	f.sweep(done.Job, done.Result)
	f.wantRows("2,b.csv", "4,a.csv")
	f.wantTidy()
}

// deleteByEquality commits what a streaming engine would: a delete by key, and new rows in the same snapshot.
func (f *fixture) deleteByEquality(key string, lines ...string) {
	t, producer := f.table(), newActionProducer("other")
	deletes := t.newFiles(producer.newName(t.DataFolder(), "deletes"), t.columns[:1], partition.Spec{})
	testkit.Check(f.t, deletes.Write(f.ctx, parseRows(f.t, t.columns[:1], []string{key}, false)))
	files := testkit.Must(deletes.Finish(f.ctx))
	files[0].Content, files[0].EqualityIDs = datafile.EqualityDeletes, []int{t.columns[0].ID}
	for file := range f.stage(rowsOf(lines...)).Files(f.ctx) {
		files = append(files, file)
	}
	d := producer.newDraft(t, t, nil)
	testkit.Check(f.t, d.add(f.ctx, each(files)))
	testkit.Check(f.t, d.carryAll(f.ctx))
	testkit.Check(f.t, f.catalog.Commit(f.ctx, testkit.Must(d.finish(f.ctx))))
}

func TestEqualityDeletesReachOnlyOlderFiles(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,old", "2,b"))
	f.deleteByEquality("1", "1,new")
	randomrows.EqualLines(t, plain(f.scan("")), []string{"1,new", "2,b"})
	testkit.Equal(t, "the rows in the history", testkit.Must(f.Describe(f.ctx, f.name)).Head.Rows, -1)
	testkit.Equal(t, "the counts", f.run(upsert(commit.MergeOnRead, "1,newer")).Counts, commit.Counts{Updated: 1})
	f.maintain(commit.Maintenance{})
	f.wantRows("1,newer", "2,b")
}

func TestTrinoIsRefusedAKeyThatTookAnotherColumnsName(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	f.python(`
with table.update_schema() as change:
    change.rename_column("name", "title")`)
	spec := &commit.Spec{Keys: []int{1}}
	testkit.Check(t, checkSuitsTrino(f.table(), spec))
	f.python(`
with table.update_schema() as change:
    change.rename_column("id", "name")`)
	testkit.WantError(t, checkSuitsTrino(f.table(), spec), fault.Unsupported, `"name"`)
}
