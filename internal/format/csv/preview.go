package csv

import (
	"bytes"
	"slices"

	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// row is a record of a file's head that is not empty.
type row struct {
	record
	start int
	cells []cell
	// filled counts the fields that are not blank.
	filled int
	// gap says that an empty row comes before.
	gap bool
}

// preview is a file's head as one dialect reads it.
type preview struct {
	dialect
	data []byte
	rows []row
	// header is the first row that has two filled fields, or else the first.
	header int
}

func (s *preview) field(row, i int) []byte {
	var scratch []byte
	return bytes.TrimSpace(s.rows[row].cells[i].Text(s.data, &scratch))
}

// readRows reads up to count rows of a head. A row that the head cuts off is left out, unless it is the first.
func readRows(d dialect, head []byte, all bool, count int) *preview {
	s, gap := &preview{dialect: d, data: head}, false
	for at := 0; at < len(head) && len(s.rows) < count; {
		r := row{record: d.scan(head, at, nil), start: at, gap: gap}
		if r.end == len(head) && !all {
			if len(s.rows) > 0 {
				break
			}
			r.flaw = wellFormed
		}
		r.cells = make([]cell, r.fields)
		d.scan(head, at, r.cells)
		for _, c := range r.cells {
			if !c.IsBlank(head) {
				r.filled++
			}
		}
		if gap = isEmpty(head, r.cells); !gap {
			s.rows = append(s.rows, r)
		}
		at = blocks.NextLine(head, r.end)
	}
	return s
}

// agreement returns how many rows follow the header, and how many of them are as wide.
func (s *preview) agreement() (agreeing, following int) {
	for _, r := range s.rows[s.header+1:] {
		if r.fields == s.rows[s.header].fields && r.flaw == wellFormed {
			agreeing++
		}
	}
	return agreeing, len(s.rows) - s.header - 1
}

func (s *preview) linesAbove(row int) int {
	lines := 0
	for at := 0; at < s.rows[row].start; at = blocks.NextLine(s.data, blocks.LineEnd(s.data, at)) {
		lines++
	}
	return lines
}

func (s *preview) quotesEverything() bool {
	return !slices.ContainsFunc(s.rows[s.header:], func(r row) bool {
		return slices.ContainsFunc(r.cells, func(c cell) bool { return c.Quoting == guess.Bare })
	})
}

// unusedFields marks the fields that are blank in all rows from the header on.
func (s *preview) unusedFields() []bool {
	header := s.rows[s.header]
	if header.filled == header.fields || header.filled == 0 {
		return nil
	}
	unused := make([]bool, header.fields)
	for i := range unused {
		unused[i] = !slices.ContainsFunc(s.rows[s.header:], func(r row) bool { return r.fields == header.fields && !r.cells[i].IsBlank(s.data) })
	}
	return unused
}

// isSpaced reports whether, from the header on, a space follows each delimiter that has a bare field after it.
func (s *preview) isSpaced() bool {
	for _, r := range s.rows[min(s.header, len(s.rows)):] {
		for _, c := range r.cells[1:] {
			if c.Quoting == guess.Bare && c.Start < c.End && s.data[c.Start-1] != ' ' {
				return false
			}
		}
	}
	return true
}
