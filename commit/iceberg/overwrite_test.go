package iceberg

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func overwrite(filter string, lines ...string) stream {
	return stream{operation: commit.Overwrite, filter: filter, rows: lines}
}

func dynamic(lines ...string) stream {
	return stream{operation: commit.Overwrite, dynamic: true, rows: lines}
}

// wantTotals compares the head's summary with the files that PyIceberg finds.
func (f *fixture) wantTotals() {
	f.t.Helper()
	found := f.python(`
files = [e.data_file for m in table.current_snapshot().manifests(table.io) for e in m.fetch_manifest_entry(table.io)]
data, deletes = [f for f in files if f.content == 0], [f for f in files if f.content == 1]
print(len(data), sum(f.record_count for f in data), len(deletes), sum(f.record_count for f in deletes), sum(f.file_size_in_bytes for f in files))`)
	var summed []string
	for _, m := range []measure{dataFiles, records, deleteFiles, positionDeletes, filesSize} {
		summed = append(summed, f.table().Head().Summary[summaryKeys[m].total])
	}
	testkit.Equal(f.t, "the totals", strings.Join(summed, " "), found)
}

func TestOverwrite(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(stream{partitionBy: "name", rows: []string{"1,a", "2,a", "3,b", "4,NULL", "5,c"}})
		job := f.stage(overwrite("name=a", "6,a"))
		f.run(rowsOf("7,a"))
		testkit.Equal(t, "the preview", testkit.Must(f.Preview(f.ctx, job)), commit.Counts{Inserted: 1, Deleted: 3})
		testkit.Equal(t, "the counts", f.commit(job).Counts, commit.Counts{Inserted: 1, Deleted: 3})
		f.wantRows("3,b", "4,NULL", "5,c", "6,a")

		f.run(dynamic("8,NULL", "9,d"))
		testkit.Equal(t, "the counts of a dynamic one without rows", f.run(dynamic()).Counts, commit.Counts{})
		keyed := dynamic("10,c", "10,b")
		keyed.keyed = true
		job = f.stage(keyed)
		testkit.Equal(t, "the keyed preview", testkit.Must(f.Preview(f.ctx, job)), commit.Counts{Inserted: 1, Superseded: 1, Deleted: 1})
		testkit.Equal(t, "the keyed counts", f.commit(job).Counts, commit.Counts{Inserted: 1, Superseded: 1, Deleted: 1})
		f.wantRows("10,b", "5,c", "6,a", "8,NULL", "9,d")
		f.wantTotals()

		f.run(overwrite("", "11,e"))
		f.wantRows("11,e")
		f.wantTotals()
	})
}

func TestGuardsCountLiveRows(t *testing.T) {
	f := embedded(t)
	f.run(stream{partitionBy: "name", rows: []string{"1,a", "2,a", "3,a", "4,b", "5,b", "6,b"}})
	f.run(upsert(commit.MergeOnRead, "del 1,NULL", "del 4,NULL"))
	f.wantTotals()
	testkit.Equal(t, "the rows in the history", testkit.Must(f.Describe(f.ctx, f.name)).Head.Rows, 4)
	for _, s := range []stream{overwrite("name=a", "7,a"), upsert("", "del 2,NULL")} {
		s.options.MaxDelete = new(0.24)
		_, err := f.try(f.stage(s))
		testkit.WantError(t, err, fault.Refused, "from 4 rows to 3")
	}
	_, err := f.try(f.stage(overwrite("name=a")))
	testkit.WantError(t, err, fault.Refused, "--allow-empty")
	f.run(overwrite("name=z"))
	f.wantRows("2,a", "3,a", "5,b", "6,b")

	emptying := overwrite("name=a")
	emptying.options = commit.Options{AllowEmpty: true, MaxDelete: new(0.5)}
	testkit.Equal(t, "the counts", f.run(emptying).Counts, commit.Counts{Deleted: 2})
	f.wantRows("5,b", "6,b")
	testkit.Equal(t, "the delete files left", f.table().Head().Count("total-delete-files"), 1)
	f.wantTotals()
}

func TestAFileOfAnOlderSpecThatStraddlesIsRefused(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "shop string, channel string, n int", partitionBy: "shop", rows: []string{"s1,web,1", "s1,till,2", "s2,web,3"}})
	f.python(`table.update_spec().add_identity("channel").commit()`)
	job := f.stage(dynamic("s1,web,9"))
	_, err := f.try(job)
	testkit.WantError(t, err, fault.Refused, ".parquet: a file of an older partitioning")
	f.maintain(commit.Maintenance{OrphanAge: actionGrace})
	f.commit(job)
	f.wantRows("s1,web,9", "s1,till,2", "s2,web,3")
}

func TestCheckRefusesWhatCouldNeverCommit(t *testing.T) {
	f := embedded(t)
	testkit.WantError(t, f.Check(f.ctx, f.spec(dynamic(), "id"), commit.Options{}), fault.Usage, "not partitioned")
	testkit.WantError(t, f.Check(f.ctx, f.spec(overwrite("name=a"), "id"), commit.Options{}), fault.Usage, "name")
	testkit.WantError(t, f.Check(f.ctx, f.spec(upsert(""), "id"), commit.Options{Engine: "spark://host"}), fault.Usage, "--engine")
}

// Each partitioning takes its column's extreme values through our manifests, both ways, and PyIceberg's planning.
func TestPartitionValuesOfEveryType(t *testing.T) {
	f := embedded(t)
	for _, field := range randomrows.EveryScalar() {
		for _, transform := range []string{"%s", "bucket(3,%s)", "truncate(2,%s)", "year(%s)", "month(%s)", "day(%s)", "hour(%s)"} {
			columns := schema.Schema{{ID: 1, Name: "1 ü", Type: field.Type}}
			partitionBy := fmt.Sprintf(transform, `"1 ü"`)
			if _, err := partition.ParseSpec(partitionBy, columns); err != nil || field.Name == "id" {
				continue
			}
			t.Log(field.Type, partitionBy)
			f.name = fmt.Sprintf("ns.%s%.2s", field.Name, transform)
			s := stream{columns: columns.String(), partitionBy: partitionBy, batch: randomrows.New(3).Extremes(columns)}
			first := f.run(s)
			s.operation, s.dynamic = commit.Overwrite, true
			testkit.Equal(t, "the rows replaced", f.run(s).Counts.Deleted, first.Counts.Inserted)
			randomrows.EqualLines(t, f.scan(""), randomrows.Sorted(randomrows.Lines(s.batch)))
			testkit.Equal(t, "the rows that PyIceberg plans to read", f.python(`print(sum(task.file.record_count for task in table.scan().plan_files()))`), fmt.Sprint(s.batch.Len))
		}
	}
}

func TestPyIcebergPrunesByOurPartitions(t *testing.T) {
	f := embedded(t)
	const columns = "ts timestamptz, price decimal(9,2), name string"
	f.run(stream{columns: columns, partitionBy: "hour(ts),price,name", rows: []string{"1969-12-31T22:40:00Z,-3.20,", "1969-12-31T23:40:00Z,8.15,a/b"}})
	f.run(rowsOf("1970-01-01T00:20:00Z,NULL,NULL"))
	for filter, want := range map[string]int{
		"ts < '1970-01-01T00:00:00+00:00'": 2, "price = -3.20": 1, "price is null": 1, "name = ''": 1, "name = 'a/b'": 1, "name is not null": 2,
	} {
		testkit.Equal(t, filter, len(f.py.Scan(t, f.name, pyiceberg.Scan{Filter: filter}).Lines()), want)
	}
	testkit.Equal(t, "the hours", f.python(`print(sorted(task.file.partition[0] for task in table.scan().plan_files()))`), "[-2, -1, 0]")
}
