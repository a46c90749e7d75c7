package manifest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/staging"
)

// Status is what the snapshot that wrote a manifest did to one of its files.
type Status int32

// The statuses.
const (
	Existing Status = 0
	Added    Status = 1
	Deleted  Status = 2
)

// Entry is a data or delete file in a manifest.
type Entry struct {
	datafile.File
	Status     Status
	SnapshotID int64
	// Sequence decides which deletes apply to which data. FileSequence is that of the commit that added the file.
	Sequence, FileSequence int64
	// Referenced is the only data file that a position delete file applies to, if its writer said so.
	Referenced string

	keyMetadata *[]byte
	sortOrderID *int32
}

// NewEntry returns the entry of a file that a commit adds.
func NewEntry(file datafile.File, snapshotID int64) *Entry {
	return &Entry{File: file, Status: Added, SnapshotID: snapshotID, Sequence: Inherit, FileSequence: Inherit}
}

// The records' fields are named by their ids in the specification; entrySchema has their usual names.
type entryRecord struct {
	Status       Status     `avro:"f0"`
	SnapshotID   *int64     `avro:"f1"`
	Sequence     *int64     `avro:"f3"`
	FileSequence *int64     `avro:"f4"`
	File         fileRecord `avro:"f2"`
}

type fileRecord struct {
	Content      int32          `avro:"f134"`
	Location     string         `avro:"f100"`
	Format       string         `avro:"f101"`
	Partition    map[string]any `avro:"f102"`
	Rows         int64          `avro:"f103"`
	Size         int64          `avro:"f104"`
	Sizes        *[]sizePair    `avro:"f108"`
	Values       *[]valuesPair  `avro:"f109"`
	Nulls        *[]nullsPair   `avro:"f110"`
	NaNs         *[]nansPair    `avro:"f137"`
	Lower        *[]lowerPair   `avro:"f125"`
	Upper        *[]upperPair   `avro:"f128"`
	KeyMetadata  *[]byte        `avro:"f131"`
	SplitOffsets *[]int64       `avro:"f132"`
	EqualityIDs  *[]int         `avro:"f135"`
	SortOrderID  *int32         `avro:"f140"`
	Referenced   *string        `avro:"f143"`
}

type (
	sizePair struct {
		ID    int   `avro:"f117"`
		Value int64 `avro:"f118"`
	}
	valuesPair struct {
		ID    int   `avro:"f119"`
		Value int64 `avro:"f120"`
	}
	nullsPair struct {
		ID    int   `avro:"f121"`
		Value int64 `avro:"f122"`
	}
	nansPair struct {
		ID    int   `avro:"f138"`
		Value int64 `avro:"f139"`
	}
	lowerPair struct {
		ID    int    `avro:"f126"`
		Value []byte `avro:"f127"`
	}
	upperPair struct {
		ID    int    `avro:"f129"`
		Value []byte `avro:"f130"`
	}
)

const parquet = "PARQUET"

// Read visits a manifest's entries, the deleted ones too, with what they inherit filled in.
func Read(ctx context.Context, storage staging.Storage, file File, layout *Layout, visit func(*Entry) error) error {
	entries := 0
	err := readContainer(ctx, storage, file.Location, func(read *entryRecord) (err error) {
		entries++
		entry := &Entry{
			File: datafile.File{
				Location: read.File.Location, Content: datafile.Content(read.File.Content), Size: read.File.Size, Rows: read.File.Rows,
				SpecID: file.SpecID, Columns: read.File.stats(),
				SplitOffsets: valueOr(read.File.SplitOffsets, nil), EqualityIDs: valueOr(read.File.EqualityIDs, nil),
			},
			Status: read.Status, SnapshotID: valueOr(read.SnapshotID, file.SnapshotID),
			Sequence: valueOr(read.Sequence, file.Sequence), FileSequence: valueOr(read.FileSequence, file.Sequence),
			Referenced: valueOr(read.File.Referenced, ""), keyMetadata: read.File.KeyMetadata, sortOrderID: read.File.SortOrderID,
		}
		if !strings.EqualFold(read.File.Format, parquet) {
			entry.Format = read.File.Format
		}
		if entry.Partition, err = layout.decode(read.File.Partition); err != nil {
			return damaged(file.Location, err)
		}
		return visit(entry)
	})
	if err == nil && entries < file.LiveFiles() {
		return damaged(file.Location, errors.New("it has fewer files than the manifest list says"))
	}
	return err
}

func valueOr[T any](pointer *T, fallback T) T {
	if pointer == nil {
		return fallback
	}
	return *pointer
}

// stats joins the maps of metrics into a list, ordered by column id.
func (r *fileRecord) stats() []datafile.Stats {
	columns := make([]datafile.Stats, 0, len(valueOr(r.Values, nil)))
	of := func(id int) *datafile.Stats {
		i, found := slices.BinarySearchFunc(columns, id, func(s datafile.Stats, id int) int { return cmp.Compare(s.ID, id) })
		if !found {
			columns = slices.Insert(columns, i, datafile.Stats{ID: id, Size: -1, Values: -1, Nulls: -1, NaNs: -1})
		}
		return &columns[i]
	}
	for _, pair := range valueOr(r.Values, nil) {
		of(pair.ID).Values = pair.Value
	}
	for _, pair := range valueOr(r.Sizes, nil) {
		of(pair.ID).Size = pair.Value
	}
	for _, pair := range valueOr(r.Nulls, nil) {
		of(pair.ID).Nulls = pair.Value
	}
	for _, pair := range valueOr(r.NaNs, nil) {
		of(pair.ID).NaNs = pair.Value
	}
	for _, pair := range valueOr(r.Lower, nil) {
		of(pair.ID).Lower = notNil(pair.Value)
	}
	for _, pair := range valueOr(r.Upper, nil) {
		of(pair.ID).Upper = notNil(pair.Value)
	}
	return columns
}

// notNil keeps the empty string apart from NULL and from no bound.
func notNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func (e *Entry) record(partition map[string]any) *entryRecord {
	out := &entryRecord{Status: e.Status, SnapshotID: &e.SnapshotID, File: fileRecord{
		Content: int32(e.Content), Location: e.Location, Format: cmp.Or(e.Format, parquet), Partition: partition, Rows: e.Rows, Size: e.Size,
		KeyMetadata: e.keyMetadata, SortOrderID: e.sortOrderID, SplitOffsets: unlessEmpty(e.SplitOffsets), EqualityIDs: unlessEmpty(e.EqualityIDs),
	}}
	if e.Sequence != Inherit {
		out.Sequence, out.FileSequence = &e.Sequence, &e.FileSequence
	}
	if e.Referenced != "" {
		out.File.Referenced = &e.Referenced
	}
	out.File.Sizes = pairs(e.Columns, func(s *datafile.Stats) (sizePair, bool) { return sizePair{s.ID, s.Size}, s.Size >= 0 })
	out.File.Values = pairs(e.Columns, func(s *datafile.Stats) (valuesPair, bool) { return valuesPair{s.ID, s.Values}, s.Values >= 0 })
	out.File.Nulls = pairs(e.Columns, func(s *datafile.Stats) (nullsPair, bool) { return nullsPair{s.ID, s.Nulls}, s.Nulls >= 0 })
	out.File.NaNs = pairs(e.Columns, func(s *datafile.Stats) (nansPair, bool) { return nansPair{s.ID, s.NaNs}, s.NaNs >= 0 })
	out.File.Lower = pairs(e.Columns, func(s *datafile.Stats) (lowerPair, bool) { return lowerPair{s.ID, s.Lower}, s.Lower != nil })
	out.File.Upper = pairs(e.Columns, func(s *datafile.Stats) (upperPair, bool) { return upperPair{s.ID, s.Upper}, s.Upper != nil })
	return out
}

// pairs gives an empty map rather than none, since PyIceberg's inspection of files fails on none.
func pairs[P any](columns []datafile.Stats, pairOf func(*datafile.Stats) (P, bool)) *[]P {
	known := make([]P, 0, len(columns))
	for i := range columns {
		if pair, isKnown := pairOf(&columns[i]); isKnown {
			known = append(known, pair)
		}
	}
	return &known
}

func unlessEmpty[T any](list []T) *[]T {
	if len(list) == 0 {
		return nil
	}
	return &list
}
