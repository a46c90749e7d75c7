package files

import (
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
	"github.com/lakeload/lakeload/internal/source"
)

const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// folderOptions are the flags for text that apply to the values of col=value folders too.
type folderOptions struct {
	nulls        []string
	dates        spelling.DateFormat
	decimalComma bool
}

func (s *files) folderOptions() folderOptions {
	o := s.options.Text
	dates, _ := spelling.ParseDateFormat(o.DateFormat) // Open has validated it.
	return folderOptions{o.Nulls, dates, o.DecimalComma != nil && *o.DecimalComma}
}

func (o folderOptions) isNull(value string) bool {
	return value == hiveNull || slices.Contains(o.nulls, value)
}

// plain respells a date or a number as the flags say, for a column of a kind, which may be unknown yet.
func (o folderOptions) plain(value string, into schema.Kind) string {
	isTime := into == schema.Date || into == schema.Timestamp || into == schema.Timestamptz
	if o.decimalComma && (into == schema.Unknown || into >= schema.Int && into <= schema.Decimal) {
		if number, ok := spelling.PlainNumber(nil, []byte(value), spelling.Comma); ok {
			value = string(number)
		}
	}
	if o.dates.Order == 0 || !isTime && into != schema.Unknown {
		return value
	}
	date, ok := spelling.ScanDate([]byte(value), o.dates)
	if !ok && isTime {
		date, ok = spelling.ScanCompactDate([]byte(value), o.dates)
	}
	moment, exists := date.Moment(o.dates.Order)
	column := rows.NewColumn(schema.Of(kindOf(moment)))
	if !ok || !exists || !isTime && !date.Plausible() || (scalar.Options{}).AppendMoment(column, moment) != nil {
		return value
	}
	return string(scalar.AppendText(nil, column, 0))
}

func kindOf(moment scalar.Moment) schema.Kind {
	switch {
	case moment.Parts&scalar.HasOffset != 0:
		return schema.Timestamptz
	case moment.Parts&scalar.HasClock != 0:
		return schema.Timestamp
	}
	return schema.Date
}

// misfit names the first file in a folder whose value is of another kind than the table's column, if there is one.
func (o folderOptions) misfit(list []*file, request source.Request) string {
	matcher := request.Naming.InputMatcher("", request.Known)
	for _, f := range list {
		for name, value := range f.folderValues() {
			at, _ := matcher.Find(name)
			if at < 0 || o.isNull(value) || value == "" || request.Known[at].Type.Kind == schema.String {
				continue
			}
			if unifyFolders(request.Known[at].Type, schema.Of(o.guess(value)), false).Kind != request.Known[at].Type.Kind {
				return f.name
			}
		}
	}
	return ""
}

func (o folderOptions) guessFolders(list []*file) schema.Schema {
	var fields schema.Schema
	wide := map[string]bool{}
	for _, f := range list {
		for name, value := range f.folderValues() {
			at := fields.Index(name)
			if at < 0 {
				at, fields = len(fields), append(fields, schema.Field{Name: name, Origin: schema.Origin{Guessed: true}})
			}
			if !o.isNull(value) && value != "" {
				wide[name] = wide[name] || len(value) > 15
				fields[at].Type = unifyFolders(fields[at].Type, schema.Of(o.guess(value)), wide[name])
			}
		}
	}
	return fields
}

// unifyFolders lets whole numbers become doubles unless some are wide, with more digits than a double is sure to keep.
func unifyFolders(a, b schema.Type, wide bool) schema.Type {
	var values *schema.Values
	if !wide {
		values = new(schema.Values)
	}
	if common, direct := schema.Unify(nil, []schema.Type{a, b}, values); direct {
		return common
	}
	return schema.Of(schema.String)
}

// guess types a folder's value as a field of a text file is typed: a code such as 007 stays a string.
func (o folderOptions) guess(spelled string) schema.Kind {
	value := []byte(o.plain(spelled, schema.Unknown))
	digits := strings.TrimPrefix(string(value), "-")
	if n, length := scalar.ScanNumber(value); length == len(value) {
		padded := len(digits) > 1 && digits[0] == '0' && digits[1] != '.'
		if padded || value[0] == '+' || n.Form&scalar.HasExponent != 0 {
			return schema.String
		}
		if _, whole := n.Long(); whole {
			return schema.Long
		}
		if _, faithful := n.Double(value); faithful && n.Form&scalar.HasPoint != 0 {
			return schema.Double
		}
	}
	switch moment, isMoment := scalar.ScanMoment(value); {
	case isMoment:
		return kindOf(moment)
	case strings.EqualFold(string(value), "true"), strings.EqualFold(string(value), "false"):
		return schema.Boolean
	default:
		return schema.String
	}
}
