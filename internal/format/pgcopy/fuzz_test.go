package pgcopy_test

import (
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/testkit/fuzzing"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// FuzzDecoder wants the same rows, or the same refusal, wherever the server's output is cut into chunks.
func FuzzDecoder(f *testing.F) {
	columns := randomrows.MustSchema("b boolean, n int, p decimal(9,2), d date, clock time, ts timestamp, s string, u uuid, wide list<decimal(38,10)>")
	var encoder pgcopy.Encoder
	for _, field := range columns {
		encoder.Add(field.Type, pgcopy.TypeFor(field.Type))
	}
	batch := randomrows.New(1).Batch(columns, 8)
	for row := range batch.Len {
		data, err := encoder.AppendRow(nil, batch.Columns, row)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, uint8(row))
	}
	f.Fuzz(func(t *testing.T, data []byte, chunk uint8) {
		data = slices.Concat([]byte(pgcopy.Header), data, []byte(pgcopy.Trailer))
		decode := func(size int) (lines []string) {
			decoder := pgcopy.NewDecoder(columns, func(batch *rows.Batch) error {
				if slices.ContainsFunc(batch.Columns, func(c *rows.Column) bool { return c.Len != batch.Len }) {
					t.Fatal("the columns differ in length")
				}
				lines = append(lines, randomrows.Lines(batch)...)
				return nil
			})
			for part := range slices.Chunk(data, size) {
				if _, err := decoder.Write(part); err != nil {
					return []string{"refused"}
				}
			}
			if decoder.Close() != nil {
				return []string{"refused"}
			}
			return lines
		}
		fuzzing.Bounded(t, len(data), func() { randomrows.EqualLines(t, decode(int(chunk)+1), decode(len(data))) })
	})
}

// FuzzNumeric compares both directions of the binary form with pgx's.
func FuzzNumeric(f *testing.F) {
	for _, text := range []string{"0", "-12.50", "0.00001", "1e27", "9999999999999999999999999999.9999999999", "1e28", "+.1e-10", "1e300"} {
		f.Add(text)
	}
	var encoder pgcopy.Encoder
	encoder.Add(schema.Of(schema.String), pgcopy.Type{OID: pgtype.NumericOID, Base: pgtype.NumericOID, Modifier: -1})
	columns, types := randomrows.MustSchema("p decimal(38,10)"), pgtype.NewMap()
	f.Fuzz(func(t *testing.T, text string) {
		given := rows.NewColumn(schema.Of(schema.String))
		given.AppendBytes([]byte(text))
		row, err := encoder.AppendRow(nil, []*rows.Column{given}, 0)
		if err != nil {
			return
		}
		const countAndLength = 6
		var read pgtype.Numeric
		if err := types.Scan(pgtype.NumericOID, pgtype.BinaryFormatCode, row[countAndLength:], &read); err != nil {
			t.Fatalf("pgx cannot read %q: %v", text, err)
		}
		want, finite := new(big.Rat).SetString(strings.TrimSpace(text))
		if !finite {
			return
		}
		if got, _ := new(big.Rat).SetString(read.Int.String() + "e" + big.NewInt(int64(read.Exp)).String()); got.Cmp(want) != 0 {
			t.Fatalf("pgx reads %q as %s", text, got)
		}
		unscaled := want.Mul(want, big.NewRat(1e10, 1))
		fits := unscaled.IsInt() && len(strings.TrimPrefix(unscaled.Num().String(), "-")) <= 38
		decoder := pgcopy.NewDecoder(columns, func(batch *rows.Batch) error {
			if (len(batch.Bad) == 0) != fits || fits && batch.Columns[0].Decimal(0).BigInt().Cmp(unscaled.Num()) != 0 {
				t.Fatalf("%q is read as %s, %v", text, randomrows.Lines(batch), batch.Bad)
			}
			return nil
		})
		if _, err := decoder.Write(slices.Concat([]byte(pgcopy.Header), row, []byte(pgcopy.Trailer))); err != nil || decoder.Close() != nil {
			t.Fatalf("%q is malformed: %v", text, err)
		}
	})
}
