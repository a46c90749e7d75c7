package commit

import "slices"

// Folds reports whether a key's staged rows apply one after the other, as if each were a load of its own, since a later
// one may leave some of an earlier one's values. Otherwise one row wins, and the others count for nothing.
//
// A row applies unless an earlier one, or the table's, has a greater order value. The first one to apply to a key that has
// no row gives all its values, and any other only those that it Updates and does not omit.
func (s *Spec) Folds() bool {
	return s.Upserts() && (s.SoftDelete != 0 || len(s.Kept) > 0 || len(s.Nulled) > 0 && len(s.UpdateColumns) > 0)
}

// Updates reports whether a put changes a column in a matched row.
func (s *Spec) Updates(id int) bool {
	if len(s.UpdateColumns) == 0 {
		return s.Schema.IndexOfID(id) >= 0
	}
	return id == s.OrderBy || id == s.SoftDelete || slices.Contains(s.UpdateColumns, id)
}
