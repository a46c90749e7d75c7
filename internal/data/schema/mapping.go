package schema

// Mapping is what the user has said about how the input's columns become the table's.
type Mapping struct {
	Naming Naming
	// Types gives the type of a new top-level column, by its name in the table or in the input.
	Types map[string]Type
	// Transient names columns that the table lacks, and that are read but never stored, such as a delete marker.
	Transient []string
}

// TypeFor returns the type that was chosen for a column. None applies once a table has numbered the column.
func (m Mapping) TypeFor(column Field, inputName string) (chosen Type, found bool) {
	if chosen, found = m.Types[column.Name]; !found {
		chosen, found = m.Types[inputName]
	}
	return chosen, found && column.ID == 0
}
