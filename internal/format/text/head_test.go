package text

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// Heads are made of the lines that detection tells apart, and loaded with any of the flags that move the header.
func TestAnyHeadLoadsOrHasAWayOn(t *testing.T) {
	fields := []string{"", "", "a", "b", "id", "kg", "int", "NA", "1", "2.5", "2025", "2026", "2026-01-02", "---", `""`, `"x"`, `"y`, "# a", "#", "k:", " ", "AB-123"}
	skipRows := regexp.MustCompile(`--skip-rows (\d+)`)
	for seed := range uint64(*runs * 3) {
		random := rand.New(rand.NewPCG(seed, 16))
		var text strings.Builder
		width, lines := 1+random.IntN(4), 1+random.IntN(7)
		for range lines {
			for i := range pick(random, width, width, width, random.IntN(5)) {
				if i > 0 {
					text.WriteString(pick(random, ",", ",", ",", ",", ",", ",", ", ", ";"))
				}
				text.WriteString(pick(random, fields...))
			}
			text.WriteString("\n")
		}
		j := job{format: csvFormat, sizes: sizes{workers: 1}, options: Options{
			Comment: pick(random, "", "", "#"), HeaderRows: pick(random, 0, 0, 0, 1, 2, 3), SkipFooter: pick(random, nil, nil, new(1), new(9)),
			SkipRows: pick(random, nil, nil, nil, new(1)),
		}}
		if j.options.NoHeader = j.options.HeaderRows == 0 && seed%9 == 0; seed%4 == 0 {
			j.request.Known, j.request.Grow = randomrows.MustSchema("a string, b string"), true
		}
		o := j.load(t, text.String())
		if o.err == nil {
			continue
		}
		refusal := fault.From(o.err)
		if refusal.Code == fault.Internal || refusal.Hint == "" {
			t.Fatalf("seed %d, %+v, %q: %v", seed, j.options, text.String(), o.err)
		}
		for _, found := range skipRows.FindAllStringSubmatch(refusal.Hint, -1) {
			if count, _ := strconv.Atoi(found[1]); count > lines {
				t.Fatalf("seed %d, %q has %d lines: %v", seed, text.String(), lines, o.err)
			}
		}
	}
}
