package decode

import (
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Group is a row group.
type Group struct {
	// First is the position in the file of its first row.
	First int64
	Rows  int64

	chunks []chunk
	scan   *scan
}

// Bounds returns a lower and an upper bound of a column's values in this group, NULLs aside. column is a position in
// Options.Columns. The bounds have that column's type, in Iceberg's single-value binary form. Both are nil if the file has none
// that can be trusted.
func (g Group) Bounds(column int) (lower, upper []byte) {
	out := g.scan.outputs[column]
	if out.node == nil && !out.pick.Type.Kind.Nested() {
		return out.constant.Single(0), out.constant.Single(0)
	}
	if out.node == nil || out.node.leaf == nil {
		return nil, nil
	}
	leaf := out.node.leaf
	lower, upper = g.scan.file.footer.storedBounds(out.node, &g.chunks[out.node.index])
	stored := rows.NewColumn(leaf.stored)
	for _, bound := range [][]byte{lower, upper} {
		if bound == nil || leaf.physical != physicalBytes && len(bound) != leaf.stored.Length {
			return nil, nil
		}
		stored.AppendBytes(bound)
	}
	var bounds rows.Column
	c := converter{leafType: leaf, want: out.pick.Type, truncateNanos: true}
	if c.convert(stored, &bounds); len(c.bad) > 0 || rows.Compare(&bounds, 0, &bounds, 1) > 0 {
		return nil, nil
	}
	return bounds.Single(0), bounds.Single(1)
}

// storedBounds returns the chunk's statistics only if the writer ordered the values as we do.
func (f *footer) storedBounds(n *node, c *chunk) (lower, upper []byte) {
	leaf := n.leaf
	integer := leaf.physical == physicalInt32 || leaf.physical == physicalInt64
	switch {
	case leaf.exact.Kind == schema.Float, leaf.exact.Kind == schema.Double:
		// Statistics say nothing of NaN.
		return nil, nil
	case leaf.physical == physicalInt96, leaf.annotation.kind == logicalInterval:
		return nil, nil
	case leaf.annotation.kind == logicalDecimal && !integer &&
		(leaf.exact.Kind != schema.Decimal || strings.HasPrefix(f.createdBy, "parquet-cpp version")):
		// The C++ writer compared such decimals wrongly while it went by that name.
		return nil, nil
	case c.lower != nil && n.index < len(f.typeOrdered) && f.typeOrdered[n.index]:
		return c.lower, c.upper
	case integer && !leaf.annotation.unsigned:
		return c.signedLower, c.signedUpper
	default:
		return nil, nil
	}
}
