package files

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
)

// group is the files of one format.
type group struct {
	format *fileFormat
	inputs []format.File
}

func (s *files) Discover(ctx context.Context, request source.Request) (schema.Schema, error) {
	if s.selection == nil {
		return nil, fault.New(fault.Internal, "the files were not planned")
	}
	columns, err := s.discover(ctx, request, request.Whole)
	if errors.Is(err, source.ErrGuessWrong) {
		return s.discover(ctx, request, true)
	}
	return columns, err
}

func (s *files) discover(ctx context.Context, request source.Request, sniffAll bool) (schema.Schema, error) {
	if err := s.classify(ctx, sniffAll); err != nil {
		return nil, err
	}
	groups := s.groups()
	var err error
	s.formats = map[*fileFormat]format.Format{}
	columns, settled := request.Known, request
	if len(groups) > 1 && request.Grow {
		if settled.Known, err = s.commonColumns(ctx, groups, request); err != nil {
			return nil, err
		}
		settled.Grow = false
	}
	for _, g := range groups {
		s.formats[g.format] = s.newFormat(g.format)
		if columns, err = s.formats[g.format].Discover(ctx, g.inputs, settled); err != nil {
			return nil, err
		}
	}
	if chosen := s.selection.chosen; len(columns) == 0 && len(chosen) > 0 {
		return nil, fault.New(fault.BadInput, "the input is empty, so there are no columns for a new table").At(chosen[0].name).
			WithHint("check the input, or give the columns with --schema")
	}
	s.columns, s.added, err = s.addColumns(columns.Settle(), request)
	return s.columns, err
}

// classify gives each file its kind. Opening a small file costs as much as parsing it, so many local files are taken to
// be like a sample of them if that is of one kind. Each is checked when it is opened to be read.
func (s *files) classify(ctx context.Context, sniffAll bool) error {
	chosen := s.selection.chosen
	sample := format.Spread(chosen)
	if sniffAll || slices.ContainsFunc(chosen, func(f *file) bool { return f.remote != nil }) {
		return s.sniff(ctx, chosen)
	}
	sample = slices.DeleteFunc(sample, func(f *file) bool { return f.size == 0 })
	if len(sample) == 0 || s.sniff(ctx, sample) != nil ||
		slices.ContainsFunc(sample, func(f *file) bool { return f.kind != sample[0].kind || f.format == empty }) {
		return s.sniff(ctx, chosen)
	}
	var unlike []*file
	for _, f := range chosen {
		// A compressed file with nothing in it is as small as this.
		if tiny := f.size < 128; tiny || filepath.Ext(f.name) != filepath.Ext(sample[0].name) {
			unlike = append(unlike, f)
		} else if !f.sniffed {
			f.kind, f.assumed = sample[0].kind, true
		}
	}
	return s.sniff(ctx, unlike)
}

func (s *files) sniff(ctx context.Context, list []*file) error {
	for _, f := range list {
		if f.size <= smallFile && !f.sniffed && f.kept == nil && s.keptSize+f.size <= s.env.Limits.ReadAhead()/2 {
			f.kept, s.keptSize = make([]byte, f.size), s.keptSize+f.size
		}
	}
	return s.each(ctx, list, func(f *file, ctx context.Context) error { return f.sniff(ctx, s.named) })
}

func (s *files) groups() []group {
	var groups []group
	var empties []string
	for _, f := range s.selection.chosen {
		if f.format == empty {
			empties = append(empties, f.name)
			continue
		}
		at := slices.IndexFunc(groups, func(g group) bool { return g.format == f.format })
		if at < 0 {
			at, groups = len(groups), append(groups, group{format: f.format})
		}
		groups[at].inputs = append(groups[at].inputs, s.input(f, nil))
	}
	if len(empties) > 0 {
		s.env.Note("empty, and so without rows: " + some(empties))
	}
	return groups
}

// some names the first of any number of files.
func some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
