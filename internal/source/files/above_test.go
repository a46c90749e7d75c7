package files

import (
	"errors"
	"os"
	"testing"
)

func TestFoldersAboveASourceFillKnownColumns(t *testing.T) {
	inFolder(t, "Day=0/other=x/day=1/sub/a.csv", "n\n1", "Day=0/other=x/day=2/b.json", "{\"n\":2,\"day\":7}\n{\"n\":3}", "f=x/k=1.csv", "n\n4")
	l := &loader{t: t, table: "n int, day int"}
	for _, address := range []string{"/other=x/day=2/../day=1", "/other=x/day=1", "/other=x/day=1/sub/", "/other=x/day=1/sub/a.csv", "/other=x/day=1/*/*.csv"} {
		l.expect("1 1", "Day=0"+address)
	}
	l.expect("1 1; 2 7; 3 2", "Day=0/other=x")
	l.table, l.Options = "n int, k int, f string", Options{FileColumn: "f"}
	l.expect("4 - "+resolveStart("f=x/k=1.csv"), "f=x/k=1.csv")

	l = &loader{t: t}
	l.expect("1", "Day=0/other=x/day=1")
	l.expect("1 1; 2 7; 3 2", "Day=0/other=x/day=1", "Day=0/other=x")

	t.Chdir("Day=0/other=x/day=1/sub")
	l.table = "n int, day int"
	l.expect("1 1", "a.csv")
	l.expect("1 1", "*.csv")
}

func TestLinksAboveASource(t *testing.T) {
	inFolder(t, "s/day=1/a.csv", "n\n1", "disk/x/b.csv", "n\n2", "disk/y/c.csv", "n\n3")
	if err := errors.Join(os.Symlink("s/day=1", "latest"), os.Symlink("../disk/x", "s/day=2"), os.Symlink("day=1", "s/day=3")); err != nil {
		t.Skip("this system has no links:", err)
	}
	l := &loader{t: t, table: "n int, day int"}
	for address, want := range map[string]string{"latest": "1 1", "s/day=2": "2 2", "s/day=3/a.csv": "1 3", "s/day=2/../y": "3 -"} {
		l.expect(want, address)
	}
	l.Incremental = true
	l.expect("2 2", "s/day=2")
	l.expect("1 1", "s")
}
