package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// dialect is how a file separates and quotes its fields.
//
// A record ends at an LF, CRLF or CR outside quotes. A quote opens a quoted field only at the field's start;
// anywhere else it is an ordinary character. cut and scan must agree on this.
type dialect struct {
	delimiter byte
	// spaced says that spaces follow each delimiter and are no part of the field.
	spaced bool
	// allQuoted says that the writer quotes every field, so that quotes do not tell "" and NULL apart.
	allQuoted bool
	// typed says that quotes mark text, which is then no number however it looks.
	typed bool
}

func (d dialect) syntaxOf(c cell) guess.Syntax {
	if d.typed && c.Quoting != guess.Bare {
		return guess.String
	}
	return guess.Field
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
	delimiters := ones * uint64(d.delimiter)
	for ; ; at++ {
		for d.spaced && at < len(data) && data[at] == ' ' {
			at++
		}
		field := cell{Start: int32(at)}
		if at < len(data) && data[at] == '"' {
			var found flaw
			if field, at, found = d.scanQuoted(data, at); found > r.flaw {
				r.flaw, r.flawed = found, int32(r.fields)
			}
		}
		for at < len(data) {
			if at+8 <= len(data) {
				// The lowest bit set marks the first delimiter, or control character up to CR.
				word := binary.LittleEndian.Uint64(data[at:])
				found := ((word ^ delimiters - ones) | (word - ones*('\r'+1))) &^ word & highs
				if at += bits.TrailingZeros64(found) >> 3; found == 0 {
					continue
				}
			}
			if b := data[at]; b == d.delimiter || b == '\n' || b == '\r' {
				break
			}
			at++
		}
		if field.Quoting == guess.Bare {
			field.End = int32(at)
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

// scanQuoted returns the position after the closing quote and any padding.
func (d dialect) scanQuoted(data []byte, open int) (field cell, next int, found flaw) {
	closing, doubled := closingQuote(data, open)
	field = cell{Start: int32(open + 1), End: int32(closing), Quoting: guess.Quoted}
	if closing == len(data) {
		return field, closing, unclosedQuote
	}
	if doubled {
		field.Quoting = guess.Escaped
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
func closingQuote(data []byte, open int) (closing int, doubled bool) {
	for at := open + 1; ; at, doubled = at+2, true {
		distance := bytes.IndexByte(data[at:], '"')
		if distance < 0 {
			return len(data), doubled
		}
		if at += distance; at+1 == len(data) || data[at+1] != '"' {
			return at, doubled
		}
	}
}

// opens reports whether a quote that is outside any quoted field starts one.
func (d dialect) opens(data []byte, quote int) bool {
	for d.spaced && quote > 0 && data[quote-1] == ' ' {
		quote--
	}
	return quote == 0 || data[quote-1] == d.delimiter || data[quote-1] == '\n' || data[quote-1] == '\r'
}

// cut returns the length of all whole records. It runs on one core for the whole file, so it visits only the quotes,
// and looks for line ends only near the end, unless the last record is long.
func (d dialect) cut(data []byte) int {
	const tail = 4 << 10
	// The LF of a last CR may be still to come.
	data = bytes.TrimSuffix(data, []byte("\r"))
	if size := d.lastEnd(data, len(data)-tail); size > 0 || len(data) <= tail {
		return size
	}
	return d.lastEnd(data, 0)
}

// lastEnd returns the position after the last line end outside quotes, if there is one past from, or else 0.
func (d dialect) lastEnd(data []byte, from int) (size int) {
	const window = 4 << 10
	var quotes [window + chunk]int32
	// outside is where the text after the last closing quote starts, or -1 inside a quoted field.
	outside := 0
	look := func(upTo int) {
		if start := max(outside, from); start < upTo {
			if found := bytes.LastIndexAny(data[start:upTo], "\r\n"); found >= 0 {
				size = start + found + 1
			}
		}
	}
	for base := 0; base < len(data); base += window {
		text := data[base:min(base+window, len(data))]
		if bytes.IndexByte(text, '"') < 0 {
			continue
		}
		for _, mark := range quotes[:findMarks(text, int32(base), [4]byte{'"', '"', '"', '"'}, quotes[:])] {
			// A doubled quote closes the field and at once opens it again.
			if quote := int(mark); outside < 0 {
				outside = quote + 1
			} else if quote == outside || d.opens(data, quote) {
				look(quote)
				outside = -1
			}
		}
	}
	if outside >= 0 {
		look(len(data))
	}
	return size
}

// cutFirst returns the length of the first record.
func (d dialect) cutFirst(data []byte) int {
	if end := d.scan(data, 0, nil).end; end+1 < len(data) {
		return blocks.NextLine(data, end)
	}
	return 0
}
