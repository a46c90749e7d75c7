package json

import (
	"cmp"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// names is what a node knows of the keys that mean it, and of those of its fields.
type names struct {
	// naming is for the keys inside the node.
	naming schema.Naming
	// isNew says that the table lacks the field.
	isNew bool
	// keys are those that mean the field, in the order in which they were first seen.
	keys      []seenKey
	spellings *spellings
	// joined says that the field took in another spelling.
	joined bool

	// objects counts the node's objects.
	objects   int
	byEssence map[string]*spellings
	// known has the positions of the table's fields, by name.
	known map[string]int
}

// seenKey is a key with the place where it first stood, if that is known.
type seenKey struct{ key, place string }

// spellings are new fields of one struct whose names differ only in separators, such as user_id and userid. They are one
// column, as they would be in two loads, unless they have met in one object.
type spellings struct {
	first, last *node
	// object is the number of the object that had last.
	object int
	met    bool
}

// namesOf returns the names of a field of which no key was seen yet.
func (n *node) namesOf(name string) names {
	if n.known == nil {
		n.known = make(map[string]int, len(n.Column.Type.Fields))
		for i, field := range n.Column.Type.Fields {
			n.known[field.Name] = i
		}
	}
	if position, found := n.known[name]; found {
		return names{naming: n.naming.Inside(n.Column.Type.Fields[position])}
	}
	return names{naming: n.naming.Inside(schema.Field{Name: name}), isNew: true}
}

// link records that a key means one of the node's fields.
func (n *node) link(seen seenKey, field *node) {
	if n.byKey[seen.key] != field {
		field.keys = append(field.keys, seen)
	}
	if n.byKey[seen.key] = field; !field.isNew || field.spellings != nil {
		return
	}
	if n.byEssence == nil {
		n.byEssence = map[string]*spellings{}
	}
	essence := schema.Essence(field.name)
	if n.byEssence[essence] == nil {
		n.byEssence[essence] = &spellings{first: field}
	}
	field.spellings = n.byEssence[essence]
}

// see notes that the node's latest object has the field.
func (n *node) see(field *node) {
	if s := field.spellings; s != nil {
		s.met = s.met || s.object == n.objects && s.last != field
		s.object, s.last = n.objects, field
	}
}

// joinKeys takes in the keys of a field that another guesser saw, or that is another spelling.
func (n *node) joinKeys(mine, other *node, place string) {
	for _, seen := range other.keys {
		n.link(seenKey{seen.key, cmp.Or(seen.place, place)}, mine)
	}
	if mine.spellings != nil && other.spellings != nil && other.spellings.met {
		mine.spellings.met = true
	}
}

// joinSpellings makes one field of those that never met, at every depth.
func (n *node) joinSpellings() {
	n.fields = slices.DeleteFunc(n.fields, func(field *node) bool {
		s := field.spellings
		if s == nil || s.met || s.first == field || !s.first.Column.Type.Equal(field.Column.Type) {
			return false
		}
		s.first.join(field, field.Place, nil)
		n.joinKeys(s.first, field, "")
		s.first.joined = true
		delete(n.byName, field.name)
		return true
	})
	for _, field := range n.fields {
		field.joinSpellings()
	}
	if n.element != nil {
		n.element.joinSpellings()
	}
}

// claim lets the keys that were seen claim the node's concluded fields, and stops two that may not share one.
func (n *node) claim() error {
	for position, concluded := range n.concluded.Fields {
		field := n.byName[concluded.Name]
		for i := 0; field != nil && i < len(field.keys); i++ {
			if err := n.naming.Claim(n.pathTo(""), n.concluded.Fields, position, field.keys[i].key); err != nil {
				return fault.From(err).At(field.keys[i].place)
			}
		}
		if origin := &n.concluded.Fields[position].Origin; field != nil && field.path != "" && schema.Essence(origin.InputName) == schema.Essence(field.path) {
			origin.InputName = field.path
		}
	}
	return nil
}

// wouldClaim reports whether a key that the sample lacked has a say in which name a field is kept for.
func (n *node) wouldClaim(name, key string) bool {
	at := schema.Schema(n.concluded.Fields).Index(name)
	if at < 0 {
		return false
	}
	field := schema.Schema{n.concluded.Fields[at]}
	return n.naming.Claim("", field, 0, key) != nil || field[0].Origin.InputName != n.concluded.Fields[at].Origin.InputName
}
