package csv

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/json"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
)

// discovery is what Discover found out.
type discovery struct {
	detector
	request source.Request
	whole   bool
	// fields and columns grow together as headers bring new names.
	fields  schema.Schema
	columns []*guess.Column
	// Files with one delimiter are taken to spell numbers and dates alike.
	groups   []*group
	bindings map[string]*binding
	// met has the bindings in their order.
	met []*binding
}

type group struct {
	delimiter byte
	findings  map[int]*guess.Finding // by column
}

// binding ties the fields of a layout to the load's columns.
type binding struct {
	*layout
	config *blocks.Config
	// These have an entry for each field: "", -1 and nil for one that is spare or skipped.
	taken     []string
	pruners   []*json.Pruner
	positions []int
	findings  []*guess.Finding
	present   []int
	spare     []int
}

func (b *binding) pathOf(field int) string {
	if field >= len(b.findings) || b.findings[field] == nil {
		return ""
	}
	return b.findings[field].Column.Path
}

func (f *Format) newDiscovery(request source.Request) *discovery {
	s := &discovery{request: request, fields: request.Expected().Clone(), bindings: map[string]*binding{}}
	s.detector = detector{options: f.options, rules: f.rules.For(request), choice: request.Choice}
	if len(s.fields) > 0 {
		s.table = request.Expected()
		s.known, s.width = request.Naming.Matcher(s.table), len(suppliedBy(request))
	}
	s.columns = make([]*guess.Column, len(s.fields))
	return s
}

// newBinding also returns the names of the fields that are read, in their order.
func (s *discovery) newBinding(config *blocks.Config, l *layout) (*binding, []string, error) {
	b := &binding{layout: l, config: config}
	b.taken, b.pruners = s.choose(l, s.namesOf(config, l))
	return b, slices.DeleteFunc(slices.Clone(b.taken), func(name string) bool { return name == "" }), s.checkPlaces(l, b.taken)
}

// bind adds the columns that a layout brings.
func (s *discovery) bind(config *blocks.Config, l *layout) (*binding, error) {
	b, names, err := s.newBinding(config, l)
	if err != nil {
		return nil, err
	}
	input := make(schema.Schema, len(names))
	for i, name := range names {
		input[i].Name = name
	}
	merged, err := schema.Mapping{Naming: s.request.Naming}.Merge(s.fields, s.request.Grow, []schema.Input{{Columns: input}}, nil, nil)
	if err != nil {
		return nil, s.explain(err, l)
	}
	fields := merged.Columns
	if len(fields) > schema.MaxColumns {
		return nil, tooManyColumns()
	}
	s.fields, s.columns = fields, append(s.columns, make([]*guess.Column, len(fields)-len(s.fields))...)
	if b.present, err = s.request.Naming.Matcher(fields).MatchAll("", names); err != nil {
		return nil, err
	}
	root, findings, word := guess.Root(s.request), s.groupOf(l.delimiter).findings, l.word()
	for i, position := range b.present {
		if s.columns[position] == nil {
			s.columns[position] = new(root.Field(fields[position], names[i]))
		}
		if findings[position] == nil {
			findings[position] = &guess.Finding{Column: s.columns[position], Place: l.file, Separator: l.delimiter}
		}
		findings[position].Layouts = append(findings[position].Layouts, word)
	}
	b.attach(findings)
	s.met = append(s.met, b)
	return b, nil
}

// word stands for the separator and the header in what a table remembers, so it must never change.
func (l *layout) word() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(string(rune(l.delimiter))+strings.Join(l.names, "\x00"))))
}

func (s *discovery) explain(err error, l *layout) error {
	switch {
	case !errors.Is(err, fault.SchemaMismatch):
	case !l.vouched:
		return withoutNames(err)
	case s.options.NoHeader && s.byNumber(len(l.names)):
		return fault.From(err).WithHint("since an option names fields by their numbers, pass --rename column_1=NAME for each field that is loaded")
	case s.options.NoHeader && s.width == 1 && l.delimiter != '\t':
		return fault.From(err).WithHint("if each line is one value, pass --delimiter tab; otherwise --rename column_1=NAME for each field")
	case s.options.NoHeader:
		return fault.From(err).WithHint("without a header, the file needs a field for each of the table's %d columns, or --rename column_1=NAME for each field", s.width)
	case len(withoutSpare(l.names)) == s.width && !slices.ContainsFunc(l.names, s.knows):
		return fault.From(err).WithHint("pass --no-header if the first row is data; otherwise %s", fault.From(err).Hint)
	}
	return err
}

func (b *binding) attach(findings map[int]*guess.Finding) {
	rest := b.present
	for i, name := range b.names {
		position := -1
		if name == "" {
			b.spare = append(b.spare, i)
		} else if b.taken[i] != "" {
			position, rest = rest[0], rest[1:]
		}
		b.positions, b.findings = append(b.positions, position), append(b.findings, findings[position])
	}
}

func (s *discovery) groupOf(delimiter byte) *group {
	for _, g := range s.groups {
		if g.delimiter == delimiter {
			return g
		}
	}
	s.groups = append(s.groups, &group{delimiter: delimiter, findings: map[int]*guess.Finding{}})
	return s.groups[len(s.groups)-1]
}

func (s *discovery) findingsOf(position int) []*guess.Finding {
	var findings []*guess.Finding
	for _, g := range s.groups {
		if finding := g.findings[position]; finding != nil {
			findings = append(findings, finding)
		}
	}
	return findings
}

func (s *discovery) conclude() (sure bool, err error) {
	for _, g := range s.groups {
		var findings []*guess.Finding
		for _, position := range slices.Sorted(maps.Keys(g.findings)) {
			findings = append(findings, g.findings[position])
		}
		guess.Settle(s.rules, findings)
	}
	sure = true
	for position, column := range s.columns {
		if column == nil {
			continue
		}
		findings := s.findingsOf(position)
		if s.fields[position].Type, err = guess.Conclude(s.rules, column, findings...); err != nil {
			return false, err
		}
		sure = sure && !slices.ContainsFunc(findings, func(f *guess.Finding) bool { return f.Tentative })
	}
	return sure, nil
}

// bindLate binds a layout that Discover did not meet, if it brings nothing new.
func (s *discovery) bindLate(config *blocks.Config, l *layout) (*binding, error) {
	b, names, err := s.newBinding(config, l)
	if err != nil {
		return nil, fault.From(err).At(l.place)
	}
	word := l.word()
	if b.present, err = s.request.Naming.InputMatcher("", s.fields).MatchAll("", names); err != nil && (s.whole || !s.request.Grow) {
		return nil, fault.From(s.explain(err, l)).At(l.place)
	}
	for _, g := range s.groups {
		isNew := func(position int) bool { return g.findings[position] == nil || !g.findings[position].Admits(word) }
		if err == nil && l.vouched && g.delimiter == l.delimiter && !slices.ContainsFunc(b.present, isNew) {
			b.attach(g.findings)
			return b, nil
		}
	}
	if s.whole {
		return nil, fault.New(fault.BadInput, "the file changed while it was being loaded").At(l.place).WithHint("load it again once it is complete")
	}
	return nil, fmt.Errorf("%s: %w", l.place, source.ErrGuessWrong)
}
