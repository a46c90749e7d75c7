package metadata

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

const sample = `{"format-version":2,"table-uuid":"u","location":"/t","last-sequence-number":2,"last-updated-ms":20,"last-column-id":2,
"current-schema-id":0,"schemas":[{"type":"struct","schema-id":0,"identifier-field-ids":[1],"fields":[
	{"id":1,"name":"id","required":true,"type":"int","future":9007199254740993},{"id":2,"name":"d","required":false,"type":"decimal(9, 2)"}]}],
"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[{"field-id":1000,"source-id":1,"name":"b","transform":"bucket[4]","future":1}]}],
"last-partition-id":1000,"default-sort-order-id":1,"sort-orders":[{"order-id":1,"fields":[{"source-id":1}]}],"properties":{"a":"b"},
"current-snapshot-id":9007199254740993,"refs":{"main":{"snapshot-id":9007199254740993,"type":"branch","min-snapshots-to-keep":3}},
"snapshots":[{"snapshot-id":1,"timestamp-ms":10,"manifests":["old"]},
	{"snapshot-id":9007199254740993,"parent-snapshot-id":1,"sequence-number":2,"timestamp-ms":20,"manifest-list":"l","summary":{"operation":"append"},"future":[1]}],
"snapshot-log":[{"snapshot-id":1,"timestamp-ms":10},{"snapshot-id":9007199254740993,"timestamp-ms":20}],"metadata-log":[],
"statistics":[{"snapshot-id":1,"statistics-path":"s","blob-metadata":[]}],"partition-statistics":[],"future":{"x":1}}`

func exactly(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func parseSample(t *testing.T) *Table {
	t.Helper()
	table, err := Parse([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestWhatIsNotUnderstoodIsKept(t *testing.T) {
	table := parseSample(t)
	next, err := table.Apply(RemoveSnapshots([]int64{1}), 30)
	if err != nil || len(next.Snapshots) != 1 || len(next.SnapshotLog) != 1 || len(next.Statistics) != 0 {
		t.Errorf("after an expiry: %+v, %v", next, err)
	}
	encoded, err := table.Encode()
	if err != nil || !reflect.DeepEqual(exactly(t, encoded), exactly(t, []byte(sample))) {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestANewSchemaKeepsWhatTheOldOneSaid(t *testing.T) {
	old := parseSample(t).CurrentSchema()
	columns, _ := old.Columns()
	columns[0].Type = schema.Of(schema.Long)
	evolved, err := NewSchema(1, columns, old)
	want := strings.NewReplacer(`"int"`, `"long"`, `"schema-id":0`, `"schema-id":1`).Replace(string(old.raw))
	if err != nil || !reflect.DeepEqual(exactly(t, evolved.raw), exactly(t, []byte(want))) {
		t.Errorf("got %s, %v", evolved.raw, err)
	}
}

func TestMetadataThatCannotBeUsedIsRefused(t *testing.T) {
	for _, test := range [][3]string{
		{`"format-version":2`, `"format-version":3`, "format v3"},
		{`"current-schema-id":0`, `"current-schema-id":5`, "schema, 5, is missing"},
		{`"main":{"snapshot-id":9`, `"main":{"snapshot-id":8`, "snapshot, 8007199254740993, is missing"},
		{`"current-snapshot-id":9007199254740993,"refs"`, `"current-snapshot-id":"9007199254740993","old"`, "current-snapshot-id"},
		{`"type":"struct"`, `"type":"list","element":"int"`, "not a struct"},
		{`"snapshots":[`, `"snapshots":[null,`, "holds null"},
		{`"future":{"x":1}}`, ``, "damaged"},
		{`"type":"int"`, `"type":"timestamp_ns"`, `id: "timestamp_ns" is not a type`},
	} {
		table, err := Parse([]byte(strings.Replace(sample, test[0], test[1], 1)))
		if err == nil {
			_, err = table.CurrentSchema().Columns()
		}
		if !errors.Is(err, fault.Unsupported) || !strings.Contains(err.Error(), test[2]) {
			t.Errorf("with %s: got %v, want %q", test[1], err, test[2])
		}
	}
}

func TestASequenceNumberCannotBeUsedTwice(t *testing.T) {
	if _, err := parseSample(t).Apply([]Update{AddSnapshot(&Snapshot{ID: 7, Sequence: 2})}, 30); err == nil {
		t.Error("the snapshot was added")
	}
}

func TestANewColumnTakesItsNameInTheMapping(t *testing.T) {
	columns := schema.Schema{{ID: 1, Name: "id"}, {ID: 3, Name: "memo", Type: schema.StructOf(schema.Field{ID: 4, Name: "x"})}}
	got, err := ExtendNameMapping(`[{"field-id":1,"names":["key","id"]},{"field-id":2,"names":["memo"]}]`, columns)
	const want = `[{"field-id":1,"names":["key","id"]},{"field-id":2,"names":[]},{"field-id":3,"names":["memo"],"fields":[{"field-id":4,"names":["x"]}]}]`
	if err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}
