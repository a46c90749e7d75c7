package xlsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/fault"
)

// The dialect of the CSV. Line breaks in text are escaped.
const (
	Delimiter = ','
	Escape    = '\\'
)

// noValue is what --null calls a formula that has no stored value.
const noValue = "="

// csvText is a sheet as CSV.
type csvText struct {
	*table
	*workbook
	reader  *Reader
	archive *archive
	// cells is nil if the workbook has no filled sheet.
	cells *cells

	// row and column are where the text has come to.
	row, column int
	made        []byte
	unread      []byte
	err         error
	notedZero   bool
}

// Sheet names the text in messages, and says that its lines are rows.
func (t *csvText) Sheet() string { return t.place }

func (t *csvText) Close() error { return t.archive.Close() }

// Read fills p if it can, since each call may have to fetch the workbook's strings again.
func (t *csvText) Read(p []byte) (n int, err error) {
	if t.cells == nil {
		return 0, io.EOF
	}
	t.reader.lock.Lock()
	defer t.reader.lock.Unlock()
	shared, err := t.reader.stringsOf(t.archive, t.workbook)
	if err != nil {
		return 0, t.archive.explain(t.archive.name, err)
	}
	for {
		copied := copy(p[n:], t.unread)
		if n, t.unread = n+copied, t.unread[copied:]; n == len(p) {
			return n, nil
		} else if t.err != nil {
			return n, t.err
		}
		if t.made = t.made[:0]; t.cells.next(shared) {
			if err := t.add(&t.cells.cell); err != nil {
				t.fail(t.archive.explain(fmt.Sprintf("%s, row %d", t.place, t.row), err))
			}
		} else if t.err = t.archive.explain(t.place, t.cells.end()); t.err == nil {
			t.endRow()
			t.err = io.EOF
		}
		t.unread = t.made
	}
}

// fail ends the text at a cell, unless its column may be one that nobody reads.
func (t *csvText) fail(err error) {
	if t.reader.options.Unread == "" || t.column != t.cells.cell.column {
		t.err = err
		return
	}
	if at := (sheetField{t.place, t.column - t.left}); t.reader.unread[at] == nil {
		t.reader.unread[at] = err
	}
	t.made = append(t.made, t.reader.options.Unread...)
}

func (t *csvText) repeat(b byte, count int) {
	for range count {
		t.made = append(t.made, b)
	}
}

func (t *csvText) endRow() {
	if t.row > 0 {
		t.repeat(Delimiter, t.right-t.column)
		t.made = append(t.made, '\n')
	}
}

func (t *csvText) add(c *cell) error {
	if c.row > t.row {
		t.endRow()
		t.repeat('\n', c.row-t.row-1)
		t.row, t.column = c.row, t.left
	}
	if c.column < t.left || c.column > t.right {
		return errors.New("it changed while it was being loaded")
	}
	t.repeat(Delimiter, c.column-t.column)
	t.column = c.column
	if !c.formula {
		return t.addValue(c)
	}
	options := &t.reader.options
	switch unread := c.row <= options.SkipRows || t.inFooter(c.row); {
	case c.stored && !t.isPlaceholder(c):
		if t.results != nil && c.isZero() && !unread && !t.notedZero {
			t.notedZero = true
			options.Note("zeros", "%s has formulas whose result is 0, as in cell %s; if its writer did not work them all out, open it in Excel and save it", t.place, c.name())
		}
		return t.addValue(c)
	case unread, slices.Contains(options.Nulls, noValue):
		// The row must not look empty, since a footer is counted in filled rows.
		t.made = append(t.made, noValue...)
		return nil
	default:
		return t.errNoResult(c)
	}
}

func (t *csvText) errNoResult(c *cell) error {
	cause, hint := "whose result was never worked out", "open the workbook in Excel and save it, or pass --null "+noValue+" to load such cells as NULL"
	if c.stored {
		cause, hint = "that may never have been worked out, since all in its column give 0", hint+", even where 0 is right"
	}
	// A total has a header and two rows above it.
	if c.row == t.bottom && c.row > 3 && t.reader.options.SkipFooter == nil {
		hint = "if this last row is a total, pass --skip-footer 1; otherwise " + hint
	}
	return fault.New(fault.BadInput, "cell %s has a formula %s", c.name(), cause).WithHint("%s", hint)
}

func (t *csvText) addValue(c *cell) error {
	if c.kind == textCell {
		t.addText(c.value, t.mayBeNull(c.value))
		return nil
	}
	if c.style < 0 || c.style >= len(t.formats) {
		return fmt.Errorf("the style of cell %s is missing", c.name())
	}
	valid, format := true, t.formats[c.style]
	switch value := string(c.value); {
	case c.kind == numberCell:
		t.made, valid = format.appendNumber(t.made, c.value, t.from1904)
	case c.kind == errorCell:
		t.addText(c.value, true)
	case c.kind == isoDateCell:
		if day, clock, _ := bytes.Cut(c.value, []byte("T")); format.meaning == date && len(bytes.Trim(clock, "0:.Z")) == 0 {
			c.value = day
		}
		_, isClock := scalar.ScanClock(c.value)
		t.addText(c.value, isClock)
	case value == "1" || value == "true":
		t.made = append(t.made, "true"...)
	case value == "0" || value == "false":
		t.made = append(t.made, "false"...)
	default:
		valid = false
	}
	if !valid && t.reader.options.Unread != "" {
		return fmt.Errorf("cell %s holds a value that is not of its type", c.name())
	} else if !valid {
		return fmt.Errorf("cell %s holds %s, which is not of its type", c.name(), scalar.Quote(c.value))
	}
	return nil
}

// mayBeNull reports a text that --null names, or one of spaces, which CSV takes for NULL among numbers.
func (t *csvText) mayBeNull(text []byte) bool {
	trimmed := bytes.TrimSpace(text)
	return len(trimmed) == 0 || slices.ContainsFunc(t.reader.options.Nulls, func(null string) bool { return null == string(text) || null == string(trimmed) })
}

func (t *csvText) addText(text []byte, bare bool) {
	if bare && !bytes.ContainsAny(text, ",\"\\\r\n") {
		t.made = append(t.made, text...)
		return
	}
	made := append(t.made, '"')
	for _, b := range text {
		switch b {
		case '"', Escape:
			made = append(made, Escape, b)
		case '\n':
			made = append(made, Escape, 'n')
		case '\r':
			made = append(made, Escape, 'r')
		default:
			made = append(made, b)
		}
	}
	t.made = append(made, '"')
}
