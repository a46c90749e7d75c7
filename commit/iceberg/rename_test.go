package iceberg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func (f *fixture) drop(purge bool) commit.Swept {
	f.t.Helper()
	return testkit.Must(f.Drop(f.ctx, f.table().describe(), purge))
}

func TestARenamedTableAndItsSuccessorKeepTheirFilesApart(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		first, open := f.run(f.advancing(1, "1,a")), f.stage(rowsOf("9,z"))
		renamed := *f
		renamed.name = strings.Replace(f.name, ".", "_old.", 1)
		testkit.Check(t, f.Rename(f.ctx, f.table().describe(), renamed.name))
		_, err := f.try(open)
		testkit.WantError(t, err, fault.NotFound, "renamed")
		renamed.wantCheckpoint("1 [file1]")

		second := f.run(rowsOf("2,b"))
		location := f.table().Location
		if isWithin(location, renamed.table().Location) {
			t.Errorf("both tables lie in %s", location)
		}
		testkit.WantError(t, f.Rename(f.ctx, f.table().describe(), renamed.name), fault.AlreadyExists)
		_, err = f.Drop(f.ctx, &first.Spec.Table, true)
		testkit.WantError(t, err, fault.NotFound, "created again")
		f.stage(rowsOf("3,c"))
		f.drop(true)
		testkit.Equal(t, "the purged table's files", len(renamed.filesIn(location)), 0)
		f.sweep(second.Job, second.Result)
		f.sweep(first.Job, first.Result)
		renamed.wantRows("1,a")

		last := renamed.table()
		renamed.drop(false)
		f.run(rowsOf("4,d"))
		f.sweep(first.Job, first.Result)
		f.maintain(keepNothing)
		for _, location := range testkit.Must(last.usedFiles(f.ctx)) {
			testkit.Must(last.Storage.Stat(f.ctx, location))
		}
	})
}

func TestAPurgeLeavesWhatIsNotTheTablesAlone(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	folder := strings.TrimPrefix(f.table().Location, "file://")
	notes, outside := testkit.WriteFile(t, filepath.Join(folder, "data"), "notes.txt", "mine"), filepath.Join(t.TempDir(), "outside.parquet")
	f.python(`import pyarrow.parquet
pyarrow.parquet.write_table(pa.table({"id": [2], "name": ["b"]}), args[0])
table.add_files([args[0]])
catalog.register_table("shop.twin", table.metadata_location)`, outside)
	twin := *f
	twin.name = "shop.twin"
	testkit.Equal(t, "the files purged beside a twin", f.drop(true).Files, 0)
	twin.wantRows("1,a", "2,b")

	lent := strings.TrimPrefix(twin.filesIn(twin.run(rowsOf("4,d")).Spec.Folder)[0], "file://")
	f.run(rowsOf("5,e"))
	f.python(`import pyarrow.parquet
pyarrow.parquet.write_table(pa.table({"id": [4], "name": ["d"]}), args[0] + ".copy")
table.add_files([args[0] + ".copy"])`, lent)
	twin.drop(true)
	testkit.Equal(t, "what is left", randomrows.Sorted(f.filesIn(folder)), []string{lent + ".copy", notes})
	f.wantRows("4,d", "5,e")
	testkit.Must(os.Stat(outside))
}
