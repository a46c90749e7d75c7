package commit

import (
	"path"

	"github.com/lakeload/lakeload/internal/option"
)

// Capabilities say what a kind of target can do. Each target's package declares its own, so they take no I/O to learn.
type Capabilities struct {
	// Kind decides which options suit the target. Other code asks for a capability.
	Kind option.Kind
	// Snapshots says that Scan can read an earlier state of a table.
	Snapshots   bool
	Rollback    bool
	Maintenance bool
	// Properties says that a table has properties.
	Properties bool
	// AdoptsFiles says that staged files without record keys become the table's own. Otherwise the commit copies their rows.
	AdoptsFiles bool
	// JoinsInProcess says that rows with record keys are joined within this process's memory, unless an engine is named.
	JoinsInProcess bool
	// NativeTypes says that a new column gets the PostgreSQL type that its Native names.
	NativeTypes bool
	// ReservedNames are patterns, as for path.Match, of the namespaces and tables that hold the target's or Lakeload's own records.
	ReservedNames []string
}

// StagesCopy reports whether a stream's staged files are only a copy, which its commit leaves unused.
func (c Capabilities) StagesCopy(spec *Spec) bool { return len(spec.Keys) > 0 || !c.AdoptsFiles }

// Reserves reports whether the name of a namespace or a table, in lower case, is one of ReservedNames.
func (c Capabilities) Reserves(name string) bool {
	for _, pattern := range c.ReservedNames {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}
