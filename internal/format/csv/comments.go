package csv

import (
	"bytes"
	"fmt"
	"slices"
)

func (s *preview) isHashed(row int) bool { return s.data[s.rows[row].start] == '#' }

// isProse reports a line that reads like a remark, whatever its separators.
func (s *preview) isProse(row int) bool {
	line := bytes.TrimLeft(s.line(row), "# ")
	return bytes.Contains(line, []byte(": ")) || bytes.Contains(line, []byte("=")) || s.rows[row].filled < 2 && bytes.Contains(line, []byte(" "))
}

func isRemark(line []byte) bool {
	return bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("##"))
}

// countComments counts the rows at the top that start with #, but for a last one that is the header.
func (d *detector) countComments(s *preview) int {
	count := 0
	for count < len(s.rows) && s.isHashed(count) {
		count++
	}
	if count == 0 || count == len(s.rows) || d.options.Comment != "" {
		return 0
	}
	// Rows may start with # too, so the header is the first of the last lines that have the table's width.
	header := count
	for header > 0 && s.rows[count].fits(&s.rows[header-1]) && s.rows[header-1].filled >= min(2, s.rows[count].fields) && !s.isProse(header-1) {
		if isRemark(s.line(header-1)) && (header < count || !d.hasValues(s, header) && !d.namesKnown(s, header-1)) {
			break
		}
		header--
	}
	return header
}

// checkComments takes lines that start with # for titles, unless they could be rows, or more of them follow.
func (d *detector) checkComments(s *preview) *doubt {
	if d.options.SkipRows != nil || d.options.Comment != "" {
		return nil
	}
	if last := len(s.rows) - 1; last > 0 && s.first == 0 && isRemark(s.line(0)) && isRemark(s.line(last)) && !s.all {
		return s.doubt(0, "could be a comment", "pass --comment '#' to skip such lines, or --skip-rows %d if it is the header", s.linesAbove(0))
	}
	if s.first == 0 {
		return nil
	}
	header := &s.rows[s.header]
	alike := slices.IndexFunc(s.rows[:s.first], func(r row) bool { return r.fields == header.fields && r.filled >= min(2, r.fields) })
	comments, rows := 0, 0
	for later := s.header + 1; later < len(s.rows); later++ {
		if s.isHashed(later) && (isRemark(s.line(later)) || !s.rows[later].fits(header)) {
			comments++
		} else if s.isHashed(later) {
			rows++
		}
	}
	if alike < 0 && comments == 0 && !d.options.NoHeader {
		return nil
	}
	flags := "--comment '#'"
	if rows > 0 || s.isHashed(s.header) && comments == 0 {
		flags = fmt.Sprintf("--skip-rows %d", s.linesAbove(s.header))
	}
	alike = max(alike, 0)
	return s.doubt(alike, "could be a comment or a part of the table", "pass %s%s if it is a comment, or %s if the table starts with it",
		flags, d.from(s, s.header), d.asHeader(s, alike))
}

// uncommentHeader takes the comment above the first row for the header, where that row is none.
func (d *detector) uncommentHeader(s *preview) *doubt {
	if d.options.Comment == "" || d.options.NoHeader || s.header > 0 {
		return nil
	}
	above := bytes.TrimRight(s.data[:s.rows[0].start], "\r\n")
	start := bytes.LastIndexAny(above, "\r\n") + 1
	if len(above) == 0 || !s.isComment(s.data, start) {
		return nil
	}
	names := s.readRow(start)
	with := *s
	with.rows = append([]row{names}, s.rows...)
	switch {
	case names.end != len(above) || names.filled < s.rows[0].reach || !s.rows[0].fits(&names) || with.isProse(0) || !d.allNames(&with, 0):
	case d.namesKnown(s, 0):
	case d.namesKnown(&with, 0), d.looksLikeData(s, 0) && d.options.HeaderRows == 0 && d.options.SkipRows == nil:
		*s = with
	case d.options.HeaderRows == 0 && d.options.SkipRows == nil && !d.labels(s, 0):
		return s.doubt(0, "could be the header, or data below a header that is a comment",
			"if it is data, leave out --comment and pass --skip-rows %d; if it is the header, pass --header-rows 1", with.linesAbove(0))
	}
	return nil
}
