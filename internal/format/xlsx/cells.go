package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/xuri/excelize/v2"
)

// cellType is what a cell's value is, whatever it looks like.
type cellType uint8

const (
	numberCell cellType = iota
	textCell
	sharedCell
	booleanCell
	errorCell
	isoDateCell
)

// cell has a value or a formula. Rows and columns count from 1.
type cell struct {
	row, column int
	kind        cellType
	style       int
	value       []byte
	// sumsUp says that the formula is a total of the cells above.
	formula, sumsUp bool
	// stored says that there is a value, if only the empty text.
	stored bool
}

func (c *cell) isZero() bool { return c.kind == numberCell && string(c.value) == "0" }

func (c *cell) name() string {
	name, _ := excelize.CoordinatesToCellName(c.column, c.row) // both were checked
	return name
}

// cells reads a sheet's cells in order.
type cells struct {
	*tags
	cell
	// hiddenRow says that the cell's row is hidden.
	hiddenRow bool
	// tall is the first range of merged cells that spans rows. It is known once all cells are read.
	tall string
	// own and formulaText are room for the cell's value and formula.
	own, formulaText []byte
	// arrayEnds has for each column the last row that a formula in another cell fills.
	arrayEnds []int32
	// among says that the last tag is among the rows. Extensions use the same names elsewhere.
	among bool
}

// next goes to the next cell that is not empty. If there is none, end says why.
func (s *cells) next(shared *sharedStrings) bool {
	for s.tags.next() {
		switch {
		case s.among && s.starts("c"):
			if s.readCell(shared); s.err == nil && (len(s.value) > 0 || s.formula && !s.stored) {
				return true
			}
		case s.among && s.starts("row"):
			s.readRow()
		case string(s.tags.name) == "sheetData":
			s.among = !s.ends
		case s.starts("mergeCell") && s.tall == "":
			s.readMerge()
		}
	}
	return false
}

func (t *tags) end() error {
	if t.err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return nil
	}
	return t.err
}

func (s *cells) readRow() {
	row := s.row + 1
	s.column, s.hiddenRow = 0, false
	for name, value := s.attribute(); name != nil; name, value = s.attribute() {
		switch string(name) {
		case "r":
			row = number(value)
		case "hidden":
			s.hiddenRow = string(value) == "1" || string(value) == "true"
		}
	}
	if row <= s.row || row > excelize.TotalRows {
		s.fail(fmt.Errorf("the row after row %d is out of order, or past the limit of %d rows", s.row, excelize.TotalRows))
	}
	s.row = row
}

func (s *cells) readCell(shared *sharedStrings) {
	before := s.column
	s.cell = cell{row: s.row, column: before + 1, value: s.own[:0]}
	for name, value := s.attribute(); name != nil; name, value = s.attribute() {
		switch string(name) {
		case "r":
			var row int
			if s.column, row = reference(value); row != s.row {
				s.column = 0
			}
		case "s":
			s.style = number(value)
		case "t":
			s.readType(value)
		}
	}
	if s.row == 0 || s.column <= before || s.column > excelize.MaxColumns {
		s.fail(fmt.Errorf("a cell of row %d is out of order, or past the limit of %d columns", s.row, excelize.MaxColumns))
	}
	for s.inside("c") {
		switch {
		case s.starts("v"):
			if s.value = s.appendContent(s.value[:0]); s.kind == textCell {
				s.value = unescape(s.value)
			} else {
				s.value = bytes.TrimSpace(s.value)
			}
			s.stored = s.kind == textCell || len(s.value) > 0
		case s.starts("is"):
			s.value, s.kind, s.stored = s.appendString(s.value[:0], "is"), textCell, true
		case s.starts("f"):
			s.readFormula()
		case s.starts("c"):
			s.fail(errMalformed)
		}
	}
	s.formula = s.formula || s.stored && s.column < len(s.arrayEnds) && s.row <= int(s.arrayEnds[s.column])
	if s.own = s.value; s.kind == sharedCell && s.stored && s.err == nil {
		var found bool
		if s.value, found = shared.at(number(s.value)); !found {
			s.fail(fmt.Errorf("the text of cell %s is missing", s.cell.name()))
		}
		s.kind = textCell
	}
}

func (s *cells) readFormula() {
	isArray, right, bottom := false, 0, 0
	for name, value := s.attribute(); name != nil; name, value = s.attribute() {
		if isArray = isArray || string(name) == "t" && string(value) == "array"; string(name) == "ref" {
			_, right, bottom = area(value)
		}
	}
	if isArray && s.arrayEnds == nil {
		s.arrayEnds = make([]int32, excelize.MaxColumns+1)
	}
	for column := s.column; isArray && bottom >= s.row && column <= min(right, excelize.MaxColumns) && int(s.arrayEnds[column]) < s.row; column++ {
		s.arrayEnds[column] = int32(bottom)
	}
	s.formulaText = s.appendContent(s.formulaText[:0])
	s.formula, s.sumsUp = true, sumsUp(s.formulaText, &s.cell)
}

func (s *cells) readType(name []byte) {
	switch string(name) {
	case "n", "":
	case "s":
		s.kind = sharedCell
	case "str", "inlineStr":
		s.kind = textCell
	case "b":
		s.kind = booleanCell
	case "e":
		s.kind = errorCell
	case "d":
		s.kind = isoDateCell
	default:
		s.fail(errors.New("a cell has the unknown type " + strconv.Quote(string(name[:min(len(name), 20)]))))
	}
}

func (s *cells) readMerge() {
	for name, value := s.attribute(); name != nil; name, value = s.attribute() {
		if top, _, bottom := area(value); string(name) == "ref" && bottom > top {
			s.tall = string(value)
		}
	}
}

// area reads a name such as C5:D9.
func area(name []byte) (top, right, bottom int) {
	first, last, _ := bytes.Cut(name, []byte(":"))
	_, top = reference(first)
	right, bottom = reference(last)
	return top, right, bottom
}

// reference reads a name such as C5 or $C$5.
func reference(name []byte) (column, row int) {
	for i, b := range name {
		if letter := (b | 0x20) - 'a'; letter < 26 && i <= 3 {
			column = column*26 + int(b&0x1f)
		} else if b != '$' {
			return column, number(name[i:])
		}
	}
	return column, -1
}

// number returns -1 for anything but a few digits.
func number(digits []byte) (n int) {
	for _, b := range digits {
		if n = n*10 + int(b-'0'); b-'0' > 9 || len(digits) > 9 {
			return -1
		}
	}
	return n
}

// sharedStrings are the texts that cells refer to by number.
type sharedStrings struct {
	text []byte
	ends []uint32
}

// readSharedStrings takes about as much memory as the XML has bytes.
func readSharedStrings(t *tags, size uint64) (*sharedStrings, error) {
	shared := &sharedStrings{text: make([]byte, 0, size)}
	var one []byte
	for t.next() {
		if t.starts("si") {
			one = t.appendString(one[:0], "si")
			shared.text = append(shared.text, one...)
			shared.ends = append(shared.ends, uint32(len(shared.text)))
		}
	}
	return shared, t.end()
}

func (s *sharedStrings) at(i int) (text []byte, found bool) {
	switch {
	case i < 0 || i >= len(s.ends):
		return nil, false
	case i == 0:
		return s.text[:s.ends[0]], true
	default:
		return s.text[s.ends[i-1]:s.ends[i]], true
	}
}
