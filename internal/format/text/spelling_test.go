package text

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// The values mostly load, so that the cases reach the rules between columns, and those of a table's memory.
func TestASampleSettlesSpellingsAsTheWholeInputDoes(t *testing.T) {
	numbers := []string{"", "0", "7", "950", "1200", "1.250", "1.234", "2.5", "0.125", "1,250", "2,50", "1.250,50", "1,250.5", "1,2", "101,102", "612 345 678", "2,50 €"}
	dates := []string{"", "2026-01-02", "03/04/2026", "3/4/2026", "04.04.2026", "03.04.2026", "13/04/2026", "25.03.2026", "04/25/2026", "04.25.2026"}
	for seed := range uint64(*runs) {
		random := rand.New(rand.NewPCG(seed, 16))
		separator := pick(random, ",", "\t", ";")
		j := job{format: csvFormat, options: Options{DecimalComma: pick(random, nil, nil, nil, new(true), new(false)), DateFormat: pick(random, "", "", "DD.MM.YYYY", "MM/DD/YYYY")}}
		var pools [3][]string
		var known []string
		for i, name := range []string{"a", "b", "c"} {
			family, typeName := numbers, pick(random, "double", "double", "long", "decimal(12,3)")
			if random.IntN(3) == 0 {
				family, typeName = dates, "date"
			}
			pools[i], known = []string{pick(random, family...), pick(random, family...)}, append(known, name+" "+typeName)
		}
		text := "k" + separator + "a" + separator + "b" + separator + "c\n"
		for range 2 + random.IntN(5) {
			text += "x"
			for _, pool := range pools {
				if text += separator; random.IntN(3) > 0 {
					text += strings.TrimSuffix(csvField([]byte(pick(random, pool...))), `""`)
				}
			}
			text += "\n"
		}
		if seed%3 > 0 {
			j.request.Known = randomrows.MustSchema("k string," + strings.Join(known, ","))
			j.request.Known.Walk(func(_ string, field *schema.Field) {
				field.Origin.Guessed = seed%2 == 0 && field.Type.Kind != schema.Decimal
				way := pick(random, "", "", "point", "comma", "dmy", "mdy")
				field.Origin.Spelling = schema.Spelling{Way: way, Layouts: pick(random, "other", layoutWords[separator], layoutWords[separator]), Grouped: random.IntN(2) == 0}
				if way == "dmy" || way == "mdy" {
					field.Origin.Spelling.Separators = pick(random, "", "/", ".", "./")
				}
			})
		}
		j.sizes = sizes{block: 1, sample: 1 + random.IntN(60), workers: 1}
		sampled := j.load(t, text)
		j.request.Whole, j.sizes = true, sizes{block: 4096, workers: 1}
		testkit.Equal(t, "from a sample of\n"+text, sampled.summary(), j.load(t, text).summary())
	}
}

// layoutWords are what tables have stored for the header k, a, b, c.
var layoutWords = map[string]string{",": "79f0c13e", "\t": "c866ad0c", ";": "0f8ef90c"}
