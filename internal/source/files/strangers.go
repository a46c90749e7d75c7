package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file stops at a stranger: a file that shares no column with the others, such as a README beside the data.

// maxAdvised bounds the files and the columns that a hint spells out.
const maxAdvised = 10

// hasCompany reports whether a file can be compared with others, of this load or of earlier ones.
func (s *files) hasCompany() bool { return len(s.selection.chosen)+len(s.selection.loaded) > 1 }

// checkStrangers looks at single files until it has met each new column, in files that are all related. That mostly
// takes one.
func (s *files) checkStrangers(ctx context.Context, request source.Request, inputs []schema.Input) error {
	if err := s.checkReadmes(request); err != nil || !s.hasCompany() {
		return err
	}
	if err := s.checkWidths(ctx, request); err != nil {
		return err
	}
	kin, unmet := newKinship(request, len(s.selection.loaded) > 0), map[string]bool{}
	// Text needs no guessing.
	asText := request
	asText.Types = map[string]schema.Type{}
	for _, input := range inputs {
		for _, column := range input.Columns {
			if key := kin.meet(column); key != ofTable {
				unmet[key], asText.Types[column.Name] = true, schema.Of(schema.String)
			}
		}
	}
	if len(unmet) == 0 {
		return nil
	}
	chosen := s.selection.chosen
	smallest := slices.MinFunc(chosen, func(a, b *file) int { return cmp.Compare(a.size, b.size) })
	for _, f := range slices.Concat([]*file{smallest, chosen[len(chosen)-1]}, chosen) {
		if err := s.enter(ctx, kin, f, asText); err != nil {
			return err
		}
		for _, key := range kin.latest {
			delete(unmet, key)
		}
		if len(unmet) == 0 && kin.count == 1 {
			return nil
		}
	}
	return s.refuseStrangers(request, kin, nil)
}

var readme = regexp.MustCompile(`(?i)^(read_?me|licen[cs]e)(\.(txt|md|rst))?$`)

// checkReadmes keeps a README that has come before the data from giving a table its columns. The data would be the stranger then.
func (s *files) checkReadmes(request source.Request) error {
	filled := slices.DeleteFunc(slices.Clone(s.selection.chosen), func(f *file) bool { return f.format == empty })
	if s.isPart || len(request.Known) > 0 || len(filled) == 0 ||
		slices.ContainsFunc(filled, func(f *file) bool { return f.outright || !readme.MatchString(filepath.Base(f.name)) }) {
		return nil
	}
	return fault.New(fault.Ambiguous, "by its name the file is no data, and there is no other to give a new table its columns").At(filled[0].name).
		WithHint("leave it out with %s; if it is the data, name it by itself", s.exclusions(filled))
}

// checkWidths is for text without a header, where every file has column_1. There a stranger is named unlike the others,
// and has another number of fields.
func (s *files) checkWidths(ctx context.Context, request source.Request) error {
	if !s.options.Text.NoHeader {
		return nil
	}
	endings, usual := s.endings(), 0
	isOdd := func(f *file) bool { return !namesFormat(f.name) && 2*endings[filepath.Ext(f.name)] <= len(s.all) }
	at := slices.IndexFunc(s.selection.chosen, func(f *file) bool { return !isOdd(f) && f.format != empty })
	odd := slices.DeleteFunc(slices.Clone(s.selection.chosen), func(f *file) bool { return !isOdd(f) })
	if at < 0 || len(odd) == 0 {
		return nil
	}
	for i, f := range slices.Concat(s.selection.chosen[at:at+1], odd) {
		kin := newKinship(request, false)
		if err := s.enter(ctx, kin, f, request); err != nil {
			return err
		}
		if width := len(kin.latest); i == 0 {
			usual = width
		} else if width != usual && width > 0 && usual > 0 {
			s.strangers = append(s.strangers, f)
		}
	}
	if len(s.strangers) == 0 {
		return nil
	}
	return errStranger(s.strangers[0]).WithHint("if it is no data, leave it out with %s; if it belongs in the table, then load it by itself", s.exclusions(s.strangers))
}

// endings counts the listed files by the endings of their names.
func (s *files) endings() map[string]int {
	counts := map[string]int{}
	for _, f := range s.all {
		counts[filepath.Ext(f.name)]++
	}
	return counts
}

// enter adds a file to a kinship. One whose columns cannot be told stays out.
func (s *files) enter(ctx context.Context, kin *kinship, f *file, request source.Request) error {
	if _, entered := kin.files[f]; entered || f.format == nil || f.format == empty {
		return nil
	}
	// Only names matter here, so no value must be in doubt.
	one := s.only(f)
	one.env.Upsert, request.Grow, request.Whole, request.Compared = false, true, false, nil
	one.options.Text.DecimalComma = cmp.Or(s.options.Text.DecimalComma, new(false))
	one.options.Text.DateFormat = cmp.Or(s.options.Text.DateFormat, "DD/MM/YYYY")
	inputs, err := one.newFormat(f.format, one.env).Discover(ctx, []format.File{one.input(f, nil)}, request)
	if isOwnFault(err) || errors.Is(err, fault.Ambiguous) || errors.Is(err, source.ErrGuessWrong) {
		return nil
	}
	for _, input := range inputs {
		kin.add(f, input.Columns)
	}
	return err
}

// refuseStrangers returns nil if there are none, or if a suspect is named and is not among them.
func (s *files) refuseStrangers(request source.Request, kin *kinship, suspect *file) error {
	families := kin.families(s.selection.chosen)
	var odd []*file
	for _, other := range families[min(1, len(families)):] {
		odd = append(odd, other.files...)
	}
	if len(odd) == 0 || suspect != nil && !slices.Contains(odd, suspect) {
		return nil
	}
	if families[0].outranks(families[1]) {
		s.strangers = odd
	}
	hint := "if it is no data, leave it out with " + s.exclusions(odd)
	if len(odd) > 1 {
		hint = fmt.Sprintf("if it and the %d more like it are no data, leave them out with %s", len(odd)-1, s.exclusions(odd))
	}
	if s.env.Private {
		// Its names may be values.
		hint += "; if it belongs in the table, map its columns with --rename OLD=NEW, or name one of them in --schema and add --evolve"
	} else if request.Grow || s.env.Checkpoints != nil {
		// A single slot cannot add a column.
		declared := slices.DeleteFunc(slices.Clone(request.Known), func(column schema.Field) bool { return column.ID != 0 })
		for _, one := range families[:min(len(families), maxAdvised)] {
			if !one.hasTable {
				declared = append(declared, one.column)
			}
		}
		hint += "; if it belongs in the table, map its columns with --rename OLD=NEW, or add them with --evolve --schema " + shell.Join(declared.String())
	}
	return errStranger(odd[0]).WithHint("%s", hint)
}

func errStranger(f *file) *fault.Error {
	return fault.New(fault.Ambiguous, "the file shares no column with the other files").At(f.name)
}

// exclusions spells the flags that leave some files out, and no others.
func (s *files) exclusions(odd []*file) string {
	named, taken := func(f *file) (ending, base string) { return "*" + filepath.Ext(f.name), filepath.Base(f.name) }, map[string]int{}
	count := func(list []*file, each int) {
		for _, f := range list {
			ending, base := named(f)
			taken[ending], taken[base] = taken[ending]+each, taken[base]+each
		}
	}
	count(s.all, 1)
	count(odd, -1)
	flags := map[string]bool{}
	for i := 0; i < len(odd) && len(flags) < maxAdvised; i++ {
		switch ending, base := named(odd[i]); {
		case len(odd) > maxAdvised && ending != "*" && taken[ending] == 0:
			flags[shell.Join("*"+wildcards.Replace(ending[1:]))] = true
		case len(odd) > 1 && taken[base] == 0:
			flags[shell.Join(wildcards.Replace(base))] = true
		default:
			flags[odd[i].exclusion()] = true
		}
	}
	return "--exclude-files " + strings.Join(slices.Sorted(maps.Keys(flags)), " --exclude-files ")
}

// advise adds the ways around a file to its error.
func (s *files) advise(ctx context.Context, err error) error {
	if !isOwnFault(err) || !s.hasCompany() {
		return err
	}
	f := s.fileAt(err)
	if f == nil || f.piped() || f.upload != nil {
		return err
	}
	if stranger := s.asStranger(ctx, f); stranger != nil {
		return stranger
	}
	explained := fault.From(err)
	var way string
	switch {
	case strings.Contains(explained.Hint, "--exclude-files "):
		return err
	case len(s.all) > 1 && (!namesFormat(f.name) || 2*s.endings()[filepath.Ext(f.name)] <= len(s.all)):
		way = "if the file is no data, leave it out with --exclude-files " + f.exclusion()
	case s.options.OfferSkip && explained.Code == fault.BadInput && !strings.Contains(explained.Hint, "--"):
		way = "to load the other files meanwhile, pass --on-bad-file skip"
	default:
		return err
	}
	return explained.WithHint("%s", strings.TrimPrefix(explained.Hint+"; "+way, "; "))
}

// asStranger compares a file that has failed with a sample of the others, and with its namesakes.
func (s *files) asStranger(ctx context.Context, f *file) error {
	kin := newKinship(s.request, len(s.selection.loaded) > 0)
	namesakes := slices.DeleteFunc(slices.Clone(s.selection.chosen), func(other *file) bool { return filepath.Base(other.name) != filepath.Base(f.name) })
	for _, other := range slices.Concat([]*file{f}, format.Spread(s.selection.chosen), format.Spread(namesakes)) {
		// If its columns are unknown, or the table's, there is no more to learn.
		if err := s.enter(ctx, kin, other, s.request); err != nil || kin.root(kin.files[f]) == ofTable {
			return nil //nolint:nilerr // the first error stands
		}
	}
	return s.refuseStrangers(s.request, kin, f)
}
