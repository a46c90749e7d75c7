package iceberg

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func (s stream) with(edits string) stream { s.edits = edits; return s }

// named is another table of the same catalog.
func (f *fixture) named(t *testing.T, name string) *fixture {
	other := *f
	other.t, other.name = t, f.name+"_"+strings.NewReplacer(" ", "_", "-", "_").Replace(name)
	return &other
}

func (f *fixture) origin(path string) (origin schema.Origin) {
	testkit.Must(f.Describe(f.ctx, f.name)).Schema.Walk(func(at string, field *schema.Field) {
		if at == path {
			origin = field.Origin
		}
	})
	return origin
}

func (f *fixture) alter(edits string) error {
	t := f.table()
	d, _, err := f.alterDraft(f.ctx, newActionProducer("alter"), t, commit.Alteration{Table: *t.describe(), Schema: edited(t.withOrigins(), edits)})
	if err != nil {
		return err
	}
	d.snapshot.Summary[summaryAction] = "alter"
	return f.catalog.Commit(f.ctx, testkit.Must(d.finish(f.ctx)))
}

func TestOriginsAreRemembered(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "id int, a string, b string", edits: "id?; a??; b??", rows: []string{"1,NULL,NULL"}})
	filling, marking := f.stage(rowsOf("2,x,NULL")), f.stage(rowsOf("3,NULL,NULL"))
	marking.Spec.Schema[1].Origin = marking.Spec.Schema[1].Origin.From("topic", "7")
	f.commit(filling)
	f.commit(marking)
	testkit.Equal(t, "a's origin", f.origin("a").Equal(schema.Origin{Guessed: true, Sources: map[string]string{"topic": "7"}}), true)
	testkit.Equal(t, "b being untyped", f.origin("b").Untyped, true)
	testkit.Equal(t, "the property as users see it", f.table().describe().Properties[originsProperty], "")
	idle, _ := f.plan(f.stage(rowsOf("4,y,NULL")))
	testkit.Equal(t, "the updates of a load that changes no column", len(idle.(*session).attempts[0].updates), 0)

	f.python("from pyiceberg.types import LongType\ntable.update_schema().update_column('id', LongType()).commit()")
	testkit.Equal(t, "the origin after another engine's retype", f.origin("id").IsZero(), true)
}

func TestRetypes(t *testing.T) {
	lake := embedded(t)
	const old = "1,5 2,6 3,7"
	overwrite := func(filter string, dynamic bool, lines ...string) stream {
		return stream{operation: commit.Overwrite, filter: filter, dynamic: dynamic, rows: lines}
	}
	for _, test := range []struct {
		name, columns, partitionBy, first string
		second                            stream
		want                              string
		counts                            commit.Counts
		keepsID                           bool
	}{
		{name: "append", first: old, second: rowsOf("4,3.7").with("p=double"), want: "1,5 2,6 3,7 4,3.7", counts: commit.Counts{Inserted: 1}},
		{name: "promotion", columns: "id long, p int", first: old, second: rowsOf("4,8").with("p=long"), want: old + " 4,8", counts: commit.Counts{Inserted: 1}, keepsID: true},
		{name: "copy-on-write", first: old, second: upsert(commit.CopyOnWrite, "2,0.5", "del 3,NULL").with("p=decimal(9,1)"), want: "1,5.0 2,0.5", counts: commit.Counts{Updated: 1, Deletes: 1, Deleted: 1}},
		{name: "merge-on-read by the key", first: old, second: upsert(commit.MergeOnRead, "2,0", "02,9").with("id=string"), want: "1,5 2,0 02,9 3,7", counts: commit.Counts{Updated: 1, Inserted: 1}},
		{name: "whole overwrite", columns: "id long, p string", first: "1,A7", second: overwrite("", false, "2,7").with("p=long"), want: "2,7", counts: commit.Counts{Inserted: 1, Deleted: 1}},
		{name: "partial overwrite", partitionBy: "id", first: "1,5 2,9007199254740993", second: overwrite("id=2", false, "2,0.5").with("p=double"), want: "1,5 2,0.5", counts: commit.Counts{Inserted: 1, Deleted: 1}},
		{name: "identity", partitionBy: "p", first: old, second: overwrite("p=6", false, "4,6").with("p=string"), want: "1,5 3,7 4,6", counts: commit.Counts{Inserted: 1, Deleted: 1}, keepsID: true},
		{name: "bucket", partitionBy: "bucket(4,id)", first: old, second: upsert(commit.MergeOnRead, "2,0").with("id=decimal(20,0)"), want: "1,5 2,0 3,7", counts: commit.Counts{Updated: 1}, keepsID: true},
		{name: "day", columns: "id long, p date", partitionBy: "day(p)", first: "1,2026-01-01 2,2026-01-02", second: overwrite("", true, "3,2026-01-02T10:00:00").with("p=timestamp"),
			want: "1,2026-01-01T00:00:00 3,2026-01-02T10:00:00", counts: commit.Counts{Inserted: 1, Deleted: 1}, keepsID: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := lake.named(t, test.name)
			if test.columns == "" {
				test.columns = "id long, p long"
			}
			first := f.run(stream{columns: test.columns, partitionBy: test.partitionBy, rows: strings.Fields(test.first)})
			test.second.options.MaxDelete = new(0.4)
			job := f.stage(test.second)
			testkit.Equal(t, "the preview", testkit.Must(f.Preview(f.ctx, job)), test.counts)
			done := f.commit(job)
			f.sweep(job, done.Result)
			f.wantRows(strings.Fields(test.want)...)
			f.wantTidy()
			testkit.Equal(t, "the counts", done.Counts, test.counts)
			testkit.Equal(t, "the ids staying", f.table().LastColumnID == 2, test.keepsID)
			changes := fmt.Sprint(schema.Diff(job.Spec.Table.Schema, job.Spec.Schema))
			testkit.Equal(t, "the changes", fmt.Sprint(done.SchemaChanges, testkit.Must(f.History(f.ctx, f.name))[1].SchemaChanges), changes+" "+changes)
			randomrows.EqualLines(t, plain(f.scan(first.SnapshotID)), strings.Fields(test.first))
			f.maintain(commit.Maintenance{KeepFor: new(time.Duration(0))})
			randomrows.EqualLines(t, plain(f.scan("")), randomrows.Sorted(strings.Fields(test.want)))
		})
	}
}

func TestRetypesThatAreRefused(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "id long, p long, u string", partitionBy: "bucket(2,id)", edits: "u??", rows: []string{"1,9007199254740993,NULL"}})
	_, err := f.try(f.stage(rowsOf("2,0.5,NULL").with("p=double")))
	testkit.WantError(t, err, fault.SchemaMismatch, "9007199254740993")
	_, err = f.Preview(f.ctx, f.stage(rowsOf("2,0.5,NULL").with("p=double")))
	testkit.WantError(t, err, fault.SchemaMismatch, "9007199254740993")
	testkit.WantError(t, f.alter("id=double"), fault.Refused, "bucket[2]")
	testkit.WantError(t, f.alter("p>u"), fault.SchemaMismatch, "same dotted path")
	testkit.WantError(t, f.alter("p>id_bucket"), fault.SchemaMismatch, "a partition field has that name")

	typing := f.stage(rowsOf("3,1,8").with("u=long"))
	f.run(rowsOf("2,1,12"))
	_, err = f.try(typing)
	testkit.WantError(t, err, fault.SchemaMismatch, "but it holds one")
	f.wantRows("1,9007199254740993,NULL", "2,1,12")
}
