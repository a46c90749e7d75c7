package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestBackupsAndUnfinishedFilesAreLeftOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	for name := range strings.FieldsSeq("a.csv a.csv~ a.csv.bak #a.csv# a.csv.orig old.bak/a.csv a.csv.partial a.csv.0a1b2c3d.partial a.csv.download " +
		"a.csv.temp a.csv.inprogress .a.csv.Xy12Ab .env.local.sample b.tmp/a.csv") {
		s.write("d/"+name, "id\n1\n")
	}
	s.write("d/b/#1 temp.csv", "id\n2\n")
	for range 2 {
		done := s.load("d --mode overwrite")
		done.notes(".a.csv.Xy12Ab and 6 more")
		done.notes("#a.csv# and 4 more")
		s.expect("id long: 1 / 2")
	}
	s.load("d/*.tmp/* d/*.csv.bak --mode overwrite")
	s.expect("id long: 1 ×2")
}

func TestAnOverwriteStopsAtWhatIsNotWhole(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("d/a.csv", "id\n1\n")
	s.write("d/empty.csv", "")
	s.load("d")
	for name := range strings.FieldsSeq("b.zip b.parquet b.csv.gz b.XLSX .b.csv.Xy12Ab .b.csv.abcdef b.tmp/c.csv") {
		s.write("d/"+name, "")
		name, _, _ = strings.Cut(name, "/")
		s.stops("d --mode overwrite", name, "without its rows").follow("--exclude-files " + name)
		s.remove("d/" + name)
	}
	s.expect("id long: 1")
}

func TestALinkToNothingIsABrokenFile(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("d/a.csv", "id\n1\n")
	link := filepath.Join(s.folder, "d/latest.csv")
	testkit.Check(t, os.Symlink("gone.csv", link))
	s.load("d --incremental" + skip).skipped("latest.csv")
	s.stops("d", "a link").follow("--exclude-files " + link)
	s.expect("id long: 1 ×2")
}

func TestAReadmeAloneMakesNoTable(t *testing.T) {
	t.Parallel()
	s, command := start(t), "d --incremental"+skip
	s.write("d/README.txt", "Files are here\nask Bob\n")
	s.stops(command, "README.txt", "no data", "name it by itself").follow("--exclude-files README.txt")
	s.write("d/a.csv", "id\n1\n")
	s.load(command).skipped("README.txt")
	s.expect("id long: 1")

	s = start(t)
	s.write("d/README.txt", "id\n1\n")
	s.load("d/README.txt")
	s.expect("id long: 1")
}

func TestAFolderValueThatTheTableRefusesIsNamed(t *testing.T) {
	t.Parallel()
	s, command := start(t), "d --incremental"
	s.write("d/day=2026-01-01/a.csv", "id\n1\n")
	s.load(command)
	s.write("d/day=2026-01-02/a.csv", "id\n2\n")
	s.write("d/day=unknown/a.csv", "id\n3\n")
	s.stops(command, "day=unknown")
	s.load(command + skip).skipped("a.csv")
	s.load(command + " --null unknown")
	s.expect("id long, day date: 1|2026-01-01 / 2|2026-01-02 / 3|NULL")
}

func TestFolderValuesFollowTheFlagsForText(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ value, flags, want string }{
		{"01.02.2026", "--date-format DD.MM.YYYY", "date: 1|2026-02-01"},
		{"01.02.2026", "--date-format DD.MM.YYYY --decimal-comma --schema 'id long, p date'", "date: 1|2026-02-01"},
		{"01.02.2026", "--date-format DD.MM.YYYY --type p=string", "string: 1|01.02.2026"},
		{"01022026", "--date-format DDMMYYYY --type p=date", "date: 1|2026-02-01"},
		{"2026-02-01", "--date-format DD.MM.YYYY --decimal-comma", "date: 1|2026-02-01"},
		{"01.02.2026", "", "string: 1|01.02.2026"},
		{"NA", "--null NA --type p=long", "long: 1|NULL"},
		{"1.250", "--decimal-comma", "long: 1|1250"},
		{"1,5", "--decimal-comma", "double: 1|1.5"},
		{"007", "--decimal-comma", "string: 1|007"},
	} {
		s := start(t)
		s.write("d/p="+c.value+"/a.csv", "id\n1\n")
		s.load("d " + c.flags)
		s.expect("id long, p " + c.want)
	}
}
