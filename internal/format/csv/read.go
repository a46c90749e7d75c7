package csv

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
)

// Read implements format.Format.
func (f *Format) Read(ctx context.Context, files []format.File, columns schema.Schema, emit func(int, *rows.Batch) error) error {
	s := f.discovery
	if s == nil || len(columns) < len(s.fields) {
		return errors.New("the columns to read are not those that were discovered")
	}
	parsers, file, seen := map[string]*parser{}, -1, make([]scales, len(columns))
	return blocks.Read(ctx, f.config, files, columns, func(reader *blocks.Reader) (blocks.Filler, error) {
		file++
		l, err := s.readLayout(&f.config, reader)
		if l == nil {
			return blocks.Filler{}, err
		}
		key := l.key()
		if _, found := parsers[key]; !found {
			b := s.bindings[key]
			if b == nil {
				if b, err = s.bindLate(&f.config, l); err != nil {
					return blocks.Filler{}, err
				}
			}
			parsers[key] = f.newParser(s, b, columns)
			parsers[key].scales = seen
		}
		return f.filler(ctx, files[file], parsers[key]), nil
	}, emit)
}

func (f *Format) newParser(s *discovery, b *binding, columns schema.Schema) *parser {
	p := &parser{binding: b, rules: s.rules, keepEmptyRows: f.options.KeepEmptyRows, readings: make([]guess.Reading, len(b.names)), hashed: make([]bool, len(b.names))}
	for i, finding := range b.findings {
		if finding != nil {
			p.readings[i] = finding.Reading(s.rules, columns[b.positions[i]].Type, s.whole)
			p.hashed[i] = s.choice.Hashes(b.taken[i])
		}
	}
	return p
}

func (f *Format) filler(ctx context.Context, file format.File, p *parser) blocks.Filler {
	b := p.binding
	reread := func() (tally, error) { return f.tallyFile(ctx, file, b) }
	return blocks.Filler{Cut: b.cut, Present: b.present, Fill: func(out *blocks.Output) error {
		scan, _ := f.scanners.Get().(*scanner)
		defer f.scanners.Put(scan)
		scan.start(b, out.Block, out.At)
		scan.reread = reread
		err := p.fill(scan, out)
		if out.At = scan.at; !scan.more() {
			out.At = len(out.Block.Data)
		}
		return err
	}}
}

// parser turns the runs of one layout into rows. It is safe for concurrent use.
type parser struct {
	binding       *binding
	rules         *guess.Rules
	keepEmptyRows bool
	readings      []guess.Reading // by field
	hashed        []bool          // by field
	scales        []scales        // by column
}

func (p *parser) fill(s *scanner, out *blocks.Output) error {
	for full := false; s.more() && !full; {
		start, most := s.at, out.MaxRows-out.Len
		if out.Gauge.ItemSize > 0 {
			most = 1
		}
		count, irregular, scanErr := s.run(most)
		if out.Defers(s.block.Data[start:s.at]) {
			s.at = start
			break
		}
		if err := p.convert(s, out, count); err != nil {
			return err
		}
		switch {
		case scanErr != nil:
			return scanErr
		case irregular == nil:
		case irregular.empty && !p.keepEmptyRows:
			out.SkipEmpty(irregular.start)
		case irregular.empty:
			out.Trace(irregular.start, irregular.end)
			for _, position := range s.present {
				out.Columns[position].AppendNull()
			}
			out.Len++
		default:
			out.Trace(irregular.start, irregular.end)
			out.Reject(irregular.bad.Column, irregular.bad.Reason, irregular.bad.Hint)
		}
		full = out.Full(s.at - start)
	}
	return nil
}

// convert adds a run's rows. On an error it adds those before the first row at fault.
func (p *parser) convert(s *scanner, out *blocks.Output, count int) (first error) {
	if count == 0 {
		return nil
	}
	badBefore := len(out.Bad)
	for field, position := range s.positions {
		if position < 0 {
			continue
		}
		if row, err := p.convertField(s, out, field, count); err != nil {
			count, first = row, s.block.Locate(err, s.bounds[2*row])
		}
	}
	for row := range count {
		out.Trace(s.bounds[2*row], s.bounds[2*row+1])
	}
	out.Len += count
	if bad := out.Bad[badBefore:]; len(bad) > 0 {
		// Each row is reported once, for its first bad field.
		slices.SortStableFunc(bad, func(a, b rows.BadRow) int { return a.Row - b.Row })
		bad = slices.CompactFunc(bad, func(a, b rows.BadRow) bool { return a.Row == b.Row })
		out.Bad = out.Bad[:badBefore+len(slices.DeleteFunc(bad, func(b rows.BadRow) bool { return b.Row >= out.Len }))]
	}
	for i := 0; first != nil && i < len(s.present); i++ {
		out.Columns[s.present[i]].Truncate(out.Len)
	}
	return first
}

func (p *parser) convertField(s *scanner, out *blocks.Output, field, count int) (row int, err error) {
	column, reading := out.Columns[s.positions[field]], &p.readings[field]
	data, cells := s.block.Data, s.field(field, count)
	for i := 0; len(p.rules.Nulls) > 0 && i < len(cells); i++ {
		if s.isNull(cells[i], cells[i].Text(data, &s.scratch), p.rules) {
			cells[i] = cell{}
		}
	}
	for ; row < count; row++ {
		if !s.typed && s.pruners[field] == nil {
			if row += reading.AppendFields(column, data, cells[row:]); row == count {
				break
			}
		}
		if err = p.convertUnusual(s, column, field, cells[row]); err == nil {
			continue
		}
		refusal, isBadValue := errors.AsType[*scalar.Error](err)
		if !isBadValue {
			return row, err
		}
		column.AppendNull()
		out.Bad = append(out.Bad, rows.BadRow{Row: out.Len + row, Column: s.pathOf(field) + refusal.Path, Reason: refusal.Reason, Hint: refusal.Hint, Wider: refusal.Wider})
	}
	return row, nil
}

func (p *parser) convertUnusual(s *scanner, column *rows.Column, field int, c cell) error {
	known, reading := s.findings[field].Column, &p.readings[field]
	text := c.Text(s.block.Data, &s.scratch)
	if pruner := s.pruners[field]; pruner != nil && !c.IsNull() {
		var err error
		if text, err = pruner.Prune(text); err != nil {
			return err
		} else if text == nil {
			c = cell{}
		}
	}
	switch {
	case c.IsNull():
		column.AppendNull()
	case p.hashed[field] && s.typed && c.Quoting == guess.Bare && reading.IsString() && bytes.Contains(text, []byte(":")):
		column.AppendBytes(asScanned(text))
	case reading.IsString(), len(text) == 0 && c.Quoting != guess.Bare && column.Type.Kind == schema.Binary:
		column.AppendBytes(text)
	case !s.isBlankText(c):
		syntax := s.syntaxOf(c, text, known)
		if s.typed {
			if err := p.scales[s.positions[field]].check(text, syntax, known); err != nil {
				return err
			}
		}
		if syntax == guess.Literal {
			text = withoutNoise(text, known)
		}
		return reading.Append(column, text, syntax)
	case reading.IsGuess():
		return source.ErrGuessWrong
	default:
		refusal := scalar.Refusal(text, column.Type, nil)
		refusal.Hint = `in quotes it is a string; pass --null '' to load "" as NULL`
		return refusal
	}
	return nil
}
