package topic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source/topic/internal/connect"
)

// deletion is what a decoder returns, in place of adding a row, for a message that deletes one.
type deletion struct {
	// before is the deleted row as a JSON object, or nil. Any of its values may be missing or a placeholder.
	before     []byte
	beforeType *connect.Type
}

func (*deletion) Error() string { return "the message deletes a row" }

// appendKey adds a row that has only the record keys, which it takes from the deleted row or else from the message key.
func (c *chunk) appendKey(ctx context.Context, key []byte, deleted *deletion) error {
	var err error
	switch {
	case len(c.keys) == 0:
	// Only a table with no primary key gives events with no message key, and its deletes have the whole row.
	case c.hasKeys(deleted, key == nil):
		err = c.fillKeysFrom(deleted.before, deleted.beforeType)
	default:
		err = c.fillKeys(ctx, key)
	}
	if bad, isBad := errors.AsType[badMessage](err); isBad {
		c.values.Reject(bad.column, "the message deletes a row, but "+bad.reason, bad.hint)
		c.values.Bad[len(c.values.Bad)-1].Wider = bad.wider
		return nil
	}
	EndRow(&c.values)
	return err
}

// hasKeys reports whether a deleted row has a value for each record key, and none that may be a placeholder.
func (c *chunk) hasKeys(deleted *deletion, trustBlanks bool) bool {
	// fillKeysFrom reports an ambiguous name.
	parts, _ := c.keyParts(nil, deleted.before, deleted.beforeType, c.choice)
	for _, part := range parts {
		value := part.value
		plain, err := part.Plain(nil, value)
		mayBeNull := trustBlanks && c.source.options.NullKeys == "match"
		if value[0] == 'n' && !mayBeNull || connect.IsUnavailable(value) || !trustBlanks && err == nil && connect.IsBlank(plain) {
			return false
		}
	}
	return len(parts) >= len(c.keys)
}

func (c *chunk) fillKeys(ctx context.Context, key []byte) error {
	if key == nil {
		return badMessage{reason: "has no key"}
	}
	record, t, err := c.keyAsJSON(ctx, key)
	switch {
	case err != nil:
		return err
	case record != nil && record[0] == '{' && !t.IsScalar():
		return c.fillKeysFrom(record, t)
	case len(c.keys) > 1:
		return badMessage{reason: "its key " + scalar.Quote(key) + " is no record with the key columns"}
	case record != nil:
		return c.parseKey(c.keys[0], record, t)
	case slices.Contains(c.hashed, c.keys[0]) && bytes.ContainsFunc(key, unicode.IsControl):
		// It may be a number in binary, whose hash would match no row.
		return c.badKey(c.keys[0], "it is not text")
	}
	if reason := appendBytes(c.values.Columns[c.keys[0]], key); reason != "" {
		return c.unreadKey(c.keys[0], key, reason)
	}
	return c.checkUnaltered(c.keys[0], key)
}

// keyAsJSON returns nil for a key whose bytes are the value itself, and neither JSON nor Avro.
func (c *chunk) keyAsJSON(ctx context.Context, key []byte) ([]byte, *connect.Type, error) {
	framed := c.source.registry != nil && isFramed(key)
	if !framed && (!isObjectOrString(key) || len(c.keys) == 1 && c.columns[c.keys[0]].Type.Kind == schema.Binary && key[0] == '"') {
		return nil, nil, nil
	}
	payload, t, err := c.unwrapper.unwrap(ctx, key, framed && c.source.options.format() == "avro")
	if bad, isBad := errors.AsType[badMessage](err); isBad {
		return nil, nil, badMessage{reason: "its key cannot be read: " + bad.reason, hint: bad.hint}
	}
	return payload, t, err
}

func isObjectOrString(text []byte) bool {
	start := jsonscan.Space(text, 0)
	if first := jsonscan.Peek(text, start); first != '{' && first != '"' || !utf8.Valid(text) {
		return false
	}
	end := jsonscan.Value(text, start, 0)
	return end >= 0 && jsonscan.Space(text, end) == len(text)
}

// keyPart is a record's value for the record key at a position.
type keyPart struct {
	*connect.Type
	position int
	value    []byte
}

// keyParts appends those of a record, and of the objects in it that are flattened.
func (c *chunk) keyParts(parts []keyPart, record []byte, t *connect.Type, choice *schema.Choice) (_ []keyPart, ambiguous error) {
	for key, value := range connect.Members(record) {
		name := string(key)
		position, err := c.matcher.Find(choice.Name(name))
		if slices.Contains(c.keys, position) {
			parts = append(parts, keyPart{t.Field(name), position, value})
		} else if value[0] == '{' && choice.Flat(name) != nil {
			parts, err = c.keyParts(parts, value, t.Field(name), choice.Flat(name))
		}
		ambiguous = cmp.Or(ambiguous, err)
	}
	return parts, ambiguous
}

// fillKeysFrom ignores the record's other fields.
func (c *chunk) fillKeysFrom(record []byte, t *connect.Type) error {
	parts, err := c.keyParts(nil, record, t, c.choice)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if c.values.Columns[part.position].Len > c.values.Len {
			return c.badKey(part.position, "it is given twice")
		}
		if err := c.parseKey(part.position, part.value, part.Type); err != nil {
			return err
		}
	}
	for _, position := range c.keys {
		if c.values.Columns[position].Len == c.values.Len {
			return badMessage{reason: fmt.Sprintf("its key %s lacks column %q", scalar.Quote(record), c.columns[position].Name)}
		}
	}
	return nil
}

func (c *chunk) parseKey(position int, value []byte, t *connect.Type) error {
	column := c.values.Columns[position]
	if c.source.options.Envelope != "" {
		if connect.IsUnavailable(value) {
			return c.badKey(position, "it is Debezium's placeholder for a value that the database did not send")
		}
		if t == nil {
			t = connect.Untyped(column.Type)
		}
	}
	// Its text must be that which the values have, and plain JSON values are taken as they are written.
	if slices.Contains(c.hashed, position) {
		if t = t.AsText(); c.source.options.Envelope == "" && c.source.options.format() != "avro" {
			t = nil
		}
	}
	plain, err := t.Plain(nil, value)
	if err == nil {
		err = c.scalars.ParseJSON(column, plain)
	}
	if plain = bytes.Trim(plain, `"`); err != nil {
		return c.unreadKey(position, plain, err.Error())
	}
	return c.checkUnaltered(position, plain)
}

// checkUnaltered refuses a key such as 007 that a guessed type has just read as another, whose row it would delete.
func (c *chunk) checkUnaltered(position int, text []byte) error {
	field, values := c.columns[position], c.values.Columns[position]
	kind := field.Type.Kind
	if !field.Origin.Guessed || kind != schema.Boolean && kind != schema.Long && kind != schema.Decimal ||
		values.IsNull(values.Len-1) || convert.IsPlainValue(text, field.Type) {
		return nil
	}
	return badMessage{column: field.Name, reason: fmt.Sprintf("its key %s would be altered to fit the column's guessed type, %s", scalar.Quote(text), field.Type), wider: "string"}
}

// unreadKey blames a guessed type for a number that it cannot hold.
func (c *chunk) unreadKey(position int, text []byte, reason string) error {
	field := c.columns[position]
	if !field.Origin.Guessed {
		return c.badKey(position, reason)
	}
	bad := badMessage{column: field.Name, reason: "its key does not fit: " + reason}
	if (field.Type.Kind == schema.Long || field.Type.Kind == schema.Decimal) && convert.IsPlainValue(text, field.Type) {
		bad.wider = "string"
	}
	return bad
}

func (c *chunk) badKey(position int, reason string) error {
	return badMessage{reason: fmt.Sprintf("its key does not fit column %q: %s", c.columns[position].Name, reason)}
}

// badMessage is the error for a message that is a bad row.
type badMessage struct{ column, reason, hint, wider string }

func (b badMessage) Error() string { return b.reason }

// asBadMessage takes an error that only a message's content can have caused.
func asBadMessage(column string, err error) badMessage {
	if refusal, ok := errors.AsType[*scalar.Error](err); ok {
		return badMessage{column: column + refusal.Path, reason: refusal.Reason, hint: refusal.Hint}
	}
	return badMessage{column: column, reason: err.Error()}
}

// rejectBad adds the row for a badMessage, and returns any other error.
func rejectBad(batch *rows.Batch, err error) error {
	if bad, isBad := errors.AsType[badMessage](err); isBad {
		batch.Reject(bad.column, bad.reason, bad.hint)
		return nil
	}
	return err
}

// ignoreBad is for discovery, which leaves bad rows for Read to report.
func ignoreBad(err error) error {
	if _, isBad := errors.AsType[badMessage](err); isBad {
		return nil
	}
	return err
}
