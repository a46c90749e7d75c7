package files

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestTheWaysOnFromAChangedFile(t *testing.T) {
	t.Parallel()
	const upsert, column, delivered, grown = "--mode upsert --key id", "--file-column f", "id,n\n2,b\n3,b\n", "id,n\n1,a\n2,a\n3,b\n"
	for name, c := range map[string]struct{ flags, content, follow, never, want string }{
		"upsert":          {upsert, delivered, "--on-changed load", "overwrite", "1|a / 2|b / 3|b"},
		"upsert, grown":   {upsert, grown, "--on-changed load", "replace", "1|a / 2|a / 3|b"},
		"upsert, skip":    {upsert, delivered, "--on-changed skip", "replace", "1|a / 2|a"},
		"upsert, replace": {upsert + " " + column, delivered, "--on-changed replace", "overwrite", "2|b / 3|b"},
		"append":          {"", delivered, "--on-changed load", "replace", "1|a / 2|a / 2|b / 3|b"},
		"append, skip":    {"", delivered, "--on-changed skip", "replace", "1|a / 2|a"},
		"grown, again":    {"", grown, "--mode overwrite", "--on-changed load", "1|a / 2|a / 3|b"},
		"grown, replace":  {column, grown, "--on-changed replace", "--on-changed load", "1|a / 2|a / 3|b"},
	} {
		t.Run(name, func(t *testing.T) {
			s, command := start(t), "in --incremental "+c.flags
			s.write("in/changes.csv", "id,n\n1,a\n2,a\n")
			s.load(command)
			s.write("in/changes.csv", c.content)
			refused := s.stops(command, "has changed")
			if strings.Contains(refused.Error.Hint, c.never) {
				t.Errorf("the hint offers %s: %s", c.never, refused.Error.Hint)
			}
			refused.follow(c.follow)
			if c.follow != "--on-changed skip" {
				testkit.Equal(t, "the next load", s.load(command).Status, load.NoChanges)
			}
			address := testkit.Must(filepath.EvalSymlinks(filepath.Join(s.folder, "in/changes.csv")))
			got := strings.NewReplacer("|"+address, "", ", f string", "").Replace(s.read())
			testkit.Equal(t, "the table", got, "id long, n string: "+c.want)
		})
	}
}

func TestAnAppendTakesNoGrownFileAsANewDelivery(t *testing.T) {
	s, command := start(t), "in --incremental --on-changed load --schema 'id long'"
	s.write("in/a.csv", "id\n")
	s.load(command)
	s.write("in/a.csv", "id\n1\n")
	s.load(command).notes("new delivery")
	s.write("in/a.csv", "id\n1\n2\n")
	s.stops(command, "would double")
	s.expect("id long: 1")
}

func zipped(namesAndContents ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i := 0; i < len(namesAndContents); i += 2 {
		testkit.Must(io.WriteString(testkit.Must(w.Create(namesAndContents[i])), namesAndContents[i+1]))
	}
	_ = w.Close()
	return out.String()
}

func TestTheMembersOfAnArchiveAreJudgedOneByOne(t *testing.T) {
	s, command := start(t), "in --incremental --on-changed load"+skip
	s.write("in/cut.zip", zipped("a.csv", "id\n9\n")[:50])
	s.write("in/day.zip", zipped("a.csv", "id\n1\n", "b.csv", "id\n8\n8,8,8\n", "README", "Exports\n"))
	s.load(command).skipped("cut.zip", "README", "b.csv")
	s.write("in/day.zip", zipped("a.csv", "id\n1\n2\n"))
	s.stops(command, "has grown")
	s.write("in/day.zip", zipped("a.csv", "id\n2\n3\n", "b.csv", "id\n4\n"))
	s.load(command).skipped("cut.zip")
	s.expect("id long: 1 / 2 / 3 / 4")
}

func TestNewDeliveriesKeepTheInputOrder(t *testing.T) {
	s, command := start(t), "in --incremental --on-changed load --mode upsert --key id"
	s.write("in/b.csv", "id,n\n1,old\n2,old\n")
	s.load(command)
	// The earlier delivery is put aside, under a name that sorts last.
	testkit.Check(t, os.Rename(filepath.Join(s.folder, "in/b.csv"), filepath.Join(s.folder, "in/z.csv")))
	s.write("in/a.csv", "id,n\n1,a\n")
	s.write("in/b.csv", "id,n\n1,b\n2,b\n")
	s.write("in/c.csv", "id,n\n2,c\n")
	s.load(command).notes("under another name")
	s.expect("id long, n string: 1|b / 2|c")
}

func TestRowsOfADeliveryWithoutAFileColumnCannotBeReplaced(t *testing.T) {
	s, command := start(t), "in --incremental --file-column f --evolve --on-changed "
	s.write("in/a.csv", "id\n1\n")
	s.load("in --incremental")
	s.write("in/a.csv", "id\n2\n")
	s.load(command + "load")
	s.write("in/a.csv", "id\n3\n")
	s.stops(command+"replace", "cannot be found")
}
