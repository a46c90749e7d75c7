package partition

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// The transforms, spelled as in table metadata. Bucket and truncate are followed by their number in brackets.
const (
	Identity = "identity"
	year     = "year"
	month    = "month"
	day      = "day"
	hour     = "hour"
	bucket   = "bucket"
	truncate = "truncate"
	Void     = "void"
)

// transform is a parsed Field.Transform. n is the number of buckets or the width.
type transform struct {
	name string
	n    int
}

func parseTransform(text string) (transform, bool) {
	name, rest, hasNumber := strings.Cut(strings.ToLower(text), "[")
	switch name {
	case Identity, year, month, day, hour, Void:
		return transform{name: name}, !hasNumber
	case bucket, truncate:
		digits, closed := strings.CutSuffix(rest, "]")
		n, err := strconv.ParseInt(digits, 10, 32)
		return transform{name: name, n: int(n)}, closed && err == nil && n > 0
	default:
		return transform{}, false
	}
}

func (t transform) String() string {
	if t.n > 0 {
		return t.name + "[" + strconv.Itoa(t.n) + "]"
	}
	return t.name
}

// resultType also reports whether the transform takes the source type at all, and gives the hint for one that it does not.
func (t transform) resultType(source schema.Type) (result schema.Type, fits bool, hint string) {
	among := func(kinds ...schema.Kind) bool { return slices.Contains(kinds, source.Kind) }
	switch t.name {
	case year, month:
		return schema.Of(schema.Int), among(schema.Date, schema.Timestamp, schema.Timestamptz), "it needs a date or a timestamp"
	case day:
		return schema.Of(schema.Date), among(schema.Date, schema.Timestamp, schema.Timestamptz), "it needs a date or a timestamp"
	case hour:
		return schema.Of(schema.Int), among(schema.Timestamp, schema.Timestamptz), "it needs a timestamp"
	case bucket:
		fits = !source.Kind.Nested() && !among(schema.Boolean, schema.Float, schema.Double)
		return schema.Of(schema.Int), fits, "it takes any plain type but boolean, float and double"
	case truncate:
		fits = among(schema.Int, schema.Long, schema.Decimal, schema.String, schema.Binary)
		return source, fits, "it needs an int, long, decimal, string or binary"
	default:
		return source, !source.Kind.Nested(), "choose a column of a plain type"
	}
}

// granularity ranks the time transforms from fine to coarse. It is 0 for the others.
func (t transform) granularity() int {
	return 1 + slices.Index([]string{hour, day, month, year}, t.name)
}

// determines reports whether rows that share a value of t also share a value of other.
func (t transform) determines(other transform, source schema.Kind) bool {
	switch {
	case other.name == Void, t == other, t.name == Identity, t.name == day && source == schema.Date:
		return true
	case t.granularity() > 0:
		return other.granularity() > t.granularity()
	case t.name != other.name:
		return false
	case t.name == truncate && (source == schema.String || source == schema.Binary):
		return other.n <= t.n
	case t.name == truncate:
		return other.n%t.n == 0
	default:
		return t.n%other.n == 0
	}
}

// boundField is a partition field whose transform is bound to its source column.
type boundField struct {
	transform
	// path leads from a top-level column down through structs. It is nil for a void field whose source was dropped.
	path           []int
	column         string
	source, result schema.Type
}

func bind(sourceID int, transformText string, columns schema.Schema) (boundField, error) {
	t, known := parseTransform(transformText)
	if !known {
		return boundField{}, fault.New(fault.Unsupported, "the table is partitioned by the unknown transform %q", transformText).
			WithHint("use identity, year, month, day, hour, bucket or truncate")
	}
	path, name, source := locate(columns, sourceID)
	if path == nil && t.name == Void {
		return boundField{transform: t, source: schema.Of(schema.Int), result: schema.Of(schema.Int)}, nil
	}
	if path == nil {
		return boundField{}, fault.New(fault.SchemaMismatch, "a partition comes from field id %d, which is not a column of the table", sourceID)
	}
	result, fits, hint := t.resultType(source)
	if !fits {
		return boundField{}, fault.New(fault.Usage, "the %s transform does not take column %q, which is %s", t.name, name, source).
			WithHint("%s", hint)
	}
	return boundField{transform: t, path: path, column: name, source: source, result: result}, nil
}

// locate finds a field among the columns and inside their structs.
func locate(columns schema.Schema, id int) (path []int, name string, t schema.Type) {
	for i, field := range columns {
		if field.ID == id {
			return []int{i}, field.Name, field.Type
		}
		if field.Type.Kind != schema.Struct {
			continue
		}
		if path, name, t = locate(field.Type.Fields, id); path != nil {
			return append([]int{i}, path...), field.Name + "." + name, t
		}
	}
	return nil, "", schema.Type{}
}

func (s Spec) bind(columns schema.Schema) ([]boundField, error) {
	fields := make([]boundField, len(s.Fields))
	for i, field := range s.Fields {
		var err error
		if fields[i], err = bind(field.SourceID, field.Transform, columns); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// ResultType returns the type of the field's values. That of day is date.
func (f Field) ResultType(columns schema.Schema) (schema.Type, error) {
	bound, err := bind(f.SourceID, f.Transform, columns)
	return bound.result, err
}

// Partitioned reports whether the spec can tell any two rows apart.
func (s Spec) Partitioned() bool {
	return slices.ContainsFunc(s.Fields, func(field Field) bool { return field.Transform != Void })
}
