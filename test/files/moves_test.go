package files

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

const (
	deliveries = "d --incremental --on-changed load"
	replacing  = "d --incremental --on-changed replace --file-column f"
)

// deliver writes a file with the time of a day in January.
func (s *site) deliver(name string, day int, content string) {
	s.write(name, content)
	testkit.Check(s.t, os.Chtimes(filepath.Join(s.folder, name), time.Time{}, time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)))
}

// shift renames a file if it is there.
func (s *site) shift(from, to string) {
	if _, err := os.Stat(filepath.Join(s.folder, from)); err == nil {
		testkit.Check(s.t, os.MkdirAll(filepath.Dir(filepath.Join(s.folder, to)), 0o755))
		s.rename(from, to)
	}
}

func (s *site) remove(name string) { testkit.Check(s.t, os.RemoveAll(filepath.Join(s.folder, name))) }

// expectIDs takes the first column of each row.
func (s *site) expectIDs(want string) {
	s.t.Helper()
	_, rows, _ := strings.Cut(s.read(), ": ")
	testkit.Equal(s.t, "the ids", regexp.MustCompile(`\|\S*`).ReplaceAllString(rows, ""), want)
}

func packed(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	testkit.Must(w.Write([]byte(content)))
	_ = w.Close()
	return out.String()
}

func TestEachNightsDeliveryLoadsOnce(t *testing.T) {
	t.Parallel()
	night := func(n int) string { return fmt.Sprintf("id,k\n%d,x\n", n) }
	for name, makeRoom := range map[string]func(s *site, last int){
		"renamed": func(s *site, _ int) { s.shift("d/a.csv", "d/a.prev.csv") },
		"done":    func(s *site, _ int) { s.shift("d/a.csv", "d/done/a.csv") },
		"rotated": func(s *site, _ int) { s.shift("d/a.1.csv", "d/a.2.csv"); s.shift("d/a.csv", "d/a.1.csv") },
		"copied":  func(s *site, last int) { s.write("d/a.prev.csv", night(last)); s.write("d/a.csv", "") },
		"compressed": func(s *site, last int) {
			s.shift("d/a.csv.1.gz", "d/a.csv.2.gz")
			s.deliver("d/a.csv.1.gz", last, packed(night(last)))
			s.remove("d/a.csv")
		},
	} {
		for _, c := range []struct {
			command, want string
			between       bool
		}{
			{deliveries, "1 / 2 / 3 / 4", false},
			{deliveries, "1 / 2 / 3 / 4", true},
			{deliveries + " --mode upsert --key k", "4", false},
			{replacing, "1 / 2 / 3 / 4", true},
		} {
			if name == "copied" && c.command == replacing {
				continue // That takes the emptied file for what it is.
			}
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				s := start(t)
				for n := 1; n <= 4; n++ {
					if n > 1 {
						if makeRoom(s, n-1); c.between {
							s.load(c.command).notes("under another name")
						}
					}
					s.deliver("d/a.csv", n, night(n))
					s.load(c.command)
				}
				testkit.Equal(t, "the next load", s.load(c.command).Status, load.NoChanges)
				s.expectIDs(c.want)
			})
		}
	}
}

func TestReplaceNeverRemovesTheRowsOfAMovedFile(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.deliver("d/a.csv", 1, "id\n1\n")
	s.load(replacing)
	s.shift("d/a.csv", "d/done/a.csv")
	s.load(replacing)
	s.deliver("d/a.csv", 2, "id\n2\n")
	s.load(replacing)
	s.deliver("d/a.csv", 3, "id\n3\n")
	s.stops(replacing, "cannot be found").follow("--mode overwrite")
	s.expectIDs("1 / 3")

	s.deliver("d/fixed.csv", 4, "id\n4\n")
	s.load(replacing)
	s.rename("d/fixed.csv", "d/a.csv")
	s.load(replacing)
	s.expectIDs("1 / 4")
}

func TestAFileIsKnownAfterATouchOrACompression(t *testing.T) {
	t.Parallel()
	s, command := start(t), "d --incremental --on-changed load"
	s.deliver("d/a.csv", 1, "id\n1\n")
	s.deliver("d/b.csv", 1, "id\n2\n")
	s.deliver("d/c.csv.gz", 1, packed("id\n3\n"))
	s.load(command)
	s.deliver("d/a.csv", 2, "id\n1\n")
	s.load(command)
	s.shift("d/a.csv", "d/done/other.csv")
	s.write("d/b.csv.gz", packed("id\n2\n"))
	s.remove("d/b.csv")
	s.deliver("d/c.csv", 1, "id\n3\n")
	s.remove("d/c.csv.gz")
	s.load(command).notes("under another name")
	s.expectIDs("1 / 2 / 3")
}

func TestATouchCommitsNothingSoALaterMoveIsADoubt(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{"--on-changed skip": "1", "--on-changed load": "1 ×2"} {
		s, command := start(t), "d --incremental"
		s.deliver("d/a.csv", 1, "id\n1\n")
		s.load(command)
		s.deliver("d/a.csv", 2, "id\n1\n")
		testkit.Equal(t, "the status", string(s.load(command).Status), "no_changes")
		s.shift("d/a.csv", "d/done/a.csv")
		s.stops(command, "another time").follow(flags)
		s.load(command)
		s.expect("id long: " + want)
	}
}

func TestAFileThatGrewAndMovedHasChanged(t *testing.T) {
	t.Parallel()
	const grown = "id,v\n1,a\n2,a\n"
	for name, content := range map[string]string{"a.1.csv": grown, "done/a.csv": grown, "a-old.csv": grown, "a.csv.1.gz": packed(grown)} {
		for flags, want := range map[string]string{"--on-changed replace": "1 / 2", "--mode overwrite": "1 / 2", "--on-changed skip": "1"} {
			for _, successor := range []bool{false, true} {
				t.Run(fmt.Sprint(name, flags, successor), func(t *testing.T) {
					s, command, want := start(t), "d --incremental --file-column f", want
					s.deliver("d/a.csv", 1, "id,v\n1,a\n")
					s.load(command)
					s.remove("d/a.csv")
					if s.write("d/"+name, content); successor {
						s.write("d/a.csv", "id,v\n3,b\n")
						want = strings.Replace(want, "2", "2 / 3", 1)
					}
					s.stops(command+" --on-changed load", "it has grown")
					s.load(s.stops(command, "it has grown").follow(flags).command)
					s.expectIDs(want)
				})
			}
		}
	}
}

func TestARotatedFileComesBeforeItsSuccessor(t *testing.T) {
	t.Parallel()
	s, command := start(t), deliveries+" --mode upsert --key id"
	s.deliver("d/a.csv", 1, "id,v\n1,a\n")
	s.load(command)
	s.write("d/yesterday.csv", "id,v\n1,a\n2,a\n")
	s.write("d/a.csv", "id,v\n1,b\n")
	s.load(command)
	s.expect("id long, v string: 1|b / 2|a")
}

func TestFilesThatOnlyBeginAlikeAreNew(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.deliver("d/a.csv", 1, "id\n")
	s.deliver("d/b.csv", 1, "id\n1\n")
	s.deliver("d/c.csv", 1, "id\n2\n")
	s.load("d --incremental --schema 'id long'")
	s.remove("d/a.csv")
	s.remove("d/b.csv")
	s.write("d/a.1.csv", "id\n3\n")
	s.write("d/b.1.csv", "id\n1\n")
	s.write("d/bb.csv", "id\n1\n4\n")
	s.write("d/c.1.csv", "id\n2\n5\n")
	s.load("d --incremental")
	s.expectIDs("1 ×3 / 2 ×2 / 3 / 4 / 5")
}

func TestTheStartOfADeliveryIsNone(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, content := range []string{"id,v\n1,x\n", "", "id,v\n1,x\n", "id,v\n", "id,v\n1,x\n", "", "id,v\n2,x\n"} {
		s.write("d/a.csv", content)
		s.load(deliveries)
	}
	s.expectIDs("1 / 2")

	s = start(t)
	s.write("d/a.csv.gz", packed("id\n1\n"))
	s.load(replacing)
	s.write("d/a.csv.gz", "")
	s.load(replacing).notes("not yet delivered")
	s.expectIDs("1")
}

func TestAnArchiveReplacesTheMembersThatItHasLost(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.writeZip("d/x.zip", "p1.csv", "id\n1\n", "p2.csv", "id\n2\n")
	s.load(replacing)
	s.writeZip("d/x.zip", "p1.csv", "id\n1\n2\n3,3,3\n")
	s.load(replacing + skip).skipped("p1.csv")
	s.expectIDs("1 / 2")
	s.writeZip("d/x.zip", "p1.csv", "id\n1\n2\n")
	s.load(replacing).notes("p2.csv")
	s.expectIDs("1 / 2")
	testkit.Equal(t, "the next load", s.load(replacing).Status, load.NoChanges)
	s.writeZip("d/x.zip", "p1.csv", "id\n1\n", "p2.csv", "id\n2\n")
	s.load(replacing)
	s.expectIDs("1 / 2")
	s.writeZip("d/x.zip", "p2.csv", "id\n2\n")
	s.load(replacing)
	s.expectIDs("2")
}
