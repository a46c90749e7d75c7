package text

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// hints finds those of bad rows, which are drawn from the rest of their block.
var hints = regexp.MustCompile(`(?m)^(! .*) \| .*$`)

// loadBothWays checks that neither small blocks nor a small sample change a result.
func loadBothWays(t *testing.T, j job, input string, block uint8) outcome {
	t.Helper()
	j.sizes = sizes{block: 1 << 16, workers: 1}
	plain := j.load(t, input)
	j.sizes = sizes{block: 1 + int(block), sample: 1, workers: 2}
	if small := j.load(t, input); hints.ReplaceAllString(small.summary(), "$1") != hints.ReplaceAllString(plain.summary(), "$1") &&
		(small.err == nil || plain.err == nil) {
		t.Fatalf("in small blocks:\n%s\nin one:\n%s", small.summary(), plain.summary())
	}
	return plain
}

func TestALaterHeaderStopsTheLoadWhereverBlocksMeet(t *testing.T) {
	rows := strings.Repeat("1,2,3,4\n", 60)
	for _, later := range []string{"id,x,y,z\n", "\nw,x,y,z\n", "\r\n,,,\r\nw,x,y,z\r\n", "Total,,,\nid,a,b,c\n"} {
		for block := range uint8(64) {
			j := job{format: csvFormat, options: Options{RepeatedHeader: "skip"}}
			if o := loadBothWays(t, j, "id,a,b,c\n"+rows+later+rows, block); o.err == nil || !strings.Contains(o.err.Error(), "split the file") {
				t.Fatalf("%q: %s", later, o.summary())
			}
		}
	}
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"1,2\n", "\"a\nb\",\"\"\"\"\n,x", "a\"b,c\n\"d\"e,f\n", "x,\"y\n", "t\n\na; b\n1,5; 3/4/2026\r\n"} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, input string, block uint8) {
		loadBothWays(t, job{format: csvFormat}, input, block)

		// The library has no CR line ends or NULLs, and keeps rows of bare separators.
		input = "a,b\n" + input
		reader := csv.NewReader(strings.NewReader(input))
		records, err := reader.ReadAll()
		if err != nil || !utf8.ValidString(input) || strings.ContainsAny(input, "\r\x00\x1a") {
			return
		}
		var want []string
		for _, record := range records[1:] {
			if strings.TrimSpace(record[0]+record[1]) == "" {
				return
			}
			want = append(want, strings.ReplaceAll(fmt.Sprintf("%q, %q", record[0], record[1]), "NULL", `""`))
		}
		asData := Options{Quote: `"`, Escape: "none", RepeatedHeader: "keep", SkipFooter: new(0), SkipRows: new(0), HeaderRows: 1}
		o := loadBothWays(t, job{format: csvFormat, options: asData, request: source.Request{Known: randomrows.MustSchema("a string, b string")}}, input, block)
		for i := range o.rows {
			o.rows[i] = strings.ReplaceAll(o.rows[i], "NULL", `""`)
		}
		if o.err != nil || !slices.Equal(o.rows, want) {
			t.Fatalf("got\n%s\nwant %q", o.summary(), want)
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`"a\u00e9\ud83d\ude00\n"`, `-1.5e3`, `[{"a":[1,null]},{"b":{}}]`, "{\"a\":1}\n{\"a\":\"x\"}", `{"a":1,}`, "{\n\"a\":1}{}"} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, input string, block uint8) {
		loadBothWays(t, job{format: jsonFormat}, input, block)

		// The library lacks NaN and Infinity, and has another limit on depth.
		text := []byte(input)
		end := jsonscan.Value(text, jsonscan.Space(text, 0), 1)
		if end == jsonscan.TooDeep || strings.ContainsAny(input, "NI") {
			return
		}
		valid := json.Valid(text)
		if accepted := end >= 0 && jsonscan.Space(text, end) == len(text); accepted != valid {
			t.Fatalf("accepted is %v, but valid is %v", accepted, valid)
		}
		want := string(bytes.TrimSpace(text))
		if !valid || want == "null" || want[0] == '"' && json.Unmarshal(text, &want) != nil || strings.ContainsRune(want, utf8.RuneError) {
			return
		}
		o := loadBothWays(t, job{format: jsonFormat, request: source.Request{Known: randomrows.MustSchema("v string")}}, `[{"v":`+input+"}]", block)
		if !slices.Equal(o.rows, []string{fmt.Sprintf("%q", want)}) {
			t.Fatalf("got %s, want %q", o.summary(), want)
		}
	})
}

// FuzzGuess checks that the type guessed for some values holds each, that a string keeps its text, and a number its worth.
func FuzzGuess(f *testing.F) {
	for _, seed := range [][2]string{
		{"1", "2.5"}, {"007", "1"}, {"9007199254740993", "0.5"}, {"1,5", "1.000,25"}, {"1e400", "NaN"}, {"$5", "(3)"}, {"true", "no"},
		{"2026-01-02", "2026-01-02 03:04:05"}, {"13/1/2026", "1/13/2026"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		if both := first + " " + second; !utf8.ValidString(both) || strings.ContainsAny(both, "|\"\r\n\x00") {
			return
		}
		options := Options{Delimiter: "|", SkipRows: new(0), SkipFooter: new(0), RepeatedHeader: "keep", Encoding: "utf-8"}
		o := loadBothWays(t, job{format: csvFormat, options: options}, "v|w\n"+first+"|x\n"+second+"|x\n", 0)
		if errors.Is(o.err, fault.Ambiguous) {
			return
		} else if o.err != nil || len(o.rows) != 2 || len(o.badTexts) > 0 {
			t.Fatalf("got\n%s", o.summary())
		}
		for i, given := range []string{first, second} {
			got, kind := strings.TrimSuffix(o.rows[i], `, "x"`), o.columns[0].Type.Kind
			if kind == schema.String && given != "" && got != fmt.Sprintf("%q", given) {
				t.Fatalf("%q became %s", given, got)
			}
			// Other spellings depend on the column's conventions.
			want, isWhole := new(big.Int).SetString(given, 10)
			if stored, _ := new(big.Rat).SetString(got); isWhole && kind != schema.String && (stored == nil || !sameWorth(stored, want, kind)) {
				t.Fatalf("%s became the %s %s", given, o.columns[0].Type, got)
			}
		}
	})
}

func sameWorth(stored *big.Rat, want *big.Int, kind schema.Kind) bool {
	exact := new(big.Rat).SetInt(want)
	nearest, _ := stored.Float64()
	return stored.Cmp(exact) == 0 || kind == schema.Double && new(big.Rat).SetFloat64(nearest).Cmp(exact) == 0
}
