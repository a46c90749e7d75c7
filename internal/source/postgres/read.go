package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
)

// Read copies one range. After the last range it ends the snapshot, since an open snapshot holds back vacuum.
func (s *Source) Read(ctx context.Context, slot int, emit func(*rows.Batch) error) error {
	if s.mirror != nil {
		return s.readMirrored(ctx, slot, emit)
	}
	err := s.readRange(ctx, slot, emit)
	if err == nil && s.unread.Add(-1) == 0 {
		s.snapshot.close()
	}
	return err
}

func (s *Source) readRange(ctx context.Context, slot int, emit func(*rows.Batch) error) error {
	list, conditions, columns := strings.Join(s.selected, ", "), append(s.conditions(), s.ranges[slot]), s.read
	wanted := s.pushed.sql
	if c := s.cursor; c != nil {
		list, columns = list+", "+c.flags(), append(slices.Clip(columns), schema.Field{Type: schema.Of(schema.Int)})
		if wanted != "" && c.last != nil && !c.whole {
			// A row that was loaded stays in the window while it does not pass, since it may pass again.
			list += fmt.Sprintf(" + CASE WHEN %s THEN 0 ELSE %d END", wanted, unwanted)
			wanted = "(" + wanted + " OR " + c.column + " <= " + c.value(c.last) + ")"
		}
	}
	if wanted != "" {
		conditions = append(conditions, wanted)
	}
	return s.readRows(ctx, columns, "SELECT "+list+s.relation.clause(conditions...), s.pushed, emit)
}

func (s *Source) readRows(ctx context.Context, columns schema.Schema, query string, with pushed, emit func(*rows.Batch) error) error {
	var stopped error
	decoder := pgcopy.NewDecoder(columns, func(batch *rows.Batch) error {
		stopped = s.emitBatch(batch, emit)
		return stopped
	})
	if decoder.Infinity = s.options.Infinity; decoder.Infinity == pgcopy.Clamp {
		noted := make([]bool, len(columns))
		decoder.OnInfinity = func(column int) {
			if !noted[column] {
				noted[column] = true
				s.env.Note("column " + columns[column].Name + " has infinity or -infinity, stored as the last instant of the year 9999 or the first of the year 1")
			}
		}
	}
	err := s.snapshot.read(ctx, decoder, query, with)
	if stopped != nil {
		return stopped
	}
	return s.explain(ctx, err)
}

// conditions select the load's rows.
func (s *Source) conditions() []string {
	if s.cursor == nil || s.env.Overwrite {
		return nil
	}
	return []string{s.cursor.condition()}
}

func (s *Source) emitBatch(batch *rows.Batch, emit func(*rows.Batch) error) (err error) {
	if s.cursor != nil {
		if batch, err = s.dedup.filter(batch); err != nil || batch.Len == 0 {
			return s.hintAtOtherCheckpoints(err)
		}
	}
	s.anyRow.Store(true)
	converted, err := s.convert(batch)
	if err != nil {
		return err
	}
	return emit(converted)
}

// origin names a row by its key, or else by its first values, since rows of a table have no numbers. It names none that is withheld.
type origin struct {
	source *Source
	batch  *rows.Batch
}

func (o origin) Place(row int) string {
	const withoutKey, longest = 3, 60
	withheld := func(index int) bool { return o.source.identities[index].withheld() }
	shown := slices.DeleteFunc(slices.Clone(o.source.key), withheld)
	for i, byKey := 0, len(shown) > 0; !byKey && i < len(o.source.columns) && len(shown) < withoutKey; i++ {
		if !withheld(i) {
			shown = append(shown, i)
		}
	}
	place := o.source.place() + ", row with"
	for _, index := range shown {
		if column := o.batch.Columns[index]; !column.IsNull(row) {
			place += fmt.Sprintf(" %s=%.*s", o.source.columns[index].Name, longest, scalar.AppendText(nil, column, row))
		}
	}
	return strings.TrimSuffix(place, ", row with")
}

// Text is the row as JSON, in which a value that could not be read is null.
func (o origin) Text(row int) []byte {
	text := []byte("{")
	for i, field := range o.source.columns {
		name, _ := json.Marshal(field.Name) // A string always has a JSON form.
		text = append(append(text, name...), ':')
		text = append(scalar.AppendJSON(text, o.batch.Columns[i], row), ',')
	}
	text[len(text)-1] = '}'
	return text
}
