package csv

import (
	"cmp"

	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// indexWindow is how much text is indexed at a time. A longer record is left to dialect.scan.
const indexWindow = 16 << 10

// index lists where the delimiters, quotes and line ends are in a window of a block, so that finding a field takes
// the same few steps whatever its length. It is a short cut for the records that dialect.scan finds nothing irregular in.
type index struct {
	marks []int32
	// next is the first mark that no record has used, and start where the window begins.
	next, start      int
	delimiter, quote byte
	// multiline is set when a quoted field has a line end in it.
	multiline bool
	storage   [indexWindow + chunk]int32
}

func (x *index) reset(d dialect) {
	x.marks, x.next, x.start, x.delimiter, x.quote = nil, 0, -1, d.delimiter, d.quote
}

// rewind gives back the marks from a position on, which were taken for part of a record that is none.
func (x *index) rewind(at int) {
	for x.next > 0 && int(x.marks[x.next-1]) >= at {
		x.next--
	}
}

// record stores the fields of the record at a position in cells, stride apart, and returns where its line end is.
// It fails unless the record is well-formed and has exactly width fields.
func (x *index) record(data []byte, at int, cells []cell, stride, width int) (end int, ok bool) {
	for x.next < len(x.marks) && int(x.marks[x.next]) < at {
		x.next++
	}
	used := x.split(data, int32(at), x.marks[x.next:], cells, stride, width)
	if used < 0 && x.start != at {
		window := data[at:min(at+indexWindow, len(data))]
		x.marks, x.next, x.start = x.storage[:findMarks(window, int32(at), [4]byte{x.delimiter, cmp.Or(x.quote, x.delimiter), '\r', '\n'}, x.storage[:])], 0, at
		used = x.split(data, int32(at), x.marks, cells, stride, width)
	}
	if used <= 0 {
		return 0, false
	}
	x.next += used
	return int(x.marks[x.next-1]), true
}

// split returns how many marks the record took: 0 if it is irregular, and -1 if they ran out.
func (x *index) split(data []byte, start int32, marks []int32, cells []cell, stride, width int) int {
	slot, delimiter, quote := 0, x.delimiter, x.quote
	for i := 0; i < len(marks); i++ {
		field := cell{Start: start, End: marks[i]}
		start = field.End + 1
		found := data[field.End]
		if found == quote {
			if field.Start != field.End {
				return 0
			}
			field = cell{Start: start, Quoting: guess.Quoted}
			for i++; ; i++ {
				if i+1 >= len(marks) {
					return -1
				}
				if field.End = marks[i]; data[field.End] == quote {
					if i++; data[field.End+1] != quote {
						break
					}
					field.Quoting = guess.Escaped(quote, 0)
				} else if data[field.End] != delimiter {
					x.multiline = true
				}
			}
			if start, found = marks[i]+1, data[marks[i]]; marks[i] != field.End+1 {
				return 0
			}
		}
		cells[slot] = field
		if slot, width = slot+stride, width-1; found != delimiter && width == 0 {
			return i + 1
		} else if found != delimiter || width == 0 {
			return 0
		}
	}
	return -1
}
