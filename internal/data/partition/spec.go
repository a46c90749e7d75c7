// Package partition computes which Iceberg partition a row belongs to.
package partition

import (
	"fmt"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Spec is a table's partitioning. Without fields the table is unpartitioned.
type Spec struct {
	ID     int     `json:"id"`
	Fields []Field `json:"fields,omitempty"`
}

// Field is a partition field: a transform of one source column.
type Field struct {
	ID       int    `json:"id"`
	SourceID int    `json:"source_id"`
	Name     string `json:"name"`
	// Transform is spelled as in table metadata: identity, year, month, day, hour, bucket[16], truncate[4] or void.
	Transform string `json:"transform"`
}

// Filter fixes some partition values, as `region=eu,day(ts)=2026-12-24` does. A row is inside if it meets every term.
type Filter []Term

// Term says that a transform of a column has one value.
type Term struct {
	SourceID  int    `json:"source_id"`
	Transform string `json:"transform"`
	// Value is in Iceberg's single-value binary form. NULL is nil.
	Value []byte `json:"value"`
	// Text is the term as the user gave it.
	Text string `json:"text"`
}

// Text gives the spec in the form that ParseSpec reads, without its void fields.
func (s Spec) Text(columns schema.Schema) string {
	return s.join(columns, func(_ int, b boundField) string { return b.text() })
}

// Describe names one partition in the form that ParseFilter reads: day(ts)=2026-12-24,region=eu.
func (s Spec) Describe(columns schema.Schema, values [][]byte) string {
	return s.join(columns, func(i int, b boundField) string {
		if i >= len(values) {
			return b.text()
		}
		return b.text() + "=" + b.valueText(values[i])
	})
}

// join lists the fields between commas. A field whose column was dropped, or whose transform is unknown, is given by its name.
func (s Spec) join(columns schema.Schema, text func(int, boundField) string) string {
	var parts []string
	for i, field := range s.Fields {
		switch b, err := bind(field.SourceID, field.Transform, columns); {
		case err != nil:
			parts = append(parts, field.Name)
		case b.name != Void:
			parts = append(parts, text(i, b))
		}
	}
	return strings.Join(parts, ",")
}

func (b boundField) text() string {
	column := quoteIfNeeded(b.column, `"`, nameStops)
	switch {
	case b.name == Identity:
		return column
	case b.n > 0:
		return fmt.Sprintf("%s(%d,%s)", b.name, b.n, column)
	default:
		return b.name + "(" + column + ")"
	}
}

func (b boundField) valueText(value []byte) string {
	column, err := columnOf(b.result, value)
	switch layout := timeLayouts[b.granularity()]; {
	case err != nil:
		return fmt.Sprintf("0x%x", value)
	case value == nil:
		return "null"
	case layout != "":
		return b.start(rows.Values[int32](column)[0]).Format(layout)
	default:
		return quoteIfNeeded(string(scalar.AppendText(nil, column, 0)), "'", ",")
	}
}

// start returns the first moment of a partition by year, month or hour.
func (t transform) start(value int32) time.Time {
	epoch := time.Unix(0, 0).UTC()
	switch t.name {
	case year:
		return epoch.AddDate(int(value), 0, 0)
	case month:
		return epoch.AddDate(0, int(value), 0)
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
