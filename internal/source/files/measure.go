package files

import (
	"bytes"
	"context"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
	"github.com/lakeload/lakeload/internal/source"
)

// Measure implements source.Measurer. Each format is read into the columns that its files alone would get, which hold
// its values unaltered, as text if need be.
func (s *files) Measure(ctx context.Context, request source.Request, merged schema.Schema, values map[string]*schema.Values) error {
	m := measurer{values, scalar.Options{TruncateNanos: request.TruncateNanos, Zone: s.env.Zone, Naming: request.Naming, Row: s.env.Limits.Row()}}
	// A guessed type that is to grow could refuse the very values that make it.
	request.Known, request.Transient = request.Expected(), nil
	request.Known.Walk(func(path string, field *schema.Field) {
		if values[path] != nil {
			field.Type = schema.Type{}
		}
	})
	for _, g := range s.discovered {
		own, err := request.Merge(g.columns...)
		if err != nil {
			return err
		}
		columns := request.AsDocuments(own.Columns.Settle())
		err = s.formats[g.format].Read(ctx, g.inputs, columns, func(_ int, batch *rows.Batch) error {
			m.measure("", merged, columns, batch.Columns)
			// Bytes beside UUIDs of the same format are read as text, which fails only if they are not UTF-8.
			for _, bad := range batch.Bad {
				if v := values[bad.Column]; v != nil {
					v.NotUTF8 = true
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type measurer struct {
	values  map[string]*schema.Values
	options scalar.Options
}

func (m measurer) measure(prefix string, merged, own schema.Schema, columns []*rows.Column) {
	matcher := schema.Naming{Keep: true}.Matcher(merged)
	for i, column := range columns {
		at, _ := matcher.Find(own[i].Name)
		if column == nil || at < 0 {
			continue
		}
		path, into := prefix+merged[at].Name, merged[at].Type
		if column.Type.Kind.Nested() && column.Type.Kind == into.Kind {
			m.measure(path+".", into.Fields, own[i].Type.Fields, column.Children)
		} else if v := m.values[path]; v != nil {
			m.measureColumn(v, column, into)
		}
	}
}

func (m measurer) measureColumn(v *schema.Values, column *rows.Column, into schema.Type) {
	isBytes := column.Type.Kind == schema.Fixed || column.Type.Kind == schema.Binary
	if !isBytes && (into.Kind == schema.String || into.Kind >= schema.Int && into.Kind <= schema.Decimal) {
		scalar.Measure(&v.Digits, column)
		return
	}
	var text []byte
	parsed := rows.NewColumn(into)
	for row := range column.Len {
		switch kind := column.Type.Kind; {
		case column.IsNull(row):
		case isBytes:
			v.NotUTF8 = v.NotUTF8 || !utf8.Valid(column.Bytes(row))
		case kind == schema.String && !v.Misspelled:
			value := bytes.TrimSpace(column.Bytes(row))
			if plain, ok := spelling.PlainClock(text[:0], value); ok && into.Kind == schema.Time {
				value = plain
			}
			v.Misspelled = len(value) > 0 && m.options.Parse(parsed, value) != nil
			parsed.Truncate(0)
		}
	}
}
