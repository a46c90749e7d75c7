package text

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// readTightly reads with the least memory, and returns the ids in the first column and the size of the largest batch.
func readTightly(t *testing.T, construct constructor, columns, content string) (ids []int64, largest int, err error) {
	format := newFormat(Options{}, source.Env{Limits: resource.New(resource.MinMemory, 3, "")}, construct, nil)
	files := fileOf(func() io.Reader { return strings.NewReader(content) })
	found, err := discover(t, format, files, source.Request{Known: randomrows.MustSchema(columns), Whole: true})
	if err != nil {
		return nil, 0, err
	}
	err = format.Read(t.Context(), files, found, func(_ int, batch *rows.Batch) error {
		if len(batch.Bad) > 0 {
			return errors.New(batch.Bad[0].Reason)
		}
		ids, largest = append(ids, rows.Values[int64](batch.Columns[0])...), max(largest, batch.Size())
		return nil
	})
	return ids, largest, err
}

func TestItemsThatAreSmallAsTextDoNotMakeLargeBatches(t *testing.T) {
	fields := make([]string, 200)
	for i := range fields {
		fields[i] = fmt.Sprintf("k%d long", i)
	}
	wide := "struct<" + strings.Join(fields, ", ") + ">"
	list := func(n int) string { return "[{}" + strings.Repeat(",{}", n-1) + "]" }
	entries := func(n int) string {
		text := []byte("{")
		for i := range n {
			text = fmt.Appendf(text, `"%d":{},`, i)
		}
		return string(text[:len(text)-1]) + "}"
	}
	for name, test := range map[string]struct {
		format                 constructor
		column, header, record string
		items                  func(int) string
	}{
		"a list":        {jsonFormat, "list<" + wide + ">", "", `{"id":%d,"a":%s}`, list},
		"a map":         {jsonFormat, "map<string, " + wide + ">", "", `{"id":%d,"a":%s}`, entries},
		"a list in CSV": {csvFormat, "list<" + wide + ">", "id,a\n", `%d,"%s"`, list},
	} {
		t.Run(name, func(t *testing.T) {
			const records = 300
			content, columns := test.header, "id long, a "+test.column
			for id := range records {
				// The first and a few more are too large to be parsed ahead of their turn.
				content += fmt.Sprintf(test.record+"\n", id, test.items(map[bool]int{false: 50, true: 800}[id%100 == 0]))
			}
			ids, largest, err := readTightly(t, test.format, columns, content)
			if err != nil || len(ids) != records || largest > 3<<20 {
				t.Fatalf("%d rows in batches of up to %d bytes: %v", len(ids), largest, err)
			}
			for i, id := range ids {
				if id != int64(i) {
					t.Fatalf("row %d has the id %d", i, id)
				}
			}
			_, _, err = readTightly(t, test.format, columns, content+fmt.Sprintf(test.record, 0, test.items(5000)))
			if !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), "--memory of 64 MiB") || !strings.Contains(err.Error(), "a, line 30") {
				t.Fatalf("a row that cannot fit gave %v", err)
			}
		})
	}
}

func TestLongRecordsLoadUpToWhatTheMemoryAllows(t *testing.T) {
	content := "id,v\n"
	for id, size := range []int{5 << 20, 10, 4 << 20, 5 << 20, 1 << 20} {
		content += fmt.Sprintf("%d,%s\n", id, strings.Repeat("x", size))
	}
	if ids, _, err := readTightly(t, csvFormat, "id long, v string", content); err != nil || fmt.Sprint(ids) != "[0 1 2 3 4]" {
		t.Fatalf("got the ids %v and %v", ids, err)
	}
	_, _, err := readTightly(t, csvFormat, "id long, v string", content+"5,"+strings.Repeat("x", 6<<20))
	if !errors.Is(err, fault.Limit) || !strings.Contains(err.Error(), "--memory of 64 MiB") {
		t.Fatalf("a record that cannot fit gave %v", err)
	}
}
