package load

import (
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// checkNoFirstTypes stops a slot whose values would give an empty column another type than string. Its stream's types are
// fixed, so they would be stored as text, and the column would stay a string for good.
func checkNoFirstTypes(request source.Request, discovered schema.Schema) (err error) {
	known := map[int]*schema.Field{}
	request.AsDocuments(request.Known).Walk(func(_ string, field *schema.Field) { known[field.ID] = field })
	discovered.Walk(func(path string, field *schema.Field) {
		old := known[field.ID]
		if err != nil || old == nil || old.Type.Kind == field.Type.Kind && old.HoldsJSON() == field.HoldsJSON() {
			return
		}
		asText := "to store such values as text, give --type " + shell.Join(path+"="+old.Type.String())
		switch {
		case !request.Whole:
			err = source.ErrGuessWrong // later values may make it a string after all
		case field.HoldsJSON():
			err = fault.New(fault.SchemaMismatch, "column %q has no type yet, and the stream cannot make it a JSON document", path).
				WithHint("bring its first values with `loader load`; %s", asText)
		default:
			err = fault.New(fault.SchemaMismatch, "column %q has no type yet, and the stream was created without one for it", path).
				WithHint("create the stream with --type %s; %s", shell.Join(path+"="+field.Type.String()), asText)
		}
	})
	return err
}
