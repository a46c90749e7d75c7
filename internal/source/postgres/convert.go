package postgres

import (
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// conversion brings the source's rows into the resolved columns.
type conversion struct {
	resolved schema.Schema
	casts    []convert.Cast
	// selected and read are the SQL and the fields of what is read: the source's columns, and then the spelled ones' texts.
	selected []string
	read     schema.Schema
	// spelled has the positions of the columns that go into strings, and whose irregular values, such as infinity, the server spells.
	spelled []int
	// cleared has the positions in resolved of the columns for which clearsByRow holds.
	cleared []int
}

func (s *Source) bindColumns(request source.Request, to schema.Merged) error {
	s.conversion = conversion{resolved: to.Columns, read: slices.Clone(s.columns)}
	var texts []string
	for index, position := range to.Positions[0] {
		choice, column, own := &s.choices[index], to.Columns[position], s.relation.columns[index].Type
		// --type may name an array's element.
		if choice.position = position; choice.isNew && column.Type.String() != choice.wanted.String() {
			choice.fit = chosen
		}
		cast, err := s.newCast(index, column, request.TruncateNanos)
		if err != nil {
			return fault.From(err).At(s.place())
		}
		value := own.Readable(s.relation.column(index))
		if s.identities[index].Hashed {
			if value, cast, err = s.steadyText(index, value, cast); err != nil {
				return err
			}
		}
		irregular := own.Irregular(s.relation.column(index))
		if irregular != "" && leafType(column.Type).Kind == schema.String && (column.Type.Kind == schema.String || leafType(own.Schema()).Kind != schema.String) {
			text, as := s.relation.column(index)+"::text", schema.Of(schema.String)
			if column.Type.Kind == schema.List {
				text, as = text+"[]", schema.ListOf(as)
			}
			value, texts = "CASE WHEN "+irregular+" THEN NULL ELSE "+value+" END", append(texts, "CASE WHEN "+irregular+" THEN "+text+" END")
			s.spelled, s.read = append(s.spelled, index), append(s.read, schema.Field{Name: s.columns[index].Name, Type: as})
		}
		s.casts, s.selected = append(s.casts, cast), append(s.selected, value)
	}
	s.selected = append(s.selected, texts...)
	for at := range s.table {
		if s.clearsByRow(at) {
			s.cleared = append(s.cleared, at)
			if s.all.Index(s.table[at].Name) < 0 {
				s.env.Note("the source no longer has column " + s.table[at].Name + ", so new and changed rows get NULL")
			}
		}
	}
	return nil
}

func (s *Source) newCast(index int, column schema.Field, truncateNanos bool) (convert.Cast, error) {
	from, fit := s.columns[index].Type, s.choices[index].fit
	switch exact := fit >= behind; {
	case column.Type.Kind == schema.String, exact && castExists(from, column.Type):
		return convert.NewExactCast(column.Name, from, column.Type), nil
	default:
		return convert.NewCast(column.Name, from, column.Type, convert.Options{TruncateNanos: truncateNanos, LikeText: !exact, Zone: s.zoneFor(from, column.Type)})
	}
}

// zoneFor returns the zone in which the server itself would convert between a timestamp and a timestamptz.
func (s *Source) zoneFor(from, to schema.Type) *scalar.Zone {
	if !isZoned(from, to) {
		return nil
	}
	zone, _ := time.LoadLocation(s.snapshot.leader.PgConn().ParameterStatus("TimeZone")) // Without one there is no cast.
	return scalar.ZoneOf(zone)
}

// convert takes a batch in the fields that are read, followed by the rows' flags if there is a cursor.
func (s *Source) convert(in *rows.Batch) (*rows.Batch, error) {
	out := &rows.Batch{Len: in.Len, Columns: make([]*rows.Column, len(s.resolved)), Bad: slices.Clone(in.Bad), Origin: origin{source: s, batch: in}}
	for index, choice := range s.choices {
		column, bad := s.converted(in, index)
		if bad = withoutRows(bad, in.Bad); len(bad) > 0 {
			if err := s.explainMisfits(index, bad, out.Origin); err != nil {
				return nil, err
			}
		}
		out.Columns[choice.position], out.Bad = column, append(out.Bad, bad...)
	}
	for _, position := range s.cleared {
		column := rows.Nulls(s.resolved[position].Type, in.Len)
		for _, flags := range flagsOf(in) {
			column.Omitted = append(column.Omitted, flags&notPastCheckpoint != 0)
		}
		out.Columns[position] = column
	}
	for i, bad := range in.Bad {
		if index := s.columns.Index(bad.Column); bad.Hint == "" && index >= 0 && (s.cursor == nil || index != s.cursor.index) {
			out.Bad[i].Hint = "load such values as text with " + s.retypeFlags(index, "string")
			if strings.Contains(bad.Reason, "infinite") && s.mirror == nil && s.options.Infinity != pgcopy.Clamp {
				out.Bad[i].Hint += ", or as the ends of the years 1 and 9999 with --infinity clamp"
			}
		}
	}
	return out, nil
}

// converted returns one of the source's columns in its resolved type.
func (s *Source) converted(in *rows.Batch, index int) (*rows.Column, []rows.BadRow) {
	column, bad := s.casts[index](in.Columns[index])
	if at := slices.Index(s.spelled, index); at >= 0 {
		column = coalesce(in.Columns[len(s.columns)+at], column)
	}
	for i := 0; i < len(bad) && s.identities[index].withheld(); i++ {
		bad[i].Reason = "the value is no " + column.Type.String()
	}
	return column, bad
}

// fates tells what the load will do with each row of a batch that is read. It gets the bad ones, whatever their values.
func (s *Source) fates(in *rows.Batch) []source.Fate {
	if s.sieve.Fates == nil {
		return make([]source.Fate, in.Len)
	}
	out := &rows.Batch{Len: in.Len, Columns: make([]*rows.Column, len(s.resolved)), Bad: slices.Clone(in.Bad)}
	for index, choice := range s.choices {
		column, bad := s.converted(in, index)
		out.Columns[choice.position], out.Bad = column, append(out.Bad, bad...)
	}
	fates := s.sieve.Fates(out)
	for _, bad := range out.Bad {
		fates[bad.Row] = source.Stored
	}
	return fates
}

// withoutRows drops the rows that are bad already, whose values have no say in a type. known is in order.
func withoutRows(bad, known []rows.BadRow) []rows.BadRow {
	return slices.DeleteFunc(bad, func(b rows.BadRow) bool {
		_, found := slices.BinarySearchFunc(known, b.Row, func(k rows.BadRow, row int) int { return k.Row - row })
		return found
	})
}

// explainMisfits ends the load if a column's type is at fault, and not the rows.
func (s *Source) explainMisfits(index int, bad []rows.BadRow, at rows.Origin) error {
	column := &s.resolved[s.choices[index].position]
	switch fit := s.choices[index].fit; {
	case !s.measured && (fit == growing || fit == unsettled && s.to.Grow):
		return source.ErrGuessWrong
	case fit == behind, fit == pinned:
		err := s.errBehind(index, column, bad[0].Reason)
		if err.Location = at.Place(bad[0].Row); fit == pinned {
			return err.WithHint("change the type that the options give it: %s", s.retypeFlags(index, s.columns[index].Type.String()))
		}
		return err
	case fit == unsettled:
		for i := range bad {
			bad[i].Hint = "let the table follow the source's type with --evolve, or to convert such values, confirm its type with --type " + shell.Join(column.Name+"="+column.Type.String())
		}
	}
	return nil
}

func (s *Source) retypeFlags(index int, to string) string {
	column := s.resolved[s.choices[index].position]
	if column.ID == 0 {
		return "--type " + shell.Join(column.Name+"="+to)
	}
	return schema.RetypeFlags(column.Name, to)
}

// coalesce returns the second column with the values that the first has.
func coalesce(first, second *rows.Column) *rows.Column {
	if first.IsAllNull() {
		return second
	}
	both := rows.NewColumn(second.Type)
	for row := range first.Len {
		from := first
		if first.IsNull(row) {
			from = second
		}
		both.AppendRows(from, []int32{int32(row)})
	}
	return both
}
