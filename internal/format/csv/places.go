package csv

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file is about files without a header, whose fields are known only by their places.

// suppliedBy returns the columns that a file is expected to have. One that only a condition needs has no place among them.
func suppliedBy(request source.Request) schema.Schema {
	return slices.DeleteFunc(request.Expected(), func(column schema.Field) bool {
		return slices.Contains(request.Filled, column.Name) || slices.Contains(request.Transient, column.Name) &&
			request.Choice.Names(column.Name, schema.Tested) && !request.Choice.Names(column.Name, schema.Marker)
	})
}

// byNumber reports whether an option names one of so many fields by its number. The table's columns then say nothing of places.
func (d *detector) byNumber(fields int) bool {
	for i := 0; d.choice != nil && i < fields; i++ {
		if d.choice.Names(numberedName(i), schema.Selected, schema.Excluded, schema.Hashed, schema.Tested) {
			return true
		}
	}
	return false
}

// namesOf returns the name of each field, or "" for a spare one. Without a header, they are the table's if the
// number is right and nothing says otherwise.
func (s *discovery) namesOf(config *blocks.Config, l *layout) []string {
	fields := len(withoutSpare(l.names))
	if !s.options.NoHeader || s.width != fields || len(s.request.Naming.Renames) > 0 || s.table.Index(numberedName(0)) >= 0 || s.byNumber(fields) {
		return l.names
	}
	config.Note("no header", "without a header, the fields are taken to be the table's columns in their order")
	return append(suppliedBy(s.request).InputNames(), l.names[fields:]...)
}

// checkPlaces stops a private load at a sign that fields have moved, since a withheld one would then be stored under the
// name of its neighbour. taken has the names of the fields that are read.
func (s *discovery) checkPlaces(l *layout, taken []string) error {
	if !s.options.Private || !s.options.NoHeader {
		return nil
	}
	const moved = "so one that is withheld may have moved"
	fields := len(withoutSpare(l.names))
	if len(s.met) > 0 && len(withoutSpare(s.met[0].names)) != fields {
		return fault.New(fault.Ambiguous, "the file has %d fields and %s has %d, %s", fields, s.met[0].file, len(withoutSpare(s.met[0].names)), moved).
			WithHint("give the files the same fields, or load them apart")
	}
	if s.request.Known.MaxID() == 0 {
		return nil
	}
	for i := fields; i < fields+len(s.table)+len(s.choice.Texts(schema.Excluded)); i++ {
		if s.knows(numberedName(i)) && !s.choice.Withholds(numberedName(i)) {
			return fault.New(fault.BadInput, "the file has %d fields and the table has a column for field %d, %s", fields, i+1, moved).
				WithHint("export it with all of its fields, if need be empty")
		}
	}
	for i, name := range taken {
		if s.request.Grow && name != "" && !s.knows(name) && (!s.choice.Withholds(name) || s.choice.Hashes(name)) {
			return fault.New(fault.BadInput, "the table has no column for field %d, %s", i+1, moved).
				WithHint("if none has, add the column with --schema %s, or map the field with --rename %s=NAME",
					shell.Join(s.request.Naming.NewName(name)+" string"), numberedName(i))
		}
	}
	return nil
}
