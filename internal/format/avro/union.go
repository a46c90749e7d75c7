package avro

import (
	"cmp"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// union reads into a struct with a field for each member, if the column is one. Otherwise each member is converted to the
// column's type, and a value of a member that cannot be is a bad row.
func (b compiler) union(path string, n *node, to schema.Type) (reader, error) {
	members := n.members()
	positions, err := b.match("", members, to.Fields)
	byMember := (len(members) > 1 || n.split) && to.Kind == schema.Struct && err == nil

	var branches []reader
	var firstErr error
	member, mismatches := 0, 0
	for _, branch := range n.fields {
		var read reader
		if branch.skipped {
			read, err = skippedMember(branch.node, byMember), nil
		} else if byMember && branch.kind != "null" {
			read, err = b.member(path, branch.node, to, positions[member])
			member++
		} else if read, err = b.compile(path, branch.node, to); err != nil {
			firstErr, mismatches = cmp.Or(firstErr, err), mismatches+1
			read, err = mismatch(path, branch.node, err), nil
		}
		if err != nil || mismatches > 0 && mismatches == len(members) {
			return nil, cmp.Or(firstErr, err)
		}
		branches = append(branches, read)
	}
	return func(c *cursor, column *rows.Column) {
		if index, ok := c.index(len(branches)); ok {
			branches[index](c, column)
		}
	}, nil
}

func (b compiler) member(path string, n *node, to schema.Type, position int) (reader, error) {
	b.hashed = to.Fields[position].Origin.Hashed != ""
	read, err := b.compile(path+"."+to.Fields[position].Name, n, to.Fields[position].Type)
	return func(c *cursor, column *rows.Column) {
		for i, child := range column.Children {
			if i == position {
				read(c, child)
			} else {
				child.AppendNull()
			}
		}
		column.CloseNested()
	}, err
}

// skippedMember leaves a struct of NULLs, as any other skipped field does.
func skippedMember(n *node, inStruct bool) reader {
	return func(c *cursor, column *rows.Column) {
		if n.skip(c); !inStruct {
			column.AppendNull()
			return
		}
		for _, child := range column.Children {
			child.AppendNull()
		}
		column.CloseNested()
	}
}

// mismatch reads past a value and rejects its row.
func mismatch(path string, branch *node, why error) reader {
	reason := fault.From(why).Message
	return func(c *cursor, column *rows.Column) {
		branch.skip(c)
		c.reject(column, path, "", "%s", reason)
	}
}

func (n *node) skip(c *cursor) {
	switch n.kind {
	case "boolean":
		c.take(1)
	case "int", "long", "enum":
		c.long()
	case "float":
		c.take(4)
	case "double":
		c.take(8)
	case "bytes", "string", "fixed":
		n.bytes(c)
	case "union":
		if index, ok := c.index(len(n.fields)); ok {
			n.fields[index].skip(c)
		}
	case "record":
		n.skipFields(c)
	case "array", "map":
		for count := c.items(n.nodes); count > 0; count = c.items(n.nodes) {
			for ; count > 0 && c.err == nil; count-- {
				n.skipFields(c)
			}
		}
	}
}

func (n *node) skipFields(c *cursor) {
	for _, f := range n.fields {
		f.skip(c)
	}
}
