package json

import (
	"slices"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Guesser works out the columns of JSON objects that it is shown one at a time. It is for one goroutine;
// Fork and Join spread the work over several.
type Guesser struct {
	*treeConfig
	root    *node
	fields  int
	scratch []byte
	copier  copier
	at      int // where the record starts in its block
	err     error
}

// NewGuesser returns a guesser that has seen nothing.
func NewGuesser(rules guess.Rules, request source.Request) *Guesser {
	s := &treeConfig{rules: rules.For(request), request: request, expected: request.Expected(), sieve: newSieve(request.Choice)}
	return (&Guesser{treeConfig: s}).Fork()
}

// Fork returns a guesser for the same request that has seen nothing. It is safe for concurrent use.
func (g *Guesser) Fork() *Guesser {
	fork := &Guesser{treeConfig: g.treeConfig, root: g.newRoot()}
	if g.sieve != nil {
		fork.copier.company = &company{spans: map[*ruling]*span{}}
	}
	return fork
}

// Join takes in what a fork saw of later records. Messages name them by place, and a value by what locate makes of its record's at.
func (g *Guesser) Join(later *Guesser, place string, locate func(at int) string) error {
	later.EndRun()
	g.fields += g.root.join(later.root, place, locate)
	return g.checkWidth()
}

func (g *Guesser) checkWidth() error {
	if g.fields <= schema.MaxColumns {
		return nil
	}
	err := fault.New(fault.Limit, "there are more keys than the limit of %d columns", schema.MaxColumns)
	if widest := g.root.widest(); widest != g.root {
		return err.WithHint("if the keys of %s are data, load it as a map with --type %s", widest.Column.Path, shell.Join(widest.Column.Path+"=map<string, string>"))
	}
	return err.WithHint("if each key names a row, make a record of each with `jq -c 'to_entries[]' FILE | loader load -`")
}

// widest returns the node with the most fields.
func (n *node) widest() *node {
	widest := n
	for _, part := range append(slices.Clip(n.fields), n.element) {
		if part == nil {
			continue
		}
		if found := part.widest(); len(found.fields) > len(widest.fields) {
			widest = found
		}
	}
	return widest
}

// Observe takes in one record. One that is malformed, or no object, is ignored: a Decoder will reject it.
// An error, which names no place, ends the load.
func (g *Guesser) Observe(record []byte) error { return g.observe(record, true) }

func (g *Guesser) observe(record []byte, proven bool) error {
	start, end := jsonscan.Space(record, 0), jsonscan.Malformed
	if jsonscan.Peek(record, start) == '{' && utf8.Valid(record) {
		end = jsonscan.Value(record, start, 0)
	}
	switch {
	case end == jsonscan.TooDeep:
		return errTooDeep()
	case end >= 0 && jsonscan.Space(record, end) == len(record):
		g.object(g.root, g.sieve, record, start)
	case !proven:
		return errUnproven
	}
	return g.err
}

// value takes well-formed text, and returns the position after the value.
func (g *Guesser) value(n *node, in *sieve, text []byte, at int) int {
	if in.hides(text[at]) || n.content != scalars && g.takesWhole(n, text, at) {
		return g.pass(n, in, text, at)
	}
	kind := n.Column.Type.Kind
	switch first := text[at]; {
	case first == '{' && (kind == schema.Unknown || kind == schema.Struct):
		n.Evidence.ObserveObject()
		return g.object(n, in, text, at)
	case first == '[' && (kind == schema.Unknown || kind == schema.List):
		n.Evidence.ObserveArray()
		at, more := jsonscan.Open(text, at, ']')
		for more {
			at, more = jsonscan.Next(text, g.value(n.elementNode(), in, text, at), ']')
		}
		return at
	case first == '{' || first == '[' || first == 'n' || n.Evidence.Closed(n.Column):
		return g.pass(n, in, text, at)
	case first != '"':
		end := jsonscan.Literal(text, at)
		n.Evidence.Observe(g.rules, n.Column, text[at:end], guess.Literal)
		return end
	}
	end, escaped := jsonscan.String(text, at)
	content, ok := unescape(text[at+1:end-1], escaped, &g.scratch)
	if !ok {
		n.Evidence.ObserveText(content)
	} else if !g.rules.IsNull(content) {
		n.Evidence.At = g.at
		n.Evidence.Observe(g.rules, n.Column, content, guess.String)
	}
	return end
}

func unescape(raw []byte, escaped bool, scratch *[]byte) (content []byte, ok bool) {
	if !escaped {
		return raw, true
	}
	*scratch, ok = jsonscan.Unescape((*scratch)[:0], raw)
	return *scratch, ok
}

func (g *Guesser) object(n *node, in *sieve, text []byte, at int) int {
	if n.objects++; in != nil {
		return g.members(n, in, text, at)
	}
	at, more := jsonscan.Open(text, at, '}')
	for expected := &n.first; more; {
		var raw []byte
		raw, at = jsonscan.Key(text, at)
		field := *expected
		if field == nil || field.key != string(raw) {
			field = g.fieldFor(n, raw)
		}
		if field == nil {
			at = jsonscan.Value(text, at, 0)
		} else {
			n.see(field)
			*expected, expected = field, &field.next
			at = g.value(field, nil, text, at)
		}
		at, more = jsonscan.Next(text, at, '}')
	}
	return at
}

// fieldFor returns nil for a key that is no text, or after an error.
func (g *Guesser) fieldFor(parent *node, raw []byte) *node {
	key, ok := unescape(raw, true, &g.scratch)
	if !ok || g.err != nil {
		return nil
	}
	if field := parent.byKey[string(key)]; field != nil {
		return field
	}
	field := g.field(parent, string(key))
	if field != nil {
		field.key = string(raw)
	}
	return field
}

// field takes a key that the node has not had.
func (g *Guesser) field(parent *node, key string) *node {
	name, column, err := g.identify(parent, key)
	if err != nil {
		g.err = err
		return nil
	}
	field, added := parent.add(name, &column)
	if parent.link(seenKey{key: key}, field); added {
		if parent == g.root {
			field.content = g.contentOf(&column)
		}
		g.fields++
		g.err = g.checkWidth()
	}
	return field
}

// Conclude returns what follows from the records seen; whole says that they were all that there are.
// It ends the guesser's work. An Ambiguous error about a sample may go away once more is seen.
func (g *Guesser) Conclude(whole bool) (*Conclusion, error) {
	if g.root.joinSpellings(); g.sieve != nil {
		g.EndRun()
		g.sieve.tally()
		g.coverKnown()
		g.root.dropHollow()
	}
	g.root.forgetDocuments()
	guess.Settle(g.rules, g.root.findings(nil))
	if err := g.root.conclude(g.rules); err != nil {
		return nil, err
	}
	return &Conclusion{treeConfig: g.treeConfig, root: g.root, whole: whole, groups: g.root.groups()}, nil
}

// Conclusion is the columns of some JSON input, and how to read them. It is safe for concurrent use.
type Conclusion struct {
	*treeConfig
	root  *node
	whole bool
	// groups has the names of the columns of each flattened object.
	groups map[string][]string
}

// Inputs returns the columns that the records have, each under the first key that meant it.
func (c *Conclusion) Inputs() []schema.Input {
	input := schema.Input{Guessed: true}
	for _, field := range c.root.concluded.Fields {
		if found := c.root.byName[field.Name]; found != nil {
			field.Name = found.Column.InputName
			input.Columns = append(input.Columns, field)
		}
	}
	for _, finding := range c.root.findings(nil) {
		finding.Measured(&input)
	}
	return []schema.Input{input}
}

// Has reports whether any record had a key for the column.
func (c *Conclusion) Has(column string) bool { return c.root.byName[column] != nil }

// Lacks reports whether the records have no key for a column that the writer would refuse to go without.
func (c *Conclusion) Lacks(column schema.Field, upsert bool) bool {
	return (column.Required || upsert) && !c.Has(column.Name) && !slices.Contains(c.request.Generated, column.Name) && !slices.Contains(c.request.Filled, column.Name)
}

// Sure reports whether decoders can rely on the conclusion. If not, conclude again from the whole input.
func (c *Conclusion) Sure() bool {
	return c.whole || !slices.ContainsFunc(c.root.findings(nil), func(f *guess.Finding) bool { return f.Tentative })
}

// Notes returns the guesses that could surprise.
func (c *Conclusion) Notes() []string {
	var notes []string
	for _, finding := range c.root.findings(nil) {
		notes = append(notes, finding.Notes(c.rules)...)
	}
	return notes
}
