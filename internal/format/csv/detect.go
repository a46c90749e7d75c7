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
	delimiters = "\t,;|"
	// headRows is how many rows that are not empty take part in detection.
	headRows = 50
)

// detector finds the dialect and the header of files.
type detector struct {
	options Options
	rules   *guess.Rules
	known   *schema.Matcher
}

// preview parses a file's head with one delimiter, and finds the header and whether spaces follow the delimiters.
func (d *detector) preview(delimiter byte, head []byte, all bool, count int) *preview {
	form := d.options.dialect(delimiter)
	s := readRows(form, head, all, count)
	d.findHeader(s)
	if len(s.rows) == 0 || delimiter == ' ' || !bytes.Contains(head[s.rows[s.header].start:s.rows[s.header].end], []byte{delimiter, ' '}) {
		return s
	}
	form.spaced = true
	spaced := readRows(form, head, all, headRows)
	if d.findHeader(spaced); spaced.isSpaced() {
		return spaced
	}
	return s
}

func (d *detector) findHeader(s *preview) {
	if d.options.SkipRows == nil && !d.options.NoHeader {
		s.header = max(slices.IndexFunc(s.rows, func(r row) bool { return r.filled > 1 }), 0)
	}
}

// score rates how well the preview shows a table of several columns, from 0 for not at all. Names of the table count
// most; then rows as wide as the first; then rows as wide as a header below titles.
func (d *detector) score(s *preview) float64 {
	if len(s.rows) == 0 || s.rows[s.header].fields < 2 || s.rows[s.header].flaw != wellFormed {
		return 0
	}
	agreeing, following := s.agreement()
	share := float64(agreeing) / float64(max(following, 1))
	switch {
	case d.namesKnown(s, s.header):
		return 4 + share
	case s.rows[0].fields > 1 && (following == 0 || share > 0.5):
		return 2 + share
	case s.rows[0].fields > 1:
		return 1 + share
	case share > 0.5:
		return 1.5 + share
	case following == 0 && s.header == 1:
		return 0.5
	default:
		return 0
	}
}

// choose returns nil if the head has no rows.
func (d *detector) choose(delimiter byte, head []byte, all bool) (*preview, error) {
	if s := d.obvious(delimiter, head, all); s != nil {
		return s, nil
	}
	s, err := d.search(delimiter, head, all)
	if s == nil || err != nil {
		return nil, err
	}
	if err := d.checkTitles(s); err != nil {
		return nil, err
	}
	return s, d.checkHeader(s)
}

// search tries each delimiter. If none gives a table, the file has one column.
func (d *detector) search(delimiter byte, head []byte, all bool) (*preview, error) {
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
		if bytes.IndexByte(head, candidate) < 0 {
			continue
		}
		s := d.preview(candidate, head, all, headRows)
		if score := d.score(s); score > bestScore {
			best, bestScore, rival = s, score, nil
		} else if score == bestScore && score > 0 && best.delimiter != '\t' {
			rival = s
		}
	}
	if best == nil || best.rows[0].fields == 1 && !d.namesKnown(best, best.header) {
		single := readRows(d.options.dialect(fallback), head, all, headRows)
		if len(single.rows) == 0 || len(bytes.Trim(head, candidates+" \r\n")) == 0 {
			return nil, nil
		}
		if best == nil || d.namesKnown(single, 0) {
			return single, nil
		}
	}
	if rival != nil {
		return nil, fault.New(fault.Ambiguous, "the fields could be separated by %q or by %q", best.delimiter, rival.delimiter).
			WithHint("say which with --delimiter")
	}
	return best, nil
}

// obvious spares most files the search: their first line has one kind of delimiter, and the second is as wide.
func (d *detector) obvious(delimiter byte, head []byte, all bool) *preview {
	line := head[:blocks.LineEnd(head, 0)]
	if delimiter == 0 {
		for _, candidate := range []byte(delimiters) {
			if found := bytes.IndexByte(line, candidate) >= 0; found && delimiter != 0 {
				return nil
			} else if found {
				delimiter = candidate
			}
		}
	}
	if delimiter == 0 {
		return nil
	}
	s := d.preview(delimiter, head, all, 2)
	if len(s.rows) < 2 {
		return nil
	}
	// Missing names, names like values and quotes everywhere each need more rows to judge by.
	header, first := s.rows[0], s.rows[1]
	if header.filled < max(2, header.fields) || first.fields != header.fields || first.filled < 2 || first.gap ||
		header.flaw != wellFormed || s.quotesEverything() || d.looksLikeData(s) {
		return nil
	}
	return s
}
