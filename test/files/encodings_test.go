package files

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/lakeload/lakeload/internal/testkit"
)

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

func encoded(e encoding.Encoding, text string) string {
	return testkit.Must(e.NewEncoder().String(text))
}

func TestTextThatIsNotUTF8Stops(t *testing.T) {
	const windows, zurich = "--encoding windows-1252", "id long, city string: 1|Zürich"
	// past is more than the sample.
	past := "id,city\r\n" + strings.Repeat("2,Bonn am Rhein\r\n", 150_000)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	testkit.Must(w.Write([]byte(past + "1,Z\xfcrich\r\n")))
	testkit.Check(t, w.Close())
	tell(t, map[string]story{
		"CSV":              {file: "id,city\n1,Z\xfcrich", stops: "line 2: the text is not UTF-8", follow: windows, want: zurich},
		"bad rows allowed": {file: "id,city\n1,Z\xfcrich\n", flags: "--max-bad-rows 9", stops: "line 2", follow: windows, want: zurich},
		"JSON":             {file: "[\n{\"id\":1,\n\"city\":\"Z\xfcrich\"}]", flags: "--max-bad-rows 9", stops: "line 3", follow: windows, want: zurich},
		"late, in gzip":    {file: zipped.String(), flags: "--max-bad-rows 9", stops: "line 150002", follow: windows, want: zurich + " / 2|Bonn am Rhein ×150000"},
		"in a title":       {file: "St\xe4dte\n\nid,city\n1,Z\xfcrich\n", stops: "line 1: the text is not UTF-8", follow: windows, want: zurich},
		"in the header":    {file: "id,caf\xe9\n1,x\n", flags: "--names keep", stops: "line 1: the text is not UTF-8", follow: windows, want: "id long, café string: 1|x"},
		"damaged UTF-8": {
			file: "id,city\n1,Zürich\n2,K\xc3\n", flags: "--max-bad-rows 1", stops: "line 3", follow: "--encoding utf-8", want: zurich,
		},
		"damaged JSON with a mark": {
			file: "\ufeff{\"id\":1,\"city\":\"Zürich\"}\n{\"city\":\"K\xc3\"}\n", flags: "--max-bad-rows 1", stops: "byte-order mark", follow: "--encoding utf-8", want: zurich,
		},
		"a character across the end of the head": {
			file: "id,city\n" + strings.Repeat("1,東京\n", 20_000), want: "id long, city string: 1|東京 ×20000",
		},
	})
}

func TestEncodingsByName(t *testing.T) {
	stories := map[string]story{}
	for name, city := range map[string][2]string{
		"cp1250": {"\xa3\xf3d\x9f", "Łódź"}, "windows-1254": {"\xddstanbul", "İstanbul"}, "macintosh": {"Z\x9frich", "Zürich"},
		"cp850": {"Orl\x82ans", "Orléans"}, "IBM437": {"K\x94ln", "Köln"}, "Latin-9": {"\xa4", "€"}, "latin1": {"\x80\xe9", "€é"},
		"shift_jis": {"\x95\x5c", "表"}, "csUTF8": {"é", "é"},
	} {
		stories[name] = story{file: "id,city\n1," + city[0] + "\n", flags: "--encoding " + name, want: "id long, city string: 1|" + city[1]}
	}
	tell(t, stories)
}

func TestWideEncodings(t *testing.T) {
	const csv, json, want = "id\tcity\r\n1\tМосква😀\ufffd\r\n", `{"id":1,"city":"Москва😀` + "\ufffd\"}", "id long, city string: 1|Москва😀\ufffd"
	tell(t, map[string]story{
		"CSV":                 {file: encoded(utf16LE, csv), stops: "encoding", follow: "--encoding utf-16le", want: want},
		"JSON":                {file: encoded(utf16LE, json), stops: "encoding", follow: "--encoding utf-16le", want: want},
		"big-endian":          {file: encoded(utf16BE, json), stops: "encoding", follow: "--encoding utf-16be", want: want},
		"ASCII, named as CSV": {file: encoded(utf16LE, "x\ny\n"), flags: "--format csv --no-header", stops: "line 1", follow: "--encoding utf-16le", want: "column_1 string: x / y"},
		"named as JSON":       {file: encoded(utf16BE, json), flags: "--format json --max-bad-rows 9", stops: "line 1", follow: "--encoding utf-16be", want: want},
		"a zero in a value":   {file: "1,a\x00\n", flags: "--no-header", stops: "zero", follow: "--encoding utf-8", want: "column_1 long, column_2 string: 1|a\x00"},
		"a mark overrules":    {file: encoded(utf16BE, "\ufeff"+csv), flags: "--encoding cp850", want: want},
		"UTF-32":              {file: encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), json), want: want},
		"UTF-32, big-endian":  {file: encoded(utf32.UTF32(utf32.BigEndian, utf32.UseBOM), csv), want: want},
		"half a pair beside a real U+FFFD": {
			file: encoded(utf16LE, "\ufeffid\tcity\n2\t") + "\x00\xdc\x00\xdc" + encoded(utf16LE, csv[7:]+"3\t") + "\x00\xd8\n\x00", flags: "--max-bad-rows 2", want: want,
		},
	})
}

func TestAWrongEncodingStops(t *testing.T) {
	s := start(t)
	s.write("hole.csv", "id,city\n1,\x81\n")
	s.stops("hole.csv --encoding windows-1252", "line 2")
	s.write("wide.csv", encoded(utf16BE, "id,city\n3,Ulm\n"))
	s.stops("wide.csv --encoding utf-16le", "not in utf-16le", "other byte order")
	s.load("wide.csv --encoding utf-16be")

	s.write("in/a.csv", "id,city\n1,Z\xfcrich\n")
	s.write("in/b.csv", "id,city\n"+strings.Repeat("2,Bonn\n", 100_000)+"2,Köln\n")
	s.stops("in/b.csv --encoding utf-16le", "without --encoding")
	s.stops("in", "a.csv, line 2", "load files in other encodings apart")
	s.load("in/a.csv --encoding windows-1252")
	s.load("in/b.csv")
	s.expect("id long, city string: 1|Zürich / 2|Bonn ×100000 / 2|Köln / 3|Ulm")

	s.write("headless.csv", "1,Bonn\n2,Z\xfcrich\n")
	s.stops("headless.csv", "line 2: the text is not UTF-8")
}
