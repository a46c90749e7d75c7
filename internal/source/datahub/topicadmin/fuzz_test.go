package topicadmin

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// FuzzFields checks that the search for DataHub's own types changes nothing else in a list of columns.
func FuzzFields(f *testing.F) {
	for _, seed := range []string{"id long not null, price decimal(12,2)", "a tinyint, b JSON, c decimal", "a smallint", "s struct<a: int, b smallint>", `"a, b json" string comment 'c, d decimal'`, "s struct<a: int, b: string>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseFields(text, func(string) {})
		if columns, plainErr := schema.Parse(text); plainErr == nil && (err != nil || !slices.EqualFunc(got, FieldsOf(columns, func(string) {}), alike)) {
			t.Fatalf("%v is read as %v, %v", columns, got, err)
		}
	})
}

// alike allows for the names of DataHub's own types that a table takes too, for its nearest ones.
func alike(own, plain hub.Field) bool {
	nearest := map[hub.FieldType]hub.FieldType{hub.TinyInt: hub.Integer, hub.SmallInt: hub.Integer, hub.JSON: hub.String}
	if nearest[own.Type] == plain.Type {
		own.Type = plain.Type
	}
	return own == plain
}

// FuzzLine holds the values of a line against encoding/json.
func FuzzLine(f *testing.F) {
	f.Add([]byte(`{"id":1,"note":"\u00e9","doc":{"a":[1]},"at":"2026-01-02 03:04:05","ok":true}`))
	f.Add([]byte(` {"ID":"2","note":null,"at":-1} `))
	f.Add([]byte(`{"id":1,"id":2}`))
	fields := hub.Schema{{Name: "id", Type: hub.BigInt}, {Name: "note", Type: hub.String}, {Name: "doc", Type: hub.JSON}, {Name: "at", Type: hub.Timestamp}, {Name: "ok", Type: hub.Boolean}}
	f.Fuzz(func(t *testing.T, line []byte) {
		parser, err := newLineParser(fields, PutOptions{Keys: []string{"id"}})
		if err != nil {
			t.Fatal(err)
		}
		record, err := parser.parse(line)
		if err != nil {
			return
		}
		var members map[string]json.RawMessage
		if err := json.Unmarshal(line, &members); err != nil || fields.CheckRecord(record) != nil && len(line) < 1<<20 {
			t.Fatalf("%v is no record of the topic: %v", record.Values, err)
		}
		var id *int64
		var note *string
		if json.Unmarshal(members["id"], &id) == nil && record.Values[0] != *id ||
			json.Unmarshal(members["note"], &note) == nil && note != nil && record.Values[1] != *note ||
			members["doc"] != nil && !strings.HasPrefix(string(members["doc"]), "n") && record.Values[2] != string(members["doc"]) {
			t.Fatalf("got %v", record.Values)
		}
	})
}
