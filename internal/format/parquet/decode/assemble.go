package decode

import (
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// batchBuffer is a batch with the memory that it refers to. It is filled again once the batch has been emitted.
type batchBuffer struct {
	batch  rows.Batch
	first  int64
	views  []segmentView
	nested []rows.Column
}

// assemble returns an output's column, which must have n rows.
func (f *batchBuffer) assemble(out *output, n int) (*rows.Column, error) {
	var column *rows.Column
	switch {
	case out.node == nil:
		for out.constant.Len < n {
			out.constant.AppendRange(out.constant, 0, min(out.constant.Len, n-out.constant.Len))
		}
		return snapshot(out.constant.Slice(0, n)), nil
	case out.node.leaf != nil:
		column = f.views[out.leaf].values
	default:
		column = &f.nested[out.slot]
		*column = rows.Column{Type: out.pick.Type, Null: column.Null[:0], Offsets: column.Offsets[:0], Children: column.Children[:0]}
		inner := n
		if column.Type.Kind == schema.Struct {
			setStructNulls(column, f.views[out.leaf], out.node.levels, n)
		} else {
			inner = setListOffsets(column, f.views[out.leaf], out.node.levels)
		}
		for _, part := range out.parts {
			child, err := f.assemble(part, inner)
			if err != nil {
				return nil, err
			}
			column.Children = append(column.Children, child)
		}
	}
	if column.Len != n {
		return nil, damaged("the parts of column %q disagree on its shape", out.node.path)
	}
	return column, nil
}

// snapshot detaches a view from children that are still appended to.
func snapshot(view *rows.Column) *rows.Column {
	if view.Type.Kind.Nested() {
		children := make([]*rows.Column, len(view.Children))
		for i, child := range view.Children {
			children[i] = snapshot(child.Slice(0, child.Len))
		}
		view.Children = children
	}
	return view
}

func setStructNulls(column *rows.Column, from segmentView, l levels, n int) {
	if l.defined == l.present() {
		column.Len = n
		return
	}
	depth, present := uint8(len(l.repeated)), l.present()
	for i, def := range from.def {
		if def < present || from.rep != nil && from.rep[i] > depth {
			continue
		}
		if def < l.defined {
			column.SetNull(column.Len)
		}
		column.Len++
	}
}

// setListOffsets sets the offsets of a list or a map, and returns the number of its elements.
func setListOffsets(column *rows.Column, from segmentView, l levels) int {
	depth, present, elements := uint8(len(l.repeated)), l.present(), int32(0)
	for i, def := range from.def {
		rep := from.rep[i]
		if def < present || rep > depth+1 {
			continue
		}
		if rep <= depth {
			if def < l.defined {
				column.SetNull(len(column.Offsets))
			}
			column.Offsets = append(column.Offsets, elements)
		}
		if def > l.defined {
			elements++
		}
	}
	column.Len, column.Offsets = len(column.Offsets), append(column.Offsets, elements)
	return int(elements)
}
