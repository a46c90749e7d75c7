package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// maxHeight is the most rows that a header is suspected of having.
const maxHeight = 6

// checkHeader stops where the header could as well be data, or the next row a part of it.
func (d *detector) checkHeader(s *preview) *doubt {
	if d.options.NoHeader {
		return d.checkNoHeader(s)
	}
	if d.options.HeaderRows > 0 {
		return d.placeHeader(s)
	}
	above, height := s.linesAbove(s.header), d.heightAt(s, s.header)
	if d.options.SkipRows == nil && height == 1 && d.looksLikeData(s, s.header) {
		flags := "--no-header"
		if s.header > 0 {
			flags = fmt.Sprintf("--skip-rows %d --no-header", above)
		}
		ways := []string{flags + " if it is data", fmt.Sprintf("--skip-rows %d if it is the header", above)}
		if len(s.field(s.header, 0)) == 0 || d.headsValues(s, s.header, 0) {
			slices.Reverse(ways)
		}
		if s.several {
			ways[1] += "; either holds for each file, so " + apartHint
		}
		return s.doubt(s.header, "could be the header or a row of data", "pass %s", strings.Join(ways, ", or "))
	}
	if height == 1 {
		return nil
	}
	last := s.header + height - 1
	ways := fmt.Sprintf("pass%s if the header ends with %s, ", d.from(s, s.header), s.shown(last))
	if s.rows[last].filled >= s.rows[s.header].filled && !s.isRule(last) && !s.isTypes(last) {
		ways += fmt.Sprintf("--skip-rows %d if that row alone has the names, ", s.linesAbove(last))
	}
	return s.doubt(s.header+1, "could be a second row of the header", "%sor --header-rows 1 if it is data", ways)
}

// placeHeader finds the rows that --header-rows counts, so that it takes none of the data.
func (d *detector) placeHeader(s *preview) *doubt {
	s.height = d.options.HeaderRows
	if s.height == 1 {
		return nil
	}
	// A heading with one name in it has passed for a title.
	for found := d.heightAt(s, s.header); found < s.height && s.header > s.first && !s.rows[s.header].gap; found++ {
		if last := s.header + s.height - 1; s.rows[s.header-1].fields == 1 && last < len(s.rows) && !d.hasValues(s, last) {
			break
		}
		s.header--
	}
	for row := s.header + 1; row < min(s.header+s.height, len(s.rows)); row++ {
		switch {
		// A table with the first row's own names has had files without a second.
		case d.allNames(s, row) && d.countExpected(s, s.header) < s.rows[s.header].reach || d.heightAt(s, s.header) > row-s.header:
		case s.rows[row].gap:
			s.height = row - s.header
		case d.options.SkipRows == nil && s.grouped(s.header, row) == 0 && len(s.field(row, 0)) > 0:
			return s.doubt(row, fmt.Sprintf("looks like data, but would be a part of a header of %d rows", s.height),
				"load this file with --header-rows %d, or add --skip-rows %d if it does belong to the header", row-s.header, s.linesAbove(s.header))
		}
	}
	return nil
}

// heightAt returns how many rows a header that starts at a row seems to have.
func (d *detector) heightAt(s *preview, header int) int {
	height := 1
	for row := header + 1; row < min(len(s.rows), header+maxHeight); row++ {
		r, next := &s.rows[row], row == header+height
		switch {
		case bytes.Equal(s.line(row), s.line(header)):
			return height
		case next && (s.isRule(row) || s.isTypes(row)) && (row+1 == len(s.rows) || !s.isTypes(row+1) || s.isRule(row)):
		case r.flaw != wellFormed || !r.fits(&s.rows[header]) && (row+1 == len(s.rows) || !s.rows[row+1].fits(&s.rows[header])):
			return height
		case next && (d.subdivides(s, header, row) || height > 1 && s.namesIndex(header, row)):
		case d.labels(s, row), next && d.saysNoUnits(s, row):
		case d.hasValues(s, row):
			return height
		default:
			continue
		}
		height = row - header + 1
	}
	return height
}

// labels reports whether a row has words where the rows below have values, and little that is like those rows.
func (d *detector) labels(s *preview, row int) bool {
	var labels, codes, data, values int
	var others []int
	var sure, stray, serial bool
	for i := range s.rows[row].reach {
		if d.lookOf(s, row, i) >= number {
			data++
		}
		if 3*data > s.rows[row].filled {
			return false
		}
	}
	for i := range s.rows[row].reach {
		text := s.field(row, i)
		if d.lookOf(s, row, i) != word || s.rows[row].fields > 2 && bytes.EqualFold(text, []byte("x")) {
			continue
		}
		switch c := d.censusBelow(s, row, i); {
		case c.values() <= 4*c[word] || s.recurs(row, i) || documents(text):
			others = append(others, i)
		case units(text) || typeNames(text):
			labels, sure = labels+1, true
		case row == s.header+1 && !s.rows[row].gap && d.options.HeaderRows == 0 && d.holdsText(string(s.field(s.header, i))):
			others = append(others, i)
		case !hasDigit(text):
			labels, values, stray = labels+1, c.values(), d.isStray(s, text, i)
		case bytes.ContainsFunc(text, unicode.IsLetter):
			// A unit has one digit at most, as in W/m2.
			codes, serial = codes+1, len(bytes.Map(onlyDigits, text)) > 1
		}
	}
	for _, i := range others {
		if labels+codes > 0 && (s.recurs(row, i) || s.resembles(row, i)) {
			data++
		}
	}
	if labels+codes != 1 {
		return labels+codes > 1 && labels+codes >= 2*data
	}
	// One stray word is common in a short list.
	alone := len(others) == 0 && s.rows[row].fields > 1
	return data == 0 && (sure || alone && (labels == 1 || !serial) || labels == 1 && values > 1 && !stray)
}

// saysNoUnits reports a row of dashes above values, with nothing in a first column that is otherwise filled.
func (d *detector) saysNoUnits(s *preview, row int) bool {
	last := s.rows[row].reach - 1
	return last > 0 && len(s.field(row, 0)) == 0 && len(bytes.Trim(s.line(row), `-" `+string(rune(s.delimiter)))) == 0 &&
		!s.recurs(row, 0) && !s.recurs(row, last) && d.valuesFollow(s, row)
}

// isStray reports a word that is rather a wrong value than a label: a capital letter, one in a column that is named for holding anything, or a
// plain one in a column of the table, whose type will judge it.
func (d *detector) isStray(s *preview, text []byte, field int) bool {
	name := s.field(s.header, field)
	plain := !bytes.ContainsFunc(text, func(r rune) bool { return (r < 'a' || r > 'z') && r != '-' })
	return len(text) == 1 && !plain || bytes.EqualFold(name, []byte("value")) || plain && !hasDigit(name) && d.knows(string(name))
}

// resembles reports a field that is built like the one below it, as codes are.
func (s *preview) resembles(row, i int) bool {
	text := s.field(row, i)
	return hasDigit(text) && shape(text) == shape(s.field(row+1, i)) || s.isCode(row, i)
}

// grouped counts the filled fields of a row that stand under a heading to their left, or under a repeated one.
func (s *preview) grouped(header, row int) (count int) {
	var heading []byte
	for i := range s.rows[row].reach {
		name := s.field(header, i)
		if len(heading) > 0 && (len(name) == 0 || bytes.Equal(name, heading)) && len(s.field(row, i)) > 0 && i < s.rows[header].fields {
			count++
		} else if len(name) > 0 {
			heading = name
		}
	}
	return count
}

// subdivides reports sub-headings that no values below give away: years, or words above text.
func (d *detector) subdivides(s *preview, header, row int) bool {
	grouped := s.grouped(header, row)
	if grouped == 0 || row+1 == len(s.rows) {
		return false
	}
	stub := len(s.field(row, 0)) == 0 && d.censusBelow(s, row, 0)[vacant] == 0
	merged := s.rows[header].fields-s.rows[header].filled > 1
	// A survey's sub-headings are the answers to tick, and so come again below.
	if row == header+1 && merged && grouped > 3 && !d.hasValues(s, row) {
		return true
	}
	seen, years, repeats := map[string]int{}, 0, false
	for i := range s.rows[row].reach {
		text := s.field(row, i)
		if isYear(text) && !isYear(s.field(row+1, i)) {
			years++
		} else if found := d.lookOf(s, row, i); found >= number || found == word && s.recurs(row, i) {
			return stub && grouped > 1 && row == header+1
		}
		if before, found := seen[string(text)]; found && before < i-1 && len(text) > 0 {
			repeats = true
		}
		seen[string(text)] = i
	}
	return years > 1 || row == header+1 && (stub || grouped > 1 && (merged || repeats))
}

// namesIndex reports a row that only names columns which have no name yet, as pandas writes for an index.
func (s *preview) namesIndex(header, row int) bool {
	for above := header; above < row; above++ {
		// The first of several has the names of the levels above it.
		for i := min(1, s.rows[row].reach-1); i >= 0 && i < s.rows[row].reach; i++ {
			if len(s.field(above, i)) > 0 {
				return false
			}
		}
	}
	return true
}

// checkWidth stops where no row has the header's width, and another reading would give them all one.
func (d *detector) checkWidth(s *preview) *doubt {
	header, body := &s.rows[s.header], s.body()
	all := func(test func(row) bool) bool {
		return len(body) > 1 && !slices.ContainsFunc(body, func(r row) bool { return r.flaw != wellFormed || !test(r) })
	}
	switch {
	case d.options.NoHeader || s.height > 1:
	case header.reach > 1 && d.options.Delimiter == 0 && all(func(r row) bool { return r.fields == 1 }):
		return s.doubt(s.header, fmt.Sprintf("has %d fields, but the rows below it have one", header.fields), "for one column pass %s", oneColumn(s.data))
	case header.fields > 1 && all(func(r row) bool { return r.fields == header.fields+1 }) && s.paddedWidth(header.fields) == header.fields:
		flags := []string{"--skip-rows", fmt.Sprint(s.linesAbove(s.header + 1)), "--no-header"}
		vouched := d.vouches(s.texts(s.header))
		for i := range header.cells {
			if name := string(s.field(s.header, i)); name != "" && !vouched {
				flags = append(flags, "--rename", numberedName(i+1)+"=NAME")
			} else if name != "" {
				flags = append(flags, "--rename", numberedName(i+1)+"="+d.rules.Scalar.Naming.NewName(name))
			}
		}
		return s.doubt(s.header, fmt.Sprintf("has %d names, but the rows below it have %d fields", header.fields, header.fields+1),
			"if each row starts with a name of its own, as R writes them, pass %s; otherwise add the missing name, or quote the fields that hold %q",
			shell.Join(flags...), s.delimiter)
	case header.fields == 1 && d.options.Delimiter == 0:
		return d.checkOneColumn(s)
	}
	return nil
}

// checkOneColumn stops where an unusual separator would give a table with values in it.
func (d *detector) checkOneColumn(s *preview) *doubt {
	for _, delimiter := range []byte("^~: ") {
		if bytes.IndexByte(bytes.TrimSpace(s.line(s.header)), delimiter) < 0 || s.typed {
			continue
		}
		split := readRows(d.options.dialect(delimiter), s.head, s.header+headRows)
		if len(split.rows) <= s.header+1 || split.rows[s.header].filled < 2 {
			continue
		}
		agreeing, following := split.agreement(s.header + 1)
		if more := split.rows[s.header+1].fields - split.rows[s.header].fields; agreeing == following && (more == 0 || more == 1 && s.rows[s.header].flaw != wellFormed) &&
			d.hasValues(split, s.header+1) && !guess.IsValue(d.rules, s.line(s.header+1)) && !d.namesKnown(s, s.header) {
			return s.doubt(s.header, "could be one name or several", "pass --delimiter %s for several columns, or %s for one", spellDelimiter(delimiter), oneColumn(s.data))
		}
	}
	return nil
}

// oneColumn returns a flag with which no line of a text is split.
func oneColumn(data []byte) string {
	const unlikely = ";|\t,^~`"
	absent := strings.IndexFunc(unlikely, func(r rune) bool { return !bytes.ContainsRune(data, r) })
	return "--delimiter " + spellDelimiter(unlikely[max(absent, 0)])
}

func spellDelimiter(delimiter byte) string {
	switch delimiter {
	case '\t':
		return "tab"
	case ' ':
		return "space"
	case 1:
		return `'\x01'`
	default:
		return shell.Join(string(rune(delimiter)))
	}
}
