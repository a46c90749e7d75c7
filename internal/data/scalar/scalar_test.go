package scalar_test

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// check wants the value as AppendText prints it, or after "!" a part of the refusal.
func check(t *testing.T, options scalar.Options, typeName, text, want string) {
	t.Helper()
	typ, err := schema.ParseType(typeName)
	if err != nil {
		t.Fatal(err)
	}
	c := rows.NewColumn(typ)
	err = options.Parse(c, []byte(text))
	if part, refused := strings.CutPrefix(want, "!"); refused {
		if _, typed := errors.AsType[*scalar.Error](err); !typed || !strings.Contains(err.Error(), part) || c.Len != 0 || c.Size() != 0 {
			t.Errorf("%s %q: got %d rows and error %v, want a refusal with %q", typeName, text, c.Len, err, part)
		}
		return
	}
	if err != nil {
		t.Errorf("%s %q: %v", typeName, text, err)
		return
	}
	if err := errors.Join(scalar.Parse(c, []byte(want)), options.ParseJSON(c, scalar.AppendJSON(nil, c, 0))); err != nil {
		t.Errorf("%s %q does not load again: %v", typeName, want, err)
	}
	for i := range c.Len {
		if got := string(scalar.AppendText(nil, c, i)); got != want {
			t.Errorf("%s %q: row %d is %s, want %s", typeName, text, i, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for typeName, cases := range map[string]map[string]string{
		"boolean": {"TRUE": "true", " no ": "false", "1": "true", "2": "!not a valid boolean", "": "!", "\x11": "!"},
		"int":     {"-2147483648": "-2147483648", "2147483648": "!out of range", "+007": "7"},
		"long": {
			"-9223372036854775808": "-9223372036854775808", "9223372036854775807": "9223372036854775807", "9223372036854775808": "!out of range",
			"18446744073709551617": "!out of range", "4.0": "4", "4.75": `!"4.75" is not a valid long: it has a fraction`, "1e3": "1000",
			"1e-99999999999999999999": "!fraction", "0e99": "0", "1_000": "!", "-": "!", ".": "!", "1e": "!", "0x10": "!",
			"0000000000000000000000012": "12", "1." + strings.Repeat("0", 50): "1",
		},
		"float":          {"0.1": "0.1", "3.4028235e38": "3.4028235e+38", "3.5e38": "!out of range", "16777217": "16777216.0"},
		"double":         {"-0": "-0.0", "nan": "NaN", "-inf": "-Infinity", "Infinity": "Infinity", "1e309": "!out of range", "5e-324": "5e-324", "0x1p3": "!"},
		"decimal(5,2)":   {"999.99": "999.99", "1000": "!out of range", "-.5": "-0.50", "1.230": "1.23", "1.234": "!after the point", "1e-2": "0.01", "NaN": "!"},
		"decimal(38,0)":  {nines: nines, "-" + nines: "-" + nines, "1" + nines: "!out of range"},
		"decimal(38,38)": {"0." + nines: "0." + nines, "0": "0." + strings.Repeat("0", 38), "1": "!out of range"},
		"date": {
			"0001-01-01": "0001-01-01", "2000-02-29": "2000-02-29", "1900-02-29": "!", "2026-04-31": "!", "2026-01-02 00:00:00": "2026-01-02",
			"2026-01-02 00:00:01": "!time of day", "+5881580-07-11": "+5881580-07-11", "+5881580-07-12": "!out of range", "-5877641-06-23": "-5877641-06-23",
		},
		"time": {"23:59:59.999999": "23:59:59.999999", "08:30": "08:30:00", "24:00": "!", "08:30:00Z": "!offset", "00:00:00.0000001": "!--truncate-nanos"},
		"timestamp": {
			"1969-12-31 23:59:59.5": "1969-12-31T23:59:59.500000", "2026-01-02": "2026-01-02T00:00:00", "2026-01-02T03:04:05Z": "!--timezone",
			"2026-01-02T03:04:05.123456000": "2026-01-02T03:04:05.123456", "2026-01-02T03:04:60": "!", "2026-01-02T": "!", "2026-01-02T03:04:05.": "!",
			"+294247-01-10T04:00:54.775807": "+294247-01-10T04:00:54.775807", "+294247-01-10T04:00:54.775808": "!out of range",
			"-290308-12-21T19:59:05.224192": "-290308-12-21T19:59:05.224192", "-290308-12-21T19:59:05.224191": "!out of range",
		},
		"timestamptz": {
			"2026-01-02 03:04:05+05:30": "2026-01-01T21:34:05Z", "2026-01-02 03:04:05-08": "2026-01-02T11:04:05Z", "2026-01-02 03:04:05 UTC": "2026-01-02T03:04:05Z",
			"2026-01-02 03:04:05": "!--timezone", "2026-01-02 03:04:05 EST": "!",
		},
		"string":   {" a\"\\\n\x01é ": " a\"\\\n\x01é ", "\xff": "!UTF-8"},
		"uuid":     {"F79C3E09-677C-4BBD-A479-3F349CB785E7": "f79c3e09-677c-4bbd-a479-3f349cb785e7", "xf79c3e09-677c-4bbd-a479-3f349cb785e7x": "!"},
		"binary":   {"AP8=": "AP8=", "": "", "hello": "!base64", `\x00fF`: "AP8=", `\x`: "", `\x0`: "!hex", `\xAP8=`: "!", "1234": "1234"},
		"fixed[2]": {"AP8=": "AP8=", "AA==": "!length", `\x00ff`: "AP8=", `\x00`: "!length"},
		"list<long>": {
			" {1,-2,NULL} ": "[1,-2,null]", "{}": "[]", "{1,x}": "!in element", "{1,}": "!PostgreSQL", "{,1}": "!", "{1,2": "!", "{1}2": "!", "{1},{2}": "!",
			"{{1}}": "!", "[0:1]={1,2}": "!", `{"a":1}`: "!", `{"NULL"}`: "!",
		},
		"list<string>": {
			`{"a b","c\"d","e\\f","","NULL",null,007,1e3,true,é,"{x}"}`: `["a b","c\"d","e\\f","","NULL",null,"007","1e3","true","é","{x}"]`,
			`{"a":"b"}`: "!", `{"a": 1}`: "!", `{'a', 'b'}`: "!", `{{a},{b}}`: "!", `{"a}`: "!", `{"a\`: "!", `{"a\n"}`: "!", `{a"b"}`: "!", "{\xff}": "!UTF-8",
		},
		"list<list<boolean>>": {"{{t,f},{NULL,t}}": "[[true,false],[null,true]]", "{}": "[]", "{t}": "!"},
		"struct<a long, b list<double>, m map<date, string>>": {
			`{"B": [1, null, NaN], "m": {"2026-01-02": "\ud83d\ude00"}}`: `{"a":null,"b":[1.0,null,"NaN"],"m":{"2026-01-02":"😀"}}`,
			`{"a": 1, "b": [1, "x"]}`:                                    "!in b.element", `{"a": 1, "a": 2}`: "!twice", `{"z": 1}`: "!no field", `{"a": 1} x`: "!JSON", `[]`: "!",
			`{"m": {"2026-01-02": "\ud83d"}}`: "!surrogate", `{"m": {"2026-01-02": "a", "2026-01-02 00:00": "b"}}`: "!twice",
		},
		"map<list<int>, int>": {`{"[1,2]":3}`: `{"[1,2]":3}`},
	} {
		for text, want := range cases {
			check(t, scalar.Options{}, typeName, text, want)
		}
	}
}

func TestZoneAndTruncation(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	options := scalar.Options{Zone: scalar.ZoneOf(berlin), TruncateNanos: true}
	check(t, options, "timestamptz", "2026-07-01 12:00:00.1234569", "2026-07-01T10:00:00.123456Z")
	check(t, options, "timestamptz", "2027-03-28 03:00", "2027-03-28T01:00:00Z")
	check(t, options, "timestamptz", "2027-03-28 02:30", "!skipped")
	check(t, options, "timestamptz", "2027-10-31 02:30", "!twice")
	check(t, options, "timestamp", "2026-01-01T12:00:00-01:00", "2026-01-01T14:00:00")
}

func TestDaysAgreeWithTheStandardLibrary(t *testing.T) {
	for days := int64(-900_000); days < 3_000_000; days += 13 {
		year, month, day := time.Unix(days*86400, 0).UTC().Date()
		if got, ok := scalar.Days(year, int(month), day); !ok || got != days {
			t.Fatalf("%d-%d-%d is day %d, want %d", year, month, day, got, days)
		}
	}
}

func TestDoubleAgreesWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		digits := strconv.FormatUint(random.Uint64()>>random.IntN(20)|1, 10)
		if random.IntN(2) == 0 {
			digits = strings.Replace(strconv.FormatFloat(1+9*random.Float64(), 'f', 14+random.IntN(7), 64), ".", "", 1)
		}
		text := digits + "e" + strconv.Itoa(3-random.IntN(35))
		want, _ := strconv.ParseFloat(text, 64)
		given, _ := new(big.Rat).SetString(text)
		printed, _ := new(big.Rat).SetString(strconv.FormatFloat(want, 'e', len(digits)-1, 64))
		number, _ := scalar.ScanNumber([]byte(text))
		got, faithful := number.Double([]byte(text))
		if math.Float64bits(got) != math.Float64bits(want) || faithful != (given.Cmp(printed) == 0) {
			t.Fatalf("%s is %v (faithful: %v), want %v", text, got, faithful, want)
		}
	}
}
