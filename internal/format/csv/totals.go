package csv

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// role is what a record could be if it stands at the end of a file.
type role uint8

const (
	dataRow       role = iota
	sparseRow          // data, unless it follows a total or an empty row: a padded note
	statistic          // data, unless it follows a total
	raggedRow          // of another width
	possibleTotal      // a total if it has the sums or the means of the rows above
	closingLine        // a total, a count of rows or a note, by its own words
)

var (
	// totalWords say whether they close even a list of names, where Total could be a company.
	totalWords = map[string]bool{
		"total": false, "totals": true, "grand total": true, "grand totals": true, "subtotal": true, "sub total": true, "sub-total": true,
		"sum": false, "overall": false, "summe": true, "summen": true, "gesamt": false, "insgesamt": false, "gesamtsumme": true,
		"ergebnis": false, "gesamtergebnis": true, "zwischensumme": true, "endsumme": true, "total général": true, "total general": true, "total geral": true,
		"totaux": true, "somme": false, "totale": false, "totale complessivo": true, "totales": true, "totaal": false, "eindtotaal": true,
		"totalt": false, "summa": false, "suma": false, "soma": false, "razem": false, "celkem": false, "összesen": false, "yhteensä": false,
		"toplam": false, "итого": true, "всего": false, "合计": true, "总计": true, "合計": true, "総計": true, "합계": true,
	}
	// sumWords are labels of data as well as of totals.
	sumWords = []string{"all", "saldo", "balance", "closing balance"}
	// A mean may stand in a total's place. Other statistics only follow one, and Max is a name.
	means        = strings.Fields("average avg mean durchschnitt mittelwert")
	statistics   = strings.Fields("median min minimum max maximum count anzahl")
	closingWords = sync.OnceValue(func() *regexp.Regexp {
		const rows = `(rows?|records?|zeilen?|datensätze|lignes?|filas?)(\(s\))?`
		return regexp.MustCompile(`(?i)^(\W*(\d[\d,.]*|no) ` + rows + `( (selected|affected|returned|fetched|exported|found|in set|ausgewählt|betroffen)\b.*)?` +
			`|\W*((grand )?total|count|(total |number of )?` + rows + `|(row|record) count)\s*[:=][\s\d,.$€£-]+(` + rows + `)?` +
			`|no (data|results?)( (available|found|to display))?|(sources?|quellen?|notes?):.*|©.*|(generated|exported|printed) (on|at|by)\b.*|\W*end of (report|file|data))\W*$`)
	})
)

// textsOf returns a record's fields, trimmed.
func (b *binding) textsOf(data []byte, start int, r record) [][]byte {
	cells := make([]cell, min(r.fields, 2*len(b.names)))
	texts := make([][]byte, len(cells))
	b.scan(data[:r.end], start, cells)
	for i, c := range cells {
		texts[i] = bytes.TrimSpace(data[c.Start:c.End])
	}
	return texts
}

// judge gives a record its texts and its role.
func (b *binding) judge(data []byte, c *closer) {
	if c.end-c.start <= footerRowSize {
		c.texts = b.textsOf(data, c.start, c.record)
		c.role = b.roleOf(c.texts, b.fits(c.record))
	}
}

func (b *binding) roleOf(texts [][]byte, fits bool) role {
	fields := make([][]byte, 0, len(texts))
	for i, text := range texts {
		if i >= len(b.names) || b.names[i] != "" || len(text) > 0 {
			fields = append(fields, text)
		}
	}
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
	sure = sure || len(fields) > 1 || bytes.HasSuffix(fields[first], []byte(":"))
	switch {
	case isTotal && (!fits || sure && counts[words] == 1), (alone || !fits) && closingWords().Match(fields[first]):
		return closingLine
	case !fits:
		return raggedRow
	case alone && len(fields) > 1:
		return sparseRow
	case slices.Contains(statistics, label):
		return statistic
	case counts[figure] > 0 && (first > 0 && counts[words] == 0 || labelled), slices.Contains(means, label):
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
