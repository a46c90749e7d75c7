package text

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomSizes(random *rand.Rand) sizes {
	return sizes{block: 1 + random.IntN(1<<random.IntN(14)), sample: 1 + random.IntN(1<<random.IntN(8)), workers: 1 + random.IntN(4)}
}

// csvField quotes what a careful writer must.
func csvField(text []byte) string {
	if len(text) == 0 || bytes.ContainsAny(text, "\",;|\t\r\n") || string(text) == `\N` || len(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))) < len(text) {
		return `"` + strings.ReplaceAll(string(text), `"`, `""`) + `"`
	}
	return string(text)
}

func writeCSV(columns schema.Schema, batch *rows.Batch, delimiter, newline string) string {
	fields := make([]string, len(columns))
	for i, column := range columns {
		fields[i] = csvField([]byte(column.Name))
	}
	lines := []string{strings.Join(fields, delimiter)}
	for row := range batch.Len {
		for i, column := range batch.Columns {
			if fields[i] = ""; !column.IsNull(row) {
				fields[i] = csvField(scalar.AppendText(nil, column, row))
			}
		}
		lines = append(lines, strings.Join(fields, delimiter))
	}
	return strings.Join(lines, newline) + newline
}

func writeJSON(columns schema.Schema, batch *rows.Batch) []string {
	whole := &rows.Column{Type: schema.StructOf(columns...), Len: batch.Len, Children: batch.Columns}
	records := make([]string, batch.Len)
	for row := range records {
		records[row] = string(scalar.AppendJSON(nil, whole, row))
	}
	return records
}

func TestAnyTableComesBackTheSame(t *testing.T) {
	for seed := range uint64(150) {
		random := randomrows.New(seed)
		random.AnyYear = true
		columns := random.Schema()
		batch := random.Batch(columns, random.IntN(40))
		if seed == 0 {
			columns = randomrows.EveryType()
			batch = random.Extremes(columns)
		}
		records := writeJSON(columns, batch)
		for _, written := range []struct {
			format constructor
			text   string
		}{
			{csvFormat, writeCSV(columns, batch, pick(random.Rand, ",", ";", "|", "\t"), pick(random.Rand, "\n", "\r\n", "\r"))},
			{jsonFormat, pick(random.Rand, strings.Join(records, "\n"), "["+strings.Join(records, ",")+"]", strings.Join(records, " "))},
		} {
			j := job{format: written.format, request: source.Request{Known: columns}, sizes: randomSizes(random.Rand)}
			j.options = Options{KeepEmptyRows: true, DecimalComma: new(false)}
			o := j.load(t, written.text)
			if diff := randomrows.Diff(o.rows, randomrows.Lines(batch)); o.err != nil || diff != "" {
				t.Fatalf("seed %d, %+v, %s: %v %.500s\n%.500s", seed, j.sizes, columns, o.err, diff, written.text)
			}
		}
	}
}

// TestAnyTextComesBackInAnyDialect writes as PostgreSQL, MySQL and writers with other quotes do.
func TestAnyTextComesBackInAnyDialect(t *testing.T) {
	writers := []struct {
		options     Options
		quote, null string
		escapes     []string
	}{
		{Options{Escape: `\`, Quote: "none", Delimiter: "\t"}, "", `\N`, []string{`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\b", `\b`, "\f", `\f`, "\v", `\v`}},
		{Options{Escape: `\`, Quote: "none", Delimiter: "\t"}, "", `\N`, []string{`\`, `\\`, "\t", "\\\t", "\n", "\\\n", "\x00", `\0`, "\x1a", `\Z`}},
		{Options{Escape: `\`, Quote: `"`, Delimiter: ","}, `"`, `\N`, []string{`\`, `\\`, `"`, `\"`, "\x00", `\0`}},
		{Options{Quote: "'", Delimiter: ",", Comment: "#"}, "'", "", []string{"'", "''"}},
	}
	const alphabet = "\\\\N.t\"'#, \t\n\r\b\f\v\x00\x1a"
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 8))
		w := pick(random, writers...)
		delimiter := w.options.Delimiter
		text, want := "a"+delimiter+"b\n", []string(nil)
		for row := range 1 + random.IntN(12) {
			value := make([]byte, random.IntN(6))
			for i := range value {
				value[i] = alphabet[random.IntN(len(alphabet))]
			}
			field, wanted := w.quote+strings.NewReplacer(w.escapes...).Replace(string(value))+w.quote, fmt.Sprintf("%q", value)
			if random.IntN(8) == 0 {
				field, wanted = w.null, "NULL"
			}
			if w.options.Comment != "" && random.IntN(2) == 0 {
				text += "#,'\n"
			}
			text, want = text+fmt.Sprint(field, delimiter, 100+row, "\n"), append(want, fmt.Sprint(wanted, ", ", 100+row))
		}
		j := job{format: csvFormat, options: w.options, request: source.Request{Known: randomrows.MustSchema("a string, b long")}, sizes: randomSizes(random)}
		j.options.Encoding, j.options.SkipRows = "utf-8", new(0)
		if o := j.load(t, text); o.err != nil || !slices.Equal(o.rows, want) {
			t.Fatalf("seed %d, %+v: %q gives\n%s", seed, j.sizes, text, o.summary())
		}
	}
}

// families are values that mostly go together in a column, and lie at the edges between types and spellings.
var families = [][]string{
	{"1", "-2", "0", "3000000000", "9223372036854775807", "9007199254740993", "1" + strings.Repeat("0", 22), "007", "+1", "1e3", "1E3", "5."},
	{"1.5", "2", "1.234", "0.125", "1e300", "NaN", "0.12345678901234567891", "0.1234567890123456789123", "3.14159265358979", "123456.78"},
	{"1", "1.234", "1,234", "2,5", "1.5", "1.234,5", "1,234.5", "1 234", "1.234.567", "1,234,567", "0,12345678901234567891"},
	{"99999999999999999999", "1", "1.5", "1e2", "1" + strings.Repeat("0", 22), "5708990770823839524233143877797980545530986496", "NaN"},
	{"2026-01-02", "04/04/2026", "03/04/2026", "13/04/2026", "04/13/2026", "3 Apr 2026", "03/04/2026 10:00", "20260403"},
	{"2026-01-02 10:00:00", "2026-01-02", "2026-01-02T10:00:00Z", "2026-01-02 10:00:00.000000001", "2027-03-28 02:30"},
	{"true", "FALSE", "", " ", "x", "1"},
}

func randomValue(random *rand.Rand, family []string) string {
	switch random.IntN(24) {
	case 0:
		family = pick(random, families...)
	case 1, 2, 3:
		return "NULL"
	}
	return family[min(random.IntN(len(family)), random.IntN(len(family)))]
}

func randomCSV(random *rand.Rand, kinds [][]string) string {
	delimiter, order := pick(random, ",", ",", ";"), random.Perm(len(kinds))[:2+random.IntN(2)]
	var text strings.Builder
	for row := range 2 + random.IntN(4) {
		for i, position := range order {
			if i > 0 {
				text.WriteString(delimiter)
			}
			if value := randomValue(random, kinds[position]); row == 0 {
				fmt.Fprintf(&text, "c%d", position)
			} else if value != "NULL" {
				text.WriteString(csvField([]byte(value)))
			}
		}
		text.WriteString("\n")
	}
	return text.String()
}

func randomJSON(random *rand.Rand, kinds [][]string, wrappers []string) string {
	var text strings.Builder
	for range 1 + random.IntN(4) {
		var members []string
		for _, position := range random.Perm(len(kinds))[:1+random.IntN(3)] {
			value, wrapper := randomValue(random, kinds[position]), wrappers[position]
			if value == "NULL" {
				value = "null"
			} else if strings.Trim(value, "-0123456789.etruNa") != "" || strings.Count(value, "-") > 1 || random.IntN(20) == 0 {
				value = `"` + value + `"`
			}
			if random.IntN(12) == 0 {
				wrapper = pick(random, "@", "{}", "[]", "[@]", `{"x":@}`, `{"Y":@}`)
			}
			members = append(members, fmt.Sprintf(`"%s%d":%s`, pick(random, "c", "c", "c", "C"), position, strings.ReplaceAll(wrapper, "@", value)))
		}
		text.WriteString("{" + strings.Join(members, ",") + "}\n")
	}
	return text.String()
}

var runs = flag.Int("runs", 1000, "how many random inputs to guess from")

func TestASampleGivesWhatTheWholeInputGives(t *testing.T) {
	var restarts, kept int
	for seed := range uint64(*runs) {
		random := rand.New(rand.NewPCG(seed, 7))
		j := job{format: csvFormat, options: Options{Timezone: pick(random, "", "Europe/Berlin"), DecimalComma: pick(random, nil, nil, nil, new(true))}}
		kinds, wrappers := make([][]string, 3), make([]string, 3)
		var known []string
		for i := range kinds {
			kinds[i], wrappers[i] = pick(random, families...), pick(random, "@", "@", "[@]", `{"x":@}`)
			if typeName := pick(random, "int", "long", "float", "double", "decimal(5,2)", "date", "timestamp", "string"); seed%4 > 1 && i > 0 {
				known = append(known, fmt.Sprintf("c%d %s", i, strings.NewReplacer("[@]", "list<"+typeName+">", "@", typeName, `{"x":@}`, "struct<x "+typeName+">").
					Replace(pick(random, "@", wrappers[i]))))
			}
		}
		if j.request.Grow = true; known != nil {
			j.request.Known = randomrows.MustSchema(strings.Join(known, ","))
		}
		files := make([]string, 1+random.IntN(2))
		for i := range files {
			if files[i] = randomCSV(random, kinds); seed%2 == 1 {
				j.format, files[i] = jsonFormat, randomJSON(random, kinds, wrappers)
			}
		}
		j.sizes = randomSizes(random)
		sampled := j.load(t, files...)
		j.request.Whole, j.sizes = true, sizes{block: 4096, workers: 1}
		whole := j.load(t, files...)
		if sampled.summary() != whole.summary() && (sampled.err == nil || whole.err == nil) {
			t.Fatalf("seed %d, %v, %+v:\n%s\nfrom a sample:\n%s\nfrom the whole:\n%s", seed, known, j.options, strings.Join(files, "--\n"), sampled.summary(), whole.summary())
		}
		if sampled.restarted {
			restarts++
		} else if sampled.err == nil {
			kept++
		}
	}
	if restarts < *runs/10 || kept < *runs/10 {
		t.Errorf("%d loads restarted and %d did not, which tests too little of one", restarts, kept)
	}
}
