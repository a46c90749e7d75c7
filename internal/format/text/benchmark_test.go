package text

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// table makes rows whose values are written as in JSON.
type table struct {
	name  string
	names []string
	rows  int
	row   func(random *rand.Rand, i int) []string
}

func benchmarkTables() []table {
	narrow := make([]string, 200)
	for i := range narrow {
		narrow[i] = "c" + strconv.Itoa(i)
	}
	orders := strings.Fields("order_id customer_id quantity amount score status city email note gift order_date updated_at")
	return []table{
		{"orders", orders, 200_000, func(r *rand.Rand, i int) []string {
			at := time.UnixMicro(1.7e15 + r.Int64N(1e14)).UTC()
			note := fmt.Sprintf(`"note, %016x%016x"`, r.Uint64(), r.Uint64())
			if r.IntN(10) == 0 {
				note = "null"
			}
			return []string{
				strconv.Itoa(i), strconv.Itoa(r.IntN(1e9)), strconv.Itoa(r.IntN(100)), fmt.Sprintf("%d.%02d", r.IntN(1e4), r.IntN(100)),
				strconv.FormatFloat(r.Float64(), 'f', -1, 64), pick(r, `"new"`, `"paid"`, `"shipped"`), fmt.Sprintf(`"city%d"`, r.IntN(2000)),
				fmt.Sprintf(`"u%d@example.com"`, r.IntN(1e8)), note, pick(r, "true", "false"), at.Format(`"2006-01-02"`), at.Format(`"2006-01-02 15:04:05.000000"`),
			}
		}},
		{"narrow", narrow, 10_000, func(r *rand.Rand, _ int) []string {
			values := make([]string, len(narrow))
			for i := range values {
				values[i] = strconv.Itoa(r.IntN(1000))
			}
			return values
		}},
		{"prose", []string{"id", "body"}, 10_000, func(r *rand.Rand, i int) []string {
			return []string{strconv.Itoa(i), strconv.Quote(strings.Repeat("A line of text, with \"quotes\" and a café in it.\n", r.IntN(100)))}
		}},
	}
}

// write spreads the rows over some files.
func (t table) write(asJSON bool, count int) (files []format.File, size int64) {
	random := rand.New(rand.NewPCG(1, 1))
	for file := range count {
		var text strings.Builder
		if !asJSON {
			text.WriteString(strings.Join(t.names, ",") + "\n")
		}
		for i := range t.rows / count {
			values := t.row(random, file*t.rows/count+i)
			for field, value := range values {
				if content, err := strconv.Unquote(value); asJSON {
					values[field] = `"` + t.names[field] + `":` + value
				} else if err == nil {
					values[field] = csvField([]byte(content))
				} else if value == "null" {
					values[field] = ""
				}
			}
			if line := strings.Join(values, ","); asJSON {
				text.WriteString("{" + line + "}\n")
			} else {
				text.WriteString(line + "\n")
			}
		}
		size += int64(text.Len())
		files = append(files, format.File{Open: func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(text.String())), nil
		}})
	}
	return files, size
}

func BenchmarkLoad(b *testing.B) {
	for _, t := range benchmarkTables() {
		for _, kind := range []string{"csv", "json"} {
			for _, how := range []string{"sample", "whole", "small-files"} {
				b.Run(t.name+"/"+kind+"/"+how, func(b *testing.B) {
					count, newFormat := 1, NewCSV
					if how == "small-files" {
						count = 2000
					}
					if kind == "json" {
						newFormat = NewJSON
					}
					files, size := t.write(kind == "json", count)
					b.SetBytes(size)
					b.ReportAllocs()
					for b.Loop() {
						benchmarkLoad(b, newFormat(Options{}, source.Env{Limits: resource.New(0, 0, "")}), files, how == "whole", t.rows)
					}
				})
			}
		}
	}
}

func benchmarkLoad(b *testing.B, format format.Format, files []format.File, whole bool, want int) {
	columns, err := discover(b, format, files, source.Request{Grow: true, Whole: whole})
	good := 0
	if err == nil {
		err = format.Read(b.Context(), files, columns, func(_ int, batch *rows.Batch) error {
			good += batch.Len - len(batch.Bad)
			return nil
		})
	}
	if err != nil || good != want {
		b.Fatalf("read %d rows of %d: %v", good, want, err)
	}
}
