package files

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestARotationWaitsForItsBrokenFile(t *testing.T) {
	t.Parallel()
	ids := func(list string) string { return "id\n" + strings.ReplaceAll(list, " ", "\n") + "\n" }
	for _, c := range []struct{ name, rotated, next, broken, mended, want string }{
		{"a.csv", "", ids("x"), "a.csv", ids("3"), "1 / 3 / 9"},
		{"a.csv", ids("1 2"), ids("x"), "a.csv", "", "1 / 2 / 9"},
		{"a.csv", ids("1 x"), ids("3"), "a.1.csv", ids("1 2"), "1 / 2 / 3 / 9"},
		{"a.csv.gz", "", "", "a.csv.gz", packed(ids("3")), "1 / 3 / 9"},
		{"a.zip", "", zipped("m.csv", ids("x")), "a.zip", zipped("m.csv", ids("3")), "1 / 3 / 9"},
		{"a.zip", "", zipped("m.csv", ids("3"))[:50], "a.zip", zipped("m.csv", ids("3")), "1 / 3 / 9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, aside := start(t), "d/a.1"+c.name[1:]
			s.deliver("d/"+c.name, 1, map[string]string{"a.csv": ids("1"), "a.csv.gz": packed(ids("1")), "a.zip": zipped("m.csv", ids("1"))}[c.name])
			s.load(replacing)
			if s.rename("d/"+c.name, aside); c.rotated != "" {
				s.write(aside, c.rotated)
			}
			s.write("d/"+c.name, c.next)
			s.write("d/other.csv", ids("9"))
			s.load(replacing + skip).notes("until a broken file is mended")
			s.expectIDs("1 / 9")
			if s.remove("d/" + c.broken); c.mended != "" {
				s.write("d/"+c.broken, c.mended)
			}
			s.load(replacing + skip)
			s.expectIDs(c.want)
		})
	}
}

func TestNoFileTakesTheNameOfRowsThatWait(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.deliver("d/a.csv", 1, "id\n1\n")
	s.deliver("d/b.csv", 2, "id\n2\n")
	s.load(replacing)
	s.write("d/a.1.csv", "id\n1\nx\n")
	s.rename("d/b.csv", "d/a.csv")
	s.stops(replacing+skip, "another name")
	s.rename("d/a.csv", "d/c.csv")
	s.load(replacing + skip).skipped("a.1.csv")
	s.expectIDs("1 / 2")
}

func TestAnArchiveThatLostAMemberWaitsForItsBrokenOne(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.writeZip("d/x.zip", "a.csv", "id\n1\n", "b.csv", "id\n2\n")
	s.load(replacing)
	s.writeZip("d/x.zip", "a.csv", "id\n1\n", "c.csv", "id\n2\n3\n", "e.csv", "id\nx\n")
	done := s.load(replacing + skip).skipped("e.csv")
	if strings.Contains(fmt.Sprint(done.Notes), "replaced too") {
		t.Error(done.Notes)
	}
	testkit.Equal(t, "the next load", s.load(replacing+skip).Status, load.NoChanges)
	s.expectIDs("1 / 2")
	s.load(replacing + " --exclude-files e.csv").notes("b.csv")
	s.expectIDs("1 / 2 / 3")
}

func TestAnArchiveWithADatedFolderIsReplaced(t *testing.T) {
	t.Parallel()
	s := start(t)
	for night, id := range []string{"1", "1", "7"} {
		s.deliver("d/x.zip", 1, zipped(fmt.Sprint("d", night, "/a.csv"), "id\n"+id+"\n"))
		s.load(replacing)
		s.expectIDs(id)
	}
}

func TestAGzipFileIsComparedByItsContent(t *testing.T) {
	t.Parallel()
	s, command := start(t), "d --incremental"
	// The header's fifth byte is a part of its time.
	at := func(time, content string) string { return packed(content)[:4] + time + packed(content)[5:] }
	s.write("d/0.csv", "id\n0\n")
	s.write("d/a.csv.gz", at("1", "id\n1\n"))
	s.load(command + " --mode overwrite")
	s.write("d/a.csv.gz", at("2", "id\n1\n"))
	testkit.Equal(t, "the status", s.load(command).Status, load.NoChanges)
	s.load(deliveries)
	s.write("d/a.csv.gz", at("3", "id\n2\n"))
	s.load(deliveries)
	s.expectIDs("0 / 1 / 2")
	s.write("d/a.csv.gz", at("4", "id\n2\n3\n"))
	s.stops(deliveries, "has grown")
	s.stops(command, "has grown").follow("--mode overwrite")
	s.expectIDs("0 / 2 / 3")
}
