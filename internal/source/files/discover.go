package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
)

// group is the files of one format.
type group struct {
	format *fileFormat
	inputs []format.File
	// columns are what the format discovered.
	columns []schema.Input
	// typeNotes explain guessed types. They wait, since another format may overrule the guess.
	typeNotes []string
}

func (s *files) Discover(ctx context.Context, request source.Request) ([]schema.Input, error) {
	if s.selection == nil {
		return nil, fault.New(fault.Internal, "the files were not planned")
	}
	s.request, s.strangers = request, nil
	inputs, err := s.discover(ctx, request, request.Whole)
	if errors.Is(err, source.ErrGuessWrong) {
		inputs, err = s.discover(ctx, request, true)
	}
	if err != nil {
		return nil, s.advise(ctx, err)
	}
	if err := s.checkStrangers(ctx, request, inputs); err != nil {
		return nil, err
	}
	// If the choice has skipped every column, the load says why.
	isEmpty := request.NoColumns(inputs) && !request.Choice.SawNames()
	if chosen := s.selection.chosen; isEmpty && s.isPart {
		return nil, source.ErrNoRows
	} else if isEmpty && len(chosen) > 0 {
		cause := "the input is empty"
		if s.options.Text.Records != "" {
			cause = "--records finds no rows"
		}
		return nil, fault.New(fault.BadInput, "%s, so there are no columns for a new table", cause).At(chosen[0].name).
			WithHint("check the input, or give the columns with --schema")
	}
	added, err := s.discoverAdded(request)
	if err == nil {
		err = s.checkLost(request)
	}
	return append(inputs, added), err
}

func (s *files) discover(ctx context.Context, request source.Request, sniffAll bool) (inputs []schema.Input, err error) {
	if err := s.classify(ctx, sniffAll); err != nil {
		return nil, err
	}
	s.formats, s.discovered = map[*fileFormat]format.Format{}, s.groups()
	if err := s.checkRecords(); err != nil {
		return nil, err
	}
	// No format can take a guess back once another has had its say in the type.
	request.Whole = request.Whole || s.formatsShareTypes(request)
	for i := range s.discovered {
		g := &s.discovered[i]
		env := s.env
		env.Note = func(note string) {
			if s.formatsShareTypes(request) && strings.HasPrefix(note, `column "`) {
				g.typeNotes = append(g.typeNotes, note)
			} else {
				s.env.Note(note)
			}
		}
		s.formats[g.format] = s.newFormat(g.format, env)
		if g.columns, err = s.formats[g.format].Discover(ctx, g.inputs, request); err != nil {
			return nil, err
		}
		for _, input := range g.columns {
			input.Place = cmp.Or(input.Place, g.inputs[0].Name)
			inputs = append(inputs, input)
		}
	}
	return inputs, nil
}

// formatsShareTypes reports whether several formats decide on types together.
func (s *files) formatsShareTypes(request source.Request) bool {
	return len(s.discovered) > 1 && request.ChoosesTypes()
}

func (s *files) Bind(ctx context.Context, request source.Request, to schema.Merged) error {
	for _, c := range to.Conflicts {
		name := func(t schema.Type) string {
			if request.Documents && t.NeedsDocument() {
				return "JSON"
			}
			return t.String()
		}
		s.env.Note(fmt.Sprintf("column %q is loaded as %s to suit all files, though in %s it is %s", c.Path, name(c.Common), c.Place, name(c.Other)))
	}
	// Text is parsed straight into the columns, so it must learn those that other formats have changed.
	settled := request
	settled.Known, settled.Transient, settled.Grow, settled.Table, settled.Compared = to.Columns, nil, false, nil, nil
	for _, g := range s.discovered {
		for _, note := range g.typeNotes {
			if !slices.ContainsFunc(to.Conflicts, func(c schema.Conflict) bool {
				guessed, about := strings.CutPrefix(note, fmt.Sprintf("column %q is a ", c.Path))
				return about && !strings.HasPrefix(guessed, c.Common.String())
			}) {
				s.env.Note(note)
			}
		}
		if g.format.isText() && s.formatsShareTypes(request) {
			s.formats[g.format] = s.newFormat(g.format, s.env)
			if _, err := s.formats[g.format].Discover(ctx, g.inputs, settled); err != nil {
				return err
			}
		}
	}
	s.columns = to.Columns
	return s.added.bind(to, convert.Options{TruncateNanos: request.TruncateNanos, Zone: s.env.Zone})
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
