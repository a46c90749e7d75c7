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
	pruned, err := new(copier).sift(p.sieve, text, p.into)
	if err == nil && bytes.IndexByte(pruned, '\\') >= 0 && quotesNested(pruned, p.into) {
		return nil, &scalar.Error{Reason: "a nested part of the value is written as a string, so the parts to leave out cannot be found in it"}
	}
	return pruned, err
}

// quotesNested reports whether a value has a string where its type nests, whose content the parser would read unsifted.
func quotesNested(value []byte, t schema.Type) bool {
	if !t.Kind.Nested() || !nests(value[0]) {
		return t.Kind.Nested() && value[0] == '"'
	}
	closer := value[0] + 2
	for at, more := jsonscan.Open(value, 0, closer); more; {
		part := len(t.Fields) - 1
		if closer == '}' {
			var key []byte
			if key, at = jsonscan.Key(value, at); t.Kind == schema.Struct {
				key, _ = jsonscan.Unescape(nil, key)
				part, _ = schema.Naming{}.Matcher(t.Fields).Find(string(key))
			}
		}
		end := jsonscan.Value(value, at, 0)
		if part >= 0 && quotesNested(value[at:end], t.Fields[part].Type) {
			return true
		}
		at, more = jsonscan.Next(value, end, closer)
	}
	return false
}
