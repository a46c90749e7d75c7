package schema

import (
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// optional stands in place of a type for a field that keeps its own, and may be NULL from now on.
const optional = "optional"

// OptionalCommand spells the command that lets a table's required field be NULL.
func OptionalCommand(table, path string) string {
	return shell.Join("loader", "table", "alter", table, "--retype", path+"="+optional)
}

func (p place) makeOptional() error {
	if p.parent != nil && p.parent.Type.Kind == Map && p.Name == "key" {
		return fault.New(fault.SchemaMismatch, "%q is a map's key, which cannot be NULL", p.path)
	}
	p.Required = false
	return nil
}
