package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/condition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// A condition compares text byte by byte. This file refuses one that would then pick other rows than it does in PostgreSQL, because
// the text only stands for a value, as with inet, or is padded, as with char(n).

const testInQuery = "the column's type is loaded as text; test it in a --query, or cast it there to another type"

// onlyTravelsAsText leaves numbers out, which a condition can compare as such.
func (s *Source) onlyTravelsAsText(index int) bool {
	own := s.relation.columns[index].Type
	return own.Schema().Kind == schema.String && !own.Collatable() && !slices.Contains([]string{"name", `"char"`, "citext", "numeric"}, unqualified(own.Name)) &&
		(own.Name != "money" || !s.identities[index].Hashed)
}

// rehint mends the hint of an error in binding, if it is about such a column, for which --type is no way on.
func (s *Source) rehint(err error, columns schema.Schema, indexes map[int]int) error {
	for position, index := range indexes {
		if s.onlyTravelsAsText(index) && columns[position].Type.Kind == schema.String {
			columns[position].Type = schema.Type{}
		}
	}
	if _, without := s.to.Sieve(columns); without != nil && without.Error() == err.Error() {
		return err
	}
	return fault.From(err).WithHint(testInQuery)
}

func (s *Source) checkTextForms(ctx context.Context, n *condition.Node, indexes map[int]int) error {
	for _, part := range n.Parts {
		if err := s.checkTextForms(ctx, part, indexes); err != nil {
			return err
		}
	}
	for _, side := range [][2]*condition.Ref{{n.Column, n.Other}, {n.Other, n.Column}} {
		ref, other := side[0], side[1]
		if ref == nil || ref.Field.Type.Kind != schema.String || n.Values == nil && other == nil {
			continue
		}
		index, found := indexes[ref.At[0]]
		own, opaque := s.relation.columns[index].Type, s.onlyTravelsAsText(index)
		if !found || !opaque && width(own) == 0 {
			continue
		}
		refusal := func(format string, args ...any) *fault.Error {
			return fault.New(fault.SchemaMismatch, "a condition compares column %q of type %s %s", ref.Name, own.Declared, fmt.Sprintf(format, args...)).At(s.place())
		}
		if opaque && slices.Contains([]condition.Op{condition.Less, condition.LessOrEqual, condition.Greater, condition.GreaterOrEqual}, n.Op) {
			return refusal("by order, which its text does not keep").WithHint(testInQuery)
		}
		if other != nil {
			if second, found := indexes[other.At[0]]; !found || s.identities[second].Type != s.identities[index].Type {
				return refusal("with column %q, which spells its values in another way", other.Name).WithHint(testInQuery)
			}
			continue
		}
		for row := range n.Values.Len {
			given := string(n.Values.Bytes(row))
			switch text, err := s.textForm(ctx, own, given); {
			case strings.HasPrefix(pgclient.State(err), "22"):
				return refusal("with %.80s, which is no such value", sqlText(given)).WithHint("check its spelling, or test the column's text with like")
			case err != nil:
				return s.explain(ctx, err)
			case text != given:
				return refusal("with %.80s, but that value is loaded as %.80s", sqlText(given), sqlText(text)).WithHint("write %s", sqlText(text))
			}
		}
	}
	return nil
}

// width is the n of a char(n), or 0.
func width(t pgcopy.Type) int {
	if t.Base != pgtype.BPCharOID {
		return 0
	}
	return max(int(t.Modifier)-4, 0)
}

// textForm returns the text that a literal would be loaded as.
func (s *Source) textForm(ctx context.Context, t pgcopy.Type, literal string) (string, error) {
	if n := width(t); n > 0 {
		return fmt.Sprintf("%-*s", n, strings.TrimRight(literal, " ")), nil
	}
	result := s.snapshot.leader.PgConn().ExecParams(ctx, "SELECT $1::text", [][]byte{[]byte(literal)}, []uint32{t.Base}, nil, nil).Read()
	if result.Err != nil {
		return "", result.Err
	}
	return string(result.Rows[0][0]), nil
}

func sqlText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
