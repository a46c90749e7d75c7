package iceberg

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const unopenable = "other engines could not open"

func TestNamesThatBreakOtherEnginesAreRefusedBeforeStaging(t *testing.T) {
	for _, test := range []struct{ columns, partitionBy, change, added, refusal string }{
		{columns: "ts timestamp", partitionBy: "day(ts)", added: "ts_day int", refusal: `column "ts_day": a partition field has that name`},
		{columns: "ts timestamp", partitionBy: "day(ts)", change: `table.update_spec().remove_field("ts_day").commit()`,
			added: "ts_day int", refusal: "or once had it"},
		{columns: "a struct<b int>", partitionBy: "bucket(4,a.b)", added: "a struct<b_bucket int>", refusal: `column "a.b_bucket"`},
		{columns: "a struct<b int>", added: `"a.b" int`, refusal: `column "a.b" beside field "b" of "a": they have the same dotted path`},
		{columns: `"a.b" int, a struct<c int>`, added: "a struct<b int>", refusal: `field "b" of "a" beside column "a.b"`},
		{columns: "id int", added: "a int, A int", refusal: "differ only in case"},
		{columns: "id int", added: "l list<struct<Element int>>", refusal: "differ only in case"},
		{columns: "id int", added: "__filename string", refusal: "PyIceberg"},
		{columns: `"a b" int`, added: "a_x20b int", refusal: "both are a_x20b"},
	} {
		t.Run(test.added, func(t *testing.T) {
			f := embedded(t)
			f.run(stream{columns: test.columns, partitionBy: test.partitionBy})
			if test.change != "" {
				f.python(test.change)
			}
			testkit.WantError(t, f.Check(f.ctx, f.spec(stream{columns: test.added}, ""), stream{}.options), fault.SchemaMismatch, test.refusal)
		})
	}
}

func TestNamesAreCheckedAgainAtTheCommit(t *testing.T) {
	for added, change := range map[string]string{
		"id_bucket_4 int": `table.update_spec().add_field("id", BucketTransform(4)).commit()`,
		`"a.b" int`:       `table.update_schema().add_column("a", StructType(NestedField(9, "b", IntegerType()))).commit()`,
	} {
		f := embedded(t)
		f.run(rowsOf("1,a"))
		job := f.stage(stream{columns: added, rows: []string{"2,b,7"}})
		f.python("from pyiceberg.types import *\nfrom pyiceberg.transforms import *\n" + change)
		_, err := f.try(job)
		testkit.WantError(t, err, fault.SchemaMismatch, unopenable)
		testkit.Equal(t, "the rows", f.py.Read(t, f.name).Rows.Len, 1)
	}
}

func TestATableThatIsAwkwardAlreadyTakesLoads(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "a int"})
	f.python(`from pyiceberg.types import *` + "\n" + `table.update_schema().add_column("A", IntegerType()).commit()`)
	f.run(stream{rows: []string{"1,2"}})
	f.run(stream{columns: "b int", rows: []string{"3,4,5"}})
	f.wantRows("1,2,NULL", "3,4,5")
}

func TestANameMappingGivesAPathOneID(t *testing.T) {
	f, java := embedded(t), services.RESTCatalog(t)
	f.run(stream{columns: `"a.b" int`})
	f.python(`
table.transaction().set_properties({"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()}).commit_transaction()
table.update_schema().rename_column("a.b", "c").commit()`)
	f.run(stream{columns: "a struct<b int>"})
	testkit.Equal(t, "Java's objection", java.Objection(t, testkit.Must(f.table().Encode())), "")
}

func TestANewColumnTakesNoValuesFromFilesWithoutIDs(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "id long, w string"})
	f.python(`
pq.write_table(pa.table({"id": [1], "w": ["abc"]}), args[0])
table.add_files([args[0]])`, t.TempDir()+"/imported.parquet")
	testkit.Check(t, f.alter("w>old"))
	renamed := formatID(f.table().Head().ID)
	f.run(stream{columns: "w long", rows: []string{"2,x,7"}})
	f.wantRows("1,abc,NULL", "2,x,7")
	testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Snapshot: renamed}))
	f.wantRows("1,abc")
}

var awkwardNames = []string{
	"a", "A", "b", "a.b", "A.b", "a.a", "a.element", "a.element.b", "a.value", "a.key", "element", "Element", "value", "key", "list",
	"a b", "a_x20b", "a_x2Eb", "1", "_1", "é", "É", "İ", "i\u0307", "😀", "a_bucket", "A_bucket", "b_trunc", "a.b_bucket", "b_bucket", ".", "a.",
}

func awkwardFields(random *rand.Rand, depth int) (fields schema.Schema) {
	for _, pick := range random.Perm(len(awkwardNames))[:1+random.IntN(3)] {
		field := schema.Field{Name: awkwardNames[pick], Type: schema.Of(schema.Long)}
		if random.IntN(4) == 0 && fields.Index("a") < 0 {
			field.Name = "a"
		}
		if depth < 2 && random.IntN(2) == 0 {
			part := schema.StructOf(awkwardFields(random, depth+1)...)
			field.Type = []schema.Type{part, part, schema.ListOf(part), schema.MapOf(schema.Of(schema.String), part)}[random.IntN(4)]
		}
		if fields.Index(field.Name) < 0 {
			fields = append(fields, field)
		}
	}
	return fields
}

func awkwardPartitioning(random *rand.Rand, columns schema.Schema) string {
	var levels []string
	for _, field := range columns {
		path, kind := field.Name, field.Type.Kind
		if kind == schema.Struct {
			path, kind = path+"."+field.Type.Fields[0].Name, field.Type.Fields[0].Type.Kind
		}
		if kind == schema.Long {
			levels = append(levels, fmt.Sprintf([]string{`"%s"`, `bucket(2,"%s")`, `truncate(9,"%s")`}[random.IntN(3)], path))
		}
	}
	return strings.Join(levels, ",")
}

// Whatever we commit, both judges can use. Whatever we refuse, Java objects to.
func TestJavaAndPyIcebergJudgeRandomNames(t *testing.T) {
	f, java := embedded(t), services.RESTCatalog(t)
	committed, refused := 0, 0
	for seed := range uint64(15) {
		random := rand.New(rand.NewPCG(seed, 0))
		f.name = fmt.Sprintf("shop.seed%d", seed)
		loads := 0
		for range 6 {
			input := awkwardFields(random, 0)
			s, would, err := f.propose(input, awkwardPartitioning(random, input))
			switch {
			case errors.Is(err, fault.SchemaMismatch) && strings.Contains(err.Error(), unopenable):
				if refused++; java.Objection(t, testkit.Must(would.Encode())) == "" {
					t.Fatalf("%s: Java takes what we refuse: %v", f.name, err)
				}
			case errors.Is(err, fault.SchemaMismatch): // two names of the input mean one column
			default:
				testkit.Check(t, err)
				s.batch = randomrows.New(seed).Batch(f.spec(s, "").Schema, 1)
				f.run(s)
				loads++
				testkit.Equal(t, "Java's objection to "+f.table().columns.String(), java.Objection(t, testkit.Must(f.table().Encode())), "")
			}
			if now := testkit.Must(f.find(f.ctx, f.name)); now != nil && now.DefaultSpec().Partitioned() && random.IntN(4) == 0 {
				f.python(`table.update_spec().remove_field(table.spec().fields[0].name).commit()`)
			}
		}
		if committed += loads; loads > 0 {
			// PyIceberg reads a NULL list of structs as an empty one.
			loose := func(lines []string) []string {
				return randomrows.Sorted(strings.Split(strings.NewReplacer("[]", "NULL", "{}", "NULL").Replace(strings.Join(lines, "\n")), "\n"))
			}
			randomrows.EqualLines(t, loose(f.py.Read(t, f.name).Lines()), loose(f.scan("")))
		}
	}
	if committed < 40 || refused < 5 {
		t.Fatalf("%d loads were committed and %d refused, which proves little", committed, refused)
	}
}

// propose makes the checks before staging, and also returns the metadata that the table would have without them.
func (f *fixture) propose(input schema.Schema, partitionBy string) (s stream, would *metadata.Table, err error) {
	s = stream{columns: input.String()}
	t := testkit.Must(f.find(f.ctx, f.name))
	if t == nil {
		columns := numbered(input)
		would = testkit.Must(metadata.Empty().Apply(metadata.Create(
			"00000000-0000-0000-0000-000000000000", "nowhere", testkit.Must(metadata.NewSchema(0, columns, nil)), columns.MaxID(), &metadata.Spec{}), 0))
		if _, err = f.PlanTable(f.ctx, f.name, input, ""); err == nil {
			s.partitionBy = partitionBy
		}
		return s, would, err
	}
	if _, err := (schema.Naming{Keep: true}).Merge(t.columns, input, true); err != nil {
		return s, nil, err
	}
	spec := f.spec(s, "")
	would = testkit.Must(t.Apply(metadata.SetSchema(testkit.Must(metadata.NewSchema(t.NextSchemaID(), spec.Schema, nil)), spec.Schema.MaxID()), 0))
	return s, would, f.Check(f.ctx, spec, s.options)
}
