package engine

import (
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file is about streams that are made before their input is seen, and so cannot guess a type for the columns that await one.

// withFirstTypes returns a table's columns, with the stream's types for those that await one. The commit proves them empty.
func withFirstTypes(table *commit.Table, options StreamOptions) schema.Schema {
	columns := table.Schema.Clone()
	giveFirstTypes(columns, options.Schema)
	for _, path := range slices.Sorted(maps.Keys(options.Mapping.Types)) {
		// A slot reports a path that is in doubt or leads nowhere.
		if field, _, _ := options.Mapping.Naming.Lookup(columns, path); field != nil {
			giveFirstType(field, options.Mapping.Types[path])
		}
	}
	return columns
}

func giveFirstTypes(fields, given schema.Schema) {
	matcher := asGiven.Matcher(fields)
	for _, field := range given {
		if index, _ := matcher.Find(field.Name); index >= 0 {
			giveFirstType(&fields[index], field.Type)
		}
	}
}

func giveFirstType(field *schema.Field, given schema.Type) {
	if field.AwaitsType() {
		given.Fields = schema.Schema(given.Fields).Clone()
		field.Declare(given)
	} else if field.Type.Kind == given.Kind {
		giveFirstTypes(field.Type.Fields, given.Fields)
	}
}

// checkComparedHaveTypes keeps numbers from being compared as text.
func checkComparedHaveTypes(spec *commit.Spec) error {
	for _, column := range spec.Schema {
		if column.Origin.Untyped && (column.ID == spec.OrderBy || slices.Contains(spec.Keys, column.ID)) {
			return fault.New(fault.SchemaMismatch, "rows are compared by column %q, which has had no value to give it a type", column.Name).
				WithHint("give its type in --schema, or with a command like: loader table alter %s", shell.Join(spec.Table.Name, "--retype", column.Name+"=long"))
		}
	}
	return nil
}
