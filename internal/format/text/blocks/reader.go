package blocks

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
)

// headSize is how much of a file's start decides its layout. It is fixed, so that no setting changes what is detected.
const headSize = 64 << 10

// Cut is given text that starts with a record and may stop anywhere. It returns the length of some whole records,
// or 0 if it cannot be sure that there is one.
type Cut func(data []byte) int

// Reader hands out one file's text, as UTF-8, in pieces that end where records do.
type Reader struct {
	Name string
	// Several says that other files are read with the same options.
	Several bool
	// Carry goes to the next block. A Cut that ends blocks inside a document leaves its state here.
	Carry any

	config *Config
	pool   *bufferPool
	input  io.Reader
	closer io.Closer
	buffer []byte // holds unread
	unread []byte
	eof    bool
	line   int64
	blocks int
	// sheet says that the text was made from a sheet, with a line for each row.
	sheet bool
	// marked says that the file has a byte-order mark.
	marked bool
	// mustBeUTF8 says that a line which is not ends the load, since all the others may be misread too.
	mustBeUTF8 bool
	// checked says that all of the file is known to be valid.
	checked bool
}

// open reads the file's first block, and has closed the file if that is all of it.
func open(ctx context.Context, config *Config, pool *bufferPool, file format.File) (*Reader, error) {
	input, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	r := &Reader{Name: file.Name, config: config, pool: pool, input: input, closer: input, line: 1}
	if made, ok := input.(interface{ Sheet() string }); ok {
		r.Name, r.sheet = made.Sheet(), true
	}
	if err := r.start(); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) start() error {
	if err := r.load(r.pool.size); err != nil {
		return err
	}
	given := r.config.Encoding
	encoding, mark := given.of(r.unread)
	r.unread, r.marked = r.unread[mark:], mark > 0
	if encoding.codec == nil {
		r.mustBeUTF8 = given.name != "utf-8"
		return r.checkStart()
	}
	var raw io.Reader = bytes.NewReader(r.unread)
	if !r.eof {
		raw = io.MultiReader(raw, r.input)
	}
	r.input, r.buffer, r.unread, r.eof = encoding.decode(raw), nil, nil, false
	if err := r.load(headSize); err != nil || r.marked {
		return err
	}
	return r.checkDecoded(encoding)
}

func (r *Reader) close() {
	if r.closer != nil {
		_ = r.closer.Close() // nothing was written, and a failed read has been reported
		r.closer = nil
	}
}

// load reads until size bytes are unread or the file ends.
func (r *Reader) load(size int) error {
	if r.eof || len(r.unread) >= size {
		return nil
	}
	if cap(r.unread) < size {
		r.move(size)
	}
	for len(r.unread) < size {
		n, err := r.input.Read(r.unread[len(r.unread):size])
		r.unread = r.unread[:len(r.unread)+n]
		if err == io.EOF { // a wrapped EOF is a failure, such as a dropped connection
			r.eof = true
			r.close()
			return nil
		}
		if err != nil {
			return r.failed(err)
		}
	}
	return nil
}

// move puts what is unread at the start of a buffer of at least size bytes.
func (r *Reader) move(size int) {
	if cap(r.buffer) < size {
		r.buffer = r.pool.get(size)
	}
	r.unread = append(r.buffer[:0], r.unread...)
}

func (r *Reader) failed(err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || errors.Is(err, context.Canceled) {
		return err
	}
	where := place(r.Name, r.sheet, r.line+countLines(r.unread))
	if errors.Is(err, errMixed) {
		return fault.New(fault.BadInput, "%w", err).At(where).WithHint("move the lines from here on into a file of their own, or write them in the file's encoding")
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.BadInput, "the file is cut off: %w", err).At(where).WithHint("get a complete copy")
	}
	return fault.New(fault.BadInput, "the file cannot be read: %w", err).At(where)
}

// Head returns up to headSize bytes of what is unread, and whether the file ends with them.
// They are valid until the next call.
func (r *Reader) Head() (head []byte, all bool, err error) {
	err = r.load(headSize + 1)
	return r.unread[:min(len(r.unread), headSize)], len(r.unread) <= headSize, err
}

// Place names the line that is read next.
func (r *Reader) Place() string { return place(r.Name, r.sheet, r.line) }

// Skip drops the first n bytes of the head.
func (r *Reader) Skip(n int) {
	r.line += countLines(r.unread[:n])
	r.unread = r.unread[n:]
}

// SkipLines drops n lines, or all that there are.
func (r *Reader) SkipLines(n int) error {
	for ; n > 0 && (len(r.unread) > 0 || !r.eof); n-- {
		size, err := r.find(func(data []byte) int {
			if end := LineEnd(data, 0); end+1 < len(data) {
				return NextLine(data, end)
			}
			return 0
		})
		if err != nil {
			return err
		}
		r.Skip(size)
	}
	return nil
}

// Peek returns what cut takes, or else the rest of the file, and how many bytes to Skip to pass it.
// It is valid until the next call.
func (r *Reader) Peek(cut Cut) (text []byte, size int, err error) {
	if size, err = r.find(cut); err != nil {
		return nil, 0, err
	}
	return r.unread[:size], size, nil
}

// find tries cut on what is unread, and then on ever more, up to the limit on a record.
func (r *Reader) find(cut Cut) (int, error) {
	// A record of the greatest size must be seen to end.
	most := int(r.config.MaxRecordSize) + len("\r\n.")
	for size := min(len(r.unread), r.config.BlockSize); ; {
		if err := r.load(size); err != nil {
			return 0, err
		}
		if n := cut(r.unread[:min(size, len(r.unread))]); n > 0 {
			return n, nil
		}
		if r.eof && len(r.unread) <= size {
			return len(r.unread), nil
		}
		if size >= most {
			return 0, r.config.TooLong().At(r.Place())
		}
		if size = max(4*size, r.config.BlockSize); size > most/2 {
			size = most
		}
	}
}

// next returns the next block, which owns its buffer. The last one may be empty.
func (r *Reader) next(cut Cut) (*Block, error) {
	err := r.load(r.config.BlockSize)
	if err != nil {
		return nil, err
	}
	size, carry := len(r.unread), r.Carry
	if !r.eof || size > r.config.BlockSize {
		if size, err = r.find(cut); err != nil {
			return nil, err
		}
	}
	block := &Block{
		Name: r.Name, sheet: r.sheet, Data: r.unread[:size], First: r.blocks == 0, Last: r.eof && size == len(r.unread),
		Carry: carry, line: r.line, buffer: r.buffer, valid: r.checked,
	}
	r.blocks, r.buffer = r.blocks+1, nil
	if !block.Last {
		r.Skip(size)
		r.move(max(len(r.unread), 1))
	}
	return block, nil
}
