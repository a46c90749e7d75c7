package postgres

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// steadyText adapts the SQL and the cast of a hashed column, so that one value has one text whatever the column's scale and the
// session's settings. Its hashes would otherwise stop matching, and nothing could mend them.
func (s *Source) steadyText(index int, value string, cast convert.Cast) (string, convert.Cast, error) {
	own := s.relation.columns[index].Type
	switch name := own.Scalar().Name; {
	case name == "tstzrange", name == "tstzmultirange":
		return "", nil, fault.New(fault.Unsupported, "column %q cannot be hashed, since the text of a %s depends on the session's time zone", s.columns[index].Name, name).
			At(s.place()).WithHint("leave it out with --exclude, or make text of it in a --query")
	case own.Name == "money":
		return s.relation.column(index) + "::numeric::text", respelled(cast, appendTrimmed), nil
	case own.Name == "numeric":
		return value, respelled(cast, appendTrimmed), nil
	case own.Name == "bytea":
		asIs := convert.NewExactCast("", own.Schema(), own.Schema())
		return value, respelled(asIs, base64.StdEncoding.AppendEncode), nil
	default:
		return value, cast, nil
	}
}

func appendTrimmed(dst, number []byte) []byte {
	if bytes.IndexByte(number, '.') >= 0 {
		number = bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
	}
	return append(dst, number...)
}

func respelled(cast convert.Cast, spell func(dst, value []byte) []byte) convert.Cast {
	return func(in *rows.Column) (*rows.Column, []rows.BadRow) {
		in, bad := cast(in)
		out := rows.NewColumn(schema.Of(schema.String))
		var text []byte
		for row := range in.Len {
			if in.IsNull(row) {
				out.AppendNull()
				continue
			}
			text = spell(text[:0], in.Bytes(row))
			out.AppendBytes(text)
		}
		return out, bad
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
