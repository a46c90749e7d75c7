package topic

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// batcher turns the messages of one load into batches.
type batcher struct {
	source     *Source
	newDecoder func() Decoder
	columns    schema.Schema
	// given are the positions of the columns that the messages have.
	given []int
	// meta has the position of each of the source's meta columns.
	meta []int
	// hashesKey says that the meta column of the key is hashed, and guardsKey that it could give a withheld value away.
	hashesKey, guardsKey bool
	choice               *schema.Choice
	// keys are the positions of the record keys that a tombstone must take from its message key.
	keys []int
	// hashed has those of them that are hashed.
	hashed  []int
	matcher *schema.Matcher
	scalars scalar.Options
	chunks  sync.Pool
}

// Bind implements source.Source.
func (s *Source) Bind(_ context.Context, request source.Request, to schema.Merged) error {
	zone, err := s.options.Text.Zone()
	if err != nil {
		return err
	}
	layout, parts := s.layout, len(s.layout.Inputs)
	b := &batcher{source: s, choice: request.Choice, columns: to.Columns, given: slices.Concat(to.Positions[:parts]...)}
	b.newDecoder = func() Decoder { return layout.NewDecoder(to) }
	b.scalars = scalar.Options{TruncateNanos: request.TruncateNanos, Zone: zone, Naming: request.Naming.Nested()}
	if s.options.MetaColumns {
		if err := b.bindMeta(to.Positions[parts]); err != nil {
			return err
		}
	}
	for _, key := range s.env.Keys {
		// A key that names no column is refused when the stream is created.
		position := b.columns.Index(key)
		if position < 0 {
			position, _ = schema.Naming{}.Matcher(b.columns).Find(key)
		}
		if position >= 0 && !slices.Contains(b.meta, position) {
			b.keys = append(b.keys, position)
			if column := b.columns[position]; b.choice.Hashes(column.Name) || b.choice.Hashes(column.Origin.InputName) {
				b.hashed = append(b.hashed, position)
			}
		}
	}
	b.matcher = request.Naming.Matcher(b.columns)
	b.chunks.New = func() any { return b.newChunk() }
	s.batcher = b
	return nil
}

// chunk is some messages of one partition, and then their rows. It is the Origin of its batch.
type chunk struct {
	*batcher
	partition int32
	messages  []Message
	sequence  []int64
	// rest are the messages that did not fit in the batch.
	rest  []Message
	gauge rows.Gauge

	decode    Decoder
	unwrapper *unwrapper
	// values has the columns that the format fills, and batch the meta columns too.
	values, batch rows.Batch
	marks         []rows.Mark
	// shown has the fields of keys that the table stores as they are.
	shown map[string]bool
}

func (b *batcher) newChunk() *chunk {
	c := &chunk{batcher: b, decode: b.newDecoder(), unwrapper: b.source.newUnwrapper(), gauge: rows.NewGauge(b.columns, chunkBytes)}
	// Without an envelope, a value's text is that of its Avro type, whatever Connect calls it.
	c.shown, c.unwrapper.ignoresNames = map[string]bool{}, len(b.hashed) > 0 && b.source.options.Envelope == ""
	c.values.Columns = make([]*rows.Column, len(b.columns))
	for _, position := range slices.Concat(b.given, b.keys) {
		c.values.Columns[position] = rows.NewColumn(b.columns[position].Type)
	}
	c.batch.Columns = slices.Clone(c.values.Columns)
	for _, position := range b.meta {
		c.batch.Columns[position] = rows.NewColumn(b.columns[position].Type)
	}
	return c
}

// fill decodes the messages into the batch. If the batch gets full, it leaves the remaining ones in rest.
func (c *chunk) fill(ctx context.Context) error {
	c.batch.Reset()
	c.values = rows.Batch{Columns: c.values.Columns}
	c.marks, c.rest = c.marks[:0], nil
	for i := range c.messages {
		mark, err := c.appendRow(ctx, &c.messages[i])
		if err != nil {
			return c.source.locate(err, c.partition, &c.messages[i])
		}
		c.marks = append(c.marks, mark)
		if c.gauge.Full(&c.values, len(c.messages[i].Value)) {
			c.messages, c.rest = c.messages[:i+1], c.messages[i+1:]
			break
		}
	}
	if slices.Max(c.marks) != rows.Put {
		c.batch.Marks = c.marks
	}
	if c.values.Len != len(c.messages) {
		return fault.New(fault.Internal, "%d messages gave %d rows", len(c.messages), c.values.Len)
	}
	c.batch.Len, c.batch.Bad, c.batch.Origin = c.values.Len, c.values.Bad, c
	if c.sequence != nil {
		c.batch.Sequence = c.sequence[len(c.sequence)-len(c.rest)-c.batch.Len:][:c.batch.Len]
	}
	c.fillMeta()
	return nil
}

func (c *chunk) appendRow(ctx context.Context, message *Message) (rows.Mark, error) {
	if c.guardsKey {
		if err := c.checkKeyShows(ctx, message.Key); err != nil {
			return rows.Put, err
		}
	}
	if message.isTombstone() {
		return rows.Tombstone, c.appendKey(ctx, message.Key, &deletion{})
	}
	if err := c.source.checkSize(message); err != nil {
		return rows.Put, err
	}
	mark, err := c.decode(ctx, &c.values, message)
	if deleted, isDeletion := err.(*deletion); isDeletion { //nolint:errorlint // never wrapped, and this is the hot path
		return mark, c.appendKey(ctx, message.Key, deleted)
	}
	return mark, err
}

// Place implements rows.Origin.
func (c *chunk) Place(row int) string { return c.source.place(c.partition, &c.messages[row]) }

// Text implements rows.Origin.
func (c *chunk) Text(row int) []byte {
	if c.messages[row].isTombstone() {
		return c.messages[row].Key
	}
	return c.messages[row].Value
}

// appendHashable is appendBytes, but takes any bytes for a string that is hashed before it is stored.
func appendHashable(column *rows.Column, value []byte, hashed bool) (reason string) {
	if hashed && column.Type.Kind == schema.String {
		column.AppendBytes(value)
		return ""
	}
	return appendBytes(column, value)
}

// appendBytes adds bytes as they are to a binary column, and to any other as text. Otherwise it says why not.
func appendBytes(column *rows.Column, value []byte) (reason string) {
	switch kind := column.Type.Kind; {
	case kind == schema.Binary, kind == schema.String && utf8.Valid(value):
		column.AppendBytes(value)
	case kind == schema.String:
		return scalar.Quote(value) + " is not valid UTF-8"
	case kind == schema.Fixed && len(value) != column.Type.Length:
		return scalar.Quote(value) + " does not have " + strconv.Itoa(column.Type.Length) + " bytes"
	case kind == schema.Fixed:
		column.AppendBytes(value)
	default:
		if err := scalar.Parse(column, value); err != nil {
			return err.Error()
		}
	}
	return ""
}
