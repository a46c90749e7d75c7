package json

import (
	"bytes"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/guess"
)

// content is what a column without a type holds, where the target keeps documents. Its first value decides, since that
// is all that the first of several loads can go by.
type content uint8

const (
	scalars content = iota
	undecided
	documents
)

// contentOf is the content of a top-level column of which no value was seen.
func (s *treeConfig) contentOf(column *guess.Column) content {
	t := column.Type
	if t.Kind == schema.List {
		t = t.Fields[0].Type
	}
	if s.request.Documents && t.Kind == schema.Unknown {
		return undecided
	}
	return scalars
}

// takesWhole reports whether a value is a document, which the guesser must not look into.
func (g *Guesser) takesWhole(n *node, text []byte, at int) bool {
	if n.content == undecided {
		n.content = g.contentAt(text, at, true)
	}
	if n.content != documents {
		return false
	}
	// These count if an earlier part of the input turns out to have scalars.
	switch text[at] {
	case 'n':
	case '[':
		n.Evidence.ObserveArray()
		n.elementNode().Evidence.ObserveText([]byte("[…]"))
	default:
		n.Evidence.ObserveText([]byte("{…}"))
	}
	return true
}

func (g *Guesser) contentAt(text []byte, at int, top bool) content {
	switch first := text[at]; {
	case first == '{', first == '[' && !top:
		return documents
	case first == 'n', first == '"' && g.rules.IsNull(text[at+1:jsonscan.Value(text, at, 0)-1]):
		return undecided
	case first != '[':
		return scalars
	}
	found := undecided
	for at, more := jsonscan.Open(text, at, ']'); more && found != documents; at, more = jsonscan.Next(text, jsonscan.Value(text, at, 0), ']') {
		if element := g.contentAt(text, at, false); element != undecided {
			found = element
		}
	}
	return found
}

// forgetDocuments drops the evidence of the columns that hold documents, which have no type to be in doubt about.
func (n *node) forgetDocuments() {
	for _, field := range n.fields {
		if field.content == documents {
			field.Evidence, field.fields, field.element = guess.Evidence{}, nil, nil
		}
	}
}

// documentType stands for documents of any shape, until source.Resolve makes their column a JSON one.
func (n *node) documentType() schema.Type {
	anyShape := schema.StructOf(schema.Field{Name: "document", Type: schema.Of(schema.String)})
	if n.Column.Type.Kind == schema.List {
		return schema.ListOf(anyShape)
	}
	return anyShape
}

// fieldPlan is newPlan for a struct's field or a column, which may hold documents.
func (c *Conclusion) fieldPlan(n *node, field schema.Field, in *sieve) *plan {
	whole := &plan{kind: schema.String, node: n, document: true, sieve: in}
	switch {
	case !field.HoldsJSON():
		return c.newPlan(n, field.Type, in)
	case field.Type.Kind != schema.List:
		return whole
	}
	list := c.newPlan(n, field.Type, in)
	list.parts = []*plan{whole}
	return list
}

// document appends a value as it is written, quotes and all, but for the keys that are skipped.
func (d *Decoder) document(p *plan, c *rows.Column, text []byte, at, depth int) (end int) {
	if end = jsonscan.Value(text, at, depth); end < 0 {
		return end
	}
	value, err := d.copier.sift(p.sieve, text[at:end], c.Type)
	if err != nil {
		d.fail(p, err)
	}
	if value[0] == '"' && (d.request.QuotedDocuments || len(d.rules.Nulls) > 0) {
		content, ok := unescape(value[1:len(value)-1], true, &d.scratch)
		switch {
		case !ok:
			d.fail(p, scalar.Refusal(value, c.Type, scalar.ErrSurrogate))
		case d.rules.IsNull(content):
			value = []byte("null")
		case d.request.QuotedDocuments:
			if content, err = d.copier.siftQuoted(p.sieve, content, c.Type); err != nil {
				d.fail(p, err)
			}
			c.AppendBytes(content)
			return end
		}
	}
	if value[0] == 'n' {
		c.AppendNull()
	} else {
		c.AppendBytes(quoteNonFinite(value))
	}
	return end
}

// quoteNonFinite makes strings of Python's NaN and Infinity, which JSON lacks.
func quoteNonFinite(value []byte) []byte {
	if !bytes.Contains(value, []byte("NaN")) && !bytes.Contains(value, []byte("Infinity")) {
		return value
	}
	var standard []byte
	for at := 0; at < len(value); {
		end, quote := at+1, ""
		if first := value[at]; first == '"' {
			end, _ = jsonscan.String(value, at)
		} else if first == 'N' || first == 'I' || first == '-' && value[at+1] == 'I' {
			end, quote = jsonscan.Literal(value, at), `"`
		}
		standard, at = append(append(append(standard, quote...), value[at:end]...), quote...), end
	}
	return standard
}
