package pgcopy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Header and Trailer go before and after the rows of a binary COPY.
const (
	Header  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	Trailer = "\xff\xff"
)

// PostgreSQL counts from the year 2000, and starts in 4714 BC.
const (
	epochDays    = 10957
	microsPerDay = 86_400_000_000
	epochMicros  = epochDays * microsPerDay
	firstDay     = -2440588
	lastDay      = 2145042905
	nullLength   = math.MaxUint32
)

// appender appends a value that is not NULL, with its length before it.
type appender func(dst []byte, c *rows.Column, i int) ([]byte, error)

// Encoder writes rows in COPY's binary format. It refuses every value that the server would silently round or truncate. Other bad
// values are left for the server to refuse. It is safe for concurrent use.
type Encoder struct {
	appenders []appender
	types     []Type
}

// Add adds a column, or reports false if values of type from cannot be stored in type to.
func (e *Encoder) Add(from schema.Type, to Type) bool {
	write := appenderFor(from, to)
	if write != nil {
		e.appenders, e.types = append(e.appenders, write), append(e.types, to)
	}
	return write != nil
}

// ValueError is a value that does not fit the column at a position.
type ValueError struct {
	Column int
	Reason string
}

func (e *ValueError) Error() string { return e.Reason }

// AppendRow appends one row of columns that have the types given to Add. Its error is a *ValueError.
func (e *Encoder) AppendRow(dst []byte, columns []*rows.Column, row int) ([]byte, error) {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(e.appenders)))
	for i, write := range e.appenders {
		var err error
		if column := columns[i]; column.IsNull(row) {
			dst = binary.BigEndian.AppendUint32(dst, nullLength)
		} else if dst, err = write(dst, column, row); err != nil {
			return nil, &ValueError{Column: i, Reason: Misfit(scalar.AppendText(nil, column, row), e.types[i], err.Error())}
		}
	}
	return dst, nil
}

var (
	errRange    = errors.New("it is out of range")
	errRounding = errors.New("it would be rounded")
)

func append32(dst []byte, value uint32) []byte {
	return binary.BigEndian.AppendUint64(dst, 4<<32|uint64(value))
}

func append64(dst []byte, value uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 0, 0, 0, 8), value)
}

func appendBytes(dst []byte, c *rows.Column, i int) ([]byte, error) {
	value := c.Bytes(i)
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...), nil
}

// setLength fills in the length of the value that was appended after four bytes at start.
func setLength(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

func appenderFor(from schema.Type, to Type) appender {
	kind := from.Kind
	switch {
	case to.Element != nil:
		return arrayAppender(from, *to.Element)
	case to.Base == pgtype.JSONBOID, to.Base == pgtype.JSONOID:
		return jsonAppender(kind, to.Base == pgtype.JSONBOID)
	case to.Base == pgtype.NumericOID:
		return numericAppender(from, to)
	case kind == schema.String && to.Base == pgtype.QCharOID:
		return appendOneByte
	case kind == schema.String && to.textual():
		return textAppender(to)
	case kind == schema.Int || kind == schema.Long:
		return integerAppender(kind, to.Base)
	case kind == schema.Float && to.Base == pgtype.Float8OID:
		return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
			return append64(dst, math.Float64bits(float64(rows.Values[float32](c)[i]))), nil
		}
	case kind.Nested() || builtins[kind].oid != to.Base:
		return nil
	case kind == schema.Float:
		return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
			return append32(dst, math.Float32bits(rows.Values[float32](c)[i])), nil
		}
	case kind == schema.Double:
		return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
			return append64(dst, math.Float64bits(rows.Values[float64](c)[i])), nil
		}
	case kind == schema.Date:
		return dateAppender(to.Infinite)
	case kind == schema.Time, kind == schema.Timestamp, kind == schema.Timestamptz:
		return timeAppender(kind, to)
	default:
		return appendBytes
	}
}

func integerAppender(from schema.Kind, to uint32) appender {
	if to != pgtype.Int2OID && to != pgtype.Int4OID && to != pgtype.Int8OID {
		return nil
	}
	return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
		var value int64
		if from == schema.Long {
			value = rows.Values[int64](c)[i]
		} else {
			value = int64(rows.Values[int32](c)[i])
		}
		switch {
		case to == pgtype.Int8OID:
			return append64(dst, uint64(value)), nil
		case to == pgtype.Int4OID && value == int64(int32(value)):
			return append32(dst, uint32(value)), nil
		case value == int64(int16(value)):
			return append(dst, 0, 0, 0, 2, byte(value>>8), byte(value)), nil
		default:
			return nil, errRange
		}
	}
}

// dateAppender checks the range, since far enough back a date would wrap round or read as -infinity.
func dateAppender(infinite bool) appender {
	return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
		switch days := rows.Values[int32](c)[i]; {
		case infinite && (days == math.MinInt32 || days == math.MaxInt32):
			return append32(dst, uint32(days)), nil
		case days < firstDay || days > lastDay:
			return nil, errRange
		default:
			return append32(dst, uint32(days-epochDays)), nil
		}
	}
}

func timeAppender(kind schema.Kind, to Type) appender {
	shift, step := int64(epochMicros), int64(1)
	if kind == schema.Time {
		shift = 0
	}
	for digits := to.Modifier; digits >= 0 && digits < 6; digits++ {
		step *= 10
	}
	return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
		micros := rows.Values[int64](c)[i]
		switch {
		case to.Infinite && (micros == math.MinInt64 || micros == math.MaxInt64):
			return append64(dst, uint64(micros)), nil
		case micros < firstDay*microsPerDay:
			return nil, errRange
		case step > 1 && micros%step != 0:
			return nil, errRounding
		}
		return append64(dst, uint64(micros-shift)), nil
	}
}

// appendOneByte is for a "char", whose text is empty for 0, and like \201 above 127.
func appendOneByte(dst []byte, c *rows.Column, i int) ([]byte, error) {
	text := string(c.Bytes(i))
	if len(text) <= 1 {
		return append(dst, 0, 0, 0, 1, (text + "\x00")[0]), nil
	}
	value, err := strconv.ParseUint(text[1:], 8, 8)
	if err != nil || len(text) != 4 || text[0] != '\\' || value < utf8.RuneSelf {
		return nil, errTooLong
	}
	return append(dst, 0, 0, 0, 1, byte(value)), nil
}

// textAppender checks the length itself, because the server cuts off an excess that is all spaces.
func textAppender(to Type) appender {
	if to.Modifier == noModifier {
		return appendBytes
	}
	limit := int(to.Modifier) - 4
	return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
		if value := c.Bytes(i); len(value) > limit && utf8.RuneCount(value) > limit {
			return nil, fmt.Errorf("it has %d characters", utf8.RuneCount(value))
		}
		return appendBytes(dst, c, i)
	}
}

func jsonAppender(from schema.Kind, versioned bool) appender {
	if from != schema.String && !from.Nested() {
		return nil
	}
	return func(dst []byte, c *rows.Column, i int) ([]byte, error) {
		start := len(dst)
		if dst = append(dst, 0, 0, 0, 0); versioned {
			dst = append(dst, 1)
		}
		if from == schema.String {
			return setLength(append(dst, c.Bytes(i)...), start), nil
		}
		return setLength(scalar.AppendJSON(dst, c, i), start), nil
	}
}

func arrayAppender(from schema.Type, element Type) appender {
	if from.Kind != schema.List {
		return nil
	}
	write := appenderFor(from.Fields[0].Type, element)
	if write == nil {
		return nil
	}
	return func(dst []byte, c *rows.Column, i int) (_ []byte, err error) {
		start, first, end := len(dst), int(c.Offsets[i]), int(c.Offsets[i+1])
		// The length, one dimension, flags that the server works out itself, the type, the size and the lower bound.
		for _, word := range [...]uint32{0, 1, 0, element.OID, uint32(end - first), 1} {
			dst = binary.BigEndian.AppendUint32(dst, word)
		}
		for at := first; at < end; at++ {
			if c.Children[0].IsNull(at) {
				dst = binary.BigEndian.AppendUint32(dst, nullLength)
			} else if dst, err = write(dst, c.Children[0], at); err != nil {
				return nil, err
			}
		}
		return setLength(dst, start), nil
	}
}
