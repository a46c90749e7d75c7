package files

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestExcludeFiles(t *testing.T) {
	folder := inFolder(t, "top/d/a.csv", "n\n1", "top/d/b.txt", "n\n2", "top/d/old/a.csv", "n\n3", "top/d/sub/old/c.csv", "n\n4")
	for patterns, want := range map[string]string{
		"*.txt": "1; 3; 4", "a.csv": "2; 4", "old": "1; 2", "old/": "1; 2", "old/*.csv": "1; 2", "old/**": "1; 2", "**/old/a.*": "1; 2; 4",
		"d/a.csv": "2; 3; 4", "./top/d/old": "1; 2; 4", "*/*.csv": "1; 2", "sub/**/c.csv": "1; 2; 3", "[!a].*": "1; 3", "b.txt old": "1",
		folder + "/top/d/*.csv": "2; 3; 4", "file://" + folder + "/top/*/old": "1; 2; 4",
		"top": "1; 2; 3; 4", "d": "1; 2; 3; 4", "/d/a.csv": "1; 2; 3; 4", "csv": "1; 2; 3; 4",
	} {
		t.Run(patterns, func(t *testing.T) {
			l := &loader{t: t, Options: Options{Exclude: strings.Fields(patterns)}}
			l.expect(want, "top/d")
			l.expect(want, "top/d/**/*.*")
		})
	}
	l := &loader{t: t, Options: Options{Exclude: []string{"a.csv"}}}
	l.expect("2", "top/d/a.csv", "top/d/b.txt", "top/d/old")
	l.refuse(fault.NotFound, "every file is left out", "top/d/old")
	l.Incremental = true
	l.expect("", "top/d/old")
	l.Exclude = []string{"[a"}
	l.refuse(fault.Usage, "no pattern", "top")
}

func TestAFilesExclusionLeavesOutNoOther(t *testing.T) {
	inFolder(t, "d/*.csv", "", "d/[!x]?.csv", "", "d/a.csv", "", "d/s/a.csv", "", "d/s/b.csv", "", "d/t", "", "d/u/t/c.csv", "", `d/x\y`, "")
	listed := func(exclude ...string) []*file {
		src, _ := testkit.Must((&loader{t: t, Options: Options{Exclude: exclude}}).open("d")).(*files)
		check(src.list(t.Context()))
		return src.all
	}
	var got []string
	for _, f := range listed() {
		got = append(got, f.exclusion())
		testkit.Equal(t, "files beside "+f.name, len(listed(strings.Trim(f.exclusion(), "'"))), 7)
	}
	testkit.Equal(t, "the patterns", strings.Join(got, " "), `'[*].csv' '[[]!x][?].csv' d/a.csv s/a.csv b.csv d/t c.csv 'x\\y'`)
}

func TestUnfinishedFilesAndChecksumsLoadOnlyIfAskedFor(t *testing.T) {
	inFolder(t, "d/a.csv", "n\n1", "d/old.tmp.d/checksum", "n\n2", "d/part", "n\n3", "d/x.part.csv", "n\n4", "d/z.md5.csv", "n\n5")
	for _, name := range strings.Fields("b.csv.part b.filepart B.TMP b.crdownload b._COPYING_ a.csv.md5 a.SHA1 a.sha256 a.sha512 a.crc " +
		"a.sha256sum MD5SUMS SHA256SUMS sha512sum.txt") {
		write("d/"+name, "n\n9")
	}
	l := &loader{t: t}
	for _, address := range []string{"d", "d/*", "**"} {
		l.expect("1; 2; 3; 4; 5", address)
		testkit.Equal(t, "the notes", strings.Join(l.notes, "; "),
			"left out, as still being written: d/B.TMP and 4 more; left out, as checksums: d/MD5SUMS and 8 more")
	}
	for _, address := range []string{"d/b.filepart", "d/*.part", "**/*.TMP", "d/a*.md5", "d/SHA*SUMS", "*/MD5SUMS"} {
		l.expect("9", address)
	}
	l.refuse(fault.NotFound, "named by itself", "d/b*")
}
