package read_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

func TestMain(m *testing.M) { services.Main(m) }

// numbered parses a schema and gives its fields these ids, parents first.
func numbered(text string, ids ...int) schema.Schema {
	s := randomrows.MustSchema(text)
	s.Walk(func(_ string, field *schema.Field) { field.ID, ids = ids[0], ids[1:] })
	return s
}

// batchOf makes rows from values that stand between spaces. A struct has one field, and a list one element.
func batchOf(t *testing.T, s schema.Schema, lines ...string) *rows.Batch {
	var put func(column *rows.Column, text string)
	put = func(column *rows.Column, text string) {
		if text == "NULL" {
			column.AppendNull()
		} else if column.Type.Kind.Nested() {
			put(column.Children[0], text)
			column.CloseNested()
		} else if err := scalar.Parse(column, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	batch := rows.NewBatch(s)
	for _, line := range lines {
		for i, text := range strings.Fields(line) {
			put(batch.Columns[i], text)
		}
		batch.Len++
	}
	return batch
}

func write(t *testing.T, s schema.Schema, batch *rows.Batch, groupRows int) datafile.File {
	t.Helper()
	files := writer.NewFiles(writer.FilesConfig{
		Storage: staging.New(staging.Options{}), Prefix: filepath.Join(t.TempDir(), "rows"), Schema: s,
		Properties: map[string]string{"write.parquet.row-group-limit": fmt.Sprint(groupRows)},
	})
	defer files.Abort()
	if err := files.Write(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	done, err := files.Finish(t.Context())
	if err != nil || len(done) != 1 {
		t.Fatalf("got %d files, %v", len(done), err)
	}
	return done[0]
}

func fileOf(t *testing.T, s schema.Schema, lines ...string) datafile.File {
	return write(t, s, batchOf(t, s, lines...), 1000)
}

func positionDeletes(t *testing.T, lines ...string) *datafile.File {
	file := fileOf(t, numbered("file_path string not null, pos long not null", 2147483546, 2147483545), lines...)
	file.Content = datafile.PositionDeletes
	return &file
}

// linesOf spells each row after its position.
func linesOf(t *testing.T, live datafile.Live, options read.Options) (lines []string, err error) {
	err = read.Live(t.Context(), staging.New(staging.Options{}), live, options, func(batch *rows.Batch, positions []int64) error {
		if batch.Len == 0 || len(positions) != batch.Len || len(batch.Columns) != len(options.Schema) {
			t.Errorf("got %d rows of %d columns with %d positions", batch.Len, len(batch.Columns), len(positions))
		}
		for i, line := range randomrows.Lines(batch) {
			lines = append(lines, fmt.Sprintf("%d: %s", positions[i], line))
		}
		return nil
	})
	return lines, err
}

func expect(t *testing.T, live datafile.Live, options read.Options, want ...string) {
	t.Helper()
	got, err := linesOf(t, live, options)
	if err != nil {
		t.Fatal(err)
	}
	randomrows.EqualLines(t, got, want)
}

func TestColumnsAreFoundByID(t *testing.T) {
	file := fileOf(t, numbered("id int, hue string, memo string, size float, price decimal(9,2)", 1, 2, 3, 4, 5), "1 red m1 0.5 -3.20", "2 blue m2 NULL 8.15")
	now := numbered("price decimal(30,2), tint string, memo string, id long, size double, shop string, tags list<int>", 5, 2, 6, 1, 4, 7, 8, 9)
	live := datafile.Live{File: file, Constants: map[int][]byte{7: []byte("s1"), 2: []byte("unused")}}
	expect(t, live, read.Options{Schema: now}, `0: -3.20, "red", NULL, 1, 0.5, "s1", NULL`, `1: 8.15, "blue", NULL, 2, NULL, "s1", NULL`)
	expect(t, live, read.Options{}, "0: ", "1: ")
}

func TestNestedFieldsAreFoundByID(t *testing.T) {
	file := fileOf(t, numbered("a struct<x int>, b list<struct<x int>>, c struct<x int>", 1, 2, 3, 4, 5, 6, 7), "1 2 3", "NULL NULL NULL")
	now := numbered("a struct<x int, y long>, b list<struct<x int>>, c struct<x int>, d struct<p string, q int>", 1, 8, 2, 3, 4, 9, 6, 10, 11, 12, 13)
	expect(t, datafile.Live{File: file, Constants: map[int][]byte{12: []byte("p")}}, read.Options{Schema: now},
		`0: (NULL, 1), [(NULL)], (NULL), ("p", NULL)`, `1: NULL, NULL, NULL, ("p", NULL)`)
}

func TestAFileWithoutIDsNeedsTheNameMapping(t *testing.T) {
	live := datafile.Live{File: datafile.File{Location: filepath.Join(t.TempDir(), "imported.parquet")}}
	pyiceberg.Run(t, `pq.write_table(pa.table({"memo": ["old"], "hue": ["red"], "items": [[{"n": 5}]]}), args[0], use_compliant_nested_type=False)`, live.Location)
	options := read.Options{Schema: numbered("tint string, memo string, items list<struct<count long>>", 1, 6, 3, 4, 5)}
	if _, err := linesOf(t, live, options); !errors.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), "name mapping") {
		t.Errorf("got %v", err)
	}
	options.NameMapping = `[{"field-id": 1, "names": ["hue", "tint"]}, {"field-id": 2, "names": ["memo"]}, {"field-id": 3, "names": ["items"],
		"fields": [{"field-id": 4, "names": ["element"], "fields": [{"field-id": 5, "names": ["n", "count"]}]}]}]`
	expect(t, live, options, `0: "red", NULL, [(5)]`)
}

func TestPositionDeletesAndSkippedGroups(t *testing.T) {
	g, s := randomrows.New(1), randomrows.EveryType()
	batch := g.Batch(s, 1000)
	file := write(t, s, batch, 100)
	var deleted [2][]string
	var want []string
	for i, line := range randomrows.Lines(batch) {
		gone := i/100 == 5
		for d := range deleted {
			if i/100 != 7 && g.IntN(4) == 0 || i/100 == 5 {
				deleted[d], gone = append(deleted[d], fmt.Sprint(file.Location, " ", i)), true
			}
			deleted[d] = append(deleted[d], fmt.Sprint("another ", i))
		}
		if !gone && i/100 != 2 {
			want = append(want, fmt.Sprintf("%d: %s", i, line))
		}
	}
	live := datafile.Live{File: file, Deletes: []*datafile.File{positionDeletes(t, deleted[0]...), positionDeletes(t, deleted[1]...)}}
	skip := func(group read.Group) bool { return group.First == 200 }
	expect(t, live, read.Options{Schema: s, Skip: skip}, want...)
	expect(t, live, read.Options{Schema: s, Skip: skip, Serial: true, Deletes: new(read.DeleteCache)}, want...)
}

func TestASharedDeleteFileIsReadOnce(t *testing.T) {
	s := numbered("id int", 1)
	first, second := fileOf(t, s, "1", "2"), fileOf(t, s, "3", "4")
	deletes := []*datafile.File{positionDeletes(t, first.Location+" 0", second.Location+" 1")}
	options := read.Options{Schema: s, Deletes: new(read.DeleteCache)}
	expect(t, datafile.Live{File: first, Deletes: deletes}, options, "1: 2")
	if err := os.Remove(deletes[0].Location); err != nil {
		t.Fatal(err)
	}
	expect(t, datafile.Live{File: second, Deletes: deletes}, options, "0: 3")
}

func TestTheDeleteCacheIsBounded(t *testing.T) {
	s := numbered("id int", 1)
	file := fileOf(t, s, "1", "2")
	older := datafile.Live{File: file, Deletes: []*datafile.File{positionDeletes(t, file.Location+" 0")}}
	newer := datafile.Live{File: file, Deletes: []*datafile.File{positionDeletes(t, file.Location+" 1")}}
	options := read.Options{Schema: s, Deletes: new(read.DeleteCache), Limits: resource.New(1, 1, "")}
	expect(t, older, options, "1: 2")
	expect(t, newer, options, "0: 1")
	if err := errors.Join(os.Remove(older.Deletes[0].Location), os.Remove(newer.Deletes[0].Location)); err != nil {
		t.Fatal(err)
	}
	expect(t, newer, options, "0: 1")
	if _, err := linesOf(t, older, options); !errors.Is(err, fault.NotFound) {
		t.Errorf("got %v, want the older delete file to be read again", err)
	}
}

func TestEqualityDeletes(t *testing.T) {
	s := numbered("id long, a string, b string, at struct<size double>", 1, 2, 3, 4, 5)
	file := fileOf(t, s, "1 x y 1", "2 x y 1", "3 NULL y 1", "4 ab c 1", "5 a bc 1", "6 x y NaN", "7 x y NULL", "8 x y 1")
	deletes := func(s schema.Schema, ids []int, lines ...string) *datafile.File {
		file := fileOf(t, s, lines...)
		file.Content, file.EqualityIDs = datafile.EqualityDeletes, ids
		return &file
	}
	live := datafile.Live{File: file, Deletes: []*datafile.File{
		deletes(numbered("id int", 1), []int{1}, "2"),
		deletes(numbered("id long, a string", 1, 2), []int{1}, "8 other"),
		deletes(numbered("b string, a string", 3, 2), []int{2, 3}, "y NULL", "c ab"),
		deletes(numbered("at struct<size float>", 4, 5), []int{5}, "NaN", "NULL"),
	}}
	// From less than one key's worth of memory to enough for all.
	for memory := int64(64); memory < 64<<10; memory += memory / 2 {
		options := read.Options{Schema: s[2:3], Limits: resource.New(memory, 2, ""), Deletes: new(read.DeleteCache)}
		expect(t, live, options, `0: "y"`, `4: "bc"`)
		expect(t, live, options, `0: "y"`, `4: "bc"`)
	}
}

func TestEqualityDeletesThatDoNotFitAreNotHeld(t *testing.T) {
	const count, memory = 300_000, 16 << 20
	s := numbered("id long", 1)
	keys := rows.NewBatch(s)
	for ; keys.Len < count; keys.Len++ {
		rows.Append(keys.Columns[0], int64(2*keys.Len))
	}
	deletes := write(t, s, keys, count)
	deletes.Content, deletes.EqualityIDs = datafile.EqualityDeletes, []int{1}
	live := datafile.Live{File: fileOf(t, s, "0", "1", fmt.Sprint(count), fmt.Sprint(2*count-2)), Deletes: []*datafile.File{&deletes}}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	options, before := read.Options{Schema: s, Limits: resource.New(memory, 1, ""), Deletes: new(read.DeleteCache)}, heap()
	expect(t, live, options, "1: 1")
	if held := heap() - before; held > memory/4 {
		t.Errorf("%d bytes are still held", held)
	}
	runtime.KeepAlive(options)
}

func TestGroupsAreSkippedByBounds(t *testing.T) {
	s := numbered("name string, price decimal(9,2)", 1, 2)
	file := write(t, s, batchOf(t, s, "a -9.00", "b -4.00", "c -3.20", "d 8.15", "e 9.00", "f 9.50"), 2)
	wanted := batchOf(t, s[1:], "8.15").Columns[0]
	expect(t, datafile.Live{File: file}, read.Options{Schema: s[1:], Skip: func(group read.Group) bool {
		bounds := rows.NewColumn(wanted.Type)
		lower, upper := group.Bounds(0)
		if err := errors.Join(bounds.AppendSingle(lower), bounds.AppendSingle(upper)); err != nil {
			t.Error(err)
		}
		return rows.Compare(wanted, 0, bounds, 0) < 0 || rows.Compare(wanted, 0, bounds, 1) > 0
	}}, "2: -3.20", "3: 8.15")
}

func TestRefusals(t *testing.T) {
	s := numbered("id long", 1)
	file := fileOf(t, s, "1")
	for says, c := range map[string]struct {
		live   datafile.Live
		schema schema.Schema
		code   fault.Code
	}{
		"ORC format":         {datafile.Live{File: datafile.File{Location: file.Location, Format: "orc"}}, s, fault.Unsupported},
		"PUFFIN format":      {datafile.Live{File: file, Deletes: []*datafile.File{{Location: file.Location, Format: "PUFFIN"}}}, s, fault.Unsupported},
		"is missing":         {datafile.Live{File: datafile.File{Location: file.Location + ".gone"}}, s, fault.NotFound},
		"recorded with 2":    {datafile.Live{File: datafile.File{Location: file.Location, Rows: 2}}, s, fault.BadInput},
		"cannot be read as":  {datafile.Live{File: file}, numbered("id int", 1), fault.SchemaMismatch},
		"lacks a path or a ": {datafile.Live{File: file, Deletes: []*datafile.File{{Location: file.Location, Content: datafile.PositionDeletes}}}, s, fault.BadInput},
	} {
		_, err := linesOf(t, c.live, read.Options{Schema: c.schema})
		if !errors.Is(err, c.code) || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), file.Location) {
			t.Errorf("got %v, want %s with %q", err, c.code, says)
		}
	}
}
