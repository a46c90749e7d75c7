// Package decode reads Parquet files into rows.Batch.
//
// Each leaf column streams its pages into segments of values and levels (leaf.go). The segments of a batch are decoded
// side by side, and the batch is views of them, under lists, maps and structs built from the levels (scan.go). So memory
// depends on the size of pages and never on that of a row group, and a value is copied once after decompression.
//
// No length or count in a file is trusted: damage is an error, and allocation follows the bytes that are really there.
package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	// tailSize is read in the hope that it holds the footer, and all of a small file.
	tailSize = 128 << 10
)

// File is a Parquet file whose footer has been read. It is safe for concurrent use.
type File struct {
	name   string
	source io.ReaderAt
	// dataEnd is where the footer starts.
	dataEnd int64
	tail    extent
	footer  footer
	rows    int64
}

// Rows returns the number of rows.
func (f *File) Rows() int64 { return f.rows }

// UncompressedSize returns about how many bytes the pages take once they are decompressed.
func (f *File) UncompressedSize() int64 {
	size := int64(0)
	for _, group := range f.footer.groups {
		for i := range group.chunks {
			size += min(max(group.chunks[i].uncompressed, 0), math.MaxInt32)
		}
	}
	return size
}

// Schema returns the file's columns in the types that hold their values exactly. A field without an id has 0.
func (f *File) Schema() schema.Schema { return f.footer.fields }

// SameSchema reports whether two files of one Opener are known to store the same columns in the same way.
func (f *File) SameSchema(other *File) bool { return f.footer.layout == other.footer.layout }

func (f *File) open(opener *Opener, size int64, schemaOnly bool) error {
	data, err := f.readFooter(size)
	if err == nil {
		f.footer, err = parseFooter(data, opener, schemaOnly)
	}
	return err
}

// countRows does not use the footer's own count, since some writers leave it at 0.
func (f *File) countRows() error {
	for _, group := range f.footer.groups {
		if len(group.chunks) != f.footer.leaves || group.rows > math.MaxInt64-f.rows {
			return damaged("a row group does not fit the schema")
		}
		f.rows += group.rows
	}
	return nil
}

func (f *File) readFooter(size int64) ([]byte, error) {
	const trailer = 4 + len(magic)
	if size < int64(len(magic)+trailer) {
		return nil, errTruncated()
	}
	if err := f.tail.load(f.source, max(size-tailSize, 0), size); err != nil {
		return nil, err
	}
	end := f.tail.data[len(f.tail.data)-trailer:]
	switch string(end[4:]) {
	case magic:
	case encryptedMagic:
		return nil, encrypted()
	default:
		return nil, errTruncated()
	}
	footerEnd := size - int64(trailer)
	if f.dataEnd = footerEnd - int64(binary.LittleEndian.Uint32(end)); f.dataEnd < int64(len(magic)) {
		return nil, damaged("its footer is longer than the file")
	}
	if footerEnd-f.dataEnd > maxFooterSize {
		return nil, fault.New(fault.Limit, "the Parquet footer is larger than the limit of %d MiB", maxFooterSize>>20).
			WithHint("unless the file is damaged, write it again with fewer row groups")
	}
	if !f.tail.holds(f.dataEnd, size) {
		if err := f.tail.load(f.source, f.dataEnd, size); err != nil {
			return nil, err
		}
	}
	return f.tail.slice(f.dataEnd, footerEnd), nil
}

// locate names the file, and perhaps a column, in an error that has no place yet.
func (f *File) locate(err error, column string) error {
	place := f.name
	if column != "" {
		place += ", column " + column
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		if known.Location != "" {
			return err
		}
		return known.At(place)
	}
	return fmt.Errorf("%s: %w", place, err)
}

func damaged(format string, args ...any) error {
	return fault.New(fault.BadInput, "the Parquet file is damaged: "+format, args...).WithHint("copy or export the file again")
}

func errTruncated() error {
	return fault.New(fault.BadInput, "the file does not end as a Parquet file does").
		WithHint("it may be cut off or still being written; copy or export it again")
}

func encrypted() error {
	return fault.New(fault.Unsupported, "the Parquet file is encrypted").WithHint("write it again without encryption")
}

// Opener opens files that mostly have the same schema. Such files share its parsed form and, if they are small, their
// buffers: setting these up is most of the cost of a small file. The zero value is ready for use, also by several goroutines.
type Opener struct {
	last atomic.Pointer[layout]
}

// layout is a parsed schema.
type layout struct {
	// encoded is the schema as a footer has it.
	encoded []byte
	columns []*node
	fields  schema.Schema
	leaves  int
}

// Open reads a file's footer. The name is for messages.
func (s *Opener) Open(name string, source io.ReaderAt, size int64) (*File, error) {
	f := &File{name: name, source: source}
	err := f.open(s, size, false)
	if err == nil {
		err = f.countRows()
	}
	if err != nil {
		return nil, f.locate(err, "")
	}
	return f, nil
}

// Schema returns what File.Schema would, without looking at the rest of the footer.
func (s *Opener) Schema(name string, source io.ReaderAt, size int64) (schema.Schema, error) {
	f := &File{name: name, source: source}
	if err := f.open(s, size, true); err != nil {
		return nil, f.locate(err, "")
	}
	return f.Schema(), nil
}

// parseLayout reads the footer's list of schema elements.
func (s *Opener) parseLayout(t *thrift) (*layout, error) {
	start := t.data
	if last := s.last.Load(); last != nil && t.kind == thriftList && bytes.HasPrefix(start, last.encoded) {
		t.data, t.kind = start[len(last.encoded):], 0
		return last, nil
	}
	var tree treeBuilder
	if t.list(func() { tree.elements = append(tree.elements, parseElement(t)) }); t.err != nil {
		return nil, damaged("its schema %v", t.err)
	}
	columns, err := tree.build()
	if err != nil {
		return nil, err
	}
	parsed := &layout{encoded: bytes.Clone(start[:len(start)-len(t.data)]), columns: columns, fields: fieldsOf(columns), leaves: tree.leaves}
	s.last.Store(parsed)
	return parsed, nil
}
