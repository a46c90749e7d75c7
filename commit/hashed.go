package commit

import (
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// A field's values are all hashed under one key, or none are. Each target holds a commit to that with these.

// CheckHashed compares a field's marks in a stream and in the table now. began is nil if the table lacked the field when the
// stream began. If the stream starts to hash the field, the target must prove that no value of it stays.
func CheckHashed(path string, staged, now schema.Origin, began *schema.Origin) (starts bool, _ *fault.Error) {
	how := "is not hashed, while the stream's is"
	switch {
	case staged.Hashed == now.Hashed:
		return false, nil
	case now.Hashed == "" && began != nil && began.Hashed == "":
		return true, nil
	case staged.Hashed == "":
		how = "is hashed, while the stream's is not"
	case now.Hashed != "":
		how = "is hashed under another key"
	}
	return false, fault.New(fault.SchemaMismatch, "its column %q %s", path, how)
}

// ErrClearValues refuses to start hashing a field that has values.
func ErrClearValues(table, path string) error {
	return fault.New(fault.SchemaMismatch, "column %q holds values that are not hashed", path).At("table " + table).
		WithHint("load the whole source into a new table, or into this one with --mode overwrite")
}

// FirstHashed returns the path of a hashed field, or "" if there is none.
func FirstHashed(columns schema.Schema) (first string) {
	columns.Walk(func(path string, field *schema.Field) {
		if first == "" && field.Origin.Hashed != "" {
			first = path
		}
	})
	return first
}
