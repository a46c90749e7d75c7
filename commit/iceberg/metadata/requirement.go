package metadata

// Requirement is a condition on a commit, as the REST catalog specification spells it.
type Requirement map[string]any

// RequireAbsent is the requirement of a commit that creates its table.
func RequireAbsent() []Requirement { return []Requirement{{"type": "assert-create"}} }

// RequireUnchanged requires all that a plan depends on. The last column id is among it because a rival that adds
// and then drops a column brings the old schema id back.
func (t *Table) RequireUnchanged() []Requirement {
	return []Requirement{
		{"type": "assert-table-uuid", "uuid": t.UUID},
		t.RequireRef(Main),
		{"type": "assert-current-schema-id", "current-schema-id": t.CurrentSchemaID},
		{"type": "assert-last-assigned-field-id", "last-assigned-field-id": t.LastColumnID},
		{"type": "assert-default-spec-id", "default-spec-id": t.DefaultSpecID},
	}
}

// RequireRef requires a branch or tag to be where it is, or still not to exist.
func (t *Table) RequireRef(name string) Requirement {
	requirement := Requirement{"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": nil}
	if ref, found := t.Refs[name]; found {
		requirement["snapshot-id"] = ref.SnapshotID
	}
	return requirement
}
