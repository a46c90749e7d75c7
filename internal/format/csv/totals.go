package csv

import (
	"bytes"
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// role is what a record could be if it stands at the end of a file.
type role uint8

const (
	dataRow       role = iota
	sparseRow          // data, unless it follows a total: a padded note, or an average
	raggedRow          // of another width
	possibleTotal      // a total if it has the sums of the rows above
	closingLine        // a total, a count of rows or a note, by its own words
)

var (
	// totalWords say whether nothing else is called so, as a company is called Total.
	totalWords = map[string]bool{
		"total": false, "totals": true, "grand total": true, "grand totals": true, "subtotal": true, "sub total": true, "sub-total": true,
		"sum": false, "overall": false, "summe": true, "summen": true, "gesamt": false, "insgesamt": false, "gesamtsumme": true,
		"gesamtergebnis": true, "zwischensumme": true, "endsumme": true, "total général": true, "total general": true, "total geral": true,
		"totaux": true, "somme": false, "totale": false, "totale complessivo": true, "totales": true, "totaal": false, "eindtotaal": true,
		"totalt": false, "summa": false, "suma": false, "soma": false, "razem": false, "celkem": false, "összesen": false, "yhteensä": false,
		"toplam": false, "итого": true, "всего": false, "合计": true, "总计": true, "合計": true, "総計": true, "합계": true,
	}
	// statistics may follow a total.
	statistics   = strings.Fields("average avg mean median min minimum max maximum count durchschnitt mittelwert anzahl")
	closingWords = sync.OnceValue(func() *regexp.Regexp {
		const rows = `(rows?|records?|zeilen?|datensätze|lignes?|filas?)(\(s\))?`
		return regexp.MustCompile(`(?i)^(\W*(\d[\d,.]*|no) ` + rows + `( (selected|affected|returned|fetched|exported|found|in set|ausgewählt|betroffen)\b.*)?` +
			`|\W*((grand )?total|count|(total |number of )?` + rows + `|(row|record) count)\s*[:=][\s\d,.$€£-]+(` + rows + `)?` +
			`|(sources?|quellen?):.*|©.*|(generated|exported|printed) (on|at|by)\b.*|\W*end of (report|file|data))\W*$`)
	})
)

// fieldsOf returns the trimmed fields of a record that are not spare, and any beyond the header's.
func (b *binding) fieldsOf(data []byte, c closer) (fields [][]byte) {
	cells := make([]cell, min(c.fields, 2*len(b.names)))
	fields = make([][]byte, 0, len(cells))
	b.scan(data[:c.end], c.start, cells)
	for i, field := range cells {
		if text := bytes.TrimSpace(data[field.Start:field.End]); i >= len(b.names) || b.names[i] != "" || len(text) > 0 {
			fields = append(fields, text)
		}
	}
	return fields
}

func (b *binding) roleOf(data []byte, c *closer) role {
	if c.end-c.start > footerRowSize {
		return dataRow
	}
	fields, fits := b.fieldsOf(data, *c), b.fits(c.record)
	var counts [words + 1]int
	labelled := false
	for _, field := range fields {
		kind := kindOf(field)
		counts[kind]++
		// A label stands among the first texts.
		labelled = labelled || kind == words && counts[words] <= 2 && mentionsTotal(field)
	}
	first := slices.IndexFunc(fields, func(field []byte) bool { return len(field) > 0 })
	if first < 0 {
		return sparseRow
	}
	alone := counts[words] == 1 && counts[figure] == 0
	label := labelOf(fields[first])
	sure, isTotal := totalWords[label]
	sure = sure || bytes.HasSuffix(fields[first], []byte(":")) || counts[blank] > 0
	switch {
	case isTotal && (!fits || sure && counts[words] == 1), (alone || !fits) && closingWords().Match(fields[first]):
		return closingLine
	case !fits:
		return raggedRow
	case alone && len(fields) > 1, slices.Contains(statistics, label):
		return sparseRow
	case counts[figure] > 0 && (first > 0 && counts[words] == 0 || labelled):
		return possibleTotal
	}
	return dataRow
}

func labelOf(field []byte) string {
	if len(field) > 48 {
		return ""
	}
	return strings.Trim(strings.ToLower(string(field)), " :.*=-()[]")
}

func mentionsTotal(field []byte) bool {
	label := labelOf(field)
	first, _, _ := strings.Cut(label, " ")
	_, starts := totalWords[strings.TrimSuffix(first, ":")]
	_, ends := totalWords[label[strings.LastIndexByte(label, ' ')+1:]]
	return starts || ends
}

// amountOf reads a number with a decimal point and with a decimal comma. Either is 0 if it cannot be read so.
func amountOf(text []byte) (amount [2]float64) {
	for i, mark := range ".," {
		digits := bytes.Map(func(r rune) rune {
			switch {
			case r == mark:
				return '.'
			case r == '(' || r == '−':
				return '-'
			case r == '-' || r == ':' || r == '/' || '0' <= r && r <= '9':
				return r
			}
			return -1
		}, text)
		if value, err := strconv.ParseFloat(string(digits), 64); err == nil {
			amount[i] = value
		}
	}
	return amount
}

// tally is what the rows above a possible total add up to.
type tally struct {
	// alike counts the rows that lack all that the total lacks.
	rows, alike int
	fields      []fieldTally
}

type fieldTally struct {
	sum      [2]float64
	negative bool
	figures  int
}

func (t *tally) join(other tally) {
	t.rows, t.alike = t.rows+other.rows, t.alike+other.alike
	for i, from := range other.fields {
		to := &t.fields[i]
		*to = fieldTally{[2]float64{to.sum[0] + from.sum[0], to.sum[1] + from.sum[1]}, to.negative || from.negative, to.figures + from.figures}
	}
}

// tallyOf adds up a block's rows, but for the footer.
func (b *binding) tallyOf(block *blocks.Block, total [][]byte) (tally, error) {
	// The copy has its own count of lines.
	t, s := tally{fields: make([]fieldTally, len(total))}, new(scanner)
	s.start(b, new(*block), 0)
	for s.data, s.footer = s.data[:s.pause], nil; s.more(); {
		count, _, err := s.run(runCells)
		if err != nil {
			return t, err
		}
		for row := range count {
			t.add(s, row, total)
		}
	}
	return t, nil
}

func (t *tally) add(s *scanner, row int, total [][]byte) {
	alike := 1
	for i := range total {
		c, f := s.cells[i*s.stride+row], &t.fields[i]
		if text := s.data[c.Start:c.End]; len(total[i]) == 0 && !c.IsBlank(s.data) {
			alike = 0
		} else if kindOf(text) == figure {
			amount := amountOf(text)
			*f = fieldTally{[2]float64{f.sum[0] + amount[0], f.sum[1] + amount[1]}, f.negative || amount[0] < 0, f.figures + 1}
		}
	}
	t.rows, t.alike = t.rows+1, t.alike+alike
}

// addsUp reports whether a possible total is one. So that other loads add up nothing, a large file is read again for it.
func (s *scanner) addsUp(c closer) (bool, error) {
	cells, total := make([]cell, c.fields), make([][]byte, c.fields)
	s.scan(s.data, c.start, cells)
	for i, field := range cells {
		total[i] = bytes.TrimSpace(s.data[field.Start:field.End])
	}
	t, err := s.tallyOf(s.block, total)
	if err == nil && !s.block.First && t.matches(total, false) {
		t, err = s.reread(total)
	} else if !s.block.First {
		return false, err
	}
	return err == nil && t.matches(total, true), err
}

// matches reports whether a row is the total of the rows. If they are not all, it reports whether it could be.
func (t *tally) matches(total [][]byte, all bool) bool {
	labelled, tolerance := slices.ContainsFunc(total, mentionsTotal), 1e-4
	if labelled {
		tolerance = 2e-3 // each row may have been rounded
	}
	figures, sums := 0, 0
	for i, f := range t.fields {
		if mentionsTotal(total[i]) && f.figures == t.rows && (t.rows > 0 || !all) {
			return true
		} else if kindOf(total[i]) != figure {
			continue
		}
		figures++
		for mark, amount := range amountOf(total[i]) {
			excess := f.sum[mark] - amount
			if amount != 0 && (math.Abs(excess) <= tolerance*math.Abs(amount) || !all && (excess < 0 || f.negative || amount < 0)) {
				sums++
				break
			}
		}
	}
	if labelled {
		return sums > 0 && (t.rows > 1 || !all || sums == figures)
	}
	return 2*sums >= figures && (t.rows > 1 || !all) && 2*t.alike <= t.rows
}

// tallyFile adds up all rows of a file.
func (f *Format) tallyFile(ctx context.Context, file format.File, b *binding, total [][]byte) (tally, error) {
	sum, config := tally{fields: make([]fieldTally, len(total))}, f.config
	config.Workers = 1
	walk := blocks.Walk[tally]{
		Begin: func(reader *blocks.Reader) (blocks.Job[tally], error) {
			_, err := f.newDiscovery(f.discovery.request).readLayout(&config, reader)
			return blocks.Job[tally]{Cut: b.cut, Parse: func(block *blocks.Block) (tally, error) { return b.tallyOf(block, total) }}, err
		},
		Consume: func(_ *blocks.Block, part tally) error {
			sum.join(part)
			return nil
		},
	}
	err := blocks.Discover(ctx, config, []format.File{file}, true, func() blocks.Walk[tally] { return walk }, func(bool) (bool, error) { return true, nil })
	return sum, err
}
