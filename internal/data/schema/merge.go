package schema

// Growth says how a schema may change to take an input.
type Growth struct {
	// Allowed lets the input add optional columns, at any depth, and make Iceberg's safe widenings.
	Allowed bool
	// Types settles the type of a new top-level column, by its name in the table or in the input.
	Types map[string]Type
}

// Merge returns the known columns, followed by those of the input that match none. New fields have no ids.
// Where the types disagree the known one stays, and each value must then fit it.
func (n Naming) Merge(known, input Schema, growth Growth) (Schema, error) {
	return n.mergeFields(known.Clone(), input, growth, "")
}

func (n Naming) mergeFields(known, input Schema, growth Growth, prefix string) (Schema, error) {
	positions, err := n.Matcher(known).Match(input.Names())
	if err != nil {
		return nil, err
	}
	added := map[string]string{}
	for i, field := range input {
		position := positions[i]
		if position < 0 {
			if !growth.Allowed {
				return nil, UnknownColumn(prefix + field.Name)
			}
			name := n.NewName(field.Name)
			if first, clash := added[name]; clash {
				return nil, NameClash(prefix+first, prefix+field.Name, prefix+name)
			}
			added[name], position = field.Name, len(known)
			known = append(known, Field{Name: name, Doc: field.Doc})
		}
		merged := &known[position]
		if settled, found := growth.settledType(*merged, field.Name); found {
			merged.Type = settled
			continue
		}
		merged.Type, err = n.Nested().mergeType(merged.Type, field.Type, growth.Allowed, prefix+merged.Name+".")
		if err != nil {
			return nil, err
		}
	}
	return known, nil
}

// settledType applies only to a column that no table has numbered yet.
func (g Growth) settledType(column Field, inputName string) (Type, bool) {
	settled, found := g.Types[column.Name]
	if !found {
		settled, found = g.Types[inputName]
	}
	return settled, found && column.ID == 0
}

func (n Naming) mergeType(known, input Type, grow bool, prefix string) (Type, error) {
	var err error
	switch {
	case known.Kind == Unknown && input.Kind == List:
		known = ListOf(Type{})
	case known.Kind == Unknown && input.Kind == Map:
		known = MapOf(Type{}, Type{})
	case known.Kind == Unknown && input.Kind == Struct:
		known = StructOf()
	case known.Kind == Unknown, grow && known.WidensTo(input):
		return input, nil
	}
	switch {
	case known.Kind != input.Kind:
	case known.Kind == Struct:
		known.Fields, err = n.mergeFields(known.Fields, input.Fields, Growth{Allowed: grow}, prefix)
	default:
		for i := 0; i < len(known.Fields) && err == nil; i++ {
			part := &known.Fields[i]
			part.Type, err = n.mergeType(part.Type, input.Fields[i].Type, grow, prefix+part.Name+".")
		}
	}
	return known, err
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
