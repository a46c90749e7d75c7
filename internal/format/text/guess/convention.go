package guess

import (
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// Finding is a column's evidence in a group of files that are spelled alike, and what follows from it.
type Finding struct {
	Column   *Column
	Evidence Evidence
	// Place says where the column was first seen.
	Place string
	// Tentative says that a sample is not enough: a Reading could not check the rest of the input against it.
	Tentative bool

	mark  spelling.Mark
	order spelling.Order
	// markHolds says that more numbers with this mark cannot change anything.
	markHolds bool
	ambiguity error
	shape     shape
	concluded schema.Type
}

// Settle decides the decimal mark and the date order of each column of one group. A column's own values decide;
// where all of those have two readings, the other columns do. Semicolons separate fields where commas are
// decimal marks, so in such files 1.234 is ambiguous too.
func Settle(rules *Rules, group []*Finding, semicolons bool) {
	var shown signs
	for _, f := range group {
		if !f.isText() {
			shown |= f.Evidence.signs
		}
	}
	for _, f := range group {
		f.Tentative, f.ambiguity, f.mark, f.order = false, nil, rules.Mark, rules.Dates.Order
		f.markHolds = rules.Mark != 0
		if f.mark == 0 {
			f.settleMark(shown, semicolons)
		}
		if f.order == 0 {
			f.settleOrder(shown)
		}
		if f.shape = f.Evidence.shapeBy(f.mark); f.isText() {
			f.shape.kinds |= sawText
			f.Tentative = false
		}
	}
}

func (e *Evidence) shapeBy(mark spelling.Mark) shape {
	if mark == spelling.Comma {
		return shape{kinds: e.kinds, digits: e.byComma}
	}
	return shape{kinds: e.kinds, digits: e.byPoint}
}

// isText reports that the values are neither all numbers nor all dates of one spelling, nor of any other one type.
func (f *Finding) isText() bool {
	e := &f.Evidence
	mixed := e.kinds&(numbers|moments) != 0 && e.kinds&^numbers != 0 && e.kinds&^moments != 0
	return f.Column.guessed() && (mixed || e.signs&sureMarks == sureMarks || e.signs&sureOrders == sureOrders)
}

func (f *Finding) settleMark(group signs, semicolons bool) {
	own, pointsUsual := f.Evidence.signs, !semicolons && group&sureComma == 0
	f.mark = spelling.Point
	switch {
	case own&sureMarks == surePoint:
		f.markHolds = true
	case own&sureMarks == sureComma:
		f.mark, f.markHolds = spelling.Comma, true
	case own&(sureMarks|ambiguousComma) == 0 && pointsUsual:
		f.markHolds = true
	case own&ambiguousMarks == 0:
		f.Tentative = own&sureMarks != 0
	case group&sureMarks == surePoint, own&(sureMarks|ambiguousComma) == 0 && !semicolons && group&surePoint != 0:
		f.Tentative = true
	case group&sureMarks == sureComma && (semicolons || own&ambiguousPoint == 0):
		f.mark, f.Tentative = spelling.Comma, true
	default:
		f.ambiguity = fault.New(fault.Ambiguous, "in column %q, %s could have a decimal mark or a thousands separator", f.Column.Path, f.Evidence.ambiguity.quoted).
			At(f.Place).WithHint("pass --decimal-comma if the comma is the decimal mark, or --decimal-comma=false if the point is")
	}
}

func (f *Finding) settleOrder(group signs) {
	const hint = "say which with --date-format DD/MM/YYYY or --date-format MM/DD/YYYY"
	sure := f.Evidence.signs & sureOrders
	if sure == 0 && f.Evidence.signs&ambiguousOrder != 0 {
		sure, f.Tentative = group&sureOrders, true
	}
	switch {
	case sure == sureDayFirst:
		f.order = spelling.DayFirst
	case sure == sureMonthFirst:
		f.order = spelling.MonthFirst
	case f.Evidence.signs&sureOrders != 0:
		f.ambiguity = fault.New(fault.Ambiguous, "in column %q, some dates have the day first and some the month", f.Column.Path).At(f.Place).WithHint(hint)
	case f.Evidence.signs&ambiguousOrder != 0:
		f.ambiguity = fault.New(fault.Ambiguous, "in column %q, %s could have the day or the month first", f.Column.Path, f.Evidence.ambiguity.quoted).
			At(f.Place).WithHint(hint)
	}
}

func (f *Finding) spellingNote() string {
	switch shown := f.Evidence.signs; {
	case f.concluded.Kind == schema.String:
		return ""
	case f.mark == spelling.Comma && shown&(sureMarks|ambiguousMarks) != 0:
		return "is read with decimal commas: 1.234,5 is 1234.5"
	case shown&(grouped|ambiguousComma) != 0:
		return "is read with thousands separators: 1,234.5 and 1 234.5 are 1234.5"
	case shown&(sureOrders|ambiguousOrder) == 0:
		return ""
	case f.order == spelling.DayFirst:
		return "has dates that are read with the day first"
	default:
		return "has dates that are read with the month first"
	}
}
