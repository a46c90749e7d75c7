package csv

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// head is the start of what is unread of a file.
type head struct {
	data []byte
	// all says that the file ends with it.
	all bool
	// skipped counts the lines before it, as --skip-rows does, and sepLines those that it does not count.
	skipped, sepLines int
	// several says that the load has other files, for which its flags hold too.
	several bool
}

// row is a record of a file's head that is not empty.
type row struct {
	record
	start int
	cells []cell
	// looks remembers what lookOf has found.
	looks []look
	// filled counts the fields that are not blank, and reach those up to the last of them.
	filled, reach int
	// gap says that an empty row comes before.
	gap bool
}

// fits reports whether a row is as wide as a header, but for separators at the end of either.
func (r *row) fits(header *row) bool {
	return r.flaw == wellFormed && (r.fields == header.fields || r.reach <= header.fields && r.fields >= max(header.reach, 2))
}

// preview is a file's head as one dialect reads it.
type preview struct {
	// obvious says that the first row is a header with all its names, above rows as wide.
	obvious bool
	dialect
	head
	rows []row
	// ended says that the file has no further rows.
	ended bool
	// first is the row after those that look like comments, and header the first from there with two filled fields, if
	// there is one. table is the header too, or else a later row that looks more like one.
	first, header, table int
	// height is how many rows the header has.
	height int
}

// field is empty past the end of the row.
func (s *preview) field(row, i int) []byte {
	if i >= len(s.rows[row].cells) {
		return nil
	}
	var scratch []byte
	return bytes.TrimSpace(s.rows[row].cells[i].Text(s.data, &scratch))
}

func (s *preview) texts(row int) []string {
	texts := make([]string, s.rows[row].reach)
	for i := range texts {
		texts[i] = string(s.field(row, i))
	}
	return texts
}

func (s *preview) line(row int) []byte { return s.data[s.rows[row].start:s.rows[row].end] }

func (s *preview) shown(row int) string {
	if s.given.Private {
		return fmt.Sprintf("%s %d", s.lineWord(), s.sepLines+s.linesAbove(row)+1)
	}
	return s.show(s.line(row))
}

// readRows reads up to count rows of a head, besides those at its top that look like comments. A row that the head cuts
// off is left out, unless it is the first.
func readRows(d dialect, h head, count int) *preview {
	d = d.suit(h.data)
	s, at, gap := &preview{dialect: d, head: h, rows: make([]row, 0, min(count, headRows))}, 0, false
	for hashes := 0; at < len(h.data) && len(s.rows) < count+hashes; {
		if d.isComment(h.data, at) {
			at = blocks.NextLine(h.data, blocks.LineEnd(h.data, at))
			continue
		}
		r := s.readRow(at)
		if r.end == len(h.data) && !h.all {
			if len(s.rows) > 0 {
				break
			}
			r.flaw = wellFormed
		}
		if r.gap, gap = gap, isEmpty(h.data, r.cells); !gap {
			if hashes == len(s.rows) && h.data[at] == '#' {
				hashes++
			}
			s.rows = append(s.rows, r)
		}
		at = blocks.NextLine(h.data, r.end)
	}
	s.ended = h.all && len(bytes.TrimSpace(h.data[min(at, len(h.data)):])) == 0
	return s
}

func (s *preview) readRow(at int) row {
	r := row{start: at}
	if len(s.rows) > 0 {
		r.cells = make([]cell, s.rows[len(s.rows)-1].fields)
	}
	if r.record = s.scan(s.data, at, r.cells); r.fields != len(r.cells) {
		r.cells = make([]cell, r.fields)
		s.scan(s.data, at, r.cells)
	}
	for i, c := range r.cells {
		if !c.IsBlank(s.data) {
			r.filled, r.reach = r.filled+1, i+1
		}
	}
	return r
}

// below returns the end of the rows that count as evidence about a row.
func (s *preview) below(row int) int { return min(len(s.rows), row+headRows) }

// agreement returns how many rows follow a header, and how many of them fit it.
func (s *preview) agreement(header int) (agreeing, following int) {
	for later := header + 1; later < s.below(header); later++ {
		if s.agrees(later, header) {
			agreeing++
		}
	}
	return agreeing, s.below(header) - header - 1
}

func (s *preview) agrees(row, header int) bool {
	return s.rows[row].fits(&s.rows[header]) || row == header+1 && s.isRule(row)
}

// linesAbove is the value of --skip-rows that leads to a row.
func (s *preview) linesAbove(row int) int {
	lines := s.skipped
	for at := 0; blocks.LineEnd(s.data, at) < s.rows[row].start; at = blocks.NextLine(s.data, blocks.LineEnd(s.data, at)) {
		lines++
	}
	return lines
}

// quotesEverything looks at the fields that have names.
func (s *preview) quotesEverything(width int) bool {
	return !slices.ContainsFunc(s.rows[s.header:], func(r row) bool {
		return slices.ContainsFunc(r.cells[:min(width, r.fields)], func(c cell) bool { return c.Quoting == guess.Bare })
	})
}

// body returns the rows below the header.
func (s *preview) body() []row { return s.rows[min(s.header+s.height, len(s.rows)):] }

// usage marks the fields that hold something in the rows below the header. It is as long as those rows are wide.
func (s *preview) usage() []bool {
	width := 0
	for _, r := range s.rows[s.header:min(s.header+s.height, len(s.rows))] {
		width = max(width, r.fields)
	}
	used := make([]bool, s.paddedWidth(width))
	// Where the header alone ends with separators, a field beyond its names has been shifted there.
	if reach := s.rows[s.header].reach; s.height == 1 && s.mostHave(reach) {
		width = reach
	}
	for _, r := range s.body() {
		for i := 0; r.fields <= len(used) && i < min(r.reach, width); i++ {
			used[i] = used[i] || !r.cells[i].IsBlank(s.data)
		}
	}
	return used
}

// mostHave reports whether most rows below the header have a width.
func (s *preview) mostHave(width int) bool {
	others := slices.DeleteFunc(slices.Clone(s.body()), func(r row) bool { return r.fields == width })
	return 2*len(others) < len(s.body())
}

// paddedWidth returns the width of the rows if they end with separators that the header lacks, or else the header's.
// Where only some do, those may have a field too many before an empty last one.
func (s *preview) paddedWidth(width int) int {
	body, counts, padded := s.body(), map[int]int{}, width
	for i, r := range body {
		if r.fields > width && r.reach <= width {
			if counts[r.fields]++; padded == width || counts[r.fields] > counts[padded] {
				padded = r.fields
			}
		} else if r.fields == width && r.reach == width && i < len(body)-1 && !bytes.Equal(s.data[r.start:r.end], s.line(s.header)) {
			counts[width]++
		}
	}
	if 2*counts[padded] > len(body) && counts[padded] > 3*counts[width] {
		return padded
	}
	return width
}

// isSpaced reports whether, from the table on, a space follows each delimiter that has a bare field after it.
func (s *preview) isSpaced() bool {
	for row := s.table; row < len(s.rows); row++ {
		for _, c := range s.rows[row].cells[1:] {
			if c.Quoting == guess.Bare && c.Start < c.End && s.data[c.Start-1] != ' ' && !s.isRule(row) {
				return false
			}
		}
	}
	return true
}
