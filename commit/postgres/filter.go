package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

const everyRow = "true"

func (l *layout) removalCondition(spec *commit.Spec) (string, error) {
	if spec.Operation != commit.Overwrite {
		if spec.Replace == nil || len(spec.Replace.Values) == 0 {
			return "", nil
		}
		return l.stored(l.byID(spec.Replace.Column)) + " IN (" + join(spec.Replace.Values, ", ", pgclient.Literal) + ")", nil
	}
	conditions := []string{everyRow}
	for _, term := range spec.Filter {
		condition, err := l.condition(term)
		if err != nil {
			return "", err
		}
		conditions = append(conditions, condition)
	}
	return strings.Join(conditions, " AND "), nil
}

// condition is the SQL for a term of a partition filter, in a form that indexes and partition pruning can use.
func (l *layout) condition(term partition.Term) (string, error) {
	unsupported := fault.New(fault.Usage, "PostgreSQL cannot select the rows with %s", term.Text).
		WithHint("name a column's value, or its year, month, day or hour, or truncate a number or a string")
	b := l.byID(term.SourceID)
	if b == nil {
		return "", unsupported
	}
	column, kind := l.stored(b), b.field.Type.Kind
	if term.Value == nil {
		return column + " IS NULL", nil
	}
	if from, to, timed := period(term); timed {
		return fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", column, timeLiteral(from), timeLiteral(to)), nil
	}
	var width int
	if _, err := fmt.Sscanf(term.Transform, "truncate[%d]", &width); err != nil && term.Transform != partition.Identity {
		return "", unsupported
	}
	value := rows.NewColumn(b.field.Type)
	if err := value.AppendSingle(term.Value); err != nil {
		return "", fault.New(fault.Internal, "the value of %s: %w", term.Text, err)
	}
	switch text := valueLiteral(value); {
	case width == 0:
		return column + " = " + text, nil
	case kind == schema.String:
		return fmt.Sprintf("left(%s::text, %d) = %s", column, width, text), nil
	case kind == schema.Binary:
		return fmt.Sprintf("substr(%s, 1, %d) = %s", column, width, text), nil
	default:
		return fmt.Sprintf("%s >= %s::numeric AND %[1]s < %[2]s::numeric + %de-%d", column, text, width, b.field.Type.Scale), nil
	}
}

// period returns the span of time that a term stands for, if its transform is one of time.
func period(term partition.Term) (from, to time.Time, timed bool) {
	if len(term.Value) != 4 {
		return from, to, false
	}
	n, epoch := int(int32(binary.LittleEndian.Uint32(term.Value))), time.Unix(0, 0).UTC()
	switch term.Transform {
	case "year":
		return epoch.AddDate(n, 0, 0), epoch.AddDate(n+1, 0, 0), true
	case "month":
		return epoch.AddDate(0, n, 0), epoch.AddDate(0, n+1, 0), true
	case "day":
		return epoch.AddDate(0, 0, n), epoch.AddDate(0, 0, n+1), true
	case "hour":
		from = time.Unix(int64(n)*3600, 0).UTC()
		return from, from.Add(time.Hour), true
	default:
		return from, to, false
	}
}

func valueLiteral(value *rows.Column) string {
	switch value.Type.Kind {
	case schema.Date:
		return timeLiteral(time.Unix(0, 0).UTC().AddDate(0, 0, int(rows.Values[int32](value)[0])))
	case schema.Timestamp, schema.Timestamptz:
		return timeLiteral(time.UnixMicro(rows.Values[int64](value)[0]).UTC())
	case schema.Binary, schema.Fixed:
		return pgclient.Literal(`\x` + hex.EncodeToString(value.Bytes(0)))
	default:
		return pgclient.Literal(string(scalar.AppendText(nil, value, 0)))
	}
}

// timeLiteral suits a date and both kinds of timestamp, each of which ignores the parts that it lacks.
func timeLiteral(t time.Time) string {
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	return fmt.Sprintf("'%04d-%s+00%s'", year, t.Format("01-02 15:04:05.000000"), era)
}
