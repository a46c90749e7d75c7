package iceberg

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/commit/iceberg/trino"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

// The rest of the remote engine is tested in test/trino.
func TestClearingSparesWhatALaterLeaseHolderMade(t *testing.T) {
	t.Setenv("TRINO_PASSWORD", "")
	t.Setenv("TRINO_TOKEN", "")
	f := embedded(t)
	f.run(rowsOf("1,nut"))
	space, names := f.scratchSpace(f.table(), "stream"), map[int64]catalog.Name{}
	for _, term := range []int64{1, 10} {
		names[term] = space.newName(newProducer(""), term, "table")
		testkit.Check(t, space.createLike(f.ctx, names[term], f.table(), nil, t.TempDir()))
	}
	asked := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- string(testkit.Must(io.ReadAll(r.Body)))
		fmt.Fprint(w, `{"id": "q"}`)
	}))
	defer server.Close()
	client := testkit.Must(trino.NewClient("trino://test@"+server.Listener.Addr().String()+"/iceberg", "stream"))
	defer client.Close()

	space.clear(f.ctx, client, 2)
	testkit.Equal(t, "the tables that are left", fmt.Sprint(testkit.Must(space.list(f.ctx))), fmt.Sprint([]catalog.Name{names[10]}))
	if sql := <-asked; !strings.Contains(sql, names[1].Table) || strings.Contains(sql, names[10].Table) {
		t.Errorf("the queries to stop were sought with: %s", sql)
	}
}

func TestATableThatTrinoWouldJoinWronglyIsRefused(t *testing.T) {
	t.Setenv("TRINO_PASSWORD", "")
	t.Setenv("TRINO_TOKEN", "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id": "q", "data": [[1]]}`)
	}))
	defer server.Close()
	for want, change := range map[string]string{
		`floating-point column "price"`: `
with table.update_spec() as change:
    change.add_identity("price")
with table.update_spec() as change:
    change.remove_field("price")`,
		`once had the name "name"`: `
with table.update_schema() as change:
    change.rename_column("name", "title")
with table.update_schema() as change:
    change.rename_column("id", "name")`,
	} {
		f := embedded(t)
		f.run(stream{columns: "id long, name string, price double", rows: []string{"1,nut,Infinity"}})
		onTrino := upsert(commit.MergeOnRead, "1,bolt,2")
		onTrino.options.Engine = "trino://test@" + server.Listener.Addr().String() + "/iceberg"
		job := f.stage(onTrino)
		f.python(change)
		testkit.WantError(t, f.Check(f.ctx, job.Spec, job.Options), fault.Unsupported, want)
		_, err := f.try(job)
		testkit.WantError(t, err, fault.Unsupported, want)
	}
}

func TestTrinoIsRefusedAWidenedKeyWithBloomFilters(t *testing.T) {
	f, spec := embedded(t), &commit.Spec{Keys: []int{1}}
	f.run(stream{columns: "id int, name string", rows: []string{"1,nut"}})
	f.python(`table.transaction().set_properties({"write.parquet.bloom-filter-enabled.column.id": "true"}).commit_transaction()`)
	testkit.Check(t, checkSuitsTrino(f.table(), spec))
	f.python(`
from pyiceberg.types import LongType
table.update_schema().update_column("id", LongType()).commit()`)
	testkit.WantError(t, checkSuitsTrino(f.table(), spec), fault.Unsupported, "Bloom filters")
}

func TestTrinoIsRefusedEqualityDeletesThatComeAfterTheRowsAreStaged(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	f := embedded(t)
	f.run(stream{columns: "id long, name string", rows: []string{"1,nut", "2,bolt"}})
	job := f.stage(upsert(commit.MergeOnRead, "2,screw"))
	job.Options.Engine = "trino://test@" + server.Listener.Addr().String() + "/iceberg"
	f.deleteByEquality("1", "1,washer")
	_, err := f.try(job)
	testkit.WantError(t, err, fault.Unsupported, "loader stream retry "+job.StreamID)

	uncounted := f.table()
	clear(uncounted.Head().Summary)
	testkit.WantError(t, checkNoEqualityDeletes(f.ctx, uncounted, job.Spec, ""), fault.Unsupported, "equality deletes")
	f.maintain(commit.Maintenance{})
	testkit.Check(t, checkNoEqualityDeletes(f.ctx, f.table(), job.Spec, ""))
}

func TestTrinosDeletesMustLieInThePartitionOfTheirFile(t *testing.T) {
	files := []datafile.Live{{File: datafile.File{Location: "data", SpecID: 1, Partition: [][]byte{{7}}}}}
	deleteIn := func(specID int, value byte) []*manifest.Entry {
		entry := &manifest.Entry{File: datafile.File{Content: datafile.PositionDeletes, SpecID: specID, Partition: [][]byte{{value}}}}
		entry.Referenced = "data"
		return []*manifest.Entry{entry}
	}
	testkit.Check(t, checkDeletePartitions(files, deleteIn(1, 7)))
	testkit.WantError(t, checkDeletePartitions(files, deleteIn(1, 0)), fault.Unsupported, "another partition")
	testkit.WantError(t, checkDeletePartitions(files, deleteIn(0, 7)), fault.Unsupported, "another partition")
}
