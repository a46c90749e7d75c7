package csv

import (
	"bytes"
	"strconv"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file is about text that was made from cells with types.

// lineWord is what the user calls a line.
func (d dialect) lineWord() string {
	if d.typed {
		return "row"
	}
	return "line"
}

// show quotes a record for a message. A sheet's row is shown as its filled cells, since the user has never seen it as CSV.
func (d dialect) show(line []byte) string {
	if !d.typed {
		return scalar.Quote(line)
	}
	cells := make([]cell, d.scan(line, 0, nil).fields)
	d.scan(line, 0, cells)
	var shown, scratch []byte
	for _, c := range cells {
		if !c.IsNull() {
			shown = append(append(shown, c.Text(line, &scratch)...), " | "...)
		}
	}
	return scalar.Quote(bytes.TrimSuffix(shown, []byte(" | ")))
}

// isTextCell is false for a duration, which is quoted only to stay a string.
func (d dialect) isTextCell(c cell, text []byte) bool {
	return d.typed && c.Quoting != guess.Bare && (bytes.Count(text, []byte(":")) != 2 || len(bytes.Trim(text, "-0123456789:.")) > 0)
}

// syntaxOf says how to read a field of a column.
func (d *dialect) syntaxOf(c cell, text []byte, column *guess.Column) guess.Syntax {
	if !d.typed {
		return guess.Field
	}
	return cellSyntax(c, text, column)
}

// cellSyntax keeps a number cell from any decimal mark, and a time cell from being text. A text cell is a number only in a column that is declared to
// hold numbers, and is then spelled as a person typed it.
func cellSyntax(c cell, text []byte, column *guess.Column) guess.Syntax {
	if c.Quoting == guess.Bare {
		if _, length := scalar.ScanNumber(text); length > 0 && length == len(text) {
			return guess.Literal
		} else if _, isClock := scalar.ScanClock(text); isClock {
			return guess.Literal
		}
		return guess.Field
	}
	if kind := column.Type.Kind; !column.WasGuessed && kind >= schema.Int && kind <= schema.Decimal {
		return guess.Field
	}
	return guess.String
}

// withoutNoise gives a number cell the 15 digits that a spreadsheet keeps, if a decimal could not hold the noise beyond
// them, as in 0.30000000000000004. PostgreSQL's cast from a double does the same. Whole digits are never changed.
func withoutNoise(text []byte, column *guess.Column) []byte {
	const digits = 15
	if column.Type.Kind != schema.Decimal || column.WasGuessed {
		return text
	}
	n, _ := scalar.ScanNumber(text)
	if n.Digits <= digits || -n.Exponent <= column.Type.Scale || n.Digits+n.Exponent+column.Type.Scale >= digits {
		return text
	}
	value, _ := strconv.ParseFloat(string(text), 64) // it is a number
	return strconv.AppendFloat(nil, value, 'g', digits, 64)
}

// scales is what a column that is declared numeric has had: a cell that shows 25% gives 0.25, but the text 25% gives 25.
type scales struct{ numbers, percents atomic.Bool }

// check refuses the first value with which a column has both.
func (s *scales) check(text []byte, syntax guess.Syntax, column *guess.Column) error {
	if kind := column.Type.Kind; column.WasGuessed || kind < schema.Int || kind > schema.Decimal {
		return nil
	}
	own, other := &s.numbers, &s.percents
	if bytes.IndexByte(text, '%') >= 0 {
		own, other = other, own
	} else if syntax != guess.Literal || string(text) == "0" {
		return nil
	}
	if !own.Load() {
		own.Store(true)
	}
	if !other.Load() {
		return nil
	}
	asText := "--type " + shell.Join(column.Path+"=string")
	if column.InTable {
		asText = schema.RetypeFlags(column.Path, "string")
	}
	return fault.New(fault.Ambiguous, "column %q has both number cells, where 25%% is 0.25, and text with a percent sign, where it is 25", column.Path).
		WithHint("turn the text into numbers in Excel, or keep both as they are with %s", asText)
}
