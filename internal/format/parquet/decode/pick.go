package decode

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Absent is the Pick.Field of a column that the file lacks.
const Absent = -1

// Pick asks for one column, or one part of a nested column.
type Pick struct {
	// Field is its position among its siblings in the file's schema, or Absent.
	Field int
	// Type is the file's type, one that this widens to, or one with the same bytes: string and binary, uuid and
	// fixed[16], timestamp and timestamptz.
	Type schema.Type
	// Parts has an entry for each of Type.Fields. A list's and a map's are in the file's order.
	Parts []Pick
	// Constant is the value of an absent column, as rows.Column.AppendSingle takes it. An absent struct is NULL
	// unless one of its parts has a constant.
	Constant []byte
	// Zoneless is set by All on a timestamp for which the file cannot say whether it has a zone: INT96, or one with an
	// annotation of the older form.
	Zoneless bool
}

// All picks every column in the file's own types.
func (f *File) All() []Pick { return pickAll(f.footer.columns) }

func pickAll(nodes []*node) []Pick {
	picks := make([]Pick, len(nodes))
	for i, n := range nodes {
		picks[i] = Pick{Field: i, Type: n.field.Type, Parts: pickAll(n.parts), Zoneless: n.leaf != nil && n.leaf.zoneless()}
	}
	return picks
}

// output is how one column of a batch, or a part of one, is made.
type output struct {
	pick Pick
	// node is nil for a constant.
	node *node
	// leaf is the position of the reader that gives the values or, for a nested column, the levels.
	leaf  int
	parts []*output
	// slot is the position of a nested column's buffers in a batchBuffer.
	slot int
	// constant only ever grows, so batches in flight can go on referring to it.
	constant *rows.Column
}

func (s *scan) plan(pick Pick, siblings []*node) (*output, error) {
	out := &output{pick: pick, leaf: len(s.leaves)}
	if pick.Field == Absent || siblings[pick.Field].field.Type.Kind == schema.Unknown {
		out.constant = rows.NewColumn(pick.Type)
		if err := appendConstant(out.constant, pick); err != nil {
			return nil, fault.New(fault.BadInput, "a partition value is malformed: %w", err)
		}
		s.constantSize += out.constant.Size()
		return out, nil
	}
	n := siblings[pick.Field]
	switch out.node = n; {
	case n.leaf != nil && n.leaf.refusal != nil:
		return nil, n.leaf.refusal
	case n.leaf != nil && n.leaf.readsAs(pick.Type):
		s.addLeaf(n).converter = &converter{leafType: n.leaf, want: pick.Type, truncateNanos: s.options.TruncateNanos}
		return out, nil
	case n.leaf != nil || n.field.Type.Kind != pick.Type.Kind:
		return nil, fault.New(fault.SchemaMismatch, "column %q is %s in the file, which cannot be read as %s", n.path, n.field.Type, pick.Type)
	}
	for _, part := range pick.Parts {
		planned, err := s.plan(part, n.parts)
		if err != nil {
			return nil, err
		}
		out.parts = append(out.parts, planned)
	}
	if len(s.leaves) == out.leaf {
		for n.leaf == nil {
			n = n.parts[0]
		}
		s.addLeaf(n)
	}
	for _, leaf := range s.leaves[out.leaf:] {
		leaf.keepLevels = true
	}
	out.slot = s.slots
	s.slots++
	return out, nil
}

func (s *scan) addLeaf(n *node) *leafReader {
	leaf, pooled := n.readers.Get().(*leafReader)
	if !pooled {
		leaf = newLeafReader(n)
	}
	leaf.pages.source = s.file.source
	s.leaves = append(s.leaves, leaf)
	return leaf
}

func (p Pick) hasConstant() bool {
	return p.Constant != nil || slices.ContainsFunc(p.Parts, Pick.hasConstant)
}

func appendConstant(column *rows.Column, pick Pick) error {
	if pick.Type.Kind != schema.Struct || !pick.hasConstant() {
		return column.AppendSingle(pick.Constant)
	}
	for i, part := range pick.Parts {
		if err := appendConstant(column.Children[i], part); err != nil {
			return err
		}
	}
	column.CloseNested()
	return nil
}
