package scalar

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// The causes for refusing a JSON value.
var (
	ErrSurrogate = errors.New("it holds half of a surrogate pair, which is no character")
	errNotJSON   = errors.New("nested values are written in JSON")
)

// ParseJSON appends the value of one JSON text to a column of any type. Otherwise it appends nothing and returns
// an *Error, or a fault if the value is past Row.
// A JSON string stands for its content, and a string column takes any other value as it is written.
func (o Options) ParseJSON(c *rows.Column, text []byte) error {
	if !utf8.Valid(text) {
		return Refusal(text, c.Type, errEncoding)
	}
	start := jsonscan.Space(text, 0)
	end := jsonscan.Value(text, start, 0)
	if end < 0 || jsonscan.Space(text, end) < len(text) {
		return Refusal(text, c.Type, errNotJSON)
	}
	before := c.Len
	o.items = new(int64)
	err := o.appendJSON(c, text[start:end])
	if err != nil {
		c.Truncate(before)
	}
	return err
}

// appendJSON takes exactly one well-formed value.
func (o Options) appendJSON(c *rows.Column, value []byte) error {
	switch kind := c.Type.Kind; {
	case value[0] == 'n':
		c.AppendNull()
		return nil
	case value[0] == '"':
		return o.appendEscaped(c, value[1:len(value)-1])
	case !kind.Nested():
		return o.Parse(c, value)
	case kind == schema.List && value[0] == '[':
		return o.appendList(c, value)
	case kind == schema.Map && value[0] == '{':
		return o.appendMap(c, value)
	case kind == schema.Struct && value[0] == '{':
		return o.appendStruct(c, value)
	default:
		return Refusal(value, c.Type, nil)
	}
}

// appendMember keeps a Verbatim field or element from reading one of JSON's types as another, as with "007" for a long.
func (o Options) appendMember(c *rows.Column, value []byte) error {
	before := c.Len
	if err := o.appendJSON(c, value); err != nil || !c.Type.Verbatim || c.IsNull(before) {
		return err
	}
	same := true
	switch c.Type.Kind {
	case schema.Boolean:
		same = value[0] == 't' || value[0] == 'f'
	case schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal:
		_, special := NonFinite(bytes.Trim(value, `"`))
		same = value[0] != '"' || special
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		same = value[0] == '"'
	default:
	}
	if same {
		return nil
	}
	c.Truncate(before)
	return &Error{Reason: fmt.Sprintf("%.80s would be altered to fit %s", value, c.Type), Wider: "string"}
}

func (o Options) appendEscaped(c *rows.Column, raw []byte) error {
	text, ok := jsonscan.Unescape(nil, raw)
	if !ok {
		return Refusal(raw, c.Type, ErrSurrogate)
	}
	return o.Parse(c, text)
}

// eachMember visits the members of a well-formed object, or with no keys those of an array.
func eachMember(value []byte, visit func(rawKey, member []byte) error) error {
	closer := value[len(value)-1]
	for at, more := jsonscan.Open(value, 0, closer); more; {
		var key []byte
		if closer == '}' {
			key, at = jsonscan.Key(value, at)
		}
		end := jsonscan.Value(value, at, 0)
		if err := visit(key, value[at:end]); err != nil {
			return err
		}
		at, more = jsonscan.Next(value, end, closer)
	}
	return nil
}

func within(field schema.Field, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		refusal.Path = "." + field.Name + refusal.Path
	}
	return err
}

// eachItem is eachMember for a list or a map, whose items may take far more than their text.
func (o Options) eachItem(c *rows.Column, value []byte, visit func(rawKey, member []byte) error) error {
	size := 0
	return eachMember(value, func(key, member []byte) error {
		if size == 0 {
			size = rows.ItemSize(c.Type)
		}
		if *o.items += int64(size); *o.items > o.Row.Bytes() {
			return o.Row.Refuse("the row", 0)
		}
		return visit(key, member)
	})
}

func (o Options) appendList(c *rows.Column, value []byte) error {
	err := o.eachItem(c, value, func(_, element []byte) error { return o.appendMember(c.Children[0], element) })
	if err == nil {
		c.CloseNested()
	}
	return within(c.Type.Fields[0], err)
}

func (o Options) appendMap(c *rows.Column, value []byte) error {
	keys, seen := c.Children[0], map[string]bool{}
	err := o.eachItem(c, value, func(key, member []byte) error {
		if err := o.appendEscaped(keys, key); err != nil {
			return within(c.Type.Fields[0], err)
		}
		canonical := string(AppendText(nil, keys, keys.Len-1))
		if seen[canonical] {
			return RepeatedKey(key)
		}
		seen[canonical] = true
		return within(c.Type.Fields[1], o.appendJSON(c.Children[1], member))
	})
	if err == nil {
		c.CloseNested()
	}
	return err
}

// RepeatedKey refuses an object that has two values for one key, since either would be lost.
func RepeatedKey(key []byte) *Error {
	return &Error{Reason: fmt.Sprintf("the key %s appears twice in one object", Quote(key))}
}

func (o Options) appendStruct(c *rows.Column, value []byte) error {
	err := eachMember(value, func(key, member []byte) error {
		position := o.fieldOf(c.Type.Fields, key)
		if position < 0 {
			return &Error{Reason: fmt.Sprintf("the key %s matches no field of %.80s", Quote(key), c.Type)}
		}
		if c.Children[position].Len > c.Len {
			return RepeatedKey(key)
		}
		return within(c.Type.Fields[position], o.appendMember(c.Children[position], member))
	})
	if err != nil {
		return err
	}
	for _, child := range c.Children {
		if child.Len == c.Len {
			child.AppendNull()
		}
	}
	c.CloseNested()
	return nil
}

// fieldOf returns -1 unless the key means exactly one field.
func (o Options) fieldOf(fields schema.Schema, rawKey []byte) int {
	name, ok := jsonscan.Unescape(nil, rawKey)
	if !ok {
		return -1
	}
	renamed := func(field schema.Field) bool { return field.RenamedFrom != nil }
	if position := fields.Index(string(name)); position >= 0 && !slices.ContainsFunc(fields, renamed) {
		return position
	}
	position, err := o.Naming.Nested().Matcher(fields).Find(string(name))
	if err != nil {
		return -1
	}
	return position
}
