package iceberg

import (
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/testkit"
)

// metricsOfNewest lists, for the entries of the manifests that the head wrote, all that they say of a column.
func (f *fixture) metricsOfNewest(id int) string {
	return f.python(`
head = table.current_snapshot()
print(sorted({
    str((file.value_counts.get(args[0]), file.lower_bounds.get(args[0]), file.upper_bounds.get(args[0])))
    for manifest in head.manifests(table.io) if manifest.added_snapshot_id == head.snapshot_id and manifest.content == 0
    for file in (entry.data_file for entry in manifest.fetch_manifest_entry(table.io, discard_deleted=False))
}))`, id)
}

func (f *fixture) setMetrics(name, mode string) {
	f.python(`table.transaction().set_properties({"write.metadata.metrics." + args[0]: args[1]}).commit_transaction()`, name, mode)
}

func TestManifestsFollowTheMetricsModeOfTheCommit(t *testing.T) {
	for mode, want := range map[string]string{
		"none": `['(None, None, None)']`, "counts": `['(1, None, None)']`, "truncate(3)": `["(1, b'hun', b'huo')"]`,
		"full": `["(1, b'hunter2', b'hunter2')"]`,
	} {
		t.Run(mode, func(t *testing.T) {
			f := embedded(t)
			f.run(stream{columns: "id long, password string", rows: []string{"1,hunter2"}})
			job := f.stage(rowsOf("2,hunter2"))
			session, plan := f.plan(job)
			f.setMetrics("column.password", mode)
			f.run(rowsOf("3,hunter2"))
			if _, err := plan.Send(f.ctx); err == nil {
				t.Fatal("a stale plan applied")
			}
			testkit.Must(f.finish(session))
			testkit.Equal(t, "the metrics of a stream staged and planned earlier", f.metricsOfNewest(2), want)
			f.run(upsert(commit.CopyOnWrite, "1,hunter2"))
			testkit.Equal(t, "the metrics in a rewritten manifest", f.metricsOfNewest(2), want)
			f.run(upsert(commit.MergeOnRead, "2,hunter2"))
			testkit.Equal(t, "the metrics of a merge-on-read upsert", f.metricsOfNewest(2), want)
			testkit.Equal(t, "the property as a stream keeps it", f.table().describe().Properties["write.metadata.metrics.column.password"], mode)
		})
	}
}

func TestLoadsAreRightWithoutAnyMetrics(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "id long not null, name string not null", partitionBy: "truncate(10,id)", rows: []string{"1,a", "2,b", "11,c", "21,d"}})
	f.setMetrics("default", "none")
	f.run(rowsOf("3,e", "12,f"))
	f.run(upsert(commit.MergeOnRead, "3,g", "del 1,NULL"))
	f.run(upsert(commit.CopyOnWrite, "12,h"))
	f.run(stream{operation: commit.Overwrite, filter: "truncate(10,id)=20", rows: []string{"22,i"}})
	f.maintain(commit.Maintenance{})
	testkit.Equal(t, "the metrics after compaction", f.metricsOfNewest(2), `['(None, None, None)']`)
	f.wantRows("2,b", "3,g", "11,c", "12,h", "22,i")
}

func TestTheModeOfAStructHoldsForItsFields(t *testing.T) {
	f := embedded(t)
	f.run(stream{columns: "login struct<user string, secret string>"})
	f.setMetrics("column.login", "none")
	f.setMetrics("column.login.user", "full")
	s := stream{batch: parseRows(t, f.table().columns, nil, false)}
	login := s.batch.Columns[0]
	login.Children[0].AppendBytes([]byte("ann"))
	login.Children[1].AppendBytes([]byte("hunter2"))
	login.CloseNested()
	s.batch.Len = 1
	f.run(s)
	testkit.Equal(t, "the metrics of the user", f.metricsOfNewest(2), `["(1, b'ann', b'ann')"]`)
	testkit.Equal(t, "the metrics of the secret", f.metricsOfNewest(3), `['(None, None, None)']`)
}
