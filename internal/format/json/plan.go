package json

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
)

// plan is how one decoder fills one column, or a part of one.
type plan struct {
	reading guess.Reading
	kind    schema.Kind
	node    *node
	// parts are the plans of a struct's fields, made when first needed, or of a list's element.
	parts []*plan
	// itemSize is the least that an element of a list takes.
	itemSize int64
	// onlyEmpty marks a string that has so far held only empty objects.
	onlyEmpty bool
	// dated marks the columns whose usual values are JSON strings, though they are no strings.
	dated bool
	// document marks a column that takes any value as it is written.
	document bool
	// filledBy is the key that brought the latest value.
	filledBy *key
	// sieve is for the keys inside the values, and flat says that they are those of an object that is flattened.
	sieve *sieve
	flat  bool

	fields    []schema.Field
	positions map[string]int  // by name
	keys      map[string]*key // as written
	first     *key
}

// key is one way in which a field's name is written.
type key struct {
	// written has the quotes and the colon.
	written string
	// words and masks are written as two machine words, or such that nothing matches if it is longer.
	words, masks [2]uint64
	name         string
	position     int
	// plan is the field's, and values the same unless this key has a sieve of its own.
	plan, values *plan
	// path is set for a key inside a flattened object.
	path string
	*fork
	// passing says that the decoder does not keep the key.
	passing bool
	// next is the key that came after this one last time, which is tried before any lookup.
	next *key
}

func newKey(raw, name string, position int, p *plan) *key {
	k := &key{written: `"` + raw + `":`, name: name, position: position, plan: p, values: p}
	if len(k.written) > 16 {
		k.words[0] = 1
		return k
	}
	for i, b := range []byte(k.written) {
		k.words[i/8] |= uint64(b) << (i % 8 * 8)
		k.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return k
}

// startsShort is a quick form of starts that may miss.
func (k *key) startsShort(text []byte) bool {
	return len(text) >= 16 && binary.LittleEndian.Uint64(text)&k.masks[0] == k.words[0] && binary.LittleEndian.Uint64(text[8:])&k.masks[1] == k.words[1]
}

func (k *key) starts(text []byte) bool {
	return len(text) >= len(k.written) && string(text[:len(k.written)]) == k.written
}

func (c *Conclusion) newPlan(n *node, into schema.Type, in *sieve) *plan {
	reading := n.Reading(c.rules, into, c.whole)
	p := &plan{reading: reading.ForLiterals(), kind: into.Kind, node: n, fields: into.Fields, sieve: in}
	p.onlyEmpty = !c.whole && n.concluded.Kind == schema.Struct && into.Kind == schema.String
	if !c.whole && n.concluded.Kind == schema.Unknown {
		p.kind = schema.Unknown
	}
	switch p.kind {
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		p.dated = true
	case schema.Struct:
		p.parts, p.keys, p.positions = make([]*plan, len(into.Fields)), map[string]*key{}, map[string]int{}
		for i, field := range into.Fields {
			p.positions[field.Name] = i
		}
	case schema.List:
		element := n.element
		if element == nil {
			element = c.unseen((&node{Finding: guess.Finding{Column: n.Column}}).elementNode().Column, n.naming.InPart("element"))
		}
		p.parts, p.itemSize = []*plan{c.newPlan(element, into.Fields[0].Type, in)}, int64(rows.LeastSize(into.Fields[0].Type))
	default:
	}
	return p
}

// unseen returns a node for a column of which no value was seen.
func (c *Conclusion) unseen(column *guess.Column, naming schema.Naming) *node {
	n := &node{Finding: guess.Finding{Column: column}, names: names{naming: naming}}
	guess.Settle(c.rules, n.findings(nil))
	_ = n.conclude(c.rules) // no evidence, so no doubt
	return n
}

// learn finds the field for a key that this decoder meets for the first time.
func (c *Conclusion) learn(p *plan, raw, name string, in *sieve) (*key, error) {
	field := p.node.byKey[name]
	if field == nil {
		fieldName, column, err := c.identify(p.node, name)
		if err != nil {
			return nil, err
		}
		if !c.whole && p.node.wouldClaim(fieldName, name) {
			return nil, source.ErrGuessWrong
		}
		position, found := p.positions[fieldName]
		known := found && position < len(p.node.Column.Type.Fields) && column.Type.Kind != schema.Unknown
		if field = p.node.byName[fieldName]; field == nil && known {
			field = c.unseen(&column, p.node.naming.Inside(p.node.Column.Type.Fields[position]))
			field.name = fieldName
		}
	}
	if field == nil {
		return nil, c.errUnseen()
	}
	position, found := p.positions[field.name]
	if !found {
		return nil, c.errUnseen()
	}
	if p.parts[position] == nil {
		p.parts[position] = c.fieldPlan(field, p.fields[position], nil)
	}
	k := newKey(raw, name, position, p.parts[position])
	if p.keys[raw] = k; in != nil {
		k.values = c.fieldPlan(field, p.fields[position], in)
	}
	return k, nil
}

func (c *Conclusion) errUnseen() error {
	if c.whole {
		return fault.New(fault.BadInput, "the input changed while it was being loaded").WithHint("load it again once it is complete")
	}
	return source.ErrGuessWrong
}
