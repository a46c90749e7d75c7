package schema

import (
	"slices"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
)

// Naming says how the input's names relate to the table's.
type Naming struct {
	// Keep gives new columns the input's names as they are, instead of lower case with underscores.
	Keep bool
	// Renames maps names of the input, or dotted paths to its nested fields, to names in the table.
	Renames map[string]string
	// Dotted has the names of columns that could be taken for paths. An option that gives one means the column alone.
	Dotted []string
}

// Nested returns the naming for the fields inside a column that Merge has returned, which know their own renames.
func (n Naming) Nested() Naming { return Naming{Keep: n.Keep} }

// NewName returns the name that a new column gets.
func (n Naming) NewName(input string) string {
	if renamed, found := n.renamed(input); found {
		return renamed
	}
	if cleaned := clean(input); !n.Keep && cleaned != "" {
		return cleaned
	}
	return input
}

func (n Naming) renamed(input string) (string, bool) {
	for _, name := range []string{input, strings.TrimSpace(input)} {
		if renamed, found := n.Renames[name]; found {
			return renamed, true
		}
	}
	return input, false
}

// clean turns "Order Date", "orderDate" and "order-date" into "order_date". It spells out the sign of a number at
// the start, since "+1" and "-1" tend to come together.
func clean(name string) string {
	var cleaned strings.Builder
	runes, gap := []rune(strings.TrimSpace(name)), false
	if len(runes) > 1 && unicode.IsDigit(runes[1]) {
		cleaned.WriteString(signWords[runes[0]])
	}
	for i, r := range runes {
		if !isWordRune(r) {
			gap = true
			continue
		}
		afterLower := i > 0 && unicode.IsLower(runes[i-1])
		gap = gap || unicode.IsUpper(r) && afterLower
		if gap && cleaned.Len() > 0 && r != '_' && !strings.HasSuffix(cleaned.String(), "_") {
			cleaned.WriteByte('_')
		}
		cleaned.WriteRune(unicode.ToLower(r))
		gap = false
	}
	return cleaned.String()
}

var signWords = map[rune]string{'+': "plus", '-': "minus"}

// fold keeps only what counts when names are matched loosely.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if r == '_' || !isWordRune(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	if folded == "" {
		return strings.TrimSpace(name)
	}
	return folded
}

// Matcher finds the fields that the input's names mean. It is safe for concurrent use.
type Matcher struct {
	naming Naming
	fields Schema
	exact  map[string]int
	loose  map[string][]int
	// renamed has the fields by their RenamedFrom.
	renamed map[string]int
	// ofInput says that the names are an input's, and prefix leads to the fields in messages.
	ofInput bool
	prefix  string
}

// Matcher prepares to match names against the fields of a schema or a struct.
func (n Naming) Matcher(fields Schema) *Matcher {
	m := &Matcher{naming: n, fields: fields, exact: make(map[string]int, len(fields)), loose: make(map[string][]int, len(fields))}
	for i, field := range fields {
		m.exact[field.Name] = i
		folded := fold(field.Name)
		m.loose[folded] = append(m.loose[folded], i)
		for _, from := range field.RenamedFrom {
			if m.renamed == nil {
				m.renamed = map[string]int{}
			}
			m.renamed[from] = i
		}
	}
	return m
}

// InputMatcher is Matcher for finding a load's columns. A field that is kept for one name of the input takes no other, not
// even its own. In messages, prefix leads to the fields.
func (n Naming) InputMatcher(prefix string, fields Schema) *Matcher {
	m := n.Matcher(fields)
	m.ofInput, m.prefix = true, prefix
	return m
}

// Find returns the position of the field that a name means, or -1. It matches exactly, then as a new column would be
// named, and then ignoring case, spaces and separators.
func (m *Matcher) Find(input string) (int, error) {
	for _, from := range []string{input, strings.TrimSpace(input)} {
		if index, found := m.renamed[from]; found {
			return index, nil
		}
	}
	name, renamed := m.naming.renamed(input)
	strict := m.ofInput && !renamed
	if index, found := m.exact[name]; found {
		if strict && !m.naming.admits(&m.fields[index], name) {
			return -1, m.naming.errClaimed(m.prefix, m.fields, index, input)
		}
		return index, nil
	}
	newName, alike := m.naming.NewName(input), m.loose[fold(name)]
	if index, found := m.exact[newName]; found && !slices.Contains(alike, index) {
		alike = []int{index}
	}
	candidates := m.admitting(alike, name)
	if len(candidates) == 0 && !strict {
		candidates = m.filter(alike, func(f *Field) bool { return Essence(f.Name) == Essence(name) })
	}
	if index, found := m.exact[newName]; found && slices.Contains(candidates, index) {
		return index, nil
	}
	switch len(candidates) {
	case 0:
		if taken := m.filter(alike, func(f *Field) bool { return Lower(f.Name) == Lower(newName) }); strict && len(taken) > 0 {
			return -1, m.naming.errClaimed(m.prefix, m.fields, taken[0], input)
		}
		return -1, nil
	case 1:
		return candidates[0], nil
	default:
		return -1, fault.New(fault.SchemaMismatch, "%q could mean column %q or %q", m.prefix+input, m.fields[candidates[0]].Name, m.fields[candidates[1]].Name).
			WithHint("say which with --rename")
	}
}

// admitting returns those of the positions whose fields may take a name. One that is kept for the name's signs wins.
func (m *Matcher) admitting(positions []int, name string) []int {
	positions = m.filter(positions, func(f *Field) bool { return m.naming.admits(f, name) })
	if len(positions) > 1 && hasSigns(name) {
		if kept := m.filter(positions, func(f *Field) bool { return f.Origin.InputName != "" }); len(kept) > 0 {
			return kept
		}
	}
	return positions
}

func (m *Matcher) filter(positions []int, keep func(*Field) bool) []int {
	return slices.DeleteFunc(slices.Clone(positions), func(i int) bool { return !keep(&m.fields[i]) })
}

// Match returns for each name the position of its field, or -1. Two names for one field are an error.
func (m *Matcher) Match(inputs []string) ([]int, error) {
	positions := make([]int, len(inputs))
	taken := make(map[int]string, len(inputs))
	for i, input := range inputs {
		position, err := m.Find(input)
		if err != nil {
			return nil, err
		}
		if first, clash := taken[position]; clash && position >= 0 {
			return nil, NameClash(m.prefix+first, m.prefix+input, m.prefix+m.fields[position].Name)
		}
		positions[i], taken[position] = position, input
	}
	return positions, nil
}

// MatchAll is Match for input that may have no column of its own. In messages, prefix leads to the fields.
func (m *Matcher) MatchAll(prefix string, inputs []string) ([]int, error) {
	positions, err := m.Match(inputs)
	if unknown := slices.Index(positions, -1); unknown >= 0 {
		return nil, UnknownColumn(prefix + inputs[unknown])
	}
	return positions, err
}

// NameClash is the error for two names of the input that mean one column.
func NameClash(first, second, column string) *fault.Error {
	if first == second {
		return fault.New(fault.SchemaMismatch, "the input has two columns named %q", first).WithHint("give each its own name")
	}
	hint := "tell them apart with --rename OLD=NEW"
	if Lower(first) != Lower(second) {
		hint += ", or for a new table use --names keep"
	}
	return fault.New(fault.SchemaMismatch, "%q and %q would both be column %q", first, second, column).WithHint("%s", hint)
}

// UnknownColumn is the error for a column of the input that the table lacks.
func UnknownColumn(path string) *fault.Error {
	return fault.New(fault.SchemaMismatch, "the table has no column %q", path).
		WithHint("add it with --evolve, or map it to another with --rename OLD=NEW")
}
