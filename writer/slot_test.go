package writer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow15 "github.com/apache/arrow/go/v15/arrow"
	array15 "github.com/apache/arrow/go/v15/arrow/array"
	memory15 "github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

type named = map[string]any

var (
	put       = rows.Put
	deletes   = rows.Delete
	tombstone = rows.Tombstone
)

// slotRig is a slot that tolerates bad rows, and what it reported.
type slotRig struct {
	*writer.Slot
	t       *testing.T
	config  writer.SlotConfig
	notes   []string
	skipped []string
}

func newSlotRig(t *testing.T, columns string, adjust func(*writer.SlotConfig)) *slotRig {
	t.Helper()
	r := &slotRig{t: t}
	parsed, err := schema.Parse(columns)
	testkit.Check(r.t, err)
	r.config = writer.SlotConfig{
		Storage: staging.New(staging.Options{}), Slot: 3, Attempt: 2, MaxBadRows: 100,
		Spec: &commit.Spec{Operation: commit.Append, Schema: parsed.AssignIDs(0), Folder: t.TempDir()},
		Note: func(text string) { r.notes = append(r.notes, text) },
		OnBadRow: func(reject writer.Reject) {
			r.skipped = append(r.skipped, strings.TrimPrefix(reject.Location, "slot 3, row ")+":"+reject.Column)
		},
	}
	if adjust != nil {
		adjust(&r.config)
	}
	r.Slot = writer.NewSlot(t.Context(), r.config)
	t.Cleanup(r.Abort)
	return r
}

func upsertOnFirst(c *writer.SlotConfig) { c.Spec.Operation, c.Spec.Keys = commit.Upsert, []int{1} }

func (r *slotRig) rows(how rows.Mark, all ...named) {
	r.t.Helper()
	for _, row := range all {
		testkit.Check(r.t, r.WriteRow(r.t.Context(), row, how))
	}
}

// expect finishes the slot, and compares the rows of its files and the rows that it skipped.
func (r *slotRig) expect(skipped string, want ...string) writer.Staged {
	r.t.Helper()
	staged, err := r.Finish(r.t.Context())
	testkit.Check(r.t, err)
	var got []string
	for _, file := range staged.Files {
		options := read.Options{Schema: datafile.KeyedSchema(r.config.Spec.Schema)}
		if len(r.config.Spec.Kept) == 0 {
			options.Schema = options.Schema[:len(options.Schema)-1]
		}
		if len(r.config.Spec.Keys) == 0 {
			options.Schema = options.Schema[:len(r.config.Spec.Schema)]
		}
		testkit.Check(r.t, read.Live(r.t.Context(), r.config.Storage, datafile.Live{File: file}, options, func(batch *rows.Batch, _ []int64) error {
			for row := range batch.Len {
				var values []string
				for _, column := range batch.Columns {
					values = append(values, string(scalar.AppendJSON(nil, column, row)))
				}
				got = append(got, strings.Join(values, " "))
			}
			return nil
		}))
	}
	if !slices.Equal(got, want) || strings.Join(r.skipped, " ") != skipped {
		r.t.Errorf("staged %q and skipped %q, want %q and %q", got, r.skipped, want, skipped)
	}
	if staged.Rows != int64(len(got)) || staged.Rejected != int64(len(r.skipped)) {
		r.t.Errorf("counted %d rows and %d rejects", staged.Rows, staged.Rejected)
	}
	return staged
}

func TestSlotKeepsOrderAcrossKindsOfInput(t *testing.T) {
	r := newSlotRig(t, "id long not null, note string", nil)
	ctx, columns := t.Context(), r.config.Spec.Schema
	r.rows(put, named{"id": 1, "note": "a"})
	fields := []arrow15.Field{{Name: "id", Type: arrow15.PrimitiveTypes.Int64}, {Name: "note", Type: arrow15.BinaryTypes.String}}
	old, _, err := array15.RecordFromJSON(memory15.DefaultAllocator, arrow15.NewSchema(fields, nil), strings.NewReader(`[{"id":2,"note":"b"}]`))
	testkit.Check(r.t, err)
	testkit.Check(r.t, r.WriteRecord(ctx, old, put))
	old.Release()
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, convert.SchemaToArrow(columns), strings.NewReader(`[{"id":3,"note":"c"}]`))
	testkit.Check(r.t, err)
	testkit.Check(r.t, r.WriteBatch(ctx, record, put))
	want, structs := []string{`1 "a"`, `2 "b"`, `3 "c"`}, make([]struct{ ID int }, 9000)
	for i := range structs {
		structs[i].ID, want = i, append(want, fmt.Sprint(i, " null"))
	}
	testkit.Check(r.t, writer.WriteStructs(ctx, r.Slot, structs, put))
	r.rows(put, named{"id": 4})

	staged := r.expect("", append(want, "4 null")...)
	if len(staged.Files) != 1 || !strings.HasPrefix(staged.Files[0].Location, r.config.Spec.Folder+"/slot-3-2-") || staged.Rejects != "" {
		t.Errorf("staged %+v", staged)
	}
	if !slices.Equal(r.notes, []string{`the input lacks column "note", which gets NULL`}) {
		t.Errorf("notes: %q", r.notes)
	}
	r.Abort()
	r.expect("", append(want, "4 null")...)
	testkit.WantError(t, r.WriteRow(ctx, named{"id": 5}, put), fault.SlotFinished)
}

func TestSlotChecksRequiredAtEveryDepth(t *testing.T) {
	r := newSlotRig(t, "id long not null, s struct<l list<struct<n int not null> not null>>", nil)
	list := func(elements ...any) named { return named{"l": elements} }
	r.rows(put,
		named{"id": 1, "s": nil}, named{"id": nil}, named{"s": nil}, named{"id": 4, "s": list(nil, nil)},
		named{"id": 5, "s": list(named{"n": 1}, named{})}, named{"id": 6, "s": list(named{"n": 1})}, named{"id": nil, "s": list(named{})})
	r.rows(deletes, named{"id": 8})
	r.expect("2:id 3:id 4:s.l.element 5:s.l.element.n 7:id 8:", "1 null", `6 {"l":[{"n":1}]}`)
}

type lineOrigin struct{}

func (lineOrigin) Place(row int) string { return fmt.Sprint("a.csv, line ", row+2) }
func (lineOrigin) Text(row int) []byte  { return []byte([]string{"", "\xff", "<x>", ""}[row]) }

func batchWithBadRows(columns schema.Schema) *rows.Batch {
	batch := rows.NewBatch(columns)
	rows.Append(batch.Columns[0], int64(1))
	batch.Columns[0].AppendNull()
	batch.Len, batch.Origin = 2, lineOrigin{}
	batch.Reject("id", "not a number", "")
	return batch
}

func TestSlotRefusesTheEarliestRowPastTheLimit(t *testing.T) {
	for limit, place := range []string{"a.csv, line 3", "a.csv, line 4"} {
		var shared atomic.Int64
		shared.Store(5)
		r := newSlotRig(t, "id long not null", func(c *writer.SlotConfig) { c.MaxBadRows, c.BadRows = 5+int64(limit), &shared })
		err := r.Write(t.Context(), batchWithBadRows(r.config.Spec.Schema))
		testkit.WantError(t, err, fault.BadRow, place, `"id"`, "--max-bad-rows")
		if _, again := r.Finish(t.Context()); !errors.Is(again, err) || shared.Load() != 5 {
			t.Errorf("Finish gave %v, and the shared count is %d", again, shared.Load())
		}
		if left, _ := os.ReadDir(r.config.Spec.Folder); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func TestSlotStagesItsRejects(t *testing.T) {
	r := newSlotRig(t, "id long not null", nil)
	ctx, cancel := context.WithCancel(t.Context())
	testkit.Check(r.t, r.Write(ctx, batchWithBadRows(r.config.Spec.Schema)))
	cancel()
	r.rows(put, named{"id": "x"})
	bare := batchWithBadRows(r.config.Spec.Schema)
	bare.Origin = nil
	testkit.Check(r.t, r.Write(t.Context(), bare))
	content, err := os.ReadFile(r.expect("a.csv, line 3:id a.csv, line 4:id 4:id 6:id 7:id", "1", "1").Rejects)
	testkit.Check(r.t, err)
	var texts []string
	for line := range strings.Lines(string(content)) {
		var reject writer.Reject
		testkit.Check(r.t, json.Unmarshal([]byte(line), &reject))
		texts = append(texts, reject.Text+string(reject.Bytes))
	}
	if want := []string{"\ufffd\xff", "<x>", `{"id":"x"}`, `{"id":null}`, `{"id":null}`}; !slices.Equal(texts, want) {
		t.Errorf("got %q", texts)
	}
}

func TestSlotRefusesInputThatLacksColumns(t *testing.T) {
	const columns = "id long, seq long, v string not null"
	onlySeq := func(adjust func(*writer.SlotConfig)) error {
		return writer.WriteStructs(t.Context(), newSlotRig(t, columns, adjust).Slot, []struct{ Seq int }{{1}}, put)
	}
	testkit.WantError(t, onlySeq(nil), fault.SchemaMismatch, `"v"`, "required")
	testkit.WantError(t, onlySeq(upsertOnFirst), fault.SchemaMismatch, `"id"`, "record key")
	testkit.WantError(t, newSlotRig(t, columns, upsertOnFirst).WriteRow(t.Context(), named{"id": 1}, put), fault.SchemaMismatch, `"seq", "v"`, "--update-columns")
}

func TestSlotStagesKeyedRows(t *testing.T) {
	r := newSlotRig(t, "id long, seq double, v struct<n int not null> not null, gone boolean not null", func(c *writer.SlotConfig) {
		upsertOnFirst(c)
		c.Spec.OrderBy, c.Spec.SoftDelete = 2, 4
	})
	v := named{"n": 1}
	r.rows(put, named{"id": 1, "seq": 1, "v": v}, named{"id": nil, "seq": 1, "v": v}, named{"id": 3, "seq": math.NaN(), "v": v}, named{"id": 4, "seq": 1, "v": nil})
	r.rows(deletes, named{"id": 5, "seq": 2}, named{"id": 6, "seq": nil}, named{"id": 7, "seq": 2, "v": named{}})
	r.rows(tombstone, named{"id": 8})
	batch := &rows.Batch{Len: 2, Columns: make([]*rows.Column, 4), Marks: []rows.Mark{rows.Delete, rows.Tombstone}, Sequence: []int64{70, 71}}
	batch.Columns[0], batch.Columns[1] = rows.NewColumn(schema.Of(schema.Long)), rows.Nulls(schema.Of(schema.Double), 2)
	copy(rows.Extend[int64](batch.Columns[0], 2), []int64{9, 10})
	testkit.Check(r.t, r.Write(t.Context(), batch))
	r.expect("2:id 3:seq 4:v 6:seq 9:seq",
		`1 1.0 {"n":1} null 0 0 3 0`, "5 2.0 null null 1 0 3 1", "7 2.0 null null 1 0 3 2", "8 null null null 2 0 3 3", "10 null null null 2 71 3 4")
}

func TestSlotNeedsOnlyTheColumnsToUpdate(t *testing.T) {
	r := newSlotRig(t, "id long, a int not null, b int not null", func(c *writer.SlotConfig) {
		upsertOnFirst(c)
		c.Spec.UpdateColumns = []int{2}
	})
	r.rows(put, named{"id": 1, "a": 1}, named{"id": 2, "a": 2, "b": nil}, named{"id": 3, "a": nil})
	r.expect("3:a", "1 1 null 0 0 3 0", "2 2 null 0 0 3 1")
	if len(r.notes) > 0 {
		t.Errorf("notes: %q", r.notes)
	}
}

func TestSlotKeepsRowsInsideThePartition(t *testing.T) {
	r := newSlotRig(t, "id long, d date, region string not null", func(c *writer.SlotConfig) {
		upsertOnFirst(c)
		var err error
		if c.Spec.Filter, err = partition.ParseFilter([]string{"year(d)=2026", "region=eu"}, c.Spec.Schema); err != nil {
			t.Fatal(err)
		}
	})
	r.rows(put, named{"id": 1, "d": "2026-01-01"}, named{"id": 2, "d": "2025-01-01"}, named{"id": 3, "d": "2026-01-01", "region": "us"}, named{"id": 4, "d": nil})
	r.rows(deletes, named{"id": 5}, named{"id": 6, "region": "us"})
	r.expect("2:d 3:region 4:d 6:region", `1 "2026-01-01" "eu" 0 0 3 0`, `5 null "eu" 1 0 3 1`)
}

func TestSlotSeparatesRowsThatLackDefaults(t *testing.T) {
	r := newSlotRig(t, "id long not null, v int", func(c *writer.SlotConfig) { c.Spec.Schema[0].HasDefault = true })
	r.rows(put, named{"v": 1}, named{"id": 2, "v": 2}, named{"v": 3}, named{"id": nil, "v": 4})
	files := r.expect("4:id", "null 1", "null 3", "2 2").Files
	if len(files) != 2 || !slices.Equal(files[0].Absent, []int{1}) || files[1].Absent != nil {
		t.Errorf("files: %+v", files)
	}
}

func BenchmarkSlotGoRows(b *testing.B) {
	columns, _ := schema.Parse("id long not null, amount decimal(12,2), score double, city string, gift boolean")
	type order struct {
		ID           int64
		Amount, City string
		Score        float64
		Gift         *bool
	}
	structs := slices.Repeat([]order{{1, "12.50", "Oslo", 0.5, new(true)}}, 1000)
	row := named{"id": 1, "amount": "12.50", "score": 0.5, "city": "Oslo", "gift": true}
	for name, write := range map[string]func(*writer.Slot) error{
		"1000 structs": func(slot *writer.Slot) error { return writer.WriteStructs(b.Context(), slot, structs, put) },
		"one map":      func(slot *writer.Slot) error { return slot.WriteRow(b.Context(), row, put) },
	} {
		b.Run(name, func(b *testing.B) {
			spec := &commit.Spec{Operation: commit.Append, Schema: columns.AssignIDs(0), Folder: b.TempDir()}
			slot := writer.NewSlot(b.Context(), writer.SlotConfig{Storage: staging.New(staging.Options{}), Spec: spec})
			defer slot.Abort()
			for b.Loop() {
				if err := write(slot); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
