package scalar

import (
	"bytes"
	"errors"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

var errNotArray = errors.New("a list is written in JSON, or as PostgreSQL writes an array")

// parseArray appends an array such as {1,NULL,"a b"} to a list. No JSON for a list starts with a brace.
func (o Options) parseArray(c *rows.Column, text []byte) error {
	list := arrayAsJSON(text, c.Type)
	if list == nil || jsonscan.Value(list, 0, 0) != len(list) {
		return Refusal(text, c.Type, errNotArray)
	}
	return o.ParseJSON(c, list)
}

// arrayAsJSON rewrites each element, and leaves it to JSON's grammar to check their order. It returns nil for
// what PostgreSQL would not have written, such as Python's {'a', 'b'}, and for more dimensions than the type has.
func arrayAsJSON(text []byte, t schema.Type) (list []byte) {
	dimensions := 0
	for ; t.Kind == schema.List; t = t.Fields[0].Type {
		dimensions++
	}
	var element []byte
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '{':
			if list, dimensions = append(list, '['), dimensions-1; dimensions < 0 {
				return nil
			}
		case '}':
			list, dimensions = append(list, ']'), dimensions+1
		case ',':
			list = append(list, ',')
		case '"':
			for element, at = element[:0], at+1; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					if at++; at == len(text) || text[at] != '"' && text[at] != '\\' {
						return nil
					}
				}
				element = append(element, text[at])
			}
			list = jsonscan.AppendString(list, element)
		default:
			size := bytes.IndexAny(text[at:], ",{}\"\\ \t\r\n\v\f")
			if size <= 0 {
				return nil
			}
			list, at = appendBare(list, text[at:at+size]), at+size-1
		}
	}
	return list
}

// appendBare leaves a number one, since an element whose type must alter nothing takes no string for it.
func appendBare(list, element []byte) []byte {
	switch {
	case bytes.EqualFold(element, []byte("NULL")):
		return append(list, "null"...)
	case jsonscan.Literal(element, 0) == len(element):
		return append(list, element...)
	default:
		return jsonscan.AppendString(list, element)
	}
}
