package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

func TestAddresses(t *testing.T) {
	folder := inFolder(t, "d/b.csv", "n\n2", "d/a.csv", "n\n1", "d/sub/deep/c.csv", "n\n3", "d/sub/e.txt", "n\n4", "x[1].csv", "n\n5",
		"d/.hidden.csv", "n\n6", "d/_SUCCESS", "{}", "d/~$a.csv", "\x00", "d/.git/f.csv", "n\n7", "d/_temporary/0/g.csv", "n\n8",
		"none/.keep", "", "delta/_delta_log/0.json", "{}")
	l := &loader{t: t}
	for address, want := range map[string]string{
		"d": "1; 2; 3; 4", "d/": "1; 2; 3; 4", "d/*.csv": "1; 2", "d/**/*.csv": "1; 2; 3", "**/c.csv": "3", "d/s*": "3; 4", "d/**": "1; 2; 3; 4",
		"d/[!a].csv": "2", "x[1].csv": "5", "d/.hidden.csv": "6", "d/.h*": "6", "file://" + folder + "/d/a.csv": "1", folder + "/*/?.csv": "1; 2",
	} {
		l.expect(want, address)
	}
	l.expect("2; 1", "d/b.csv", "./d/sub/../b.csv", "d/*.csv")
	for _, address := range []string{"missing.csv", "d/*.json", "missing/*.csv", "none", "d/[a"} {
		l.refuse(fault.NotFound, address, "d", address)
	}
	l.refuse(fault.Unsupported, "Delta", "delta")
}

func TestLinksAreFollowedOnce(t *testing.T) {
	inFolder(t, "d/a.csv", "n\n1", "other/b.csv", "n\n2")
	if err := errors.Join(os.Symlink("a.csv", "d/latest.csv"), os.Symlink("../other", "d/more"), os.Symlink(".", "d/loop")); err != nil {
		t.Skip("this system has no links:", err)
	}
	l := &loader{t: t}
	l.expect("1; 2", "d", "other")
	check(os.Symlink("gone", "d/broken.csv"))
	l.refuse(fault.BadInput, "broken.csv", "d")
}

func TestWrongOptions(t *testing.T) {
	for part, options := range map[string]Options{
		"no format": {Format: "xml"}, "needs --incremental": {OnChanged: Skip},
		"needs --file-column": {Incremental: true, OnChanged: Replace}, "standard input": {Incremental: true},
	} {
		(&loader{t: t, Options: options}).refuse(fault.Usage, part, "-")
	}
	(&loader{t: t}).refuse(fault.Usage, "ftp://ann@host/a.csv", "ftp://ann:hush@host/a.csv")
}

func parquetOf(t *testing.T, columns string, values ...string) string {
	s := testkit.Must(schema.Parse(columns)).AssignIDs(0)
	batch := rows.NewBatch(s)
	for i, value := range values {
		check(scalar.Parse(batch.Columns[i], []byte(value)))
	}
	batch.Len = 1
	w := writer.NewFiles(writer.FilesConfig{Storage: staging.New(staging.Options{}), Prefix: t.TempDir() + "/p", Schema: s})
	check(w.Write(t.Context(), batch))
	return string(testkit.Must(os.ReadFile(testkit.Must(w.Finish(t.Context()))[0].Location)))
}

func TestContentTellsFormatAndCompression(t *testing.T) {
	inFolder(t)
	l := &loader{t: t}
	utf16 := "\xff\xfea\x00,\x00b\x00\n\x001\x00,\x00x\x00"
	for _, content := range []string{"a,b\n1,x\n", "PAR1\tb\n1\tx\n", utf16, `{"a":1,"b":"x"}`, ` [{"a":1,"b":"x"}]`, parquetOf(t, "a long, b string", "1", "x")} {
		skippable := "\x50\x2a\x4d\x18\x01\x00\x00\x00x"
		for _, stored := range []string{content, gz(content), zst(content), gz(content[:3]) + gz(content[3:]), skippable + zst(content[:3]) + zst(content[3:])} {
			write("data.txt", stored)
			l.expect("1 x", "data.txt")
			l.Stdin = strings.NewReader(stored)
			l.expect("1 x", "-", "-")
		}
	}
}

func TestTheLimitOnARecordHoldsForBinaryFormats(t *testing.T) {
	long := strings.Repeat("x", 200)
	inFolder(t, "a", parquetOf(t, "id long, tags list<string>", "1", `["`+long+`"]`))
	(&loader{t: t, Options: Options{Text: text.Options{MaxRecordSize: 250}}}).expect(`1 ["`+long+`"]`, "a")
	(&loader{t: t, Options: Options{Text: text.Options{MaxRecordSize: 200}}}).refuse(fault.Limit, "a, row 1: the row is larger than the limit of 200 B", "a")
}

func TestFormatOverridesTheContent(t *testing.T) {
	inFolder(t, "a", "<html>,b\n1,2\n")
	(&loader{t: t, Options: Options{Format: "csv"}}).expect("1 2", "a")
	(&loader{t: t, Options: Options{Format: "tsv"}, table: "html_b string"}).expect("1,2", "a")
	(&loader{t: t, Options: Options{Format: "parquet"}}).refuse(fault.BadInput, "Parquet", "a")
}

func TestCutOffAndDamagedStreams(t *testing.T) {
	inFolder(t)
	l := &loader{t: t}
	for _, compress := range []func(string) string{gz, zst} {
		first := compress("a,b\n" + strings.Repeat("1,2\n", 3000))
		whole := first + compress("3,4\n")
		for cut := 4; cut < len(whole); cut++ {
			if write("data", whole[:cut]); cut != len(first) {
				l.refuse(fault.BadInput, "cut off", "data")
			}
		}
		write("data", whole[:len(whole)-1]+"\x55")
		l.refuse(fault.BadInput, "damaged", "data")
		write("data", whole+"more, that is not compressed")
		l.refuse(fault.BadInput, "damaged", "data")
	}
}

func TestFilesOfOtherKindsAreNamed(t *testing.T) {
	inFolder(t)
	for content, want := range map[string]string{
		"PK\x03\x04\x14\x00[Content_Types].xml": "Excel workbook", "PK\x03\x04\x14\x00a.csv": "zip archive", "\xd0\xcf\x11\xe0\xa1": "Excel",
		gz(strings.Repeat("\x00", 257) + "ustar\x0000"): "tar archive", "BZh91AY&SY": "bzip2 stream is cut off", gz(gz("a")): "twice",
		"<!DOCTYPE html><p>Not found": "HTML", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR": "binary file",
	} {
		write("data.csv", content)
		(&loader{t: t}).refuse(fault.BadInput, want, "data.csv")
	}
}

func TestEmptyFiles(t *testing.T) {
	inFolder(t, "d/a", "", "d/b", "n\n1", "d/c", gz(""))
	l := &loader{t: t}
	if l.expect("1", "d"); len(l.notes) != 1 || !strings.Contains(l.notes[0], "a and 1 more") {
		t.Errorf("notes: %q", l.notes)
	}
	l.refuse(fault.BadInput, "--schema", "d/a")
	l.table = "n long"
	l.expect("", "d/a")
}

func TestMixedFormatsShareColumns(t *testing.T) {
	inFolder(t, "d/1.csv", "id,price,code,day\n1,4,007,\n", "d/2.json", `{"code":8,"price":4.75,"id":2}`,
		"d/3.parquet", parquetOf(t, "day date, id int, more boolean", "2026-12-24", "3", "true"), "d/4.csv", "id\n4\n")
	l := &loader{t: t}
	l.expect("1 4.0 007 - -; 2 4.75 8 - -; 3 - - 2026-12-24 true; 4 - - - -", "d")
	l.expectColumns("id long, price double, code string, day date, more boolean")
}

func TestMixedFormatsAlterNoValue(t *testing.T) {
	inFolder(t, "big.csv", "x\n9007199254740993\n", "small.csv", "x\n4\n", "code.csv", "x\n007\n", "one.csv", "x\n1\n",
		"fine.csv", "x\n0.123456\n", "word.csv", "x\nabcd\n", "clock.csv", "x\n10:30\n",
		"half.json", `{"x":1.5}`, "nan.json", `{"x":NaN}`, "inner.json", `{"x":[{"y":1.5}]}`,
		"long.parquet", parquetOf(t, "x long", "9007199254740993"), "double.parquet", parquetOf(t, "x double", "0.25"),
		"decimal.parquet", parquetOf(t, "x decimal(3,2)", "1.25"), "flag.parquet", parquetOf(t, "x boolean", "false"),
		"bytes.parquet", parquetOf(t, "x binary", "aGk="), "time.parquet", parquetOf(t, "x time", "11:00:00"),
		"inner.parquet", parquetOf(t, "x list<struct<y long>>", `[{"y":9007199254740993}]`))
	for _, c := range []struct{ files, column, rows string }{
		{"small.csv half.json", "double", "4.0; 1.5"},
		{"big.csv half.json", "decimal(38,1)", "9007199254740993.0; 1.5"},
		{"big.csv double.parquet", "decimal(38,2)", "9007199254740993.00; 0.25"},
		{"long.parquet half.json small.csv", "decimal(38,1)", "9007199254740993.0; 1.5; 4.0"},
		{"fine.csv decimal.parquet", "decimal(38,6)", "0.123456; 1.250000"},
		{"big.csv nan.json", "string", "9007199254740993; NaN"},
		{"code.csv long.parquet", "string", "007; 9007199254740993"},
		{"one.csv flag.parquet", "string", "1; false"},
		{"word.csv bytes.parquet", "string", "abcd; hi"},
		{"clock.csv time.parquet", "time", "10:30:00; 11:00:00"},
		{"inner.json inner.parquet", "list<struct<y decimal(38,1)>>", `[{"y":1.5}]; [{"y":9007199254740993.0}]`},
	} {
		l := &loader{t: t}
		l.expect(c.rows, strings.Fields(c.files)...)
		if want := testkit.Must(schema.Parse("x " + c.column)); l.columns.String() != want.String() || len(l.notes) == 0 {
			t.Errorf("%s: got %s with the notes %q, want %s", c.files, l.columns, l.notes, want)
		}
	}
	(&loader{t: t}).expect(`!x; [{"y":9007199254740993}]`, "small.csv", "inner.parquet")
}

func TestHiveFoldersAndTheFileColumn(t *testing.T) {
	folder := inFolder(t, "top=1/Day=2026-12-24/m=01/n=5/city=S%C3%A3o%2F1/a.csv", "v\n1\n2",
		"top=1/Day=2026-12-25/m=12/n=__HIVE_DEFAULT_PARTITION__/city=100%/a.csv", "v\n3", "top=1/b.csv", "v\n4",
		"own/k=1/a.json", "{\"k\":2}\n{\"k\":null}", "own/k=x/a.json", `{"k":null}`)
	l := &loader{t: t}
	l.expect("1 2026-12-24 01 5 São/1; 2 2026-12-24 01 5 São/1; 3 2026-12-25 12 - 100%; 4 - - - -", "top=1")
	l.expectColumns("v long, day date, m string, n long, city string")
	l.expect("4 1", "top=*/b.csv")

	l.types = map[string]schema.Type{"m": schema.Of(schema.Int)}
	l.expect("3 12 - 100%", "top=1/Day=2026-12-25")
	l.expectColumns("v long, m int, n string, city string")

	l.types, l.table = nil, "k int"
	l.expect("2; 1; !k", "own")
	l.table = "v int"
	l.refuse(fault.SchemaMismatch, `"top"`, "top=*/b.csv")

	l.table, l.FileColumn = "", "from"
	l.expect("4 "+folder+"/top=1/b.csv", "top=1/b.csv")
	l.table, l.FileColumn = "v string", "v"
	l.refuse(fault.SchemaMismatch, "its own column", "top=1/b.csv")
}

func TestAFileThatChangesIsRefused(t *testing.T) {
	inFolder(t, "a.csv", "n\n1\n")
	l := &loader{t: t, onBatch: func() { write("a.csv", "n\n1\n2\n") }}
	l.refuse(fault.BadInput, "changed while", "a.csv")

	write("large.csv", "n\n"+strings.Repeat("1\n", smallFile))
	l.onBatch = func() { write("large.csv", "n\n") }
	l.refuse(fault.BadInput, "changed while", "large.csv")
}

func TestStandardInput(t *testing.T) {
	inFolder(t, "a.csv", "read already\nn\n1\n")
	redirected := testkit.Must(os.Open("a.csv"))
	defer redirected.Close()
	testkit.Must(redirected.Seek(13, io.SeekStart))
	l := &loader{t: t, Options: Options{Stdin: redirected}}
	l.expect("1", "-")

	l.Stdin = io.MultiReader(strings.NewReader("n\n1\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	l.refuse(fault.BadInput, "broke off", "-")

	silent, feed := io.Pipe()
	defer feed.Close()
	l.Stdin = silent
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		testkit.Must(feed.Write([]byte("n\n")))
		cancel()
	}()
	src := testkit.Must(l.open("-"))
	if _, err := src.Plan(ctx, nil); !errors.Is(err, context.Canceled) || src.Describe().Resumable {
		t.Errorf("got %v, %+v", err, src.Describe())
	}
}

func TestSlotsAreRunsOfWholeFiles(t *testing.T) {
	inFolder(t, "d/a", "n\n1\n", "d/b", "n\n2\n", "d/c", "n\n3\n4\n5\n6\n7\n", "d/d", "n\n8\n")
	open := func() *files {
		src, _ := testkit.Must((&loader{t: t}).open("d")).(*files)
		src.slotSize = 10
		return src
	}
	src := open()
	plan := testkit.Must(src.Plan(t.Context(), nil))
	if plan.Slots != 3 || plan.Size != 24 || len(src.slots[0]) != 2 {
		t.Errorf("got %+v", plan)
	}
	check(open().Restore(t.Context(), nil, plan))
	write("d/e", "n\n9\n")
	if err := open().Restore(t.Context(), nil, plan); !errors.Is(err, fault.LabelConflict) {
		t.Errorf("with another file: %v", err)
	}
}

func TestFingerprint(t *testing.T) {
	inFolder(t, "d/a", "n\n1\n", "d/b", "n\n1\n")
	l := &loader{t: t}
	seen := map[string]string{}
	sum := func(what string, addresses ...string) string {
		src := testkit.Must(l.open(addresses...))
		defer src.Close()
		fingerprint := testkit.Must(src.Fingerprint(t.Context()))
		if seen[fingerprint] == "" {
			seen[fingerprint] = what
		}
		return seen[fingerprint]
	}
	got := []string{sum("first", "d"), sum("spelling", "./d/*"), sum("order", "d/b", "d/a")}
	write("d/a", "n\n1\n")
	got = append(got, sum("touched", "d"))
	write("d/a", "n\n2\n")
	got = append(got, sum("content", "d"))
	l.FileColumn = "f"
	got = append(got, sum("options", "d"))
	for _, piped := range []string{"x", "y", "x"} {
		l.Stdin = strings.NewReader(piped)
		got = append(got, sum(piped, "-"))
	}
	if fmt.Sprint(got) != "[first first order first content options x y x]" {
		t.Error(got)
	}
}
