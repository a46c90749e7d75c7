package guess

import (
	"bytes"
	"math"
	"net/netip"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// How many digits survive the trip through any normal float, and double.
const floatDigits, doubleDigits = 6, 15

// digits sums up what some numbers ask of a type. For a known type it counts only what a widening would mend.
type digits struct {
	whole, scale int
	fraction     bool // written with a point or an exponent
	pastLong     bool
	pastDouble   bool
	pastKnown    bool
}

func (d digits) join(other digits) digits {
	return digits{
		whole: max(d.whole, other.whole), scale: max(d.scale, other.scale), fraction: d.fraction || other.fraction,
		pastLong: d.pastLong || other.pastLong, pastDouble: d.pastDouble || other.pastDouble, pastKnown: d.pastKnown || other.pastKnown,
	}
}

// observePlain is a short cut for the commonest numbers, which have one reading and are no codes.
func (e *Evidence) observePlain(column *Column, text []byte, syntax Syntax) bool {
	n, end := scalar.ScanPlain(text, 0)
	switch {
	case end != len(text) || !column.judgesSpelling():
		return false
	case n.Exponent == 0 && n.Digits <= doubleDigits:
		e.byPoint.whole, e.byComma.whole = max(e.byPoint.whole, n.Digits), max(e.byComma.whole, n.Digits)
		e.signs |= bareSign(n.Digits)
	case n.Exponent != 0 && syntax == Field && n.Exponent != -3:
		e.byPoint.add(n, text)
		e.observeMinor(text)
		e.show(surePoint|unlisted, text)
	case syntax == Literal:
		e.byPoint.add(n, text)
		e.byComma = e.byPoint
	default:
		return false
	}
	return true
}

func (e *Evidence) observeNumber(rules *Rules, column *Column, text []byte, syntax Syntax) bool {
	var d digits
	if syntax != Field {
		return d.measure(column, text, syntax) && e.addNumber(d, d, 0, text)
	}
	// A plain number has no other reading unless exactly three digits follow its point.
	switch point := bytes.IndexByte(text, '.'); {
	case point >= 0 && len(text)-point == 4 || !d.measure(column, text, syntax):
		return e.observeRegional(column, text)
	case point < 0:
		n, _ := scalar.ScanNumber(text)
		return e.addNumber(d, d, bareSign(n.Digits), text)
	default:
		e.observeMinor(text)
		return e.addNumber(d, digits{}, surePoint|unlisted, text)
	}
}

func (e *Evidence) addNumber(byPoint, byComma digits, shown signs, text []byte) bool {
	e.kinds |= sawNumber
	e.byPoint, e.byComma = e.byPoint.join(byPoint), e.byComma.join(byComma)
	e.show(shown, text)
	return true
}

func (e *Evidence) observeRegional(column *Column, text []byte) bool {
	if len(text) == 0 || text[len(text)-1]-'0' > 9 || column.judgesSpelling() && isAddress(text) {
		return false
	}
	var shown signs
	read := func(mark spelling.Mark) (digits, bool) {
		var buffer [64]byte
		plain, ok := spelling.PlainNumber(buffer[:0], text, mark)
		var d digits
		if ok = ok && d.measure(column, plain, Field); ok && len(plain) < len(text) && (text[0] < 0x80 || len(plain)+2 < len(text)) {
			shown |= grouped
		}
		return d, ok
	}
	byPoint, pointFits := read(spelling.Point)
	byComma, commaFits := read(spelling.Comma)
	hasPoint, hasComma := bytes.IndexByte(text, '.') >= 0, bytes.IndexByte(text, ',') >= 0
	switch {
	case !pointFits && !commaFits:
		return false
	case pointFits != commaFits:
		if pointFits && hasComma || commaFits && hasPoint {
			shown |= markGrouped
		} else if at := len(text) - 4; at >= 0 && (text[at] == '.' || text[at] == ',') {
			shown |= threePlaces | unversioned
		}
		if shown |= surePoint; commaFits {
			shown ^= sureMarks
		}
	case hasPoint:
		if shown = ambiguousPoint; text[len(text)-1] == '0' {
			shown |= endsInZero
		}
	case hasComma:
		shown = ambiguousComma
	}
	if e.signs&unlisted == 0 {
		shown |= lookalikeSign(text)
	}
	return e.addNumber(byPoint, byComma, shown, text)
}

// isAddress spots IPv4 addresses such as 192.168.100.200, whose points are not between thousands.
func isAddress(text []byte) bool {
	if bytes.Count(text, []byte(".")) != 3 {
		return false
	}
	_, err := netip.ParseAddr(string(text))
	return err == nil
}

// isCode spots numerals whose spelling a number would lose: 007, +4930123, 0E8, 12E3 and the ordinal "1.".
func isCode(n scalar.Number, text []byte) bool {
	unsigned := text
	if text[0] == '-' {
		unsigned = text[1:]
	}
	if text[0] == '+' || len(unsigned) > 1 && unsigned[0] == '0' && unsigned[1]-'0' <= 9 || text[len(text)-1] == '.' {
		return true
	}
	if n.Form&(scalar.HasExponent|scalar.HasPoint) != scalar.HasExponent {
		return false
	}
	e := bytes.IndexAny(text, "eE")
	return text[e+1]-'0' <= 9 && (text[e] == 'E' || n.Digits == 0)
}

// measure fails unless all of a plain text is a number.
func (d *digits) measure(column *Column, text []byte, syntax Syntax) bool {
	n, length := scalar.ScanNumber(text)
	switch {
	case length == 0 || length < len(text):
		return false
	case !column.judgesSpelling():
		*d = measureAgainst(column, n, text)
	case syntax == Field && isCode(n, text):
		return false
	default:
		d.add(n, text)
	}
	return true
}

func (d *digits) add(n scalar.Number, text []byte) {
	_, isLong := n.Long()
	_, faithful := n.Double(text)
	d.scale, d.fraction = max(d.scale, -n.Exponent), d.fraction || n.Form&^scalar.Negative != 0
	d.pastLong, d.pastDouble = d.pastLong || !isLong, d.pastDouble || !faithful
	if n.Digits > 0 {
		d.whole = max(d.whole, n.Digits+n.Exponent)
	}
}

func measureAgainst(column *Column, n scalar.Number, text []byte) (d digits) {
	if !column.Grows {
		return d
	}
	known, whole := column.Type, n.Digits+n.Exponent
	switch known.Kind {
	case schema.Int:
		d.pastKnown = whole > 9 && !fits(known, text) && fits(schema.Of(schema.Long), text)
	case schema.Float:
		d.pastKnown = needsDouble(n, text)
	case schema.Decimal:
		if n.Digits > 0 && whole > known.Precision-known.Scale && fits(schema.DecimalOf(schema.MaxPrecision, known.Scale), text) {
			d.whole, d.pastKnown = whole, true
		}
	default:
	}
	return d
}

func fits(t schema.Type, text []byte) bool {
	return scalar.Parse(rows.NewColumn(t), bytes.Clone(text)) == nil
}

// needsDouble reports whether a float would not keep the digits that a number was written with.
func needsDouble(n scalar.Number, text []byte) bool {
	const longestFloat = 112
	double, _ := n.Double(text)
	if double == 0 || math.IsInf(double, 0) || n.Digits <= floatDigits && isNormalFloat(double) {
		return false
	}
	for _, precision := range [...]int{min(n.Digits, longestFloat) - 1, -1} {
		printed := strconv.FormatFloat(float64(float32(double)), 'e', precision, 32)
		if again, err := strconv.ParseFloat(printed, 64); err == nil && again == double {
			return false
		}
	}
	return true
}

func isNormalFloat(value float64) bool {
	return math.Abs(value) >= 0x1p-126 && math.Abs(value) <= math.MaxFloat32
}
