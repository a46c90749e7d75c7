package partition

import (
	"fmt"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Text gives the spec in the form that ParseSpec reads, without its void fields.
func (s Spec) Text(columns schema.Schema) string {
	return s.join(columns, func(_ int, l level) string { return l.text() })
}

// Describe names one partition in the form that ParseFilter reads: day(ts)=2026-12-24,region=eu.
func (s Spec) Describe(columns schema.Schema, values [][]byte) string {
	return s.join(columns, func(i int, l level) string {
		if i >= len(values) {
			return l.text()
		}
		return l.text() + "=" + l.valueText(values[i])
	})
}

// join gives a field's bare name where its column was dropped or its transform is unknown.
func (s Spec) join(columns schema.Schema, text func(int, level) string) string {
	var parts []string
	for i, field := range s.Fields {
		switch l, err := bind(field.SourceID, field.Transform, columns); {
		case err != nil:
			parts = append(parts, field.Name)
		case l.name != Void:
			parts = append(parts, text(i, l))
		}
	}
	return strings.Join(parts, ",")
}

func (l level) text() string {
	column := quoteIfNeeded(l.column, `"`, nameStops)
	switch {
	case l.name == Identity:
		return column
	case l.n > 0:
		return fmt.Sprintf("%s(%d,%s)", l.name, l.n, column)
	default:
		return l.name + "(" + column + ")"
	}
}

func (l level) valueText(value []byte) string {
	column, err := columnOf(l.result, value)
	switch layout := timeLayouts[l.grain()]; {
	case err != nil:
		return fmt.Sprintf("0x%x", value)
	case value == nil:
		return "null"
	case layout != "":
		return l.start(rows.Values[int32](column)[0]).Format(layout)
	default:
		return quoteIfNeeded(string(scalar.AppendText(nil, column, 0)), "'", ",")
	}
}

// start returns the first moment of a partition of a time transform.
func (t transform) start(value int32) time.Time {
	epoch := time.Unix(0, 0).UTC()
	switch t.name {
	case year:
		return epoch.AddDate(int(value), 0, 0)
	case month:
		return epoch.AddDate(0, int(value), 0)
	case day:
		return epoch.AddDate(0, 0, int(value))
	default:
		return time.Unix(int64(value)*3600, 0).UTC()
	}
}

func quoteIfNeeded(text, quote, stops string) string {
	if text != "" && text == strings.TrimSpace(text) && !strings.EqualFold(text, "null") && !strings.ContainsAny(text, stops+"\"'`") {
		return text
	}
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}
