package csv

import (
	"bytes"
	"fmt"
)

// This file stops a file that a flag does not suit: one that was given for other files, or on an earlier night.

const apartHint = "load files with a header apart from those without, or join the parts of a split file first"

// checkNoHeader stops at a first row that has the table's names or, among several files, only names above values.
func (d *detector) checkNoHeader(s *preview) *doubt {
	if !d.options.NoHeader || d.options.SkipRows != nil || d.hasValues(s, s.header) {
		return nil
	}
	const what, data = "looks like a header, but --no-header would load it", "%s; if it is data, add --skip-rows %d"
	known := d.mostKnown(s, s.header, s.rows[s.header].fields)
	switch {
	case s.several && (known || d.labels(s, s.header)):
		return s.doubt(s.header, what, data, apartHint, s.linesAbove(s.header))
	case known:
		return s.doubt(s.header, what, data, "leave out --no-header", s.linesAbove(s.header))
	}
	return nil
}

// checkDump stops where a dump, which has tabs unless it was told otherwise, would be split at another character
// with nothing to show for it: a NULL beside it, an escape before it, or the width of the table.
func (d *detector) checkDump(s *preview) *doubt {
	if !s.isDump() || !d.options.NoHeader || d.options.Delimiter != 0 || s.delimiter == '\t' || s.rows[s.header].fields == 1 || d.width > 1 ||
		d.byNumber(s.rows[s.header].fields) && d.width > 0 {
		return nil
	}
	for _, sign := range [][]byte{{s.delimiter, '\\', 'N'}, {'\\', 'N', s.delimiter}, {'\\', s.delimiter}} {
		if bytes.Contains(s.data, sign) {
			return nil
		}
	}
	return s.doubt(s.header, "could be one value or several", "pass --delimiter tab for one column, or --delimiter %s for several", spellDelimiter(s.delimiter))
}

// checkPassed stops where the lines that --skip-rows has passed have the table's names, and the header has none.
func (d *detector) checkPassed(s *preview, passed []byte) *doubt {
	if len(passed) == 0 || d.options.NoHeader || d.countKnown(s, s.header) > 0 {
		return nil
	}
	above := readRows(s.dialect, head{data: passed, all: true}, len(passed))
	for row := len(above.rows) - 1; row >= 0; row-- {
		if d.namesKnown(above, row) && above.rows[row].fits(&s.rows[s.header]) {
			return s.doubt(s.header, fmt.Sprintf("would be the header, since --skip-rows passes over %s", above.shown(row)),
				"load this file with --skip-rows %d", above.linesAbove(row))
		}
	}
	return nil
}
