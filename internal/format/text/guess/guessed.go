package guess

import (
	"errors"
	"fmt"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file is about columns whose type an earlier load guessed. Their values are judged as they would have been in that
// load, so that it does not matter how the input is cut into loads.

// observeAgain takes in only values of the column's kind. Others cannot make it grow, and a Reading refuses them.
func (e *Evidence) observeAgain(rules *Rules, column *Column, text []byte, syntax Syntax) {
	switch kind := column.Type.Kind; {
	case isDated(kind) && syntax != Literal:
		e.observeMoment(rules, column, text)
	case kind == schema.Boolean && syntax != String && isBoolean(text):
		e.kinds |= sawBoolean
	case !isNumeric(kind):
	case syntax != String && e.observeNumber(rules, column, text, syntax):
	case isNonFinite(text, syntax):
		e.kinds |= sawNonFinite
	}
}

// grown returns the type that holds both these values and some of the known type. The table's values may ask for more.
func (s shape) grown(known schema.Type, compared bool) schema.Type {
	switch digits := s.sum(); {
	case known.Kind == schema.Date && s.kinds&sawLocalTime != 0:
		return schema.Of(schema.Timestamp)
	case !isNumeric(known.Kind) || digits.Fit(known):
		return known
	default:
		return digits.Join(schema.Digits{Scale: known.Scale, Fraction: known.Kind != schema.Long, PastDouble: compared || known.Kind == schema.Decimal}).Type()
	}
}

// Measured adds the spelling of a concluded column to its input, and its digits if they make a guessed type grow.
func (f *Finding) Measured(input *schema.Input) {
	f.remember(input)
	if f.Column.WasGuessed && isNumeric(f.concluded.Kind) && !f.concluded.Equal(f.Column.Type) {
		if input.Digits == nil {
			input.Digits = map[string]schema.Digits{}
		}
		input.Digits[f.Column.Path] = f.shape.sum()
	}
}

// appendAgain adds a value only if a guess from it and from the column's other values could give the column's type.
func (r *Reading) appendAgain(c *rows.Column, shown *Evidence, text []byte, syntax Syntax) error {
	column := r.finding.Column
	if shown.kinds&sawOffsetTime != 0 && (c.Type.Kind == schema.Date || c.Type.Kind == schema.Timestamp && column.Grows) {
		return fault.New(fault.Ambiguous, "in column %q, %s has an offset from UTC, which the table's values lack", column.Path, scalar.Quote(text)).
			WithHint("show all on one clock with --type %s --timezone ZONE --evolve, or keep them as text with %s",
				shell.Join(column.Path+"=timestamp"), schema.RetypeFlags(column.Path, "string"))
	}
	before := c.Len
	err := r.convert(c, text, syntax)
	refusal, _ := errors.AsType[*scalar.Error](err)
	needed := shown.shapeBy(r.finding.mark).grown(c.Type, column.Compared)
	switch {
	case shown.kinds == 0 && (err == nil || refusal != nil && (refusal.Wider != "" || refusal.NeedsZone)):
		c.Truncate(before)
		return errAltered(text, syntax, "the column's guessed type, "+c.Type.String())
	case needed.Equal(c.Type), err == nil && needed.Kind == c.Type.Kind:
		return err
	}
	if c.Truncate(before); r.sampled && column.Grows {
		return source.ErrGuessWrong
	}
	return &scalar.Error{Reason: fmt.Sprintf("%s does not fit the column's guessed type, %s", scalar.Quote(text), c.Type), Wider: needed.String()}
}

// checkUnaltered takes the last value off a column again if no guess would have taken its text for the column's kind.
func (r *Reading) checkUnaltered(c *rows.Column, text []byte, syntax Syntax) error {
	shown := Evidence{quiet: true}
	if shown.observeAgain(r.rules, &Column{Type: c.Type, WasGuessed: true}, text, syntax); shown.kinds != 0 {
		return nil
	}
	c.Truncate(c.Len - 1)
	return errAltered(text, syntax, c.Type.String())
}

func errAltered(text []byte, syntax Syntax, into string) error {
	shown := string(text)
	if syntax != Literal {
		shown = scalar.Quote(text)
	}
	return &scalar.Error{Reason: fmt.Sprintf("%.80s would be altered to fit %s", shown, into), Wider: "string"}
}
