package drift

import (
	"encoding/json"
	"fmt"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

// reading is a table as PyIceberg or psql shows it. That of a missing table is zero.
type reading struct {
	Columns columns
	Rows    []map[string]any
	// Version changes with each commit to an Iceberg table.
	Version string
}

// column is a column, a struct's field or a list's element.
type column struct {
	Name string
	// Type is Iceberg's name for it, without a decimal's digits, or "document" for JSON. Declared is the target's own name.
	Type, Declared string
	Fields         columns
	// Number is PostgreSQL's, which a rename keeps.
	Number int
	// mixed is the model's, for a string that holds objects or lists beside other values.
	mixed bool
}

type columns []column

func (cs columns) find(name string) (column, bool) {
	return cs.first(func(c column) bool { return c.Name == name })
}

func (cs columns) first(matches func(column) bool) (column, bool) {
	if i := slices.IndexFunc(cs, matches); i >= 0 {
		return cs[i], true
	}
	return column{}, false
}

func (c column) String() string {
	if c.Fields != nil {
		return fmt.Sprintf("%s %s%v", c.Name, c.Type, c.Fields)
	}
	return c.Name + " " + c.Type
}

func (s *site) read(table string) (reading, *failure) {
	if s.target == postgres {
		return s.readPostgres(table)
	}
	const code = `
import os
from pyiceberg.catalog import load_catalog
from pyiceberg.types import IcebergType, ListType, StructType

def describe(name: str, kind: IcebergType) -> dict:
    if isinstance(kind, StructType):
        return {"name": name, "type": "struct", "fields": [describe(f.name, f.field_type) for f in kind.fields]}
    if isinstance(kind, ListType):
        return {"name": name, "type": "list", "fields": [describe("element", kind.element_type)]}
    return {"name": name, "type": str(kind).partition("(")[0], "declared": str(kind)}

def read() -> dict:
    if not os.path.exists(args[0]):
        return {}
    with load_catalog("default", type="sql", uri="sqlite:///" + args[0]) as catalog:
        if not catalog.table_exists(args[1]):
            return {}
        table = catalog.load_table(args[1])
        columns = describe("", table.schema().as_struct())["fields"]
        return {"columns": columns, "rows": table.scan().to_arrow().to_pylist(), "version": table.metadata_location}

try:
    print(json.dumps(read(), default=str).replace(": NaN", ': "NaN"'))
except Exception as error:
    print(repr(error))`
	return decode(pyiceberg.Run(s.t, code, filepath.Join(s.folder, "lake", "catalog.db"), s.name+"."+table))
}

var postgresTypes = map[string]string{
	"smallint": "int", "integer": "int", "bigint": "long", "real": "float", "double precision": "double", "numeric": "decimal",
	"text": "string", "character varying": "string", "json": "document", "jsonb": "document",
	"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
}

func (s *site) readPostgres(table string) (reading, *failure) {
	output, err := s.psql(fmt.Sprintf(`select json_build_object('rows', (select json_agg(whole_row) from %s.%s whole_row), 'columns', (
		select json_agg(json_build_object('name', attname, 'number', attnum, 'type', format_type(atttypid, null),
			'declared', format_type(atttypid, atttypmod)) order by attnum)
		from pg_attribute where attrelid = '%[1]s.%[2]s'::regclass and attnum > 0 and not attisdropped))`, s.name, table))
	if err != nil && strings.Contains(output, "does not exist") {
		return reading{}, nil
	}
	r, failed := decode(output)
	for i := range r.Columns {
		c := &r.Columns[i]
		name, isArray := strings.CutSuffix(c.Type, "[]")
		if c.Type = name; postgresTypes[name] != "" {
			c.Type = postgresTypes[name]
		}
		if isArray {
			c.Type, c.Fields = "list", columns{{Name: "element", Type: c.Type}}
		}
	}
	return r, failed
}

func decode(text string) (r reading, _ *failure) {
	if err := parseJSON(text, &r); err != nil {
		return r, failf("the reader failed: %.1000s", text)
	}
	slices.SortFunc(r.Rows, func(a, b map[string]any) int { return strings.Compare(r.key(a), r.key(b)) })
	return r, nil
}

func parseJSON(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// key tells a row from the others. Every story has the column "id" for that.
func (r reading) key(row map[string]any) string {
	if id, _ := r.Columns.find("id"); id.Type != "string" {
		return exactNumber(fmt.Sprint(row["id"]))
	}
	return fmt.Sprint(row["id"])
}

func (r reading) row(key string) map[string]any {
	if i := slices.IndexFunc(r.Rows, func(row map[string]any) bool { return r.key(row) == key }); i >= 0 {
		return r.Rows[i]
	}
	return nil
}

// exactNumber gives all spellings of a number one form, and leaves other text alone. Readers print a double by its
// shortest digits, so it has the form of the input's number only if no digit was lost.
func exactNumber(text string) string {
	number, ok := new(big.Rat).SetString(strings.Replace(text, ",", ".", 1))
	if !ok {
		return text
	}
	scale, _ := number.FloatPrec()
	return number.FloatString(scale)
}

// exactTime does the same for times. One without an offset is read in the zone.
func exactTime(text string, zone *time.Location) string {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, dayFirst} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return t.UTC().Format(time.RFC3339Nano)
		}
	}
	return text
}

// canonical spells a cell so that equal values are equal, whichever reader gave them.
func (c column) canonical(cell any) string {
	switch cell := cell.(type) {
	case nil:
		// PyIceberg reads a NULL list of structs as an empty one.
		if c.Type == "list" && c.Fields[0].Type == "struct" {
			return "[]"
		}
		return "NULL"
	case map[string]any:
		members := map[string]string{}
		for name, member := range cell {
			members[name] = c.inner(name).canonical(member)
		}
		return fmt.Sprint(members)
	case []any:
		items := make([]string, len(cell))
		for i, item := range cell {
			items[i] = c.inner("element").canonical(item)
		}
		return fmt.Sprint(items)
	case json.Number:
		return exactNumber(cell.String())
	case string:
		switch c.Type {
		case "decimal", "double":
			return exactNumber(cell)
		case "date", "timestamp", "timestamptz":
			return exactTime(cell, time.UTC)
		}
		return fmt.Sprintf("%q", cell)
	}
	return fmt.Sprint(cell)
}

func (c column) inner(name string) column {
	field, _ := c.Fields.find(name)
	return field
}
