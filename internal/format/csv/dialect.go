package csv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// dialect is how a file separates and quotes its fields.
//
// A record ends at an LF, CRLF or CR outside quotes. A quote opens a quoted field only at the field's start;
// anywhere else it is an ordinary character, as is whatever follows an escape. cut and scan must agree on this.
type dialect struct {
	// quote and escape are 0 for none.
	delimiter, quote, escape byte
	// keepsCR says that only an LF ends a record, since MySQL does not escape a CR in a value.
	keepsCR bool
	comment string
	// given tells what the user has settled from what is assumed.
	given *Options
	// spaced says that spaces follow each delimiter and are no part of the field.
	spaced bool
	// allQuoted says that the writer quotes every field, so that quotes do not tell "" and NULL apart.
	allQuoted bool
	// typed says that quotes mark text, which is then no number however it looks.
	typed bool
}

const (
	byteOrderMark = "\ufeff"
	// endOfFile is Ctrl-Z, with which DOS programs end a file.
	endOfFile = "\x1a"
)

// isComment reports whether the line that starts at a position outside quotes is no record. Besides comments, those are
// the marks that end a file or a dump.
func (d dialect) isComment(data []byte, at int) bool {
	rest := bytes.TrimPrefix(data[at:], []byte(byteOrderMark))
	if d.typed {
		// Only text is a comment, and not an error such as #N/A.
		text, isText := bytes.CutPrefix(rest, []byte{d.quote})
		return isText && d.comment != "" && bytes.HasPrefix(text, []byte(d.comment))
	}
	switch {
	case d.comment != "" && bytes.HasPrefix(rest, []byte(d.comment)):
		return true
	case d.escape == '\\' && bytes.HasPrefix(rest, []byte(`\.`)):
		return blocks.LineEnd(rest, 0) == len(`\.`)
	default:
		return d.escape == 0 && bytes.HasPrefix(rest, []byte(endOfFile)) && len(bytes.Trim(rest[:blocks.LineEnd(rest, 0)], endOfFile)) == 0
	}
}

// markAt returns the length of a byte-order mark that starts a record, where files were joined. In a dump it is a part of the value.
func (d dialect) markAt(data []byte, at int) int {
	if !bytes.HasPrefix(data[at:], []byte(byteOrderMark)) || d.isDump() {
		return 0
	}
	return len(byteOrderMark)
}

type cell = guess.Cell

// flaw is what is wrong with a record's quotes.
type flaw uint8

const (
	wellFormed flaw = iota
	textAfterQuote
	unclosedQuote
)

// record is the outcome of a scan.
type record struct {
	// end is where the line end stands.
	end    int
	fields int
	flaw   flaw
	// flawed is the field with the flaw.
	flawed int32
}

// scan reads the record at a position. It stores as many of its fields as cells has room for.
func (d dialect) scan(data []byte, at int, cells []cell) (r record) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	delimiters, escapes := ones*uint64(d.delimiter), ones*uint64(cmp.Or(d.escape, d.delimiter))
	for at += d.markAt(data, at); ; at++ {
		for d.spaced && at < len(data) && data[at] == ' ' {
			at++
		}
		field, escaped := cell{Start: int32(at)}, false
		if at < len(data) && data[at] == d.quote && d.quote != 0 {
			var found flaw
			if field, at, found = d.scanQuoted(data, at); found > r.flaw {
				r.flaw, r.flawed = found, int32(r.fields)
			}
		}
		for at < len(data) {
			if at+8 <= len(data) {
				// The lowest bit set marks the first delimiter, escape, or control character up to CR.
				word := binary.LittleEndian.Uint64(data[at:])
				found := ((word ^ delimiters - ones) | (word ^ escapes - ones) | (word - ones*('\r'+1))) &^ word & highs
				if at += bits.TrailingZeros64(found) >> 3; found == 0 {
					continue
				}
			}
			if b := data[at]; b == d.delimiter || b == '\n' || b == '\r' && !d.keepsCR {
				break
			} else if b == d.escape && b != 0 && at+1 < len(data) {
				if at, escaped = at+1, true; data[at] == '\r' {
					at = blocks.NextLine(data, at) - 1
				}
			}
			at++
		}
		if field.Quoting == guess.Bare {
			if field.End = int32(at); escaped && !isNullMark(data, field, d.escape) {
				field.Quoting = d.escaped(0)
			}
		}
		if r.fields < len(cells) {
			cells[r.fields] = field
		}
		if r.fields++; at >= len(data) || data[at] != d.delimiter {
			r.end = at
			return r
		}
	}
}

// isNullMark reports a field like \N.
func isNullMark(data []byte, c cell, escape byte) bool {
	return c.End-c.Start == 2 && c.Quoting == guess.Bare && data[c.Start] == escape && data[c.Start+1] == 'N'
}

// scanQuoted returns the position after the closing quote and any padding.
func (d dialect) scanQuoted(data []byte, open int) (field cell, next int, found flaw) {
	closing, escaped := d.closingQuote(data, open)
	field = cell{Start: int32(open + 1), End: int32(closing), Quoting: guess.Quoted}
	if closing == len(data) {
		return field, closing, unclosedQuote
	}
	if escaped {
		field.Quoting = d.escaped(d.quote)
	}
	for next = closing + 1; next < len(data); next++ {
		if b := data[next]; b == d.delimiter || b == '\n' || b == '\r' {
			break
		} else if b != ' ' {
			return field, next, textAfterQuote
		}
	}
	return field, next, wellFormed
}

// closingQuote returns the length of data if the field does not close.
func (d dialect) closingQuote(data []byte, open int) (closing int, escaped bool) {
	for at := open + 1; ; escaped = true {
		distance := bytes.IndexByte(data[at:], d.quote)
		if distance < 0 {
			return len(data), escaped
		}
		before := data[at : at+distance]
		if at += distance + 1; d.escape != 0 && bytes.IndexByte(before, d.escape) >= 0 {
			if escaped = true; endsInEscape(before, d.escape) {
				continue
			}
		}
		if at == len(data) || data[at] != d.quote {
			return at - 1, escaped
		}
		at++
	}
}

// endsInEscape reports whether the character after a text is escaped.
func endsInEscape(text []byte, escape byte) bool {
	return (len(text)-len(bytes.TrimRight(text, string(rune(escape)))))%2 == 1
}
