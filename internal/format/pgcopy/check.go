package pgcopy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Check finds the values that a column would refuse, as far as that can be told without the server.
// It is safe for concurrent use.
type Check struct {
	to    Type
	write appender
	// asksAll says that the server has rules of its own for every value, and narrow that it cannot store every character.
	asksAll, narrow bool
}

// NewCheck returns nil if every value fits. For an array it takes the elements' types.
func NewCheck(from schema.Type, to Type, encoding string) *Check {
	c := &Check{to: to, narrow: encoding != "UTF8" && encoding != "SQL_ASCII"}
	// A domain's rules are tested on the value's text, which for bytes the server spells otherwise.
	isDomain := to.OID != to.Base && to.Base != pgtype.ByteaOID
	c.asksAll = isDomain || !to.Binary() || to.Enum
	usual := TypeFor(from)
	isTime := from.Kind == schema.Date || from.Kind == schema.Timestamp || from.Kind == schema.Timestamptz
	if to.Binary() && (isTime || to.Base != usual.Base || to.Modifier != usual.Modifier) && !c.isJSON() {
		c.write = appenderFor(from, to)
	}
	if c.write == nil && !c.asksAll && from.Kind != schema.String && !from.Kind.Nested() {
		return nil
	}
	return c
}

func (c *Check) isJSON() bool { return c.to.Base == pgtype.JSONBOID || c.to.Base == pgtype.JSONOID }

const longestName = 63

var (
	errTooLong = errors.New("it is too long")
	errNUL     = errors.New("PostgreSQL cannot store the character U+0000")
	// ErrNotJSON ends the reason for text that a JSON column refuses.
	ErrNotJSON = errors.New("it is not JSON")
)

// Run lists the rows that are sure to be refused, and hands over the text of each value that only the server can judge.
func (c *Check) Run(column *rows.Column, ask func(row int, text []byte)) (bad []rows.BadRow) {
	isString := column.Type.Kind == schema.String
	hasNUL := isString && column.Len > 0 && bytes.IndexByte(column.Data[column.Offsets[0]:column.Offsets[column.Len]], 0) >= 0
	needsText := hasNUL || c.asksAll || c.isJSON() || c.narrow && isString || c.to.Base == pgtype.NameOID
	if c.write == nil && !needsText {
		return nil
	}
	var scratch []byte
	for row := range column.Len {
		if column.IsNull(row) {
			continue
		}
		var err error
		if c.write != nil {
			scratch, err = c.write(scratch[:0], column, row)
		}
		if err == nil && needsText {
			scratch = scalar.AppendText(scratch[:0], column, row)
			switch {
			case hasNUL && bytes.IndexByte(scratch, 0) >= 0:
				err = errNUL
			case c.isJSON() && !json.Valid(scratch):
				err = ErrNotJSON
			case c.to.Base == pgtype.NameOID && len(scratch) > longestName:
				err = errTooLong
			case c.doubts(column.Type.Kind, scratch):
				ask(row, scratch)
			}
		}
		if err != nil {
			bad = append(bad, rows.BadRow{Row: row, Reason: Misfit(scalar.AppendText(nil, column, row), c.to, err.Error())})
		}
	}
	return bad
}

// Misfit says why a value does not fit a type.
func Misfit(text []byte, t Type, cause string) string {
	return fmt.Sprintf("%s does not fit the type %s: %s", scalar.Quote(text), t.Declared, cause)
}

func (c *Check) doubts(kind schema.Kind, text []byte) bool {
	switch kind {
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		// The server spells the years before 1 and after 9999 otherwise.
		return c.asksAll && text[0] >= '0' && !bytes.HasPrefix(text, []byte("0000"))
	default:
		return c.asksAll || c.to.Base == pgtype.JSONBOID && mayExceedJSONB(text, c.narrow) ||
			c.narrow && slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
	}
}

// mayExceedJSONB looks for what valid JSON may hold and a jsonb may not: an escaped U+0000, half of a surrogate pair,
// a character that the encoding lacks, or a number with a huge exponent.
func mayExceedJSONB(text []byte, narrow bool) bool {
	digits := 0
	for i, b := range text {
		switch {
		case b == '\\' && text[i+1] == 'u' && i+5 < len(text):
			if narrow || text[i+2]|0x20 == 'd' || string(text[i+2:i+6]) == "0000" {
				return true
			}
		case b-'0' <= 9:
			digits++
			isLast := i+1 == len(text) || text[i+1] <= ' ' || text[i+1] == ',' || text[i+1]|0x20 == '}'
			if digits > maxScale || digits > 3 && isLast && bytes.ContainsAny(text[max(i-digits-1, 0):i-digits+1], "eE") {
				return true
			}
			continue
		}
		digits = 0
	}
	return false
}
