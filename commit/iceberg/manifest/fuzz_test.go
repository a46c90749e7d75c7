package manifest

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"testing"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/avro/container"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/fuzzing"
	"github.com/lakeload/lakeload/staging"
)

// seed returns the encoding of one record.
func seed(f *testing.F, schemaText string, record any) []byte {
	out, err := newContainer(schemaText, nil)
	testkit.Check(f, err)
	testkit.Check(f, out.add(record))
	return out.block
}

// oneFile is a storage in which every location is the same file. A disk would slow fuzzing a hundredfold.
type oneFile struct {
	staging.Storage
	bytes.Buffer
}

type opened struct{ *bytes.Reader }

func (f *oneFile) Create(context.Context, string) (staging.Upload, error) { return f, nil }
func (f *oneFile) Commit() error                                          { return nil }
func (f *oneFile) Abort()                                                 {}
func (f *oneFile) Open(context.Context, string) (staging.Object, error) {
	return opened{bytes.NewReader(f.Bytes())}, nil
}
func (opened) Close() error { return nil }

func fileOf(data []byte) *oneFile { return &oneFile{Buffer: *bytes.NewBuffer(data)} }

// frame makes a file of one record without compression, so that a changed byte reaches the record's decoder.
func frame(t *testing.T, schemaText string, record []byte) *oneFile {
	head := header{Magic: [4]byte([]byte(container.Magic)), Meta: map[string][]byte{"avro.schema": []byte(schemaText)}}
	file, err := headerSchema().AppendEncode(nil, &head)
	testkit.Check(t, err)
	file = append(binary.AppendVarint(binary.AppendVarint(file, 1), int64(len(record))), record...)
	return fileOf(append(file, head.Sync[:]...))
}

// accepts reports whether a file is read, which must take bounded memory and give no error but that of damage.
func (f *oneFile) accepts(t *testing.T, read func() error) bool {
	var err error
	if fuzzing.Bounded(t, f.Len(), func() { err = read() }); err != nil && !errors.Is(err, fault.Unsupported) {
		t.Fatalf("the error is not explained: %v", err)
	}
	return err == nil
}

// lastEntry is nil if the manifest is refused or empty.
func (f *oneFile) lastEntry(t *testing.T, layout *Layout) (last *Entry) {
	visit := func(entry *Entry) error {
		last = entry
		return nil
	}
	if !f.accepts(t, func() error { return Read(t.Context(), f, File{}, layout, visit) }) {
		return nil
	}
	return last
}

// FuzzEntry wants an accepted entry to survive being rewritten.
func FuzzEntry(f *testing.F) {
	layout := layoutOf(f, schema.Int)
	for _, value := range []any{int32(-2), nil} {
		f.Add(seed(f, layout.schemaText, sampleEntry().record(map[string]any{layout.names[0]: value})))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		first := frame(t, layout.schemaText, record).lastEntry(t, layout)
		if first == nil {
			return
		}
		rewritten := &oneFile{}
		w := &Writer{Storage: rewritten, Layout: layout, NewLocation: func() string { return "" }}
		testkit.Check(t, w.Add(t.Context(), first))
		second := rewritten.lastEntry(t, layout)
		first.Columns = layout.metrics.Restrict(first.Columns)
		// Rewriting drops unknown counts, empty lists and inherited numbers, none of which says anything.
		if first.Sequence == Inherit {
			first.Sequence, first.FileSequence = 0, 0
		}
		for _, entry := range []*Entry{first, second} {
			known := []datafile.Stats{}
			for _, s := range entry.Columns {
				s.Size, s.Values, s.Nulls, s.NaNs = max(s.Size, -1), max(s.Values, -1), max(s.Nulls, -1), max(s.NaNs, -1)
				if max(s.Size, s.Values, s.Nulls, s.NaNs) >= 0 || s.Lower != nil || s.Upper != nil {
					known = append(known, s)
				}
			}
			entry.Columns = known
			entry.SplitOffsets, entry.EqualityIDs = valueOr(unlessEmpty(entry.SplitOffsets), nil), valueOr(unlessEmpty(entry.EqualityIDs), nil)
		}
		if !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v becomes %+v", first, second)
		}
	})
}

// FuzzSchema reads a record under any schema, both as a manifest and as a manifest list.
func FuzzSchema(f *testing.F) {
	layout := layoutOf(f, schema.Int)
	f.Add(layout.schemaText, seed(f, layout.schemaText, sampleEntry().record(map[string]any{layout.names[0]: nil})))
	listText, err := json.Marshal(listSchema())
	testkit.Check(f, err)
	listed := File{Location: "/t/m", AddedFiles: 1, Partitions: &[]Summary{{HasNaN: new(true), Lower: &[]byte{1}}}}
	f.Add(string(listText), seed(f, string(listText), &listed))
	for _, typ := range []string{
		`{"type":"array","items":"null"}`, `{"type":"fixed","name":"x","size":2000000000}`, `["null","r"]`,
		`{"type":"array","items":{"type":"record","name":"e","fields":[]}}`, `{"type":"map","values":"null"}`,
	} {
		for _, id := range []string{"507", "102", "9"} {
			f.Add(`{"type":"record","name":"r","fields":[{"name":"a","field-id":`+id+`,"type":`+typ+`}]}`, append(binary.AppendVarint(nil, 1<<26), 0))
		}
	}
	f.Fuzz(func(t *testing.T, schemaText string, record []byte) {
		file := frame(t, schemaText, record)
		file.lastEntry(t, layout)
		file.accepts(t, func() error {
			_, err := ReadList(t.Context(), file, &metadata.Snapshot{ManifestList: "list"})
			return err
		})
	})
}

// FuzzContainer reads a whole file, with its header, framing and compression.
func FuzzContainer(f *testing.F) {
	layout := layoutOf(f, schema.Int)
	whole, err := os.ReadFile(write(f, layout, sampleEntry(), sampleEntry())[0].Location)
	testkit.Check(f, err)
	f.Add(whole)
	f.Fuzz(func(t *testing.T, data []byte) { fileOf(data).lastEntry(t, layout) })
}
