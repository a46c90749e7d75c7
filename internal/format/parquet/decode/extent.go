package decode

import (
	"errors"
	"io"
)

// Limits on what one length in a file can make us allocate.
const (
	maxFooterSize = 256 << 20
	// maxPageSize and maxRowSize together keep a segment's offsets within 32 bits.
	maxPageSize = 1 << 30
	maxRowSize  = 512 << 20
)

// slack is the spare capacity of every buffer that is decoded from, so that hot loops can load whole words at its end.
const slack = 64

// resized returns n bytes with slack, in buffer if that is large enough. It keeps no content.
func resized(buffer []byte, n int) []byte {
	if cap(buffer) < n+slack {
		return make([]byte, n, n+n/16+slack)
	}
	return buffer[:n]
}

// extent is a range of a file, held in memory.
type extent struct {
	start int64
	data  []byte
}

func (e *extent) end() int64 { return e.start + int64(len(e.data)) }

func (e *extent) holds(from, to int64) bool { return from >= e.start && to <= e.end() }

func (e *extent) slice(from, to int64) []byte { return e.data[from-e.start : to-e.start] }

// load makes the extent hold another range. If it already holds the start of that range, it reads only the rest.
func (e *extent) load(source io.ReaderAt, from, to int64) error {
	var kept []byte
	if e.holds(from, from) {
		kept = e.slice(from, min(to, e.end()))
	}
	e.start, e.data = from, resized(e.data, int(to-from))
	rest := e.data[copy(e.data, kept):]
	if len(rest) == 0 {
		return nil
	}
	n, err := source.ReadAt(rest, from+int64(len(kept)))
	switch {
	case n == len(rest):
		return nil
	case err == nil, errors.Is(err, io.EOF):
		err = damaged("it became shorter while it was read")
	}
	e.data = e.data[:0]
	return err
}
