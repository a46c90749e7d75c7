package guess

import (
	"bytes"
	"slices"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// kinds says which kinds of value a column has had.
type kinds uint16

const (
	sawBoolean kinds = 1 << iota
	sawNumber
	sawNonFinite
	sawDate
	sawLocalTime
	sawOffsetTime
	sawClock
	sawObject
	sawArray
	sawText

	numbers = sawNumber | sawNonFinite
	moments = sawDate | sawLocalTime | sawOffsetTime
)

// Evidence is what some values show of one column.
type Evidence struct {
	kinds kinds
	signs signs
	// byPoint and byComma sum up the numbers as each decimal mark reads them.
	byPoint, byComma digits

	// tallies are of the values that show one way, the other way, and neither.
	tallies [3]tally
	units   units
	// figures has a bit for each first and second figure of the dates that have two readings.
	figures [2]uint16
	// minors has a bit for each of 0.1, 0.2, 1.1 and so on up to 31.2, written so and written with a further zero.
	minors [2]uint64

	// The rest serves only messages.
	values, texts int
	text          example
	// At is where the next value stands, in the terms of JoinAt.
	At int
	// quiet says that no message will follow, so that no time goes into quoting.
	quiet bool
}

// example is a value to quote.
type example struct {
	quoted, place string
	at            int
}

func (x *example) keep(text []byte) { x.quoted = scalar.Quote(text) }

func (x *example) placed() string {
	if x.place == "" {
		return x.quoted
	}
	return x.quoted + " (" + x.place + ")"
}

// Join adds the evidence of later values.
func (e *Evidence) Join(later *Evidence) { e.JoinAt(later, nil) }

// JoinAt is Join with a function, unless it is nil, that names the places of the later values.
func (e *Evidence) JoinAt(later *Evidence, place func(at int) string) {
	e.kinds, e.signs = e.kinds|later.kinds, e.signs|later.signs
	e.byPoint, e.byComma = e.byPoint.join(later.byPoint), e.byComma.join(later.byComma)
	if e.texts == 0 {
		e.text = later.text
	}
	e.values, e.texts = e.values+later.values, e.texts+later.texts
	e.units.join(&later.units, place)
	for i := range 2 {
		e.figures[i], e.minors[i] = e.figures[i]|later.figures[i], e.minors[i]|later.minors[i]
	}
	for i := range e.tallies {
		own, added := &e.tallies[i], &later.tallies[i]
		if own.count == 0 && added.count > 0 {
			if own.example = added.example; place != nil {
				own.place = place(added.at)
			}
		}
		own.count += added.count
	}
}

// Closed reports that no further value can change anything, so that none need be observed.
func (e *Evidence) Closed(column *Column) bool {
	// The first text settles the type. A few more tell a column of text from one of numbers with a stray word.
	const enoughTexts = 16
	if column.guessed() {
		return e.texts >= enoughTexts
	}
	return !isNumeric(column.Type.Kind) && !isDated(column.Type.Kind)
}

// ObserveObject takes in a JSON object, whose members are evidence of other columns.
func (e *Evidence) ObserveObject() { e.kinds |= sawObject }

// ObserveArray takes in a JSON array.
func (e *Evidence) ObserveArray() { e.kinds |= sawArray }

// Observe takes in a value that is not NULL.
func (e *Evidence) Observe(rules *Rules, column *Column, text []byte, syntax Syntax) {
	if e.kinds == sawNumber && syntax != String && e.observePlain(column, text, syntax) {
		e.values++
		return
	}
	if e.kinds&moments != 0 && e.observeMoment(rules, column, text) {
		e.values++
		return
	}
	if syntax == Field {
		if text = bytes.TrimSpace(text); len(text) == 0 {
			return
		}
	}
	e.values++
	switch kind := column.Type.Kind; {
	case column.WasGuessed:
		e.observeAgain(rules, column, text, syntax)
	case isNumeric(kind):
		if !e.observeNumber(rules, column, text, syntax) {
			e.observeAmount(rules, column, text, syntax)
		}
	case isDated(kind):
		e.observeMoment(rules, column, text)
	case kind != schema.Unknown:
	case syntax != String && e.observeNumber(rules, column, text, syntax):
	case syntax != Literal && e.observeMoment(rules, column, text):
	case syntax == Literal && isClock(text):
		e.kinds |= sawClock
	case syntax != String && isBoolean(text):
		e.kinds |= sawBoolean
	case isNonFinite(text, syntax):
		e.kinds |= sawNonFinite
	default:
		e.ObserveText(text)
	}
}

// ObserveText takes in a value that only a string can hold.
func (e *Evidence) ObserveText(text []byte) {
	e.kinds |= sawText
	if e.texts++; e.texts == 1 && !e.quiet {
		e.text.keep(text)
	}
}

// IsValue reports whether a field, taken alone, would be guessed as anything but a string.
func IsValue(rules *Rules, field []byte) bool {
	if !slices.ContainsFunc(field, func(b byte) bool { return b-'0' <= 9 }) {
		return isBoolean(bytes.TrimSpace(field))
	}
	e := Evidence{quiet: true}
	e.Observe(rules, &Column{}, field, Field)
	return e.kinds&^(sawText|sawNonFinite) != 0
}

func isClock(text []byte) bool {
	_, ok := scalar.ScanClock(text)
	return ok
}

func isBoolean(text []byte) bool {
	return len(text) == 4 && bytes.EqualFold(text, []byte("true")) || len(text) == 5 && bytes.EqualFold(text, []byte("false"))
}

// isNonFinite knows only the spellings that programs write, since Nan is also a name.
func isNonFinite(text []byte, syntax Syntax) bool {
	switch string(text) {
	case "NaN", "Infinity", "-Infinity":
		return true
	case "nan", "NAN", "inf", "Inf", "INF", "-inf", "-Inf", "-INF", "+inf", "+Inf":
		return syntax == Field
	default:
		return false
	}
}

func (e *Evidence) observeMoment(rules *Rules, column *Column, text []byte) bool {
	m, ok := scalar.ScanMoment(text)
	if !ok {
		date, isDate := spelling.ScanDate(text, rules.Dates)
		if !isDate || column.judgesSpelling() && !date.Plausible() {
			return false
		}
		if m, ok = date.Moment(rules.Dates.Order); date.NeedsOrder() && rules.Dates.Order != spelling.YearFirst {
			shown := dateSigns(date)
			e.show(shown, text)
			if ok = shown != 0; shown&ambiguous != 0 {
				first, second := date.Figures()
				e.figures[0], e.figures[1] = e.figures[0]|1<<first, e.figures[1]|1<<second
			}
		}
	}
	switch {
	case !ok:
	case m.Parts&scalar.HasOffset != 0:
		e.kinds |= sawOffsetTime
	case m.Parts&scalar.HasClock != 0:
		e.kinds |= sawLocalTime
	default:
		e.kinds |= sawDate
	}
	return ok
}
