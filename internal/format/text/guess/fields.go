package guess

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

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
		if n, end := scalar.ScanPlain(data, int(cell.Start)); end == int(cell.End) && n.Form&^r.forms == 0 {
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
		case cell.Quoting == Escaped:
			at = len(appendUnescaped(text[:at], data[start:cell.End]))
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
