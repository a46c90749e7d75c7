package drift

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// zone is what the stories answer when a load asks for --timezone.
var zone = time.FixedZone("+02:00", 2*60*60)

// judge compares a table with the model.
type judge struct {
	target target
	// stops has the paths at which a load has stopped for a change of kind, each with the number of that load.
	stops map[string]int
	// onlyValues is for a table whose columns owe something to rows that are gone.
	onlyValues bool
}

func (j judge) table(got reading, want column, rows []value) *failure {
	table := column{Type: "struct", Fields: got.Columns}
	if !j.onlyValues {
		if failed := j.types(table, want, ""); failed != nil {
			return failed
		}
	}
	if len(got.Rows) != len(rows) {
		return failf("the table has %d rows, want %d: %.1000s", len(got.Rows), len(rows), fmt.Sprint(got.Rows))
	}
	for _, row := range rows {
		cells := got.row(keyOf(row))
		if cells == nil {
			return failf("the table lacks the id %s: %.1000s", keyOf(row), fmt.Sprint(got.Rows))
		}
		if failed := j.value(cells, table, row, want, ""); failed != nil {
			return failed.in("id %s", keyOf(row))
		}
	}
	return nil
}

// pair gives each of the table's fields the model's name. Look-alikes take the names that are left, in order.
func pair(got, want column) map[string]string {
	names := map[string]string{}
	spare := slices.DeleteFunc(slices.Clone(want.Fields), func(c column) bool { return c.Name[0] != '~' })
	for _, field := range got.Fields {
		if _, found := want.Fields.find(field.Name); found {
			names[field.Name] = field.Name
		} else if len(spare) > 0 {
			names[field.Name], spare = spare[0].Name, spare[1:]
		}
	}
	return names
}

func (j judge) types(got, want column, path string) *failure {
	wanted := want.Type
	_, stopped := j.stops[path]
	switch nested := func(c column) bool { return c.Type == "struct" || c.Type == "list" }; {
	case stopped && (got.Type == "string" || got.Type == "timestamp" && wanted == "timestamptz"):
		return nil
	case wanted == "struct" && len(want.Fields) == 0 && got.Type == "string":
		return nil
	case got.Type == "document" && (want.mixed || want.inner("element").mixed):
		// In PostgreSQL the first value decides between text and JSON, which the table that is loaded at once must confirm.
		return nil
	case wanted == "":
		wanted = "string"
	case j.target == postgres && path != "" && (wanted == "struct" || wanted == "list" && nested(want.Fields[0])):
		wanted, want.Fields = "document", nil
	}
	if got.Type != wanted {
		return failf("%s is a %s, want a %s", path, got.Type, wanted)
	}
	names := pair(got, want)
	if len(names) != len(got.Fields) || len(names) != len(want.Fields) {
		return failf("%s/ has %v, want %v", path, got.Fields, want.Fields)
	}
	for _, field := range got.Fields {
		if failed := j.types(field, want.inner(names[field.Name]), path+"/"+names[field.Name]); failed != nil {
			return failed
		}
	}
	return nil
}

func (j judge) value(cell any, got column, v value, want column, path string) *failure {
	members, isStruct := cell.(map[string]any)
	items, isList := cell.([]any)
	stored, isString := cell.(string)
	switch {
	case got.Type == "struct" && isStruct && v.kind == object:
		names, seen := pair(got, want), 0
		for _, field := range got.Fields {
			name := names[field.Name]
			if failed := j.value(members[field.Name], field, v.get(name), want.inner(name), path+"/"+name); failed != nil {
				return failed
			}
			if v.get(name).kind != null {
				seen++
			}
		}
		if seen == len(v.filled()) {
			return nil
		}
	case got.Type == "list" && isList && v.kind == list && len(items) == len(v.members):
		for i, item := range items {
			if failed := j.value(item, got.Fields[0], v.members[i].value, want.inner("element"), path+"/element"); failed != nil {
				return failed
			}
		}
		return nil
	case got.Type == "string" && isString && v.load < j.stops[path] && means(stored, v):
		// It was stored under another type, which kept its meaning but not its spelling.
		return nil
	case got.canonical(cell) == expected(v, got):
		return nil
	case got.Type == "timestamp" && v.kind == instant && j.stops[path] > 0 && exactTime(stored, zone) == exactTime(v.text, zone):
		// The flag that the load named has put it on the zone's clock.
		return nil
	}
	return failf("%s (%s) holds %.200s, want %.200s", path, got.Type, got.canonical(cell), v.json())
}

func (v value) filled() []member {
	return slices.DeleteFunc(slices.Clone(v.members), func(m member) bool { return m.kind == null })
}

// expected is the canonical form of a value in a column, or "" if the column cannot hold it.
func expected(v value, c column) string {
	switch {
	case v.kind == null:
		return c.canonical(nil)
	case c.Type == "string":
		return c.canonical(v.written())
	case c.Type == "document":
		var document any
		_ = parseJSON(v.json(), &document) // What is no JSON stays NULL, and so differs.
		return c.canonical(document)
	case v.kind == number && kindOfType[c.Type] == "number":
		return exactNumber(v.text)
	case v.kind == boolean && c.Type == "boolean":
		return v.text
	case v.kind == date && c.Type == "date", (v.kind == date || v.kind == timestamp) && c.Type == "timestamp":
		return exactTime(v.text, time.UTC)
	case v.kind >= date && v.kind <= instant && c.Type == "timestamptz":
		return exactTime(v.text, zone)
	}
	return ""
}

// means reports whether a text, or a part of a JSON text, is some spelling of a value.
func means(cell any, v value) bool {
	if stored, isString := cell.(string); isString && v.kind >= object && parseJSON(stored, &cell) != nil {
		return false
	}
	switch stored := fmt.Sprint(cell); v.kind {
	case null:
		return cell == nil
	case number:
		return exactNumber(stored) == exactNumber(v.text)
	case date, timestamp, instant:
		return exactTime(stored, zone) == exactTime(v.text, zone)
	case list:
		items, isList := cell.([]any)
		return isList && slices.EqualFunc(items, v.members, func(item any, m member) bool { return means(item, m.value) })
	case object:
		members, isObject := cell.(map[string]any)
		return isObject && !slices.ContainsFunc(v.filled(), func(m member) bool {
			for name, member := range members {
				if (name == m.name || name == m.column || m.column[0] == '~') && means(member, m.value) {
					return false
				}
			}
			return true
		})
	default:
		return stored == v.text
	}
}

// sameTables compares a table that was loaded in parts with one that was loaded at once.
// It passes over the columns whose type a flag has chosen, and the place of the mark of soft deletes.
func (j judge) sameTables(cut, whole reading) *failure {
	compared := func(r reading) columns {
		return slices.DeleteFunc(slices.Clone(r.Columns), func(c column) bool {
			for path := range j.stops {
				if strings.HasPrefix(path+"/", "/"+c.Name+"/") {
					return true
				}
			}
			return c.Name == "gone"
		})
	}
	if a, b := fmt.Sprint(compared(cut)), fmt.Sprint(compared(whole)); a != b {
		return failf("in parts the columns are %s, but at once %s", a, b)
	}
	for _, row := range cut.Rows {
		for _, c := range compared(cut) {
			if a, b := c.canonical(row[c.Name]), c.canonical(whole.row(cut.key(row))[c.Name]); a != b {
				return failf("id %s: in parts %s is %.200s, but at once %.200s", cut.key(row), c.Name, a, b)
			}
		}
	}
	return nil
}
