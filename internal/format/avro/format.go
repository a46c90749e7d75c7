package avro

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/avro/container"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/parallel"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// workerMemory is about what one worker of an Avro file holds.
const workerMemory = 4 << 20

// Detect recognises a file by its first bytes.
func Detect(head []byte) bool { return bytes.HasPrefix(head, []byte(container.Magic)) }

// New returns the format of Avro object container files.
func New(env source.Env) format.Format { return format.NewTyped(env, open) }

type input struct {
	io.Closer
	file   *container.File
	schema *Schema
	limits *resource.Limits
}

func open(ctx context.Context, env source.Env, file format.File, reserve func(int64) error) (format.Input, error) {
	stream, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	in := &input{Closer: stream, limits: env.Limits}
	if in.file, err = container.Open(reservingReader{stream, reserve}); err == nil {
		// A block is held packed and unpacked, in a buffer that grows by doubling.
		in.file.Ceiling = env.Limits.Ceiling(4)
		in.schema, err = Parse(in.file.Schema)
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	return in, nil
}

func (a *input) Columns(choice *schema.Choice, _ bool) ([]schema.Chosen, error) {
	return convert.Choose(choice, a.schema.Columns())
}

func (a *input) Read(ctx context.Context, to *format.Target, emit func(*rows.Batch) error) error {
	decoder, err := NewDecoder(a.schema, to.Columns, to.Options)
	if err != nil {
		return err
	}
	return a.readRows(ctx, decoder, max(min(a.limits.Workers, int(a.limits.ReadAhead()/workerMemory)), 1), emit)
}

// reservingReader counts what it reads, and what that may decode to, as memory.
type reservingReader struct {
	io.Reader
	reserve func(int64) error
}

func (r reservingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if err == nil {
		err = r.reserve(4 * int64(n))
	}
	return n, err
}

const (
	// A piece ends at either limit. The second bounds it when blocks compress very well.
	pieceSize   = 512 << 10
	pieceBlocks = 64
	batchSize   = 2 << 20
	// A larger piece, block or record is decoded only in its turn, so that several are never held at once.
	largePiece = 2 << 20
)

// piece is some consecutive blocks, and how far they are decoded.
type piece struct {
	packed []byte
	blocks []container.Block

	buffer  []byte
	cursor  cursor
	records int64
	batch   *rows.Batch
	// large says that the buffers have grown too large to keep.
	large bool
}

// readRows hands over the file's rows in order. Workers decode a batch of each piece ahead.
func (a *input) readRows(ctx context.Context, decoder *Decoder, workers int, emit func(*rows.Batch) error) error {
	window := workers + 2
	spare := make(chan *piece, window+2)
	largeDone := make(chan struct{}, 1)
	return parallel.Ordered(ctx, workers, window, func(ctx context.Context, submit func(func() (*piece, error)) error) error {
		for {
			var p *piece
			select {
			case p = <-spare:
			default:
				p = &piece{batch: decoder.NewBatch()}
			}
			readErr := a.readPiece(p)
			large := len(p.packed) > largePiece
			err := submit(func() (*piece, error) {
				if large {
					return p, nil
				}
				return p, a.fill(p, decoder, true)
			})
			if large && err == nil {
				select {
				case <-largeDone:
				case <-ctx.Done():
					err = context.Cause(ctx)
				}
			}
			if err != nil || errors.Is(readErr, io.EOF) {
				return err
			} else if readErr != nil {
				return readErr
			}
		}
	}, func(p *piece) error {
		if err := a.emitPiece(ctx, p, decoder, emit); err != nil {
			return err
		}
		switch {
		case len(p.packed) > largePiece:
			largeDone <- struct{}{}
		case !p.large && len(spare) < cap(spare):
			spare <- p
		}
		return nil
	})
}

func (a *input) readPiece(p *piece) error {
	for p.packed, p.blocks = p.packed[:0], nil; len(p.packed) < pieceSize && len(p.blocks) < pieceBlocks; {
		packed, next, err := a.file.AppendBlock(p.packed)
		if err != nil {
			return err
		}
		p.packed, p.blocks = packed, append(p.blocks, next)
	}
	return nil
}

func (a *input) emitPiece(ctx context.Context, p *piece, decoder *Decoder, emit func(*rows.Batch) error) error {
	for ctx.Err() == nil {
		if p.batch.Len > 0 {
			batch := *p.batch
			if err := emit(&batch); err != nil {
				return err
			}
			p.batch.Reset()
		}
		if err := a.fill(p, decoder, false); err != nil || p.batch.Len == 0 {
			return err
		}
	}
	return context.Cause(ctx)
}

// fill decodes until the piece's batch is full or its blocks are done. Ahead of its turn it stops before anything large.
func (a *input) fill(p *piece, decoder *Decoder, ahead bool) error {
	c, blockLimit := &p.cursor, math.MaxInt
	if c.itemLimit = int(decoder.row.Bytes()); ahead {
		c.itemLimit, blockLimit = largePiece, largePiece
	}
	for size := 0; size < batchSize; {
		if p.records == 0 {
			if c.at < len(c.data) {
				return container.Damaged("a block has more data than its records")
			} else if len(p.blocks) == 0 {
				return nil
			} else if err := a.openBlock(p, blockLimit); ahead && errors.Is(err, fault.Limit) {
				return nil
			} else if err != nil {
				return err
			}
			continue
		}
		start := c.at
		switch decoder.append(p.batch, c); {
		case c.err == nil:
		case !errors.Is(c.err, errItemLimit):
			return container.Damaged("%v", c.err)
		case ahead:
			c.at, c.err = start, nil
			return nil
		default:
			return decoder.row.Refuse("a row", 0)
		}
		p.large = p.large || max(len(c.data), c.itemSize) > largePiece
		size += c.at - start + c.itemSize + decoder.rowSize
		p.records--
	}
	return nil
}

func (a *input) openBlock(p *piece, limit int) error {
	data, err := a.file.Unpack(p.blocks[0], p.packed, &p.buffer, limit)
	if err == nil {
		p.blocks, p.records, p.cursor.data, p.cursor.at = p.blocks[1:], p.blocks[0].Records, data, 0
	}
	return err
}
