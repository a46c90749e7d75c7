package json

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// This file has the guesser's and the decoder's ways with keys under a schema.Choice.

// members observes the keys of an object as fields of a node, which for a flattened object is the root.
func (g *Guesser) members(n *node, in *sieve, text []byte, at int) int {
	defer g.copier.company.end(g.copier.company.begin(in))
	at, more := jsonscan.Open(text, at, '}')
	for ; more; at, more = jsonscan.Next(text, at, '}') {
		var raw []byte
		raw, at = jsonscan.Key(text, at)
		if key, ok := unescape(raw, true, &g.scratch); ok && g.err == nil {
			at = g.member(n, in.rule(string(key)), in != g.sieve && n == g.root, text, at)
		} else {
			at = jsonscan.Value(text, at, 0)
		}
	}
	return at
}

func (g *Guesser) member(n *node, r *ruling, flattened bool, text []byte, at int) int {
	if g.copier.company.add(r); r.verdict == schema.Skip {
		return jsonscan.Value(text, at, 0)
	}
	field, found, flattens := n.byKey[r.name], full, r.flat != nil && text[at] == '{'
	if flattens {
		found = hollow
	} else if !r.isPlain() && (field == nil || field.substance != full || r.verdict == schema.Enter) {
		found, _ = r.substanceOf(text, at)
	}
	if field == nil && (found == full || g.mayFill(n, r)) {
		field = g.field(n, r.name)
	}
	if field != nil {
		if field.substance = max(field.substance, found); flattened {
			field.path = cmp.Or(field.path, r.path)
		}
	}
	switch {
	case flattens:
		return g.members(n, r.flat, text, at)
	case field == nil, found != full && r.verdict == schema.Enter:
		return jsonscan.Value(text, at, 0)
	}
	n.see(field)
	return g.value(field, r.inside, text, at)
}

// mayFill reports whether a key has a column, or may get one, before it has a value that needs one.
func (g *Guesser) mayFill(n *node, r *ruling) bool {
	if r.verdict != schema.Take && len(n.Column.Type.Fields) == 0 {
		return false
	}
	name, _, err := g.identify(n, r.name)
	return err == nil && (r.verdict == schema.Take || !n.namesOf(name).isNew)
}

// pass goes over a value that is stored whole. The choice still hears of its keys.
func (g *Guesser) pass(n *node, in *sieve, text []byte, at int) int {
	end := jsonscan.Value(text, at, 0)
	if in == nil {
		return end
	}
	// The decoder reports what cannot be copied.
	if text[at] != '"' {
		_, _ = g.copier.sift(in, text[at:end], n.Column.Type)
	} else if content, ok := unescape(text[at+1:end-1], true, &g.scratch); ok && g.readsQuoted(n) {
		_, _ = g.copier.siftQuoted(in, content, n.Column.Type)
	}
	return end
}

// readsQuoted reports whether a string for the node is read as the JSON that it holds.
func (g *Guesser) readsQuoted(n *node) bool {
	return n.Column.Type.Kind.Nested() || g.request.QuotedDocuments && (n.holdsJSON || n.content == documents)
}

// dropHollow forgets the new fields that have had nothing but what is skipped or flattened, at every depth.
func (n *node) dropHollow() {
	n.fields = slices.DeleteFunc(n.fields, func(field *node) bool {
		if !field.isNew || field.substance != hollow || field.Column.Type.Kind != schema.Unknown {
			field.dropHollow()
			return false
		}
		if delete(n.byName, field.name); n.dropped == nil {
			n.dropped = map[string]bool{}
		}
		for _, seen := range field.keys {
			delete(n.byKey, seen.key)
			n.dropped[seen.key] = true
		}
		return true
	})
	if n.element != nil {
		n.element.dropHollow()
	}
}

// fork is what a decoder knows of a key whose values do not all go to one column.
type fork struct {
	*ruling
	// missing is what a value meets that needs a column, if the key has none.
	missing error
	// object reads a flattened object, and covers has the positions of that one's columns.
	object *plan
	covers []int
}

// learnKey is learn, after the plan's sieve has had its say.
func (d *Decoder) learnKey(p *plan, raw, name string) (k *key, err error) {
	if p.sieve == nil {
		return d.learn(p, raw, name, nil)
	}
	r := p.sieve.rule(name)
	if r.verdict != schema.Skip {
		if k, err = d.learn(p, raw, r.name, r.inside); k != nil && p.flat {
			k.path = r.path
		}
		if r.isPlain() {
			return k, err
		}
	}
	if k == nil {
		k = newKey(raw, name, -1, nil)
		if k.passing = d.columnless >= maxRulings/4 || len(raw) > maxRuledSize; !k.passing {
			p.keys[raw], d.columnless = k, d.columnless+1
		}
	}
	k.fork = &fork{ruling: r, missing: err}
	if r.flat != nil && d.MarkOmitted {
		for _, column := range d.groups[groupOf(r.path)] {
			k.covers = append(k.covers, p.positions[column])
		}
		if k.plan != nil {
			k.covers = append(k.covers, k.position)
		}
	}
	return k, nil
}

// divert reads a value, unless that is for the key's own column.
func (d *Decoder) divert(p *plan, k *key, columns []*rows.Column, row int, text []byte, at, depth int) (end int, done bool) {
	if k.verdict == schema.Skip {
		return jsonscan.Value(text, at, depth), true
	}
	first := jsonscan.Peek(text, at)
	if len(k.covers) > 1 || len(k.covers) == 1 && (k.plan == nil || first == '{') {
		d.covered = append(d.covered, k.fork)
	}
	switch {
	case k.flat != nil && first == '{' && depth > schema.MaxDepth:
		return jsonscan.TooDeep, true
	case k.flat != nil && first == '{':
		if k.object == nil {
			k.object = &plan{node: p.node, fields: p.fields, positions: p.positions, parts: p.parts, keys: map[string]*key{}, sieve: k.flat, flat: true}
		}
		return d.object(k.object, columns, row, text, at, depth), true
	case k.inside.hides(first):
		return jsonscan.Value(text, at, depth), true
	case k.plan != nil:
		return 0, false
	}
	if end = jsonscan.Value(text, at, depth); end < 0 {
		return end, true
	}
	// The whole input may give a column to a key that the sample lacked.
	mayGetOne := k.verdict == schema.Take && !p.node.dropped[k.ruling.name] && errors.Is(k.missing, source.ErrGuessWrong)
	if found, _ := k.substanceOf(text, at); found == full || found == blank && mayGetOne {
		d.fail(p, k.missing)
	}
	return end, true
}

// hides reports whether a value that starts so is a scalar in the place of an object of which only some keys are wanted.
func (s *sieve) hides(first byte) bool { return s != nil && s.partial && first != 'n' && !nests(first) }

// nullCovered gives NULL to the columns of the record's flattened objects that have no value.
func (d *Decoder) nullCovered(columns []*rows.Column, row int) {
	for _, f := range d.covered {
		for _, position := range f.covers {
			if c := columns[position]; c != nil && c.Len == row {
				c.AppendNull()
			}
		}
	}
}

// sifted returns what is taken of an object or array that is read whole, or nil if it has none of the keys that are wanted.
func (d *Decoder) sifted(p *plan, into schema.Type, value []byte) ([]byte, error) {
	if p.sieve != nil && p.sieve.partial && into.Kind != schema.Map {
		if found, _ := p.sieve.substanceOf(value, 0); found != full {
			return nil, nil
		}
	}
	return d.copier.sift(p.sieve, value, into)
}
