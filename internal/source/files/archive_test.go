package files

import (
	"archive/zip"
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

func zipWith(header zip.FileHeader, namesAndContents ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for pair := range slices.Chunk(namesAndContents, 2) {
		own := header
		own.Name = pair[0]
		testkit.Must(io.WriteString(testkit.Must(w.CreateHeader(&own)), pair[1]))
	}
	check(w.Close())
	return out.String()
}

func zipOf(namesAndContents ...string) string {
	return zipWith(zip.FileHeader{Method: zip.Deflate}, namesAndContents...)
}

// zipClaiming has a sound member, and one with the given header.
func zipClaiming(change func(*zip.FileHeader)) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	testkit.Must(io.WriteString(testkit.Must(w.Create("a.csv")), "n\n1\n"))
	header := zip.FileHeader{Name: "b.csv", CRC32: crc32.ChecksumIEEE([]byte("n\n2\n3\n")), CompressedSize64: 6, UncompressedSize64: 6}
	change(&header)
	testkit.Must(io.WriteString(testkit.Must(w.CreateRaw(&header)), "n\n2\n3\n"))
	check(w.Close())
	return out.String()
}

func TestAnArchiveLoadsLikeAFolder(t *testing.T) {
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		content := zipWith(zip.FileHeader{Method: method}, "k=2/", "", `k=2\c.parquet`, parquetOf(t, "n long", "3"), "./k=1/b.gz", gz(`{"n":2}`),
			"../a.csv", "n\n1", "z.xz", xzOf("n\n4"), "empty", "", "__MACOSX/a.csv", "\x00", "k=1/.hidden", "\x00", "k=1/_SUCCESS", "{}",
			"a.csv.md5", "0\n0", "d.part", "n\n9", "doc/README.txt", "Read me")
		folder := inFolder(t, "d/a.csv", "n\n0", "d/j=7/data.ZIP", content, "d/k.csv", "n\n5", "download", content)
		l := &loader{t: t, Options: Options{Exclude: []string{"doc"}}}
		const want = "1 -; 2 1; 3 2; 4 -"
		l.expect(want, "download", "./download")
		l.expect(want, "d/j=7/*.ZIP")
		l.expect("0 - -; 1 7 -; 2 7 1; 3 7 2; 4 7 -; 5 - -", "d", "d/j=7/data.ZIP")
		l.Stdin = strings.NewReader(content)
		l.expect(want, "-")
		l.Upload = testkit.Must(Receive(strings.NewReader(content), t.TempDir()))
		if got, err := l.load("-"); got != want {
			t.Errorf("an upload: %q, %v", got, err)
		}
		check(l.Upload.Close())

		l = &loader{t: t, Options: Options{Exclude: []string{"data.ZIP/*/*", "z.*", "k.csv", "d/a.csv"}, FileColumn: "f"}}
		l.expect("1 7 "+folder+"/d/j=7/data.ZIP/a.csv", "d")
	}
}

func TestASourceNamesMembers(t *testing.T) {
	folder := inFolder(t, "d/a.zip", zipOf("a.csv", "n\n1", "s/b.csv", "n\n2", "c.tmp", "n\n3"), "d/b.zip", zipOf("a.csv", "n\n4"), "e.zip/a.csv", "n\n5")
	l := &loader{t: t}
	for address, want := range map[string]string{
		"d/a.zip/": "1; 2", "d/a.zip/a.csv": "1", "d/a.zip/s": "2", "d/a.zip/**/*.csv": "1; 2", "d/a.zip/s/*.csv": "2", "d/a.zip/c.tmp": "3",
		"d/*.zip/a.csv": "1; 4", "e.zip/a.csv": "5",
	} {
		l.expect(want, address)
	}
	l.expect("2; 1", "d/a.zip/s/b.csv", "d/a.zip")
	for _, address := range []string{"d/a.zip/b.csv", "e.zip/b.csv", "f.zip/a.csv", "e.zip/a.csv/*"} {
		l.refuse(fault.NotFound, ".zip", "d", address)
	}
	testkit.Equal(t, "a pattern covers a member", Covers("d/a.zip/*.csv", folder+"/d/a.zip/a.csv"), true)
}

func TestAnArchiveWithoutFiles(t *testing.T) {
	inFolder(t, "d/a.zip", zipOf(), "d/b.zip", zipOf("folder/", ""), "d/c.zip", "n\n1\n", "delta.zip", zipOf("t/_delta_log/0.json", "{}"),
		"lake.zip", zipOf("t/metadata/version-hint.text", "1", "t/data/a.csv", "n\n9", "a.csv", "n\n1"))
	l := &loader{t: t}
	l.refuse(fault.NotFound, "holds no files", "d/a.zip")
	l.refuse(fault.Unsupported, "Delta", "delta.zip")
	l.expect("1", "d")
	l.expect("1", "lake.zip")
	l.Incremental = true
	l.expect("", "d/b.zip")
}

func TestADocumentIsNoArchive(t *testing.T) {
	inFolder(t, "a.zip", zipOf("a.csv", "n\n1", "[Content_Types].xml", "<x/>"), "b", zipOf("a.csv", "n\n1", "mimetype", "x"))
	src, _ := testkit.Must((&loader{t: t}).open("a.zip", "b")).(*files)
	check(src.list(t.Context()))
	testkit.Equal(t, "the files", src.all[0].name+" "+src.all[1].name, "a.zip b")
}

func TestMembersThatCannotBeRead(t *testing.T) {
	inFolder(t)
	for _, c := range []struct{ part, archive string }{
		{"encrypted", zipClaiming(func(h *zip.FileHeader) { h.Flags = 1 })},
		{"Deflate64", zipClaiming(func(h *zip.FileHeader) { h.Method = 9 })},
		{"a link", zipClaiming(func(h *zip.FileHeader) { h.SetMode(fs.ModeSymlink) })},
		{"checksum", zipClaiming(func(h *zip.FileHeader) { h.CRC32 = 0 })},
		{"checksum", zipClaiming(func(h *zip.FileHeader) { h.UncompressedSize64 = 8 })},
		{"checksum", zipClaiming(func(h *zip.FileHeader) { h.UncompressedSize64, h.CRC32 = 4, crc32.ChecksumIEEE([]byte("n\n2\n")) })},
		{"checksum", strings.Replace(zipWith(zip.FileHeader{}, "a.csv", "n\n1", "b.csv", "n\n"+strings.Repeat("2\n", 2<<20)+"333\n"), "333", "334", 1)},
		{"checksum", strings.Replace(zipWith(zip.FileHeader{}, "a.csv", "n\n1", "b.csv", parquetOf(t, "s string", "abcd")), "abcd", "abce", 1)},
		{"damaged", zipClaiming(func(h *zip.FileHeader) { h.Method = zip.Deflate })},
		{"several members", zipOf("b.csv", "", "a.csv", "n\n1", "./b.csv", "n\n2")},
		{"unpack", zipOf("a.csv", "n\n1", "b.csv", zipOf("c.csv", "n\n2"))},
	} {
		write("d.zip", c.archive)
		for _, incremental := range []bool{false, true} {
			l := &loader{t: t, Options: Options{Incremental: incremental}}
			l.refuse(fault.BadInput, c.part, "d.zip")
			l.Exclude = []string{"b.csv"}
			l.expect("1", "d.zip")
		}
	}
}

func TestNoPartOfAnArchivePassesForTheWhole(t *testing.T) {
	inFolder(t)
	whole := zipOf("a.csv", "n\n1", "b.csv", "n\n2")
	for cut := 4; cut < len(whole); cut++ {
		write("d/a.zip", whole[:cut])
		(&loader{t: t, Options: Options{Incremental: cut%2 == 0}}).refuse(fault.BadInput, "cut off", "d")
	}
}

func TestTheLimitsOfAnArchive(t *testing.T) {
	var many []string
	for i := range 2500 {
		many = append(many, fmt.Sprintf("%01000d", i), "")
	}
	inFolder(t, "large.zip", zipClaiming(func(h *zip.FileHeader) { h.UncompressedSize64 = 1 << 41 }),
		"shared.zip", zipClaiming(func(h *zip.FileHeader) { h.CompressedSize64 = 1000 }), "many.zip", zipWith(zip.FileHeader{}, many...))
	(&loader{t: t}).refuse(fault.Limit, "1.0 TiB", "large.zip")
	(&loader{t: t}).refuse(fault.BadInput, "archive is cut off or damaged", "shared.zip")
	plan := func(memory int64) error {
		src := testkit.Must(Open([]string{"many.zip"}, Options{}, source.Env{Limits: resource.New(memory, 2, "")}))
		testkit.Must(src.Plan(t.Context(), nil))
		_, err := source.Resolve(t.Context(), src, source.Request{Known: testkit.Must(schema.Parse("n int"))})
		return err
	}
	if err := plan(64 << 20); err == nil || !strings.Contains(err.Error(), "--memory 256MiB") {
		t.Errorf("too many members: %v", err)
	}
	check(plan(256 << 20))
}

func TestAnArchiveThatChangesIsRefused(t *testing.T) {
	inFolder(t, "a.zip", zipOf("a", "n\n1", "b", parquetOf(t, "n long", "2")))
	l := &loader{t: t, onBatch: func() { write("a.zip", zipOf("a", "n\n1\n2")) }}
	l.refuse(fault.BadInput, "changed while", "a.zip")
}

func TestAnArchiveIsDeliveredAgain(t *testing.T) {
	deliver := func(name string, day int, namesAndContents ...string) {
		write(name, zipWith(zip.FileHeader{Method: zip.Deflate, Modified: time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)}, namesAndContents...))
	}
	folder := inFolder(t)
	deliver("d/a.zip", 1, "a", "s\nplumless")
	l := &loader{t: t, overwrite: true}
	l.expect("plumless", "d")
	l.overwrite, l.Incremental = false, true
	l.expect("", "d")

	deliver("d/a.zip", 2, "b", "s\nb", "a", "s\nplumless")
	l.expect("b", "d/a.zip")
	check(os.Rename("d/a.zip", "d/b.zip"))
	deliver("d/c.zip", 3, "c", "s\nb")
	l.expect("b", "d")
	testkit.Equal(t, "listed", slices.Contains(testkit.Must(Loaded(*l.checkpoint)), folder+"/d/b.zip/a"), true)

	// A member that is renamed has moved, and one that is copied has not.
	deliver("d/c.zip", 3, "top/c", "s\nb", "top/d", "s\nb")
	l.expect("b", "d")
	deliver("d/c.zip", 4, "top/c", "s\nb\nmore")
	l.refuse(fault.BadInput, "has grown", "d")
	check(os.Remove("d/c.zip"))

	// The two words have one CRC.
	deliver("d/b.zip", 2, "b", "s\nb", "a", "s\nbuckeroo")
	l.refuse(fault.BadInput, "b.zip/a", "d")
}

func TestArchivesAndLeftOutFilesOnS3(t *testing.T) {
	server, put := bucket(t)
	long := strings.Repeat("x", 300_000)
	put("/k=1/a.zip", zipWith(zip.FileHeader{}, "b.csv", "s\n"+long, "a.parquet", parquetOf(t, "s string", "a"), "README", "Read me"))
	put("/k=1/a.zip.sha256", "0\n0")
	put("/k=1/c.csv.part", "s\nc")
	put("/k=1/old/d.csv", "s\nd")
	l := &loader{t: t, table: "s string, k int", Options: Options{Exclude: []string{"README", server.URL + "/*/old"}}}
	for _, address := range []string{"/", "/k=1", "/k=1/", "/k=1/*.zip", "/k=1/a.zip", "/k=1/a.zip/*.*", "/*/*.zip/?.*"} {
		l.expect("a 1; "+long+" 1", server.URL+address)
	}
	l.Incremental = true
	l.expect("a 1; "+long+" 1", server.URL+"/k=1")
	put("/k=1/a.zip", zipOf("b.csv", "s\n"+long, "e.csv", "s\ne"))
	l.expect("e 1", server.URL+"/")
	put("/k=1/a.zip", zipOf("e.csv", "s\ne\nf"))
	l.refuse(fault.BadInput, "has grown", server.URL+"/")
}
