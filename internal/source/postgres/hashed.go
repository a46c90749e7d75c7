package postgres

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// steadyText adapts the SQL and the cast of a hashed column, so that one value has one text whatever the column's scale and the
// session's settings. Its hashes would otherwise stop matching, and nothing could mend them.
func (s *Source) steadyText(index int, value string, cast convert.Cast) (string, convert.Cast, error) {
	own, column := s.relation.columns[index].Type, s.columns[index].Name
	switch name := own.Scalar().Name; {
	case name == "tstzrange", name == "tstzmultirange":
		return "", nil, fault.New(fault.Unsupported, "column %q cannot be hashed, since the text of a %s depends on the session's time zone", column, name).
			At(s.place()).WithHint("leave it out with --exclude, or make text of it in a --query")
	case own.Name == "money":
		return s.relation.column(index) + "::numeric::text", convert.HashableCast(column, schema.NumeralString()), nil
	case own.Name == "numeric" && own.Schema().Kind == schema.String:
		return value, convert.HashableCast(column, schema.NumeralString()), nil
	case slices.Contains([]string{"numeric", "real", "double precision", "bytea"}, own.Name):
		return value, convert.HashableCast(column, own.Schema()), nil
	default:
		return value, cast, nil
	}
}

// keyed returns a batch that is read with its hashed columns as the table gets them. A digest of their clear text could be guessed.
func (s *Source) keyed(in *rows.Batch) *rows.Batch {
	out := &rows.Batch{Len: in.Len, Columns: slices.Clone(in.Columns)}
	for index, id := range s.identities {
		if id.Hashed {
			text, _ := s.converted(in, index) // The row is reported later.
			out.Columns[index] = s.to.Hash(text)
		}
	}
	return out
}
