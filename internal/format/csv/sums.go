package csv

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// amountOf reads a number with a decimal point and with a decimal comma, or a duration such as 4:15 in hours.
// Either is 0 if it cannot be read so.
func amountOf(text []byte) (amount [2]float64) {
	if hours, rest, found := bytes.Cut(text, []byte(":")); found && len(text) < 20 && len(bytes.Trim(text, "0123456789:.")) == 0 {
		sum := amountOf(hours)[0] + amountOf(rest)[0]/60
		return [2]float64{sum, sum}
	}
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
	rows   int
	fields []fieldTally
}

type fieldTally struct {
	sum [2]float64
	// first is the first amount that is not 0, and addends counts those.
	first                    [2]float64
	filled, figures, addends int
	negative                 bool
}

func (f *fieldTally) join(other fieldTally) {
	if f.addends == 0 {
		f.first = other.first
	}
	f.sum, f.negative = [2]float64{f.sum[0] + other.sum[0], f.sum[1] + other.sum[1]}, f.negative || other.negative
	f.filled, f.figures, f.addends = f.filled+other.filled, f.figures+other.figures, f.addends+other.addends
}

func (b *binding) newTally() tally { return tally{fields: make([]fieldTally, len(b.names))} }

func (t *tally) add(row [][]byte) {
	for i, text := range row[:min(len(row), len(t.fields))] {
		one := fieldTally{filled: min(len(text), 1)}
		if kindOf(text) == figure {
			one.sum, one.figures = amountOf(text), 1
			if one.first, one.negative = one.sum, one.sum[0] < 0; one.sum != [2]float64{} {
				one.addends = 1
			}
		}
		t.fields[i].join(one)
	}
	t.rows++
}

// tallyOf adds up a block's rows, but for those that could be the footer.
func (b *binding) tallyOf(block *blocks.Block) (tally, error) {
	// The copy has its own count of lines.
	t, s, texts := b.newTally(), new(scanner), make([][]byte, len(b.names))
	s.start(b, new(*block), 0)
	for s.data, s.footer = s.data[:s.pause], nil; s.more(); {
		count, _, err := s.run(runCells)
		if err != nil {
			return t, err
		}
		for row := range count {
			for i := range texts {
				c := s.cells[i*s.stride+row]
				texts[i] = bytes.TrimSpace(s.data[c.Start:c.End])
			}
			t.add(texts)
		}
	}
	return t, nil
}

// tallyFile adds up all rows of a file.
func (f *Format) tallyFile(ctx context.Context, file format.File, b *binding) (tally, error) {
	sum, config := b.newTally(), f.config
	config.Workers = 1
	walk := blocks.Walk[tally]{
		Begin: func(reader *blocks.Reader) (blocks.Job[tally], error) {
			_, err := f.newDiscovery(f.discovery.request).readLayout(&config, reader)
			return blocks.Job[tally]{Cut: b.cut, Parse: b.tallyOf}, err
		},
		Consume: func(_ *blocks.Block, part tally) error {
			for i, field := range part.fields {
				sum.fields[i].join(field)
			}
			sum.rows += part.rows
			return nil
		},
	}
	err := blocks.Discover(ctx, config, []format.File{file}, true, func() blocks.Walk[tally] { return walk }, func(bool) (bool, error) { return true, nil })
	return sum, err
}

// maySum reports whether a row that looks like data could have the sums of the rows in a text. Where it is data, the
// first few already add up to more.
func (b *binding) maySum(data []byte, total [][]byte) bool {
	var fields []int
	var most [][2]float64
	for i, text := range total[:min(len(total), len(b.names))] {
		if kindOf(text) != figure {
			continue
		}
		// An id comes first, and a date is no amount.
		if i == 0 || amountOf(text) == [2]float64{} && bytes.ContainsAny(text, "123456789") {
			return false
		}
		fields, most = append(fields, i), append(most, strictAmountOf(text))
	}
	if !slices.ContainsFunc(most, func(amount [2]float64) bool { return amount[0] != 0 }) {
		return false
	}
	sums, cells := make([][2]float64, len(fields)), make([]cell, len(b.names))
	for at := 0; at < len(data); {
		clear(cells)
		at = blocks.NextLine(data, b.scan(data, at, cells).end)
		for n, i := range fields {
			possible := false
			for mark, amount := range strictAmountOf(data[cells[i].Start:cells[i].End]) {
				sums[n][mark] += amount
				possible = possible || math.Abs(sums[n][mark]) <= math.Abs(most[n][mark])*(1+exact)
			}
			if !possible {
				return false
			}
		}
	}
	return true
}

// strictAmountOf is NaN for a mark with which the other would not group thousands.
func strictAmountOf(text []byte) [2]float64 {
	amount := amountOf(text)
	if at := bytes.LastIndexAny(text, ".,"); at >= 0 && len(bytes.Map(onlyDigits, text[at:])) != 3 {
		amount[strings.IndexByte(",.", text[at])] = math.NaN()
	}
	return amount
}

// exact allows for the rounding of floats.
const exact = 1e-9

func isNear(a, b, tolerance float64) bool { return b != 0 && math.Abs(a-b) <= tolerance*math.Abs(b) }

// matches reports whether a record is the total of the rows. If they are not all, it reports whether it could be.
func (t *tally) matches(c closer, all bool) bool {
	total := c.texts[:min(len(c.texts), len(t.fields))]
	if c.role == dataRow {
		return !all || t.hasSums(total)
	}
	labelled, average, tolerance := slices.ContainsFunc(total, mentionsTotal), slices.Contains(means, labelOf(total[0])), 1e-4
	if labelled {
		tolerance = 2e-3 // each row may have been rounded
	}
	figures, sums, lacks := 0, 0, false
	for i, text := range total {
		f := t.fields[i]
		switch _, isLabel := totalWords[labelOf(text)]; {
		case mentionsTotal(text) && f.figures == t.rows && (t.rows > 0 || !all), average && !all,
			average && len(text) == 0 && f.filled == t.rows && t.rows > 1,
			isLabel && t.rows > 1 && string(total[len(total)-1]) == strconv.Itoa(t.rows) && t.fields[len(total)-1].figures == 0:
			return true
		case kindOf(text) != figure:
			lacks = lacks || len(text) == 0 && 2*f.filled >= t.rows
			continue
		}
		figures++
		for mark, amount := range amountOf(text) {
			excess, mean := f.sum[mark]-amount, f.sum[mark]/float64(max(f.figures, 1))
			isMean := average && isNear(mean, amount, 5e-3) || !labelled && all && isNear(mean, amount, exact) && !isNear(mean, f.first[mark], exact)
			if isMean || !average && isNear(f.sum[mark], amount, tolerance) || amount != 0 && !all && (excess < 0 || f.negative || amount < 0) {
				sums++
				break
			}
		}
	}
	if labelled || average {
		return sums > 0 && (t.rows > 1 || !all || sums == figures)
	}
	unlikely := t.rows > 2 || t.rows == 2 && (sums > 1 || slices.ContainsFunc(total, isLong))
	return sums > 0 && 2*sums >= figures && (unlikely || !all) && lacks
}

// hasSums judges a row with any label. Each of its numbers must be a sum, and since small numbers add up by chance it takes
// a label that could be a total's, or else more than two rows and a long sum or several.
func (t *tally) hasSums(total [][]byte) bool {
	named, signs := slices.ContainsFunc(total, func(text []byte) bool { return slices.Contains(sumWords, labelOf(text)) }), 0
	for i, text := range total {
		switch f, amount := t.fields[i], amountOf(text); {
		case kindOf(text) != figure || amount == f.sum && f.addends == 0:
		case !isNear(f.sum[0], amount[0], exact) && !isNear(f.sum[1], amount[1], exact):
			return false
		case named && f.addends > 1, f.addends > 2 && isLong(text):
			signs += 2
		case f.addends > 2:
			signs++
		}
	}
	return signs > 1
}

// isLong reports a number of three significant digits or more.
func isLong(text []byte) bool { return len(bytes.Trim(bytes.Map(onlyDigits, text), "0")) > 2 }

func onlyDigits(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}
