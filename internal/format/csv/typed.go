package csv

import (
	"strconv"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// This file is about text that was made from cells with types.

// syntaxOf says how to read a field of a column.
func (d *dialect) syntaxOf(c cell, text []byte, column *guess.Column) guess.Syntax {
	if !d.typed {
		return guess.Field
	}
	return cellSyntax(c, text, column)
}

// cellSyntax keeps a number cell from any decimal mark. A text cell is a number only in a column that is declared to
// hold numbers, and is then spelled as a person typed it.
func cellSyntax(c cell, text []byte, column *guess.Column) guess.Syntax {
	if c.Quoting == guess.Bare {
		if _, length := scalar.ScanNumber(text); length > 0 && length == len(text) {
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
