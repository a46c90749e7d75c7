package partition

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// firstFieldID is where Iceberg starts to number partition fields.
const firstFieldID = 1000

// ParseSpec reads a partitioning such as `day(ts),bucket(16,id),region`. The columns must have their ids.
// An empty text gives the unpartitioned spec.
func ParseSpec(text string, columns schema.Schema) (Spec, error) {
	var spec Spec
	var fields []boundField
	if strings.TrimSpace(text) == "" {
		return spec, nil
	}
	for s := (&scanner{rest: text}); ; {
		b, sourceID, err := s.field(columns)
		if err == nil {
			err = checkNotRedundant(b, fields)
		}
		more := err == nil && s.symbol(",")
		if err == nil && !more {
			err = s.end()
		}
		if err != nil {
			return Spec{}, explain(err, "partitioning "+strconv.Quote(text), "write it like 'day(ts),bucket(16,id),region'")
		}
		fields = append(fields, b)
		spec.Fields = append(spec.Fields, Field{
			ID: firstFieldID + len(spec.Fields), SourceID: sourceID, Name: fieldName(b, spec, columns), Transform: b.String(),
		})
		if !more {
			return spec, nil
		}
	}
}

func explain(err error, place, hint string) error {
	explained := fault.From(err).At(place)
	if explained.Hint == "" {
		explained.Hint = hint
	}
	return explained
}

func checkNotRedundant(b boundField, earlier []boundField) error {
	for _, other := range earlier {
		if slices.Equal(other.path, b.path) && (other.transform == b.transform || other.granularity() > 0 && b.granularity() > 0) {
			return fault.New(fault.Usage, "%s repeats %s", b.text(), other.text()).WithHint("keep one of them")
		}
	}
	return nil
}

// fieldName names a partition field as Iceberg's Java library does. Only an identity field may share its name with a column.
func fieldName(b boundField, earlier Spec, columns schema.Schema) string {
	base := b.column + "_" + b.name
	switch b.name {
	case Identity:
		base = b.column
	case truncate:
		base = b.column + "_trunc"
	case Void:
		base = b.column + "_null"
	}
	columnNames, fieldNames := map[string]bool{}, map[string]bool{}
	columns.WalkPaths(func(path, short string, _ *schema.Field) {
		columnNames[schema.Lower(path)], columnNames[schema.Lower(short)] = true, true
	})
	for _, field := range earlier.Fields {
		fieldNames[schema.AvroName(field.Name)] = true // as manifests spell it
	}
	name := base
	for n := 2; fieldNames[schema.AvroName(name)] || columnNames[schema.Lower(name)] && (b.name != Identity || name != base); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

// scanner reads the texts of specs and filters.
type scanner struct{ rest string }

func (s *scanner) symbol(symbol string) (found bool) {
	s.rest, found = strings.CutPrefix(strings.TrimSpace(s.rest), symbol)
	return found
}

func (s *scanner) end() error {
	if rest := strings.TrimSpace(s.rest); rest != "" {
		return fault.New(fault.Usage, "unexpected %.20q", rest)
	}
	return nil
}

// token reads a quoted text, in which a doubled quote stands for itself, or else up to one of the stops.
func (s *scanner) token(stops string) (text string, quoted bool, err error) {
	for _, quote := range []string{`"`, `'`, "`"} {
		if !s.symbol(quote) {
			continue
		}
		var parts []string
		for doubled := true; doubled; {
			part, rest, closed := strings.Cut(s.rest, quote)
			if !closed {
				return "", false, fault.New(fault.Usage, "the quote %s never closes", quote)
			}
			parts = append(parts, part)
			s.rest, doubled = strings.CutPrefix(rest, quote)
		}
		return strings.Join(parts, quote), true, nil
	}
	length := strings.IndexAny(s.rest, stops)
	if length < 0 {
		length = len(s.rest)
	}
	text, s.rest = strings.TrimSpace(s.rest[:length]), s.rest[length:]
	return text, false, nil
}

const nameStops = "(),="

// field reads a column, or a transform of one.
func (s *scanner) field(columns schema.Schema) (_ boundField, sourceID int, _ error) {
	name, _, err := s.token(nameStops)
	t := transform{name: Identity}
	if err == nil && s.symbol("(") {
		t, name, err = s.call(name)
	}
	if err != nil {
		return boundField{}, 0, err
	}
	if name == "" {
		return boundField{}, 0, fault.New(fault.Usage, "expected a column name")
	}
	field, found := findColumn(columns, name)
	if !found {
		return boundField{}, 0, fault.New(fault.Usage, "the table has no column %q", name).
			WithHint("its columns are %.200s", strings.Join(columns.Names(), ", "))
	}
	b, err := bind(field.ID, t.String(), columns)
	return b, field.ID, err
}

// call reads what follows "function(". It takes Spark's plural names, and the number on either side of the column.
func (s *scanner) call(function string) (t transform, column string, err error) {
	name := strings.TrimSuffix(strings.ToLower(function), "s")
	column, quoted, err := s.token(nameStops)
	if err == nil && (name == bucket || name == truncate) {
		var number string
		if s.symbol(",") {
			number, _, err = s.token(nameStops)
		}
		if _, notNumber := strconv.Atoi(column); notNumber == nil && !quoted {
			column, number = number, column
		}
		if _, valid := parseTransform(name + "[" + number + "]"); err == nil && !valid {
			err = fault.New(fault.Usage, "%s needs a column and a number from 1 to 2147483647", name).WithHint("write it like %s(16,id)", name)
		}
		name += "[" + number + "]"
	}
	t, known := parseTransform(name)
	switch {
	case err != nil:
	case !known:
		err = fault.New(fault.Usage, "unknown transform %q", function).WithHint("use year, month, day, hour, bucket or truncate")
	case !s.symbol(")"):
		err = fault.New(fault.Usage, "expected \")\" after %q", column)
	}
	return t, column, err
}

// findColumn matches a name as an input column's name is matched. It also takes a dotted path into structs.
func findColumn(columns schema.Schema, name string) (schema.Field, bool) {
	if index := columns.Index(name); index >= 0 {
		return columns[index], true
	}
	for _, field := range columns {
		if rest, inside := strings.CutPrefix(name, field.Name+"."); inside && field.Type.Kind == schema.Struct {
			if found, ok := findColumn(field.Type.Fields, rest); ok {
				return found, true
			}
		}
	}
	if index, err := (schema.Naming{}).Matcher(columns).Find(name); err == nil && index >= 0 {
		return columns[index], true
	}
	return schema.Field{}, false
}
