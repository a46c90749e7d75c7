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
	// meta has the position of each of metaColumns, if they are wanted.
	meta []int
	// keys are the positions of the record keys that a tombstone must take from its message key.
	keys    []int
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
	b := &batcher{source: s, columns: to.Columns, given: slices.Concat(to.Positions[:parts]...)}
	b.newDecoder = func() Decoder { return layout.NewDecoder(to) }
	b.scalars = scalar.Options{TruncateNanos: request.TruncateNanos, Zone: zone, Naming: request.Naming.Nested()}
	if s.options.MetaColumns {
		b.meta = to.Positions[parts]
		if err := b.checkMeta(); err != nil {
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
}

func (b *batcher) newChunk() *chunk {
	c := &chunk{batcher: b, decode: b.newDecoder(), unwrapper: b.source.newUnwrapper(), gauge: rows.NewGauge(b.columns, chunkBytes)}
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

// metaPrefix is there because query engines keep names such as _partition for themselves.
const metaPrefix = "_meta_"

func metaColumns() schema.Schema {
	return schema.Schema{
		{Name: metaPrefix + "key", Type: schema.Of(schema.Binary)},
		{Name: metaPrefix + "partition", Type: schema.Of(schema.Int)},
		{Name: metaPrefix + "offset", Type: schema.Of(schema.Long)},
		{Name: metaPrefix + "time", Type: schema.Of(schema.Timestamptz)},
	}
}

func (b *batcher) checkMeta() error {
	meta := metaColumns()
	kinds := [][]schema.Kind{{schema.Binary, schema.String}, {schema.Int, schema.Long}, {schema.Long}, {schema.Timestamptz}}
	for i, position := range b.meta {
		switch column := b.columns[position]; {
		case slices.Contains(b.given, position):
			return fault.New(fault.SchemaMismatch, "both the messages and --meta-columns would fill column %q", column.Name).
				WithHint("leave --meta-columns out")
		case !slices.Contains(kinds[i], column.Type.Kind):
			return fault.New(fault.SchemaMismatch, "column %q is %s, but --meta-columns needs it to be %s", column.Name, column.Type, meta[i].Type)
		}
	}
	return nil
}

func (c *chunk) fillMeta() {
	if c.meta == nil {
		return
	}
	columns := c.batch.Columns
	key, partition, offset, time := columns[c.meta[0]], columns[c.meta[1]], columns[c.meta[2]], columns[c.meta[3]]
	for row := range c.messages {
		message := &c.messages[row]
		if message.Key == nil {
			key.AppendNull()
		} else if reason := appendBytes(key, message.Key); reason != "" {
			key.AppendNull()
			c.batch.Bad = append(c.batch.Bad, rows.BadRow{Row: row, Column: c.columns[c.meta[0]].Name, Reason: reason})
		}
		if partition.Type.Kind == schema.Int {
			rows.Append(partition, c.partition)
		} else {
			rows.Append(partition, int64(c.partition))
		}
		rows.Append(offset, message.Offset)
		if rows.Append(time, message.Time); message.Time < 0 {
			time.SetNull(row)
		}
	}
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
