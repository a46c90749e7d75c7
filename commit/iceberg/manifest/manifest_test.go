package manifest

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/staging"
)

func layoutOf(t testing.TB, kind schema.Kind) *Layout {
	columns := schema.Schema{{ID: 1, Name: "n", Type: schema.Of(kind)}, {ID: 2, Name: "x", Type: schema.Of(schema.Double)}}
	first, err := metadata.NewSchema(0, columns, nil)
	testkit.Check(t, err)
	spec := &metadata.Spec{Spec: partition.Spec{Fields: []partition.Field{{ID: 1000, SourceID: 1, Name: "n", Transform: "identity"}}}}
	table, err := metadata.Empty().Apply(metadata.Create("u", "/t", first, 2, spec), 0)
	testkit.Check(t, err)
	layout, err := NewLayout(table, 0, columns)
	testkit.Check(t, err)
	return layout
}

func write(t testing.TB, layout *Layout, entries ...*Entry) []File {
	folder, count := t.TempDir(), 0
	w := &Writer{Storage: staging.New(staging.Options{}), Layout: layout, SnapshotID: 9, TargetSize: 8 << 20, NewLocation: func() string {
		count++
		return fmt.Sprintf("%s/%d.avro", folder, count)
	}}
	for _, entry := range entries {
		testkit.Check(t, w.Add(t.Context(), entry))
	}
	files, err := w.Finish(t.Context())
	testkit.Check(t, err)
	return files
}

func read(t *testing.T, file File, layout *Layout) (entries []*Entry, err error) {
	err = Read(t.Context(), staging.New(staging.Options{}), file, layout, func(entry *Entry) error {
		entries = append(entries, entry)
		return nil
	})
	return entries, err
}

func sampleEntry() *Entry {
	return &Entry{
		File: datafile.File{
			Location: "/t/f", Content: datafile.EqualityDeletes, Format: "ORC", Size: 10, Rows: 3, Partition: [][]byte{{0xfe, 0xff, 0xff, 0xff}},
			Columns: []datafile.Stats{
				{ID: 1, Size: 4, Values: 3, Nulls: 0, NaNs: -1, Lower: []byte{}, Upper: []byte("z")},
				{ID: 2, Size: -1, Values: -1, Nulls: -1, NaNs: 2},
			},
			SplitOffsets: []int64{4}, EqualityIDs: []int{1},
		},
		Status: Existing, SnapshotID: 5, Sequence: 2, FileSequence: 3, Referenced: "/t/g", keyMetadata: &[]byte{1}, sortOrderID: new(int32(7)),
	}
}

func TestAnEntrySurvivesRewritingAndItsPartitionIsWidened(t *testing.T) {
	want := sampleEntry()
	file := write(t, layoutOf(t, schema.Int), want)[0]
	entries, err := read(t, file, layoutOf(t, schema.Long))
	testkit.Check(t, err)
	want.Partition[0] = append(want.Partition[0], 0xff, 0xff, 0xff, 0xff)
	if !reflect.DeepEqual(entries[0], want) || file.MinSequence != 2 {
		t.Errorf("got %+v from %+v, want %+v", entries[0], file, want)
	}
}

func TestManifestsAreBounded(t *testing.T) {
	entries := make([]*Entry, MaxEntries+1)
	for i := range entries {
		entries[i] = NewEntry(datafile.File{Location: "/t/f", Rows: 2, Partition: [][]byte{nil}}, 9)
	}
	files := write(t, layoutOf(t, schema.Int), entries...)
	if len(files) != 2 || files[0].AddedRows != 2*MaxEntries || files[1].AddedFiles != 1 || !(*files[1].Partitions)[0].HasNull {
		t.Errorf("got %+v", files)
	}
}

func TestAManifestThatIsCutShortIsNeverReadAsFewerFiles(t *testing.T) {
	layout := layoutOf(t, schema.Int)
	file := write(t, layout, sampleEntry())[0]
	for size := file.Size - 1; size >= 0; size-- {
		testkit.Check(t, os.Truncate(file.Location, size))
		if _, err := read(t, file, layout); !errors.Is(err, fault.Unsupported) {
			t.Fatalf("at %d bytes: %v", size, err)
		}
	}
}
