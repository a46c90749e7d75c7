package decode_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func one(element fields, rows int, pages ...page) handmade {
	return handmade{schema: []fields{element}, rows: rows, chunks: [][]page{pages}}
}

func TestOlderListsAndMaps(t *testing.T) {
	list, numbers := group("a", required, 1).with(fields{6: asList}), littleEndian[int32](1, 2, 3)
	flat := []page{plainPage(4, "0100", "1101", numbers)}
	for name, c := range map[string]struct {
		schema     []fields
		chunks     [][]page
		kind, want string
	}{
		"no annotation": {[]fields{leaf("a", repeated, int32s)}, [][]page{flat}, "list<int not null>", "[1, 2]|[]|[3]"},
		"two levels":    {[]fields{list, leaf("x", repeated, int32s)}, [][]page{flat}, "list<int not null>", "[1, 2]|[]|[3]"},
		"any names": {
			[]fields{list, group("bag", repeated, 1), leaf("x", required, int32s)}, [][]page{flat}, "list<int not null>", "[1, 2]|[]|[3]",
		},
		"array of structs": {
			[]fields{list, group("array", repeated, 1), leaf("x", required, int32s)}, [][]page{flat},
			"list<struct<x int not null> not null>", "[(1), (2)]|[]|[(3)]",
		},
		"tuples": {
			[]fields{list, group("a_tuple", repeated, 1), leaf("x", required, int32s)}, [][]page{flat},
			"list<struct<x int not null> not null>", "[(1), (2)]|[]|[(3)]",
		},
		"structs of two fields": {
			[]fields{list, group("element", repeated, 2), leaf("x", required, int32s), leaf("y", required, int32s)}, [][]page{flat, flat},
			"list<struct<x int not null, y int not null> not null>", "[(1, 1), (2, 2)]|[]|[(3, 3)]",
		},
		"list of lists": {
			[]fields{list, group("array", repeated, 1).with(fields{6: asList}), leaf("array", repeated, int32s)},
			[][]page{{plainPage(5, "02100", "22201", numbers)}}, "list<list<int not null> not null>", "[[1, 2], [3]]|[]|[[]]",
		},
		"map with the entry's annotation": {
			[]fields{group("a", required, 1).with(fields{6: asMapEntry}), group("map", repeated, 2), leaf("k", required, int32s), leaf("v", required, int32s)},
			[][]page{flat, flat}, "map<int, int not null>", "{1: 1, 2: 2}|{}|{3: 3}",
		},
		"map without values": {
			[]fields{group("a", required, 1).with(fields{6: asMap}), group("key_value", repeated, 1), leaf("key", required, int32s)},
			[][]page{flat}, "list<int not null>", "[1, 2]|[]|[3]",
		},
		"a row across pages": {
			[]fields{leaf("a", repeated, int32s)},
			[][]page{{plainPage(1, "0", "1", numbers[:4]), plainPage(0, "", "", nil), plainPage(3, "100", "101", numbers[4:])}},
			"list<int not null>", "[1, 2]|[]|[3]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			data := handmade{schema: c.schema, rows: 3, chunks: c.chunks}.bytes()
			if got := open(t, data).Schema()[0].Type.String(); got != c.kind {
				t.Errorf("got type %s, want %s", got, c.kind)
			}
			for _, size := range []int{1, 0} {
				randomrows.EqualLines(t, randomrows.Lines(mustRead(t, data, decode.Options{BatchSize: size})), strings.Split(c.want, "|"))
			}
		})
	}
}

func TestUnusualPages(t *testing.T) {
	numbers := littleEndian[int32](7, 8)
	block := make([]byte, lz4.CompressBlockBound(len(numbers)))
	n, err := lz4.CompressBlock(numbers, block, nil)
	if err != nil {
		t.Fatal(err)
	}
	compressed := func(codec int, element fields, p page) handmade {
		file := one(element, 2, p)
		file.metadata = fields{4: codec}
		return file
	}
	framed := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, 8), uint32(n)), block[:n]...)
	header, always, maybe := plainPage(2, "", "", numbers).header, leaf("a", required, int32s), leaf("a", optional, int32s)
	for name, c := range map[string]struct {
		file handmade
		want string
	}{
		"Hadoop's LZ4":            {compressed(5, always, page{header, framed}), "7|8"},
		"bare LZ4 under its name": {compressed(5, always, page{header, block[:n]}), "7|8"},
		"an index page":           {one(always, 2, page{fields{1: 1, 2: 1}, []byte{0}}, page{header, numbers}), "7|8"},
		"a very long header":      {one(always, 2, page{header.with(fields{99: strings.Repeat("x", 300_000)}), numbers}), "7|8"},
		"bit-packed levels": {
			one(maybe, 3, page{fields{1: 0, 2: 9, 5: fields{1: 3, 2: 0, 3: 4, 4: 4}}, append([]byte{0b1010_0000}, numbers...)}), "7|NULL|8",
		},
		"no bytes for no values": {
			compressed(1, maybe, page{fields{1: 3, 2: 2, 8: fields{1: 2, 4: 5, 5: 2, 6: 0}}, []byte{4, 0}}), "NULL|NULL",
		},
		"version 2 left uncompressed": {
			compressed(6, always, page{fields{1: 3, 2: 8, 8: fields{1: 2, 4: 0, 5: 0, 6: 0, 7: false}}, numbers}), "7|8",
		},
		"version 2 wrongly marked so": {
			compressed(7, always, page{fields{1: 3, 2: 8, 8: fields{1: 2, 4: 0, 5: 0, 6: 0, 7: false}}, block[:n]}), "7|8",
		},
		"decimals of any length": {
			one(leaf("a", required, byteArrays).with(fields{6: asDecimal, 7: 2, 8: 9}), 2,
				plainPage(2, "", "", prefixed("\xfe\xc0", strings.Repeat("\x00", 20)+"\x03\x2f"))), "-3.20|8.15",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustRead(t, c.file.bytes(), decode.Options{ReadAhead: 1})
			randomrows.EqualLines(t, randomrows.Lines(got), strings.Split(c.want, "|"))
		})
	}
}

func int96(day int32, nanos int64) []byte { return append(littleEndian(nanos), littleEndian(day)...) }

func TestValuesThatCannotBeHeldAreBadRows(t *testing.T) {
	timestamp := func(unit int) fields { return fields{10: fields{8: fields{1: false, 2: fields{unit: fields{}}}}} }
	for name, c := range map[string]struct {
		element fields
		// values has a good one, then a bad one.
		values []byte
		reason string
	}{
		"nanoseconds":       {leaf("a", optional, int64s).with(timestamp(3)), littleEndian[int64](1000, -1), "nanoseconds"},
		"INT96 nanoseconds": {leaf("a", optional, int96s), append(int96(1, 1000), int96(1, 1001)...), "nanoseconds"},
		"INT96 overflow":    {leaf("a", optional, int96s), append(int96(1, 0), int96(math.MaxInt32, 0)...), "outside the range"},
		"millis overflow":   {leaf("a", optional, int64s).with(timestamp(1)), littleEndian[int64](1, math.MinInt64), "outside the range"},
		"time of day":       {leaf("a", optional, int32s).with(fields{6: 7}), littleEndian[int32](86_399_999, 86_400_000), "no time of day"},
		"UTF-8":             {leaf("a", optional, byteArrays).with(fields{6: asString}), prefixed("é", "\xff"), "not valid UTF-8"},
		"precision":         {leaf("a", optional, int32s).with(fields{6: asDecimal, 8: 2}), littleEndian[int32](-99, -100), "decimal(2,0)"},
		"wide precision": {
			leaf("a", optional, fixedArrays).with(fields{2: 16, 6: asDecimal, 8: 38}), append(append(make([]byte, 16), 0x80), make([]byte, 15)...), "decimal(38,0)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			flat := one(c.element, 3, plainPage(3, "", "101", c.values))
			nested := one(c.element.with(fields{3: repeated}), 3, plainPage(3, "000", "101", c.values))
			for _, file := range []handmade{flat, nested} {
				bad := mustRead(t, file.bytes(), decode.Options{}).Bad
				if len(bad) != 1 || bad[0].Row != 2 || !strings.HasPrefix(bad[0].Column, "a") || !strings.Contains(bad[0].Reason, c.reason) {
					t.Errorf("got %+v, want row 2 with %q", bad, c.reason)
				}
			}
		})
	}
}

func TestACharacterSplitBetweenTwoValuesSpoilsBoth(t *testing.T) {
	file := one(leaf("a", required, byteArrays).with(fields{6: asString}), 2, plainPage(2, "", "", prefixed("\xc3", "\xa9")))
	if bad := mustRead(t, file.bytes(), decode.Options{}).Bad; len(bad) != 2 {
		t.Errorf("got %+v, want two bad rows", bad)
	}
}

func TestTruncatedNanosecondsRoundToThePast(t *testing.T) {
	nanos := leaf("a", required, int64s).with(fields{10: fields{8: fields{1: true, 2: fields{3: fields{}}}}})
	got := mustRead(t, one(nanos, 2, plainPage(2, "", "", littleEndian[int64](-1, 1999))).bytes(), decode.Options{TruncateNanos: true})
	randomrows.EqualLines(t, randomrows.Lines(got), []string{"1969-12-31T23:59:59.999999Z", "1970-01-01T00:00:00.000001Z"})
	if len(got.Bad) > 0 {
		t.Errorf("got bad rows %+v", got.Bad)
	}
}

func TestBoundsAreGivenOnlyInTheRightOrder(t *testing.T) {
	price := leaf("a", required, int32s).with(fields{6: asDecimal, 7: 2, 8: 9})
	text := leaf("a", required, byteArrays).with(fields{6: asString})
	low, high, ordered := string(littleEndian[int32](-320)), string(littleEndian[int32](815)), fields{7: []fields{{1: fields{}}}}
	for name, c := range map[string]struct {
		element, statistics, footer fields
		as                          schema.Type
		lower, upper                string
	}{
		"integer-backed decimal": {price, fields{6: low, 5: high}, ordered, schema.DecimalOf(9, 2), "\xfe\xc0", "\x03\x2f"},
		"widened, of older form": {price, fields{2: low, 1: high}, nil, schema.DecimalOf(30, 2), "\xfe\xc0", "\x03\x2f"},
		"text":                   {text, fields{6: "", 5: "é"}, ordered, schema.Of(schema.String), "", "é"},
		"text of older form":     {text, fields{2: "a", 1: "b"}, nil, schema.Of(schema.String), "", ""},
		"text in no known order": {text, fields{6: "a", 5: "b"}, nil, schema.Of(schema.String), "", ""},
		"the wrong way round":    {price, fields{6: high, 5: low}, ordered, schema.DecimalOf(9, 2), "", ""},
		"of the wrong width":     {price, fields{6: "x", 5: high}, ordered, schema.DecimalOf(9, 2), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			file, asked := one(c.element, 1, plainPage(1, "", "", nil)), false
			file.metadata, file.footer = fields{12: c.statistics}, c.footer
			err := open(t, file.bytes()).Read(t.Context(), decode.Options{Columns: []decode.Pick{{Type: c.as}}, Skip: func(g decode.Group) bool {
				lower, upper := g.Bounds(0)
				if !bytes.Equal(lower, []byte(c.lower)) || !bytes.Equal(upper, []byte(c.upper)) || (lower == nil) != (upper == nil) {
					t.Errorf("got %q to %q, want %q to %q", lower, upper, c.lower, c.upper)
				}
				asked = true
				return true
			}}, func(*rows.Batch, int64) error { return nil })
			if err != nil || !asked {
				t.Errorf("asked %v, got %v", asked, err)
			}
		})
	}
}
