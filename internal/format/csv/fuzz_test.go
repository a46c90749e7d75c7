package csv

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// FuzzDialect holds the two short cuts, cut and index, to what scan finds record by record.
func FuzzDialect(f *testing.F) {
	for _, seed := range []string{"a,b\r\n\"c\nd\",\"\"\"\"\r", "a\"b;\"c\n\"d\"e;f\n", "a, \"b\n\"  ,c\n\"", "\"a\" \"\n\"\n", "#'\n\"\\\"\n\",\\\n'\n"} {
		f.Add([]byte(seed), uint8(0), false, uint16(9))
		f.Add([]byte(seed), uint8(96), true, uint16(99))
	}
	random := rand.New(rand.NewPCG(7, 8))
	for form := range uint8(240) {
		f.Add(randomText(random, "aa ,;\t|\"\"''\\\\.#\n\n\r"), form%120, form%7 == 0, uint16(random.IntN(400)))
	}
	f.Fuzz(func(t *testing.T, data []byte, form uint8, spaced bool, stop uint16) {
		const delimiters = ",;\t| "
		d := dialect{given: new(Options), delimiter: delimiters[form%5], quote: "\"'\x00"[form/5%3], escape: "\x00\\"[form/15%2], comment: "#"[:form/30%2]}
		d.keepsCR = d.isDump() && form >= 60
		d.spaced = spaced && d.delimiter != ' '
		var quick index
		quick.reset(d)
		starts := []int{0}
		for at := 0; at < len(data); starts = append(starts, at) {
			if d.isComment(data, at) {
				at = blocks.NextLine(data, blocks.LineEnd(data, at))
				continue
			}
			width := d.scan(data, at, nil).fields
			want, got := make([]cell, width), make([]cell, width)
			r := d.scan(data, at, want)
			end, ok := quick.record(data, at, got, 1, width)
			if ok && !d.spaced && d.escape == 0 && (end != r.end || r.flaw != wellFormed || !slices.Equal(got, want)) {
				t.Fatalf("at %d the index finds %v up to %d, and a scan %v and %+v", at, got, end, want, r)
			}
			at = blocks.NextLine(data, r.end)
		}
		if size := d.cut(data[:min(int(stop), len(data))]); !slices.Contains(starts, size) {
			t.Fatalf("the cut is at %d, but records start at %v", size, starts)
		}
	})
}
