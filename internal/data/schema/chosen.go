package schema

import "slices"

// Chosen is a field of a typed input that a Choice takes.
type Chosen struct {
	// Field has its name as the input's, and a type without the parts that are skipped.
	Field
	// From has its position in the input, after those of the structs that it is flattened out of.
	From []int
	// Parts has the same for the fields of its type, or is nil if all of them are taken.
	Parts []Chosen
}

// answer is what Choose has said.
type answer struct {
	fields Schema
	frozen bool
	chosen []Chosen
}

// Choose applies the choice to the fields of a typed input. The result must not be changed, since it also serves the next
// input with the same fields: to judge them again would cost more than reading a small file.
func (c *Choice) Choose(fields Schema) []Chosen {
	if c == nil {
		return c.choose(fields)
	}
	last := c.last.Load()
	if last == nil || last.frozen != c.frozen || !last.fields.Equal(fields) || !sameNumerals(last.fields, fields) {
		last = &answer{fields: fields.Clone(), frozen: c.frozen, chosen: c.choose(fields)}
		c.last.Store(last)
	}
	return last.chosen
}

func sameNumerals(a, b Schema) bool {
	return slices.EqualFunc(a, b, func(a, b Field) bool {
		return a.Type.Numeral == b.Type.Numeral && sameNumerals(a.Type.Fields, b.Type.Fields)
	})
}

func (c *Choice) choose(fields Schema) (chosen []Chosen) {
	counts := map[string]int{}
	for i, field := range fields {
		counts[field.Name] = 1
		verdict := c.Of(field.Name)
		if verdict == Skip {
			continue
		}
		if flat := c.Flat(field.Name); flat != nil && field.Type.Kind == Struct {
			for _, part := range flat.choose(field.Type.Fields) {
				part.From, part.Required = slices.Insert(part.From, 0, i), part.Required && field.Required
				chosen = append(chosen, part)
			}
			continue
		}
		own, hasStructs := c.Inside(field.Name).chooseIn(field, i)
		if hasStructs && len(own.Parts) > 0 || !hasStructs && verdict == Take {
			own.Name = c.Name(field.Name)
			chosen = append(chosen, own)
		}
	}
	c.Tally(1, counts, nil)
	return chosen
}

// chooseIn also reports whether the choice had a struct to apply to. If it takes nothing of that, there are no parts.
func (c *Choice) chooseIn(field Field, position int) (own Chosen, applied bool) {
	own = Chosen{Field: field, From: []int{position}}
	switch parts := field.Type.Fields; {
	case c == nil || len(parts) == 0:
		return own, false
	case field.Type.Kind == Struct:
		own.Parts = c.choose(parts)
	default:
		item, applied := c.chooseIn(parts[len(parts)-1], len(parts)-1)
		if len(item.Parts) == 0 {
			return own, applied
		}
		if field.Type.Kind == Map {
			own.Parts = []Chosen{{Field: parts[0], From: []int{0}}}
		}
		own.Parts = append(own.Parts, item)
	}
	own.Type.Fields = FieldsOf(own.Parts)
	return own, true
}

// FieldsOf returns the fields that were chosen.
func FieldsOf(chosen []Chosen) Schema {
	fields := make(Schema, len(chosen))
	for i, c := range chosen {
		fields[i] = c.Field
	}
	return fields
}
