package guess

import (
	"cmp"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// Finding is a column's evidence in a group of files that are spelled alike, and what follows from it.
type Finding struct {
	Column   *Column
	Evidence Evidence
	// Place says where the column was first seen.
	Place string
	// Separator is that of the files, and Layouts has a word for each of their headers. JSON has neither.
	Separator byte
	Layouts   []string
	// Tentative says that a sample is not enough: a Reading could not check the rest of the input against it.
	Tentative bool

	verdict
	shape     shape
	concluded schema.Type
}

// verdict is how a column is spelled.
type verdict struct {
	// way is zero if no value needs one, or if they are plain numbers that nothing speaks for or against.
	way   signs
	mark  spelling.Mark
	order spelling.Order
	// remembered is the table's way for the column, and recalled says that it is for files of just these layouts.
	remembered signs
	recalled   bool
	// named is the separator of the --date-format that gave the way.
	named signs
	// exempt says that the column keeps the way that the table remembers, against a flag.
	exempt bool
	// reminded says that only the table's memory has given the way.
	reminded bool
	// asText says that the values only look like numbers or dates.
	asText bool
	// holds says that more values which fit the mark, or the order, cannot change anything.
	holds bool
	// pointsUsual says that nothing in the files speaks for decimal commas.
	pointsUsual bool
	// apart begins each hint that names a flag, if the load's files have several separators.
	apart string
	// doubt makes the error, if the way is open.
	doubt func() error
}

// group is what the columns of some files show together.
type group struct {
	rules    *Rules
	findings []*Finding
	// witnesses has the first two columns for each combination of signs, so that each column finds one that is another.
	witnesses []*Finding
	shown     signs
	// remembering has one column for each way, and each set of separators, that the table remembers.
	remembering []*Finding
	// commaSign, if not empty, is something beside the numbers that is usual where the comma is the decimal mark.
	commaSign string
}

// Settle decides the decimal mark and the date order of each column of one group. A flag decides, or else the column's own
// values, the table's memory, and the other columns, in this order. Where they contradict each other there is a doubt.
func Settle(rules *Rules, findings []*Finding) {
	g := &group{rules: rules, findings: findings}
	for _, f := range findings {
		f.verdict, f.Tentative = verdict{mark: cmp.Or(rules.Mark, spelling.Point), order: rules.Dates.Order}, false
		f.recall()
	}
	g.spotLookalikes()
	g.gather()
	taken := g.shown
	for _, f := range findings {
		if !f.isText() && !f.asText {
			g.settle(f)
		}
		if taken |= f.way; f.watchesWholes() {
			taken |= surePoint
		}
	}
	for _, f := range findings {
		// Where columns differ, each further value counts.
		if question := f.question(); taken&question == question {
			f.holds, f.Tentative = false, f.Tentative || f.Evidence.signs&(ways|ambiguous) != 0
		}
		f.Tentative, f.pointsUsual = f.Tentative || f.asText, taken&sureComma == 0 && g.commaSign == ""
		if f.shape = f.Evidence.shapeBy(f.mark); f.isText() || f.asText {
			f.shape.kinds |= sawText
			f.Tentative = f.Tentative && !f.isText()
		}
	}
}

func (e *Evidence) shapeBy(mark spelling.Mark) shape {
	if mark == spelling.Comma {
		return shape{kinds: e.kinds, digits: e.byComma}
	}
	return shape{kinds: e.kinds, digits: e.byPoint}
}

// isText reports that numbers or dates are mixed with other values.
func (f *Finding) isText() bool {
	e := &f.Evidence
	return f.Column.guessed() && e.kinds&(numbers|moments) != 0 && e.kinds&^numbers != 0 && e.kinds&^moments != 0
}

func (f *Finding) isDated() bool { return f.Evidence.kinds&moments != 0 || isDated(f.Column.Type.Kind) }

// question returns the two ways in which the column could be read.
func (f *Finding) question() signs {
	if f.isDated() {
		return sureOrders
	}
	return sureMarks
}

// spotLookalikes keeps new columns of phone numbers or of id lists as text. Where commas separate the fields, or other
// numbers have a point, 1,2 is a list unless a plainer number shows that the file has decimal commas.
func (g *group) spotLookalikes() {
	looksLike := func(f *Finding, sign signs) bool {
		return f.Column.guessed() && f.Evidence.signs&(listed|coded|unlisted) == sign && (sign != coded || f.Evidence.signs&bare == 0)
	}
	var lists, others signs
	for _, f := range g.findings {
		if looksLike(f, listed) && !f.isText() {
			lists |= f.Evidence.signs
		} else if !f.isText() && !looksLike(f, coded) {
			others |= f.Evidence.signs
		}
	}
	odd := others&surePoint != 0 || lists&sureComma != 0 && lists&(surePoint|ambiguousComma) != 0
	for _, f := range g.findings {
		open, own := g.rules.Mark == 0 && f.Separator != ';', f.Evidence.signs
		f.Tentative = open && f.Column.guessed() && own&(sureMarks|ambiguousMarks) != 0 && own&unlisted == 0
		f.asText = f.hasVersions() || looksLike(f, coded) || open && looksLike(f, listed) && others&sureComma == 0 && (f.Separator == ',' || odd)
	}
}

// hasVersions spots a new column with both 1.1 and 1.10, and with no 1.05 or 1.125, which only numbers have.
func (f *Finding) hasVersions() bool {
	e := &f.Evidence
	return f.Column.guessed() && e.minors[0]&e.minors[1] != 0 && e.signs&(unversioned|sureComma|ambiguous|grouped) == 0
}

func (g *group) gather() {
	seen := map[[3]signs]int{}
	for _, f := range g.findings {
		if g.commaSign == "" {
			g.commaSign = f.commaSign()
		}
		if f.remembered != 0 && !slices.ContainsFunc(g.remembering, func(w *Finding) bool {
			return w.remembered == f.remembered && w.Column.Spelling.Separators == f.Column.Spelling.Separators
		}) {
			g.remembering = append(g.remembering, f)
		}
		own := f.Evidence.signs
		if key := [3]signs{own, f.remembered, f.recalledWay()}; !f.isText() && !f.asText && own&(ways|ambiguous) != 0 && seen[key] < 2 {
			g.witnesses, g.shown = append(g.witnesses, f), g.shown|own
			seen[key]++
		}
	}
}

// witness returns another column that has one of the signs and passes the test, or nil.
func (g *group) witness(f *Finding, shown signs, test func(*Finding) bool) *Finding {
	for _, w := range g.witnesses {
		if w != f && w.Evidence.signs&shown != 0 && (test == nil || test(w)) {
			return w
		}
	}
	return nil
}
