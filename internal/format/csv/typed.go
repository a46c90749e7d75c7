package csv

import (
	"bytes"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/rows"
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
	if d.given.Private {
		return "a row"
	} else if !d.typed {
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

// quoted shows a text that may be from any column.
func (d dialect) quoted(text []byte) string {
	if d.given.Private {
		return `"…"`
	}
	return scalar.Quote(text)
}

// UnreadCell stands for a cell that has no value to read, which is a fault only if its field is read.
const UnreadCell = "#UNREAD!"

// checkCells stops a run before its first such cell.
func (s *scanner) checkCells(count int) (_ int, err error) {
	for field := 0; s.hasUnread && field < len(s.names); field++ {
		row := slices.IndexFunc(s.field(field, count), func(c cell) bool { return c.Quoting == guess.Bare && string(s.data[c.Start:c.End]) == UnreadCell })
		if row >= 0 && !s.skips(field) {
			if cause := s.given.Unread(s.block.Name, field); cause != nil {
				count, err = row, cause
			}
		}
	}
	return count, err
}

// asScanned spells a cell's time as `loader scan` does, so that it gets the hash that it would from a typed file.
func asScanned(text []byte) []byte {
	for _, kind := range []schema.Kind{schema.Timestamp, schema.Time} {
		if value := rows.NewColumn(schema.Of(kind)); scalar.Parse(value, text) == nil {
			return scalar.AppendText(nil, value, 0)
		}
	}
	return text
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
