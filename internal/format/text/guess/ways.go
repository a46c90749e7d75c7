package guess

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// This file finds the way to read one column of a group.

// A column's sure values could be typing mistakes if they are fewer than fewValues, or than both manyValues and a
// twentieth of those that they would settle.
const fewValues, manyValues = 3, 100

func (g *group) settle(f *Finding) {
	own, flag := f.Evidence.signs, g.flagFor(f)
	switch sure := own & ways; {
	case flag != 0:
		g.settleByFlag(f, flag)
	case f.isDated() && f.order != 0:
	case sure == f.question():
		f.doubt = func() error { return g.errBothWays(f) }
	case sure != 0:
		f.way, f.holds = sure, true
		g.checkOwn(f)
	case f.recalledWay() != 0:
		g.checkRecalled(f)
	case own&ambiguous != 0:
		g.askOthers(f)
	}
	f.mark, f.order = cmp.Or(marks[f.way], f.mark), cmp.Or(orders[f.way], f.order)
}

var (
	marks  = map[signs]spelling.Mark{surePoint: spelling.Point, sureComma: spelling.Comma}
	orders = map[signs]spelling.Order{sureDayFirst: spelling.DayFirst, sureMonthFirst: spelling.MonthFirst}
)

func (f *Finding) isWeak() bool {
	sure, open := f.Evidence.tallyOf(f.Evidence.signs&ways).count, f.Evidence.tallyOf(ambiguous).count
	return sure < fewValues || sure < manyValues && sure*20 < open
}

// isUnusual reports sure values that one slip could make, and that go against the table's memory or else the separator.
func (f *Finding) isUnusual() bool {
	usual := f.recalledWay()
	if usual == 0 && !f.isDated() {
		if usual = surePoint; f.Separator == ';' {
			usual = sureComma
		}
	}
	return usual != 0 && f.Evidence.signs&(usual|grouped|threePlaces) == 0
}

// isStray reports that such values are few, and the lesser part of their column, so that they speak for no other.
func (f *Finding) isStray() bool {
	sure := f.Evidence.tallyOf(f.Evidence.signs & ways).count
	return f.isUnusual() && sure < fewValues && 2*sure < f.Evidence.values
}

// looksTurned spots one 13/06/2026 among dates that it would spread over many months: either they would fall on few
// days, or chance would have given far more that show their order.
func (f *Finding) looksTurned() bool {
	e := &f.Evidence
	days, months := bits.OnesCount16(e.figures[0]), bits.OnesCount16(e.figures[1])
	if f.way == sureMonthFirst {
		days, months = months, days
	}
	sure := e.tallyOf(f.way).count
	return sure < fewValues && months > 2 && (2*days <= months || 20*sure < e.tallyOf(ambiguous).count)
}

// checkOwn doubts a few values that would turn others against the rest of the file, or against what is usual.
func (g *group) checkOwn(f *Finding) {
	e, against := &f.Evidence, f.way.opposite()
	if f.recalledWay() == f.way {
		return
	}
	rival := g.witness(f, against, func(w *Finding) bool { return !f.isDated() || w.Evidence.signs&e.signs&separators != 0 })
	lone := (f.isUnusual() || f.looksTurned()) && g.witness(f, f.way, func(w *Finding) bool { return !w.isStray() }) == nil
	sure, open := e.tallyOf(f.way).count, e.tallyOf(ambiguous).count
	f.Tentative = f.Tentative || f.isUnusual() && sure < manyValues || f.isDated() && sure < fewValues
	switch {
	case open == 0:
	case e.signs&separators&^(e.signs>>toSure) != 0:
		f.doubt = func() error { return g.errOpen(f, f.says(f.way)+", but is spelled otherwise") }
	case f.remembered == against && !f.recalled && slices.ContainsFunc(f.layouts(), f.Column.Spelling.Has):
		f.doubt = func() error {
			return f.refuseOpen(f.memory()+", but "+f.says(f.way)).WithHint("load the files with another header apart from the others, %s", f.asTextHint())
		}
	case f.isWeak() && (rival != nil || lone && (open > sure || f.Separator == ',' && e.signs&ambiguousComma != 0)):
		f.doubt = func() error { return g.errOdd(f, rival) }
	}
}

// checkRecalled takes the table's way, unless another column shows that the files have changed theirs.
func (g *group) checkRecalled(f *Finding) {
	own, against := f.Evidence.signs, f.remembered.opposite()
	rival := g.witness(f, against, func(w *Finding) bool { return w.recalledWay() != against })
	switch {
	case rival == nil:
		f.way, f.holds = f.remembered, true
		f.reminded = own&ambiguous != 0 && (f.way != surePoint || g.whyNotPlain(f) != "" || own&ambiguousComma != 0)
	case own&ambiguous != 0 && rival.recalled && rival.hasLeft(f.remembered):
		f.doubt = func() error { return g.errChanged(f, rival) }
	case own&ambiguous != 0:
		f.doubt = func() error { return g.errOpen(f, f.memory()+", but "+rival.saysThere(against)) }
	}
}

// askOthers settles a column all of whose values have two readings.
func (g *group) askOthers(f *Finding) {
	own, shown, reason := f.Evidence.signs, g.shown&f.question(), g.whyNotPlain(f)
	if f.Tentative = true; reason == "" && own&ambiguous == ambiguousPoint {
		// A Reading watches for the whole numbers that would raise a doubt.
		f.holds, f.Tentative = true, own&bare != 0 || f.Column.isWhole()
		return
	}
	alike := g.witness(f, shown, func(w *Finding) bool { return w.Evidence.signs.speaksFor(own) && !w.isStray() })
	switch {
	case shown == f.question():
		first := shown & (surePoint | sureDayFirst)
		reason = g.witness(f, first, nil).saysThere(first) + ", but " + g.witness(f, first.opposite(), nil).saysThere(first.opposite())
	case shown == surePoint && g.commaSign != "" && (f.looksGrouped() || alike == nil):
		reason = g.witness(f, shown, nil).saysThere(shown) + ", but " + g.commaSign
	case shown != 0 && shown == f.remembered.opposite() && alike == nil:
		reason = f.memory()
	case alike != nil, shown == surePoint:
		f.way = shown
		return
	case shown != 0 && g.witness(f, shown, nil).isStray():
		reason = g.witness(f, shown, nil).saysThere(shown) + ", but could be a mistake"
	case shown != 0:
		reason = g.witness(f, shown, nil).saysThere(shown) + ", but is spelled otherwise"
	case f.isDated() && f.remembered != 0:
		reason = f.memory() + ", but another header or other separators"
	}
	f.doubt = func() error { return g.errOpen(f, reason) }
}

// whyNotPlain returns what speaks against reading 1.234 as a program would write it, or "".
func (g *group) whyNotPlain(f *Finding) string {
	switch w := g.witness(f, sureComma, nil); {
	case f.Evidence.signs&ambiguous != ambiguousPoint:
		return ""
	case w != nil:
		return w.saysThere(sureComma)
	case f.remembered == sureComma:
		return f.memory()
	case f.Evidence.units.isMoney():
		return "money seldom has three decimals"
	case f.looksGrouped():
		return "the column also has whole numbers under 1000"
	case f.Column.isWhole() && (f.Separator != ',' || f.Evidence.signs&endsInZero != 0):
		return "the column is one of whole numbers"
	default:
		return g.commaSign
	}
}

// looksGrouped spots 1.250 beside 950. Commas between the fields speak for points, so then it takes both signs.
func (f *Finding) looksGrouped() bool {
	own := f.Evidence.signs
	zero, hundreds := own&endsInZero != 0 && own&bare != 0, own&bareHundreds != 0
	return own&ambiguousPoint != 0 && (zero && hundreds || f.Separator != ',' && (zero || hundreds))
}
