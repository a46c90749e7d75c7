package schema

import (
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
)

// Mapping is what the user has said about how the input's columns become the table's.
type Mapping struct {
	Naming Naming
	// Types gives the type of a new top-level column, by its name in the table or in the input.
	Types map[string]Type
	// Transient names columns that the table lacks, and that are read but never stored, such as a delete marker.
	Transient []string
}

// TypeFor returns the type that was chosen for a column. None applies once a table has numbered the column.
func (m Mapping) TypeFor(column Field, inputName string) (chosen Type, found bool) {
	if chosen, found = m.Types[column.Name]; !found {
		chosen, found = m.Types[inputName]
	}
	return chosen, found && column.ID == 0
}

// Input is the columns of one part of a load's input, such as a file, under the input's own names.
type Input struct {
	// Place names the part in messages. It may be empty.
	Place string
	// Columns are of kind Unknown where they hold only NULLs.
	Columns Schema
	// Guessed says that the types were guessed from text.
	Guessed bool
	// Strict says that the values cannot be read as their text, so only a direct common type will do.
	Strict bool
	// Derived says that the source adds these columns to the rows, as from a file's path. They are always allowed, and
	// never change the type of a column that is there already.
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

// Merge maps the inputs onto the known columns. With grow they may add columns, at any depth, and make Iceberg's safe
// widenings. Apart from those a known type stays, and each value must fit it. A new column's type is what Unify gives,
// with the values that are there for its path.
func (m Mapping) Merge(known Schema, grow bool, inputs []Input, values map[string]*Values) (merged Merged, err error) {
	parts := make([]part, len(inputs))
	for i := range inputs {
		parts[i] = part{StructOf(inputs[i].Columns...), &inputs[i]}
	}
	state := merger{grow: grow, values: values}
	merged.Columns, merged.Positions, err = state.fields(m, known.Clone(), parts, "")
	merged.Conflicts = state.conflicts
	for _, column := range merged.Columns {
		m.Naming.Inside(column).markRenames(column.Type)
	}
	return merged, err
}

// Merge is Mapping.Merge for one list of declared columns.
func (n Naming) Merge(known, input Schema, grow bool) (Schema, error) {
	merged, err := Mapping{Naming: n}.Merge(known, grow, []Input{{Columns: input, Declared: true}}, nil)
	return merged.Columns, err
}

// part is the type that one input has for a column, or for a field in one.
type part struct {
	Type
	input *Input
}

type merger struct {
	grow      bool
	values    map[string]*Values
	conflicts []Conflict
}

// fields merges structs into the known fields, which it changes.
func (m *merger) fields(mapping Mapping, known Schema, structs []part, prefix string) (_ Schema, positions [][]int, err error) {
	parts, chosen, shared := map[int][]part{}, map[int]Type{}, map[int]bool{}
	for _, s := range structs {
		before := len(known)
		var own []int
		if known, own, err = m.match(mapping.Naming, known, s, prefix); err != nil {
			return nil, nil, fault.From(err).At(s.input.Place)
		}
		for i, position := range own {
			if s.input.Derived && position < before {
				shared[position] = known[position].Type.Kind == Unknown
				continue
			}
			parts[position] = append(parts[position], part{s.Fields[i].Type, s.input})
			if t, found := mapping.TypeFor(known[position], s.Fields[i].Name); found {
				chosen[position] = t
			}
		}
		positions = append(positions, own)
	}
	for i := range known {
		if t, found := chosen[i]; found {
			known[i].Type = t
		} else if known[i].Type, err = m.merge(mapping.Naming.Inside(known[i]), known[i].Type, parts[i], prefix+known[i].Name); err != nil {
			return nil, nil, err
		} else if shared[i] {
			known[i].Type.makeExact()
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

// merge returns the type of one column or field, which is Unknown in known if it is new.
func (m *merger) merge(naming Naming, known Type, parts []part, path string) (_ Type, err error) {
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.Kind == Unknown })
	if len(parts) == 0 {
		return known, nil
	}
	if known.Kind == Unknown {
		return m.newType(naming, parts, path)
	}
	for _, p := range parts {
		if m.grow && known.WidensTo(p.Type) {
			known = p.Type
		}
	}
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.Kind != known.Kind })
	if known.Kind == Struct {
		known.Fields, _, err = m.fields(Mapping{Naming: naming}, known.Fields, parts, path+".")
		return known, err
	}
	for i := 0; i < len(known.Fields) && err == nil; i++ {
		inner := make([]part, len(parts))
		for j, p := range parts {
			inner[j] = part{p.Fields[i].Type, p.input}
		}
		known.Fields[i].Type, err = m.merge(naming.InPart(known.Fields[i].Name), known.Fields[i].Type, inner, path+"."+known.Fields[i].Name)
	}
	return known, err
}

func (m *merger) newType(naming Naming, parts []part, path string) (_ Type, err error) {
	values := m.values[path]
	common := unify(parts, values)
	// Measuring is worth a reading only if some values would give another type.
	unmeasured := values == nil && !common.Equal(unify(parts, &Values{Misspelled: true, NotUTF8: true}))
	at := slices.IndexFunc(parts, func(p part) bool { return p.Kind != common.Kind || !p.Kind.Nested() && !p.Equal(common) })
	if common.Kind == Unknown {
		return common, noCommonType(parts, path)
	}
	if common.Kind.Nested() {
		hollow := map[Kind]Type{Struct: StructOf(), List: ListOf(Type{}), Map: MapOf(Type{}, Type{})}[common.Kind]
		if common, err = m.merge(naming, hollow, slices.Clone(parts), path); at >= 0 {
			common.makeExact()
		}
	}
	if at >= 0 {
		m.conflicts = append(m.conflicts, Conflict{Path: path, Common: common, Other: parts[at].Type, Place: parts[at].input.Place, Unmeasured: unmeasured})
	}
	return common, err
}

func noCommonType(parts []part, path string) error {
	// Text suits any declared type, so the message names two of those if they disagree.
	if declared := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.input.Guessed }); len(declared) > 1 && unify(declared, nil).Kind == Unknown {
		parts = declared
	}
	at, hint := 1, "choose its type with --type or --schema, or load the two parts separately"
	for unify(parts[:at+1], nil).Kind != Unknown {
		at++
	}
	if parts[at].Kind.Nested() || parts[at-1].Kind.Nested() {
		hint = "load the two parts into separate tables, or one after the other with --rename and --evolve"
	}
	return fault.New(fault.SchemaMismatch, "column %q is %s here, but %s earlier in the input, and no type holds both exactly", path, parts[at].Type, parts[at-1].Type).
		At(parts[at].input.Place).WithHint("%s", hint)
}

// makeExact is for a new column that takes values which had no say in its type.
func (t *Type) makeExact() {
	t.Exact = t.Kind == Float || t.Kind == Double
	for i := range t.Fields {
		t.Fields[i].Type.makeExact()
	}
}

func unify(parts []part, values *Values) Type {
	var declared, guessed []Type
	strict := false
	for _, p := range parts {
		if strict = strict || p.input.Strict; p.input.Guessed {
			guessed = append(guessed, p.Type)
		} else {
			declared = append(declared, p.Type)
		}
	}
	if common, direct := Unify(declared, guessed, values); direct || !strict {
		return common
	}
	return Type{}
}

// Settle returns a copy in which each column that held only NULLs, or only empty objects, is a string.
func (s Schema) Settle() Schema {
	settled := s.Clone()
	settled.Walk(func(_ string, field *Field) {
		if field.Type.Kind == Unknown || field.Type.Kind == Struct && len(field.Type.Fields) == 0 {
			field.Type = Of(String)
		}
	})
	return settled
}
