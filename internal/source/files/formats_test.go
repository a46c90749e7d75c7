package files

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

// wordFile is of a made-up format: one row, whose value is what follows the first colon.
type wordFile struct{ io.ReadCloser }

func newWords(env source.Env) format.Format {
	return format.NewTyped(env, func(ctx context.Context, _ source.Env, file format.File, _ func(int64) error) (format.Input, error) {
		content, err := file.Open(ctx)
		return wordFile{content}, err
	})
}

func (wordFile) Columns(choice *schema.Choice, _ bool) ([]schema.Chosen, error) {
	return choice.Choose(testkit.Must(schema.Parse("word string"))), nil
}

func (w wordFile) Read(_ context.Context, to *format.Target, emit func(*rows.Batch) error) error {
	_, word, _ := bytes.Cut(testkit.Must(io.ReadAll(w.ReadCloser)), []byte(":"))
	batch := rows.NewBatch(to.Columns)
	batch.Len = 1
	if err := scalar.Parse(batch.Columns[0], word); err != nil {
		return err
	}
	return emit(batch)
}

func TestANewFormatIsOneLineOfTheTable(t *testing.T) {
	defer func(before []*fileFormat) { fileFormats = before }(fileFormats)
	detect := func(head []byte) bool { return bytes.HasPrefix(head, []byte("WORD:")) }
	fileFormats = append(slices.Clip(fileFormats), &fileFormat{names: "word wd", mediaTypes: "application/x-word", detect: detect, newTyped: newWords})

	inFolder(t, "d/a", "WORD:one", "d/b.gz", gz("WORD:two"), "d/c.csv", "word\nthree\n", "unmarked", ":four")
	(&loader{t: t}).expect("one; two; three", "d")
	(&loader{t: t, Options: Options{Format: "WD"}}).expect("four", "unmarked")
	(&loader{t: t, Options: Options{Format: "xml"}}).refuse(fault.Usage, "avro or word", "d")
	testkit.Equal(t, "the media type's format", MediaTypes()["application/x-word"], "word")
}

func TestNoTwoFormatsShareANameOrAMediaType(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range fileFormats {
		for word := range strings.FieldsSeq(f.names + " " + f.mediaTypes) {
			testkit.Equal(t, word+" is taken", seen[word], false)
			seen[word] = true
		}
	}
}

func workbookOf(value any) string {
	file := excelize.NewFile()
	check(file.SetSheetCol("Sheet1", "A1", &[]any{"n", value}))
	return testkit.Must(file.WriteToBuffer()).String()
}

func TestAWorkbookLoadsFromAnywhere(t *testing.T) {
	one := workbookOf(1)
	inFolder(t, "books.zip", zipOf("a.xlsx", one, "b.xlsx.gz", gz(workbookOf(2))), "nested.zip", zipOf("inner.zip", zipOf("a.csv", "n\n1")))
	l := &loader{t: t}
	l.expect("1; 2", "books.zip")
	l.refuse(fault.BadInput, "unpack that first", "nested.zip")
	l.Stdin = strings.NewReader(one)
	l.expect("1", "-")

	server := services.S3(t)
	server.Setenv(t)
	object := testkit.Must(staging.New(server.Options()).Create(t.Context(), server.URL+"/a.xlsx"))
	testkit.Must(io.WriteString(object, one))
	check(object.Commit())
	l.expect("1", server.URL+"/a.xlsx")

	l.Format = MediaTypes()["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"]
	l.Upload = testkit.Must(Receive(strings.NewReader(one), t.TempDir()))
	defer l.Upload.Close()
	testkit.Equal(t, "the upload", testkit.Must(l.load("-")), "1")
	testkit.Equal(t, "the media type's format", l.Format, "xlsx")
}

func TestLeadingWhiteSpaceHidesNoRow(t *testing.T) {
	const row = `{"a":1}`
	spaces, lines := strings.Repeat(" ", 70_000), strings.Repeat("\n", 5000)
	wide := "\xff\xfe" + strings.Join(strings.Split(lines+row, ""), "\x00") + "\x00"
	for _, content := range []string{spaces + row, lines + row, spaces[:headSize] + row, gz(lines + "[" + row + "]"), wide, lines + "a\n1\n"} {
		inFolder(t, "file", content)
		(&loader{t: t}).expect("1", "file")
	}
	write("file", spaces+"a\n1\n")
	(&loader{t: t}).refuse(fault.Limit, "white space", "file")
}
