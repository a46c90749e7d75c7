package blocks

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
)

// Output is a batch being filled from a block, and the batch's Origin.
type Output struct {
	rows.Batch
	Block *Block
	// At is the offset of the first record that is still to be read.
	At int
	// MaxRows bounds the batch, since a few bytes of text can stand for a wide row of NULLs.
	MaxRows int

	// Gauge bounds it by the items of its lists and maps, to about size bytes.
	Gauge rows.Gauge
	size  int
	// ahead says that the batch is filled before its turn, as several others may be.
	ahead bool
	// oversized says that a large row has left the buffers too large to keep.
	oversized bool

	spans    []span
	firstGap int
	owned    []*rows.Column
	fill     func(*Output) error
	err      error
}

type span struct{ start, end int32 }

// Filler is how to read one file's rows. A zero Filler skips the file.
type Filler struct {
	Cut Cut
	// Present lists the columns that the file has.
	Present []int
	// Fill reads records from At on, until the block ends, the batch is Full or it Defers one. It runs on any worker.
	Fill func(*Output) error
}

// maxBadRows bounds a batch too, since the reasons take more than the rows.
const maxBadRows = 1024

// Full is called after adding rows, with the size of their text.
func (o *Output) Full(text int) bool {
	return o.Len >= o.MaxRows || len(o.Bad) >= maxBadRows || o.Gauge.Full(&o.Batch, text)
}

// Defers reports whether a record could take so much as columns that it must wait for the batch's turn.
func (o *Output) Defers(record []byte) bool {
	if !o.ahead || len(record)*o.Gauge.ItemSize <= o.size {
		return false
	}
	items := bytes.Count(record, []byte(",")) + bytes.Count(record, []byte("[")) + bytes.Count(record, []byte("{"))
	return items*o.Gauge.ItemSize > o.size
}

// Trace records where in the block the next row stands.
func (o *Output) Trace(start, end int) { o.spans = append(o.spans, span{int32(start), int32(end)}) }

// SkipEmpty records that an empty row was left out.
func (o *Output) SkipEmpty(start int) {
	if o.firstGap < 0 {
		o.firstGap = start
	}
}

// Place implements rows.Origin.
func (o *Output) Place(row int) string { return o.Block.Place(int(o.spans[row].start)) }

// Text implements rows.Origin.
func (o *Output) Text(row int) []byte { return o.Block.Data[o.spans[row].start:o.spans[row].end] }

// Read hands over the rows of the files in order. begin is called for one file after the other.
func Read(ctx context.Context, config Config, files []format.File, columns schema.Schema,
	begin func(*Reader) (Filler, error), emit func(file int, batch *rows.Batch) error,
) error {
	// Each worker has two batches, whose columns take memory even when they are empty.
	const emptyColumnSize = 512
	config.Workers = max(1, min(config.Workers, int(config.readAhead)/(2*emptyColumnSize*max(columns.Leaves(), 1))))
	size := batchGrowth * config.BlockSize
	gauge := rows.NewGauge(columns, size)
	outputs := sync.Pool{New: func() any {
		return &Output{
			Batch: rows.Batch{Columns: make([]*rows.Column, len(columns))}, owned: make([]*rows.Column, len(columns)), Gauge: gauge, size: size,
		}
	}}
	walk := Walk[*Output]{Begin: func(reader *Reader) (Job[*Output], error) {
		filler, err := begin(reader)
		width := 8
		for _, position := range filler.Present {
			width += rows.LeastSize(columns[position].Type)
		}
		return Job[*Output]{Cut: filler.Cut, Parse: func(block *Block) (*Output, error) {
			out, _ := outputs.Get().(*Output)
			out.Block, out.At, out.fill, out.MaxRows = block, 0, filler.Fill, max(1, size/width)
			out.choose(columns, filler.Present)
			out.refill(true)
			return out, nil
		}}, err
	}}
	walk.Consume = func(block *Block, out *Output) error {
		err := out.drain(&config, emit)
		if out.Block = nil; len(block.Data) <= 2*config.BlockSize && !out.oversized {
			outputs.Put(out)
		}
		return err
	}
	_, err := walk.run(ctx, &config, files, -1)
	return err
}

func (o *Output) choose(columns schema.Schema, present []int) {
	clear(o.Columns)
	for _, position := range present {
		if o.owned[position] == nil {
			o.owned[position] = rows.NewColumn(columns[position].Type)
		}
		o.Columns[position] = o.owned[position]
	}
}

func (o *Output) refill(ahead bool) {
	o.Reset()
	o.Origin, o.spans, o.firstGap, o.ahead = o, o.spans[:0], -1, ahead
	o.err = o.fill(o)
	o.oversized = o.oversized || !ahead && o.Size() > 2*o.size
}

// drain hands over the rows before a fault too, so that the first fault of the input is the one that is reported.
func (o *Output) drain(config *Config, emit func(int, *rows.Batch) error) error {
	for ; !errors.Is(o.err, source.ErrGuessWrong); o.refill(false) {
		if o.firstGap >= 0 {
			config.Note("empty rows", "empty rows are skipped, the first at %s; --keep-empty-rows loads them as NULLs", o.Block.Place(o.firstGap))
		}
		if o.Len > 0 {
			if err := emit(o.Block.file, &o.Batch); err != nil {
				return err
			}
		}
		if o.err != nil || o.At >= len(o.Block.Data) {
			break
		}
	}
	return o.err
}
