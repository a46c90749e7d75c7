package iceberg

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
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

	var rivals [2]*commit.Job
	for i, name := range []string{"Margin", "Margin %"} {
		rivals[i] = f.stage(stream{columns: "margin long", rows: []string{"5,NULL,NULL,12"}})
		rivals[i].Spec.Schema[3].Origin.InputName = name
	}
	f.commit(rivals[0])
	_, err := f.try(rivals[1])
	testkit.WantError(t, err, fault.SchemaMismatch, `not "Margin %"`)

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

func TestNestedAndEmptyFieldsAreRetyped(t *testing.T) {
	lake := embedded(t)
	for _, test := range []struct {
		name, columns, first, edits, second, want string
		// stays says that the first file is not written again.
		stays, uncounted bool
	}{
		{name: "untyped", columns: "v string", first: "NULL", edits: "v=struct<b long>", second: `{"b":2}`, want: "1,NULL 2,(2)", stays: true},
		{name: "uncounted", columns: "v string", first: "NULL", edits: "v=double", second: "9.5", want: "1,NULL 2,9.5", stays: true, uncounted: true},
		{name: "with a sibling", columns: "v struct<a string, b long>", first: `{"b":1}`, edits: "v.a=long", second: `{"a":7}`, want: "1,(NULL,1) 2,(7,NULL)", stays: true},
		{name: "alone in a struct", columns: "v struct<a string>", first: `{}`, edits: "v.a=long", second: `{"a":7}`, want: "1,(NULL) 2,(7)"},
		{name: "untyped element", columns: "v list<string>", first: `[null]`, edits: "v.element=long", second: `[7]`, want: "1,[NULL] 2,[7]"},
		{name: "element", columns: "v list<long>", first: `[5]`, edits: "v.element=double", second: `[0.5]`, want: "1,[5] 2,[0.5]"},
		{name: "map value", columns: "v map<string, long>", first: `{"k":5}`, edits: "v.value=decimal(3,1)", second: `{"k":0.5}`, want: "1,{k: 5.0} 2,{k: 0.5}"},
		{name: "in a list", columns: "v list<struct<a long, b int>>", first: `[{"a":5}]`, edits: "v.element.a=string; v.element.b>c", second: `[{"c":1}]`, want: "1,[(5,NULL)] 2,[(NULL,1)]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := lake.named(t, test.name)
			first := f.stage(stream{columns: "id long, " + test.columns, rows: []string{"1," + test.first}})
			if test.uncounted {
				first.Spec.Table.Properties["write.metadata.metrics.default"] = "none"
			}
			f.commit(first)
			f.run(rowsOf("2," + test.second).with(test.edits))
			second := strings.LastIndex(test.want, " 2,")
			f.wantRows(test.want[:second], test.want[second+1:])
			testkit.Equal(t, "the first file staying", f.table().Head().Count("deleted-data-files") < 0, test.stays)
		})
	}
}

func TestARetypeKeepsWhatOtherEnginesSet(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "id long not null, p long, s long", rows: []string{"1,1,1", "2,2,2"}})
	f.run(upsert(commit.MergeOnRead, "2,20,2"))
	f.deleteByEquality("1", "3,3,3")
	f.python(`
from pyiceberg.transforms import IdentityTransform
pq.write_table(pa.table({"id": [4], "p": [4], "s": [4]}, pa.schema([pa.field("id", pa.int64(), False), ("p", pa.int64()), ("s", pa.int64())])), args[0])
table.add_files([args[0]])
with table.update_schema() as update:
    update.set_identifier_fields("id")
table.update_sort_order().asc("s", IdentityTransform()).commit()
table.transaction().set_properties({"write.metadata.metrics.column.p": "none"}).commit_transaction()`, t.TempDir()+"/imported.parquet")
	imported := formatID(f.table().Head().ID)

	err := f.Check(f.ctx, f.spec(stream{edits: "p=decimal(9,1)"}, ""), commit.Options{})
	testkit.WantError(t, err, fault.Refused, "commits of another engine")
	testkit.Equal(t, "the hint", fault.From(err).Hint, "to go ahead, run `loader table alter shop.orders --retype 'p=decimal(9,1)'`, then load again")
	testkit.WantError(t, f.alter("id=double"), fault.Refused, "identifier")
	testkit.Check(t, f.alter("id=string; p=decimal(9,1); s=double; p>q"))
	f.wantRows("2,20.0,2", "3,3.0,3", "4,4.0,4")
	testkit.Equal(t, "the table", f.python(`
names = table.schema().find_column_name
print(*table.schema().identifier_field_names(), names(table.sort_order().fields[0].source_id), table.properties["write.metadata.metrics.column.q"],
      *[names(m.field_id) for m in table.name_mapping() if "q" in m.names or "id" in m.names])`), "id s none id q")
	testkit.Equal(t, "the delete files", f.table().Head().Count("total-delete-files"), 0)
	randomrows.EqualLines(t, plain(f.scan(imported)), []string{"2,20,2", "3,3,3", "4,4,4"})
	testkit.Equal(t, "Java's objection", services.RESTCatalog(t).Objection(t, testkit.Must(f.table().Encode())), "")
}

func TestOtherEnginesKeepALoadFromRetyping(t *testing.T) {
	f := embedded(t)
	first := f.run(stream{columns: "id long, p long, u string", edits: "u??", rows: []string{"1,5,NULL"}})
	growing := f.stage(rowsOf("2,0.5,NULL").with("p=double"))
	overwrite := stream{operation: commit.Overwrite, edits: "p=string", rows: []string{"4,x,NULL"}}
	overwriting := f.stage(overwrite)
	f.python(`table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "audit").commit()`)
	for _, job := range []*commit.Job{growing, overwriting} {
		_, err := f.try(job)
		testkit.WantError(t, err, fault.Refused, `the tag "audit"`)
	}
	f.run(rowsOf("2,6,7").with("u=long"))
	f.python(`
table.manage_snapshots().remove_tag("audit").commit()
table.delete("id = 2")`)
	f.run(overwrite)
	f.wantRows("4,x,NULL")

	f.python(`table.manage_snapshots().set_current_snapshot(snapshot_id=int(args[0])).commit()`, first.SnapshotID)
	_, err := f.try(f.stage(upsert("", "1,y,NULL")))
	testkit.WantError(t, err, fault.Refused, "left the new column in its place")
	testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Snapshot: first.SnapshotID}))
	f.run(rowsOf("2,6,NULL"))
	f.wantRows("1,5,NULL", "2,6,NULL")
}

func TestStreamsThatWereStagedBeforeARetype(t *testing.T) {
	lake := embedded(t)
	for _, test := range []struct {
		name          string
		staged, rival stream
		// rolledBack says that the stream is staged after the rival's commit, and committed after its rollback.
		rolledBack    bool
		columns, want string
	}{
		{name: "old type", staged: upsert("", "1,6,NULL"), rival: rowsOf("2,0.5,NULL").with("p=double; id=string"), columns: "id string, p double, u string", want: "1,6,NULL 2,0.5,NULL"},
		{name: "same retype", staged: rowsOf("3,1.5,NULL").with("p=double"), rival: rowsOf("2,0.5,NULL").with("p=double"), columns: "id long, p double, u string", want: "1,5,NULL 2,0.5,NULL 3,1.5,NULL"},
		{name: "both grow", staged: rowsOf("3,0.25,NULL").with("p=decimal(3,2)"), rival: rowsOf("2,10.5,NULL").with("p=decimal(3,1)"), columns: "id long, p decimal(4,2), u string", want: "1,5.00,NULL 2,10.50,NULL 3,0.25,NULL"},
		{name: "nulls", staged: rowsOf("3,7,NULL"), rival: rowsOf(`2,6,[1]`).with("u=list<long>"), columns: "id long, p long, u list<long>", want: "1,5,NULL 2,6,[1] 3,7,NULL"},
		{name: "same struct", staged: rowsOf(`3,7,{"b":1}`).with("u=struct<b long>"), rival: rowsOf(`2,6,{"a":2}`).with("u=struct<a long>"), columns: "id long, p long, u struct<a long, b long>", want: "1,5,NULL 2,6,(2,NULL) 3,7,(NULL,1)"},
		{name: "renamed", staged: rowsOf("3,7,x"), rival: rowsOf("2,0.5,NULL").with("p=double; p>x; u>p; x>u"), columns: "id long, u double, p string", want: "1,5,NULL 2,0.5,NULL 3,7,x"},
		{name: "partition", staged: stream{operation: commit.Overwrite, filter: "id=1", rows: []string{"1,6,NULL"}}, rival: rowsOf("x,7,NULL").with("id=string"), columns: "id string, p long, u string", want: "1,6,NULL x,7,NULL"},
		{name: "rolled back", rolledBack: true, staged: rowsOf("3,0.25,8"), rival: rowsOf("2,0.5,7").with("p=double; u=long"), columns: "id long, p double, u long", want: "1,5,NULL 3,0.25,8"},
		{name: "inexact", staged: rowsOf("3,9007199254740993,NULL"), rival: rowsOf("2,0.5,NULL").with("p=double"), want: "9007199254740993"},
		{name: "text", staged: rowsOf("3,7,8"), rival: rowsOf("2,6,7").with("u=long"), want: "the stream's is string"},
		{name: "key", staged: upsert("", "1,6,NULL"), rival: rowsOf("0.5,6,NULL").with("id=double"), want: "chooses rows"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := lake.named(t, test.name)
			create := stream{columns: "id long, p long, u string", edits: "id?; p?; u??", rows: []string{"1,5,NULL"}}
			if test.staged.filter != "" {
				create.partitionBy = "id"
			}
			f.run(create)
			var job *commit.Job
			if test.rolledBack {
				rival := f.run(test.rival)
				job = f.stage(test.staged)
				testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: rival.StreamID}))
			} else {
				job = f.stage(test.staged)
				f.run(test.rival)
			}
			_, err := f.try(job)
			if test.columns == "" {
				testkit.WantError(t, err, fault.SchemaMismatch, test.want)
				testkit.Equal(t, "the hint", fault.From(err).Hint, loadAgain)
				return
			}
			testkit.Check(t, err)
			testkit.Equal(t, "the columns", f.table().columns.String(), test.columns)
			randomrows.EqualLines(t, plain(f.scan("")), strings.Fields(test.want))
		})
	}
}

func TestAStagedPartitionIsNotMatchedAgainstAnotherSpelling(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "id long, p long", partitionBy: "p", rows: []string{"1,1"}})
	job := f.stage(stream{operation: commit.Overwrite, filter: "p=1", rows: []string{"2,1"}})
	testkit.Check(t, f.alter("p=double"))
	testkit.Check(t, f.alter("p=string"))
	_, err := f.try(job)
	testkit.WantError(t, err, fault.SchemaMismatch, "chooses rows")
}

func TestARetypeConvertsOnlyWhatARivalChanged(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(stream{columns: "id long, p long", partitionBy: "id", rows: []string{"1,1", "2,2"}})
		job := f.stage(upsert(commit.MergeOnRead, "4,0.5").with("p=double"))
		retyping, plan := f.plan(job)
		converted := slices.Clone(retyping.(*session).producer.conversion.bins)
		for _, rival := range []stream{rowsOf("3,3"), upsert(commit.MergeOnRead, "2,20")} {
			done := f.run(rival)
			f.sweep(done.Job, done.Result)
		}
		_, err := plan.Send(f.ctx)
		testkit.WantError(t, err, fault.Unavailable, "another commit")
		result := testkit.Must(f.finish(retyping))
		now := retyping.(*session).producer.conversion.bins
		testkit.Equal(t, "the bins that were kept", len(slices.DeleteFunc(converted, func(b *bin) bool { return !slices.Contains(now, b) })), 1)
		f.sweep(job, result)
		f.wantRows("1,1", "2,20", "3,3", "4,0.5")
		f.wantTidy()
	})
}

func TestARollbackOutdatesFilesThatWereWrittenBeforeIt(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a", "2,b"))
	kept := f.run(rowsOf("3,c"))
	found := f.table().describe()
	testkit.Must(f.Alter(f.ctx, commit.Alteration{Table: *found, Schema: found.Schema[:1]}))
	upserting, _ := f.plan(f.stage(upsert(commit.CopyOnWrite, "1")))
	testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Snapshot: kept.SnapshotID}))
	testkit.Must(f.finish(upserting))
	f.wantRows("1,a", "2,b", "3,c")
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
