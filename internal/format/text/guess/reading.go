package guess

import (
	"bytes"
	"errors"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
	"github.com/lakeload/lakeload/internal/source"
)

// Reading turns the texts of one column into values. It is safe for concurrent use.
type Reading struct {
	// kind is the column's, or Unknown while any value at all would change the guess.
	kind schema.Kind
	// sampled says that the finding rests on a sample, so each value is checked against it.
	sampled bool
	// checksNumbers says that a number which is not plainly of the type could change the type.
	checksNumbers bool
	// forms are the ways of writing a number that need no second look.
	forms scalar.Form
	// needed is the part of a form without which a number needs a second look.
	needed scalar.Form
	commas bool
	// verbatim says that a typed file gave the column its type, which must alter no text to fit.
	verbatim bool

	rules   *Rules
	finding *Finding
}

// Reading returns how to read the concluded column into the given type: its own, unless other input has changed it.
func (f *Finding) Reading(rules *Rules, into schema.Type, whole bool) Reading {
	r := Reading{kind: into.Kind, sampled: !whole, forms: scalar.Negative, rules: rules, finding: f}
	r.checksNumbers = into.Exact || r.sampled && (f.Column.guessed() || f.Column.Grows && into.Kind == schema.Float)
	r.verbatim = into.Verbatim && (into.Kind == schema.Boolean || isNumeric(into.Kind) || isDated(into.Kind))
	if f.concluded.Kind == schema.Unknown {
		r.kind = schema.Unknown
	}
	if !whole && f.watchesWholes() {
		r.needed = scalar.HasPoint
	} else if whole || f.holds {
		r.commas = f.mark == spelling.Comma
		r.forms |= scalar.HasPoint
	}
	return r
}

// IsString reports whether any text is a value as it stands.
func (r *Reading) IsString() bool { return r.kind == schema.String }

// IsGuess reports whether the type rests on a sample.
func (r *Reading) IsGuess() bool { return r.sampled && r.finding.Column.guessed() }

// Append adds a value whose text is valid UTF-8. If it adds nothing, it returns a *scalar.Error for a bad value,
// source.ErrGuessWrong, or a fault that ends the load.
func (r *Reading) Append(c *rows.Column, text []byte, syntax Syntax) error {
	switch {
	case r.kind == schema.String:
		c.AppendBytes(text)
		return nil
	case syntax == Field && r.commas:
		if r.appendWithComma(c, text) {
			return nil
		}
	case (syntax != String || isDated(r.kind)) && r.AppendPlain(c, text):
		return nil
	}
	return r.appendUnusual(c, text, syntax)
}

func (r *Reading) appendWithComma(c *rows.Column, text []byte) bool {
	var buffer [40]byte
	if !isNumeric(r.kind) || len(text) > len(buffer) {
		return !isNumeric(r.kind) && r.AppendPlain(c, text)
	}
	for i, b := range text {
		if buffer[i] = b; b == ',' || b == '.' {
			buffer[i] = ',' + '.' - b
		}
	}
	return r.AppendPlain(c, buffer[:len(text)])
}

func (r *Reading) appendUnusual(c *rows.Column, text []byte, syntax Syntax) error {
	if syntax == String && r.finding.Column.WasNested {
		return &scalar.Error{Reason: "the string " + scalar.Quote(text) + " is not of the column's guessed type, " + c.Type.String(), Wider: "string"}
	}
	trimmed := text
	if syntax == Field {
		// A column without a type must stay empty to take one later, also in a file that quotes every field.
		if trimmed = bytes.TrimSpace(text); c.Type.Kind == schema.String && len(trimmed) == 0 && len(text) > 0 {
			c.AppendBytes(text)
			return nil
		} else if len(trimmed) == 0 {
			c.AppendNull()
			return nil
		}
	}
	shown := Evidence{quiet: true}
	if r.sampled || r.finding.Column.WasGuessed {
		if shown.Observe(r.rules, r.finding.Column, text, syntax); r.sampled && r.changedBy(&shown) {
			return source.ErrGuessWrong
		}
	}
	var err error
	if r.finding.Column.WasGuessed {
		err = r.appendAgain(c, &shown, trimmed, syntax)
	} else if err = r.convert(c, trimmed, syntax); err == nil && r.verbatim {
		err = r.checkUnaltered(c, trimmed, syntax)
	}
	if err == nil {
		return nil
	}
	// Later values could still make the column a string, or give this one its other reading.
	if r.IsGuess() || r.sampled && shown.signs&ambiguous != 0 && r.finding.way == 0 {
		return source.ErrGuessWrong
	}
	if refusal, ok := errors.AsType[*scalar.Error](err); ok && refusal.NeedsZone {
		return fault.New(fault.Ambiguous, "in column %q, %s", r.finding.Column.Path+refusal.Path, refusal.Reason).WithHint("%s", refusal.Hint)
	}
	return err
}

// watchesWholes reports a column of numbers such as 1.250 that a later 950 would put in doubt.
func (f *Finding) watchesWholes() bool {
	return f.holds && f.way == 0 && f.Evidence.signs&ambiguous != 0
}

func (r *Reading) changedBy(shown *Evidence) bool {
	f := r.finding
	harmless := f.Evidence.signs | ^(ways | ambiguous | separators | bare | grouped)
	if !f.watchesWholes() {
		harmless |= bare
	}
	if f.Column.guessed() && f.Evidence.signs&unlisted == 0 {
		harmless &^= coded
	}
	if !f.Column.Compared {
		harmless |= grouped
	}
	if f.holds {
		harmless |= f.way
	}
	if f.pointsUsual && (r.kind == schema.Int || r.kind == schema.Long || f.holds) {
		harmless |= surePoint
	}
	if f.holds && f.way != 0 {
		harmless |= ambiguous
	}
	harmless |= f.named &^ dots
	changed := f.shape.join(shown.shapeBy(f.mark)).typeOf(f.Column)
	if sign := shown.units[0].sign; sign != "" && sign != f.Evidence.units[0].sign {
		return true
	}
	return shown.signs&^harmless != 0 || changed.Kind != f.concluded.Kind ||
		changed.Precision != f.concluded.Precision || changed.Scale != f.concluded.Scale
}

func (r *Reading) convert(c *rows.Column, text []byte, syntax Syntax) error {
	switch kind := c.Type.Kind; {
	case isNumeric(kind):
		if amount, ok := spelling.ScanAmount(text); ok {
			return r.convertAmount(c, amount, text, syntax)
		} else if syntax == Field {
			return r.convertNumber(c, text, r.finding.mark, text)
		}
	case isDated(kind):
		return r.convertMoment(c, text, syntax)
	case kind == schema.Time:
		if plain, ok := spelling.PlainClock(nil, text); ok {
			text = plain
		}
	case (kind == schema.Binary || kind == schema.Fixed || kind == schema.UUID) && syntax == Literal:
		return scalar.Refusal(text, c.Type, nil)
	}
	return r.rules.Scalar.Parse(c, text)
}

// convertNumber is given the number that a value holds, and the value for messages.
func (r *Reading) convertNumber(c *rows.Column, text []byte, mark spelling.Mark, value []byte) error {
	var buffer [64]byte
	plain, ok := spelling.PlainNumber(buffer[:0], text, mark)
	if ok && r.AppendPlain(c, plain) {
		return nil
	}
	if _, special := scalar.NonFinite(text); special || ok && bytes.Equal(plain, text) {
		return r.rules.Scalar.Parse(c, text)
	}
	wider := ""
	if ok {
		refusal, refused := errors.AsType[*scalar.Error](r.rules.Scalar.Parse(c, bytes.Clone(plain)))
		if !refused {
			return nil
		}
		wider = refusal.Wider
	}
	refusal := scalar.Refusal(value, c.Type, nil)
	refusal.Wider = wider
	if !ok && bytes.ContainsAny(text, ".,") && IsValue(&Rules{}, text) {
		refusal.Reason += ": the column's decimal mark is " + scalar.Quote([]byte{byte(mark)})
		refusal.Hint = r.finding.flagHint("--decimal-comma and --decimal-comma=false choose the mark")
	}
	return refusal
}
