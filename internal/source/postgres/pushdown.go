package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/condition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
)

// pushed is SQL that is true of every row that --where keeps, and of as few others as can be told for sure. The load tests the rows
// that arrive again. The zero value takes all rows.
type pushed struct {
	sql string
	// values are its parameters in binary, and types their OIDs.
	values [][]byte
	types  []uint32
}

// maxPattern keeps a like within the server's stack.
const maxPattern = 1000

type pusher struct {
	*Source
	pushed
	// indexes has the source's column for each of those that the condition is bound to.
	indexes map[int]int
}

func (s *Source) bindSieve(ctx context.Context, to schema.Merged) (err error) {
	if s.to.Sieve == nil {
		return nil
	}
	indexes := map[int]int{}
	for index, position := range to.Positions[0] {
		indexes[position] = index
	}
	// A condition goes by the native types too, which Record gives.
	columns := to.Columns.Clone()
	s.Record(columns)
	if s.sieve, err = s.to.Sieve(columns); err != nil {
		return s.rehint(err, columns, indexes)
	}
	for _, test := range s.sieve.Tests {
		if err := s.checkTextForms(ctx, test.Root(), indexes); err != nil {
			return err
		}
	}
	s.pushed = s.push(s.sieve.Where, indexes)
	return nil
}

func (s *Source) push(where *condition.Test, indexes map[int]int) pushed {
	p := pusher{Source: s, indexes: indexes}
	if where != nil {
		p.sql = p.node(where.Root(), true)
	}
	return p.pushed
}

// node returns SQL that is true wherever a node has the wanted truth, or "" for all rows. Each not is moved to the comparisons,
// since the opposite of too many rows would be too few.
func (p *pusher) node(n *condition.Node, want bool) string {
	switch n.Op {
	case condition.Not:
		return p.node(n.Parts[0], !want)
	case condition.And, condition.Or:
		all, before := (n.Op == condition.And) == want, p.pushed
		var parts []string
		for _, part := range n.Parts {
			if sql := p.node(part, want); sql != "" {
				parts = append(parts, sql)
			} else if !all {
				p.pushed = before
				return ""
			}
		}
		if len(parts) == 0 {
			return ""
		}
		return "(" + strings.Join(parts, map[bool]string{true: " AND ", false: " OR "}[all]) + ")"
	case condition.Unknown:
		return ""
	default:
		return p.leaf(n, want)
	}
}

func (p *pusher) leaf(n *condition.Node, want bool) string {
	// In a delete, a NULL is a value that is not known, and so could be anything.
	deletes := p.to.Marker != ""
	column, own := p.operand(n.Column)
	if column == "" || n.Op == condition.IsNull && deletes && !want {
		return ""
	}
	left, operator, right, unknown := column, string(n.Op), "", column+" IS NULL"
	if own.Schema().Kind == schema.String {
		left = "(" + column + `) COLLATE pg_catalog."C"`
	}
	switch {
	case n.Op == condition.IsNull && want:
		return unknown
	case n.Op == condition.IsNull:
		return column + " IS NOT NULL"
	case n.Other != nil:
		if a, b := n.Column.Field.Type.Kind, n.Other.Field.Type.Kind; a == b || isExact(a) && isExact(b) {
			right, _ = p.operand(n.Other)
		}
		unknown += " OR " + right + " IS NULL"
	case n.Op == condition.Like && len(n.Pattern) <= maxPattern:
		pattern := rows.NewColumn(schema.Of(schema.String))
		pattern.AppendBytes([]byte(n.Pattern))
		right = p.parameter(pattern)
	case n.Op == condition.In:
		list := &rows.Column{Type: schema.ListOf(n.Values.Type), Len: 1, Offsets: []int32{0, int32(n.Values.Len)}, Children: []*rows.Column{n.Values}}
		if operator, right = "= ANY", p.parameter(list); right != "" {
			right = "(" + right + ")"
		}
	case n.Op != condition.Like:
		right = p.parameter(n.Values)
	}
	if right == "" {
		return ""
	}
	// Equal bytes are equal in any collation, and the column's own lets the server use its indexes.
	if n.Other == nil && (want && (n.Op == condition.Equal || n.Op == condition.In) || !want && n.Op == condition.NotEqual) {
		left = column
	}
	sql := left + " " + operator + " " + right
	if !want {
		sql = "NOT (" + sql + ")"
	}
	if deletes {
		sql = "(" + sql + " OR " + unknown + ")"
	}
	return sql
}

// operand returns the SQL for the values that the condition sees in a column, or "" if the load changes them on the way.
func (p *pusher) operand(ref *condition.Ref) (sql string, own pgcopy.Type) {
	index, found := p.indexes[ref.At[0]]
	if !found || len(ref.At) > 1 {
		return "", own
	}
	own, sql = p.relation.columns[index].Type, p.relation.column(index)
	from, to := own.Schema().Kind, ref.Field.Type.Kind
	switch {
	case isExact(to) && (isExact(from) || own.Base == pgtype.NumericOID):
		return sql, pgcopy.TypeFor(ref.Field.Type)
	case from != to, own.Base == pgtype.NumericOID, own.Base == pgtype.QCharOID, own.Name == "money":
		return "", own
	case from != schema.String:
		return sql, own
	case p.snapshot.leader.PgConn().ParameterStatus("server_encoding") != "UTF8":
		return "", own
	case own.Base == pgtype.BPCharOID:
		// A cast would take off the spaces at its end.
		return "pg_catalog.textin(pg_catalog.bpcharout(" + sql + "))", own
	default:
		return sql + "::text", own
	}
}

func isExact(kind schema.Kind) bool {
	return slices.Contains([]schema.Kind{schema.Int, schema.Long, schema.Decimal}, kind)
}

// parameter adds a column's first value, or returns "" if the server has no such value.
func (p *pusher) parameter(value *rows.Column) string {
	const header = 2 + 4 // The number of columns, and the value's length.
	var encoder pgcopy.Encoder
	to := pgcopy.TypeFor(value.Type)
	if !encoder.Add(value.Type, to) {
		return ""
	}
	row, err := encoder.AppendRow(nil, []*rows.Column{value}, 0)
	if err != nil {
		return ""
	}
	p.values, p.types = append(p.values, row[header:]), append(p.types, to.OID)
	return "$" + strconv.Itoa(len(p.values))
}

// pushEarly is for a look at some columns' values before their types are known. It uses only the columns that keep the source's
// type, so it takes all the rows that the load will read.
func (s *Source) pushEarly(unsettled []int) pushed {
	if s.to.Where == nil {
		return pushed{}
	}
	columns, indexes := s.table.Clone(), map[int]int{}
	for at := range columns {
		columns[at].Type = schema.Type{}
	}
	for index, column := range s.columns {
		at := s.positions[index]
		if at < 0 {
			at, columns = len(columns), append(columns, schema.Field{Name: s.to.Naming.NewName(column.Name)})
		}
		if c := s.choices[index]; c.fit == settled && c.wanted.String() == column.Type.String() && !slices.Contains(unsettled, index) {
			columns[at].Type, indexes[at] = c.wanted, index
		}
	}
	sieve, _ := s.to.Sieve(columns) // Bind reports it.
	return s.push(sieve.Where, indexes)
}
