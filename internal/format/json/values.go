package json

import (
	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
)

// value appends exactly one value to the column, unless the text is malformed.
func (d *Decoder) value(p *plan, c *rows.Column, text []byte, at, depth int) (end int) {
	if p.document {
		return d.document(p, c, text, at, depth)
	}
	var err error
	switch first := jsonscan.Peek(text, at); first {
	case '"':
		if p.kind == schema.String && !p.onlyEmpty && len(d.rules.Nulls) == 0 {
			if data, end := jsonscan.AppendContent(c.Data, text, at); end >= 0 {
				c.Data, c.Offsets, c.Len = data, append(c.Offsets, int32(len(data))), c.Len+1
				return end
			}
		}
		var escaped bool
		if end, escaped = jsonscan.String(text, at); end < 0 {
			return end
		}
		if p.dated && len(d.rules.Nulls) == 0 && p.reading.AppendPlain(c, text[at+1:end-1]) {
			return end
		}
		err = d.appendString(p, c, text[at+1:end-1], escaped)
	case '{', '[':
		return d.nested(p, c, text, at, depth)
	default:
		if first <= '9' {
			n, end := scalar.ScanPlain(text, at)
			if end >= 0 && jsonscan.Peek(text, end)|0x20 != 'e' && p.reading.AppendNumber(c, n, text[at:end]) {
				return end
			}
		}
		if end = jsonscan.Literal(text, at); end < 0 {
			return end
		}
		if first == 'n' {
			c.AppendNull()
		} else if !p.reading.AppendPlain(c, text[at:end]) {
			err = p.append(c, text[at:end], guess.Literal)
		}
	}
	if err != nil {
		d.fail(p, err)
		c.AppendNull()
	}
	return end
}

func (p *plan) append(c *rows.Column, text []byte, syntax guess.Syntax) error {
	if p.onlyEmpty {
		return source.ErrGuessWrong
	}
	return p.reading.Append(c, text, syntax)
}

func (d *Decoder) appendString(p *plan, c *rows.Column, raw []byte, escaped bool) error {
	content, ok := unescape(raw, escaped, &d.scratch)
	switch {
	case !ok && p.reading.IsGuess() && (p.kind != schema.String || p.onlyEmpty):
		return source.ErrGuessWrong
	case !ok:
		return scalar.Refusal(raw, c.Type, scalar.ErrSurrogate)
	case d.rules.IsNull(content):
		c.AppendNull()
		return nil
	case p.sieve != nil && p.kind.Nested():
		var err error
		if content, err = d.copier.siftQuoted(p.sieve, content, c.Type); err != nil {
			return err
		}
	}
	return p.append(c, content, guess.String)
}

func (d *Decoder) nested(p *plan, c *rows.Column, text []byte, at, depth int) (end int) {
	switch {
	case depth > schema.MaxDepth:
		return jsonscan.TooDeep
	case p.kind == schema.Struct && text[at] == '{':
		end = d.object(p, c.Children, c.Len, text, at, depth)
	case p.kind == schema.List && text[at] == '[':
		var more bool
		for end, more = jsonscan.Open(text, at, ']'); more; {
			if d.room -= p.itemSize; d.room >= 0 && p.sieve.hides(jsonscan.Peek(text, end)) {
				end = jsonscan.Value(text, end, depth+1)
				c.Children[0].AppendNull()
			} else if d.room >= 0 {
				end = d.value(p.parts[0], c.Children[0], text, end, depth+1)
			} else if end = jsonscan.Value(text, end, depth+1); d.err == nil {
				d.err = d.rules.Scalar.Row.Refuse("the row", 0)
			}
			end, more = jsonscan.Next(text, end, ']')
		}
	default:
		if end = jsonscan.Value(text, at, depth); end >= 0 {
			if err := d.appendWhole(p, c, text[at:end]); err != nil {
				d.fail(p, err)
				c.AppendNull()
			}
		}
		return end
	}
	c.CloseNested()
	return end
}

// appendWhole takes an object or array for a column that has no plan for its parts: a map, a string, or a mismatch.
func (d *Decoder) appendWhole(p *plan, c *rows.Column, value []byte) error {
	isEmptyObject := value[0] == '{' && jsonscan.Space(value, 1) == len(value)-1
	value, err := d.sifted(p, c.Type, value)
	if err != nil {
		return err
	} else if value == nil {
		c.AppendNull()
		return nil
	}
	switch {
	case p.onlyEmpty && !isEmptyObject, p.kind != schema.String && p.reading.IsGuess():
		return source.ErrGuessWrong
	case p.kind == schema.String:
		c.AppendBytes(value)
		return nil
	case p.kind == schema.Map:
		return d.rules.Scalar.ParseJSON(c, value)
	default:
		return scalar.Refusal(value, c.Type, nil)
	}
}
