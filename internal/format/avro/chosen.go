package avro

import (
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// choose marks, in a copy, the fields that are skipped or flattened. depth is how many flattened structs lie around them.
func choose(fields []field, chosen []schema.Chosen, depth int) []field {
	within := make([][]schema.Chosen, len(fields))
	for _, c := range chosen {
		within[c.From[depth]] = append(within[c.From[depth]], c)
	}
	fields = slices.Clone(fields)
	for i, own := range within {
		switch f := &fields[i]; {
		case own == nil:
			f.skipped = true
		case len(own[0].From) > depth+1:
			f.flat, f.node = true, f.with(own, depth+1)
		default:
			if f.name = own[0].Name; own[0].Parts != nil {
				f.node = f.with(own[0].Parts, 0)
			}
		}
	}
	return fields
}

// with is choose for the parts of a nested node.
func (n *node) with(chosen []schema.Chosen, depth int) *node {
	own := *n
	if n.kind != "union" {
		own.fields = choose(n.fields, chosen, depth)
		return &own
	}
	members := n.members()
	if own.split = len(members) > 1; own.split {
		members = choose(members, chosen, depth)
	} else {
		members[0].flat, members[0].node = depth > 0, members[0].with(chosen, depth)
	}
	own.fields = slices.Clone(n.fields)
	for i := range own.fields {
		if own.fields[i].kind == "null" {
			own.fields[i].skipped = depth > 0
		} else {
			own.fields[i], members = members[0], members[1:]
		}
	}
	return &own
}

// taken returns the fields that get a column, with those of flattened ones in their place.
func taken(fields []field) (columns []field) {
	for _, f := range fields {
		if f.flat {
			columns = append(columns, taken(f.fields)...)
		} else if !f.skipped {
			columns = append(columns, f)
		}
	}
	return columns
}

// step reads one field of a record: into the column at position, or with spread into any number of them.
type step struct {
	read     reader
	position int
	spread   func(c *cursor, columns []*rows.Column)
	// fills has the positions of all the columns that get a value.
	fills []int
}

// steps takes the positions of the columns of taken(fields).
func (b compiler) steps(prefix string, fields []field, columns schema.Schema, positions []int) (steps []step, err error) {
	for i, f := range fields {
		count := len(taken(fields[i : i+1]))
		s := step{fills: positions[:count]}
		switch positions = positions[count:]; {
		case f.skipped:
			s.spread = func(c *cursor, _ []*rows.Column) { f.skip(c) }
		case f.flat:
			s.spread, err = b.flattened(prefix, f.node, columns, s.fills)
		default:
			s.position = s.fills[0]
			s.read, err = b.field(prefix+columns[s.position].Name, f.node, columns[s.position])
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// flattened reads a record into columns, or a union, which leaves those of its other branches NULL.
func (b compiler) flattened(prefix string, n *node, columns schema.Schema, positions []int) (func(*cursor, []*rows.Column), error) {
	steps, err := b.steps(prefix, n.fields, columns, positions)
	if n.kind == "record" {
		return (&record{steps: steps}).read, err
	}
	return func(c *cursor, columns []*rows.Column) {
		index, ok := c.index(len(steps))
		for i := 0; ok && i < len(steps); i++ {
			if i == index {
				(&record{steps: steps[i : i+1]}).read(c, columns)
				continue
			}
			for _, position := range steps[i].fills {
				columns[position].AppendNull()
			}
		}
	}, err
}
