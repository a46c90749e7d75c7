package encode

import (
	"math"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/parquet/encode/zframe"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

const (
	minPageBytes = 1 << 10
	maxPageBytes = 2 << 20
)

// physical is how Parquet stores a value. The numbers are the format's.
type physical int32

const (
	typeBoolean physical = 0
	typeInt32   physical = 1
	typeInt64   physical = 2
	typeFloat   physical = 4
	typeDouble  physical = 5
	typeBytes   physical = 6
	typeFixed   physical = 7
)

// Layout is what the files of one schema and one table have in common. It is safe for concurrent use.
type Layout struct {
	options
	schema  schema.Schema
	leaves  []*leaf
	metrics Metrics
	limits  *resource.Limits
	pool    *pool
}

// leaf is a column of the file: a field that is not nested, with its path.
type leaf struct {
	schema.Field
	// steps lead from the top-level column down to the field itself.
	steps []step
	// names is the path in Parquet's schema, which has a level more for each list and map.
	names          []string
	maxDef, maxRep byte
	physical       physical
	// width is the size of a value in a rows.Column, and stored its size in the file. Both are 0 for byte arrays.
	width, stored int
	// boundLength is how much of a bound a manifest keeps.
	boundLength int
	// indexMethod and valueMethod remember how to compress pages of dictionary indexes and of values.
	indexMethod, valueMethod zframe.MethodCache
}

type step struct {
	name string
	// index is the field's position among its siblings.
	index    int
	required bool
	// rep is the repetition level of the field's elements, or 0 if it is no list or map.
	rep byte
}

// NewLayout prepares to write files of a schema, as the table's properties say.
func NewLayout(columns schema.Schema, tableProperties map[string]string, limits *resource.Limits) (*Layout, error) {
	p := &properties{values: tableProperties}
	l := &Layout{options: p.options(), schema: columns, metrics: p.metrics(columns), limits: limits, pool: poolOf(limits)}
	l.addLeaves(columns, &leaf{})
	// Every leaf has an open page and a dictionary, so a wide table gets small ones.
	share := limits.Buffer() / 6 / int64(max(len(l.leaves), 1))
	l.pageBytes = min(l.pageBytes, max(min(share, l.groupBytes/8), minPageBytes))
	l.dictionaryBytes = min(l.dictionaryBytes, max(2*share, minPageBytes))
	return l, p.err
}

func (l *Layout) addLeaves(fields schema.Schema, parent *leaf) {
	for i, field := range fields {
		node := &leaf{Field: field, names: append(slices.Clip(parent.names), field.Name), maxDef: parent.maxDef, maxRep: parent.maxRep}
		next := step{name: field.Name, index: i, required: field.Required}
		if !field.Required {
			node.maxDef++
		}
		if group := repeatedGroup(field.Type); group != "" {
			node.names = append(node.names, group)
			node.maxDef++
			node.maxRep++
			next.rep = node.maxRep
		}
		node.steps = append(slices.Clip(parent.steps), next)
		if field.Type.Kind.Nested() {
			l.addLeaves(field.Type.Fields, node)
			continue
		}
		node.width, node.boundLength = rows.Width(field.Type), l.metrics.mode(field.ID).boundLength
		node.physical, node.stored = storedAs(field.Type)
		l.leaves = append(l.leaves, node)
	}
}

func (l *leaf) path() string {
	names := make([]string, len(l.steps))
	for i, step := range l.steps {
		names[i] = step.name
	}
	return strings.Join(names, ".")
}

// repeatedGroup names the middle level of a list or map, and is empty for other types.
func repeatedGroup(t schema.Type) string {
	switch t.Kind {
	case schema.List:
		return "list"
	case schema.Map:
		return "key_value"
	default:
		return ""
	}
}

func storedAs(t schema.Type) (physical, int) {
	switch t.Kind {
	case schema.Boolean:
		return typeBoolean, 1
	case schema.Int, schema.Date:
		return typeInt32, 4
	case schema.Long, schema.Time, schema.Timestamp, schema.Timestamptz:
		return typeInt64, 8
	case schema.Float:
		return typeFloat, 4
	case schema.Double:
		return typeDouble, 8
	case schema.UUID, schema.Fixed:
		return typeFixed, rows.Width(t)
	case schema.Decimal:
		return decimalStoredAs(t.Precision)
	default:
		return typeBytes, 0
	}
}

func decimalStoredAs(precision int) (physical, int) {
	switch {
	case precision <= 9:
		return typeInt32, 4
	case precision <= rows.MaxLongPrecision:
		return typeInt64, 8
	default:
		return typeFixed, int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	}
}
