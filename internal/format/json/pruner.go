package json

import (
	"bytes"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Pruner takes what a choice skips out of the JSON text in a field of another format. It is safe for concurrent use.
type Pruner struct {
	sieve *sieve
	into  schema.Type
}

// NewPruner takes the field's name in the input, and its column's type. It returns nil if the text is read as it is.
func NewPruner(choice *schema.Choice, name string, into schema.Type) *Pruner {
	if inside := newSieve(choice).rule(name).inside; inside != nil {
		return &Pruner{sieve: inside, into: into}
	}
	return nil
}

// Prune returns what is left of a text, which is nil for NULL.
func (p *Pruner) Prune(text []byte) ([]byte, error) {
	text = bytes.TrimSpace(text)
	switch isJSON := len(text) > 0 && jsonscan.Value(text, 0, 0) == len(text); {
	case len(text) == 0:
		return nil, nil
	case !isJSON && p.into.Kind == schema.List && !p.into.Fields[0].Type.Kind.Nested() && !p.sieve.partial:
		// It may be an array as PostgreSQL writes them.
		return text, nil
	case !isJSON:
		return nil, &scalar.Error{Reason: "the value is not JSON, so the parts to leave out cannot be found in it"}
	case text[0] == '"' && p.into.Kind.Nested():
		// The parser would read the string's content.
		content, _ := jsonscan.Unescape(nil, text[1:len(text)-1])
		return p.Prune(content)
	}
	if p.sieve.partial && p.into.Kind != schema.Map {
		if found, _ := p.sieve.substanceOf(text, 0); found != full {
			return nil, nil
		}
	}
	return new(copier).sift(p.sieve, text, p.into)
}
