package partition

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// ParseFilter reads terms such as `region=eu` and `day(ts)=2026-12-24`. Each text may hold several, between commas.
// A bare null is NULL. A value in quotes is taken as it is: 'null', 'a,b', or nothing at all for the empty string.
func ParseFilter(terms []string, columns schema.Schema) (Filter, error) {
	var filter Filter
	for _, text := range terms {
		var err error
		if filter, err = filter.extend(text, columns); err != nil {
			return nil, explain(err, "partition "+strconv.Quote(text), "write it like 'region=eu,day(ts)=2026-12-24', and quote a value that holds a comma")
		}
	}
	return filter, nil
}

func (f Filter) extend(text string, columns schema.Schema) (Filter, error) {
	s := &scanner{rest: text}
	for more := true; more; more = s.symbol(",") {
		term, err := s.term(columns)
		if err != nil {
			return nil, err
		}
		for _, other := range f {
			if other.SourceID == term.SourceID && other.Transform == term.Transform {
				return nil, fault.New(fault.Usage, "%s and %s fix the same thing", other.Text, term.Text).
					WithHint("give one value; --dynamic replaces several partitions at once")
			}
		}
		f = append(f, term)
	}
	return f, s.end()
}

func (s *scanner) term(columns schema.Schema) (Term, error) {
	start := strings.TrimSpace(s.rest)
	b, sourceID, err := s.field(columns)
	if err != nil {
		return Term{}, err
	}
	if !s.symbol("=") {
		return Term{}, fault.New(fault.Usage, "expected \"=\" and a value after %s", b.text())
	}
	text, quoted, err := s.token(",")
	term := Term{SourceID: sourceID, Transform: b.String(), Text: strings.TrimSpace(start[:len(start)-len(s.rest)])}
	switch {
	case err != nil, !quoted && strings.EqualFold(text, "null"):
	case !quoted && text == "":
		err = fault.New(fault.Usage, "%s has no value", b.text()).WithHint("write null for NULL, or '' for the empty string")
	case b.altersCode(text, columns):
		err = fault.New(fault.SchemaMismatch, "%s would be altered to fit the guessed type of column %q, %s", text, b.column, b.source).
			WithHint("spell it as loader scan prints the partition's values, or change the column with %s", schema.RetypeFlags(b.column, "string"))
	default:
		term.Value, err = b.parseValue(text)
	}
	return term, err
}

// altersCode reports whether a value says more than a guessed column would keep, as 01 does.
func (b boundField) altersCode(text string, columns schema.Schema) bool {
	guessed := false
	columns.Walk(func(path string, field *schema.Field) { guessed = guessed || path == b.column && field.WasGuessed() })
	if !guessed || b.name != Identity && b.name != truncate {
		return false
	}
	switch digits := strings.TrimPrefix(text, "-"); b.source.Kind {
	case schema.Long, schema.Double, schema.Decimal:
		return strings.HasPrefix(digits, "+") || len(digits) > 1 && digits[0] == '0' && digits[1] != '.'
	case schema.Boolean:
		return !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false")
	default:
		return false
	}
}

// timeLayouts spell the values of the time transforms, in UTC. A day is a date like any other.
var timeLayouts = [...]string{1: "2006-01-02T15", 3: "2006-01", 4: "2006"}

func (b boundField) parseValue(text string) ([]byte, error) {
	if layout := timeLayouts[b.granularity()]; layout != "" {
		moment, err := time.Parse(layout, text)
		if err != nil {
			example := time.Date(2026, time.December, 24, 9, 0, 0, 0, time.UTC).Format(layout)
			return nil, fault.New(fault.Usage, "%q is no value of %s", text, b.text()).WithHint("write it like %s", example)
		}
		source := rows.NewColumn(schema.Of(schema.Timestamp))
		rows.Append(source, moment.UnixMicro())
		return b.valueOf(source), nil
	}
	parsed := rows.NewColumn(b.result)
	if err := scalar.Parse(parsed, []byte(text)); err != nil {
		return nil, fault.New(fault.Usage, "%q is no value of %s: %w", text, b.text(), err)
	}
	value := parsed.Single(0)
	switch b.name {
	case Identity:
		return b.valueOf(parsed), nil
	case bucket:
		if number := int(rows.Values[int32](parsed)[0]); number < 0 || number >= b.n {
			return nil, fault.New(fault.Usage, "%s is never %d", b.text(), number).WithHint("give a bucket from 0 to %d", b.n-1)
		}
	case truncate, Void:
		if truncated := b.valueOf(parsed); !sameValue(truncated, value) {
			return nil, fault.New(fault.Usage, "%s is never %s", b.text(), text).WithHint("that value lies in partition %s", b.valueText(truncated))
		}
	}
	return value, nil
}

// valueOf transforms the first row of a column.
func (b boundField) valueOf(source *rows.Column) []byte {
	if b.name == Void || source.IsNull(0) {
		return nil
	}
	return b.apply(rows.NewColumn(b.result), source).Single(0)
}

func sameValue(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// String gives the form that ParseFilter reads.
func (f Filter) String() string {
	texts := make([]string, len(f))
	for i, term := range f {
		texts[i] = term.Text
	}
	return strings.Join(texts, ",")
}

// asPartition returns a spec with a field for each term, and the values of the one partition that the filter selects.
func (f Filter) asPartition() (spec Spec, values [][]byte) {
	for _, term := range f {
		spec.Fields = append(spec.Fields, Field{SourceID: term.SourceID, Transform: term.Transform})
		values = append(values, term.Value)
	}
	return spec, values
}

// Fits refuses a filter that would cut through a partition of the spec. A coarser term is fine:
// day(ts) fixes 24 partitions of hour(ts).
func (f Filter) Fits(spec Spec, columns schema.Schema) error {
	fields, err := spec.bind(columns)
	if err != nil {
		return err
	}
	for _, term := range f {
		wanted, err := bind(term.SourceID, term.Transform, columns)
		switch {
		case err != nil:
			return err
		case !spec.Partitioned():
			return fault.New(fault.Usage, "%s names a partition, but the table is not partitioned", term.Text).WithHint("leave out --partition")
		case !slices.ContainsFunc(fields, wanted.followsFrom):
			return fault.New(fault.Usage, "%s is not a partition of the table", term.Text).WithHint("the table is partitioned by %s", spec.Text(columns))
		}
	}
	return nil
}

func (b boundField) followsFrom(other boundField) bool {
	return slices.Equal(b.path, other.path) && other.determines(b.transform, b.source.Kind)
}

// Constant returns the value to which the filter fixes a column, which a row may therefore omit.
func (f Filter) Constant(columnID int) (value []byte, fixed bool) {
	for _, term := range f {
		if term.SourceID == columnID && term.Transform == Identity {
			return term.Value, true
		}
	}
	return nil, false
}

// Checker tests rows against a Filter. It is not safe for concurrent use.
type Checker struct {
	filter     Filter
	evaluators []evaluator
	wanted     []*rows.Column
	columns    []rows.Column
	misses     []Miss
}

// Miss is a row outside a Filter.
type Miss struct {
	Row int
	// Term is the first term that the row does not meet, and Column the dotted path of that term's source column.
	Term   *Term
	Column string
}

// NewChecker prepares to test batches that have these columns. A nil column counts as NULL.
func NewChecker(filter Filter, columns schema.Schema) (*Checker, error) {
	spec, values := filter.asPartition()
	fields, err := spec.bind(columns)
	if err != nil {
		return nil, err
	}
	c := &Checker{filter: filter, evaluators: newEvaluators(fields), columns: make([]rows.Column, len(fields))}
	for i, b := range fields {
		wanted, err := columnOf(b.result, values[i])
		if err != nil {
			return nil, err
		}
		c.wanted = append(c.wanted, wanted)
	}
	return c, nil
}

func columnOf(t schema.Type, value []byte) (*rows.Column, error) {
	column := rows.NewColumn(t)
	return column, column.AppendSingle(value)
}

// Outside returns the rows that do not meet the filter, in rising order. They are valid until the next call.
func (c *Checker) Outside(batch *rows.Batch) []Miss {
	c.misses = c.misses[:0]
	allInside := true
	for i := 0; i < len(c.evaluators) && batch.Len > 0; i++ {
		c.columns[i] = c.evaluators[i].evaluate(batch)
		allInside = allInside && c.meets(i, 0) && uniform(&c.columns[i])
	}
	for row := 0; row < batch.Len && !allInside; row++ {
		for i := range c.columns {
			if !c.meets(i, row) {
				c.misses = append(c.misses, Miss{Row: row, Term: &c.filter[i], Column: c.evaluators[i].column})
				break
			}
		}
	}
	return c.misses
}

func (c *Checker) meets(term, row int) bool {
	got, wanted := &c.columns[term], c.wanted[term]
	if got.IsNull(row) || wanted.IsNull(0) {
		return got.IsNull(row) == wanted.IsNull(0)
	}
	return bytes.Equal(got.Bytes(row), wanted.Bytes(0))
}
