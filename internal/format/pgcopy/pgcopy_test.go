package pgcopy_test

import (
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// The PostgreSQL target's tests check both directions against a server. This one checks the framing.
func TestTheDecoderTakesAnyChunksAndMissesNoEnd(t *testing.T) {
	columns := randomrows.MustSchema(randomrows.EveryScalar().String() + ", prices list<decimal(38,37)>")
	want := randomrows.New(1).Batch(columns, 200)
	var encoder pgcopy.Encoder
	for _, field := range columns {
		if !encoder.Add(field.Type, pgcopy.TypeFor(field.Type)) {
			t.Fatalf("no encoding for %s", field.Type)
		}
	}
	for i, field := range columns {
		columns[i].Type = pgcopy.TypeFor(field.Type).Schema()
	}
	data := []byte(pgcopy.Header)
	for row := range want.Len {
		var err error
		if data, err = encoder.AppendRow(data, want.Columns, row); err != nil {
			t.Fatal(err)
		}
	}
	for _, size := range []int{1, 7, len(data)} {
		var got []string
		decoder := pgcopy.NewDecoder(columns, func(batch *rows.Batch) error {
			got = append(got, randomrows.Lines(batch)...)
			return nil
		})
		for chunk := range slices.Chunk(data, size) {
			if _, err := decoder.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		if decoder.Close() == nil {
			t.Fatal("output without a trailer was taken as whole")
		}
		if _, err := decoder.Write([]byte(pgcopy.Trailer)); err != nil || decoder.Close() != nil {
			t.Fatalf("the trailer was not taken: %v", err)
		}
		randomrows.EqualLines(t, got, randomrows.Lines(want))
	}
}
