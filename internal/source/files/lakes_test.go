package files

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

const (
	someID     = "01a2c4f3-7706-793b-b9f4-3f616332e79a"
	ownStorage = "own storage"
)

// site has input with the rows 1 to 3, beside storage whose every row is 0.
var site = []string{
	"site/in/a.csv", "n\n1\n",
	"site/in/metadata/orders.metadata.json", `{"n": 2}`,
	"site/in/" + someID + "/part-0.csv", "n\n3\n",
	"site/spark/t/metadata/v3.metadata.json", "{}",
	"site/spark/t/data/day=1/0.csv", "n\n0\n",
	"site/rest/t/metadata/00002-" + someID + ".gz.metadata.json", "{}",
	"site/rest/t/0.csv", "n\n0\n",
	"site/staged/" + someID + "/slot-0-1-00000.csv", "n\n0\n",
	"site/staged/lakeload-compact-0123456789abcdef/part-0123456789abcdef-1-00000.csv", "n\n0\n",
	"site/ours/anything.csv", "n\n0\n",
}

// The lake may know the site under another address than the sources.
func readsNoStorage(t *testing.T, root, inLake string) {
	l := &loader{t: t, table: "n long", lake: []string{inLake + "/ours"}}
	if l.expect("3; 1; 2", root); len(l.notes) != 1 || !strings.Contains(l.notes[0], ownStorage) {
		t.Errorf("notes: %q", l.notes)
	}
	l.expect("3; 1", root+"/**/*.csv")
	for _, l.Incremental = range []bool{false, true} {
		for _, source := range []string{
			"spark", "spark/t", "spark/t/", "spark/t/data", "spark/t/data/**/*.csv", "spark/*/data/*/*.csv", "spark/t/data/day=1/0.csv", "spark/t/metadata",
			"rest/t/*.csv", "staged", "staged/" + someID + "/slot-0-1-00000.csv",
		} {
			l.refuse(fault.Unsupported, ownStorage, root+"/"+source)
		}
	}
	// The warehouse may be a folder or a bucket that holds the input too.
	l = &loader{t: t, table: "n long", lake: []string{inLake}}
	l.expect("1", root+"/in/*.csv")
	l.expect("1", root+"/*/a.csv")
}

func TestStorageIsNoInput(t *testing.T) {
	folder := inFolder(t, site...)
	readsNoStorage(t, folder+"/site", folder+"/site")

	write("drop/a.csv", "n\n1\n", "drop/home/b.csv", "n\n2\n", "drop/warehouse/c.csv", "n\n3\n", "drop/streams.sqlite", "x", "drop/streams.sqlite-wal", "x")
	write("drop/lake/home", "/srv/lake\n", "drop/lake/state.db", "x", "drop/lake/state.db-shm", "x", "drop/lake/warehouse/0.csv", "n\n0\n")
	write("drop/remote/state.db", "x", "drop/remote/catalog.db", "x")
	check(os.Symlink("../site/spark/t/data", "drop/folder"))
	check(os.Symlink("../site/rest/t/0.csv", "drop/file.csv"))
	l := &loader{t: t, lake: []string{"drop/streams.sqlite"}}
	l.expect("1; 2; 3", "drop")
	for _, source := range []string{"drop/folder", "drop/file.csv", "drop/lake", "drop/lake/home", "drop/remote"} {
		l.refuse(fault.Unsupported, ownStorage, source)
	}

	write("empty/lake/home", "/srv/lake\n", "empty/lake/warehouse/0.csv", "n\n0\n")
	l.Incremental = true
	l.expect("", "empty")
	l.refuse(fault.Unsupported, ownStorage, "empty/lake")
}

func TestStorageOnS3IsNoInput(t *testing.T) {
	server := services.S3(t)
	server.Setenv(t)
	storage := staging.New(server.Options())
	for pair := range slices.Chunk(site, 2) {
		upload := testkit.Must(storage.Create(t.Context(), server.URL+"/"+pair[0]))
		testkit.Must(upload.Write([]byte(pair[1])))
		check(upload.Commit())
	}
	site := strings.TrimPrefix(server.URL, "s3") + "/site"
	readsNoStorage(t, "s3"+site, "s3n"+site)
	readsNoStorage(t, "s3a"+site, "s3"+site)
}
