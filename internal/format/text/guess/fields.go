package guess

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Quoting is how a CSV field is written.
type Quoting uint32

// The kinds of quoting whose content stands as it is. Escaped gives the others.
const (
	Bare Quoting = iota
	Quoted
)

// Escaped is the quoting of a field that has a doubled quote or an escape in it. Either character may be 0 for none.
func Escaped(quote, escape byte) Quoting { return Quoting(quote)<<8 | Quoting(escape)<<16 }

// PlainLetters is added to an Escaped quoting in which \t, \n and the like are text.
const PlainLetters Quoting = 1 << 24

// Cell is where the content of a CSV field stands in its block.
type Cell struct {
	Start, End int32
	Quoting    Quoting
}

// IsNull reports a field with nothing in it, not even quotes.
func (c Cell) IsNull() bool { return c.Start == c.End && c.Quoting == Bare }

// IsBlank reports content that is at most white space.
func (c Cell) IsBlank(data []byte) bool { return len(bytes.TrimSpace(data[c.Start:c.End])) == 0 }

// Text returns the content, which it builds in scratch if there are escapes to undo.
func (c Cell) Text(data []byte, scratch *[]byte) []byte {
	if c.Quoting <= Quoted {
		return data[c.Start:c.End]
	}
	*scratch = c.Quoting.appendUnescaped((*scratch)[:0], data[c.Start:c.End])
	return *scratch
}

// appendUnescaped knows the escapes that PostgreSQL and MySQL write. No writer escapes another letter or digit,
// so there the escape is text, as in C:\dir.
func (q Quoting) appendUnescaped(dst, content []byte) []byte {
	const letters, controls = "tnrbfv0Z", "\t\n\r\b\f\v\x00\x1a"
	quote, escape := byte(q>>8), byte(q>>16)
	for escape == 0 {
		at := bytes.IndexByte(content, quote)
		if at < 0 {
			return append(dst, content...)
		}
		dst, content = append(dst, content[:at+1]...), content[at+2:]
	}
	for at := 0; at < len(content); at++ {
		b := content[at]
		if b == quote && quote != 0 {
			at++
		} else if b == escape && at+1 < len(content) {
			next := content[at+1]
			if i := strings.IndexByte(letters, next); i >= 0 && (q&PlainLetters == 0 || next == '0') {
				b, at = controls[i], at+1
			} else if next < utf8.RuneSelf && !unicode.IsLetter(rune(next)) && !unicode.IsDigit(rune(next)) {
				b, at = next, at+1
			}
		}
		dst = append(dst, b)
	}
	return dst
}

// AppendFields is AppendPlain for many CSV fields at once, with a loop of its own for each common type. It stops
// before the first field that is neither NULL nor plain, and returns how many it added.
func (r *Reading) AppendFields(c *rows.Column, data []byte, cells []Cell) int {
	switch {
	case r.kind == schema.String:
		return appendStrings(c, data, cells)
	case r.commas && isNumeric(r.kind):
		return 0
	case r.kind == schema.Long:
		return appendIntegers[int64](c, data, cells)
	case r.kind == schema.Int:
		return appendIntegers[int32](c, data, cells)
	case r.kind == schema.Double:
		return r.appendDoubles(c, data, cells)
	case r.kind == schema.Boolean:
		return appendBooleans(c, data, cells)
	}
	for i, cell := range cells {
		var ok bool
		if isNumeric(r.kind) {
			n, end := scalar.ScanPlain(data, int(cell.Start))
			ok = end == int(cell.End) && r.AppendNumber(c, n, data[cell.Start:end])
		} else if isDated(r.kind) {
			m, isMoment := scalar.ScanMoment(data[cell.Start:cell.End])
			ok = isMoment && r.appendMoment(c, m)
		}
		if !ok && !cell.IsNull() {
			return i
		} else if !ok {
			c.AppendNull()
		}
	}
	return len(cells)
}

// stopAt deals with a field that is not plain, in a column that was extended by all of the cells.
// Unless the field is NULL it gives back the room from there on, and reports that.
func stopAt(c *rows.Column, cells []Cell, i int) bool {
	row := c.Len - len(cells) + i
	if !cells[i].IsNull() {
		c.Truncate(row)
		return true
	}
	c.SetNull(row)
	return false
}

func appendIntegers[T int32 | int64](c *rows.Column, data []byte, cells []Cell) int {
	values := rows.Extend[T](c, len(cells))[:len(cells)]
	for i, cell := range cells {
		value, ok := scalar.ShortInteger(data, int(cell.Start), int(cell.End))
		if !ok {
			n, end := scalar.ScanPlain(data, int(cell.Start))
			value, ok = n.Long()
			if (!ok || end != int(cell.End) || int64(T(value)) != value) && stopAt(c, cells, i) {
				return i
			}
		}
		values[i] = T(value)
	}
	return len(cells)
}

func (r *Reading) appendDoubles(c *rows.Column, data []byte, cells []Cell) int {
	values := rows.Extend[float64](c, len(cells))[:len(cells)]
	for i, cell := range cells {
		value, ok := 0.0, false
		if n, end := scalar.ScanPlain(data, int(cell.Start)); end == int(cell.End) && (n.Form^r.needed)&^r.forms == 0 {
			value, ok = n.Double(data[cell.Start:end])
			ok = ok || !r.checksNumbers && !math.IsInf(value, 0)
		}
		if values[i] = value; !ok && stopAt(c, cells, i) {
			return i
		}
	}
	return len(cells)
}

func appendBooleans(c *rows.Column, data []byte, cells []Cell) int {
	// By length, so that no branch depends on the value. Setting the case bit makes only letters equal to letters.
	words := [...]uint64{'t' | 'r'<<8 | 'u'<<16 | 'e'<<24, 'f' | 'a'<<8 | 'l'<<16 | 's'<<24 | 'e'<<32}
	const lowerCase = 0x2020202020
	values := rows.Extend[bool](c, len(cells))[:len(cells)]
	for i, cell := range cells {
		extra := uint(cell.End - cell.Start - 4)
		ok := extra <= 1 && int(cell.Start)+8 <= len(data) &&
			(binary.LittleEndian.Uint64(data[cell.Start:])|lowerCase)&(1<<(32+8*extra)-1) == words[extra]
		if values[i] = extra == 0; !ok && stopAt(c, cells, i) {
			return i
		}
	}
	return len(cells)
}

func appendStrings(c *rows.Column, data []byte, cells []Cell) int {
	// A short value is moved as one piece of this size, and the next value overwrites the excess.
	const piece = 48
	size := piece
	for _, cell := range cells {
		size += int(cell.End - cell.Start)
	}
	at, first := len(c.Data), len(c.Offsets)
	text := slices.Grow(c.Data, size)[:at+size]
	c.Offsets = slices.Grow(c.Offsets, len(cells))[:first+len(cells)]
	offsets := c.Offsets[first:][:len(cells)]
	for i, cell := range cells {
		switch start, length := int(cell.Start), int(cell.End-cell.Start); {
		case cell.Quoting > Quoted:
			at = len(cell.Quoting.appendUnescaped(text[:at], data[start:cell.End]))
		case cell.IsNull():
			c.SetNull(c.Len + i)
		case length <= piece && start+piece <= len(data):
			from, to := (*[piece]byte)(data[start:]), (*[piece]byte)(text[at:])
			*(*[16]byte)(to[:]), *(*[16]byte)(to[16:]), *(*[16]byte)(to[32:]) = [16]byte(from[:]), [16]byte(from[16:]), [16]byte(from[32:])
			at += length
		default:
			at += copy(text[at:], data[start:cell.End])
		}
		offsets[i] = int32(at)
	}
	c.Data, c.Len = text[:at], c.Len+len(cells)
	return len(cells)
}
