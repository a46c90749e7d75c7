package guess

import (
	"slices"

	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// This file is about --decimal-comma and --date-format. They are given for all columns, and often stay in a script for
// good, so they must not turn a column that is known to be spelled the other way.

func (g *group) flagFor(f *Finding) signs {
	if f.isDated() {
		return map[spelling.Order]signs{spelling.DayFirst: sureDayFirst, spelling.MonthFirst: sureMonthFirst}[g.rules.Dates.Order]
	}
	return map[spelling.Mark]signs{spelling.Point: surePoint, spelling.Comma: sureComma}[g.rules.Mark]
}

func (g *group) settleByFlag(f *Finding, flag signs) {
	own, against, separator := f.Evidence.signs, flag.opposite(), separatorSign(g.rules.Dates.Separator)
	f.way, f.asText = g.underFlag(f, flag, separator)
	f.holds, f.exempt = true, f.way == against && f.remembered == against
	if f.way == flag && f.isDated() {
		f.named = separator
	}
	// One more value could show that the files have changed their spelling, or that they have not.
	f.Tentative = f.Tentative || f.remembered == against || f.remembered == flag && own&against != 0
	switch {
	case own&ambiguous == 0 || own&f.way != 0:
	case f.exempt:
		// 2.125 in a column that has had decimal commas and never a thousands separator looks as if the flag were right.
		if f.reminded = true; f.isGrouped() && !f.Column.Spelling.Grouped || !f.recalled && f.remembersSeparators(separator) {
			f.doubt = func() error { return g.errAgainstFlag(f) }
		}
	case f.recalled && f.hasLeft(flag):
		f.doubt = func() error { return g.errChanged(f, f) }
	default:
		alike := func(w *Finding) bool { return !f.isDated() || w.Evidence.signs&own&separators != 0 }
		if changed := g.witness(f, against, func(w *Finding) bool { return w.recalled && w.hasLeft(flag) && alike(w) }); changed != nil {
			f.doubt = func() error { return g.errChanged(f, changed) }
		}
	}
}

// underFlag returns the way of a column when a flag names one. Stray values that do not fit it are bad rows. A column
// that is plainly spelled the other way keeps that way if the flag has other columns to settle. New numbers do not, since
// they may be versions or lists.
func (g *group) underFlag(f *Finding, flag, separator signs) (way signs, asText bool) {
	own, against := f.Evidence.signs, flag.opposite()
	if g.isExempt(f, flag, separator) {
		return against, false
	}
	unlike := separator != 0 && own&separators != 0 && own&separator == 0
	if own&ways != against || own&ambiguous != 0 && f.isWeak() && !unlike || f.recalledWay() == flag && f.isStray() {
		return flag, false
	}
	settles := g.witness(f, ways|ambiguous, func(w *Finding) bool { return w.question() == f.question() && w.Evidence.signs&(flag|ambiguous) != 0 })
	if settles != nil && (f.isDated() || !f.Column.guessed()) {
		return against, false
	}
	return flag, f.Column.guessed()
}

// isExempt reports a column that the table remembers the other way, while the flag is for others: for dates with another
// separator, or for columns that the table remembers its way. That ends once such a column comes round to the flag.
func (g *group) isExempt(f *Finding, flag, separator signs) bool {
	own, against := f.Evidence.signs, flag.opposite()
	if f.remembered != against || !f.remembersSeparators(own) || !f.recalled && (own&ambiguous == 0 || own&ways != 0) {
		return false
	}
	if own&ways == flag && (!f.isWeak() || f.Evidence.tallyOf(flag).count >= f.Evidence.tallyOf(ambiguous).count) {
		return false
	}
	others := slices.ContainsFunc(g.remembering, func(w *Finding) bool { return w.remembered == flag && w.remembersSeparators(separator) })
	return (others || !f.remembersSeparators(separator)) && g.witness(f, flag, func(w *Finding) bool { return w.hasLeft(against) }) == nil
}

// hasLeft reports a column that the table remembers in a way, and that is now plainly spelled in the other.
func (f *Finding) hasLeft(way signs) bool {
	own := f.Evidence.signs
	return f.remembered == way && own&ways == way.opposite() && !f.isStray() && (own&ambiguous == 0 || !f.isWeak())
}
