package metadata

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit/fuzzing"
)

// FuzzParse wants accepted metadata to come back from its own encoding, with the same head and columns.
func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(strings.NewReplacer(`"refs"`, `"old"`, `"int"`,
		`{"type":"map","key-id":3,"key":"fixed[2]","value-id":4,"value":{"type":"list","element-id":5,"element":"uuid"}}`).Replace(sample)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var table *Table
		var err error
		if fuzzing.Bounded(t, len(data), func() { table, err = Parse(data) }); err != nil {
			if !errors.Is(err, fault.Unsupported) {
				t.Fatalf("the error is not explained: %v", err)
			}
			return
		}
		encoded, err := table.Encode()
		again, parseErr := Parse(encoded)
		if err = errors.Join(err, parseErr); err != nil {
			t.Fatal(err)
		}
		if twice, err := again.Encode(); err != nil || !bytes.Equal(twice, encoded) || again.Refs[Main].SnapshotID != table.Refs[Main].SnapshotID {
			t.Fatalf("%s becomes %s, %v", encoded, twice, err)
		}
		columns, err := table.CurrentSchema().Columns()
		if err != nil {
			return
		}
		respelled, err := NewSchema(1, columns, table.CurrentSchema())
		if err != nil {
			t.Fatal(err)
		}
		if back, err := respelled.Columns(); err != nil || !back.Equal(columns) {
			t.Fatalf("%s becomes %s, %v", columns, back, err)
		}
	})
}
