package decode

import (
	"bytes"
	"io"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/schema"
)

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
