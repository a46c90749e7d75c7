package pgcopy

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

const batchRows, batchBytes = 8192, 4 << 20

var (
	errMalformed  = errors.New("the server's data is malformed")
	errDimensions = errors.New("it is an array of several dimensions, or one that does not start at 1")
	errInfinite   = errors.New("it is infinite or out of range")
)

// Decoder reads the binary output of a COPY whose columns are in the form that Type.Readable gives.
// A value that its schema type cannot hold makes a bad row.
type Decoder struct {
	Infinity Infinity
	// OnInfinity, if set, is told the column of each value that has an infinite date or timestamp and is no bad row for that.
	OnInfinity func(column int)

	infinities int
	columns    schema.Schema
	emit       func(*rows.Batch) error
	batch      *rows.Batch
	size       int

	pending        []byte
	values         [][]byte
	started, ended bool
}

// NewDecoder returns a Decoder that hands batches to emit.
func NewDecoder(columns schema.Schema, emit func(*rows.Batch) error) *Decoder {
	return &Decoder{columns: columns, emit: emit, batch: rows.NewBatch(columns), values: make([][]byte, len(columns))}
}

// Write takes the next bytes, which may end anywhere.
func (d *Decoder) Write(chunk []byte) (int, error) {
	data := chunk
	if len(d.pending) > 0 {
		d.pending = append(d.pending, chunk...)
		data = d.pending
	}
	for {
		rest, whole, err := d.next(data)
		if err != nil {
			return 0, err
		}
		if !whole {
			d.pending = append(d.pending[:0], data...)
			return len(chunk), nil
		}
		data = rest
	}
}

// Close hands over the last rows, and reports output that was cut short.
func (d *Decoder) Close() error {
	if !d.ended || len(d.pending) > 0 {
		return errMalformed
	}
	return d.Flush()
}

// next takes the header, a row or the trailer, if data starts with a whole one.
func (d *Decoder) next(data []byte) (rest []byte, whole bool, err error) {
	switch {
	case len(data) < 2, d.ended, !d.started && len(data) < len(Header):
		return nil, false, nil
	case !d.started && string(data[:len(Header)]) == Header:
		d.started = true
		return data[len(Header):], true, nil
	case d.started && string(data[:2]) == Trailer:
		d.ended = true
		return data[2:], true, nil
	case !d.started || int(binary.BigEndian.Uint16(data)) != len(d.columns):
		return nil, false, errMalformed
	}
	rest = data[2:]
	for i := range d.values {
		if d.values[i], rest, whole = cutValue(rest); !whole {
			return nil, false, nil
		}
	}
	return rest, true, d.Row(d.values)
}

// Row takes a row of a query's result in binary, in place of a COPY. Flush must follow the last.
func (d *Decoder) Row(values [][]byte) error {
	if len(values) != len(d.columns) {
		return errMalformed
	}
	for i, value := range values {
		if err := d.readValue(d.batch.Columns[i], value); err != nil {
			d.reject(i, err)
		}
		if d.infinities > 0 && d.OnInfinity != nil {
			d.infinities = 0
			d.OnInfinity(i)
		}
		d.size += len(value) + 4
	}
	if d.batch.Len++; d.size >= batchBytes || d.batch.Len >= batchRows {
		return d.Flush()
	}
	return nil
}

// reject sets only the bad value to NULL, so that the row's other values can identify it in a message.
func (d *Decoder) reject(column int, cause error) {
	batch, field := d.batch, d.columns[column]
	batch.Columns[column].Truncate(batch.Len)
	batch.Columns[column].AppendNull()
	if len(batch.Bad) == 0 || batch.Bad[len(batch.Bad)-1].Row != batch.Len {
		batch.Bad = append(batch.Bad, rows.BadRow{Row: batch.Len, Column: field.Name, Reason: "the value is no " + field.Type.String() + ": " + cause.Error()})
	}
}

// Flush hands over the rows so far.
func (d *Decoder) Flush() error {
	if d.batch.Len == 0 {
		return nil
	}
	defer d.batch.Reset()
	d.size = 0
	return d.emit(d.batch)
}

// cutValue gives a nil value for NULL.
func cutValue(data []byte) (value, rest []byte, whole bool) {
	if len(data) < 4 {
		return nil, nil, false
	}
	switch length := binary.BigEndian.Uint32(data); {
	case length == nullLength:
		return nil, data[4:], true
	case int64(length) > int64(len(data)-4):
		return nil, nil, false
	default:
		return data[4 : 4+length], data[4+length:], true
	}
}

func (d *Decoder) readValue(c *rows.Column, value []byte) error {
	switch kind := c.Type.Kind; {
	case value == nil:
		c.AppendNull()
	case kind == schema.List:
		return d.readArray(c, value)
	case kind == schema.Decimal:
		return readDecimal(c, value)
	case kind == schema.String, kind == schema.Binary:
		c.AppendBytes(value)
	case kind == schema.Int && len(value) == 2:
		rows.Append(c, int32(int16(binary.BigEndian.Uint16(value))))
	case len(value) != rows.Width(c.Type):
		return errMalformed
	case kind == schema.Int, kind == schema.Float:
		rows.Append(c, int32(binary.BigEndian.Uint32(value)))
	case kind == schema.Long, kind == schema.Double:
		rows.Append(c, int64(binary.BigEndian.Uint64(value)))
	case kind == schema.Date:
		days := int32(binary.BigEndian.Uint32(value))
		if days == math.MinInt32 || days == math.MaxInt32 {
			return d.readInfinity(c, days > 0)
		}
		rows.Append(c, days+epochDays)
	case kind == schema.Time, kind == schema.Timestamp, kind == schema.Timestamptz:
		return d.readTime(c, int64(binary.BigEndian.Uint64(value)))
	default:
		c.AppendBytes(value)
	}
	return nil
}

func (d *Decoder) readTime(c *rows.Column, micros int64) error {
	switch {
	case c.Type.Kind == schema.Time && micros >= microsPerDay:
		return errRange
	case c.Type.Kind == schema.Time:
		rows.Append(c, micros)
	case micros == math.MinInt64 || micros == math.MaxInt64:
		return d.readInfinity(c, micros > 0)
	case micros > math.MaxInt64-epochMicros, micros == math.MaxInt64-epochMicros && d.Infinity == Extremes:
		return errInfinite
	default:
		rows.Append(c, micros+epochMicros)
	}
	return nil
}

func (d *Decoder) readArray(c *rows.Column, value []byte) error {
	const emptyLength, headerLength = 12, 20
	switch {
	case len(value) == emptyLength:
		c.CloseNested()
		return nil
	case len(value) < headerLength:
		return errMalformed
	case binary.BigEndian.Uint32(value) != 1 || binary.BigEndian.Uint32(value[16:]) != 1:
		return errDimensions
	}
	for rest := value[headerLength:]; len(rest) > 0; {
		element, after, whole := cutValue(rest)
		if !whole {
			return errMalformed
		}
		if err := d.readValue(c.Children[0], element); err != nil {
			return err
		}
		rest = after
	}
	c.CloseNested()
	return nil
}
