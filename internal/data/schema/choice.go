package schema

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Choice says which of the input's fields a load reads, and which structs it flattens. A value answers for the fields of
// one struct, or for the columns. A reader asks it about every name that it meets, before it looks at a value, and
// treats a skipped field as if the input did not have it. A nil Choice takes everything. It is safe for concurrent use.
type Choice struct {
	*choiceState
	steps []step
	// selected says that the struct as a whole is to be stored, and dropped that nothing in it is.
	selected, dropped bool
	// above has the positions of the rules that name the struct, if it is flattened.
	above []int

	// naming, types and known are those of the level that the fields go to: the columns, for a flattened struct.
	naming Naming
	types  map[string]Type
	known  Schema
	find   func() *Matcher
	// flat says that structs among these fields are flattened, and open that the table stores them as part of one value.
	flat, open bool
	// declared says that --type gives the struct's fields.
	declared bool

	last atomic.Pointer[answer]
}

// Verdict is what becomes of a field of the input.
type Verdict uint8

// The verdicts.
const (
	// Take reads the field. Inside may still leave out parts of it.
	Take Verdict = iota
	// Skip passes over it.
	Skip
	// Enter reads only the parts that Inside or Flat take. Without any, and for a value that does not nest, it is Skip.
	Enter
)

// Against returns the choice for the columns of a table, as they are mapped. It shares what has been seen.
func (c *Choice) Against(known Schema, mapping Mapping) *Choice {
	if c == nil {
		return nil
	}
	return (&Choice{choiceState: c.choiceState, selected: !c.selects, flat: c.flatten}).into(known, mapping)
}

func (c *Choice) into(known Schema, mapping Mapping) *Choice {
	c.known, c.naming, c.types = known, mapping.Naming, mapping.Types
	c.find = sync.OnceValue(func() *Matcher { return mapping.Naming.Matcher(known) })
	return c
}

// Of gives the verdict on a field, by its own name in the input, and records that the input has it.
func (c *Choice) Of(name string) Verdict {
	if c == nil {
		return Take
	}
	judged := c.judge(name, true)
	switch {
	case judged.stored || judged.needed:
		return Take
	case c.flat && judged.held, (c.entersAny || c.flat && c.entersFlat) && c.leadsIn(name):
		return Enter
	default:
		return Skip
	}
}

// Name returns the name under which a field that is taken counts as the input's. It differs only inside Flat.
func (c *Choice) Name(name string) string {
	if c == nil || !c.flat || len(c.steps) == 0 {
		return name
	}
	var parts []string
	for _, s := range c.steps {
		parts = append(parts, s[0])
	}
	// An option may still name it by its path.
	path := strings.Join(append(parts, name), ".")
	_, renamed := c.naming.Renames[path]
	if _, typed := c.types[path]; renamed || typed {
		return path
	}
	return strings.Join(append(parts, name), "_")
}

// Flat returns the choice for the fields of a struct that become columns, or nil if the struct stays as it is.
// A table's column, or --type, keeps it whole.
func (c *Choice) Flat(name string) *Choice {
	if c == nil || !c.flat {
		return nil
	}
	field := c.knownAs(name)
	whole := field != nil && field.Type.Kind != Unknown && (field.HoldsJSON() || field.Type.Kind == Struct || field.Type.Kind == Map || !field.Origin.Guessed)
	// A key that was an array only in some records has a column beside the flattened ones.
	whole = whole && !slices.ContainsFunc(c.known, func(f Field) bool { return strings.HasPrefix(f.Origin.InputName, c.pathTo(name)+".") })
	if whole || c.isTyped(name) {
		return nil
	}
	inner := c.below(name)
	inner.known, inner.naming, inner.types, inner.find, inner.flat, inner.above = c.known, c.naming, c.types, c.find, true, c.matching(name)
	return inner
}

// typeOf returns the type that --type gives a field, which is of kind Unknown if it gives none.
func (c *Choice) typeOf(name string) Type {
	t, _ := Mapping{Types: c.types}.TypeFor(Field{Name: c.naming.NewName(c.Name(name))}, c.Name(name))
	return t
}

func (c *Choice) isTyped(name string) bool { return c.typeOf(name).Kind != Unknown }

// Inside returns the choice for the structs in a field that stays nested, however many lists lie between. It is nil if all
// of them is taken. Otherwise the field's value must never be read whole, as text.
func (c *Choice) Inside(name string) *Choice {
	if c == nil {
		return nil
	}
	judged, inner := c.judge(name, false), c.below(name)
	if judged.needed && !judged.stored || inner.selected && !inner.dropped && !c.nests && !c.frozen && (!c.flatten || len(c.rules) == 0) {
		return nil
	}
	field, mapping := c.knownAs(name), Mapping{Naming: c.naming, Types: c.types}
	if field == nil {
		field = &Field{Name: c.naming.NewName(c.Name(name))}
	}
	mapping, t := mapping.Inside(*field), field.Type
	for t.Kind == List || t.Kind == Map {
		item := t.Fields[len(t.Fields)-1]
		mapping, t = mapping.InsideItem(item), item.Type
	}
	inner.open = c.open || t.Kind != Struct && t.Kind != Unknown && !field.AwaitsType()
	inner.declared = c.declared || field.ID == 0 && (c.typeOf(name).Kind == Struct || c.typeOf(name).Kind == List)
	return inner.into(t.Fields, mapping)
}

func (c *Choice) below(name string) *Choice {
	judged := c.judge(name, false)
	return &Choice{choiceState: c.choiceState, steps: c.stepsTo(name), selected: judged.selected, dropped: judged.excluded}
}

func (c *Choice) knownAs(name string) *Field {
	if at, _ := c.find().Find(c.Name(name)); at >= 0 {
		return &c.known[at]
	}
	return nil
}

func (c *Choice) stepsTo(name string) []step {
	own := step{name, strings.TrimSpace(name), clean(name), c.naming.NewName(name)}
	if len(c.steps) == 0 {
		own = append(own, c.former[name]...)
	}
	return append(slices.Clip(c.steps), own)
}

// matching returns the positions of the rules that name a field.
func (c *Choice) matching(name string) (positions []int) {
	steps, own := c.stepsTo(name), c.Name(name)
	if !c.flat {
		own = strings.ReplaceAll(c.pathTo(name), ".", "_")
	}
	flattened := []step{{own, clean(own), c.naming.NewName(own)}}
	for i, r := range c.rules {
		if r.matches(steps, false) || (c.flat || c.flatten && r.Use != Selected) && r.matches(flattened, true) {
			positions = append(positions, i)
		}
	}
	return positions
}

type judgement struct {
	matching                   []int
	selected, excluded, needed bool
	// held says that the field would be stored, if the load could add one.
	held, stored bool
}

func (c *Choice) judge(name string, record bool) judgement {
	j := judgement{matching: c.matching(name), selected: c.selected, excluded: c.dropped}
	for _, i := range j.matching {
		use := c.rules[i].Use
		j.selected, j.excluded, j.needed = j.selected || use == Selected, j.excluded || use == Excluded, j.needed || use == Tested || use == Marker
	}
	j.stored = j.selected && !j.excluded
	if j.stored && c.frozen && !c.Knows(name) && (!c.open || c.nests) {
		j.held, j.stored = true, false
	}
	if record {
		c.see(name, j)
	}
	return j
}

func (c *Choice) pathTo(name string) (path string) {
	for _, s := range c.steps {
		path += s[0] + "."
	}
	return path + name
}
