package drift

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The model is the manual's account of one load, and shares no code with the program.
// Its types are Iceberg's, and "" is that of a column without values.

// columns returns, as a struct, what a single load of some of the story's loads would make.
func (s textStory) columns(from, to int) column {
	var records []value
	for _, b := range s.loads[from:to] {
		for _, r := range b.rows {
			if b.headerOnly {
				r.members = slices.Clone(r.members)
				for i := range r.members {
					r.members[i].value = value{}
				}
			}
			if !r.tombstone {
				records = append(records, r.value)
			}
		}
	}
	table := guess(records)
	for i, c := range table.Fields {
		// A key or an order column is never a double.
		if c.Type == "double" && (c.Name == "seq" || c.Name == "id") {
			table.Fields[i].Type = "decimal"
		}
	}
	return table
}

func guess(values []value) (c column) {
	values = slices.DeleteFunc(slices.Clone(values), func(v value) bool { return v.kind == null })
	all := func(kinds ...kind) bool {
		return !slices.ContainsFunc(values, func(v value) bool { return !slices.Contains(kinds, v.kind) })
	}
	switch {
	case len(values) == 0:
	case all(number):
		c.Type = guessNumbers(values)
	case all(boolean):
		c.Type = "boolean"
	case all(date):
		c.Type = "date"
	case all(date, timestamp):
		c.Type = "timestamp"
	case all(date, timestamp, instant):
		c.Type = "timestamptz"
	case all(object):
		c.Type, c.Fields = "struct", guessFields(values, nil)
	case all(list):
		c.Type, c.Fields = "list", guessFields(values, []string{"element"})
	default:
		c.Type, c.mixed = "string", slices.ContainsFunc(values, func(v value) bool { return v.kind >= object })
	}
	return c
}

func guessFields(values []value, names []string) (fields columns) {
	inner := map[string][]value{}
	for _, v := range values {
		for _, m := range v.members {
			if !slices.Contains(names, m.column) {
				names = append(names, m.column)
			}
			inner[m.column] = append(inner[m.column], m.value)
		}
	}
	for _, name := range names {
		field := guess(inner[name])
		field.Name = name
		fields = append(fields, field)
	}
	return fields
}

func guessNumbers(values []value) string {
	long, double, finite, fraction, whole, scale := true, true, true, false, 0, 0
	for _, v := range values {
		exact := exactNumber(v.text)
		_, err := strconv.ParseInt(v.text, 10, 64)
		nearest, _ := strconv.ParseFloat(exact, 64)
		before, after, _ := strings.Cut(strings.TrimPrefix(exact, "-"), ".")
		long, double = long && err == nil, double && exactNumber(strconv.FormatFloat(nearest, 'g', -1, 64)) == exact
		finite, fraction = finite && v.text != "NaN", fraction || strings.ContainsAny(v.text, ".,eN")
		whole, scale = max(whole, len(before)), max(scale, len(after))
	}
	switch {
	case long:
		return "long"
	case double && fraction:
		return "double"
	case finite && whole+scale <= 38:
		return "decimal"
	}
	return "string"
}

// paths lists the fields at every depth, as "/a/element/b".
func (c column) paths(own string) (paths []string) {
	for _, field := range c.Fields {
		paths = append(append(paths, own+"/"+field.Name), field.paths(own+"/"+field.Name)...)
	}
	return paths
}

var kindOfType = map[string]string{"long": "number", "double": "number", "decimal": "number", "date": "time", "timestamp": "time"}

// changesOfKind lists the paths whose type cannot grow from the one to the other. A string takes anything.
func changesOfKind(before, after column, path string) (paths []string) {
	switch {
	case before.Type == "" || before.Type == "string":
	case before.Type == "struct" && len(before.Fields) == 0 && len(after.Fields) > 0:
		// Iceberg has no struct without fields, so this was a string.
		return []string{path}
	case before.Type == after.Type:
		for _, field := range before.Fields {
			paths = append(paths, changesOfKind(field, after.inner(field.Name), path+"/"+field.Name)...)
		}
	case kindOfType[before.Type] == "" || kindOfType[before.Type] != kindOfType[after.Type]:
		return []string{path}
	}
	return paths
}

// rows returns the table's rows after some loads: what taking the input one row at a time leaves.
func (s textStory) rows(loads int) (table []value) {
	for _, b := range s.loads[:loads] {
		if s.mode == "overwrite" {
			table = nil
		}
		for _, r := range b.loaded() {
			table = s.apply(table, r)
		}
	}
	return table
}

func (s textStory) apply(table []value, r row) []value {
	stored := r.value
	if i := slices.IndexFunc(table, func(other value) bool { return keyOf(other) == keyOf(r.value) }); i >= 0 {
		if s.ordered && orderOf(r.value).Cmp(orderOf(table[i])) < 0 {
			return table
		}
		if r.deletes {
			if stored = table[i]; s.ordered {
				stored = stored.with("seq", r.get("seq"))
			}
		}
		table = without(table, i)
	}
	switch {
	case s.soft:
		return append(table, stored.with("gone", value{kind: boolean, text: strconv.FormatBool(r.deletes)}))
	case r.deletes:
		return table
	}
	return append(table, stored)
}

func keyOf(row value) string {
	switch id := row.get("id"); id.kind {
	case null:
		return "<nil>"
	case number:
		return exactNumber(id.text)
	default:
		return id.text
	}
}

func orderOf(row value) *big.Rat {
	seq := row.get("seq")
	if seq.kind == number {
		order, _ := new(big.Rat).SetString(exactNumber(seq.text))
		return order
	}
	at, _ := time.Parse(time.RFC3339, exactTime(seq.text, time.UTC))
	return big.NewRat(at.UnixMicro(), 1)
}
