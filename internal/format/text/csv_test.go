package text

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestOneTableSavedInManyWays(t *testing.T) {
	const clean = "id,full_name,amount,gift,day\n1,Zoë,1234.5,true,2026-01-13\n2000,\"Li, Bo\",,false,2026-02-03\n"
	const want = "id long, full_name string, amount double, gift boolean, day date\n" +
		"1, \"Zoë\", 1234.5, true, 2026-01-13\n2000, \"Li, Bo\", NULL, false, 2026-02-03"
	swap := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	separated := func(delimiter string) string { return swap(clean, ", ", ", ", ",", delimiter) }
	examples := []example{
		{name: "clean", input: clean},
		{name: "semicolons", input: separated(";"), note: "';'"},
		{name: "pipes", input: separated("|")},
		{name: "tabs", input: separated("\t")},
		{name: "sep line", input: "sep=^\r\n" + separated("^"), note: "first line"},
		{name: "given delimiter", input: separated(":"), options: Options{Delimiter: ":"}},
		{name: "spaces after separators", input: separated(", "), note: "spaces after"},
		{name: "spaces before bare fields only", input: swap(separated(", "), `, "`, `,"`)},
		{name: "byte-order mark", input: "\ufeff" + clean},
		{name: "UTF-16", input: encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), separated("\t"))},
		{name: "UTF-16BE unmarked", input: encode(t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), clean), options: Options{Encoding: "utf-16be"}},
		{name: "UTF-16LE unmarked", input: encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), clean), options: Options{Encoding: "utf-16le"}},
		{name: "UTF-32", input: encode(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), clean)},
		{name: "Windows-1252", input: encode(t, charmap.Windows1252, clean), options: Options{Encoding: "windows-1252"}},
		{name: "given encoding", input: encode(t, charmap.Macintosh, clean), options: Options{Encoding: "macintosh"}},
		{name: "CRLF", input: swap(clean, "\n", "\r\n")},
		{name: "CR", input: swap(clean, "\n", "\r")},
		{name: "mixed line ends", input: swap(clean, "day\n", "day\r", "13\n", "13\r\n")},
		{name: "no last line end", input: strings.TrimSpace(clean)},
		{name: "empty rows", input: "\n\n" + swap(clean, "\n", "\n,,,,\n \n\n,,,,,,,\n"), note: "empty rows"},
		{name: "many empty rows first", input: strings.Repeat("\r\n", 70_000) + clean},
		{name: "title", input: "Orders of 2026\n" + clean, note: "title rows"},
		{name: "padded titles", input: "Orders,,,,\n,,as of today,,\n,,,,\n" + clean, note: "on line 4"},
		{name: "title with a comma", input: "Orders, all shops\n\n" + separated(";")},
		{name: "skipped rows", input: "by,\"me\nat,noon\n" + clean, options: Options{SkipRows: new(2)}},
		{name: "names as words", input: swap(clean, "id,full_name,amount", " ID ,Full Name ,AMOUNT")},
		{name: "padded values", input: swap(clean, "1234.5", " 1234.5\u00a0", ",,", ",  ,", "true", "true ", "2026-01-13", " 2026-01-13")},
		{name: "capitals", input: swap(clean, "true", "TRUE", "false", "False")},
		{name: "all quoted", input: `"` + swap(strings.TrimSpace(clean), `"Li, Bo"`, "Li, Bo", ",", `","`, "\n", "\"\n\"") + `"`},
		{name: "spare column", input: swap(clean, "\n", ",\n"), note: "no name"},
		{name: "decimal commas", input: swap(separated(";"), "1234.5", "1234,5"), note: "decimal commas"},
		{name: "thousands points", input: swap(separated(";"), "1234.5", "1.234,5", "2000", "2.000")},
		{name: "thousands spaces", input: swap(separated(";"), "1234.5", "1\u00a0234,5", "2000", "2 000")},
		{name: "thousands commas", input: swap(clean, "1234.5", `"1,234.5"`, "2000", `"2,000"`)},
		{name: "apostrophes", input: swap(clean, "1234.5", "1'234.5"), note: "thousands"},
		{name: "exponent", input: swap(clean, "1234.5", "1.2345E+03")},
		{name: "day first", input: swap(clean, "2026-01-13", "13.01.2026", "2026-02-03", "03.02.2026"), note: "day first"},
		{name: "month first", input: swap(clean, "2026-01-13", "1/13/2026", "2026-02-03", "2/3/2026"), note: "month first"},
		{name: "year first", input: swap(clean, "2026-01-13", "2026/01/13", "2026-02-03", "2026/2/3")},
		{name: "month names", input: swap(clean, "2026-01-13", "13-JAN-2026", "2026-02-03", `"Tue, February 3, 2026"`)},
		{name: "short years", input: swap(clean, "2026-01-13", "13/01/26", "2026-02-03", "03/02/26"), options: Options{DateFormat: "%d/%m/%y"}},
	}
	for _, e := range slices.Clone(examples) {
		e.name, e.known, e.note = e.name+" into a table", strings.Split(want, "\n")[0], ""
		examples = append(examples, e)
	}
	for i := range examples {
		examples[i].want = want
	}
	runExamples(t, csvFormat, examples)
}

func TestCSVLayouts(t *testing.T) {
	runExamples(t, csvFormat, []example{
		{
			name: "later rows of another shape", input: "id,item\n1,nut\n2,bolt,x\n3,cog,y\n4,pin,z",
			want: "id long, item string\n1, \"nut\"\n! a, line 3 [] the row has 3 fields, 2 expected…\n! a, line 4…\n! a, line 5…",
		},
		{name: "ragged rows are no evidence", input: "a,b\n1,2\nx\nx,y,z\n\"x\"y,2\n", want: "a long, b long\n1, 2\n! …\n! …\n! a, line 5 [a] text follows the quote…"},
		{
			name: "lines are counted inside quotes", input: "a,b\r\n\"x\r\ny\nz\r\",1\r\n\r\nw,x\r\n", known: "a string, b long",
			want: "a string, b long\n\"x\\r\\ny\\nz\\r\", 1\n! a, line 7 [b] \"x\" is not a valid long…",
		},
		{name: "stray quotes", input: "a,b\n5\" nail,\"x\n\"\"y\"\"\"\n6\"\",z\"\n", want: "a string, b string\n\"5\\\" nail\", \"x\\n\\\"y\\\"\"\n\"6\\\"\\\"\", \"z\\\"\""},
		{name: "unclosed quote", input: "a,b\n1,2\n3,\"x\n4,5\n", want: "bad_input: a, line 3: a quote opens…"},
		{name: "long record", input: "a,b\n1,2\n3," + strings.Repeat("x", 99) + "\n4,5\n", options: Options{MaxRecordSize: 100}, want: "limit_exceeded: a, line 3: …100 bytes…--max-record-size"},
		{name: "longest record", input: "a,b\r\n3," + strings.Repeat("x", 98) + "\r\n4,5\n", options: Options{MaxRecordSize: 100}, want: "a long, b string\n3, …\n4, \"5\""},
		{name: "too many columns", input: strings.Repeat("a,", 10_000) + "a\n", want: "limit_exceeded: …10000"},
		{name: "nulls", input: "id,note\n1,\n2,\"\"\n3,NIL\n4,\"NIL\"\n5,NA", known: "id long, note string", options: Options{Nulls: []string{"NIL"}},
			want: "id long, note string\n1, NULL\n2, \"\"\n3, NULL\n4, \"NIL\"\n5, \"NA\""},
		{name: "empty string is no number", input: "a,b\n1,2\n1,\"\"\n", known: "a long, b long", want: "a long, b long\n1, 2\n! a, line 3 [b] …--null ''…"},
		{name: "empty string makes a string", input: "a,b\n1,2\n1,\"\"\n", want: "a long, b string\n1, \"2\"\n1, \"\""},
		{name: "kept empty rows", input: "a,b\n1,2\n\n,\n", options: Options{KeepEmptyRows: true}, want: "a long, b long\n1, 2\nNULL, NULL\nNULL, NULL"},
		{name: "mark and evolve", input: "\xef\xbb\xbfsku,qty\nK7,3", known: "sku string, qty long", grow: true, want: "sku string, qty long\n\"K7\", 3"},
		{name: "header only", input: "a;b\n", want: "a string, b string"},
		{name: "empty files", input: "\fa\n1\n\f\n\n", want: "a long\n1", note: "is empty"},
		{name: "one column", input: "note\nyes; no\nplain\nmore\n", want: "note string\n\"yes; no\"\n\"plain\"\n\"more\""},
		{name: "title or one column", input: "name\nSmith, Jo\nDoe, Al\n", want: "ambiguous_input: a, line 1: …--delimiter…--skip-rows 1…"},
		{name: "one column of decimal commas", input: "kg\n1,5\n2,25\n", options: Options{DecimalComma: new(true), Delimiter: ";"}, want: "kg double\n1.5\n2.25"},
		{name: "one column of the table", input: "name\nx;y\nz;w\n", known: "name string", want: "name string\n\"x;y\"\n\"z;w\""},
		{name: "two delimiters", input: "a;b,c\n1;2,3\n", want: "ambiguous_input: …--delimiter…"},
		{name: "rows settle the delimiter", input: "item;price, net\nx;1\ny;2\n", want: "item string, price_net long\n\"x\", 1\n\"y\", 2"},
		{name: "header or data", input: "1,nut\n2,bolt\n", want: "ambiguous_input: …--no-header…--skip-rows 0…"},
		{name: "header of numbers", input: "1,nut\n2,bolt\n", options: Options{SkipRows: new(0)}, want: "1 long, nut string\n2, \"bolt\""},
		{name: "a number above text", input: "id,7\nx,a\ny,b\n", want: "id string, 7 string\n\"x\", \"a\"\n\"y\", \"b\""},
		{name: "unknown delimiter", input: "a^b\nx^y\n", want: "a_b string\n\"x^y\"", note: "--delimiter"},
		{name: "header of years", input: "land,2025,2026\nfr,1,2\n", want: "land string, 2025 long, 2026 long\n\"fr\", 1, 2"},
		{name: "no header", input: "1,nut\n2,\n", options: Options{NoHeader: true}, want: "column_1 long, column_2 string\n1, \"nut\"\n2, NULL"},
		{name: "no header into a table", input: "1,nut\n", known: "id int, item string", options: Options{NoHeader: true}, want: "id int, item string\n1, \"nut\"", note: "in their order"},
		{name: "heading above the header", input: "Order,,Money,\nid,day,net,tax\n1,x,2,3\n", want: "ambiguous_input: …--skip-rows 1…"},
		{name: "unnamed index", input: ",kg\n0,5\n1,6\n", want: "column_1 long, kg long\n0, 5\n1, 6"},
		{name: "clashing names", input: "Net kg,net-kg\n1,2\n", want: "schema_mismatch: a, line 1: \"Net kg\" and \"net-kg\"…"},
		{name: "kept names", input: "Net kg,net-kg\n1,2\n", request: source.Request{Mapping: schema.Mapping{Naming: schema.Naming{Keep: true}}}, want: "\"Net kg\" long, \"net-kg\" long\n1, 2"},
		{name: "unknown column", input: "a\n1\n\fa,b\n1,2\n", known: "a long", want: "schema_mismatch: b, line 1: the table has no column \"b\"…"},
		{
			name: "files differ", input: "id,kg\n1,1.5\n\f\xff\xfeK\x00G\x00;\x00I\x00D\x00\n\x002\x00,\x005\x00;\x002\x00\fid|who\n3|Zoë\n",
			want: "id long, kg double, who string\n1, 1.5, NULL\n2, 2.5, NULL\n3, NULL, \"Zoë\"",
		},
		{name: "broken UTF-8", input: "a,b\n1,café\nx,caf\xe9\n", options: Options{Encoding: "utf-8"}, want: "a long, b string\n1, \"café\"\n! a, line 3 [b] …--encoding…"},
		{name: "half a surrogate pair", input: "\xff\xfea\x00\n\x00\x00\xd8\n\x00", want: "a string\n! a, line 2…"},
		{name: "cut-off UTF-16", input: "\xff\xfea\x00\n\x00b", want: "bad_input: a, line 2: the file is cut off…"},
	})
}

// column builds an example from one column's values, which it puts in quotes, and the type and values that must come out.
func column(values, known, want string) example {
	e := example{name: values + " " + known, input: "k,v\n", want: want}
	for value := range strings.SplitSeq(values, "|") {
		if value != "" {
			value = `"` + value + `"`
		}
		e.input += "x," + value + "\n"
	}
	if known != "" {
		e.known = "k string, v " + strings.TrimSuffix(known, "+")
		e.grow = strings.HasSuffix(known, "+")
	}
	if !strings.HasPrefix(want, "ambiguous") {
		e.want = "k string, v " + strings.NewReplacer("|!", "\n! …", "|", "\n\"x\", ").Replace(want)
	}
	return e
}

func (e example) with(options Options) example {
	e.options = options
	return e
}

func TestCSVValues(t *testing.T) {
	long := "1" + strings.Repeat("0", 22)
	runExamples(t, csvFormat, []example{
		column("4|4|4.75", "", "double|4|4|4.75"),
		column("42|0042|000", "", `string|"42"|"0042"|"000"`),
		column("1|+4930123", "", `string|"1"|"+4930123"`),
		column("1.5|0E8", "", `string|"1.5"|"0E8"`),
		column("1.5|-01.5", "", `string|"1.5"|"-01.5"`),
		column("1.5|1e3|NaN|-inf", "", "double|1.5|1000|NaN|-Inf…"),
		column("||7", "", "long|NULL|NULL|7"),
		column("|", "", "string|NULL|NULL"),
		column("1|9223372036854775808", "", "decimal(38,0)|1|9223372036854775808"),
		column(long+"|0.5", "", "double|1e+22|0.5"),
		column("0.5|9007199254740993", "", "decimal(38,1)|0.5|9007199254740993.0"),
		column("0.30000000000000004|0.1", "", "double|0.30000000000000004|0.1"),
		column("0.1|0.12345678901234567891|2", "", "decimal(38,20)|0.10000000000000000000|0.12345678901234567891|2.00000000000000000000"),
		column("0.12345678901234567891|"+long, "", `string|"0.12345678901234567891"|"`+long+`"`),
		column("1.5|1e400", "", `string|"1.5"|"1e400"`),
		column("1|NA", "", `string|"1"|"NA"`),
		column("true|1", "", `string|"true"|"1"`),
		column("192.168.100.200", "", `string|"192.168.100.200"`),
		column("1.234|5.678", "", "double|1.234|5.678"),
		column("1,234|5,678", "", "ambiguous_input: a, line 2: …\"1,234\"…--decimal-comma…"),
		column("1|1,234", "long", "ambiguous_input: …"),
		column("1,234|5,678", "", "double|1.234|5.678").with(Options{DecimalComma: new(true)}),
		column("1,234|5,678", "", "long|1234|5678").with(Options{DecimalComma: new(false)}),
		column("1.234|7|2,5", "", "double|1234|7|2.5"),
		column("1.234|7|2,5", "double", "double|1234|7|2.5"),
		column("1.234|1.234.567", "long", "long|1234|1234567"),
		column("1,234|1,23,456.5|−2", "", "double|1234|123456.5|-2"),
		column("1.5|2,5", "", `ambiguous_input: a, line 3: …"2,5"…"1.5" (a, line 2)…`),
		column("1.5|2,5", "double", "double|1.5|!--decimal-comma…").with(Options{DecimalComma: new(false)}),
		column("1.5|1.234|2,5", "double", "ambiguous_input: …"),
		column("2,5|1,23,4", "double", "double|2.5|!"),
		column("03/04/2026|05/06/2026", "", "ambiguous_input: …\"03/04/2026\"…--date-format…"),
		column("2026-01-01|03/04/2026", "date", "ambiguous_input: …"),
		column("03/04/2026|04/04/2026|13/04/2026", "date", "date|2026-04-03|2026-04-04|2026-04-13"),
		column("04/04/2026|03/04/2026|04/13/2026", "", "date|2026-04-04|2026-03-04|2026-04-13"),
		column("03/04/2026|13/04/2026", "date", "date|2026-03-04|!").with(Options{DateFormat: "MM/DD/YYYY"}),
		column("13/04/2026|04/13/2026", "", `ambiguous_input: a, line 3: …"04/13/2026"…"13/04/2026"…`),
		column("13/04/2026|04/13/2026", "date", "ambiguous_input: …"),
		column("03/04/2026|soon", "", `string|"03/04/2026"|"soon"`),
		column("20260131|31/01/26|2026-02-30", "date", "date|2026-01-31|!--date-format…|!"),
		column("20120112", "date", "date|2012-01-12").with(Options{DateFormat: "DD/MM/YYYY"}),
		column("20122012", "date", "date|2012-12-20").with(Options{DateFormat: "DDMMYYYY"}),
		column("2026-01-31|1/31/2026 12:05 AM|31 Jan 2026 9:05:01 pm", "", "timestamp|2026-01-31T00:00:00|2026-01-31T00:05:00|2026-01-31T21:05:01"),
		column("2026-01-31T10:00:00+02:00", "", "timestamptz|2026-01-31T08:00:00Z"),
		column("2026-01-31T10:00:00Z|2026-01-31 10:00", "", "ambiguous_input: …--timezone…"),
		column("2026-01-31 10:00", "timestamptz", "ambiguous_input: a, line 2: …--timezone…"),
		column("2026-01-31 10:00|2026-01-31T10:00:00Z", "", "timestamptz|2026-01-31T09:00:00Z|2026-01-31T10:00:00Z").with(Options{Timezone: "Europe/Berlin"}),
		column("2026-01-31 10:00:00|2026-01-31 10:00:00.000000001", "", "timestamp|2026-01-31T10:00:00|!--truncate-nanos"),
		column("007|4.0|4.75", "long", "long|7|4|!\"4.75\" is not a valid long…"),
		column("1|3000000000", "int", "int|1|!out of range…"),
		column("1|2000000000|x|1e30", "int+", "int|1|2000000000|!|!"),
		column("1|3000000000", "int+", "long|1|3000000000"),
		column("0.5|0.1|3.1415927", "float+", "float|0.5|0.1|3.1415927"),
		column("0.5|3.14159265358979", "float+", "double|0.5|3.14159265358979"),
		column("1.5|12345.5|123456.1234", "decimal(4,2)+", "decimal(7,2)|1.50|12345.50|!"),
		column("yes|0|maybe", "boolean", "boolean|true|false|!"),
		column("9:05 PM|00:00:01.5", "time", "time|21:05:00|00:00:01.5"),
		{name: "semicolons put points in doubt", input: "a;b\nx;1\nx;1.234\n", want: "ambiguous_input: …"},
		{name: "another column settles the order", input: "a,b\n03/04/2026,\n,13/04/2026\n", want: "a date, b date\n2026-04-03, NULL\nNULL, 2026-04-13"},
		{name: "another file settles the order", input: "a\n03/04/2026\n\fa\n04/13/2026\n", known: "a date", want: "a date\n2026-03-04\n2026-04-13"},
		{name: "a unit gets a note", input: "a\n$1.50\n", want: "a string\n\"$1.50\"", note: "unit"},
		{name: "a short year gets a note", input: "a\n1/31/26\n", want: "a string\n\"1/31/26\"", note: "--date-format"},
		{name: "a stray word gets a note", input: "a\n1\n2\nn/a\n", want: "a string\n\"1\"\n\"2\"\n\"n/a\"", note: `"n/a"`},
		{
			name: "types and renames", input: "Zip,Old\n1,2\n", want: "zip string, new decimal(5,1)\n\"1\", 2.0",
			request: source.Request{Mapping: schema.Mapping{Types: types(t, "Zip string, new decimal(5,1)"), Naming: schema.Naming{Renames: map[string]string{"Old": "new"}}}},
		},
		{name: "cut nanoseconds", input: "t\n2026-01-31 10:00:00.000001999\n", request: source.Request{TruncateNanos: true}, want: "t timestamp\n2026-01-31T10:00:00.000001"},
	})
}

func TestFractionFarPastTheSample(t *testing.T) {
	input := "qty\n" + strings.Repeat("4\n", 200_000) + "4.75\n"
	j := job{format: csvFormat, sizes: sizes{sample: 64 << 10}}
	if o := j.load(t, input); !o.restarted || o.columns.String() != "qty double" || len(o.rows) != 200_001 || o.rows[200_000] != "4.75" {
		t.Errorf("got %s with %d rows, error %v", o.columns, len(o.rows), o.err)
	}
	j.request.Known = randomrows.MustSchema("qty long")
	if o := j.load(t, input); o.restarted || !strings.HasPrefix(o.rows[200_000], "! a, line 200002 [qty]") || !slices.Equal(o.badTexts, []string{"4.75"}) {
		t.Errorf("the last row is %s, with the text %q", o.rows[200_000], o.badTexts)
	}
}
