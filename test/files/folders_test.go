package files

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func (s *site) writeZip(name string, namesAndContents ...string) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for pair := range slices.Chunk(namesAndContents, 2) {
		testkit.Must(io.WriteString(testkit.Must(w.Create(pair[0])), pair[1]))
	}
	testkit.Check(s.t, w.Close())
	s.write(name, out.String())
}

func (s *site) rename(from, to string) {
	testkit.Check(s.t, os.Rename(filepath.Join(s.folder, from), filepath.Join(s.folder, to)))
}

func TestAFileLoadsOnceItIsWhole(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("d/b.csv.filepart", "id\n2\n")
	s.load("d --incremental").notes("still being written")
	s.write("d/a.csv", "id\n1\n")
	s.write("d/a.csv.md5", "0cc175b9c0f1b6a831c399e269772661  a.csv\n")
	s.load("d --incremental").notes("checksums")
	s.expect("id long: 1")
	s.write("d/b.csv.filepart", "id\n2\n3\n")
	s.rename("d/b.csv.filepart", "d/b.csv")
	s.load("d --incremental")
	s.expect("id long: 1 / 2 / 3")
}

func TestAnOverwriteWaitsForAFileThatIsBeingWritten(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"d --mode overwrite", "d/*.csv --mode overwrite", "d --mode overwrite --dynamic"} {
		s := start(t)
		s.write("d/a.csv", "id,k\n1,x\n")
		s.write("d/b.csv.part", "id,k\n2,x\n")
		s.load(command + " --partition-by k").notes("b.csv.part")
		s.write("d/b.csv", "id,k\n2,x\n")
		s.load(command).notes("b.csv.part")

		s.write("d/b.csv", "")
		refused := s.stops(command, "b.csv.part", "still being written")
		s.rename("d/b.csv.part", "d/b.csv")
		s.load(command)
		s.expect("id long, k string: 1|x / 2|x")

		s.rename("d/b.csv", "d/b.csv.part")
		s.load(command + " --exclude-files b.csv")
		refused.follow("--exclude-files b.csv.part")
		s.expect("id long, k string: 1|x")
	}
}

func TestADaysFolderReplacesThatDay(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("run=7/s/day=2026-01-01/a.csv", "id\n1\n")
	s.write("run=7/s/day=2026-01-02/a.csv", "id\n2\n")
	s.load("run=7/s --partition-by day")
	s.write("run=7/s/day=2026-01-02/a.csv", "id\n3\n")
	for _, source := range []string{"", "a.csv", "*.csv"} {
		s.load("run=7/s/day=2026-01-02/" + source + " --mode overwrite --dynamic --evolve")
		s.expect("id long, day date: 1|2026-01-01 / 3|2026-01-02")
	}
}

func TestADaysFolderAndThenAllDays(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("s/d=1/a.csv", "id\n1\n")
	s.load("s/d=1 --incremental --schema 'id long, day int' --rename d=day")
	s.writeZip("s/d=2/a.zip", "a.csv", "id\n2\n", "b.csv.tmp", "id\n9\n")
	s.load("s --incremental --rename d=day")
	s.expect("id long, day int: 1|1 / 2|2")
	s.load("s/d=2/a.zip --mode overwrite --rename d=day")
	s.expect("id long, day int: 2|2")
}

func TestAChangedMemberReplacesItsRows(t *testing.T) {
	t.Parallel()
	const command = "a.zip --incremental --file-column f"
	s := start(t)
	s.writeZip("a.zip", "a.csv", "id\n1\n", "b.csv", "id\n2\n")
	s.load(command)
	s.writeZip("a.zip", "c.csv", "id\n4\n", "b.csv", "id\n3\n", "a.csv", "id\n1\n")
	s.stops(command, "a.zip/b.csv", "changed").follow("--on-changed replace")
	at := testkit.Must(filepath.EvalSymlinks(s.folder)) + "/a.zip/"
	s.expect("id long, f string: 1|" + at + "a.csv / 3|" + at + "b.csv / 4|" + at + "c.csv")
}

func TestABrokenArchiveIsSkippedAndTriedAgain(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.writeZip("d/a.zip", "a.csv", "id\n1\n", "b.csv", "id\n2\n", "b.csv", "id\n3\n", "README.txt", "Read me\nfirst\n")
	s.write("d/b.zip", "PK\x03\x04\x14\x00")
	const command = "d --incremental --exclude-files README.txt"
	s.stops(command, "several members").follow("--on-bad-file skip").notes("b.zip")
	s.expect("id long: 1")
	s.writeZip("d/a.zip", "a.csv", "id\n1\n", "b.csv", "id\n3\n", "README.txt", "Read me\nfirst\n")
	s.writeZip("d/b.zip", "a.csv", "id\n4\n")
	s.stops("d --incremental", "a.zip/README.txt").follow("--exclude-files README.txt")
	s.expect("id long: 1 / 3 / 4")
}

func TestAnArchiveInAFolderNeedsItsEnding(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.writeZip("d/download", "a.csv", "id\n1\n")
	s.stops("d", "zip archive", "the ending .zip")
	s.rename("d/download", "d/download.zip")
	s.load("d")
	s.expect("id long: 1")
}

func TestALabelKnowsAnArchiveByItsMembers(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.writeZip("a.zip", "a.csv", "id\n1\n", "b.csv", "id\n2\n")
	s.load("a.zip --label once")
	s.writeZip("a.zip", "b.csv", "id\n2\n", "a.csv", "id\n1\n")
	s.load("a.zip --label once")
	s.writeZip("a.zip", "b.csv", "id\n3\n", "a.csv", "id\n1\n")
	s.stops("a.zip --label once", "label")
	s.expect("id long: 1 / 2")
}
