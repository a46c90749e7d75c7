package encode

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// pattern is a column whose values follow a rule. A nil value is NULL.
type pattern struct {
	typ   string
	value func(r *rand.Rand, row int) any
}

func fill(t testing.TB, count int, patterns ...pattern) (schema.Schema, *rows.Batch) {
	t.Helper()
	var fields []string
	for i, p := range patterns {
		fields = append(fields, fmt.Sprintf("c%d %s", i, p.typ))
	}
	columns := randomrows.MustSchema(strings.Join(fields, ","))
	batch, r := rows.NewBatch(columns), rand.New(rand.NewPCG(1, 2))
	batch.Len = count
	for i, c := range batch.Columns {
		for row := range count {
			switch value := patterns[i].value(r, row).(type) {
			case nil:
				c.AppendNull()
			case bool:
				rows.Append(c, value)
			case int32:
				rows.Append(c, value)
			case int64:
				rows.Append(c, value)
			case float64:
				rows.Append(c, value)
			case string:
				c.AppendBytes([]byte(value))
			default:
				t.Fatalf("no column takes a %T", value)
			}
		}
	}
	return columns, batch
}

func writeTo(t testing.TB, out io.Writer, columns schema.Schema, properties map[string]string, step int, batches ...*rows.Batch) datafile.File {
	t.Helper()
	limits := resource.New(0, 0, "")
	layout, err := NewLayout(columns, properties, limits)
	if err != nil {
		t.Fatal(err)
	}
	w := NewWriter(layout, out)
	for _, batch := range batches {
		for from := 0; from < batch.Len; from += step {
			to := min(from+step, batch.Len)
			if next, err := w.Write(t.Context(), batch.Columns, from, to); err != nil || next != to {
				t.Fatalf("wrote up to row %d of %d: %v", next, to, err)
			}
		}
	}
	file, err := w.Close()
	if err != nil {
		t.Fatal(err)
	}
	if limits.Hold(limits.Buffer()) || !limits.Hold(1) {
		t.Fatal("the writer did not give back exactly the memory that it held")
	}
	return file
}

func write(t testing.TB, columns schema.Schema, properties map[string]string, batches ...*rows.Batch) ([]byte, datafile.File) {
	t.Helper()
	var out bytes.Buffer
	file := writeTo(t, &out, columns, properties, 1000, batches...)
	if file.Size != int64(out.Len()) {
		t.Fatalf("the file has %d bytes, but is said to have %d", out.Len(), file.Size)
	}
	return out.Bytes(), file
}

func orders() []pattern {
	statuses := []string{"new", "paid", "shipped", "delivered", "returned"}
	return []pattern{
		{"long", func(_ *rand.Rand, row int) any { return int64(row) }},
		{"long", func(r *rand.Rand, _ int) any { return r.Int64N(1e9) }},
		{"int", func(r *rand.Rand, _ int) any { return 1 + r.Int32N(20) }},
		{"decimal(12,2)", func(r *rand.Rand, _ int) any { return r.Int64N(1e6) }},
		{"double", func(r *rand.Rand, _ int) any { return r.Float64() }},
		{"string", func(r *rand.Rand, _ int) any { return statuses[r.IntN(len(statuses))] }},
		{"string", func(r *rand.Rand, _ int) any { return fmt.Sprint("city-", r.IntN(2000)) }},
		{"string", func(r *rand.Rand, _ int) any { return fmt.Sprintf("user%d@example.com", r.IntN(1e9)) }},
		{"string", func(r *rand.Rand, _ int) any {
			if r.IntN(10) == 0 {
				return nil
			}
			return fmt.Sprintf("ref, %016x%016x", r.Uint64(), r.Uint64())
		}},
		{"boolean", func(r *rand.Rand, _ int) any { return r.IntN(10) == 0 }},
		{"date", func(r *rand.Rand, _ int) any { return 19000 + r.Int32N(1000) }},
		{"timestamptz", func(r *rand.Rand, _ int) any { return 17e14 + r.Int64N(1e14) }},
	}
}

func narrowColumns() (patterns []pattern) {
	for i := range 50 {
		patterns = append(patterns,
			pattern{"int", func(r *rand.Rand, _ int) any { return r.Int32N(2 << (i % 16)) }},
			pattern{"double", func(r *rand.Rand, _ int) any { return float64(r.IntN(10<<(i%12))) / 100 }},
			pattern{"string", func(r *rand.Rand, _ int) any { return fmt.Sprint("k", r.IntN(3+i)) }},
			pattern{"long", func(r *rand.Rand, _ int) any {
				if r.IntN(3) == 0 {
					return nil
				}
				return r.Int64N(1000)
			}},
		)
	}
	return patterns
}

func longText() []pattern {
	return []pattern{{"string", func(r *rand.Rand, _ int) any {
		var text []byte
		for range 50 + r.IntN(300) {
			word := uint64(math.Pow(5000, r.Float64())) * 0x9E3779B97F4A7C15
			for i := range 2 + word>>61 {
				text = append(text, "etaoinshrdlucmfw"[word>>(20+4*i)&15])
			}
			text = append(text, ' ')
		}
		return string(text)
	}}}
}

func BenchmarkWrite(b *testing.B) {
	for _, shape := range []struct {
		name     string
		rows     int
		patterns []pattern
	}{
		{"orders", 1_000_000, orders()}, {"narrow", 100_000, narrowColumns()}, {"text", 50_000, longText()}, {"ten rows", 10, orders()},
	} {
		b.Run(shape.name, func(b *testing.B) {
			columns, batch := fill(b, shape.rows, shape.patterns...)
			b.SetBytes(int64(batch.Size()))
			b.ReportAllocs()
			var file datafile.File
			for b.Loop() {
				file = writeTo(b, io.Discard, columns, nil, 8192, batch)
			}
			b.ReportMetric(float64(file.Size), "file-bytes")
		})
	}
}
