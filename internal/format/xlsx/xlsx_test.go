package xlsx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/staging"
)

const sheetPart = "xl/worksheets/sheet1.xml"

// written has excelize write a workbook of one row, and lets edit change or add parts.
func written(t *testing.T, edit func(w *zip.Writer, name, content string) string, values ...any) []byte {
	file := excelize.NewFile()
	testkit.Check(t, file.SetSheetRow("Sheet1", "A1", &values))
	whole := testkit.Must(file.WriteToBuffer()).Bytes()
	var edited bytes.Buffer
	w := zip.NewWriter(&edited)
	for _, part := range testkit.Must(zip.NewReader(bytes.NewReader(whole), int64(len(whole)))).File {
		if content := edit(w, part.Name, string(testkit.Must(io.ReadAll(testkit.Must(part.Open()))))); content != "" {
			testkit.Must(io.WriteString(testkit.Must(w.Create(part.Name)), content))
		}
	}
	testkit.Check(t, w.Close())
	return edited.Bytes()
}

func replacing(old, by string) func(*zip.Writer, string, string) string {
	return func(_ *zip.Writer, _, content string) string { return strings.Replace(content, old, by, 1) }
}

type object struct{ *bytes.Reader }

func (object) Close() error { return nil }

func asCSV(t *testing.T, workbook []byte, memory int64) (string, error) {
	file := format.File{Name: "book", OpenAt: func(context.Context) (staging.Object, error) { return object{bytes.NewReader(workbook)}, nil }}
	text, err := NewReader(Options{Note: func(string, string, ...any) {}}, resource.New(memory, 0, "")).Open(t.Context(), file)
	if err != nil {
		return "", err
	}
	defer text.Close()
	all, err := io.ReadAll(text)
	return string(all), err
}

func TestNoDamagedByteChangesAValue(t *testing.T) {
	const want, step = "\"a\",1.5,true\n", 31
	whole := written(t, replacing("", ""), "a", 1.5, true)
	testkit.Equal(t, "the sheet", testkit.Must(asCSV(t, whole, 0)), want)
	for at := 0; at < len(whole); at += step {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 1 << (at % 8)
		for _, workbook := range [][]byte{damaged, whole[:at]} {
			if got, err := asCSV(t, workbook, 0); err == nil && got != want || err != nil && !errors.Is(err, fault.BadInput) && !errors.Is(err, fault.Limit) {
				t.Fatalf("byte %d: %q, %v", at, got, err)
			}
		}
	}
}

func TestXMLMayBeCutAnywhereIntoPieces(t *testing.T) {
	const xml = "\ufeff<?xml version='1.0'?><!-- <si> --><x:sst a='>\"'><x:si><t\nb = \"/\">a&amp;\r\n<![CDATA[<]]]>_x0041_</t ></x:si><si/></x:sst>\n"
	for size := range uint64(len(xml)) {
		shared, err := readSharedStrings(newTags(strings.NewReader(xml), size, 100), 0)
		testkit.Check(t, err)
		testkit.Equal(t, "the strings", fmt.Sprintf("%q %d", shared.text, shared.ends), `"a&\n<]A" [6 6]`)
		if _, err = readSharedStrings(newTags(strings.NewReader(xml[:size]), size, 100), 0); size < uint64(len(xml)-1) && err == nil {
			t.Fatalf("%q passes for whole", xml[:size])
		}
	}
}

func TestWhatIsTooLargeForMemoryLoadsWithTheAdvisedAmount(t *testing.T) {
	for what, edit := range map[string]func(*zip.Writer, string, string) string{
		"the workbook's text": replacing("</sst>", strings.Repeat("<si><t>unused</t></si>", 400_000)+"</sst>"),
		"the list of styles":  replacing("</styleSheet>", strings.Repeat(" ", 3<<20)+"</styleSheet>"),
		"a cell":              replacing("</c>", "<f>"+strings.Repeat("1", 4<<20)+"</f></c>"),
	} {
		workbook := written(t, edit, "a")
		_, err := asCSV(t, workbook, resource.MinMemory)
		if !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), what) {
			t.Fatalf("%s: %v", what, err)
		}
		advised := testkit.Must(strconv.Atoi(regexp.MustCompile(`(\d+)MiB`).FindStringSubmatch(fault.From(err).Hint)[1]))
		testkit.Equal(t, what, testkit.Must(asCSV(t, workbook, int64(advised)<<20)), "\"a\"\n")
	}
}

func TestTextThatIsNamedWithoutEndIsRefused(t *testing.T) {
	many := strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 5000) + "</sheetData>"
	edits := strings.NewReplacer("<t>a</t>", "<t>"+strings.Repeat("a", 1<<20)+"</t>", "</sheetData>", many)
	_, err := asCSV(t, written(t, func(_ *zip.Writer, _, content string) string { return edits.Replace(content) }, "a"), 0)
	testkit.Equal(t, "the refusal", fault.From(err).Message, "the cells' values are larger than the limit of 4 GiB")
}

func TestAWorkbookPastALimitIsRefusedUnread(t *testing.T) {
	for want, add := range map[string]func(*zip.Writer){
		"limit of 4.0 GiB": func(w *zip.Writer) {
			testkit.Must(w.CreateRaw(&zip.FileHeader{Name: sheetPart, Method: zip.Deflate, UncompressedSize64: 5 << 30}))
		},
		"limit of 4 MiB": func(w *zip.Writer) {
			for i := range 100 {
				testkit.Must(w.Create(strings.Repeat("x", 50_000+i)))
			}
		},
	} {
		_, err := asCSV(t, written(t, func(w *zip.Writer, name, content string) string {
			if name == sheetPart {
				add(w)
				return ""
			}
			return content
		}), 0)
		if !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: %v", want, err)
		}
	}
}
