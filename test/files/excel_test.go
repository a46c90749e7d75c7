package files

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/lakeload/lakeload/internal/testkit"
)

// book is a workbook's parts by name.
type book map[string]string

// The styles of every book, by their number.
var numberFormats = []string{"0:", "14:", "22:", "21:", "46:", "9:", "164:00000", `165:dd\.mm\.yyyy;@`, `166:#,##0.00\ &quot;days&quot;`}

const (
	asDate, asDateAndTime, asTime, asDuration = ` s="1"`, ` s="2"`, ` s="3"`, ` s="4"`
	asPercent, asPostcode, asGerman, asDays   = ` s="5"`, ` s="6"`, ` s="7"`, ` s="8"`
)

// newBook takes each sheet's name and then its XML. A name in brackets is that of a hidden sheet.
func newBook(sheets ...string) book {
	const types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	const main = ` xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="` + types + `"`
	link := func(id, kind, target string) string {
		return fmt.Sprintf(`<Relationship Id="%s" Type="%s/%s" Target="%s"/>`, id, types, kind, target)
	}
	b := book{"[Content_Types].xml": "<Types/>", "_rels/.rels": "<Relationships>" + link("w", "officeDocument", "xl/workbook.xml") + "</Relationships>"}
	var list, links, custom, styles string
	for i := 0; i < len(sheets); i += 2 {
		name, state, id := strings.Trim(sheets[i], "[]"), "visible", fmt.Sprint(i/2+1)
		if name != sheets[i] {
			state = "hidden"
		}
		list += fmt.Sprintf(`<sheet name="%s" sheetId="%s" state="%s" r:id="s%[2]s"/>`, name, id, state)
		links += link("s"+id, "worksheet", "worksheets/sheet"+id+".xml")
		b["xl/worksheets/sheet"+id+".xml"] = `<?xml version="1.0"?>` + "\n<worksheet" + main + `><dimension ref="A1"/><sheetData>` + sheets[i+1] + "</sheetData></worksheet>"
	}
	for _, format := range numberFormats {
		id, code, _ := strings.Cut(format, ":")
		if styles += `<xf numFmtId="` + id + `"/>`; code != "" {
			custom += `<numFmt numFmtId="` + id + `" formatCode="` + code + `"/>`
		}
	}
	b["xl/workbook.xml"] = "<workbook" + main + "><workbookPr/><sheets>" + list + "</sheets><calcPr/></workbook>"
	b["xl/_rels/workbook.xml.rels"] = "<Relationships>" + links + link("y", "styles", "/xl/styles.xml") + link("t", "sharedStrings", "sharedStrings.xml") + "</Relationships>"
	b["xl/styles.xml"] = "<styleSheet" + main + "><numFmts>" + custom + "</numFmts><cellXfs>" + styles + "</cellXfs></styleSheet>"
	return b
}

func (b book) with(part, content string) book {
	b[part] = content
	return b
}

func (b book) replacing(old, by string) book {
	for name := range b {
		b[name] = strings.ReplaceAll(b[name], old, by)
	}
	return b
}

func (b book) String() string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(b)) {
		testkit.Must(io.WriteString(testkit.Must(archive.Create(name)), b[name]))
	}
	archive.Close()
	return file.String()
}

// sheetRows takes rows whose cells have | between them. A cell is XML, a number after #, text, or nothing.
func sheetRows(rows ...string) string {
	var xml strings.Builder
	for _, row := range rows {
		xml.WriteString("<row>")
		for cell := range strings.SplitSeq(row, "|") {
			switch {
			case cell == "":
				cell = "<c" + asDate + "/>"
			case cell[0] == '#':
				cell = stored("", cell[1:])
			case !strings.HasPrefix(cell, "<c"):
				cell = `<c t="inlineStr"><is><t>` + cell + "</t></is></c>"
			}
			xml.WriteString(cell)
		}
		xml.WriteString("</row>")
	}
	return xml.String()
}

func stored(attributes, value string) string { return "<c" + attributes + "><v>" + value + "</v></c>" }

func oneSheet(rows ...string) book { return newBook("Data", sheetRows(rows...)) }

// sheetColumn is a workbook with a column v of numbers that have these attributes.
func sheetColumn(attributes string, values ...string) book {
	rows := []string{"v"}
	for _, value := range values {
		rows = append(rows, stored(attributes, value))
	}
	return oneSheet(rows...)
}

func TestCellsKeepTheirTypes(t *testing.T) {
	const shared = `<sst><si><t>v</t></si><si><r><t>Tō</t></r><r><rPr><b/></rPr><t xml:space="preserve">kyō </t></r><rPh><t>トウ</t></rPh></si><si><t/></si></sst>`
	tell(t, map[string]story{
		"text":          {file: oneSheet("a|b|c", "007|123|true", "8|4.5|false").String(), want: "a string, b string, c string: 007|123|true / 8|4.5|false"},
		"17 digits":     {file: sheetColumn("", "1.1000000000000001", "0.30000000000000004", "7.0000000000000007E-2", "3").String(), want: "v double: 0.07 / 0.30000000000000004 / 1.1 / 3.0"},
		"whole numbers": {file: sheetColumn("", "1.23456789012345E+17", "9007199254740993", "-0", "5.0").String(), want: "v long: 0 / 123456789012345000 / 5 / 9007199254740993"},
		"far from one":  {file: sheetColumn("", "1E+300", "2.5E-20").String(), want: "v double: 1e+300 / 2.5e-20"},
		"percent":       {file: sheetColumn(asPercent, "0.075").String(), want: "v double: 0.075"},
		"a unit":        {file: sheetColumn(asDays, "1250.125").String(), want: "v double: 1250.125"},
		"flags for CSV": {file: sheetColumn("", "1.125", "2").String(), flags: "--decimal-comma --delimiter ; --quote none --encoding utf-16le --format csv", want: "v double: 1.125 / 2.0"},
		"postcodes":     {file: sheetColumn(asPostcode, "1067", "80331").String(), want: "v string: 01067 / 80331"},
		"no postcodes":  {file: sheetColumn(asPostcode, "1067").String(), flags: "--type v=int", want: "v int: 1067"},
		"booleans":      {file: sheetColumn(` t="b"`, "1", "0").String(), want: "v boolean: false / true"},
		"dates":         {file: sheetColumn(asDate, "46023", "59", "61", "46023.999999999993").String(), want: "v date: 1900-02-28 / 1900-03-01 / 2026-01-01 / 2026-01-02"},
		"custom dates":  {file: sheetColumn(asGerman, "46085").String(), flags: "--date-format MM/DD/YYYY", want: "v date: 2026-03-04"},
		"from 1904":     {file: sheetColumn(asDate, "0", "44561").replacing("<workbookPr", `<workbookPr date1904="1"`).String(), want: "v date: 1904-01-01 / 2026-01-01"},
		"no such day":   {file: sheetColumn(asDate, "0", "46023", "46024").String(), note: "#DATE(0)", want: "v string: #DATE(0) / 2026-01-01 / 2026-01-02"},
		"midnight":      {file: sheetColumn(asDateAndTime, "46023").String(), want: "v timestamp: 2026-01-01T00:00:00"},
		"unshown time":  {file: sheetColumn(asDate, "46023.604166666664", "46023.0000014236").String(), want: "v timestamp: 2026-01-01T00:00:00.123000 / 2026-01-01T14:30:00"},
		"times":         {file: sheetColumn(asTime, "0.60416666666666663", "0").String(), want: "v time: 00:00:00 / 14:30:00"},
		"durations":     {file: sheetColumn(asDuration, "1.5", "-0.25", "100").String(), want: "v string: -06:00:00 / 2400:00:00 / 36:00:00"},
		"ISO dates":     {file: sheetColumn(` t="d"`+asDate, "2026-01-31T00:00:00.000Z", "2026-02-01").String(), want: "v date: 2026-01-31 / 2026-02-01"},
		"ISO times":     {file: sheetColumn(` t="d"`+asDateAndTime, "2026-01-31T10:00:00").String(), want: "v timestamp: 2026-01-31T10:00:00"},
		"errors":        {file: oneSheet("v|w", stored(` t="e"`, "#N/A")+"|a", "#2|b").String(), flags: "--comment #", note: "--null", want: "v string, w string: #N/A|a / 2|b"},
		"NULLs":         {file: oneSheet("v|w", stored(` t="e"`, "#N/A")+"|a", "#2|b", "NA|c", " |d").String(), flags: "--null #N/A --null NA", want: "v long, w string: 2|b / NULL|a / NULL|c / NULL|d"},
		"shared text":   {file: sheetColumn(` t="s"`, "1", "2", "0").with("xl/sharedStrings.xml", shared).String(), flags: "--repeated-header keep", want: "v string: Tōkyō  / v"},
		"escapes": {
			file: oneSheet("v", "a_x000D_\r\nb", `"C:\new", &lt;&#233;&#x41;&amp;`, "_x005F_x000D_ _xD83D__xDE00_ _x_", `\N`, "<![CDATA[1<2]]><!-- > -->").String(),
			want: "v string: \"C:\\new\", <éA& / 1<2 / \\N / _x000D_ 😀 _x_ / a\r\nb",
		},
		"prefixes": {file: oneSheet("v", "#1").replacing("<c", "<x:c").replacing("</c>", "</x:c>").replacing("<x:cellXfs", "<cellXfs").String(), want: "v long: 1"},
	})
}

func TestADeclaredNumberTakesTextAndDropsNoise(t *testing.T) {
	typed := oneSheet("v", "1,250", "#1.125").String()
	tell(t, map[string]story{
		"a comma":    {file: typed, flags: "--type v=double", stops: "1,250", follow: "--decimal-comma", want: "v double: 1.125 / 1.25"},
		"a point":    {file: typed, flags: "--type v=double", stops: "1,250", follow: "--decimal-comma=false", want: "v double: 1.125 / 1250.0"},
		"amounts":    {file: oneSheet("v", "1.250,50 €", "2.000 €", "#1.125").String(), flags: "--type v=double", want: "v double: 1.125 / 1250.5 / 2000.0"},
		"noise":      {file: sheetColumn("", "0.30000000000000004", "1234.5599999999999", "3.0000000000000004").String(), flags: "--type v=decimal(9,2)", want: "v decimal(9,2): 0.30 / 1234.56 / 3.00"},
		"no noise":   {file: sheetColumn("", "0.33333333333333331", "1").String(), flags: "--type v=decimal(9,2) --max-bad-rows 1", want: "v decimal(9,2): 1.00"},
		"all digits": {file: sheetColumn("", "12345678901234.56", "1234567890123456789").String(), flags: "--type v=decimal(30,2)", want: "v decimal(30,2): 12345678901234.56 / 1234567890123456789.00"},
	})
}

func TestFormulasGiveTheirStoredResults(t *testing.T) {
	formulas := func(results ...string) book {
		rows := []string{"id|v"}
		for i, result := range results {
			rows = append(rows, fmt.Sprintf(`#%d|<c%s</c>`, i+1, strings.Replace(result, ">", "><f>A2&gt;1</f>", 1)))
		}
		return oneSheet(rows...)
	}
	uncalculated := func(b book) string { return b.replacing("<calcPr", `<calcPr fullCalcOnLoad="1"`).String() }
	tell(t, map[string]story{
		"numbers or nothing": {file: formulas("><v>0</v>", ` t="str"><v></v>`).String(), want: "id long, v long: 1|0 / 2|NULL"},
		"text":               {file: formulas(` t="str"><v>12</v>`).String(), want: "id long, v string: 1|12"},
		"no result":          {file: formulas("><v>5</v>", "><v/>").String(), stops: "cell B3 has a formula", follow: "--null =", want: "id long, v long: 1|5 / 2|NULL"},
		"no text":            {file: formulas(` t="str">`).String(), stops: "cell B2 has a formula", follow: "--null =", want: "id long, v string: 1|NULL"},
		"placeholders":       {file: uncalculated(formulas("><v>0</v>")), stops: "all in its column give 0", follow: "--null =", want: "id long, v string: 1|NULL"},
		"given results":      {file: uncalculated(formulas("><v>0</v>", "><v>3</v>")), note: "as in cell B2", want: "id long, v long: 1|0 / 2|3"},
		"in a footer":        {file: oneSheet("v", "#1", "<c><f>SUM(A2)</f></c>", "", "end").String(), flags: "--skip-footer 2", want: "v long: 1"},
		"above a footer":     {file: oneSheet("v|w", "#1|<c><f>A2</f></c>", "end").String(), flags: "--skip-footer 1", stops: "cell B2", follow: "--null =", want: "v long, w string: 1|NULL"},
		"in a skipped row":   {file: oneSheet("<c><f>TODAY()</f></c>", "v", "#1").String(), flags: "--skip-rows 1", want: "v long: 1"},
	})
}

func TestASheetIsLaidOutLikeCSV(t *testing.T) {
	const atC5 = `<row r="5"><c r="C5" t="str"><v>id</v></c><c t="str"><v>n</v></c></row><row r="6"><c r="C6"><v>1</v></c><c r="XFD6" s="1"/></row>` +
		`<row r="8" hidden="1"><c r="D8"><v>2</v></c></row><row r="1048576"><c r="A1048576" s="1"/></row>`
	merged := oneSheet("region|n", "North|#1", "|#2").replacing("</sheetData>", `</sheetData><mergeCells><mergeCell ref="A2:A3"/></mergeCells>`)
	tell(t, map[string]story{
		"at C5":        {file: newBook("Data", atC5).String(), note: "hidden rows are loaded too", want: "id long, n long: 1|NULL / NULL|2"},
		"empty rows":   {file: newBook("Data", atC5).String(), flags: "--keep-empty-rows", want: "id long, n long: 1|NULL / NULL|2 / NULL|NULL"},
		"a title":      {file: oneSheet("Sales\n2026", "", "id|name", "#1|Ann").String(), note: "title rows", want: "id long, name string: 1|Ann"},
		"skipped rows": {file: oneSheet("Sales\n2026|by\nname", "", "id|name", "#1|Ann").String(), flags: "--skip-rows 2", want: "id long, name string: 1|Ann"},
		"two headers":  {file: oneSheet("id|Sales|", "|Q1|Q2", "#1|#2|#3").String(), flags: "--header-rows 2", want: "id long, sales_q1 long, sales_q2 long: 1|2|3"},
		"no header":    {file: oneSheet("#1|#5", "#2|#6").String(), stops: "could be the header", follow: "--no-header", want: "column_1 long, column_2 long: 1|5 / 2|6"},
		"by position":  {file: oneSheet("|#5").String(), flags: "--no-header", want: "column_1 string, column_2 long: NULL|5"},
		"to the right": {file: oneSheet("id|n", "#1|#2", "#3|#4|see me").String(), want: "id long, n long, column_3 string: 1|2|NULL / 3|4|see me"},
		"a total":      {file: oneSheet("item|n", "a|#1", "b|#2", "Total|<c><f>SUM(B2:B3)</f><v>3</v></c>").String(), stops: "row 4", follow: "--skip-footer 1", want: "item string, n long: a|1 / b|2"},
		"again":        {file: oneSheet("item|n", "a|#1", "item|n", "b|#2").String(), stops: "row 3", follow: "--repeated-header skip", want: "item string, n long: a|1 / b|2"},
		"merged cells": {file: merged.String(), note: "merged cells such as A2:A3", want: "region string, n long: NULL|2 / North|1"},
	})
}

func TestSeveralFilledSheetsAreADoubt(t *testing.T) {
	one, two := sheetRows("v", "#1"), sheetRows("v", "#2")
	both := newBook("First", one, "Q2 2026", two).String()
	charted := newBook("Chart", two, "Data", one).replacing(`worksheet" Target="worksheets/sheet1`, `chartsheet" Target="worksheets/sheet1`)
	tell(t, map[string]story{
		"the first":     {file: both, stops: "2 filled sheets", follow: "--sheet First", want: "v long: 1"},
		"the second":    {file: both, stops: "2 filled sheets", follow: "--sheet 'Q2 2026'", want: "v long: 2"},
		"another name":  {file: both, flags: "--sheet Second", stops: `no sheet of cells named "Second"`, follow: "--sheet First", want: "v long: 1"},
		"another case":  {file: both, flags: "--sheet first", want: "v long: 1"},
		"only styles":   {file: newBook("Empty", sheetRows("||"), "Data", one, "Bare", "").String(), want: "v long: 1"},
		"a hidden one":  {file: newBook("[Lists]", two, "Data", one).String(), note: "--sheet Lists", want: "v long: 1"},
		"hidden, named": {file: newBook("[Lists]", two, "Data", one).String(), flags: "--sheet Lists", want: "v long: 2"},
		"a chart":       {file: charted.String(), want: "v long: 1"},
	})
}

func TestManyWorkbooksLoadTogether(t *testing.T) {
	t.Parallel()
	s := start(t)
	for i, word := range []string{"a", "b", "c"} {
		b := oneSheet(stored(` t="s"`, "0")+"|n", stored(` t="s"`, "1")+"|#1.125")
		s.write(fmt.Sprint("d/", i, ".xlsx"), b.with("xl/sharedStrings.xml", "<sst><si><t>word</t></si><si><t>"+word+"</t></si></sst>").String())
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	testkit.Must(io.WriteString(writer, oneSheet("n|word", "#2|d").String()))
	testkit.Check(t, writer.Close())
	s.write("d/3.xlsx.gz", packed.String())
	s.write("d/4.xlsx", newBook("Empty", "").String())
	s.write("d/5.csv", "word;n\ne;2,5\n")
	s.load("d")
	s.expect("word string, n double: a|1.125 / b|1.125 / c|1.125 / d|2.0 / e|2.5")
}

func TestARememberedCommaDoesNotChangeNumberCells(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("first.csv", "id,v\n1,\"2,5\"\n")
	s.write("second.xlsx", oneSheet("id|v", "#2|#1.125").String())
	s.load("first.csv --decimal-comma")
	s.load("second.xlsx")
	s.expect("id long, v double: 1|2.5 / 2|1.125")
}

func TestALateCellChangesTheGuess(t *testing.T) {
	t.Parallel()
	s, long := start(t), strings.Repeat("x", 1000)
	rows := slices.Concat([]string{"v|w"}, slices.Repeat([]string{"#1|" + long}, 3000), []string{"007|y"})
	s.write("input", oneSheet(rows...).String())
	s.load("input")
	s.expect("v string, w string: 007|y / 1|" + long + " ×3000")
}

func TestAWorkbookOfExcelizeLoads(t *testing.T) {
	t.Parallel()
	s, file := start(t), excelize.NewFile()
	testkit.Check(t, file.SetSheetRow("Sheet1", "B2", &[]any{"id", "zip", "at", "paid", "price"}))
	testkit.Check(t, file.SetSheetRow("Sheet1", "B3", &[]any{1, "01067", time.Date(2026, 1, 31, 23, 59, 59, 0, time.UTC), true, 19.99}))
	s.write("input", testkit.Must(file.WriteToBuffer()).String())
	s.load("input --format xlsx")
	s.expect("id long, zip string, at timestamp, paid boolean, price double: 1|01067|2026-01-31T23:59:59|true|19.99")
}

func TestWhatIsNoSoundWorkbookIsRefused(t *testing.T) {
	t.Parallel()
	sound := func() book { return oneSheet("v", "#1", "#2") }
	for content, want := range map[string]string{
		sound().String()[:600]: "cut off",
		sound().replacing("<row><c><v>2</v></c></row></sheetData></worksheet>", "").String(): "cut off",
		sound().replacing("<v>2</v></c>", "<v>2</v>").String():                               "malformed",
		sound().replacing("<row>", `<row r="1">`).String():                                   "out of order",
		sound().replacing("<c><v>2", `<c r="XFE3"><v>2`).String():                            "limit of 16384 columns",
		sound().replacing("<c><v>2", `<c t="s"><v>2`).String():                               "text of cell A3 is missing",
		sound().replacing("<c><v>2", `<c s="99"><v>2`).String():                              "style of cell A3 is missing",
		sound().replacing("<v>2", "<v>2,5").String():                                         `cell A3 holds "2,5"`,
		sound().replacing("sheet1.xml", "sheet9.xml").String():                               "is missing",
		sound().replacing("xl/workbook.xml", "xl/workbook.bin").String():                     "save it as .xlsx",
		sound().replacing("xl/workbook.xml", "word/document.xml").String():                   "other than a workbook",
		book{"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}.String():          "save it as .xlsx",
		"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1":                                                   "without a password",
		newBook("Empty", "").String():                                                        "the input is empty",
	} {
		s := start(t)
		s.write("input.xlsx", content)
		s.stops("input.xlsx --max-bad-rows 10", want)
	}
}

func TestMessagesNameTheSheetAndItsRow(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("book.xlsx", oneSheet("", "id|the\nnote", "#1|a\nb_x000D_c", "", "", "x|d").String())
	s.stops("book.xlsx --type id=long", `book.xlsx, sheet "Data", row 6`)
}

func TestABrokenWorkbookIsSkippedWhole(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.write("d/a.xlsx", oneSheet("v", "#1").String())
	s.write("d/b.xlsx", oneSheet("v", "#2", "<c><f>A2</f></c>").String())
	s.write("d/c.xlsx", oneSheet("v", "#3").String()[:500])
	s.write("d/d.xlsx", oneSheet("v", "#4").String())
	s.load("d --on-bad-file skip")
	s.expect("v long: 1 / 4")
}
