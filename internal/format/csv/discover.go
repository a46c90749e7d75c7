// Package csv reads delimited text: it detects each file's layout, guesses types, and parses blocks into columns.
package csv

import (
	"context"
	"sync"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
)

// Format is the format.Format for CSV.
type Format struct {
	options   Options
	rules     guess.Rules
	config    blocks.Config
	scanners  sync.Pool
	discovery *discovery
}

// New returns the format for one load.
func New(options Options, rules guess.Rules, config blocks.Config) *Format {
	return &Format{options: options, rules: rules, config: config, scanners: sync.Pool{New: func() any { return new(scanner) }}}
}

type blockEvidence struct {
	binding *binding
	fields  []guess.Evidence
}

// Discover implements format.Format.
func (f *Format) Discover(ctx context.Context, files []format.File, request source.Request) ([]schema.Input, error) {
	var s *discovery
	var vouched bool
	err := blocks.Discover(ctx, f.config, files, request.Whole, func() blocks.Walk[blockEvidence] {
		s = f.newDiscovery(request)
		return f.examine(s)
	}, func(whole bool) (sure bool, err error) {
		if vouched, err = s.checkVouched(); err != nil {
			return false, err
		}
		s.whole = whole
		if sure, err = s.conclude(); err != nil && !vouched {
			return false, withoutNames(err)
		}
		return sure, err
	})
	if err != nil {
		return nil, err
	}
	f.discovery = s
	input := schema.Input{Guessed: true}
	for position, column := range s.columns {
		if column != nil {
			input.Columns = append(input.Columns, schema.Field{Name: column.InputName, Type: s.fields[position].Type})
		}
		for _, finding := range s.findingsOf(position) {
			if finding.Measured(&input); !vouched {
				continue
			}
			for _, note := range finding.Notes(s.rules) {
				f.config.Note(note, "%s", note)
			}
		}
	}
	return []schema.Input{input}, nil
}

func (f *Format) examine(s *discovery) blocks.Walk[blockEvidence] {
	begin := func(reader *blocks.Reader) (job blocks.Job[blockEvidence], err error) {
		l, err := s.readLayout(&f.config, reader)
		if l == nil {
			return job, err
		}
		b := s.bindings[l.key()]
		if b == nil {
			if b, err = s.bind(&f.config, l); err != nil {
				return job, fault.From(err).At(l.place)
			}
			s.bindings[l.key()] = b
		}
		job.Cut = b.cut
		job.Parse = func(block *blocks.Block) (blockEvidence, error) { return f.observe(s.rules, b, block) }
		return job, nil
	}
	return blocks.Walk[blockEvidence]{Begin: begin, Consume: func(block *blocks.Block, seen blockEvidence) error {
		for i, finding := range seen.binding.findings {
			if finding != nil {
				finding.Evidence.JoinAt(&seen.fields[i], block.Place)
			}
		}
		return nil
	}}
}

// observe gathers a block's evidence. Irregular records give none.
func (f *Format) observe(rules *guess.Rules, b *binding, block *blocks.Block) (blockEvidence, error) {
	s, _ := f.scanners.Get().(*scanner)
	defer f.scanners.Put(s)
	seen := blockEvidence{binding: b, fields: make([]guess.Evidence, len(b.names))}
	for s.start(b, block, 0); s.more(); {
		count, _, err := s.run(runCells)
		if err != nil {
			return seen, err
		}
		for i := 0; count > 0 && i < len(b.findings); i++ {
			if p := b.pruners[i]; p != nil {
				// The choice must meet the names inside.
				for _, c := range s.field(i, count) {
					_, _ = p.Prune(c.Text(block.Data, &s.scratch))
				}
			} else if finding := b.findings[i]; finding != nil {
				s.observeField(rules, finding.Column, &seen.fields[i], i, count)
			}
		}
	}
	return seen, nil
}

func (s *scanner) observeField(rules *guess.Rules, column *guess.Column, evidence *guess.Evidence, field, count int) {
	for _, c := range s.field(field, count) {
		if evidence.Closed(column) {
			return
		}
		switch text := c.Text(s.block.Data, &s.scratch); {
		case s.isNull(c, text, rules):
		case s.isBlankText(c):
			evidence.ObserveText(text)
		default:
			evidence.At = int(c.Start)
			evidence.Observe(rules, column, text, s.syntaxOf(c, text, column))
		}
	}
}
