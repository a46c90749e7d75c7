package rows

import "github.com/lakeload/lakeload/internal/data/schema"

// LeastSize returns what any value of a type takes, even a NULL.
func LeastSize(t schema.Type) int {
	size := 1 + max(Width(t), 4)
	if t.Kind == schema.Struct {
		for _, field := range t.Fields {
			size += LeastSize(field.Type)
		}
	}
	return size
}

// ItemSize returns the LeastSize of an item of a list or a map.
func ItemSize(t schema.Type) int { return LeastSize(schema.StructOf(t.Fields...)) }

// Gauge says when a batch with lists or maps is full. The size of the input does not show that, since an item of one byte may
// decode to a struct of a thousand NULLs. Gauge measures the batch only once enough input has come to fill it.
type Gauge struct {
	// ItemSize is the item size of the widest list or map, or 0 if items take about as much as their input.
	ItemSize    int
	limit, room int
}

// NewGauge returns a gauge for an empty batch of these columns, which is full at limit bytes.
func NewGauge(columns schema.Schema, limit int) Gauge {
	const narrow = 32
	g := Gauge{limit: limit, room: limit}
	columns.Walk(func(_ string, field *schema.Field) {
		if kind := field.Type.Kind; (kind == schema.List || kind == schema.Map) && ItemSize(field.Type) > narrow {
			g.ItemSize = max(g.ItemSize, ItemSize(field.Type))
		}
	})
	return g
}

// Full is called after each row, with the size of its input.
func (g *Gauge) Full(batch *Batch, input int) bool {
	if g.room -= input * g.ItemSize; g.room > 0 {
		return false
	}
	g.room = g.limit - batch.Size()
	return g.room <= 0
}
