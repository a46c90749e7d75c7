package iceberg

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func TestEvolutionIsPartOfTheCommit(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(stream{columns: "id int, place struct<x float>, tags list<struct<k string>>", partitionBy: "id"})
		const grown = "id long, place struct<x double, y int>, tags list<struct<k string, v map<string, int>>>, note string"
		batch := randomrows.New(2).Batch(f.spec(stream{columns: grown}, "").Schema, 20)
		job := f.stage(stream{columns: grown, batch: batch})
		testkit.Equal(t, "the columns before the commit", len(f.table().columns), 3)
		testkit.Equal(t, "rewritten", f.commit(job).Rewritten, false)
		testkit.Equal(t, "the schema", f.table().columns.Equal(job.Spec.Schema), true)
		randomrows.EqualUnordered(t, f.py.Read(t, f.name).Rows, batch)
	})
}

func TestEvolutionKeepsWhatOtherEnginesSet(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "id long not null comment 'the key', name string"})
	f.python(`
pq.write_table(pa.table({"id": [1], "name": ["nut"]}, pa.schema([pa.field("id", pa.int64(), False), ("name", pa.string())])), args[0])
table.add_files([args[0]])
with table.update_schema() as update:
    update.set_identifier_fields("id")`, t.TempDir()+"/imported.parquet")
	f.run(stream{columns: "id long, name string, size int", rows: []string{"2,bolt,7"}})
	f.wantRows("1,nut,NULL", "2,bolt,7")
	testkit.Equal(t, "the table", f.python(`print(table.schema().identifier_field_ids, table.schema().find_field(1).doc, [m.names for m in table.name_mapping()])`),
		"[1] the key [['id'], ['name'], ['size']]")
}

func TestRivalSchemaChanges(t *testing.T) {
	const imports = "from pyiceberg.types import *\nwith table.update_schema(allow_incompatible_changes=True) as update:\n    update."
	for _, test := range []struct {
		name, change, refusal string
		rewritten             bool
		want                  []string
	}{
		{name: "a rename", change: `rename_column("name", "title")`, want: []string{"1,a,NULL", "2,b,7"}},
		{name: "a widening", change: `update_column("id", LongType())`, want: []string{"1,a,NULL", "2,b,7"}},
		{name: "the same column", change: `add_column("size", LongType())`, want: []string{"1,a,NULL", "2,b,7"}},
		{name: "another column with our id", change: `add_column("hue", IntegerType())`, rewritten: true, want: []string{"1,a,NULL,NULL", "2,b,NULL,7"}},
		{name: "a dropped column with our id", change: "add_column('hue', IntegerType())\ntable.update_schema().delete_column('hue').commit()",
			rewritten: true, want: []string{"1,a,NULL", "2,b,7"}},
		{name: "our column with another type", change: `add_column("size", StringType())`, refusal: `"size" is string`},
		{name: "a drop", change: `delete_column("name")`, refusal: `no column "name"`},
		{name: "a required column", change: `update_column("name", required=True)`, refusal: `"name" is required`},
	} {
		for _, keyed := range []bool{false, true} {
			t.Run(test.name, func(t *testing.T) {
				f := embedded(t)
				f.run(stream{columns: "id int, name string", partitionBy: "truncate(10,id)", rows: []string{"1,a"}})
				s := rowsOf("2,b,7")
				if keyed {
					s = upsert("", "2,x,0", "2,b,7")
				}
				s.columns = "id int, name string, size int"
				job := f.stage(s)
				session, plan := f.plan(job)
				f.python(imports + test.change)
				_, err := plan.Send(f.ctx)
				testkit.WantError(t, err, fault.Unavailable, "another commit")
				result, err := f.finish(session)
				if test.refusal != "" {
					testkit.WantError(t, err, fault.SchemaMismatch, test.refusal)
					return
				}
				testkit.Check(t, err)
				testkit.Equal(t, "rewritten", result.Rewritten, test.rewritten || keyed)
				f.sweep(job, result)
				f.wantRows(test.want...)
				f.wantTidy()
			})
		}
	}
}

func TestARivalsTableIsMatchedByName(t *testing.T) {
	f := embedded(t)
	appending := f.stage(stream{columns: "id int, name string", rows: []string{"2,b"}})
	upserting := f.stage(upsert("", "1,z"))
	overwriting := f.stage(stream{operation: commit.Overwrite, partitionBy: "name", filter: "name=b", rows: []string{"5,b"}})
	unfit := f.stage(stream{columns: "id long, colour string", rows: []string{"3,red"}})
	f.run(stream{columns: "extra date, name string, id long", partitionBy: "name,month(extra)", rows: []string{"NULL,a,1"}})
	f.commit(appending)
	f.wantRows("NULL,a,1", "NULL,b,2")
	f.commit(upserting)
	f.commit(overwriting)
	f.wantRows("NULL,z,1", "NULL,b,5")
	_, err := f.try(unfit)
	testkit.WantError(t, err, fault.SchemaMismatch, `another writer created the table first, and it has no column "colour"`)
}

func TestARivalChangesThePartitioning(t *testing.T) {
	f := embedded(t)
	f.run(stream{partitionBy: "name", rows: []string{"1,a", "2,b"}})
	appending := f.stage(rowsOf("3,c"))
	overwriting := f.stage(stream{operation: commit.Overwrite, filter: "name=a", rows: []string{"4,a"}})
	dynamic := f.stage(stream{operation: commit.Overwrite, dynamic: true, rows: []string{"5,b"}})
	f.python(`table.update_spec().remove_field("name").commit()`)
	testkit.Equal(t, "the APPEND being rewritten", f.commit(appending).Rewritten, false)
	testkit.Equal(t, "the OVERWRITE being rewritten", f.commit(overwriting).Rewritten, true)
	_, err := f.try(dynamic)
	testkit.WantError(t, err, fault.Refused, "no longer partitioned")
	f.wantRows("2,b", "3,c", "4,a")

	f.python(`table.update_schema().delete_column("name").commit()`)
	f.maintain(commit.Maintenance{})
	testkit.Equal(t, "the columns", f.table().columns.String(), testkit.Must(schema.Parse("id long")).String())
	randomrows.EqualLines(t, f.scan(""), []string{"2", "3", "4"})
}
