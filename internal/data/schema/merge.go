package schema

import (
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
)

// Input is the columns of one part of a load's input, such as a file, under the input's own names.
type Input struct {
	// Place names the part in messages. It may be empty.
	Place string
	// Columns are of kind Unknown where they hold only NULLs.
	Columns Schema
	// Guessed says that the types were guessed from text.
	Guessed bool
	// Digits has, by path in the table, the numbers for which text asks a guessed type to grow.
	Digits map[string]Digits
	// Spellings has, by path in the table, how text writes numbers and dates.
	Spellings map[string]Spelling
	// Strict says that the values cannot be read as their text, so only a direct common type will do.
	Strict bool
	// Unmeasurable says that the values cannot be measured, so numbers of two types need a direct common one.
	Unmeasurable bool
	// Derived says that the source adds these columns to the rows, as from a file's path. They are always allowed, and
	// have no say in the type of a column that another input has.
	Derived bool
	// Declared says that the names are those of columns, as in --schema, so they claim none.
	Declared bool
	// Meta says that the columns tell where the rows came from. Unlike Derived ones, they follow an input's rules.
	Meta bool
	// KeepRequired lets a new column be required. Otherwise it is optional.
	KeepRequired bool
}

// Merged is the columns that some inputs are read into.
type Merged struct {
	// Columns are the known ones, followed by the new ones, which have no ids.
	Columns Schema
	// Positions has, for each column of each input, its position in Columns.
	Positions [][]int
	Conflicts []Conflict
	// Unmeasured has the paths of the guessed fields that the input's values, which are not known, could make grow.
	// It is true for those that surely grow.
	Unmeasured map[string]bool
}

// Conflict is a new column, or a field in one, whose type is not the same in all inputs.
type Conflict struct {
	Path   string
	Common Type
	// Other is its type at Place.
	Other Type
	Place string
	// Unmeasured says that its values, which are not known, could give it another type.
	Unmeasured bool
}

// Merge maps the inputs onto the known columns. With grow they may add columns, at any depth, make Iceberg's safe
// widenings, and let guessed types grow. Apart from those a known type stays, and each value must fit it. The type of a new
// column, or of one of kind Unknown, is what Unify gives, with the values that are there for its path.
// stored is nil if there is no table.
func (m Mapping) Merge(known Schema, grow bool, inputs []Input, values map[string]*Values, stored Stored) (Merged, error) {
	merged, err := (&merger{grow: grow, values: values, stored: stored}).run(m, known, inputs)
	merged.Columns = merged.Columns.Unrounded()
	return merged, err
}

// Merge is Mapping.Merge for one list of declared columns. They have no values, so no guessed type grows.
func (n Naming) Merge(known, input Schema, grow bool) (Schema, error) {
	merged, err := (&merger{grow: grow, keepsGuesses: true}).run(Mapping{Naming: n}, known, []Input{{Columns: input, Declared: true}})
	return merged.Columns, err
}

// part is the type that one input has for a column, or for a field in one.
type part struct {
	Type
	input *Input
	// guessed says that the input's values chose the type.
	guessed bool
}

func (p part) field(i int) part {
	return part{p.Fields[i].Type, p.input, p.guessed || p.input.Derived && p.Fields[i].Origin.Guessed}
}

type merger struct {
	grow, keepsGuesses bool
	values             map[string]*Values
	stored             Stored
	conflicts          []Conflict
	unmeasured         map[string]bool
}

func (m *merger) run(mapping Mapping, known Schema, inputs []Input) (merged Merged, err error) {
	parts := make([]part, len(inputs))
	for i := range inputs {
		parts[i] = part{StructOf(inputs[i].Columns...), &inputs[i], inputs[i].Guessed}
	}
	m.unmeasured = map[string]bool{}
	merged.Columns, merged.Positions, err = m.fields(mapping, known.Clone(), parts, "")
	merged.Conflicts, merged.Unmeasured = m.conflicts, m.unmeasured
	for _, column := range merged.Columns {
		mapping.Naming.Inside(column).markRenames(column.Type)
	}
	return merged, err
}

// fields merges structs into the known fields, which it changes.
func (m *merger) fields(mapping Mapping, known Schema, structs []part, prefix string) (_ Schema, positions [][]int, err error) {
	parts, chosen, shared := map[int][]part{}, map[int]Type{}, map[int]bool{}
	for _, s := range structs {
		var own []int
		if known, own, err = m.match(mapping.Naming, known, s, prefix); err != nil {
			return nil, nil, fault.From(err).At(s.input.Place)
		}
		for i, position := range own {
			if s.input.Derived && len(parts[position]) > 0 {
				shared[position] = known[position].Type.Kind == Unknown
				continue
			}
			parts[position] = append(parts[position], s.field(i))
			if t, found := mapping.TypeFor(known[position], s.Fields[i].Name); found {
				chosen[position] = t
			}
		}
		positions = append(positions, own)
	}
	for i := range known {
		field := &known[i]
		if t, found := chosen[i]; found {
			field.Declare(t)
		} else if err = m.merge(mapping.Inside(*field), field, parts[i], prefix+field.Name, mapping.Compares(*field)); err != nil {
			return nil, nil, err
		} else if shared[i] {
			field.Type.makeExact()
		}
	}
	return known, positions, nil
}

// match returns the position of each of a struct's fields, after adding those that are new, without a type.
func (m *merger) match(naming Naming, known Schema, s part, prefix string) (Schema, []int, error) {
	naming, matcher := s.input.matcher(naming, prefix, known)
	positions, err := matcher.Match(Schema(s.Fields).Names())
	added := map[string]string{}
	for i, position := range positions {
		if position >= 0 {
			continue
		}
		field := s.Fields[i]
		if !m.grow && !s.input.Derived {
			return nil, nil, UnknownColumn(prefix + field.Name)
		}
		name := naming.NewName(field.Name)
		if first, clash := added[name]; clash {
			return nil, nil, NameClash(prefix+first, prefix+field.Name, prefix+name)
		}
		added[name], positions[i] = field.Name, len(known)
		known = append(known, Field{Name: name, Doc: field.Doc, Required: field.Required && s.input.KeepRequired})
	}
	if err != nil {
		return nil, nil, err
	}
	return known, positions, s.input.claim(naming, prefix, known, s.Fields, positions)
}

// merge gives one column or field its type, which is Unknown if it has none yet. inner is the mapping for its parts.
func (m *merger) merge(inner Mapping, field *Field, parts []part, path string, compared bool) (err error) {
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.Kind == Unknown })
	switch {
	case len(parts) == 0:
		return nil
	case field.Type.Kind == Unknown:
		return m.newType(inner, field, parts, path)
	case field.Type.Kind.Nested():
		return m.mergeNested(inner, &field.Type, parts, path)
	case field.WasGuessed() && field.Type.Kind != String && !m.keepsGuesses:
		grown, err := m.grown(*field, parts, path, compared)
		field.setType(grown)
		return err
	}
	for _, p := range parts {
		if m.grow && !p.input.Derived && field.Type.WidensTo(p.Type) {
			field.Type = p.Type
		}
	}
	// Topics and databases judge their own changes of type.
	if m.grow && !m.keepsGuesses && field.Origin.Inherited && len(field.Origin.Sources) == 0 {
		return guardInherited(field, parts, path)
	}
	return nil
}

func (m *merger) mergeNested(mapping Mapping, known *Type, parts []part, path string) (err error) {
	parts = slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.Kind != known.Kind })
	if known.Kind == Struct {
		known.Fields, _, err = m.fields(mapping, known.Fields, parts, path+".")
		return err
	}
	for i := 0; i < len(known.Fields) && err == nil; i++ {
		item, inner := &known.Fields[i], make([]part, len(parts))
		for j, p := range parts {
			inner[j] = p.field(i)
		}
		if t, found := mapping.TypeFor(*item, item.Name); found {
			item.Declare(t)
		} else {
			err = m.merge(mapping.InsideItem(*item), item, inner, path+"."+item.Name, false)
		}
	}
	return err
}

func (m *merger) newType(inner Mapping, field *Field, parts []part, path string) (err error) {
	values := m.values[path]
	common := unify(parts, values)
	// Measuring is worth a reading only if some values would give another type.
	unmeasured := values == nil && !common.Equal(unify(parts, &Values{Misspelled: true, NotUTF8: true}))
	at := slices.IndexFunc(parts, func(p part) bool { return p.Kind != common.Kind || !p.Kind.Nested() && !p.Equal(common) })
	if common.Kind == Unknown {
		return noCommonType(parts, path)
	}
	if common.Kind.Nested() {
		// A field that takes its first type takes its parts with it.
		grow := m.grow
		common, m.grow = map[Kind]Type{Struct: StructOf(), List: ListOf(Type{}), Map: MapOf(Type{}, Type{})}[common.Kind], true
		if err, m.grow = m.mergeNested(inner, &common, parts, path), grow; at >= 0 {
			common.makeExact()
		}
	}
	if at >= 0 {
		m.conflicts = append(m.conflicts, Conflict{Path: path, Common: common, Other: parts[at].Type, Place: parts[at].input.Place, Unmeasured: unmeasured})
	}
	field.Declare(common)
	field.Origin.Guessed = !slices.ContainsFunc(parts, func(p part) bool { return !p.guessed })
	field.Origin.Inherited = !field.Origin.Guessed && !m.keepsGuesses && kindsOf([]Type{common}).within(numbers|moments|1<<Boolean)
	return err
}

// Settle returns a copy in which each column that held only NULLs, or only empty objects, is a string.
func (s Schema) Settle() Schema {
	settled := s.Clone()
	settled.Walk(func(_ string, field *Field) {
		if empty := field.Type.Kind == Struct && len(field.Type.Fields) == 0; empty || field.Type.Kind == Unknown {
			empty = empty || field.Origin.Fieldless
			field.Type, field.Origin.Guessed, field.Origin.Untyped, field.Origin.Fieldless = Of(String), true, !empty, empty
		}
	})
	return settled
}
