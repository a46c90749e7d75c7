package csv

import (
	"bytes"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

const (
	delimiters = "\t,;|\x01"
	// headRows is how many rows that are not empty take part in detection.
	headRows = 50
)

// detector finds the dialect and the header of files.
type detector struct {
	options Options
	rules   *guess.Rules
	choice  *schema.Choice
	// known finds the columns of the table, and width counts those that a file is expected to have.
	table schema.Schema
	known *schema.Matcher
	width int
	// usual is the layout of the latest obvious file, and usualLine its header. Judging and naming that again would cost
	// as much as the rows of a small file.
	usual     *layout
	usualLine string
}

// holdsText reports a name that the table has for a column of strings.
func (d *detector) holdsText(name string) bool {
	position := d.position(name)
	return position >= 0 && position < len(d.table) && d.table[position].Type.Kind == schema.String
}

// read leaves out the rows that --skip-footer names.
func (d *detector) read(form dialect, h head, count int) *preview {
	footer := 0
	if d.options.SkipFooter != nil && h.all {
		footer = min(*d.options.SkipFooter, len(h.data))
	}
	s := readRows(form, h, count+footer)
	if len(s.rows) >= count && d.options.SkipRows == nil && s.readsOn() {
		s = readRows(form, h, len(h.data))
	}
	if kept := max(len(s.rows)-footer, 1); footer > 0 && kept < len(s.rows) {
		s.rows = s.rows[:kept]
	}
	s.height = 1
	return s
}

// preview parses a file's head with one delimiter, and finds the header and whether spaces follow the delimiters.
func (d *detector) preview(delimiter byte, h head, count int) *preview {
	form := d.options.dialect(delimiter)
	s := d.read(form, h, count)
	d.findHeader(s)
	if len(s.rows) == 0 || delimiter == ' ' || !bytes.Contains(s.line(s.table), []byte{delimiter, ' '}) {
		return s
	}
	form.spaced = true
	spaced := d.read(form, h, headRows)
	if d.findHeader(spaced); len(spaced.rows) > 0 && spaced.isSpaced() {
		return spaced
	}
	return s
}

// score rates how well the preview shows a table of several columns, from 0 for not at all. Names of the table count
// most; then rows as wide as the first; then rows as wide as a header further down.
func (d *detector) score(s *preview) float64 {
	if len(s.rows) == 0 {
		return 0
	}
	top, header := &s.rows[s.first], &s.rows[s.table]
	if header.fields < 2 || header.flaw != wellFormed {
		return 0
	}
	agreeing, following := s.agreement(s.table)
	share := float64(agreeing) / float64(max(following, 1))
	switch {
	case d.namesKnown(s, s.table):
		return 4 + share
	case top.fields == header.fields && (following == 0 || share >= 0.5 && s.agrees(s.table+1, s.table)):
		return 2 + share
	case s.table > s.first && d.allNames(s, s.table) && d.valuesFollow(s, s.table) && (share >= 0.5 || s.ended && s.agrees(s.table+1, s.table)):
		return 1.9 + share
	case s.table > s.first && share > 0.5:
		return 1.5 + share
	case top.fields > 1:
		return 1 + share
	case following == 0 && (s.table == s.first+1 || header.gap && header.filled > 2):
		return 0.5
	default:
		return 0
	}
}

// choose returns nil if the head has no rows.
func (d *detector) choose(delimiter byte, h head) (*preview, *doubt) {
	if s := d.obvious(delimiter, h); s != nil {
		return s, nil
	}
	s, found := d.search(delimiter, h)
	if s == nil {
		return nil, found
	}
	for _, check := range []func(*preview) *doubt{d.checkPreamble, d.checkComments, d.uncommentHeader, d.checkTitles, d.checkDump, d.checkHeader, d.checkWidth} {
		if found := check(s); found != nil {
			return nil, found
		}
	}
	return s, nil
}

// search tries each delimiter. If none gives a table, the file has one column.
func (d *detector) search(delimiter byte, h head) (*preview, *doubt) {
	candidates, fallback := delimiters, byte(',')
	if d.rules.Mark == spelling.Comma {
		fallback = ';'
	}
	if delimiter != 0 {
		candidates, fallback = string(rune(delimiter)), delimiter
	}
	var best, rival *preview
	bestScore := 0.0
	for _, candidate := range []byte(candidates) {
		if bytes.IndexByte(h.data, candidate) < 0 {
			continue
		}
		s := d.preview(candidate, h, headRows)
		if score := d.score(s); score > bestScore {
			best, bestScore, rival = s, score, nil
		} else if score == bestScore && score > 0 && best.delimiter != '\t' {
			rival = s
		}
	}
	if best == nil || best.rows[best.first].fields == 1 && !d.namesKnown(best, best.table) {
		single := d.read(d.options.dialect(fallback), h, headRows)
		if len(single.rows) == 0 || len(bytes.Trim(h.data, candidates+" \r\n")) == 0 {
			return nil, nil
		}
		if d.findHeader(single); single.rows[single.table].fields > 1 {
			single.header, single.table = single.first, single.first
		}
		if best == nil || d.namesKnown(single, single.first) {
			return single, nil
		}
	}
	if rival != nil {
		err := fault.New(fault.Ambiguous, "the fields could be separated by %q or by %q", best.delimiter, rival.delimiter).
			WithHint("say which with --delimiter %s or --delimiter %s", spellDelimiter(best.delimiter), spellDelimiter(rival.delimiter))
		return nil, &doubt{err, best.rows[best.table].start}
	}
	return best, nil
}

// obvious spares most files the search and the checks: their first line has one kind of delimiter and names, and the next
// few are as wide and raise no doubt.
func (d *detector) obvious(delimiter byte, h head) *preview {
	const few = maxHeight + 1
	line := h.data[:blocks.LineEnd(h.data, 0)]
	if delimiter == 0 {
		for _, candidate := range []byte(delimiters) {
			if found := bytes.IndexByte(line, candidate) >= 0; found && delimiter != 0 {
				return nil
			} else if found {
				delimiter = candidate
			}
		}
	}
	if delimiter == 0 || len(line) == 0 || line[0] == '#' || d.options.HeaderRows > 1 || bytes.Contains(line, []byte{delimiter, ' '}) {
		return nil
	}
	s := d.read(d.options.dialect(delimiter), h, few)
	if len(s.rows) < 2 || s.rows[0].start > 0 {
		return nil
	}
	header := &s.rows[0]
	odd := func(r row) bool { return r.fields != header.fields || r.gap || r.flaw != wellFormed }
	// Missing names and quotes everywhere need more rows to judge by.
	if header.filled < max(2, header.fields) || slices.ContainsFunc(s.rows, odd) || s.quotesEverything(header.fields) ||
		string(s.line(0)) != d.usualLine && d.looksLikeData(s, 0) {
		return nil
	}
	// So do words above a column that starts empty, and what could be keys and their values.
	for row := 1; row < len(s.rows); row++ {
		if header.fields == 2 && !d.hasValues(s, row) || !d.hasValues(s, 1) && d.hasHoles(s, row) {
			return nil
		}
	}
	if d.heightAt(s, 0) > 1 || d.checkNoHeader(s) != nil || d.checkDump(s) != nil || d.findTable(s) > 0 {
		return nil
	}
	s.obvious = true
	return s
}

func (d *detector) hasHoles(s *preview, row int) bool {
	for i := range s.rows[row].cells {
		if d.lookOf(s, row, i) < word {
			return true
		}
	}
	return false
}
