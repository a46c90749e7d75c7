// Package blocks cuts text files into blocks of whole records, and has them parsed in parallel and handed over in order.
package blocks

import (
	"errors"
	"fmt"
	"sync"

	"github.com/segmentio/asm/utf8"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

const (
	largestBlock = 512 << 10
	// batchGrowth bounds a batch's fixed-width values, in blocks.
	batchGrowth = 4
	// filesAhead is how many small files are fetched while an earlier one is read, to hide a remote store's delay.
	filesAhead = 8
)

// Config is how one load reads its files.
type Config struct {
	Encoding      Encoding
	MaxRecordSize int64
	BlockSize     int
	// SampleSize is about how many bytes a sample has.
	SampleSize int
	Workers    int

	row       resource.Ceiling
	readAhead int64
	notes     *notes
}

type notes struct {
	show  func(string)
	given sync.Map
}

// NewConfig sizes blocks so that all that are in flight, with their batches, fit the memory for reading ahead.
func NewConfig(env source.Env, encoding Encoding, maxRecordSize int64) Config {
	const blocksPerWorker = 2 * (1 + batchGrowth)
	budget, row := env.Limits.ReadAhead(), env.Limits.Row()
	workers := max(1, min(env.Limits.Workers, int(budget/(headSize*blocksPerWorker))-2))
	return Config{
		Encoding: encoding, MaxRecordSize: min(maxRecordSize, row.Bytes()), SampleSize: 2 << 20, Workers: workers,
		BlockSize: int(max(headSize, min(largestBlock, budget/int64((workers+1)*blocksPerWorker+filesAhead)))),
		row:       row, readAhead: budget, notes: &notes{show: env.Note},
	}
}

// Note tells the user of a guess, once for each topic however many files it holds for.
func (c *Config) Note(topic, format string, args ...any) {
	if _, given := c.notes.given.LoadOrStore(topic, true); !given && c.notes.show != nil {
		c.notes.show(fmt.Sprintf(format, args...))
	}
}

// TooLong refuses a record that is past the limit.
func (c *Config) TooLong() *fault.Error {
	if c.MaxRecordSize == c.row.Bytes() {
		err := c.row.Refuse("the record", 0)
		return err.WithHint("look for a quote that never closes (in CSV, --quote none reads it as text), or %s", err.Hint)
	}
	size := fmt.Sprintf("%d bytes", c.MaxRecordSize)
	if c.MaxRecordSize%(1<<20) == 0 {
		size = fmt.Sprintf("%d MiB", c.MaxRecordSize>>20)
	}
	return fault.New(fault.Limit, "the record is longer than the limit of %s", size).
		WithHint("look for a quote that never closes (in CSV, --quote none reads it as text), or raise --max-record-size")
}

// Block is whole records of one file.
type Block struct {
	Name        string
	Data        []byte
	First, Last bool
	// Carry is the reader's, from before the block was cut.
	Carry any

	file   int
	sheet  bool
	buffer []byte
	valid  bool
	// line is the number of the line at the offset counted. Rows are asked about in order, so each is counted once.
	line    int64
	counted int
}

// Valid reports whether all of the block is valid UTF-8.
func (b *Block) Valid() bool {
	b.valid = b.valid || utf8.Valid(b.Data)
	return b.valid
}

// Place names the line that has the byte at an offset, which must not be inside a CRLF.
func (b *Block) Place(offset int) string {
	if offset < b.counted {
		b.line -= countLines(b.Data[offset:b.counted])
	} else {
		b.line += countLines(b.Data[b.counted:offset])
	}
	b.counted = offset
	return place(b.Name, b.sheet, b.line)
}

// Locate adds the place of a record to an error that it caused.
func (b *Block) Locate(err error, offset int) error {
	if errors.Is(err, source.ErrGuessWrong) {
		return fmt.Errorf("%s: %w", b.Place(offset), err)
	}
	return fault.From(err).At(b.Place(offset))
}

func place(name string, sheet bool, line int64) string {
	if sheet {
		return fmt.Sprintf("%s, row %d", name, line)
	}
	return fmt.Sprintf("%s, line %d", name, line)
}

// bufferPool keeps buffers of one size. Of larger ones it keeps the last, for as long as long records keep coming.
type bufferPool struct {
	size  int
	free  chan []byte
	large chan []byte
}

func (p *bufferPool) get(size int) []byte {
	if size <= p.size {
		select {
		case buffer := <-p.free:
			return buffer
		default:
		}
	} else if buffer := p.takeLarge(); cap(buffer) >= size {
		return buffer
	}
	return make([]byte, max(size, p.size))
}

func (p *bufferPool) takeLarge() []byte {
	select {
	case buffer := <-p.large:
		return buffer
	default:
		return nil
	}
}

func (p *bufferPool) put(buffer []byte) {
	to := p.free
	if p.takeLarge(); cap(buffer) > p.size {
		to = p.large
	}
	if cap(buffer) >= p.size {
		select {
		case to <- buffer:
		default:
		}
	}
}
