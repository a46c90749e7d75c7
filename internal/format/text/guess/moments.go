package guess

import (
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file reads dates and times that are not written as in ISO 8601.

func (r *Reading) convertMoment(c *rows.Column, text []byte, syntax Syntax) error {
	if c.Type.Epoch != 0 {
		if plain, ok := plainCount(text, r.finding.mark); ok {
			return r.rules.Scalar.Parse(c, plain)
		}
	}
	m, ok := scalar.ScanMoment(text)
	if !ok {
		date, isDate := spelling.ScanDate(text, r.rules.Dates)
		// A number in JSON could as well count days or seconds.
		if !isDate && (syntax != Literal || r.rules.Dates.Compact) {
			date, isDate = spelling.ScanCompactDate(text, r.rules.Dates)
		}
		if m, ok = date.Moment(r.finding.order); !isDate || !ok {
			return r.refuseMoment(text, c.Type)
		}
	}
	if cause := r.rules.Scalar.AppendMoment(c, m); cause != nil {
		return scalar.Refusal(text, c.Type, cause)
	}
	return nil
}

func plainCount(text []byte, mark spelling.Mark) ([]byte, bool) {
	plain, ok := spelling.PlainNumber(nil, text, mark)
	_, length := scalar.ScanNumber(plain)
	return plain, ok && length == len(plain)
}

// refuseMoment names the flag that would read a text, if there is one.
func (r *Reading) refuseMoment(text []byte, into schema.Type) error {
	refusal := scalar.Refusal(text, into, nil)
	_, isDate := spelling.ScanDate(text, r.rules.Dates)
	_, hasFullYear := spelling.ScanDate(text, spelling.DateFormat{})
	date, mayBeDate := spelling.ScanDate(text, spelling.DateFormat{ShortYear: true})
	_, byPoint := plainCount(text, spelling.Point)
	_, byComma := plainCount(text, spelling.Comma)
	unit, shown := scalar.LikelyEpochUnit(text), dateSigns(date)
	switch {
	case mayBeDate && !isDate:
		refusal.Hint = "a year of two digits needs a flag such as " + dateFlag(sureDayFirst, string(text), true)
	case mayBeDate && date.NeedsOrder() && shown&ways != 0:
		refusal.Reason += ": it has " + wayWords[shown&ways]
		refusal.Hint = r.finding.flagHint("if the source writes its dates so, pass " + dateFlag(shown&ways, string(text), !hasFullYear))
	case hasFullYear && date.NeedsOrder() && shown != 0:
		refusal.Reason += ": it has the year last"
		refusal.Hint = "if the source writes its dates so, pass " + dateFlag(sureDayFirst, string(text), false) + " or " + dateFlag(sureMonthFirst, string(text), false)
	case into.Epoch != 0 && byComma:
		refusal.Hint = "if its comma is a decimal mark, pass --decimal-comma"
	case into.Epoch != 0 && byPoint:
		refusal.Hint = "if its point is a decimal mark, pass --decimal-comma=false"
	case byPoint && len(text) == len("20260131") && (into.Kind == schema.Date || r.rules.Dates.Compact):
		refusal.Hint = "if it is a date, give its order with --date-format YYYYMMDD, DDMMYYYY or MMDDYYYY"
	case unit != "" && into.Kind != schema.Date:
		refusal.Hint = "if it counts time since 1970, say so with --epoch " + shell.Join(r.finding.Column.Path+"="+unit)
	}
	return refusal
}
