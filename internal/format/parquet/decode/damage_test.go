package decode_test

import (
	"bytes"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func TestDamageIsNamedAndAllocatesLittle(t *testing.T) {
	number, numbers := leaf("a", required, int32s), plainPage(2, "", "", littleEndian[int32](1, 2))
	changed := func(metadata, footer fields, p page) []byte {
		return handmade{schema: []fields{number}, rows: 2, chunks: [][]page{{p}}, metadata: metadata, footer: footer}.bytes()
	}
	claiming := func(header fields) page { return page{numbers.header.with(header), numbers.body} }
	good := one(number, 2, numbers).bytes()
	dictionary := func(entries int) page { return page{fields{1: 2, 2: 8, 7: fields{1: entries, 2: 0}}, numbers.body} }
	indexes := page{fields{1: 0, 2: 3, 5: fields{1: 2, 2: 8}}, []byte{2, 4, 2}}
	pairs := []fields{group("a", repeated, 2), number, number.with(fields{4: "b"})}
	for name, c := range map[string]struct {
		data []byte
		code fault.Code
		says string
	}{
		"cut off":            {good[:len(good)-1], fault.BadInput, "cut off"},
		"empty":              {nil, fault.BadInput, "cut off"},
		"encrypted footer":   {append(slices.Clone(good[:len(good)-1]), 'E'), fault.Unsupported, "encrypted"},
		"encrypted columns":  {changed(nil, fields{8: fields{1: fields{}}}, numbers), fault.Unsupported, "encrypted"},
		"LZO":                {changed(fields{4: 3}, nil, numbers), fault.Unsupported, "LZO"},
		"checksum":           {changed(nil, nil, claiming(fields{4: 1})), fault.BadInput, "checksum"},
		"outside the file":   {changed(fields{9: 1 << 40}, nil, numbers), fault.BadInput, "outside the file"},
		"huge stored page":   {changed(nil, nil, claiming(fields{3: 1 << 29})), fault.BadInput, "runs past"},
		"huge Snappy page":   {changed(fields{4: 1}, nil, claiming(fields{2: 1 << 29})), fault.BadInput, "decompress"},
		"huge zstd page":     {changed(fields{4: 6}, nil, claiming(fields{2: 1 << 29})), fault.BadInput, "decompress"},
		"huge Brotli page":   {changed(fields{4: 4}, nil, claiming(fields{2: 1 << 29})), fault.BadInput, "decompress"},
		"huge dictionary":    {one(number, 2, dictionary(math.MaxInt32), indexes).bytes(), fault.BadInput, "dictionary"},
		"index out of range": {one(number, 2, dictionary(2), indexes).bytes(), fault.BadInput, "dictionary lacks"},
		"no dictionary":      {one(number, 2, indexes).bytes(), fault.BadInput, "dictionary"},
		"too few values":     {one(number, 3, plainPage(3, "", "", numbers.body)).bytes(), fault.BadInput, "ends before"},
		"too many rows":      {one(number, 1, numbers).bytes(), fault.BadInput, "more rows"},
		"too few rows":       {one(leaf("a", repeated, int32s), 2, plainPage(2, "01", "11", numbers.body)).bytes(), fault.BadInput, "fewer rows"},
		"no first row":       {one(leaf("a", repeated, int32s), 1, plainPage(2, "10", "11", numbers.body)).bytes(), fault.BadInput, "not begun"},
		"leaves disagree": {
			handmade{schema: pairs, rows: 1, chunks: [][]page{{plainPage(2, "01", "11", numbers.body)}, {plainPage(1, "0", "1", numbers.body)}}}.bytes(),
			fault.BadInput, "disagree",
		},
		"too deep": {handmade{schema: append(slices.Repeat([]fields{group("a", optional, 1)}, 300), number)}.bytes(), fault.Limit, "deeper"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := readAll(t, c.data, decode.Options{})
			runtime.ReadMemStats(&after)
			if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.says) || !strings.HasPrefix(err.Error(), "test.parquet") {
				t.Errorf("got %v, want %s with %q", err, c.code, c.says)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 {
				t.Errorf("allocated %d bytes", allocated)
			}
		})
	}
}

// checkColumn fails unless a column keeps the rules of its layout.
func checkColumn(t *testing.T, c *rows.Column, n int) {
	inner := n
	switch {
	case c.Len != n, len(c.Null) > n, c.Offsets == nil && len(c.Data) != n*rows.Width(c.Type):
		t.Fatalf("a column of type %s has %d rows, %d marks and %d bytes, for %d rows", c.Type, c.Len, len(c.Null), len(c.Data), n)
	case c.Offsets == nil:
	case len(c.Offsets) != n+1, !slices.IsSorted(c.Offsets), !c.Type.Kind.Nested() && int(c.Offsets[n]) > len(c.Data):
		t.Fatalf("a column of %d rows has offsets %v", n, c.Offsets)
	default:
		inner = int(c.Offsets[n])
	}
	for _, child := range c.Children {
		checkColumn(t, child, inner)
	}
}

// checkAnyBytes fails unless the data gives well-formed batches or an error that is meant for users.
func checkAnyBytes(t *testing.T, data []byte) {
	errEnough := fault.New(fault.Limit, "enough rows")
	file, err := new(decode.Opener).Open("test.parquet", bytes.NewReader(data), int64(len(data)))
	if err == nil {
		picks := file.All()
		err = file.Read(t.Context(), decode.Options{Columns: picks, Skip: func(g decode.Group) bool {
			for i := range picks {
				g.Bounds(i)
			}
			return false
		}}, func(batch *rows.Batch, first int64) error {
			for _, column := range batch.Columns {
				checkColumn(t, column, batch.Len)
			}
			if first > 100_000 {
				return errEnough
			}
			return nil
		})
	}
	if err != nil && fault.From(err).Code == fault.Internal {
		t.Fatalf("got %v", err)
	}
}

func TestRandomDamageNeverPanics(t *testing.T) {
	g, s := randomrows.New(1), randomrows.EveryType()
	batch := g.Batch(s, 20)
	for _, name := range []string{"defaults", "plain", "differences", "prefixes", "byte stream splits"} {
		options := pyarrowOptions()[name]
		options["compression"], options["store_schema"], options["data_page_version"] = "none", false, []string{"1.0", "2.0"}[g.IntN(2)]
		data := fromPyarrow(t, s, batch, options)
		for range 300 {
			damaged := slices.Clone(data)
			for range 1 + g.IntN(3) {
				damaged[g.IntN(len(damaged))] = byte(g.IntN(256))
			}
			checkAnyBytes(t, damaged)
		}
	}
}

func FuzzRead(f *testing.F) {
	for seed := range uint64(6) {
		g := randomrows.New(seed)
		s := g.Schema()
		f.Add(written(f, s, g.Batch(s, 10), map[string]string{"write.parquet.compression-codec": "uncompressed"}))
	}
	f.Fuzz(checkAnyBytes)
}

// FuzzPage reaches the decoders of values, which a mutation of a whole file seldom gets past the headers to.
func FuzzPage(f *testing.F) {
	f.Add(uint8(int64s), uint8(5), uint16(3), []byte{128, 1, 4, 3, 2, 2, 0, 0, 0, 0})
	f.Add(uint8(byteArrays), uint8(7), uint16(1), []byte{128, 1, 4, 1, 0, 128, 1, 4, 1, 2, 'x'})
	f.Add(uint8(byteArrays), uint8(8), uint16(8), []byte{1, 3, 0b0101})
	f.Add(uint8(boolean), uint8(3), uint16(8), []byte{2, 0, 0, 0, 3, 0b0101})
	f.Fuzz(func(t *testing.T, physical, encoding uint8, entries uint16, body []byte) {
		values := prefixed("first", "the second one")
		checkAnyBytes(t, one(leaf("a", required, int(physical%8)).with(fields{2: 3}), int(entries),
			page{fields{1: 2, 2: len(values), 7: fields{1: 2, 2: 0}}, values},
			page{fields{1: 0, 2: len(body), 5: fields{1: int(entries), 2: int(encoding % 10)}}, body}).bytes())
	})
}
