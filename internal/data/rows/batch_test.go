package rows_test

import (
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

func TestFirstLargerFindsARowAndNotASum(t *testing.T) {
	batch := &rows.Batch{Columns: []*rows.Column{nil, rows.NewColumn(schema.Of(schema.Binary))}}
	for _, size := range []int{90, 90, 0, 90, 190, 90, 290} {
		batch.Columns[1].AppendBytes(make([]byte, size))
		batch.Len++
	}
	for limit, want := range map[int]int{50: 0, 100: 4, 200: 6, 300: -1} {
		if got := batch.FirstLarger(limit); got != want {
			t.Errorf("for %d bytes got row %d, want %d", limit, got, want)
		}
	}
}
