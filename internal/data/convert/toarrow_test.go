package convert_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func TestRandomRowsAreTheSameAsArrow(t *testing.T) {
	for seed := range uint64(200) {
		g := randomrows.New(seed)
		columns := g.Schema()
		if seed < 3 {
			columns = randomrows.EveryType()
		}
		batch := g.Batch(columns, int(seed%40))
		if seed%5 == 4 && !columns[0].Required {
			batch.Columns[0] = nil
		}
		record := convert.ToArrow(convert.SchemaToArrow(columns), batch)
		testkit.Check(t, array.ValidateRecordFull(record))
		_, got, err := randomrows.FromArrow(randomrows.ToArrow(columns, batch).Schema(), record)
		testkit.Check(t, err)
		randomrows.Equal(t, got, batch)
	}
}
