package avro

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/lakeload/lakeload/internal/data/rows"
)

// maxRowSize bounds what the items of one datum's arrays and maps may take in memory, since on the wire they can take nothing.
const maxRowSize = 256 << 20

var (
	errShort     = errors.New("the data ends inside a value")
	errNumber    = errors.New("a number is longer than its type allows")
	errLength    = errors.New("a length is negative")
	errChoice    = errors.New("a union or an enum has no such choice")
	errItemLimit = errors.New("the items of a record take more than the memory allows")
	errRowSize   = fmt.Errorf("a record is larger than the limit of %d MiB", maxRowSize>>20)
)

// cursor reads one datum. The first error sticks, and every read after it gives zero.
type cursor struct {
	data []byte
	at   int
	err  error
	// itemSize is about what the items so far take in memory, besides their bytes in data.
	itemSize, itemLimit int
	// bad is the first value that does not fit its column. Reading goes on, to find the datum's end.
	bad *rows.BadRow

	// value holds a value on its way to a cast.
	value   rows.Column
	offsets [2]int32
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.at = len(c.data)
}

// reject puts a NULL in the place of a value that does not fit.
func (c *cursor) reject(column *rows.Column, path, hint, format string, args ...any) {
	if column.AppendNull(); c.bad == nil {
		c.bad = &rows.BadRow{Column: path, Reason: fmt.Sprintf(format, args...), Hint: hint}
	}
}

func (c *cursor) long() int64 {
	value, n := binary.Varint(c.data[c.at:])
	switch {
	case n == 0:
		c.fail(errShort)
	case n < 0:
		c.fail(errNumber)
	default:
		c.at += n
	}
	return value
}

func (c *cursor) int() int32 {
	value := c.long()
	if value != int64(int32(value)) {
		c.fail(errNumber)
	}
	return int32(value)
}

// take returns nil after a failure.
func (c *cursor) take(n int64) []byte {
	switch {
	case n < 0:
		c.fail(errLength)
	case n > int64(len(c.data)-c.at):
		c.fail(errShort)
	default:
		c.at += int(n)
		return c.data[c.at-int(n) : c.at]
	}
	return nil
}

func (c *cursor) bytes() []byte { return c.take(c.long()) }

// index reads the position of a union's branch or an enum's symbol.
func (c *cursor) index(of int) (index int, ok bool) {
	value := c.long()
	if value < 0 || value >= int64(of) {
		c.fail(errChoice)
	}
	return int(value), c.err == nil
}

// items returns how many items the next block of an array or a map has, each of about size bytes in memory. 0 is the end.
func (c *cursor) items(size int) int {
	count := c.long()
	if count < 0 {
		count = -count
		c.long() // the block's length in bytes
	}
	if count < 0 || count > int64((maxRowSize-c.itemSize)/size) {
		c.fail(errRowSize)
	} else if count > int64((c.itemLimit-c.itemSize)/size) {
		c.fail(errItemLimit)
	}
	if c.err != nil {
		return 0
	}
	c.itemSize += int(count) * size
	return int(count)
}
