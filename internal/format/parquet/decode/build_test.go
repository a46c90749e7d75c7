package decode_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/format/parquet/decode"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

// This file builds by hand the files that no writer at hand will make. The numbers are those of parquet.thrift.

const (
	boolean, int32s, int64s, int96s, byteArrays, fixedArrays = 0, 1, 2, 3, 6, 7
	required, optional, repeated                             = 0, 1, 2
	asString, asMap, asMapEntry, asList, asDecimal           = 0, 1, 2, 3, 5
)

// fields is a Thrift struct.
type fields map[int]any

func (f fields) with(more fields) fields {
	merged := maps.Clone(f)
	maps.Copy(merged, more)
	return merged
}

func (f fields) encode(out []byte) []byte {
	for _, id := range slices.Sorted(maps.Keys(f)) {
		head := func(kind byte) []byte { return binary.AppendVarint(append(out, kind), int64(id)) }
		switch value := f[id].(type) {
		case bool:
			out = head(map[bool]byte{true: 1, false: 2}[value])
		case int:
			out = binary.AppendVarint(head(6), int64(value))
		case string:
			out = append(binary.AppendUvarint(head(8), uint64(len(value))), value...)
		case fields:
			out = value.encode(head(12))
		case []fields:
			out = binary.AppendUvarint(append(head(9), 0xFC), uint64(len(value)))
			for _, element := range value {
				out = element.encode(out)
			}
		}
	}
	return append(out, 0)
}

func leaf(name string, repetition, physical int) fields {
	return fields{1: physical, 3: repetition, 4: name}
}

func group(name string, repetition, children int) fields {
	return fields{3: repetition, 4: name, 5: children}
}

type page struct {
	header fields
	body   []byte
}

// plainPage is a version 1 page. Levels are digits, and empty where the column has none.
func plainPage(entries int, rep, def string, values []byte) page {
	var body []byte
	for _, levels := range []string{rep, def} {
		if levels != "" {
			body = binary.LittleEndian.AppendUint32(body, uint32(2*len(levels)))
		}
		for _, level := range []byte(levels) {
			body = append(body, 2, level-'0')
		}
	}
	body = append(body, values...)
	return page{fields{1: 0, 2: len(body), 5: fields{1: entries, 2: 0, 3: 3, 4: 3}}, body}
}

func littleEndian[T int32 | int64](values ...T) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

func prefixed(values ...string) []byte {
	var data []byte
	for _, value := range values {
		data = append(binary.LittleEndian.AppendUint32(data, uint32(len(value))), value...)
	}
	return data
}

// handmade is a file of one column and one row group.
type handmade struct {
	schema []fields
	rows   int
	// chunks has the pages of each leaf.
	chunks [][]page
	// These override what is worked out for each chunk's metadata, and for the footer.
	metadata, footer fields
}

func (h handmade) bytes() []byte {
	file := []byte("PAR1")
	var chunks []fields
	leaves := slices.DeleteFunc(slices.Clone(h.schema), func(f fields) bool { return f[1] == nil })
	for i, pages := range h.chunks {
		start, entries := len(file), 0
		for _, p := range pages {
			file = append(fields{3: len(p.body)}.with(p.header).encode(file), p.body...)
			for _, version := range []int{5, 8} {
				if header, found := p.header[version].(fields); found {
					entries += header[1].(int)
				}
			}
		}
		metadata := fields{1: leaves[i][1], 4: 0, 5: entries, 6: len(file) - start, 7: len(file) - start, 9: start}
		chunks = append(chunks, fields{3: metadata.with(h.metadata)})
	}
	elements := append([]fields{{4: "root", 5: 1}}, h.schema...)
	footer := fields{2: elements, 4: []fields{{1: chunks, 3: h.rows}}}.with(h.footer).encode(nil)
	return append(binary.LittleEndian.AppendUint32(append(file, footer...), uint32(len(footer))), "PAR1"...)
}

func open(t testing.TB, data []byte) *decode.File {
	t.Helper()
	file, err := new(decode.Opener).Open("test.parquet", bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// readAll returns every column, with the bad rows numbered in the file.
func readAll(t testing.TB, data []byte, options decode.Options) (*rows.Batch, error) {
	t.Helper()
	file, err := new(decode.Opener).Open("test.parquet", bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	all := rows.NewBatch(file.Schema())
	var bad []rows.BadRow
	options.Columns = file.All()
	err = file.Read(t.Context(), options, func(batch *rows.Batch, first int64) error {
		if first != int64(all.Len) || batch.Len == 0 {
			t.Errorf("after %d rows came %d, from position %d", all.Len, batch.Len, first)
		}
		for _, row := range batch.Bad {
			row.Row += all.Len
			bad = append(bad, row)
		}
		batch.Bad = nil
		randomrows.AppendBatch(all, batch)
		return nil
	})
	all.Bad = bad
	return all, err
}

func mustRead(t testing.TB, data []byte, options decode.Options) *rows.Batch {
	t.Helper()
	all, err := readAll(t, data, options)
	if err != nil {
		t.Fatal(err)
	}
	return all
}
