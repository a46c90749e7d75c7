package trino

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/model"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var modes = []commit.MergeMode{commit.MergeOnRead, commit.CopyOnWrite}

func TestModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			model.Run(t, model.Setup{
				Config: s.publicConfig(),
				Table:  s.table, Reader: s.python(), UpsertOptions: bulkload.CommitOptions{Engine: s.engine}, Length: 7,
				Steps: append(slices.Repeat([]model.Step{model.Upsert}, 6), model.Append, model.Rollback, model.Maintain),
			}, seed)
			testkit.Equal(t, "the rows that Trino reads", s.query("select count(*) from TABLE_NAME")[0], fmt.Sprint(len(s.scan())))
			s.wantNoScratch()
		})
	}
}

// twins are two tables that get the same loads: one on Trino, and one on the built-in engine.
type twins struct{ *site }

func newTwins(t *testing.T, columns schema.Schema, partitionBy string) twins {
	s := newSite(t)
	s.create(columns, partitionBy)
	s.beside("twin").create(columns, partitionBy)
	return twins{s}
}

func (s twins) both(stage func(*site) *engine.Stream) commit.Counts {
	s.t.Helper()
	twin := s.beside("twin")
	counts := s.commit(stage(s.site)).Counts
	testkit.Equal(s.t, "the counts on Trino", counts, twin.commit(stage(twin)).Counts)
	randomrows.EqualLines(s.t, s.scan(), twin.scan())
	return counts
}

func (s twins) loadBoth(options engine.StreamOptions, lines ...string) commit.Counts {
	s.t.Helper()
	return s.both(func(s *site) *engine.Stream { return s.stageLines(options, lines...) })
}

// The model has neither tombstones nor a Replace, and orders only by integers.
func TestSameAsTheBuiltInEngine(t *testing.T) {
	t.Parallel()
	s, g := newTwins(t, randomrows.MustSchema("id long, seq double, file string, note string, gone boolean"), "file"), randomrows.New(1)
	pick := func(from ...string) string { return from[g.IntN(len(from))] }
	var stored []string
	for id := range 60 {
		stored = append(stored, fmt.Sprintf("%d,%s,%s,old,%s", id, pick("NaN", "NULL", "0", "-0.0", "1"), pick("a", "it's", "c"), pick("true", "false", "NULL")))
	}
	s.loadBoth(appending, append(stored, "NULL,0,a,old,NULL")...)
	for round, options := range []engine.StreamOptions{
		{OrderBy: "seq", SoftDelete: "gone", UpdateColumns: []string{"file"}, MergeMode: commit.MergeOnRead},
		{OrderBy: "seq", Missing: "keep", NullKeys: "match", MergeMode: commit.MergeOnRead},
		{OrderBy: "seq", ReplaceColumn: "file", ReplaceValues: []string{"it's", "none"}, MergeMode: commit.MergeOnRead},
		{UpdateColumns: []string{"note"}, ReplaceColumn: "note", ReplaceValues: []string{"old"}, MergeMode: commit.CopyOnWrite},
		{OrderBy: "seq", Operation: commit.Overwrite, Dynamic: true},
	} {
		options.Operation, options.RecordKeys = cmp.Or(options.Operation, commit.Upsert), []string{"id"}
		var lines []string
		for i := range 120 {
			mark, seq := pick("", "", "", "", "del ", "void "), pick("-1", "0", "-0.0", "1", "2")
			if options.Operation == commit.Overwrite {
				mark = ""
			} else if mark == "void " {
				seq = pick(seq, "NULL")
			}
			id, note := fmt.Sprint(10+g.IntN(70)), fmt.Sprintf("n%d.%d", round, i)
			if options.Missing != "" {
				id, note = pick(id, id, id, id, id, "NULL"), pick(note, "_")
			}
			lines = append(lines, fmt.Sprintf("%s%s,%s,%s,%s,NULL", mark, id, seq, pick("a", "it's", "c"), note))
		}
		t.Logf("%+v", s.loadBoth(options, lines...))
	}
	s.wantNoScratch()
}

func TestAnUpsertOfPutsJoinsTheTableOnce(t *testing.T) {
	t.Parallel()
	s := newTwins(t, randomrows.MustSchema("id long, name string"), "name")
	s.loadBoth(appending, "1,a", "2,a", "3,b", "4,c")
	var statements atomic.Int32
	s.onStatement("", func(sql string) string {
		if strings.Contains(sql, "lakeload_scratch_") {
			statements.Add(1)
		}
		return sql
	})
	testkit.Equal(t, "the counts", s.loadBoth(upsert(commit.MergeOnRead), "1,b", "3,b", "5,a"), commit.Counts{Inserted: 1, Updated: 2})
	testkit.Equal(t, "the statements", statements.Swap(0), 1)
	testkit.Equal(t, "the counts", s.loadBoth(upsert(commit.MergeOnRead), "2,x", "6,x", "2,y", "6,y"), commit.Counts{Inserted: 1, Updated: 1, Superseded: 2})
	testkit.Equal(t, "the statements, with one that counts the staged keys", statements.Swap(0), 2)
}

// Trino drops a partition's files whole, also one whose rows had all been deleted.
func TestReplacingAPartitionThatHasASpentFile(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.create(randomrows.MustSchema("id long, file string"), "file")
	s.load(appending, "1,a")
	s.load(appending, "2,a", "3,a", "4,b")
	s.query("delete from TABLE_NAME where id in (1, 2)")
	options := upsert(commit.MergeOnRead)
	options.ReplaceColumn, options.ReplaceValues = "file", []string{"a"}
	testkit.Equal(t, "the counts", s.load(options, "5,a").Counts, commit.Counts{Inserted: 1, Deleted: 1})
	randomrows.EqualLines(t, s.scan(), []string{`4, "b"`, `5, "a"`})
}

func TestFilesOfOlderPartitioningsAndTypes(t *testing.T) {
	t.Parallel()
	s := newTwins(t, randomrows.MustSchema("id long, n int, name string"), "")
	for i, change := range []string{
		"update_spec().add_identity('n')",
		"update_schema().update_column('n', LongType())",
		"update_spec().remove_field('n').add_identity('name')",
	} {
		s.loadBoth(appending, fmt.Sprintf("%d1,-1,a", i+1), fmt.Sprintf("%d2,-1,a", i+1), fmt.Sprintf("%d3,-1,a", i+1))
		for _, name := range []string{s.table, s.beside("twin").table} {
			s.python().Run(t, "from pyiceberg.types import LongType\ncatalog.load_table(args[0])."+change+".commit()", name)
		}
	}
	for i, mode := range modes {
		counts := s.loadBoth(upsert(mode), fmt.Sprintf("1%d,2,b", i+1), fmt.Sprintf("2%d,2,b", i+1), fmt.Sprintf("3%d,2,b", i+1))
		testkit.Equal(t, "the counts", counts, commit.Counts{Updated: 3})
		randomrows.EqualLines(t, s.query("select * from TABLE_NAME"), s.beside("twin").query("select * from TABLE_NAME"))
	}
}

// deleteByEquality commits what a streaming engine would. PyIceberg must be patched to write a delete manifest,
// and to give the equality ids the type that Java reads.
const deleteByEquality = `
import pyarrow as pa, pyarrow.parquet as pq
from unittest.mock import patch
from pyiceberg.manifest import DATA_FILE_TYPE, DataFile, DataFileContent, FileFormat, ManifestContent, ManifestWriterV2
from pyiceberg.typedef import Record
from pyiceberg.types import IntegerType, ListType, NestedField, StructType
table = catalog.load_table(args[0])
output = table.io.new_output(table.location() + "/data/equality.parquet")
with output.create() as stream:
    pq.write_table(pa.table([[1, 2]], pa.schema([pa.field("id", pa.int64(), metadata={"PARQUET:field_id": "1"})])), stream)
deletes = DataFile.from_args(content=DataFileContent.EQUALITY_DELETES, file_path=output.location, file_format=FileFormat.PARQUET,
    partition=Record(), record_count=2, file_size_in_bytes=len(output), equality_ids=[1])
deletes.spec_id = 0
meta = ManifestWriterV2._meta.fget
ids = NestedField(135, "equality_ids", ListType(136, IntegerType(), True), required=False)
file_type = StructType(*(ids if field.field_id == 135 else field for field in DATA_FILE_TYPE[2].fields))
with patch.multiple(ManifestWriterV2, content=lambda _: ManifestContent.DELETES, _meta=property(lambda w: meta(w) | {"content": "deletes"})):
    with patch.dict(DATA_FILE_TYPE, {2: file_type}), table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(deletes)
`

func TestEqualityDeletesMustBeAppliedFirst(t *testing.T) {
	t.Parallel()
	s := newTwins(t, randomrows.MustSchema("id long, name string"), "")
	s.loadBoth(appending, "1,old", "2,old", "3,old", "4,old", "5,old")
	tables := []string{s.table, s.beside("twin").table}
	for _, name := range tables {
		s.python().Run(t, deleteByEquality, name)
	}
	_, err := s.begin(upsert(commit.MergeOnRead))
	testkit.WantError(t, err, fault.Unsupported, "equality deletes")
	for _, name := range tables {
		testkit.Must(s.Maintain(t.Context(), name, commit.Maintenance{}))
	}
	testkit.Equal(t, "the counts", s.loadBoth(upsert(commit.MergeOnRead), "1,new", "3,new"), commit.Counts{Inserted: 1, Updated: 1})
	testkit.Equal(t, "the counts", s.loadBoth(upsert(commit.CopyOnWrite), "4,new"), commit.Counts{Updated: 1})
	randomrows.EqualLines(t, s.scan(), []string{`1, "new"`, `3, "new"`, `4, "new"`, `5, "old"`})
}

func TestEveryTypeSurvivesTrino(t *testing.T) {
	t.Parallel()
	columns, g := randomrows.EveryType(), randomrows.New(2)
	s := newTwins(t, columns, "")
	batch := g.Batch(columns, 200)
	randomrows.AppendBatch(batch, g.Extremes(columns))
	for i := range batch.Len {
		rows.Values[int64](batch.Columns[columns.IndexOfID(1)])[i] = int64(i)
	}
	s.both(func(s *site) *engine.Stream { return s.stage(upsert(commit.MergeOnRead), batch) })

	// Every type that can be a key is a part of this one. The other rows are copied.
	options := upsert(commit.CopyOnWrite)
	whole := rows.NewBatch(columns)
	for _, field := range columns {
		if kind := field.Type.Kind; kind == schema.UUID {
			options.OrderBy = field.Name
		} else if !kind.Nested() && kind != schema.Float && kind != schema.Double {
			options.RecordKeys = append(options.RecordKeys, field.Name)
		}
	}
	for i, field := range columns {
		field.Required = true
		whole.Columns[i], whole.Len = g.Column(field, 40), 40
	}
	s.both(func(s *site) *engine.Stream { return s.stage(appending, whole) })
	order := columns[slices.Index(columns.Names(), options.OrderBy)]
	order.Required = true
	whole.Columns[columns.IndexOfID(order.ID)] = g.Column(order, whole.Len)
	counts := s.both(func(s *site) *engine.Stream { return s.stage(options, whole) })
	if counts.Updated == 0 || counts.Superseded == 0 || counts.Inserted > 0 {
		t.Errorf("the keys should all match, and only some win: %+v", counts)
	}

	// The first rows have NULLs of every type, and come twice so that they are folded.
	options.OrderBy, options.NullKeys, options.Missing, options.MergeMode = "", "match", "keep", commit.MergeOnRead
	twice := rows.NewBatch(columns)
	randomrows.AppendBatch(twice, batch)
	randomrows.AppendBatch(twice, batch)
	counts = s.both(func(s *site) *engine.Stream { return s.stage(options, twice) })
	testkit.Equal(t, "the counts with NULL keys", counts, commit.Counts{Updated: int64(batch.Len), Superseded: int64(batch.Len)})
	testkit.Equal(t, "the rows that PyIceberg reads", s.python().Read(t, s.table).Rows.Len, batch.Len+whole.Len)
}

func TestNamesAreQuotedAndColumnsEvolve(t *testing.T) {
	t.Parallel()
	columns := randomrows.MustSchema("a int, b string, c long, d string")
	for i, name := range []string{`Order "Id"`, `it's; --`, "mark", "Größe.x"} {
		columns[i].Name = name
	}
	s := newTwins(t, columns, `"it's; --"`)
	s.loadBoth(appending, "1,x/y=%2F,1,p", "2,x/y=%2F,1,q", "3,z,1,r")
	grown := append(columns.Clone(), schema.Field{Name: "select", Type: schema.Of(schema.Date)})
	grown[0].Type = schema.Of(schema.Long)
	options := engine.StreamOptions{Operation: commit.Upsert, RecordKeys: []string{columns[0].Name}, OrderBy: "mark", Schema: grown, Evolve: true}
	counts := s.loadBoth(options, "1,'),2,s,2026-12-25", "3,z,0,t,NULL", "5000000000,+,1,u,NULL")
	testkit.Equal(t, "the counts", counts, commit.Counts{Inserted: 1, Updated: 1, Superseded: 1})
	randomrows.EqualLines(t, s.python().Read(t, s.table).Sorted(), s.scan())
}

func TestRefusalsMatchTheBuiltInEngine(t *testing.T) {
	t.Parallel()
	s := newTwins(t, randomrows.MustSchema("id long, name string not null, qty int"), "")
	s.loadBoth(appending, "1,a,1", "2,b,1", "2,c,1", "3,d,1")
	before := s.scan()
	stored := map[string]string{s.table: s.files(".parquet")[0], s.beside("twin").table: s.beside("twin").files(".parquet")[0]}
	partial, guarded := upsert(commit.MergeOnRead), upsert(commit.MergeOnRead)
	partial.UpdateColumns, guarded.Commit.MaxDelete = []string{"qty"}, new(0.3)
	for _, c := range []struct {
		options engine.StreamOptions
		lines   []string
		want    string
	}{
		{upsert(commit.CopyOnWrite), []string{"1,x,2", "2,y,2"}, "several rows with the key id=2"},
		{upsert(commit.MergeOnRead), []string{"del 2,NULL,NULL"}, "several rows with the key id=2"},
		{partial, []string{"1,NULL,2", "9,NULL,2"}, `column "name" is required, but the new row with the key id=9`},
		{guarded, []string{"del 1,NULL,NULL", "del 3,NULL,NULL"}, "shrink from 4 rows to 2"},
	} {
		for _, s := range []*site{s.site, s.beside("twin")} {
			_, err := s.try(s.stageLines(c.options, c.lines...))
			testkit.WantError(t, err, fault.Refused, c.want)
			if strings.HasPrefix(c.want, "several") {
				testkit.WantError(t, err, fault.Refused, stored[s.table])
			}
			randomrows.EqualLines(t, s.scan(), before)
		}
	}
	s.wantNoScratch()
}

func TestOtherCatalogsAndStorage(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*testing.T, *engine.Config){
		"REST":   func(t *testing.T, c *engine.Config) { c.Catalog, c.Warehouse = services.RESTCatalog(t).URL, "" },
		"folder": func(t *testing.T, c *engine.Config) { c.Warehouse = t.TempDir() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, func(c *engine.Config) { change(t, c) })
			creating := upsert("")
			creating.Schema, creating.PartitionBy = randomrows.MustSchema("id long, name string"), "name"
			s.load(creating, "1,a/b%", "2,a/b%", "3,a/b%")
			for i, mode := range modes {
				s.load(upsert(mode), fmt.Sprintf("%d,c=%%41", i+1))
			}
			s.wantNoScratch()
			testkit.Must(s.GC(t.Context()))
			randomrows.EqualLines(t, s.scan(), []string{`1, "c=%41"`, `2, "c=%41"`, `3, "a/b%"`})
			randomrows.EqualLines(t, s.query("select * from TABLE_NAME"), []string{"1,c=%41", "2,c=%41", "3,a/b%"})
		})
	}
}

func TestAWrongEngineIsReportedBeforeStaging(t *testing.T) {
	t.Parallel()
	s := withOrders(t)
	refused := func(s *site, address string, code fault.Code, text string) {
		t.Helper()
		wrong, options := *s, upsert("")
		wrong.engine, options.Schema = address, randomrows.MustSchema("id long, name string")
		_, err := wrong.begin(options)
		testkit.WantError(t, err, code, text)
	}
	refused(s, strings.Replace(s.engine, "/iceberg", "/blackhole", 1), fault.NotFound, "cannot see table "+s.table)
	refused(s.beside("new"), s.engine+"2", fault.NotFound, `has no catalog "iceberg2"`)
	refused(s, s.engine+"?tls=true", fault.Usage, "?tls=true")
	testkit.Equal(t, "the streams", len(testkit.Must(s.Streams(t.Context(), engine.StreamFilter{}))), 1)

	namesake := newSite(t, func(c *engine.Config) { c.CatalogName = "other" })
	namesake.table = s.table
	namesake.load(engine.StreamOptions{Schema: randomrows.MustSchema("id long, name string")}, "1,a")
	refused(namesake, s.engine, fault.NotFound, "has another table by the name")
}
